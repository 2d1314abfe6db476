//! A last look for modes that no particle reached, by many single probes.
//!
//! A probe costs one evaluation where a particle costs dozens, so probes hit basins that are far smaller. A posterior
//! that has shown two modes is likely to have more, and gets many more probes.

use mc_core::Stream;
use rayon::prelude::*;

use super::path::{Path, tempered};
use super::population::Population;
use super::runs::Scout;
use crate::Approximation;
use crate::approximation::{Mode, Search};

/// The probes that are ranked together, and the climbs that may begin among them.
const BATCH: usize = 2048;
const CLIMBS: usize = 1;
/// The batches for each coordinate and the most in all, for a thousand particles, while there seems to be one mode.
const BATCHES_PER_COORDINATE: usize = 3;
const MOST_BATCHES: usize = 24;
/// How many times as many a posterior with several modes gets.
const MORE: usize = 12;
/// The inverse temperatures of probes within the known modes, which may hide a narrow one.
const COLD: [f64; 2] = [10.0, 100.0];
/// A mode with less than e to minus this of the heaviest's mass does not move the evidence.
const MINOR: f64 = 5.0;

/// Adds what it finds to `modes`. Returns whether the last third of the probes still found a mode that matters and
/// that no particle of the `pool` is in, so that there may be more.
pub(super) fn comb(
    path: Path<'_>,
    scout: &Scout<'_>,
    pool: &Population<'_>,
    modes: &mut Vec<Mode>,
    rng: &mut Stream,
) -> bool {
    let size = path.model.dimension();
    // Without a mode, no probe can surprise.
    if modes.is_empty() {
        return false;
    }
    let posterior = |theta: &[f64]| tempered(path.terms(theta), 1.0);
    let mut search = Search::knowing(&posterior, std::mem::take(modes));
    let fewest =
        (BATCHES_PER_COORDINATE * size).min(MOST_BATCHES) * scout.population.len().max(1000) / 1000;
    let major = |search: &Search<'_>| {
        let mut found = search.modes();
        let floor = found.first().map_or(0.0, |best| best.log_mass() - MINOR);
        found.retain(|mode| mode.log_mass() > floor);
        found
    };
    let (mut batches, mut latest_find) = (0, 0);
    while batches < fewest * if major(&search).len() > 1 { MORE } else { 1 } {
        let before = major(&search);
        // Half the batches come from the prior, and the rest from every scale between it and the modes' tops.
        let cold = COLD
            .get(batches / 2)
            .and_then(|&beta| Approximation::of_modes(&before, beta));
        let stage = &scout.stages[(rng.uniform().powi(2) * scout.stages.len() as f64) as usize];
        let source = (batches % 2 == 1).then(|| cold.as_ref().unwrap_or(stage.guide()));
        let mut points = vec![0.0; BATCH * size];
        for x in points.chunks_exact_mut(size) {
            match source {
                Some(guide) => guide.draw(rng, x),
                None => path.draw(rng, x),
            }
        }
        let probes = points.par_chunks_exact(size).map(|x| (x, posterior(x)));
        search.among_probes(probes.collect(), CLIMBS);
        batches += 1;
        let is_new = |mode: &Mode| {
            // Climbs also end along a thin ridge, but there the particles have been before them.
            let is_within = |x: &[f64]| mode.shape.distance(x) < 2.0 * size as f64 + 10.0;
            before.iter().all(|own| own.shape.mean != mode.shape.mean)
                && !pool.particles().any(|(x, _)| is_within(x))
        };
        if major(&search).iter().any(is_new) {
            latest_find = batches;
        }
    }
    *modes = search.modes();
    3 * latest_find > 2 * batches
}
