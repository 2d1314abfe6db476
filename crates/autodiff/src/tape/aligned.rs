//! A list of numbers that begins on a cache line, as registers load and store twice as fast within one.

use std::ops::{Deref, DerefMut};

use super::LINE;

pub(crate) struct Aligned {
    numbers: Vec<f64>,
    first: usize,
}

impl Aligned {
    pub(super) const EMPTY: Self = Self {
        numbers: Vec::new(),
        first: 0,
    };

    /// Makes it at least `len` long, with zeros.
    #[cold]
    pub(super) fn grow(&mut self, len: usize) {
        let mut numbers = vec![0.0; len + LINE];
        let first = (LINE - numbers.as_ptr().addr() / size_of::<f64>() % LINE) % LINE;
        numbers[first..][..self.len()].copy_from_slice(self);
        *self = Self { numbers, first };
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.numbers[self.first..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.numbers[self.first..]
    }
}
