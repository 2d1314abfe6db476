//! Gradients by forward-mode automatic differentiation.

use std::cell::Cell;
use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use mc_core::{Gradient, LogDensity};
use num_dual::{DualNum, DualSVec64};

use crate::{Model, ParameterError, Parameters};

/// Derivatives carried through one call of the closure.
const CHUNK: usize = 8;

thread_local! {
    static INPUTS: Cell<Vec<Dual>> = const { Cell::new(Vec::new()) };
}

/// A number that carries its derivatives. It mixes with `f64` on either side of an operator, and
/// compares by value. `Dual::from` makes a constant.
// num-dual's own type takes no `f64` on the left, and needs a trait in scope.
#[derive(Clone, Copy, Debug)]
pub struct Dual(DualSVec64<CHUNK>);

macro_rules! functions {
    ($($name:ident($($argument:ident: $kind:ty)?)),*) => {$(
        #[doc = concat!("As [`f64::", stringify!($name), "`].")]
        #[inline]
        pub fn $name(self $(, $argument: $kind)?) -> Self {
            Self(DualNum::$name(&self.0 $(, $argument)?))
        }
    )*};
}

impl Dual {
    functions!(exp(), exp_m1(), ln(), ln_1p(), sqrt(), recip(), powi(n: i32), powf(n: f64));
    functions!(sin(), cos(), tan(), atan(), sinh(), cosh(), tanh());

    /// The number without its derivatives.
    pub fn value(self) -> f64 {
        self.0.re
    }

    /// As [`f64::abs`].
    pub fn abs(self) -> Self {
        if self < 0.0 { -self } else { self }
    }

    /// ln(exp `self` + exp `other`) without overflow, as mixtures need.
    #[inline]
    pub fn ln_add_exp(self, other: Self) -> Self {
        let (low, high) = if self < other {
            (self, other)
        } else {
            (other, self)
        };
        if low == f64::NEG_INFINITY {
            high
        } else {
            high + (low - high).exp().ln_1p()
        }
    }

    /// Applies a function of your own, given its `value` and `slope` at [`self.value()`](Self::value).
    pub fn chain(self, value: f64, slope: f64) -> Self {
        Self(DualSVec64::new(value, (self.0 * slope).eps))
    }
}

impl From<f64> for Dual {
    #[inline]
    fn from(constant: f64) -> Self {
        Self(constant.into())
    }
}

macro_rules! operator {
    ($Trait:ident $method:ident $Assign:ident $assign:ident) => {
        impl $Trait for Dual {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
        impl $Trait<f64> for Dual {
            type Output = Self;
            #[inline]
            fn $method(self, other: f64) -> Self {
                Self(self.0.$method(other))
            }
        }
        impl $Trait<Dual> for f64 {
            type Output = Dual;
            #[inline]
            fn $method(self, other: Dual) -> Dual {
                Dual::from(self).$method(other)
            }
        }
        impl<R> $Assign<R> for Dual
        where
            Self: $Trait<R, Output = Self>,
        {
            #[inline]
            fn $assign(&mut self, other: R) {
                *self = (*self).$method(other);
            }
        }
    };
}

operator!(Add add AddAssign add_assign);
operator!(Sub sub SubAssign sub_assign);
operator!(Mul mul MulAssign mul_assign);
operator!(Div div DivAssign div_assign);

impl Neg for Dual {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Sum for Dual {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::from(0.0), Add::add)
    }
}

impl<R: Copy + Into<Self>> PartialEq<R> for Dual {
    fn eq(&self, other: &R) -> bool {
        self.value() == (*other).into().value()
    }
}

impl<R: Copy + Into<Self>> PartialOrd<R> for Dual {
    fn partial_cmp(&self, other: &R) -> Option<Ordering> {
        self.value().partial_cmp(&(*other).into().value())
    }
}

/// Makes a [`Gradient`] of a log density written over [`Dual`] numbers.
///
/// A gradient calls the closure once for every 8 coordinates, so this suits tens of parameters. For
/// thousands, write the gradient and test it with [`check_gradient`](crate::check_gradient).
///
/// ```
/// use mc_core::Gradient;
///
/// let target = mcmc::autodiff(|x| -0.5 * (x[0] - 3.0).powi(2));
/// let mut gradient = [0.0];
/// assert_eq!(target.log_density_and_gradient(&[1.0], &mut gradient), -2.0);
/// assert_eq!(gradient, [2.0]);
/// ```
pub fn autodiff<F: Fn(&[Dual]) -> Dual>(log_density: F) -> Autodiff<F> {
    Autodiff(log_density)
}

/// The target that [`autodiff`] returns.
#[derive(Clone, Copy, Debug)]
pub struct Autodiff<F>(F);

impl<F: Fn(&[Dual]) -> Dual> Model<'_, Autodiff<F>> {
    /// A model from a log density over the constrained values, differentiated by [`autodiff`].
    ///
    /// # Errors
    /// As [`Model::new`].
    pub fn autodiff(parameters: Parameters, log_density: F) -> Result<Self, ParameterError> {
        Self::new(parameters, Autodiff(log_density))
    }
}

fn with_constants<R>(x: &[f64], work: impl FnOnce(&mut [Dual]) -> R) -> R {
    let mut inputs = INPUTS.take();
    inputs.clear();
    inputs.extend(x.iter().copied().map(Dual::from));
    let result = work(&mut inputs);
    INPUTS.set(inputs);
    result
}

impl<F: Fn(&[Dual]) -> Dual> LogDensity for Autodiff<F> {
    fn log_density(&self, x: &[f64]) -> f64 {
        with_constants(x, |inputs| (self.0)(inputs).value())
    }
}

impl<F: Fn(&[Dual]) -> Dual> Gradient for Autodiff<F> {
    fn log_density_and_gradient(&self, x: &[f64], gradient: &mut [f64]) -> f64 {
        with_constants(x, |inputs| {
            let mut value = None;
            for (chunk, slopes) in gradient.chunks_mut(CHUNK).enumerate() {
                let from = chunk * CHUNK;
                for (lane, input) in inputs.iter_mut().skip(from).take(CHUNK).enumerate() {
                    input.0 = input.0.derivative(lane);
                }
                let Dual(output) = (self.0)(inputs);
                for (lane, slope) in slopes.iter_mut().enumerate() {
                    *slope = output.eps.0.as_ref().map_or(0.0, |lanes| lanes[lane]);
                }
                for input in inputs.iter_mut().skip(from).take(CHUNK) {
                    *input = input.value().into();
                }
                value = Some(output.re);
            }
            value.unwrap_or_else(|| (self.0)(inputs).value())
        })
    }
}
