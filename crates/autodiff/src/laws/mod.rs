//! Probability laws: each has its log density with the constant, its support and a sampler.
//!
//! An argument may be one number, a slice or an [`Array`], of constants or of [`Dual`]s. One number stands for every
//! element. The density is -∞ outside the support, and NaN if an argument is out of its range.
//!
//! ```
//! use autodiff::laws::{Law, exponential};
//!
//! // Waits that were cut short at 2: the last counts as "2 or more".
//! let waits = exponential(0.5).censored(f64::NEG_INFINITY, 2.0);
//! let expected = 0.5_f64.ln() - 0.5 - 1.0;
//! assert!((waits.log_density(&[1.0, 2.0]).value() - expected).abs() < 1e-12);
//! ```

mod choices;
mod combined;
mod continuous;
mod counts;
mod limited;
mod univariate;
mod vectors;

use mc_core::Stream;

use crate::{Array, Dual, Grid, Value};
pub use choices::{Categorical, OrderedLogistic, categorical, categorical_logit, ordered_logistic};
pub use combined::{Mixture, Ordered, Pair, mixture};
pub use continuous::*;
pub use counts::*;
pub use limited::{Censored, Truncated};
pub use univariate::{Family, Half, Range, Univariate};
pub use vectors::{
    Dirichlet, Lkj, MultiNormal, dirichlet, lkj_cholesky, multi_normal, multi_normal_cholesky,
};

/// The set on which a law has its mass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    /// Numbers between two bounds, which may be infinite.
    Interval(f64, f64),
    /// An interval whose bounds depend on the inputs, or differ between elements.
    Moving,
    /// Whole numbers, or a mix of single points and intervals.
    Discrete,
    /// Increasing numbers above this bound.
    Ordered(f64),
    /// Positive numbers that sum to 1.
    Simplex,
    /// Cholesky factors of correlation matrices, row after row.
    CorrelationFactor,
}

impl Support {
    const REAL: Self = Self::Interval(f64::NEG_INFINITY, f64::INFINITY);

    /// The part between `low` and `high`.
    fn within(self, low: Value, high: Value) -> Self {
        match (self, low, high) {
            (Self::Interval(from, to), Value::One(low), Value::One(high))
                if low.is_constant() && high.is_constant() =>
            {
                Self::Interval(from.max(low.value()), to.min(high.value()))
            }
            (Self::Interval(..), ..) => Self::Moving,
            _ => self,
        }
    }
}

/// How a law is a shifted and stretched copy of a standard one.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// x = location + scale × ε.
    Linear([Value; 2]),
    /// ln x = location + scale × ε.
    Logarithmic([Value; 2]),
    /// Each vector is location + L ε, for this lower-triangular L and a standard normal ε.
    Correlated(Value, Grid),
}

/// Why an observation has no density: its place, counted from 0, and a sentence.
pub type Fault = (usize, String);

/// What a law puts on single points. In a mixture, any chance of a point outweighs a density there.
#[derive(Clone, Copy, Debug)]
pub enum Masses {
    /// It has a density throughout.
    None,
    /// It is discrete.
    All,
    /// It has both. These are the log chances of the observations, and -∞ where there is only a density.
    Some(Value),
}

/// A probability law for independent observations, each of [`width`](Self::width) numbers.
pub trait Law {
    /// The log density of each observation in `at`.
    fn terms(&self, at: Value) -> Value;

    /// Where its mass is.
    fn support(&self) -> Support;

    /// Fills `out` with draws, end to end. They are NaN if the law is improper, or an argument is out of range.
    fn draw(&self, rng: &mut Stream, out: &mut [f64]);

    /// Shows `visit` each array that it holds, so that the law can be moved to another computation.
    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array));

    /// The first argument that is out of range, or observation that is outside the support.
    fn fault(&self, at: Value) -> Option<Fault>;

    /// Which of the [`terms`](Self::terms) are chances of single points, and not densities.
    fn masses(&self, _at: Value) -> Masses {
        match self.support() {
            Support::Discrete => Masses::All,
            _ => Masses::None,
        }
    }

    /// The sum of the [`terms`](Self::terms).
    fn total(&self, at: Value) -> Dual {
        self.terms(at).sum()
    }

    /// [`contribute`](crate::contribute) for the [`total`](Self::total), which many laws do in one pass.
    fn contribute(&self, at: Value, weight: f64) -> f64 {
        crate::contribute(self.total(at), weight)
    }

    /// Whether its [`terms`](Self::terms) include the constant that makes them a density.
    fn has_constant(&self) -> bool {
        true
    }

    /// The numbers in one observation.
    fn width(&self) -> usize {
        1
    }

    /// Its location and scale, if it has them.
    fn placement(&self) -> Option<Placement> {
        None
    }

    /// The log density of all of `at`: a number, a slice or an array.
    #[inline]
    fn log_density(&self, at: impl Into<Value>) -> Dual
    where
        Self: Sized,
    {
        self.total(at.into())
    }

    /// This law, but with probability `chance` the `other`, which may be of another kind.
    fn or<L: Law>(self, chance: impl Into<Value>, other: L) -> Pair<Self, L>
    where
        Self: Sized,
    {
        Pair::new(self, chance.into(), other)
    }
}

fn visit_value(value: &mut Value, visit: &mut dyn FnMut(&mut Array)) {
    if let Value::Many(array) = value {
        visit(array);
    }
}

/// The index at which the running sum of `weights` passes a uniform share of their total, or NaN.
fn draw_index(weights: impl Iterator<Item = f64> + Clone, rng: &mut Stream) -> f64 {
    let mut rest = rng.uniform() * weights.clone().sum::<f64>();
    let passed = weights.into_iter().position(|weight| {
        rest -= weight;
        rest <= 0.0 && weight > 0.0
    });
    passed.map_or(f64::NAN, |index| index as f64)
}

/// Whether `shares` are not negative and sum to 1, up to rounding.
fn is_simplex(shares: Array) -> bool {
    let values = shares.iter().map(Dual::value);
    values.clone().all(|share| share >= 0.0) && (values.sum::<f64>() - 1.0).abs() < 1e-8
}
