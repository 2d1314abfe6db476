//! Choosing among a sampler's settings by successive halving on the kernel Stein discrepancy.

use std::fmt::Display;

use ndarray::{Array2, ArrayView2, Axis, Slice};
use serde::{Deserialize, Serialize};

use super::{Error, Sample, Scale};

/// A tournament of candidate settings, for any sampler.
///
/// Each round advances every candidate that is left by one budget, and keeps the half whose new draws have
/// the lowest discrepancy. The budget then doubles, so each round costs about the same.
///
/// ```
/// use diagnostics::stein::Halving;
///
/// // Unadjusted Langevin chains on a standard normal: a step size and a position each.
/// let mut chains = [1e-4, 0.3, 3.0].map(|step: f64| (step, 0.0));
/// let mut rng = mc_core::Stream::new(1, 0);
/// let advance = |(h, x): &mut (f64, f64), steps| {
///     let draws = ndarray::Array2::from_shape_fn((steps as usize, 1), |_| {
///         *x += -0.5 * *h * *x + h.sqrt() * rng.normal();
///         *x
///     });
///     Ok::<_, mc_core::RunError>(draws)
/// };
/// let tuned = Halving::new(2000).run(&mut chains, advance, |x| -&x)?;
/// assert_eq!(chains[tuned.best].0, 0.3);
/// # Ok::<(), diagnostics::stein::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Halving {
    /// Each candidate's budget in the first round, in a unit of cost that the sampler chooses.
    pub budget: u64,
    /// The most draws of a candidate that are scored in a round, evenly spaced. The default is 1000.
    pub points: usize,
    /// The one scale of all discrepancies. One that depends on draws is the median, coordinate by
    /// coordinate, of the candidates' own in the first round, so a few stuck or wild ones do not set it.
    pub scale: Scale,
}

/// The outcome of a [`Halving`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuned {
    /// The winner's index among the candidates. It is the best of them, which may still be biased.
    pub best: usize,
    /// The length used for each coordinate.
    pub scale: Vec<f64>,
    /// How each candidate fared.
    pub candidates: Vec<Record>,
}

/// One candidate's part in a [`Halving`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Its discrepancy in each round that it finished.
    pub ksd: Vec<f64>,
    /// Why it was dropped, if it failed.
    pub failure: Option<String>,
}

impl Halving {
    /// Starts from `budget`, on a standardised scale.
    pub fn new(budget: u64) -> Self {
        Self {
            budget,
            points: 1000,
            scale: Scale::default(),
        }
    }

    /// Runs the tournament. `advance` continues a candidate for a budget and returns the new draws, as draws
    /// by parameters. `scores` gives ∇ log π at each row, as [`scores`](super::scores) does for a target.
    ///
    /// A candidate is dropped if it returns an error, or draws that [`Sample::new`] refuses. If all in a
    /// round fail, the best of those beaten earlier go on in their place.
    ///
    /// # Errors
    /// If there are no candidates, no budget or fewer than two points, or if every candidate fails.
    pub fn run<C, E: Display>(
        &self,
        candidates: &mut [C],
        mut advance: impl FnMut(&mut C, u64) -> Result<Array2<f64>, E>,
        mut scores: impl FnMut(ArrayView2<'_, f64>) -> Array2<f64>,
    ) -> Result<Tuned, Error> {
        if candidates.is_empty() || self.budget == 0 || self.points < 2 {
            return Err(Error::NothingToTune);
        }
        let mut records = vec![Record::default(); candidates.len()];
        // Those that have not failed, best first. The first `playing` of them are in the round.
        let mut ranking: Vec<_> = (0..candidates.len()).collect();
        let (mut playing, mut budget, mut shared) = (ranking.len(), self.budget, None);
        while !ranking.is_empty() {
            let mut round = Vec::new();
            for index in ranking.drain(..playing.min(ranking.len())) {
                match advance(&mut candidates[index], budget) {
                    Ok(draws) => {
                        let stride = draws.nrows().div_ceil(self.points).max(1);
                        let draws = draws.slice_axis(Axis(0), Slice::new(0, None, stride as isize));
                        round.push((index, draws.to_owned(), scores(draws)));
                    }
                    Err(error) => records[index].failure = Some(error.to_string()),
                }
            }
            shared = shared.or_else(|| self.median_scale(&round));
            // Without a shared scale every candidate was refused, and is again, with its reason.
            let scale = shared.clone().map_or(self.scale.clone(), Scale::Fixed);
            let mut finished = Vec::new();
            for (index, draws, scores) in round {
                match Sample::new(draws.view(), scores.view(), scale.clone())
                    .map(|sample| sample.ksd())
                {
                    Ok(ksd) if ksd.is_finite() => {
                        records[index].ksd.push(ksd);
                        finished.push((ksd, index));
                    }
                    Ok(_) => records[index].failure = Some("its discrepancy is not finite".into()),
                    Err(error) => records[index].failure = Some(error.to_string()),
                }
            }
            if finished.is_empty() {
                continue;
            }
            finished.sort_by(|a, b| a.0.total_cmp(&b.0));
            ranking.splice(..0, finished.iter().map(|(_, index)| *index));
            playing = playing.div_ceil(2).min(finished.len());
            if let (1, Some(scale)) = (playing, &shared) {
                return Ok(Tuned {
                    best: ranking[0],
                    scale: scale.clone(),
                    candidates: records,
                });
            }
            budget = budget.saturating_mul(2);
        }
        Err(Error::AllFailed {
            first: records.swap_remove(0).failure.unwrap_or_default(),
        })
    }

    fn median_scale(&self, round: &[(usize, Array2<f64>, Array2<f64>)]) -> Option<Vec<f64>> {
        let samples = round.iter().filter_map(|(_, draws, scores)| {
            Sample::new(draws.view(), scores.view(), self.scale.clone()).ok()
        });
        let scales: Vec<_> = samples.map(|sample| sample.scale().to_vec()).collect();
        let median = |column| {
            let mut lengths: Vec<f64> = scales
                .iter()
                .filter_map(|scale| scale.get(column).copied())
                .collect();
            super::scale::median(&mut lengths)
        };
        Some((0..scales.first()?.len()).map(median).collect())
    }
}
