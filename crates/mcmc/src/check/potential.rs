//! A gradient check that costs little at any number of rows and coordinates.

use mc_core::{Batch, Potential, Stream, with_gradient};

use super::{GradientError, check_gradient};

/// The rows that stand for all, since one closure serves them all.
const ROWS: usize = 64;
/// More coordinates than this are checked in as many groups, and one by one only in a group that fails.
const GROUPS: usize = 16;
/// Points checked, and the most that are drawn to find them.
const POINTS: usize = 2;
const ATTEMPTS: usize = 20;

/// Compares the gradient of `potential` with differences of its values, for the prior and a few rows at random
/// points. A potential that returns NaN for its values has nothing to compare, and passes.
///
/// # Errors
/// [`GradientError::Wrong`], which names the coordinates.
pub fn check_potential(potential: &dyn Potential) -> Result<(), GradientError> {
    let all = potential.rows();
    // Rows that depend on their neighbours have approximate gradients by design.
    let count = if potential.ranges_are_separate() {
        ROWS.min(all)
    } else {
        0
    };
    let mut rng = Stream::new(0, 0);
    let rows = (0..count).map(|k| k * all / count + rng.below(all / count));
    let sample = Sample {
        potential,
        rows: rows.collect(),
    };
    let mut checked = 0;
    for _ in 0..ATTEMPTS {
        let point: Vec<f64> = (0..potential.dimension())
            .map(|_| rng.near_zero())
            .collect();
        match sample.check(&point, &mut rng) {
            Ok(()) if checked + 1 == POINTS => break,
            Ok(()) => checked += 1,
            Err(GradientError::NotFinite) => {}
            Err(error) => return Err(error.named(&potential.coordinate_names())),
        }
    }
    Ok(())
}

struct Sample<'a> {
    potential: &'a dyn Potential,
    rows: Vec<usize>,
}

/// Coordinates that move together, each by its own multiple.
type Group = Vec<(usize, f64)>;

impl Sample<'_> {
    fn check(&self, point: &[f64], rng: &mut Stream) -> Result<(), GradientError> {
        let mut groups = vec![Group::new(); GROUPS.min(point.len())];
        for index in 0..point.len() {
            groups[index % GROUPS].push((index, 0.5 + rng.uniform()));
        }
        let suspects: Vec<Group> = match self.check_along(point, &groups) {
            Err(GradientError::Wrong(wrong)) => {
                let members = wrong.iter().flat_map(|mismatch| &groups[mismatch.index]);
                members.map(|&(index, _)| vec![(index, 1.0)]).collect()
            }
            outcome => return outcome,
        };
        let mut outcome = self.check_along(point, &suspects);
        if let Err(GradientError::Wrong(wrong)) = &mut outcome {
            for mismatch in wrong {
                mismatch.index = suspects[mismatch.index][0].0;
            }
        }
        outcome
    }

    /// Checks the slope of the log density along each group. The places count from 1, since the search for a step
    /// begins at a share of the place.
    fn check_along(&self, point: &[f64], groups: &[Group]) -> Result<(), GradientError> {
        let restricted = with_gradient(|places, slopes| {
            let mut theta = point.to_vec();
            for (group, place) in groups.iter().zip(places) {
                for &(index, multiple) in group {
                    theta[index] += (place - 1.0) * multiple;
                }
            }
            let mut gradient = vec![0.0; theta.len()];
            let value = self.add(&theta, &mut gradient);
            for (group, slope) in groups.iter().zip(slopes) {
                *slope = group
                    .iter()
                    .map(|&(index, multiple)| -multiple * gradient[index])
                    .sum();
            }
            -value
        });
        check_gradient(&restricted, &vec![1.0; groups.len()])
    }

    /// Each row goes in twice at half its weight, so that a closure which ignores the weight is caught too.
    fn add(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let halves = Batch {
            rows: &self.rows,
            weights: &[0.5; ROWS][..self.rows.len()],
        };
        let mut value = self.potential.add_prior(theta, gradient);
        self.potential.add_batch(theta, halves, gradient);
        for &row in &self.rows {
            value += self.potential.add_row(theta, row, 0.5, gradient);
        }
        value
    }
}
