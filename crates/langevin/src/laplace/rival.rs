//! A search for a second mode, which chains that all start at the first would never show.

use mc_core::{LogDensity, Stream};
use ndarray::{Array1, aview1};

use super::descent::{Point, descend};
use super::subset::Subset;
use super::{Laplace, SAMPLE_ROWS, SMALLEST_SAMPLE};
use crate::{Posterior, Potential};

/// As many dispersed starts as a run of NUTS has chains, and as many again.
const STARTS: usize = 8;
const ITERATIONS: usize = 100;
/// A descent has arrived when its whitened gradient is this short.
const ARRIVED: f64 = 0.05;
/// Two ends of descents are one mode if they are within this many sds.
const APART: f64 = 3.0;
/// A mode that is lower by this much in log density holds no mass that matters.
const NEGLIGIBLE: f64 = 20.0;

impl Laplace {
    /// Another mode of `potential` that may hold mass, if descents from dispersed starts on a sample of its rows
    /// find one. With more than [`Laplace::MAX_DENSE`] parameters, none is sought.
    pub fn rival(&self, potential: &dyn Potential) -> Option<Vec<f64>> {
        let hessian = self.hessian.as_ref()?;
        let mut rng = Stream::substream(0, 2, u32::MAX);
        let size = (SAMPLE_ROWS / 10 * self.mode.len()).max(SMALLEST_SAMPLE);
        let share = size as f64 / potential.rows() as f64;
        let sample = Subset::draw(potential, |_| share, &mut rng);
        let proxy = if share < 1.0 { &sample } else { potential };
        let settle = |start: Vec<f64>| {
            let mut evaluate = |theta| Point::at(proxy, theta);
            let mut point = evaluate(start);
            descend(&mut evaluate, &mut point, &self.metric, ARRIVED, ITERATIONS);
            let slope = point.white_gradient(&self.metric);
            (slope.dot(&slope) < ARRIVED * ARRIVED).then_some(point.theta)
        };
        let own = settle(self.mode.clone())?;
        let height = |theta: &[f64]| Posterior(potential).log_density(theta);
        let mut starts =
            std::iter::repeat_with(|| self.mode.iter().map(|_| rng.near_zero()).collect());
        (&mut starts).take(STARTS).filter_map(settle).find(|other| {
            let gap: Array1<f64> = &aview1(other) - &aview1(&own);
            if gap.dot(&hessian.dot(&gap)) < APART * APART {
                return false;
            }
            // The sample's own mode shows how much height is lost by settling on the sample.
            let (top, loss) = (height(&self.mode), height(&self.mode) - height(&own));
            let shortfall = top - height(other);
            shortfall.is_nan() || shortfall < NEGLIGIBLE + 10.0 * loss.abs()
        })
    }
}
