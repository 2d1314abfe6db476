//! What all laws of one number share. Each is then a formula and a sampler.

use std::f64::consts::LN_2;
use std::marker::PhantomData;

use mc_core::Stream;
use mc_core::simd::{Lanes, Scalar, Simd};

use super::{Fault, Law, Ordered, Placement, Support, visit_value};
use crate::kernel::{Kernel, Terms, apply, apply_to, contribute, unrolled};
use crate::{Array, Dual, Value, special};

/// The numbers that an observation or an argument may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// Any.
    Real,
    /// Above 0.
    Positive,
    /// 0 or more.
    NotNegative,
    /// From 0 to 1.
    Share,
    /// 0, 1, 2, ...
    Count,
    /// 0 or 1.
    Binary,
}

impl Range {
    /// `inside` where `x` is in the range or NaN, and `outside` elsewhere.
    #[inline(always)]
    fn select<S: Simd>(self, x: Lanes<S>, inside: Lanes<S>, outside: Lanes<S>) -> Lanes<S> {
        /// Adding 2⁵² rounds to a whole number.
        const ROUNDER: f64 = (1_u64 << 52) as f64;
        const SMALLEST: f64 = f64::from_bits(1);
        match self {
            Self::Real => inside,
            Self::Positive => x.if_below(SMALLEST, outside, inside),
            Self::NotNegative => x.if_below(0.0, outside, inside),
            Self::Share => (x - x * x).if_below(0.0, outside, inside),
            Self::Count => {
                (-((x.abs() + ROUNDER - ROUNDER) - x).abs()).if_below(0.0, outside, inside)
            }
            Self::Binary => (-(x - x * x).abs()).if_below(0.0, outside, inside),
        }
    }

    fn holds(self, x: f64) -> bool {
        let lanes = Lanes::splat(Scalar, x);
        x.is_finite()
            && self
                .select(lanes, lanes.constant(1.0), lanes.constant(0.0))
                .sum()
                == 1.0
    }

    fn words(self) -> &'static str {
        match self {
            Self::Real => "finite",
            Self::Positive => "positive",
            Self::NotNegative => "0 or more",
            Self::Share => "from 0 to 1",
            Self::Count => "a whole number, 0 or more",
            Self::Binary => "0 or 1",
        }
    }
}

/// A kind of law. Its kernel is the log density, of the observation and then the N - 1 arguments, within their ranges.
pub trait Family<const N: usize>: Kernel<N> + Default {
    /// The function that makes it.
    const NAME: &'static str;
    /// The name and the range of the observation and of each argument.
    const RANGES: [(&'static str, Range); N];

    /// A draw, given the arguments after a first number that means nothing.
    fn draw(arguments: [f64; N], rng: &mut Stream) -> f64;

    /// ln P(X ≤ x) and ln P(X > x), for an x that is in range.
    fn log_tails(at: [Dual; N]) -> [Dual; 2];

    /// As [`Law::placement`].
    fn placement(arguments: [Value; N]) -> Option<Placement> {
        let _ = arguments;
        None
    }

    /// Bounds on the observation that the arguments set.
    fn bounds(arguments: [Value; N]) -> [Value; 2] {
        let _ = arguments;
        [f64::NEG_INFINITY.into(), f64::INFINITY.into()]
    }
}

/// A family's kernel, with -∞ outside the support and NaN for arguments out of range.
#[derive(Clone, Copy)]
struct Checked<F>(F);

impl<F: Family<N>, const N: usize> Kernel<N> for Checked<F> {
    const SHARED: [bool; N] = F::SHARED;
    const IS_SUMMED: bool = true;

    #[inline(always)]
    fn each<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N> {
        self.0.each(at)
    }

    #[inline(always)]
    fn shared<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N> {
        self.0.shared(at)
    }

    #[inline(always)]
    fn per_log(self, arguments: [&Value; N]) -> Option<(f64, [f64; N])> {
        self.0.per_log(arguments)
    }

    #[inline(always)]
    fn less_log<S: Simd>(self, at: [Lanes<S>; N]) -> (Terms<S, N>, Lanes<S>) {
        self.0.less_log(at)
    }

    #[inline(always)]
    fn finish<S: Simd>(self, at: [Lanes<S>; N], value: Lanes<S>) -> Lanes<S> {
        let mut value = F::RANGES[0]
            .1
            .select(at[0], value, value.constant(f64::NEG_INFINITY));
        unrolled!(k in N => {
            if k > 0 {
                value = F::RANGES[k].1.select(at[k], value, value.constant(f64::NAN));
            }
        });
        value
    }
}

/// A law of one number: a [`Family`] with its arguments.
#[derive(Clone, Copy, Debug)]
pub struct Univariate<F, const N: usize> {
    /// The first is a place for the observation.
    arguments: [Value; N],
    family: PhantomData<F>,
}

impl<F: Family<N>, const N: usize> Univariate<F, N> {
    /// The law with these arguments, after a first number that means nothing.
    #[inline]
    pub fn new(arguments: [Value; N]) -> Self {
        Self {
            arguments,
            family: PhantomData,
        }
    }

    #[inline]
    fn with<'a>(&'a self, at: &'a Value) -> [&'a Value; N] {
        let mut arguments = self.arguments.each_ref();
        arguments[0] = at;
        arguments
    }

    /// The length of its arguments, unless all are single numbers.
    pub(super) fn length(&self) -> Option<usize> {
        self.arguments.iter().find_map(|argument| argument.length())
    }

    pub(super) fn is_discrete(&self) -> bool {
        matches!(F::RANGES[0].1, Range::Count | Range::Binary)
    }

    /// ln P(X ≤ x) and ln P(X > x) for element `index` of the arguments, each accurate in its own tail.
    pub fn log_tails(&self, index: usize, x: impl Into<Dual>) -> [Dual; 2] {
        let x = x.into();
        let x = if self.is_discrete() {
            x.value().floor().into()
        } else {
            x
        };
        let [low, high] = F::bounds(self.arguments).map(|bound| bound.at(index));
        let below = match F::RANGES[0].1 {
            Range::Real => x == f64::NEG_INFINITY,
            Range::Count | Range::Binary => x < 0.0,
            _ => x <= 0.0,
        };
        let above =
            x >= high || (matches!(F::RANGES[0].1, Range::Share | Range::Binary) && x >= 1.0);
        if below || above || x < low {
            return special::ends(above);
        }
        F::log_tails(self.with(&x.into()).map(|argument| argument.at(index)))
    }

    pub(super) fn draw_one(&self, index: usize, rng: &mut Stream) -> f64 {
        let arguments = self.arguments.map(|argument| argument.at(index).value());
        let sound = (1..N).all(|k| F::RANGES[k].1.holds(arguments[k]));
        if sound {
            F::draw(arguments, rng)
        } else {
            f64::NAN
        }
    }

    /// The law of a vector of such numbers, given that they increase.
    pub fn ordered(self) -> Ordered<Self> {
        Ordered::new(self, self.length().is_none(), self.is_fixed())
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.arguments.iter().all(Value::is_constant)
    }
}

impl<F: Family<N>, const N: usize> Law for Univariate<F, N> {
    #[inline]
    fn terms(&self, at: Value) -> Value {
        apply_to(Checked(F::default()), self.with(&at))
    }

    #[inline]
    fn contribute(&self, at: Value, weight: f64) -> f64 {
        contribute(Checked(F::default()), self.with(&at), weight)
    }

    fn support(&self) -> Support {
        let [low, high] = F::bounds(self.arguments);
        match F::RANGES[0].1 {
            Range::Real => Support::REAL,
            Range::Positive | Range::NotNegative => Support::Interval(0.0, f64::INFINITY),
            Range::Share => Support::Interval(0.0, 1.0),
            Range::Count | Range::Binary => Support::Discrete,
        }
        .within(low, high)
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        for (index, out) in out.iter_mut().enumerate() {
            *out = self.draw_one(index, rng);
        }
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        self.arguments
            .iter_mut()
            .for_each(|argument| visit_value(argument, visit));
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        first_fault(
            F::NAME,
            &F::RANGES,
            &self.with(&at).map(|argument| *argument),
            F::bounds(self.arguments),
        )
    }

    #[inline]
    fn placement(&self) -> Option<Placement> {
        F::placement(self.arguments)
    }
}

fn first_fault(
    law: &str,
    ranges: &[(&str, Range)],
    arguments: &[Value],
    bounds: [Value; 2],
) -> Option<Fault> {
    let count = arguments[0].length().unwrap_or(1);
    for (&(name, range), argument) in ranges.iter().zip(arguments) {
        let length = argument.length().unwrap_or(1);
        if length != count && argument.length().is_some() {
            return Some((
                0,
                format!("`{law}` is wanted of {count} numbers, but its {name} has {length}"),
            ));
        }
        let mut values = (0..length).map(|index| (index, argument.at(index).value()));
        if let Some((index, value)) = values.find(|&(_, value)| !range.holds(value)) {
            return Some((
                index,
                format!(
                    "the {name} of `{law}` is {value}, but must be {}",
                    range.words()
                ),
            ));
        }
    }
    outside(arguments[0], bounds)
}

/// The first of `at` that is not between the bounds.
pub(super) fn outside(at: Value, bounds: [Value; 2]) -> Option<Fault> {
    (0..at.length().unwrap_or(1)).find_map(|index| {
        let [x, low, high] = [at, bounds[0], bounds[1]].map(|value| value.at(index).value());
        (!(low..=high).contains(&x)).then(|| {
            (
                index,
                format!("the value {x} is not between its law's bounds, {low} and {high}"),
            )
        })
    })
}

/// The absolute value of a family that is symmetric about 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Half<F>(F);

impl<F: Family<N>, const N: usize> Kernel<N> for Half<F> {
    const SHARED: [bool; N] = F::SHARED;

    #[inline(always)]
    fn each<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N> {
        let (value, slopes) = self.0.each(at);
        (value + LN_2, slopes)
    }

    #[inline(always)]
    fn shared<S: Simd>(self, at: [Lanes<S>; N]) -> Terms<S, N> {
        self.0.shared(at)
    }
}

impl<F: Family<N>, const N: usize> Family<N> for Half<F> {
    const NAME: &'static str = F::NAME;
    const RANGES: [(&'static str, Range); N] = {
        let mut ranges = F::RANGES;
        ranges[0].1 = Range::NotNegative;
        ranges
    };

    fn draw(arguments: [f64; N], rng: &mut Stream) -> f64 {
        F::draw(arguments, rng).abs()
    }

    fn log_tails(mut at: [Dual; N]) -> [Dual; 2] {
        /// A smaller lower tail has more digits as its width times the density at its middle.
        const THIN: f64 = 1e-5;
        let upper = F::log_tails(at)[1] + LN_2;
        if upper < -THIN {
            return [upper.ln_1m_exp(), upper];
        }
        at[0] /= 2.0;
        let lower = apply(Self::default(), at.map(Value::from)).sum() + (2.0 * at[0]).ln();
        [lower, lower.ln_1m_exp()]
    }
}

/// Declares a family and the function that makes its law. The observation and the arguments are in scope in each part.
macro_rules! family {
    (
        $(#[$doc:meta])*
        $name:ident: $Family:ident[$N:literal]($x:ident: $range:ident $(; $($argument:ident: $ranges:ident),*)?)
        each $($parts:tt)*
    ) => {
        family!(@items [$(#[$doc])*] $name $Family $N [$($($argument)*)?] [$range $($($ranges)*)?] [$x $($(, $argument)*)?] $($parts)*);
    };
    (
        @items [$(#[$doc:meta])*] $name:ident $Family:ident $N:literal [$($argument:ident)*] [$range:ident $($ranges:ident)*] $all:tt
        $each:block
        $(shared $shared_arguments:tt $shared:block)?
        $(per_log $per_log:block less_log $less_log:block)?
        draw($rng:ident) $draw:block
        tails $tails:block
        $(placement $placement:block)?
        $(bounds $bounds:block)?
    ) => {
        $(#[$doc])*
        #[inline]
        pub fn $name($($argument: impl Into<Value>),*) -> Univariate<$Family, $N> {
            Univariate::new([0.0.into() $(, $argument.into())*])
        }

        #[doc = concat!("The family of [`", stringify!($name), "`].")]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $Family;

        #[allow(unused_variables)]
        impl Kernel<$N> for $Family {
            #[inline(always)]
            fn each<S: Simd>(self, $all: [Lanes<S>; $N]) -> Terms<S, $N> $each

            $(
                const SHARED: [bool; $N] = $shared_arguments;

                #[inline(always)]
                fn shared<S: Simd>(self, $all: [Lanes<S>; $N]) -> Terms<S, $N> $shared
            )?
            $(
                #[inline(always)]
                fn per_log(self, $all: [&Value; $N]) -> Option<(f64, [f64; $N])> $per_log

                #[inline(always)]
                fn less_log<S: Simd>(self, $all: [Lanes<S>; $N]) -> (Terms<S, $N>, Lanes<S>) $less_log
            )?
        }

        // Inline functions are compiled only for those who use the family.
        #[allow(unused_variables)]
        impl Family<$N> for $Family {
            const NAME: &'static str = stringify!($name);
            const RANGES: [(&'static str, Range); $N] = [("value", Range::$range) $(, (stringify!($argument), Range::$ranges))*];

            #[inline]
            fn draw($all: [f64; $N], $rng: &mut Stream) -> f64 $draw

            #[inline]
            fn log_tails($all: [Dual; $N]) -> [Dual; 2] $tails

            $(
                #[inline]
                fn placement($all: [Value; $N]) -> Option<Placement> {
                    Some($placement)
                }
            )?
            $(
                #[inline]
                fn bounds($all: [Value; $N]) -> [Value; 2] $bounds
            )?
        }
    };
}
pub(super) use family;

/// A draw from a law of `rand_distr`, or NaN if that refused the arguments.
pub(super) fn sampled<E>(
    law: Result<impl rand_distr::Distribution<f64>, E>,
    rng: &mut Stream,
) -> f64 {
    law.map_or(f64::NAN, |law| law.sample(rng))
}

/// A draw from the gamma law of this shape and rate 1.
pub(super) fn draw_gamma(shape: f64, rng: &mut Stream) -> f64 {
    sampled(rand_distr::Gamma::new(shape, 1.0), rng)
}
