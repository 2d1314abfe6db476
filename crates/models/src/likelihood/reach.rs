//! How far a row's arguments can move, and the pieces from which families bound their third derivatives.

/// The largest |σ''| of the logistic function σ: √3 / 18.
pub(super) const MOST_LOGISTIC_BEND: f64 = 0.096_225_044_864_937_7;

/// Where a row's arguments may lie, and how fast they may move: argument a is within `radius` × `sds[a]` of `at[a]`,
/// and changes by at most `sds[a]` in a unit of time.
#[derive(Clone, Copy, Debug)]
pub struct Reach<'a> {
    /// The linear predictors, and then the extras.
    pub at: &'a [f64],
    /// The sd of each.
    pub sds: &'a [f64],
    /// In sds.
    pub radius: f64,
}

impl Reach<'_> {
    /// The least and the greatest value of argument `a`.
    pub fn range(&self, a: usize) -> [f64; 2] {
        [-1.0, 1.0].map(|side| self.at[a] + side * self.radius * self.sds[a])
    }

    /// For z = (`origin` - η) exp(`sign` × x), with x the first extra: its least and greatest value, and the largest
    /// size of its first three derivatives.
    pub(super) fn standardised(&self, origin: f64, sign: f64) -> ([f64; 2], [f64; 3]) {
        let (gaps, factors) = (
            self.range(0).map(|eta| origin - eta),
            self.range(1).map(|x| (sign * x).exp()),
        );
        let corners = [0, 1, 2, 3].map(|k| gaps[k / 2] * factors[k % 2]);
        let ends = [
            corners.into_iter().fold(f64::INFINITY, f64::min),
            corners.into_iter().fold(f64::NEG_INFINITY, f64::max),
        ];
        let (size, speed, rate) = (
            ends[1].max(-ends[0]),
            self.sds[0] * factors[0].max(factors[1]),
            self.sds[1],
        );
        (
            ends,
            [1, 2, 3].map(|n| rate.powi(n - 1) * (rate * size + f64::from(n) * speed)),
        )
    }
}

/// The bound for f(z), from those on the first three derivatives of f and of z (Faà di Bruno's formula).
pub(super) fn composed(f: [f64; 3], z: [f64; 3]) -> f64 {
    f[2] * z[0].powi(3) + 3.0 * f[1] * z[0] * z[1] + f[0] * z[2]
}

/// At least σ' and |σ''| between `low` and `high`: both are below e^-|x|.
pub(super) fn logistic_bends([low, high]: [f64; 2]) -> [f64; 2] {
    let tail = (-low.max(-high).max(0.0)).exp();
    [tail.min(0.25), tail.min(MOST_LOGISTIC_BEND)]
}
