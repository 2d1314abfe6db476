//! Sums whose rounding does not grow with the number of terms.

/// A sum that carries the rounding of each addition. For n terms of one sign, its relative error
/// is about u + (nu)², where u is half of `f64::EPSILON`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    #[inline]
    pub(super) fn add(&mut self, term: f64) {
        let next = self.rounded + term;
        let taken = next - self.rounded;
        self.lost += (self.rounded - (next - taken)) + (term - taken);
        self.rounded = next;
    }

    #[inline]
    pub(super) fn value(self) -> f64 {
        self.rounded + self.lost
    }

    #[inline]
    pub(super) fn of(terms: impl Iterator<Item = f64>) -> f64 {
        let mut sum = Self::default();
        terms.for_each(|term| sum.add(term));
        sum.value()
    }
}
