//! A likelihood behind a pointer, so that each pass over the rows is compiled once for all families.

use std::fmt;
use std::sync::Arc;

use mc_core::simd::{self, Simd, WithSimd};

use super::{EachRow, Likelihood, Terms};

/// A [`Likelihood`] of any type. It is called once for a block of rows, where the call costs little.
#[derive(Clone)]
pub struct AnyLikelihood {
    inner: Arc<dyn Blockwise>,
    predictors: usize,
    extras: usize,
}

trait Blockwise: Likelihood + Send {
    fn dispatch(&self, terms: Terms<'_>, with_value: bool) -> f64;

    fn dispatch_each(&self, rows: EachRow<'_>);
}

impl<L: Likelihood + Send> Blockwise for L {
    fn dispatch(&self, terms: Terms<'_>, with_value: bool) -> f64 {
        if with_value {
            simd::dispatch(Call::<L, true>(self, terms))
        } else {
            simd::dispatch(Call::<L, false>(self, terms))
        }
    }

    fn dispatch_each(&self, rows: EachRow<'_>) {
        simd::dispatch(CallEach(self, rows));
    }
}

struct CallEach<'a, L>(&'a L, EachRow<'a>);

impl<L: Likelihood> WithSimd for CallEach<'_, L> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.0.each(simd, self.1);
    }
}

struct Call<'a, L, const VALUE: bool>(&'a L, Terms<'a>);

impl<L: Likelihood, const VALUE: bool> WithSimd for Call<'_, L, VALUE> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        self.0.block::<S, VALUE>(simd, self.1)
    }
}

impl<L: Likelihood + Send + 'static> From<L> for AnyLikelihood {
    fn from(likelihood: L) -> Self {
        Self {
            predictors: likelihood.predictors(),
            extras: likelihood.extras(),
            inner: Arc::new(likelihood),
        }
    }
}

impl AnyLikelihood {
    /// As [`Likelihood::predictors`].
    #[inline]
    pub fn predictors(&self) -> usize {
        self.predictors
    }

    /// As [`Likelihood::extras`].
    #[inline]
    pub fn extras(&self) -> usize {
        self.extras
    }

    /// [`Likelihood::each`], in the widest instructions at hand.
    pub(crate) fn each(&self, rows: EachRow<'_>) {
        self.inner.dispatch_each(rows);
    }

    /// [`Likelihood::block`], in the widest instructions at hand.
    #[inline]
    pub(crate) fn block(&self, terms: Terms<'_>, with_value: bool) -> f64 {
        self.inner.dispatch(terms, with_value)
    }
}

impl std::ops::Deref for AnyLikelihood {
    type Target = dyn Likelihood;

    fn deref(&self) -> &Self::Target {
        &*self.inner
    }
}

impl fmt::Debug for AnyLikelihood {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyLikelihood").finish_non_exhaustive()
    }
}
