//! The mode of a potential, and the curvature there.

mod curvature;
mod descent;
mod low_rank;
mod minimum;
mod rival;
mod search;
pub(crate) mod sensitivity;
pub(crate) mod spectrum;
mod subset;

use mc_core::{Start, StepError, Stream};
use mcmc::Metric;
use ndarray::Array2;

use crate::{Error, Potential};
pub use minimum::Minimum;
use search::{Plateau, search};
pub(crate) use subset::Subset;
use subset::importance;

/// Rows for each parameter in a sample whose Hessian is within about a tenth of the whole's.
const SAMPLE_ROWS: usize = 300;
const SMALLEST_SAMPLE: usize = 8192;
/// The directions along which rows are first weighed, only to steer a sample toward rare features.
const GLANCE: usize = 2;
/// A row that acts only in the tails needs no more weight than has it picked every few steps.
const MOST_FAR_SIZE: f64 = 0.25;

/// The normal approximation N(mode, H⁻¹), with H the Hessian of U at its minimum.
///
/// Samplers take from it a centre for control variates, a preconditioner and starting points. It is
/// not itself an answer: on a skewed posterior its mean can be off by a good part of an sd.
#[derive(Clone, Debug)]
pub struct Laplace {
    /// Where U is least.
    pub mode: Vec<f64>,
    /// ∇²U at the mode, up to [`Laplace::MAX_DENSE`] parameters. For a tall table it comes from a sample
    /// of rows, and is right within about a tenth.
    pub hessian: Option<Array2<f64>>,
    /// The metric with A Aᵀ = H⁻¹. Without a dense Hessian it is diagonal, with the 32 stiffest
    /// directions corrected.
    pub metric: Metric,
    /// Row terms evaluated in the search.
    pub rows_visited: u64,
    scales: Vec<f64>,
    /// If the search weighed the rows: how many there were, and the sensitivities of those that stood out.
    sensitivities: Option<(usize, Vec<(usize, f64)>)>,
}

impl Laplace {
    /// The most parameters for which the dense Hessian is formed.
    pub const MAX_DENSE: usize = 2000;

    /// Searches from `start` by L-BFGS, preconditioned by Hessians, so units do not matter.
    ///
    /// A tall table is read about five times. A first search on an even sample of its rows finds which rows
    /// matter most, and the Hessians of the second come from a sample that favours those.
    ///
    /// ```
    /// let model = langevin::RowSum::new(1, 3, |_, _| 0.0, |theta, row, weight, gradient| {
    ///     gradient[0] += weight * (theta[0] - row as f64);
    ///     0.5 * (theta[0] - row as f64).powi(2)
    /// });
    /// assert!((langevin::Laplace::find(&model, &[0.0])?.mode[0] - 1.0).abs() < 1e-3);
    /// # Ok::<(), langevin::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `start` is unusable, or no proper minimum is found.
    pub fn find(potential: &dyn Potential, start: &[f64]) -> Result<Self, Error> {
        Self::find_within(potential, start, u64::MAX)
    }

    /// As [`find`](Self::find), for about `passes` passes over the data at most. A model that gives no Hessians
    /// takes 2 d passes over a sample of rows for each, and a hierarchical one may have no mode at all.
    ///
    /// # Errors
    /// As [`find`](Self::find), and [`Error::SlowSearch`] as soon as it is plain that the passes will not do.
    pub fn find_within(
        potential: &dyn Potential,
        start: &[f64],
        passes: u64,
    ) -> Result<Self, Error> {
        Self::look(potential, start, passes, Plateau::Refuse)
    }

    /// As [`find`](Self::find), for a potential that is known to have a minimum, as a regression with a proper prior
    /// does. It goes on where U seems to level off, as it does while the pull of one far row fades.
    ///
    /// # Errors
    /// As [`find`](Self::find).
    pub fn find_proper(potential: &dyn Potential, start: &[f64]) -> Result<Self, Error> {
        Self::look(potential, start, u64::MAX, Plateau::Cross)
    }

    fn look(
        potential: &dyn Potential,
        start: &[f64],
        passes: u64,
        plateau: Plateau,
    ) -> Result<Self, Error> {
        let _span = tracing::debug_span!("find_mode").entered();
        StepError::check_dimension(Some(potential.dimension()), start.len())?;
        // The samples only steer the search, so they need no seed of the user's.
        let mut rng = Stream::substream(0, 0, u32::MAX);
        let sample = (SAMPLE_ROWS * start.len()).max(SMALLEST_SAMPLE);
        if potential.rows() > 4 * sample
            && let Ok(found) =
                Self::by_samples(potential, start, sample as f64, passes, plateau, &mut rng)
        {
            return Ok(found);
        }
        search(potential, potential, start, passes, plateau, &mut rng)
    }

    fn by_samples(
        potential: &dyn Potential,
        start: &[f64],
        sample: f64,
        passes: u64,
        plateau: Plateau,
        rng: &mut Stream,
    ) -> Result<Self, Error> {
        let even = Subset::draw(potential, |_| sample / potential.rows() as f64, rng);
        let rough = search(&even, &even, start, passes.saturating_mul(4), plateau, rng)?;
        let glance = sensitivity::sketch(&rough.metric, start.len(), GLANCE, rng);
        let (sizes, first_look) = sensitivity::along(
            potential,
            &rough.mode,
            &glance,
            &Vec::from_iter(0..potential.rows()),
        );
        let chances = importance(sizes);
        let chosen = Subset::draw(potential, |row| sample * chances[row], rng);
        let mut found = search(potential, &chosen, &rough.mode, passes, plateau, rng)?;
        // The rough guess was worst for rare rows, which are the ones that it found important.
        let heavy: Vec<usize> = (0..chances.len())
            .filter(|&row| chances[row] * chances.len() as f64 > 8.0)
            .collect();
        let (better, second_look) =
            sensitivity::measure(potential, &found.mode, &found.metric, &heavy, rng);
        found.rows_visited += rough.rows_visited + first_look + second_look;
        Ok(Self {
            sensitivities: Some((potential.rows(), heavy.into_iter().zip(better).collect())),
            ..found
        })
    }

    fn measure_all(&self, potential: &dyn Potential, rng: &mut Stream) -> (Vec<f64>, u64) {
        sensitivity::measure(
            potential,
            &self.mode,
            &self.metric,
            &(0..potential.rows()).collect::<Vec<_>>(),
            rng,
        )
    }

    /// The probabilities with which to pick the rows of `potential` for control variates about the mode,
    /// and the row terms evaluated to find them. Nine tenths of the mass follows
    /// [`Potential::sensitivities`], near the mode or out in the tails, whichever is more. The rest is even.
    pub fn row_importance(&self, potential: &dyn Potential) -> (Vec<f64>, u64) {
        let mut rng = Stream::substream(0, 1, u32::MAX);
        let (mut sizes, near_visited) = match &self.sensitivities {
            // For any other row, the look at the tails will do.
            Some((rows, heavy)) if *rows == potential.rows() => {
                let mut sizes = vec![0.0; *rows];
                heavy.iter().for_each(|&(row, size)| sizes[row] = size);
                (sizes, 0)
            }
            _ => self.measure_all(potential, &mut rng),
        };
        let rows: Vec<usize> = (0..sizes.len()).collect();
        let directions =
            sensitivity::directions(&self.metric, self.mode.len(), rows.len(), &mut rng);
        let (far, far_visited) =
            sensitivity::widened(potential, &self.mode, &directions, sensitivity::FAR, &rows);
        for (size, far) in sizes.iter_mut().zip(far) {
            *size = size.max(far.min(MOST_FAR_SIZE));
        }
        (importance(sizes), near_visited + far_visited)
    }

    /// The Hessian of `part` of the potential at the mode.
    pub(crate) fn hessian_of(&self, part: &dyn Potential) -> Array2<f64> {
        curvature::hessian(part, &self.mode, &self.scales)
    }

    /// The passes over its rows that this takes.
    pub(crate) fn hessian_passes(&self, part: &dyn Potential) -> u64 {
        curvature::passes(part, &self.mode)
    }

    /// A draw from the approximation, with its sds multiplied by `spread`.
    pub fn draw(&self, spread: f64, rng: &mut Stream) -> Vec<f64> {
        let (mut white, mut theta) = (self.mode.clone(), self.mode.clone());
        rng.fill_normal(&mut white);
        self.metric.color(&white, &mut theta);
        theta
            .iter_mut()
            .zip(&self.mode)
            .for_each(|(theta, mode)| *theta = mode + spread * *theta);
        theta
    }

    /// Starting points half again as spread out as the approximation, so that R-hat has something to
    /// see.
    pub fn start(&self) -> Start<'_> {
        Start::random(|rng| self.draw(1.5, rng))
    }

    /// The metric that scales each coordinate by 1 / √Hⱼⱼ and ignores correlations.
    pub fn diagonal_metric(&self) -> Metric {
        Metric::diagonal(self.scales.clone()).unwrap_or_default()
    }
}
