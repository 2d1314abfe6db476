//! The evidence, or marginal likelihood, Z = ∫ p(y | θ) p(θ) dθ, and what can be wrong with an estimate of it.

mod bridge;
mod joint;

use std::fmt;

use mc_core::special::student_quantile;
use serde::{Deserialize, Serialize};

pub use bridge::Bridge;
pub use joint::{BlackBox, Joint, Vouched};

/// An estimate of ln Z with its error. Read `doubts` before trusting either.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// ln Z.
    pub log_evidence: f64,
    /// Its standard deviation over repeated runs.
    pub error: f64,
    /// How well that error is itself known: the degrees of freedom of the interval's Student law.
    pub degrees_of_freedom: f64,
    /// The evaluations of the likelihood that it took, with or without a gradient.
    pub evaluations: u64,
    /// What speaks against it.
    pub doubts: Vec<Doubt>,
}

/// A reason to distrust an [`Evidence`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    /// Fewer than two independent searches reached most of the mass.
    #[error(
        "independent searches from the prior ended in different places, so a better mode may have been missed; use more particles, or narrower priors"
    )]
    Unexplored,
    /// Another way to the posterior saw more mass than the repeats did.
    #[error(
        "another way to the posterior found a log evidence higher by {0:.2}; use more particles"
    )]
    MassLost(f64),
    /// A few repeats outweigh the rest.
    #[error("a few repeats decide the estimate, so it may be well too low; use more particles")]
    FewRepeatsMatter,
    /// The law that was fitted to the draws has little in common with them.
    #[error(
        "the posterior is too far from any law that so few draws can fit, so the error may be far too small; use more draws"
    )]
    PoorOverlap,
    /// The draws contradict an estimate that does not rest on them.
    #[error(
        "the draws and plain importance sampling differ by {0:.2} in the log evidence, so the draws do not follow this density; run the chains longer"
    )]
    WrongDraws(f64),
}

impl Doubt {
    /// Whether it concerns the posterior itself, and not only its constant.
    pub fn concerns_posterior(self) -> bool {
        matches!(
            self,
            Self::Unexplored | Self::MassLost(_) | Self::WrongDraws(_)
        )
    }
}

/// Why there is no evidence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EvidenceError {
    /// The prior is improper, or a density lacks its constants.
    #[error("the evidence is not defined: {0}")]
    Undefined(String),
    /// A setting or the draws will not do.
    #[error("{0}")]
    Invalid(String),
    /// Almost no draw from the prior has a positive likelihood.
    #[error(
        "the likelihood is finite at only {found} of {tried} draws from the prior; check it, or narrow the prior"
    )]
    NoSupport {
        /// The draws at which it is.
        found: usize,
        /// All draws.
        tried: usize,
    },
    /// The particles have all become one, or the temperature no longer falls.
    #[error(
        "the particles stalled before they reached the posterior; look for a likelihood that is noisy or has no bound"
    )]
    Stalled,
}

impl Evidence {
    /// The 95% confidence interval of ln Z.
    pub fn interval(&self) -> (f64, f64) {
        let reach = student_quantile(0.975, self.degrees_of_freedom) * self.error;
        (self.log_evidence - reach, self.log_evidence + reach)
    }
}

/// Shows the error to two digits and ln Z to the same place, and then any doubts.
impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = (1.0 - self.error.log10().floor()).clamp(0.0, 6.0) as usize;
        write!(
            f,
            "{:.places$} ± {:.places$}",
            self.log_evidence, self.error
        )?;
        self.doubts
            .iter()
            .try_for_each(|doubt| write!(f, " ({doubt})"))
    }
}

/// ln(mean of exp(`values`)).
pub(crate) fn log_mean_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = values.clone().fold(f64::NEG_INFINITY, f64::max);
    if most.is_infinite() {
        return most;
    }
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| {
        (count + 1.0, sum + (value - most).exp())
    });
    most + (sum / count).ln()
}

/// The standard error of the mean of independent `values`, over that mean.
pub(crate) fn relative_error(values: &[f64]) -> f64 {
    let values = ndarray::aview1(values);
    values.std(1.0) * (values.len() as f64).sqrt() / values.sum()
}
