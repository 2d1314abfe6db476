//! Sums whose rounding does not grow with the number of terms.

/// A sum that carries the rounding of each addition (Ogita, Rump and Oishi, 2005). With n terms, its two parts together
/// miss by at most (nu)² times the sum of the terms' sizes, where u is half of `f64::EPSILON`. So it also serves as a
/// number of about 30 digits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sum {
    pub(crate) rounded: f64,
    pub(crate) lost: f64,
}

impl From<f64> for Sum {
    #[inline(always)]
    fn from(rounded: f64) -> Self {
        Self { rounded, lost: 0.0 }
    }
}

impl Sum {
    #[inline(always)]
    pub(crate) fn add(&mut self, term: f64) {
        let next = self.rounded + term;
        let taken = next - self.rounded;
        self.lost += (self.rounded - (next - taken)) + (term - taken);
        self.rounded = next;
    }

    /// Adds the product of two [`settled`](Self::settled) numbers.
    #[inline(always)]
    pub(crate) fn add_product(&mut self, a: Self, b: Self) {
        let product = a.rounded * b.rounded;
        let dropped = a.rounded.mul_add(b.rounded, -product);
        self.add(product);
        self.lost += a
            .rounded
            .mul_add(b.lost, a.lost.mul_add(b.rounded, dropped));
    }

    /// The [`settled`](Self::settled) sum of two numbers.
    #[inline(always)]
    pub(crate) fn plus(mut self, other: Self) -> Self {
        self.add(other.rounded);
        self.lost += other.lost;
        self.settled()
    }

    /// Exact if the `factor` is a power of two, of either sign.
    #[inline(always)]
    pub(crate) fn times(self, factor: f64) -> Self {
        Self {
            rounded: factor * self.rounded,
            lost: factor * self.lost,
        }
    }

    /// The same number, with as much of it as possible in `rounded`.
    #[inline(always)]
    pub(crate) fn settled(self) -> Self {
        let mut settled = Self::from(self.rounded);
        settled.add(self.lost);
        settled
    }

    #[inline]
    pub(crate) fn value(self) -> f64 {
        self.rounded + self.lost
    }

    #[inline]
    pub(crate) fn of(terms: impl Iterator<Item = f64>) -> f64 {
        Self::total(terms).rounded
    }

    #[inline]
    pub(crate) fn total(terms: impl Iterator<Item = f64>) -> Self {
        let mut sum = Self::default();
        terms.for_each(|term| sum.add(term));
        sum.settled()
    }
}

pub(crate) fn widened(values: &[f64]) -> Vec<Sum> {
    values.iter().map(|&value| value.into()).collect()
}

pub(crate) fn rounded(sums: &[Sum]) -> Vec<f64> {
    sums.iter().map(|sum| sum.value()).collect()
}
