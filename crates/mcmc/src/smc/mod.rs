//! Tempered sequential Monte Carlo: from the prior to the posterior and its evidence, with or without gradients.

mod comb;
mod moves;
mod path;
mod population;
mod runs;

use std::sync::atomic::Ordering::Relaxed;

use mc_core::{Start, Stream};
use ndarray::Array2;
use rayon::prelude::*;

use crate::approximation::Mode;
use crate::evidence::{log_mean_exp, relative_error};
use crate::{Approximation, Doubt, Evidence, EvidenceError, Guided, Joint};
use path::{Path, Tally, tempered};
use population::{Population, offspring};
use runs::{Scout, repeats};

/// The independent runs from the prior in a round, and the rounds. Each round has twice the particles of the last.
const SCOUTS: usize = 2;
const ROUNDS: usize = 3;
/// The most numbers that the particles of a first run may hold.
const MOST_CELLS: usize = 1 << 25;
/// A run whose ln Z is this far below another's has ended in a mode that does not matter.
const ASTRAY: f64 = 12.0;
/// The times that the pooled particles are moved, so that the modes get their weights.
const SETTLINGS: usize = 3;
/// Repeats are added this many at a time.
const REPEATS: usize = 20;
const MOST_REPEATS: usize = 100;
/// The mixture starts the repeats only if at most this share of the posterior is over e^`HIDDEN` times as dense as it.
const MOST_HIDDEN: f64 = 0.004;
const HIDDEN: f64 = 4.0;

/// Sequential Monte Carlo over prior × likelihood^β, for β from 0 to 1. It needs no start and no tuning.
///
/// 1. Two independent runs take particles from the prior to the posterior. Each temperature keeps half the effective
///    sample. Moves follow a mixture fitted to the particles, by Hamiltonian trajectories if there is a gradient, until
///    the particles have forgotten their places. Climbs from outlying particles, and from the most surprising of many
///    single probes, find modes too narrow to hold any.
/// 2. Twenty or more independent repeats, with temperatures and moves fixed beforehand, each give an unbiased Z, and
///    their spread gives the error. They begin at the fitted mixture if it covers the posterior, or else at the prior.
/// 3. Unless two of the first runs reached most of that mass by themselves, more and larger ones follow. If that does
///    not help, the evidence is [doubted](Doubt).
///
/// ```
/// use mcmc::laws::normal;
/// use mcmc::{BlackBox, Model, Settings, Smc};
///
/// // y = 1.5 is seen with unit noise about μ ~ N(0, 1), so p(y) is the density of N(0, 2).
/// let mut prior = Model::builder();
/// let mu = prior.scalar("mu", normal(0.0, 1.0));
/// let prior = prior.build()?;
/// let model = BlackBox::new(&prior, |x| -0.5 * (1.5 - x[mu]).powi(2) - 0.918_938_5);
/// let found = Smc::new(1).run(&model)?;
/// println!("log evidence {}", found.evidence);
/// assert!((found.evidence.log_evidence + 1.828).abs() < 0.05 && found.evidence.doubts.is_empty());
///
/// // Chains that go on from the particles give draws that a verdict can judge.
/// let draws = mcmc::sample(&model, found.kernel(), found.start(), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 0.75).abs() < 0.06);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Smc {
    seed: u64,
    particles: Option<usize>,
    error: f64,
}

/// What an [`Smc`] run found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explored {
    /// The evidence.
    pub evidence: Evidence,
    /// Particles of equal weight from the posterior, one in each row, in the free coordinates.
    pub particles: Array2<f64>,
    /// The mixture that was fitted to them.
    pub approximation: Approximation,
    /// The separate peaks that were found to hold any mass. Beyond 64 coordinates none is looked for.
    pub modes: usize,
    /// The temperatures that the first run from the prior took.
    pub temperatures: usize,
    /// The evaluations of the likelihood that gave NaN or +∞, and so were taken as impossible.
    pub invalid_evaluations: u64,
}

impl Explored {
    /// The exact kernel that follows the fitted mixture.
    pub fn kernel(&self) -> Guided {
        Guided::new(self.approximation.clone())
    }

    /// Starts each chain at a random particle.
    pub fn start(&self) -> Start<'_> {
        Start::random(|rng| {
            self.particles
                .row(rng.below(self.particles.nrows()))
                .to_vec()
        })
    }
}

impl Smc {
    /// A run from `seed`, to an error of 0.05 in the log evidence.
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            particles: None,
            error: 0.05,
        }
    }

    /// Sets the particles of each first run, at least 256. By default they are 60 for each coordinate, from 1000 to
    /// 4000. More find a smaller basin.
    pub fn particles(self, particles: usize) -> Self {
        Self {
            particles: Some(particles),
            ..self
        }
    }

    /// Sets the standard error of the log evidence at which the repeats stop. There are never more than 100.
    pub fn error(self, error: f64) -> Self {
        Self { error, ..self }
    }

    /// Explores the posterior of `model` on all threads, with the same bits on any number.
    ///
    /// # Errors
    /// If the prior is improper or a constant is missing, almost no draw from the prior has a positive likelihood, or
    /// a setting makes no sense.
    pub fn run(&self, model: &dyn Joint) -> Result<Explored, EvidenceError> {
        let dimension = model.dimension();
        let count = self.particles.unwrap_or((60 * dimension).clamp(1000, 4000));
        if count < 256 || !(1..=MOST_CELLS).contains(&count.saturating_mul(dimension)) {
            return Err(EvidenceError::Invalid(format!(
                "sequential Monte Carlo takes at least 256 particles and from 1 to {MOST_CELLS} particles × coordinates, not {count} × {dimension}"
            )));
        }
        if self.error.is_nan() || self.error <= 0.0 {
            return Err(EvidenceError::Invalid(
                "the error wanted must be positive".into(),
            ));
        }
        model.check()?;
        let tally = Tally::default();
        let path = Path {
            model,
            reference: None,
            tally: &tally,
        };
        let (mut rng, mut scouts) = (Stream::substream(self.seed, 0, 5), Vec::new());
        let (mut modes, mut outcome) = (Vec::new(), Err(EvidenceError::Stalled));
        for round in 0..ROUNDS {
            let streams: Vec<Stream> = (0..SCOUTS).map(|_| offspring(&mut rng)).collect();
            let runs = streams
                .into_par_iter()
                .map(|rng| Scout::run(path, count << round, None, rng));
            for run in runs.collect::<Vec<_>>() {
                match run {
                    Ok(scout) => scouts.push(scout),
                    Err(error) => outcome = Err(error),
                }
            }
            if scouts.is_empty() {
                continue;
            }
            let found = self.measure(path, &scouts, &mut modes, count << round, &mut rng)?;
            let is_sure = found.evidence.doubts.is_empty();
            tracing::info!(round, evidence = %found.evidence, "sequential Monte Carlo");
            outcome = Ok(found);
            if is_sure {
                break;
            }
        }
        outcome
    }

    /// Pools what the `scouts` found, measures its mass, and holds that against theirs.
    fn measure(
        &self,
        path: Path<'_>,
        scouts: &[Scout<'_>],
        modes: &mut Vec<Mode>,
        count: usize,
        rng: &mut Stream,
    ) -> Result<Explored, EvidenceError> {
        modes.extend(scouts.iter().flat_map(|own| own.modes.clone()));
        *modes = Mode::sift(std::mem::take(modes));
        let by_mass =
            |a: &&Scout<'_>, b: &&Scout<'_>| a.population.log_z.total_cmp(&b.population.log_z);
        let best = scouts
            .iter()
            .max_by(by_mass)
            .ok_or(EvidenceError::Stalled)?;
        // Climbs also end in the neck of a funnel, which holds no mass.
        modes.retain(|mode| mode.log_mass() > best.population.log_z - ASTRAY);
        let populations = scouts.iter().map(|own| &own.population);
        let kept: Vec<_> =
            (populations.filter(|own| own.log_z > best.population.log_z - ASTRAY)).collect();
        let mut pool = Population::pool(&kept, 2 * count, offspring(rng));
        let is_still_finding = comb::comb(path, &scouts[scouts.len() - 1], &pool, modes, rng);
        for _ in 0..SETTLINGS {
            pool.rejuvenate(modes)?;
        }
        let approximation = Approximation::fit(pool.points()).ok_or(EvidenceError::Stalled)?;
        let approximation = approximation.with_modes(modes, 1.0);
        // Particles that the mixture was fitted to would flatter it.
        pool.rejuvenate(modes)?;

        let shortcut = Path {
            reference: Some(&approximation),
            ..path
        };
        let covers = |pilot: &Scout<'_>| {
            let ratios = (pool.particles())
                .map(|(x, terms)| tempered(terms, 1.0) - approximation.log_density(x));
            let hidden = ratios.filter(|ratio| ratio - pilot.population.log_z > HIDDEN);
            hidden.count() as f64 <= MOST_HIDDEN * pool.len() as f64
        };
        let pilot = Scout::run(shortcut, count / 2, Some(&[]), offspring(rng)).ok();
        let direct = pilot
            .as_ref()
            .map(|pilot| self.average(shortcut, pilot, count / 4, rng));
        let mut evidence = match direct {
            Some(direct) if pilot.as_ref().is_some_and(covers) => direct,
            direct => {
                let mut found = self.average(path, best, count / 4, rng);
                // A mode that takes over all at once on the way from the prior is passed by. Either way can only miss mass.
                let excess = direct.map(|own| (own.log_evidence - found.log_evidence, own.error));
                let excess =
                    excess.filter(|(excess, error)| *excess > 4.0 * error.hypot(found.error));
                found
                    .doubts
                    .extend(excess.map(|own| Doubt::MassLost(own.0)));
                found
            }
        };

        if is_still_finding
            || scouts
                .iter()
                .filter(|own| own.reached(evidence.log_evidence))
                .count()
                < SCOUTS
        {
            evidence.doubts.push(Doubt::Unexplored);
        }
        let excess = best.population.log_z - evidence.log_evidence;
        if excess > best.slack() {
            evidence.doubts.push(Doubt::MassLost(excess));
        }
        if !evidence.log_evidence.is_finite() {
            return Err(EvidenceError::Stalled);
        }
        Ok(Explored {
            evidence,
            particles: pool.points().to_owned(),
            approximation,
            modes: modes.len(),
            temperatures: scouts[0].stages.len(),
            invalid_evaluations: path.tally.invalid.load(Relaxed),
        })
    }

    /// The mean Z of independent repeats of `pilot`.
    fn average(
        &self,
        path: Path<'_>,
        pilot: &Scout<'_>,
        particles: usize,
        rng: &mut Stream,
    ) -> Evidence {
        let mut all = Vec::new();
        loop {
            all.extend(repeats(path, &pilot.stages, [REPEATS, particles], rng));
            let log_evidence = log_mean_exp(all.iter().copied());
            let ratios: Vec<f64> = all.iter().map(|own| (own - log_evidence).exp()).collect();
            let error = relative_error(&ratios);
            if error > self.error && all.len() < MOST_REPEATS {
                continue;
            }
            // Once the repeats' sd passes their mean, their law is too skewed for a Student interval.
            let is_skewed = error * (all.len() as f64).sqrt() > 1.25;
            return Evidence {
                log_evidence,
                error,
                degrees_of_freedom: (all.len() - 1) as f64,
                evaluations: path.tally.calls.load(Relaxed),
                doubts: Vec::from_iter(is_skewed.then_some(Doubt::FewRepeatsMatter)),
            };
        }
    }
}
