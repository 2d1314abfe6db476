//! Quantities that are too many to keep at every draw, such as the effects of a million levels.
//!
//! Each chain keeps their sums, the sums of a few long batches, and a few evenly spaced draws of everything. The
//! moments and their errors come from the sums, and so from every draw. Quantiles and predictions come from the few.

use diagnostics::{Note, ParameterSummary, Problem, ProblemKind, Summary};
use mc_core::special::normal_quantile;
use mc_core::{
    Draws, Kernel, Potential, Resumable, RunFacts, Settings, Statistic, Step, StepError, Stream,
    Warmup,
};
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// A chain has from half this many whole batches to one fewer.
const BATCHES: usize = 8;
/// The numbers in the thinned draws of all chains: 256 MB, unless that would leave a chain too few.
const THINNED_VALUES: usize = 1 << 25;
const THINNED_DRAWS: (usize, usize) = (32, 256);
/// As for recorded quantities: the ESS below which a run is not trusted, and the chance of a false alarm.
const MIN_ESS: f64 = 400.0;
const FALSE_ALARM: f64 = 0.01;

/// Quantities of a model that its draws do not record, but its summary has.
pub trait Unrecorded: Sync {
    /// How many there are.
    fn count(&self) -> usize;

    /// Their names.
    fn names(&self) -> Vec<String>;

    /// Writes their values at `theta`.
    fn write(&self, theta: &[f64], out: &mut [f64]);
}

/// What one chain keeps. Sums are of the distances from its first draw.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    steps: u64,
    draws: usize,
    first: Vec<f64>,
    squares: Vec<f64>,
    /// The last is not yet whole. Each whole one has 2^`doublings` draws.
    batches: Vec<Vec<f64>>,
    doublings: u32,
    /// Every 2^`thinnings`th draw, with what is recorded first.
    thinned: Vec<Vec<f64>>,
    thinnings: u32,
}

impl Sums {
    fn add(&mut self, values: &[f64]) {
        if self.draws == 0 {
            self.first = values.to_vec();
            self.squares = vec![0.0; values.len()];
            self.batches = vec![self.squares.clone()];
        }
        let open = self.batches.last_mut().into_iter().flatten();
        for ((sum, square), (value, first)) in open
            .zip(&mut self.squares)
            .zip(values.iter().zip(&self.first))
        {
            *sum += value - first;
            *square += (value - first) * (value - first);
        }
        self.draws += 1;
        if !self.draws.is_multiple_of(1 << self.doublings) {
            return;
        }
        if self.batches.len() == BATCHES {
            let mut old = std::mem::take(&mut self.batches).into_iter();
            while let Some((mut one, other)) = old.next().zip(old.next()) {
                one.iter_mut()
                    .zip(other)
                    .for_each(|(sum, more)| *sum += more);
                self.batches.push(one);
            }
            self.doublings += 1;
        }
        self.batches.push(vec![0.0; values.len()]);
    }

    fn whole_batches(&self) -> &[Vec<f64>] {
        &self.batches[..self.batches.len() - 1]
    }
}

/// A kernel that also keeps the [`Sums`] of its chain, if the model has anything to sum.
#[derive(Clone)]
pub(crate) struct Summing<'a, K> {
    kernel: K,
    model: Option<(&'a dyn Potential, &'a dyn Unrecorded)>,
    recorded: usize,
    thin: u64,
    most_thinned: usize,
    pub(crate) sums: Sums,
}

impl<'a, K> Summing<'a, K> {
    pub(crate) fn new(kernel: K, model: &'a dyn crate::Subject, settings: &Settings) -> Self {
        let model = model
            .unrecorded()
            .map(|unrecorded| (model.potential(), unrecorded));
        let (recorded, count) = model.map_or((0, 1), |(potential, unrecorded)| {
            (potential.names().len(), unrecorded.count())
        });
        let room = THINNED_VALUES / (settings.chains * (recorded + count)).max(1);
        let most_thinned = room
            .clamp(THINNED_DRAWS.0, THINNED_DRAWS.1)
            .next_multiple_of(2);
        Self {
            kernel,
            model,
            recorded,
            thin: settings.thin,
            most_thinned,
            sums: Sums::default(),
        }
    }
}

impl<T: ?Sized, K: Kernel<T, State = [f64]>> Kernel<T> for Summing<'_, K> {
    type State = [f64];

    fn start(&mut self, target: &T, state: &[f64]) -> Result<(), StepError> {
        self.kernel.start(target, state)
    }

    #[inline]
    fn step(&mut self, target: &T, state: &mut [f64], rng: &mut Stream) -> Result<Step, StepError> {
        let step = self.kernel.step(target, state, rng)?;
        if let Some(model) = self.model {
            observe(
                &mut self.sums,
                model,
                [self.recorded, self.most_thinned],
                self.thin,
                state,
            );
        }
        Ok(step)
    }

    fn warm_up(
        &mut self,
        target: &T,
        state: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        self.kernel.warm_up(target, state, rng, at)
    }

    fn end_warm_up(&mut self) {
        self.kernel.end_warm_up();
    }

    fn statistics(&self) -> Vec<Statistic> {
        self.kernel.statistics()
    }

    fn describe(&self, facts: &mut RunFacts) {
        self.kernel.describe(facts);
    }
}

fn observe(
    sums: &mut Sums,
    (potential, unrecorded): (&dyn Potential, &dyn Unrecorded),
    [recorded, most]: [usize; 2],
    thin: u64,
    state: &[f64],
) {
    sums.steps += 1;
    if !sums.steps.is_multiple_of(thin) {
        return;
    }
    mc_core::with_scratch(recorded + unrecorded.count(), |all| {
        unrecorded.write(state, &mut all[recorded..]);
        sums.add(&all[recorded..]);
        if sums.draws.is_multiple_of(1 << sums.thinnings) {
            potential.record(state, &mut all[..recorded]);
            sums.thinned.push(all.to_vec());
        }
    });
    if sums.thinned.len() == most {
        sums.thinned = std::mem::take(&mut sums.thinned)
            .into_iter()
            .skip(1)
            .step_by(2)
            .collect();
        sums.thinnings += 1;
    }
}

impl<K: Resumable> Resumable for Summing<'_, K> {
    type Saved = (K::Saved, Sums);

    fn save(&self) -> Self::Saved {
        (self.kernel.save(), self.sums.clone())
    }

    fn restore(&mut self, (kernel, sums): Self::Saved) {
        self.kernel.restore(kernel);
        self.sums = sums;
    }
}

/// The variance of `values` about their own mean.
fn variance(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)
}

/// The row of the quantity at `place`, which is the column `column` of the thinned draws.
fn summarise(chains: &[Sums], place: usize, column: usize) -> ParameterSummary {
    let (draws, length) = (chains[0].draws as f64, f64::from(1 << chains[0].doublings));
    let count = draws * chains.len() as f64;
    let shift = |chain: &Sums| chain.batches.iter().map(|batch| batch[place]).sum::<f64>() / draws;
    let mean = chains
        .iter()
        .map(|chain| chain.first[place] + shift(chain))
        .sum::<f64>()
        / chains.len() as f64;
    let squares = chains.iter().map(|chain| {
        chain.squares[place]
            + draws * ((chain.first[place] + shift(chain) - mean).powi(2) - shift(chain).powi(2))
    });
    let spread = squares.sum::<f64>() / (count - 1.0);
    let mut row = ParameterSummary::default();
    if !(mean + spread).is_finite() {
        row.note = Some(if count > 1.0 {
            Note::NonFinite
        } else {
            Note::TooShort
        });
        return row;
    }
    let mut kept = Vec::from_iter(
        chains
            .iter()
            .flat_map(|chain| &chain.thinned)
            .map(|draw| draw[column]),
    );
    kept.sort_unstable_by(f64::total_cmp);
    [row.q5, row.q50, row.q95] = [0.05, 0.5, 0.95]
        .map(|probability| Some(diagnostics::quantile_of_sorted(&kept, probability)));
    (row.mean, row.sd) = (Some(mean), Some(spread.sqrt()));
    let half = chains[0].whole_batches().len() / 2;
    if half < 2 {
        row.note = Some(Note::TooShort);
        return row;
    }
    // About the mean of all chains, so that any disagreement between them counts too.
    let means = |size: usize, most: usize| {
        chains.iter().flat_map(move |chain| {
            let mean = move |run: &[Vec<f64>]| {
                run.iter().map(|batch| batch[place]).sum::<f64>() / (size as f64 * length)
            };
            chain
                .whole_batches()
                .chunks_exact(size)
                .take(most)
                .map(move |run| chain.first[place] + mean(run))
        })
    };
    let (error, between) = (
        (variance(means(1, BATCHES)) * length / count).sqrt(),
        variance(means(half, 2)),
    );
    let (ess, halves) = (
        (spread / (error * error)).min(count),
        2.0 * chains.len() as f64,
    );
    let within = (spread - between * (halves - 1.0) / halves).max(f64::MIN_POSITIVE);
    (row.mcse_mean, row.mcse_sd) = (
        Some((spread / ess).sqrt()),
        Some((0.5 * spread / ess).sqrt()),
    );
    (row.ess_bulk, row.ess_tail) = (Some(ess), Some(ess.min(kept.len() as f64)));
    row.rhat = Some((1.0 - (half as f64 * length).recip() + between / within).sqrt());
    row
}

/// Adds the rows of `unrecorded` to `summary`, and any problem with them to its verdict. Returns the thinned draws of
/// all its rows.
pub(crate) fn extend(
    summary: &mut Summary,
    unrecorded: &dyn Unrecorded,
    chains: Vec<Sums>,
) -> Option<Draws> {
    let (recorded, first) = (
        summary.parameters.len(),
        chains.first().filter(|chain| chain.draws > 0)?,
    );
    let freedom = (first.whole_batches().len() * chains.len()) as f64 - 1.0;
    let row = |(place, name)| {
        let mut row = summarise(&chains, place, recorded + place);
        row.name = name;
        row
    };
    summary
        .parameters
        .par_extend(unrecorded.names().into_par_iter().enumerate().map(row));

    // An ESS from so few batches is its true value over χ²(k) / k, whose cube root is nearly normal.
    let (z, noise) = (
        -normal_quantile(FALSE_ALARM / unrecorded.count() as f64),
        2.0 / (9.0 * freedom),
    );
    let least = MIN_ESS / (1.0 - noise + z * noise.sqrt()).powi(3);
    let is_poor = |row: &&ParameterSummary| {
        row.ess_bulk.is_some_and(|ess| ess < least) || row.note == Some(Note::NonFinite)
    };
    let poor = Vec::from_iter(
        summary.parameters[recorded..]
            .iter()
            .filter(is_poor)
            .map(|row| row.name.clone()),
    );
    if let Some(name) = poor.first() {
        let message = format!(
            "The effective sample size is below {MIN_ESS} beyond chance for {} of the effects, such as {}. Take more draws.",
            poor.len(),
            diagnostics::printable(name)
        );
        summary.verdict.push(Problem {
            kind: ProblemKind::Ess,
            message,
            parameters: poor,
        });
    }
    let width = summary.parameters.len();
    let table = |chain: Sums| {
        Array2::from_shape_vec((chain.thinned.len(), width), chain.thinned.concat()).ok()
    };
    Draws::new(
        summary.parameters.iter().map(|row| row.name.clone()),
        chains.into_iter().map(table).collect::<Option<_>>()?,
    )
    .ok()
}
