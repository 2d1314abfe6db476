//! Bridge sampling (Meng and Wong, 1996): a normalising constant from draws of the density.

use mc_core::special::logistic;
use mc_core::{Stream, Weights};
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};
use rayon::prelude::*;

use super::{Doubt, Evidence, EvidenceError, log_mean_exp, relative_error};
use crate::Approximation;

const FEWEST_DRAWS: usize = 200;
/// The draws that a mixture is fitted to. More would add time and little else.
const MOST_FITTED: usize = 20_000;
/// The stretches of the chains that count as independent repeats.
const BATCHES: usize = 20;
/// Beyond this error, a handful of draws make up the overlap, and the error is itself unsure.
const LARGEST_ERROR: f64 = 0.2;

/// The evidence from posterior draws.
///
/// A mixture q is fitted to the first half of each chain. With r = p / q at the other draws and at as many from q, Z
/// solves Σ Z / (r + Z) over the first = Σ r / (r + Z) over the second. The error is the spread over 20 stretches of the
/// chains, each with draws of q of its own. Like any use of draws, it knows nothing of a mode that they missed.
///
/// ```
/// let mut rng = mc_core::Stream::new(1, 0);
/// let chains = [ndarray::Array2::from_shape_fn((2000, 3), |_| rng.normal())];
/// let density = |x: &[f64]| -0.5 * x.iter().map(|x| x * x).sum::<f64>();
/// let found = mcmc::Bridge::new(1).estimate(&density, &chains)?;
/// assert!((found.log_evidence - 1.5 * std::f64::consts::TAU.ln()).abs() < 4.0 * found.error);
/// assert!(found.error < 0.02 && found.doubts.is_empty());
/// # Ok::<(), mcmc::EvidenceError>(())
/// ```
///
/// This integrates whatever density it is given. `inference::Assessment` first checks that a model's is whole.
#[derive(Clone, Copy, Debug)]
pub struct Bridge {
    seed: u64,
    evaluations: usize,
    is_exact: bool,
}

impl Bridge {
    /// At most 20,000 evaluations, with random numbers from `seed`.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            evaluations: 20_000,
            is_exact: true,
        }
    }

    /// Sets the most evaluations of the density. At least 1000 are allowed.
    pub fn evaluations(self, evaluations: usize) -> Self {
        Self {
            evaluations: evaluations.max(1000),
            ..self
        }
    }

    /// Says that the draws are slightly biased, as a stochastic-gradient sampler's are. They then only shape q, and
    /// the estimate is by plain importance sampling, which their bias cannot reach.
    pub fn of_biased_draws(self) -> Self {
        Self {
            is_exact: false,
            ..self
        }
    }

    /// The logarithm of the integral of exp(`log_density`), given `chains` with a draw from it in each row.
    ///
    /// # Errors
    /// With under 200 draws, a coordinate that does not vary, or a draw at which the density is not finite.
    pub fn estimate(
        &self,
        log_density: &(dyn Fn(&[f64]) -> f64 + Sync),
        chains: &[Array2<f64>],
    ) -> Result<Evidence, EvidenceError> {
        let invalid = |cause: &str| EvidenceError::Invalid(format!("bridge sampling {cause}"));
        if chains.iter().map(Array2::nrows).sum::<usize>() < FEWEST_DRAWS {
            return Err(invalid(&format!("needs at least {FEWEST_DRAWS} draws")));
        }
        let halves = chains
            .iter()
            .map(|own| own.view().split_at(Axis(0), own.nrows() / 2));
        let (first, second): (Vec<_>, Vec<_>) = halves.unzip();
        let (fitted, held_out) = (thinned(&first, MOST_FITTED))
            .zip(thinned(&second, self.evaluations / 2))
            .ok_or_else(|| invalid("needs chains with the same coordinates"))?;
        let guide = Approximation::fit(fitted.view())
            .ok_or_else(|| invalid("needs finite draws that vary in every coordinate"))?;
        let mut rng = Stream::substream(self.seed, 0, 7);
        let count = held_out.nrows() * if self.is_exact { 1 } else { 2 };
        let mut proposed = vec![0.0; count * guide.dimension()];
        (proposed.chunks_exact_mut(guide.dimension())).for_each(|x| guide.draw(&mut rng, x));
        let ratios = |points: &[f64]| -> Vec<f64> {
            let points = points.par_chunks_exact(guide.dimension());
            let ratios = points.map(|x| log_density(x) - guide.log_density(x));
            (ratios.map(|own| {
                if own < f64::INFINITY {
                    own
                } else {
                    f64::NEG_INFINITY
                }
            }))
            .collect()
        };
        let of_proposed = ratios(&proposed);
        let plain = Weights::new(&of_proposed)
            .ok()
            .and_then(|own| own.log_normalizer().ok());
        let plain = plain.ok_or_else(|| invalid("found no mass near the draws"))?;
        if !self.is_exact {
            return Ok(Evidence {
                log_evidence: plain.value,
                error: plain.standard_error,
                degrees_of_freedom: plain.degrees_of_freedom,
                evaluations: count as u64,
                doubts: plain.caution.iter().map(|_| Doubt::PoorOverlap).collect(),
            });
        }
        let of_draws = ratios(&held_out.iter().copied().collect::<Vec<_>>());
        if of_draws.iter().any(|own| own.is_infinite()) {
            return Err(invalid("needs a density that is finite at every draw"));
        }
        let mut found = Self::between(&of_draws, &of_proposed);
        let gap = (found.log_evidence - plain.value).abs();
        if plain.caution.is_none() && gap > 5.0 * found.error.hypot(plain.standard_error) {
            found.doubts.push(Doubt::WrongDraws(gap));
        }
        Ok(found)
    }

    /// ln(Z₁ / Z₂) for two densities f₁ and f₂, from ln(f₁ / f₂) at draws of the `first` and of the `second`, each in
    /// the order of their chains. It is doubted unless each has at least 100.
    pub fn between(first: &[f64], second: &[f64]) -> Evidence {
        let odds = (first.len() as f64 / second.len() as f64).ln();
        let terms = |log_z: f64| -> [Vec<f64>; 2] {
            [(first, -1.0), (second, 1.0)].map(|(ratios, sign)| {
                (ratios
                    .iter()
                    .map(|own| logistic(sign * (own - log_z + odds))))
                .collect()
            })
        };
        // The balance rises with ln Z, and changes sign between the two one-sided estimates or a little beyond.
        let ends = [
            log_mean_exp(second.iter().copied()),
            -log_mean_exp(first.iter().map(|own| -own)),
        ];
        let (mut low, mut high) = (ends[0].min(ends[1]) - 20.0, ends[0].max(ends[1]) + 20.0);
        for _ in 0..60 {
            let middle = 0.5 * (low + high);
            let [of_first, of_second] = terms(middle).map(|own| own.iter().sum::<f64>());
            *(if of_first < of_second {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        let errors = terms(low).map(|own| {
            let batches = own.chunks_exact((own.len() / BATCHES).max(1));
            let sums: Vec<f64> = batches.map(|batch| batch.iter().sum()).collect();
            if sums.len() < 2 {
                f64::NAN
            } else {
                relative_error(&sums)
            }
        });
        let error = errors[0].hypot(errors[1]);
        let is_sure = error <= LARGEST_ERROR && first.len().min(second.len()) >= FEWEST_DRAWS / 2;
        Evidence {
            log_evidence: low,
            error: if error.is_nan() {
                high.abs().max(1.0)
            } else {
                error
            },
            degrees_of_freedom: (BATCHES - 1) as f64,
            evaluations: (first.len() + second.len()) as u64,
            doubts: Vec::from_iter((!is_sure).then_some(Doubt::PoorOverlap)),
        }
    }
}

/// At most about `most` evenly spaced draws of `chains`, end to end.
fn thinned(chains: &[ArrayView2<'_, f64>], most: usize) -> Option<Array2<f64>> {
    let gap = chains
        .iter()
        .map(|own| own.nrows())
        .sum::<usize>()
        .div_ceil(most)
        .max(1);
    let kept: Vec<_> = chains.iter().map(|own| own.slice(s![..;gap, ..])).collect();
    concatenate(Axis(0), &kept).ok()
}
