//! Whole runs along a path: one that chooses its temperatures and moves, and repeats that take those as given.

use mc_core::Stream;
use rayon::prelude::*;

use super::path::{Path, tempered};
use super::population::{Population, Stage, offspring};
use crate::EvidenceError;
use crate::approximation::{Mode, Search};

/// A likelihood that needs more temperatures has no bound, or is noise.
const MOST_STAGES: usize = 5000;
/// The first temperatures, at which the particles are still spread widely enough to lie in every basin, and the climbs
/// that may begin at each.
const SEARCHED_STAGES: usize = 6;
const CLIMBS: usize = 3;

/// A run that adapted as it went.
pub(super) struct Scout<'a> {
    pub(super) population: Population<'a>,
    pub(super) stages: Vec<Stage>,
    pub(super) modes: Vec<Mode>,
}

impl<'a> Scout<'a> {
    /// Takes `count` particles to the posterior. Without `known` modes, it searches for them on the way.
    pub(super) fn run(
        path: Path<'a>,
        count: usize,
        known: Option<&[Mode]>,
        rng: Stream,
    ) -> Result<Self, EvidenceError> {
        let mut population = Population::draw(path, count, rng);
        // So few could not tell the shape of the region where the likelihood is positive.
        if population.living() < 8 + 2 * path.model.dimension().min(20) {
            return Err(EvidenceError::NoSupport {
                found: population.living(),
                tried: population.len(),
            });
        }
        let posterior = |theta: &[f64]| tempered(path.terms(theta), 1.0);
        let mut search = Search::new(&posterior);
        let mut modes = known.unwrap_or_default().to_vec();
        let mut stages = Vec::new();
        loop {
            let is_done = population.beta == 1.0;
            if known.is_none() && (is_done || stages.len() < SEARCHED_STAGES) {
                let points = population
                    .particles()
                    .map(|(x, terms)| (x, tempered(terms, 1.0)));
                search.among(points.collect(), CLIMBS);
                if is_done {
                    search.mirrors(1);
                }
                modes = search.modes();
            }
            if is_done {
                return Ok(Self {
                    population,
                    stages,
                    modes,
                });
            }
            let beta = population.next_beta();
            if beta <= population.beta || stages.len() == MOST_STAGES || !population.cool(beta) {
                return Err(EvidenceError::Stalled);
            }
            stages.push(population.rejuvenate(&modes)?);
        }
    }

    /// How far its own estimate of ln Z may be off, with room for moves that mixed less than they seemed to.
    pub(super) fn slack(&self) -> f64 {
        2.0 + 6.0 * (self.stages.len() as f64 / self.population.len() as f64).sqrt()
    }

    /// Whether its particles or its climbs reached most of the mass e^`log_z`.
    pub(super) fn reached(&self, log_z: f64) -> bool {
        let masses = self.modes.iter().map(Mode::log_mass);
        masses.fold(self.population.log_z, f64::max) > log_z - self.slack()
    }
}

/// ln Z from each of `count` independent runs through `stages`. Since nothing adapts, each Z is unbiased (Del Moral,
/// Doucet and Jasra, 2006).
pub(super) fn repeats(
    path: Path<'_>,
    stages: &[Stage],
    [count, particles]: [usize; 2],
    rng: &mut Stream,
) -> Vec<f64> {
    let streams: Vec<Stream> = (0..count).map(|_| offspring(rng)).collect();
    let run = |rng| {
        let mut population = Population::draw(path, particles, rng);
        for stage in stages {
            if !population.cool(stage.beta) {
                break;
            }
            if stage.beta < 1.0 {
                population.repeat(stage);
            }
        }
        population.log_z
    };
    streams.into_par_iter().map(run).collect()
}
