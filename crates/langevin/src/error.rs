//! What can go wrong outside a run.

use mc_core::StepError;

/// Why a path, a mode or a tuning cannot be had.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or a start is unusable.
    #[error(transparent)]
    Setting(#[from] StepError),
    /// The parameters are declared wrongly.
    #[error(transparent)]
    Parameters(#[from] mcmc::ParameterError),
    /// The gradient disagrees with the values.
    #[error(transparent)]
    Gradient(#[from] mcmc::GradientError),
    /// The search for a mode ran out of the passes over the data that it was allowed.
    #[error("no mode was found in {passes} passes over the data")]
    SlowSearch {
        /// The passes allowed.
        passes: u64,
    },
    /// Chains that start at one mode would give it all the mass.
    #[error(
        "the posterior has several modes, and this sampler is tuned to one; use NUTS from dispersed starts, or tempering"
    )]
    SeveralModes,
    /// The prior alone sets a tail, which is heavier than the normal law that exact subsampling moves by.
    #[error(
        "the prior gives the posterior a long tail, which subsampling would seldom reach; use NUTS"
    )]
    LongTail,
    /// A run failed.
    #[error(transparent)]
    Run(#[from] mc_core::RunError),
    /// The path of an SDE left the finite numbers.
    #[error("the path is not finite at time {time}; try a step size below {step_size}")]
    PathDiverged {
        /// When it happened.
        time: f64,
        /// The step size in force.
        step_size: f64,
    },
    /// The search did not end at a point where the potential curves upward in every direction.
    #[error(
        "no mode was found: the posterior may be improper or flat in some direction; try a stronger prior"
    )]
    NoMode,
    /// The step size is beyond the range in which the chain stays near the mode.
    #[error(
        "step size {step_size} is unstable: on this posterior it must be below {limit:.3e}; use a far smaller one, or none to have it chosen"
    )]
    Unstable {
        /// The step size asked for.
        step_size: f64,
        /// Where stability ends, given the largest curvature.
        limit: f64,
    },
}
