//! An argument that may be one number or many.

use crate::{Array, Dual};

/// One number that stands for every element, or an array. Numbers, slices and arrays all convert to it.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// The same for every element.
    One(Dual),
    /// One for each.
    Many(Array),
}

impl Value {
    /// The number of elements, unless it is one number for all.
    #[inline]
    pub fn length(self) -> Option<usize> {
        match self {
            Self::One(_) => None,
            Self::Many(array) => Some(array.len()),
        }
    }

    /// Element `index`, counted from 0.
    #[inline]
    pub fn at(self, index: usize) -> Dual {
        match self {
            Self::One(number) => number,
            Self::Many(array) => array.at(index),
        }
    }

    /// The sum of the elements. One number counts once.
    #[inline]
    pub fn sum(self) -> Dual {
        match self {
            Self::One(number) => number,
            Self::Many(array) => array.sum(),
        }
    }

    /// Whether it depends on no input.
    #[inline]
    pub fn is_constant(&self) -> bool {
        match self {
            Self::One(number) => number.is_constant(),
            Self::Many(array) => array.is_constant(),
        }
    }

    /// An array repeated to the length `len`, if that is a multiple of its own. Anything else stays as it is.
    pub fn repeated(self, len: usize) -> Self {
        match self {
            Self::Many(own) if own.len() < len && len.is_multiple_of(own.len()) => {
                own.rearranged(len, |k| k % own.len()).into()
            }
            _ => self,
        }
    }

    /// As an array, with one number repeated `len` times.
    #[inline]
    pub fn spread(self, len: usize) -> Array {
        match self {
            Self::One(number) => Array::from_fn(len, |_| number),
            Self::Many(array) => array,
        }
    }
}

impl From<Array> for Value {
    #[inline]
    fn from(array: Array) -> Self {
        Self::Many(array)
    }
}

macro_rules! conversions {
    ($($Number:ty),*) => {$(
        impl From<$Number> for Value {
            #[inline]
            fn from(number: $Number) -> Self {
                Self::One(number.into())
            }
        }
        conversions!(@one $Number, &$Number);
        conversions!(@many $Number, [] &[$Number], [] &Vec<$Number>, [] Vec<$Number>,
            [const N: usize] [$Number; N], [const N: usize] &[$Number; N]);
    )*};
    (@one $Number:ty, $Reference:ty) => {
        impl From<$Reference> for Value {
            #[inline]
            fn from(number: $Reference) -> Self {
                Self::from(*number)
            }
        }
    };
    (@many $Number:ty, $([$($generics:tt)*] $List:ty),*) => {$(
        impl<$($generics)*> From<$List> for Array {
            #[inline]
            fn from(list: $List) -> Self {
                <$Number as Element>::array(&list[..])
            }
        }
        impl<$($generics)*> From<$List> for Value {
            #[inline]
            fn from(list: $List) -> Self {
                Self::Many(list.into())
            }
        }
    )*};
}

trait Element: Sized {
    fn array(list: &[Self]) -> Array;
}

impl Element for f64 {
    #[inline]
    fn array(list: &[f64]) -> Array {
        Array::constants(list.len(), |out| out.copy_from_slice(list))
    }
}

impl Element for Dual {
    #[inline]
    fn array(list: &[Dual]) -> Array {
        crate::frame::mirrored(list).unwrap_or_else(|| Array::gather(list.iter()))
    }
}

conversions!(f64, Dual);
