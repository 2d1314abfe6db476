//! Arithmetic and functions, element by element.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::kernel::Slope::{Argument, Constant, Result};
use crate::kernel::{Kernel, apply, apply_to, apply_to_arrays, kernel};
use crate::tape::Place;
use crate::{Array, Dual, Value, special};

kernel!(Plus[2], slopes [Constant(1.0), Constant(1.0)], |[a, b]| (a + b, [a.constant(1.0); 2]));
kernel!(Minus[2], slopes [Constant(1.0), Constant(-1.0)], |[a, b]| (a - b, [a.constant(1.0), a.constant(-1.0)]));
kernel!(Times[2], slopes [Argument(1), Argument(0)], |[a, b]| (a * b, [b, a]));
kernel!(Over[2], |[a, b]| {
    let (ratio, inverse) = (a / b, b.constant(1.0) / b);
    (ratio, [inverse, -ratio * inverse])
});
kernel!(Exp[1], slopes[Result], |[x]| {
    let value = x.exp();
    (value, [value])
});
kernel!(Ln[1], |[x]| (special::ln(x), [x.constant(1.0) / x]));
kernel!(Ln1p[1], |[x]| (
    special::ln_1p(x),
    [x.constant(1.0) / (x + 1.0)]
));
kernel!(Sqrt[1], |[x]| (x.sqrt(), [x.constant(0.5) / x.sqrt()]));
kernel!(Abs[1], |[x]| (
    x.abs(),
    [x.if_below(0.0, x.constant(-1.0), x.constant(1.0))]
));
kernel!(Logistic[1], |[x]| {
    let [p, q] = special::softplus(x).1;
    (p, [p * q])
});
kernel!(Softplus[1], |[x]| {
    let (logs, chances) = special::softplus(x);
    (logs[0], [chances[0]])
});
kernel!(LnGamma[1], |[x]| {
    let (value, slope) = special::ln_gamma(x);
    (value, [slope])
});
kernel!(LnAddExp[2], |[a, b]| special::ln_add_exp(a, b));

fn unary(kernel: impl Kernel<1>, x: Array) -> Array {
    apply_to_arrays(kernel, [&x.into()])
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident: $Kernel:ident;)*) => {
        impl Array {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(self) -> Self {
                unary($Kernel, self)
            }
        )*}
        impl Value {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(self) -> Self {
                match self {
                    Self::One(number) => number.$name().into(),
                    Self::Many(array) => array.$name().into(),
                }
            }
        )*}
    };
}

functions! {
    /// eˣ. In an array it is 0 below -708.
    exp: Exp;
    /// The natural logarithm.
    ln: Ln;
    /// ln(1 + x).
    ln_1p: Ln1p;
    /// The square root.
    sqrt: Sqrt;
    /// The absolute value.
    abs: Abs;
    /// 1 / (1 + e⁻ˣ).
    logistic: Logistic;
    /// ln(1 + eˣ) without overflow.
    ln_1p_exp: Softplus;
    /// ln Γ(x), for positive x.
    ln_gamma: LnGamma;
}

macro_rules! one_by_one {
    ($($name:ident($($argument:ident: $kind:ty)?)),*) => {
        impl Array {$(
            #[doc = concat!("[`Dual::", stringify!($name), "`] of each element.")]
            pub fn $name(self $(, $argument: $kind)?) -> Self {
                // A function of one number touches no tape, and leaves its slope in the scale.
                self.map(|value| {
                    let result = Dual::new(value, 1.0, Place::CONSTANT).$name($($argument)?);
                    (result.value(), result.scale())
                })
            }
        )*}
    };
}

one_by_one!(exp_m1(), recip(), powi(n: i32), powf(n: f64), sin(), cos(), tanh(), erf(), normal_cdf(), ln_normal_cdf());

impl Array {
    /// ln(exp `self` + exp `other`) without overflow.
    #[inline]
    pub fn ln_add_exp(self, other: impl Into<Value>) -> Self {
        Value::from(self).ln_add_exp(other).spread(self.len())
    }
}

impl Value {
    /// ln(exp `self` + exp `other`) without overflow.
    #[inline]
    pub fn ln_add_exp(self, other: impl Into<Self>) -> Self {
        match (self, other.into()) {
            (Self::One(a), Self::One(b)) => a.ln_add_exp(b).into(),
            (a, b) => apply(LnAddExp, [a, b]),
        }
    }
}

macro_rules! operator {
    ($Trait:ident $method:ident $Kernel:ident) => {
        impl<R: Into<Value>> $Trait<R> for Value {
            type Output = Self;
            #[inline]
            fn $method(self, other: R) -> Self {
                // Not generic, so that each operator is compiled once, in this crate.
                fn between(a: &Value, b: &Value) -> Value {
                    apply_to($Kernel, [a, b])
                }
                between(&self, &other.into())
            }
        }
        impl $Kernel {
            /// For two arguments of which at least one is an array.
            fn over_array(a: &Value, b: &Value) -> Array {
                apply_to_arrays($Kernel, [a, b])
            }
        }
        impl<R: Into<Value>> $Trait<R> for Array {
            type Output = Self;
            #[inline]
            fn $method(self, other: R) -> Self {
                $Kernel::over_array(&self.into(), &other.into())
            }
        }
        operator!(@left $Trait $method $Kernel: f64, Array; &f64, Array; Dual, Array; &Dual, Array; &[Dual], Array;
            &[f64], Array; Dual, &[Dual]; Dual, &[f64]; Dual, &Vec<f64>);
    };
    (@left $Trait:ident $method:ident $Kernel:ident: $($Left:ty, $Right:ty);*) => {$(
        impl $Trait<$Right> for $Left {
            type Output = Array;
            #[inline]
            fn $method(self, other: $Right) -> Array {
                let other = Array::from(other);
                $Kernel::over_array(&self.into(), &other.into())
            }
        }
    )*};
}

operator!(Add add Plus);
operator!(Sub sub Minus);
operator!(Mul mul Times);
operator!(Div div Over);

impl Neg for Array {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self * -1.0
    }
}
