//! One number, and how it depends on the inputs.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::f64::consts::{FRAC_2_SQRT_PI, TAU};
use std::hint::select_unpredictable;
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use mc_core::special::{logistic, normal_cdf};

use crate::special;
use crate::tape::{Place, join, used_on_another_thread};

/// A number whose derivatives are followed. It mixes with `f64`, and with references to either, on both sides of an
/// operator, and compares by value. `Dual::from` makes a constant.
// Only a function of two variables goes on the tape. One of a single variable just changes `scale`.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(8))]
pub struct Dual {
    /// Its value, and its derivative by the number at `place`.
    pair: Pair,
    pub(crate) place: Place,
}

/// Two numbers that are stored at once. A copy loads them at once, and would stall on two stores that are under way.
#[cfg(target_arch = "x86_64")]
type Pair = std::arch::x86_64::__m128d;
#[cfg(not(target_arch = "x86_64"))]
type Pair = [f64; 2];

macro_rules! functions {
    ($($name:ident($x:ident $(, $argument:ident: $kind:ty)?) -> $y:ident, $slope:expr;)*) => {$(
        #[doc = concat!("As [`f64::", stringify!($name), "`].")]
        #[inline]
        pub fn $name(self $(, $argument: $kind)?) -> Self {
            let $x = self.value();
            let $y = $x.$name($($argument)?);
            self.chain($y, $slope)
        }
    )*};
}

impl Dual {
    functions! {
        exp(x) -> y, y;
        exp_m1(x) -> y, x.exp();
        ln(x) -> y, x.recip();
        ln_1p(x) -> y, (1.0 + x).recip();
        sqrt(x) -> y, 0.5 / y;
        recip(x) -> y, -y * y;
        powi(x, n: i32) -> y, if n == 0 { 0.0 } else { f64::from(n) * x.powi(n - 1) };
        powf(x, n: f64) -> y, if n == 0.0 { 0.0 } else { n * x.powf(n - 1.0) };
        abs(x) -> y, if x < 0.0 { -1.0 } else { 1.0 };
        sin(x) -> y, x.cos();
        cos(x) -> y, -x.sin();
        tan(x) -> y, 1.0 + y * y;
        atan(x) -> y, (1.0 + x * x).recip();
        sinh(x) -> y, x.cosh();
        cosh(x) -> y, x.sinh();
        tanh(x) -> y, x.cosh().powi(-2);
    }

    /// The number without its derivatives.
    #[inline]
    pub fn value(self) -> f64 {
        bytemuck::cast::<Pair, [f64; 2]>(self.pair)[0]
    }

    #[inline(always)]
    pub(crate) fn scale(self) -> f64 {
        bytemuck::cast::<Pair, [f64; 2]>(self.pair)[1]
    }

    #[inline(always)]
    pub(crate) fn new(value: f64, scale: f64, place: Place) -> Self {
        Self {
            pair: bytemuck::cast([value, scale]),
            place,
        }
    }

    /// Whether it depends on no input.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.place == Place::CONSTANT
    }

    /// Applies a function of your own, given its `value` and `slope` at [`self.value()`](Self::value).
    #[inline]
    pub fn chain(self, value: f64, slope: f64) -> Self {
        Self::new(value, self.scale() * slope, self.place)
    }

    /// A function of your own of several numbers, given its `value` and each number with the slope by it.
    ///
    /// ```
    /// use autodiff::Dual;
    ///
    /// let hypot = |a: Dual, b: Dual| {
    ///     let length = a.value().hypot(b.value());
    ///     Dual::chain_all(length, [(a, a.value() / length), (b, b.value() / length)])
    /// };
    /// let mut slopes = [0.0; 2];
    /// assert_eq!(autodiff::gradient(&[3.0, 4.0], &mut slopes, |x| hypot(x[0], x[1])), 5.0);
    /// assert_eq!(slopes, [0.6, 0.8]);
    /// ```
    #[inline]
    pub fn chain_all(value: f64, arguments: impl IntoIterator<Item = (Self, f64)>) -> Self {
        (arguments.into_iter()).fold(value.into(), |sum, (argument, slope)| {
            Self::join(value, sum, 1.0, argument, slope)
        })
    }

    #[inline(always)]
    fn join(value: f64, a: Self, by_a: f64, b: Self, by_b: f64) -> Self {
        match join([a.place, b.place], [a.scale() * by_a, b.scale() * by_b]) {
            Some(place) => Self::new(value, 1.0, place),
            None if b.is_constant() => a.chain(value, by_a),
            None if a.is_constant() => b.chain(value, by_b),
            None => used_on_another_thread(),
        }
    }

    /// `self` to a power that may vary too. `self` must then be positive.
    pub fn pow(self, power: impl Into<Self>) -> Self {
        let power = power.into();
        let value = self.value().powf(power.value());
        Self::join(
            value,
            self,
            power.value() * self.value().powf(power.value() - 1.0),
            power,
            value * self.value().ln(),
        )
    }

    /// The larger of the two.
    #[inline]
    pub fn max(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        if other > self { other } else { self }
    }

    /// The smaller of the two.
    #[inline]
    pub fn min(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        if other < self { other } else { self }
    }

    /// 1 / (1 + exp(-`self`)).
    #[inline]
    pub fn logistic(self) -> Self {
        let value = logistic(self.value());
        self.chain(value, value * logistic(-self.value()))
    }

    /// ln(1 + exp `self`) without overflow.
    #[inline]
    pub fn ln_1p_exp(self) -> Self {
        self.ln_add_exp(0.0.into())
    }

    /// ln(1 - exp `self`) for `self` up to 0, accurate at both ends (Mächler 2012).
    pub fn ln_1m_exp(self) -> Self {
        let x = self.value();
        let value = if x > -std::f64::consts::LN_2 {
            (-x.exp_m1()).ln()
        } else {
            (-x.exp()).ln_1p()
        };
        self.chain(value, -(-x).exp_m1().recip())
    }

    /// ln(exp `self` + exp `other`) without overflow, as mixtures need.
    #[inline]
    pub fn ln_add_exp(self, other: Self) -> Self {
        Self::ln_sum_exp([self, other])
    }

    /// ln Σ exp over a few `terms`, without overflow, as the forward pass of a hidden Markov model needs. For many, see
    /// [`Array::ln_sum_exp`](crate::Array::ln_sum_exp).
    #[inline]
    pub fn ln_sum_exp<const N: usize>(terms: [Self; N]) -> Self {
        let top = (terms.iter()).fold(f64::NEG_INFINITY, |top, term| {
            if term.value() > top {
                term.value()
            } else {
                top
            }
        });
        if !top.is_finite() {
            return if terms.iter().any(|term| term.value().is_nan()) {
                f64::NAN
            } else {
                top
            }
            .into();
        }
        let odds = terms.map(|term| (term.value() - top).exp());
        // The odds below 1 are summed apart, so that what the whole sum loses of them can be put back.
        let (mut small, mut ones) = (0.0, 0.0);
        for odds in odds {
            small += select_unpredictable(odds == 1.0, 0.0, odds);
            ones += f64::from(odds == 1.0);
        }
        let (sum, share) = (ones + small, (ones + small).recip());
        let value = top + (sum.ln() + (small - (sum - ones)) * share);
        Self::chain_all(value, (0..N).map(|k| (terms[k], odds[k] * share)))
    }

    /// ln Γ(`self`), for a positive number.
    pub fn ln_gamma(self) -> Self {
        self.chain(libm::lgamma(self.value()), special::digamma(self.value()))
    }

    /// The error function.
    pub fn erf(self) -> Self {
        self.chain(
            libm::erf(self.value()),
            FRAC_2_SQRT_PI * (-self.value() * self.value()).exp(),
        )
    }

    /// Φ(`self`), the standard normal distribution function.
    pub fn normal_cdf(self) -> Self {
        self.chain(
            normal_cdf(self.value()),
            (-0.5 * self.value() * self.value()).exp() / TAU.sqrt(),
        )
    }

    /// ln Φ(`self`), accurate however far out in either tail.
    pub fn ln_normal_cdf(self) -> Self {
        let (value, slope) = special::ln_normal_cdf(self.value());
        self.chain(value, slope)
    }
}

impl From<f64> for Dual {
    #[inline]
    fn from(value: f64) -> Self {
        Self::new(value, 0.0, Place::CONSTANT)
    }
}

impl From<&f64> for Dual {
    #[inline]
    fn from(value: &f64) -> Self {
        Self::from(*value)
    }
}

impl From<&Dual> for Dual {
    #[inline]
    fn from(number: &Dual) -> Self {
        *number
    }
}

macro_rules! operator {
    ($Trait:ident $method:ident $Assign:ident $assign:ident, |$a:ident, $b:ident, $y:ident| $slopes:expr) => {
        impl $Trait for Dual {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.value(), other.value());
                let $y = $a.$method($b);
                let (by_a, by_b) = $slopes;
                Self::join($y, self, by_a, other, by_b)
            }
        }
        impl $Trait<f64> for Dual {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $b: f64) -> Self {
                let $a = self.value();
                let $y = $a.$method($b);
                self.chain($y, $slopes.0)
            }
        }
        impl $Trait<Dual> for f64 {
            type Output = Dual;
            #[inline(always)]
            fn $method(self, other: Dual) -> Dual {
                let ($a, $b) = (self, other.value());
                let $y = $a.$method($b);
                other.chain($y, $slopes.1)
            }
        }
        operator!(@references $Trait $method: Dual, Dual; Dual, f64; f64, Dual);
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
    (@references $Trait:ident $method:ident: $($Left:ty, $Right:ty);*) => {$(
        operator!(@forward $Trait $method $Left, $Right: $Left, &$Right; &$Left, $Right; &$Left, &$Right);
    )*};
    (@forward $Trait:ident $method:ident $A:ty, $B:ty: $($Left:ty, $Right:ty);*) => {$(
        impl $Trait<$Right> for $Left {
            type Output = Dual;
            #[inline(always)]
            fn $method(self, other: $Right) -> Dual {
                <$A as $Trait<$B>>::$method(*Borrow::<$A>::borrow(&self), *Borrow::<$B>::borrow(&other))
            }
        }
    )*};
}

operator!(Add add AddAssign add_assign, |a, b, y| (1.0, 1.0));
operator!(Sub sub SubAssign sub_assign, |a, b, y| (1.0, -1.0));
operator!(Mul mul MulAssign mul_assign, |a, b, y| (b, a));
operator!(Div div DivAssign div_assign, |a, b, y| (b.recip(), -y * b.recip()));

impl Neg for Dual {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.chain(-self.value(), -1.0)
    }
}

impl Neg for &Dual {
    type Output = Dual;

    #[inline]
    fn neg(self) -> Dual {
        -*self
    }
}

impl<T: Into<Dual>> Sum<T> for Dual {
    #[inline]
    fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
        terms.fold(Self::from(0.0), |sum, term| sum + term.into())
    }
}

impl<T: Into<Dual>> Product<T> for Dual {
    fn product<I: Iterator<Item = T>>(factors: I) -> Self {
        factors.fold(Self::from(1.0), |product, factor| product * factor.into())
    }
}

impl<R: Copy + Into<Self>> PartialEq<R> for Dual {
    #[inline]
    fn eq(&self, other: &R) -> bool {
        self.value() == (*other).into().value()
    }
}

impl<R: Copy + Into<Self>> PartialOrd<R> for Dual {
    #[inline]
    fn partial_cmp(&self, other: &R) -> Option<Ordering> {
        self.value().partial_cmp(&(*other).into().value())
    }
}
