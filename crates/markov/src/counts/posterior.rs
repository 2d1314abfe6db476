//! Intervals for any figure of an estimated chain, from chains that the counts make plausible.

use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma};
use ndarray::ArrayView1;
use rayon::prelude::*;

use super::Counts;
use crate::{Error, TransitionMatrix};

const MAX_STATES: usize = 1000;
pub(super) const MAX_ROW_COUNT: f64 = 1e9;
/// Draws from one stream, as opening a stream costs more than a small chain's draw.
const BLOCK: usize = 200;
const USUAL_DRAWS: f64 = 4000.0;
const LEAST_DRAWS: f64 = 400.0;
/// The fewest draws that must lie beyond each end of an interval.
const TAIL_DRAWS: f64 = 10.0;
/// In about nanoseconds: what the usual draws may cost, and what the fewest may.
const USUAL_WORK: f64 = 3e9;
const MAX_WORK: f64 = 6e10;
/// In about nanoseconds: drawing one transition probability.
const ENTRY_WORK: f64 = 150.0;

/// The chains that are drawn for intervals of one level.
pub(super) struct Posterior<'a> {
    counts: &'a Counts,
    seed: u64,
    /// The probability beyond each end.
    pub(super) tail: f64,
    /// The chains of each kind.
    pub(super) draws: usize,
}

impl<'a> Posterior<'a> {
    /// `each` is the work on one chain beyond an elimination, and `once` any other, in about nanoseconds.
    pub(super) fn new(
        counts: &'a Counts,
        level: f64,
        seed: u64,
        each: f64,
        once: f64,
    ) -> Result<Self, Error> {
        if !(level > 0.0 && level <= 0.999) {
            return Err(Error::Invalid(format!(
                "the level must be above 0 and at most 0.999, not {level}"
            )));
        }
        let estimate = counts.matrix()?;
        let states = estimate.states();
        Error::check_size("a chain with intervals", states, MAX_STATES)?;
        for from in 0..states {
            let row = counts.counts.parts(from).1;
            if row.iter().sum::<f64>() > MAX_ROW_COUNT
                || row.iter().any(|count| count.fract() != 0.0)
            {
                return Err(Error::Invalid(format!(
                    "intervals need whole counts, at most {MAX_ROW_COUNT:e} to a row, and state {} has others",
                    estimate.label(from)
                )));
            }
        }
        let tail = (1.0 - level) / 2.0;
        let work =
            ENTRY_WORK * counts.counts.values.len() as f64 + (states as f64).powi(3) / 20.0 + each;
        let draws = (USUAL_WORK / work)
            .min(USUAL_DRAWS)
            .max(TAIL_DRAWS / tail)
            .max(LEAST_DRAWS);
        if draws * work + once > MAX_WORK {
            return Err(Error::Invalid(format!(
                "intervals at level {level} for {states} states would take too long"
            )));
        }
        Ok(Self {
            counts,
            seed,
            tail,
            draws: (draws as usize).next_multiple_of(BLOCK),
        })
    }

    /// An interval for each of the `figures` of a chain, in which the states that are `closed` are never left. It
    /// spans the quantiles under both kinds of chain.
    pub(super) fn intervals(
        &self,
        closed: &[bool],
        figures: &(dyn Fn(&TransitionMatrix) -> Result<Vec<f64>, Error> + Sync),
    ) -> Result<Vec<[f64; 2]>, Error> {
        let mut intervals = Vec::new();
        for one_more in [false, true] {
            let blocks = (0..self.draws / BLOCK)
                .into_par_iter()
                .flat_map_iter(|block| {
                    let mut rng = Stream::new(self.seed, block as u64);
                    (0..BLOCK).map(move |_| figures(&self.draw(closed, one_more, &mut rng)?))
                });
            let drawn: Vec<Vec<f64>> = blocks
                .collect::<Vec<_>>()
                .into_iter()
                .collect::<Result<_, _>>()?;
            if !one_more {
                intervals = vec![[f64::INFINITY, f64::NEG_INFINITY]; drawn[0].len()];
            }
            if drawn.iter().any(|figures| figures.len() != intervals.len()) {
                return Err(Error::Invalid(
                    "every chain must give the same number of figures".into(),
                ));
            }
            let rank = ((self.tail * self.draws as f64) as usize).saturating_sub(1);
            for (index, [low, high]) in intervals.iter_mut().enumerate() {
                let mut values: Vec<f64> = drawn.iter().map(|figures| figures[index]).collect();
                values.sort_unstable_by(f64::total_cmp);
                *low = low.min(values[rank]);
                *high = high.max(values[self.draws - 1 - rank]);
            }
        }
        Ok(intervals)
    }

    /// A chain whose rows are Dirichlet(counts), perhaps with `one_more` move from each state to any at random.
    fn draw(
        &self,
        closed: &[bool],
        one_more: bool,
        rng: &mut Stream,
    ) -> Result<TransitionMatrix, Error> {
        let states = closed.len();
        let mut entries = Vec::with_capacity(self.counts.counts.values.len() + states);
        for (from, &closed) in closed.iter().enumerate() {
            if closed {
                entries.push((from, from, 1.0));
                continue;
            }
            let more = one_more.then(|| (rng.below(states), 1.0));
            for (to, count) in self.counts.counts.row(from).chain(more) {
                let weight = Gamma::new(count, 1.0).map_or(count, |gamma| gamma.sample(rng));
                entries.push((from, to, weight));
            }
        }
        Ok(TransitionMatrix {
            labels: self.counts.labels.clone(),
            ..TransitionMatrix::from_graph(states, entries)?
        })
    }
}

impl Counts {
    /// Intervals of probability `level`, such as 0.95, for any `figures` of the chain.
    ///
    /// They span the quantiles over two kinds of chain, drawn from `seed`. The first has Dirichlet(counts) rows, so it
    /// averages to [`matrix`](Self::matrix) and has its classes. The second gives each row one more move, to a state
    /// picked at random, because a move that was never seen may still happen. A flat prior would instead swamp a sparse
    /// row with made-up counts. There are 4000 of each kind, or fewer for a large chain, but at least ten beyond each end.
    ///
    /// ```
    /// let counts = markov::Counts::new(ndarray::array![[90.0, 10.0], [50.0, 50.0]])?;
    /// let found = counts.intervals_of(0.95, 1, |chain| Ok(vec![chain.spectrum()?.second_modulus]))?;
    /// assert!(found[0][0] < 0.4 && 0.4 < found[0][1]);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`intervals`](Self::intervals), and if `figures` fails or gives lists of different lengths.
    pub fn intervals_of(
        &self,
        level: f64,
        seed: u64,
        figures: impl Fn(&TransitionMatrix) -> Result<Vec<f64>, Error> + Sync,
    ) -> Result<Vec<[f64; 2]>, Error> {
        Posterior::new(self, level, seed, 0.0, 0.0)?.intervals(&self.absorbing, &figures)
    }

    /// Intervals for the mean steps from each state to any of `targets`. An end is ∞ where they may never be reached.
    ///
    /// # Errors
    /// As [`intervals`](Self::intervals) and [`TransitionMatrix::hitting`].
    pub fn hitting_intervals(
        &self,
        targets: &[usize],
        level: f64,
        seed: u64,
    ) -> Result<Vec<[f64; 2]>, Error> {
        self.intervals_of(level, seed, |chain| {
            Ok(chain.hitting(targets)?.steps.to_vec())
        })
    }

    /// Intervals for each state's probability `steps` steps after the `distribution`.
    ///
    /// # Errors
    /// As [`intervals`](Self::intervals) and [`TransitionMatrix::distribution_after`].
    pub fn distribution_intervals(
        &self,
        distribution: ArrayView1<'_, f64>,
        steps: u64,
        level: f64,
        seed: u64,
    ) -> Result<Vec<[f64; 2]>, Error> {
        let [stepping, squaring] = self.matrix()?.work_of(steps);
        let after =
            |chain: &TransitionMatrix| Ok(chain.distribution_after(distribution, steps)?.to_vec());
        Posterior::new(self, level, seed, stepping.min(squaring), 0.0)?
            .intervals(&self.absorbing, &after)
    }
}
