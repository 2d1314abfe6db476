//! Counts that vary more than a Poisson model allows.

use diagnostics::{Problem, ProblemKind};

use crate::{Family, Regression};

/// Up to this Pearson dispersion, sds are too narrow by less than a tenth.
const HARMLESS: f64 = 1.2;
/// The standard errors by which the variance must exceed the mean.
const EVIDENCE: f64 = 3.5;

impl Regression {
    /// Judges a Poisson fit by its residuals at `mode`. Adds the row terms used to `visited`.
    pub(crate) fn overdispersion(&self, mode: &[f64], visited: &mut u64) -> Option<Problem> {
        if self.encoding().family != Family::Poisson {
            return None;
        }
        *visited += self.rows() as u64;
        let (model, mut raw, mut buffer) = (&self.potential, mode.to_vec(), Vec::new());
        model.to_raw(mode, &mut raw);
        let (intercept, slopes) = raw.split_at(usize::from(self.encoding().intercept));
        let (observations, mut pearson, mut excess, mut variance) =
            (model.observations(), 0.0, 0.0, 0.0);
        for (row, &count) in observations.responses.iter().enumerate() {
            let x = model.design().row(row, &mut buffer);
            let offset = observations.offsets.as_ref().map_or(0.0, |all| all[row]);
            let terms = slopes
                .iter()
                .zip(&self.columns)
                .map(|(slope, &j)| slope * x[j]);
            let mean = (offset + intercept.iter().sum::<f64>() + terms.sum::<f64>())
                .exp()
                .max(f64::MIN_POSITIVE);
            let (weight, square) = (observations.weight(row), (count - mean).powi(2));
            pearson += weight * square / mean;
            // (y - μ)² - y has mean 0 and variance 2 μ². Over μ + 1, no row dominates the test, as one
            // with a tiny mean can dominate Pearson's.
            excess += weight * (square - count) / (mean + 1.0);
            variance += weight * 2.0 * (mean / (mean + 1.0)).powi(2);
        }
        let dispersion = pearson / (self.total_weight() - self.terms() as f64).max(1.0);
        (dispersion > HARMLESS && excess > EVIDENCE * variance.sqrt()).then(|| Problem {
            kind: ProblemKind::Overdispersion,
            message: format!(
                "The counts vary {dispersion:.1} times as much as a Poisson model allows (Pearson dispersion), so the intervals are about {:.1} times too narrow. Use --family negative-binomial.",
                dispersion.sqrt()
            ),
            parameters: Vec::new(),
        })
    }
}
