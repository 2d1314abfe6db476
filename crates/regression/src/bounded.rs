//! A regression whose prior keeps some coefficients positive, in coordinates that have no wall.
//!
//! Where the regression's own coordinates would give such a coefficient the value r, it is s ln(1 + exp(r / s)), with
//! the other raw coefficients unchanged. For s about its posterior sd, that leaves the bulk alone if it lies far above
//! 0, and turns a wall into a slope.

use std::ops::Range;
use std::sync::Arc;

use diagnostics::{Problem, ProblemKind};
use langevin::{Laplace, Potential};
use mc_core::special::logistic;
use mc_core::with_scratch;
use models::Glm;
use ndarray::{Array1, aview_mut1, aview1};

/// The data contradict a positive prior if they put the coefficient this many sds below 0.
const CONTRADICTION: f64 = 4.0;

#[derive(Debug)]
struct Bound {
    place: usize,
    /// s.
    scale: f64,
    /// The gradient of the raw coefficient by θ, and the change in θ that raises only it by 1.
    slope: Array1<f64>,
    direction: Array1<f64>,
    /// How many sds below 0 it would lie without the bound.
    below: f64,
}

#[derive(Debug)]
pub(crate) struct Bounded {
    glm: Arc<Glm>,
    bounds: Vec<Bound>,
}

impl Bounded {
    /// There is none if no coefficient is bounded. `mode` is that of `glm` with the bounds lifted.
    pub(crate) fn new(glm: &Arc<Glm>, mode: Option<&Laplace>) -> Option<Self> {
        let positive = glm
            .prior()
            .stated
            .coefficients
            .iter()
            .filter(|each| each.1.is_positive());
        positive.clone().next()?;
        let (size, from_raw) = (glm.dimension(), glm.jacobian_from_raw());
        let bound = |&(place, law): &(usize, models::PriorLaw)| {
            let by = |k: usize| {
                glm.raw_change(&Vec::from_iter((0..size).map(|j| f64::from(j == k))))[place]
            };
            let (slope, mut raw) = (Array1::from_shape_fn(size, by), vec![0.0; size]);
            let sd = mode.map_or(law.like_normal().1, |mode| {
                glm.to_raw(&mode.mode, &mut raw);
                slope.dot(&mode.metric.factor(size)).pow2().sum().sqrt()
            });
            Bound {
                place,
                scale: sd,
                slope,
                direction: from_raw.column(place).to_owned(),
                below: -raw[place] / sd,
            }
        };
        Some(Self {
            glm: glm.clone(),
            bounds: positive.map(bound).collect(),
        })
    }

    /// A problem for each coefficient that the data would make negative. `names` are the coefficients'.
    pub(crate) fn problems<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = Problem> {
        self.bounds.iter().filter(|bound| bound.below > CONTRADICTION).map(|bound| Problem {
            kind: ProblemKind::Prior,
            message: format!(
                "The data contradict the prior: it keeps {:?} positive, but they put it {:.0} standard errors below 0.",
                names[bound.place], bound.below
            ),
            parameters: vec![names[bound.place].clone()],
        })
    }

    /// Lends `work` the regression's θ for `free`, and each bound's r / s.
    fn with_theta<R>(&self, free: &[f64], work: impl FnOnce(&[f64], &[f64]) -> R) -> R {
        with_scratch(2 * free.len() + self.bounds.len(), |scratch| {
            let (theta, rest) = scratch.split_at_mut(free.len());
            let (raw, ratios) = rest.split_at_mut(free.len());
            theta.copy_from_slice(free);
            self.glm.to_raw(free, raw);
            for (bound, ratio) in self.bounds.iter().zip(&mut *ratios) {
                *ratio = raw[bound.place] / bound.scale;
                aview_mut1(theta).scaled_add(bound.scale * softplus(-*ratio), &bound.direction);
            }
            work(theta, ratios)
        })
    }

    /// Adds to `gradient` what `add` gives in the regression's coordinates, and returns its value.
    fn pull_back(
        &self,
        free: &[f64],
        gradient: &mut [f64],
        add: impl FnOnce(&[f64], &mut [f64]) -> f64,
    ) -> f64 {
        self.with_theta(free, |theta, ratios| {
            with_scratch(theta.len(), |own| {
                let (value, mut gradient) = (add(theta, own), aview_mut1(gradient));
                gradient += &aview1(own);
                for (bound, &ratio) in self.bounds.iter().zip(ratios) {
                    gradient.scaled_add(
                        -logistic(-ratio) * bound.direction.dot(&aview1(own)),
                        &bound.slope,
                    );
                }
                value
            })
        })
    }
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

impl Potential for Bounded {
    fn dimension(&self) -> usize {
        self.glm.dimension()
    }

    fn rows(&self) -> usize {
        self.glm.rows()
    }

    fn add_prior(&self, free: &[f64], gradient: &mut [f64]) -> f64 {
        let of_jacobian = self.with_theta(free, |_, ratios| {
            let term = |(bound, &ratio): (&Bound, &f64)| {
                aview_mut1(gradient).scaled_add(-logistic(-ratio) / bound.scale, &bound.slope);
                softplus(-ratio)
            };
            self.bounds.iter().zip(ratios).map(term).sum::<f64>()
        });
        of_jacobian + self.pull_back(free, gradient, |theta, own| self.glm.add_prior(theta, own))
    }

    fn add_row(&self, free: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        self.pull_back(free, gradient, |theta, own| {
            self.glm.add_row(theta, row, weight, own)
        })
    }

    fn add_range(&self, free: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        self.pull_back(free, gradient, |theta, own| {
            self.glm.add_range(theta, rows, own)
        })
    }

    fn add_batch(&self, free: &[f64], batch: langevin::Batch<'_>, gradient: &mut [f64]) {
        self.pull_back(free, gradient, |theta, own| {
            self.glm.add_batch_and_values(theta, batch, own)
        });
    }

    fn log_likelihoods(&self, free: &[f64], first: usize, out: &mut [f64]) {
        self.with_theta(free, |theta, _| self.glm.log_likelihoods(theta, first, out));
    }

    fn names(&self) -> Vec<String> {
        self.glm.names()
    }

    fn record(&self, free: &[f64], out: &mut [f64]) {
        self.with_theta(free, |theta, _| self.glm.record(theta, out));
    }

    fn coordinates_of(&self, draw: &[f64]) -> Option<Vec<f64>> {
        let mut free = self.glm.coordinates_of(draw)?;
        let mut raw = free.clone();
        self.glm.to_raw(&free, &mut raw);
        for bound in &self.bounds {
            let change = bound.scale * (-(-raw[bound.place] / bound.scale).exp_m1()).ln();
            aview_mut1(&mut free).scaled_add(change, &bound.direction);
        }
        Some(free)
    }
}
