//! The prior of a positive parameter.

use mc_core::StepError;
use serde::{Deserialize, Serialize};

use crate::{Error, PriorLaw};

/// A prior under which a positive parameter's logarithm is normal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogNormal {
    pub(super) log_median: f64,
    log_sd: f64,
}

impl LogNormal {
    /// The prior with this `median`, and the sd `log_sd` on the log scale.
    ///
    /// # Errors
    /// Unless both are positive and finite.
    pub fn new(median: f64, log_sd: f64) -> Result<Self, Error> {
        StepError::check_positive("prior's median", median)?;
        StepError::check_positive("prior's sd", log_sd)?;
        Ok(Self {
            log_median: median.ln(),
            log_sd,
        })
    }

    /// The same, as a law that could be stated.
    pub fn law(self) -> PriorLaw {
        PriorLaw::Lognormal(self.log_median, self.log_sd)
    }

    /// Minus the log prior of `logarithm`, whose slope is added to `slope`.
    pub(crate) fn add(self, logarithm: f64, slope: &mut f64) -> f64 {
        let z = (logarithm - self.log_median) / self.log_sd;
        *slope += z / self.log_sd;
        0.5 * z * z
    }
}
