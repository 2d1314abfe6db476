//! How to sample.

use langevin::{GradientKind, Method};
use serde::{Deserialize, Serialize};

/// The sampler of a fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sampler {
    /// The model's own sampler if it has one, and otherwise the cheapest of `Subsampled`, `Sg` and `Nuts`.
    /// The fit's notes say which and why.
    #[default]
    Auto,
    /// The No-U-Turn sampler: exact, and every gradient reads every row.
    Nuts,
    /// The Metropolis-adjusted Langevin algorithm: exact, with one gradient a step.
    Mala,
    /// Random-walk Metropolis: exact, but every step reads every row.
    Rwm,
    /// The self-tuning stochastic-gradient sampler: kinetic Langevin steps, each of which reads a few rows.
    Sg,
    /// Stochastic-gradient Langevin dynamics: slightly biased, and a step reads a few rows.
    Sgld,
    /// Stochastic-gradient Hamiltonian Monte Carlo.
    Sghmc,
    /// The stochastic-gradient Nosé-Hoover thermostat.
    Sgnht,
    /// Exact draws with most parameters integrated out, for a model that has such a sampler: a linear regression does.
    Collapsed,
    /// Exact slices through a surrogate of a tall posterior, which `Auto` takes where a few rows defeat `Sg`. It cannot
    /// be asked for.
    Slice,
    /// Sequential Monte Carlo from the prior, and then exact chains that follow what it found. It needs no gradient,
    /// and `Auto` takes it for a model that has none.
    Smc,
    /// Exact sweeps over the blocks of a model that has such a sampler: a regression with group-level terms does.
    Grouped,
    /// Exact Metropolis-Hastings that reads a few rows a step, for a model with [bounds](crate::Bounds) on its rows.
    Subsampled,
}

impl Sampler {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Nuts => "nuts",
            Self::Mala => "mala",
            Self::Rwm => "rwm",
            Self::Sg => "sg",
            Self::Sgld => "sgld",
            Self::Sghmc => "sghmc",
            Self::Sgnht => "sgnht",
            Self::Collapsed => "collapsed",
            Self::Slice => "slice",
            Self::Smc => "smc",
            Self::Grouped => "grouped",
            Self::Subsampled => "subsampled",
        }
    }

    /// Its dynamics, if it is a stochastic-gradient sampler.
    pub(crate) fn method(self) -> Option<Method> {
        match self {
            Self::Sg => Some(Method::Kinetic),
            Self::Sgld => Some(Method::Sgld),
            Self::Sghmc => Some(Method::Sghmc),
            Self::Sgnht => Some(Method::Sgnht),
            Self::Auto
            | Self::Nuts
            | Self::Mala
            | Self::Rwm
            | Self::Collapsed
            | Self::Slice
            | Self::Smc
            | Self::Subsampled
            | Self::Grouped => None,
        }
    }
}

/// The coordinates in which a step size applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precondition {
    /// The model's own units.
    None,
    /// The sampler's coordinates, each scaled by the curvature at the mode.
    Diagonal,
    /// Whitened by the whole Hessian at the mode.
    Dense,
}

/// The settings of a fit. Whatever is absent is chosen from the posterior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The sampler.
    pub sampler: Sampler,
    /// The seed of all random numbers.
    pub seed: u64,
    /// Independent chains.
    pub chains: usize,
    /// Unless `draws` is given, the run goes on until every bulk ESS reaches this and R-hat has
    /// settled, or a hundred times as many draws (40,000 at least) have been kept.
    pub ess: f64,
    /// Draws kept from each chain.
    pub draws: Option<u64>,
    /// Steps of warm-up.
    pub warmup: Option<u64>,
    /// Steps for each kept draw.
    pub thin: Option<u64>,
    /// The h of a stochastic-gradient sampler or MALA, NUTS's leapfrog step, or the sd of a random walk's proposal.
    pub step_size: Option<f64>,
    /// Rows in a minibatch.
    pub batch_size: Option<usize>,
    /// How minibatch gradients are formed.
    pub gradient: Option<GradientKind>,
    /// The preconditioner.
    pub precondition: Option<Precondition>,
    /// The bias allowed to a stochastic-gradient sampler, in sds.
    pub tolerance: f64,
}

impl Options {
    /// Four chains from `seed`, an ESS of 1000, a tolerance of 0.1, and all else chosen automatically.
    pub fn new(seed: u64) -> Self {
        Self {
            sampler: Sampler::Auto,
            seed,
            chains: 4,
            ess: 1000.0,
            draws: None,
            warmup: None,
            thin: None,
            step_size: None,
            batch_size: None,
            gradient: None,
            precondition: None,
            tolerance: 0.1,
        }
    }

    /// Whether an option is set that only a stochastic-gradient sampler has.
    pub(crate) fn asks_for_minibatches(&self) -> bool {
        self.batch_size.is_some() || self.gradient.is_some()
    }

    /// Checks that the options agree with each other, as a fit does first.
    ///
    /// # Errors
    /// If an option would be ignored, or would mean different things to different samplers.
    pub fn check(&self) -> Result<(), Conflict> {
        let exact = self.sampler != Sampler::Auto && self.sampler.method().is_none();
        if !(self.ess > 0.0 && self.ess.is_finite()) {
            Err(Conflict::Ess)
        } else if exact && self.asks_for_minibatches() {
            Err(Conflict::Minibatches)
        } else if matches!(
            self.sampler,
            Sampler::Auto
                | Sampler::Collapsed
                | Sampler::Smc
                | Sampler::Grouped
                | Sampler::Subsampled
        ) && self.step_size.is_some()
        {
            Err(Conflict::StepSize)
        } else {
            Ok(())
        }
    }
}

/// Why [`Options`] make no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Conflict {
    /// The ESS is not a positive number.
    #[error("the ESS must be a positive number")]
    Ess,
    /// An exact sampler was given an option for minibatches.
    #[error("a batch size and a kind of gradient apply to stochastic-gradient samplers only")]
    Minibatches,
    /// There is a step size, but no sampler that takes one.
    #[error("a step size means something else to each sampler, so it needs one that takes steps")]
    StepSize,
}
