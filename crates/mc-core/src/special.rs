//! Special functions that several crates share.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

/// 1 / (1 + exp(-x)), accurate in relative terms in the lower tail.
#[inline]
pub fn logistic(x: f64) -> f64 {
    let small = (-x.abs()).exp();
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// Φ(z) = P(Z ≤ z) for a standard normal Z, accurate in relative terms in the lower tail.
pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// The z with Φ(z) = `p`, to about 1e-15. Infinite at 0 and 1, and NaN outside [0, 1].
pub fn normal_quantile(p: f64) -> f64 {
    if p > 0.5 {
        return -normal_quantile(1.0 - p);
    }
    if p == 0.5 {
        return 0.0;
    }
    if p == 0.0 {
        return f64::NEG_INFINITY;
    }
    // A rational start within 3e-3; each Halley step then triples the correct digits.
    let t = (-2.0 * p.ln()).sqrt();
    let mut z = (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t)) - t;
    for _ in 0..3 {
        let newton = (normal_cdf(z) - p) * TAU.sqrt() / (-0.5 * z * z).exp();
        z -= newton / (1.0 + 0.5 * z * newton);
    }
    z
}

/// P(X ≤ x) for X ~ Beta(a, b) and 0 < x < 1, by the continued fraction of the incomplete beta
/// function. It takes about √max(a, b) terms at worst.
pub fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
    if x * (a + b + 2.0) > a + 1.0 + 1e-9 {
        return 1.0 - beta_cdf(b, a, 1.0 - x);
    }
    let (mut fraction, mut above, mut below) = (1.0, 1.0, 0.0);
    for term in 1..1_000_000 {
        let (n, m) = (f64::from(term), f64::from(term / 2));
        let numerator = if term % 2 == 0 {
            m * (b - m)
        } else {
            -(a + m) * (a + b + m)
        };
        let coefficient = numerator * x / ((a + n - 1.0) * (a + n));
        (above, below) = (
            1.0 + coefficient / above,
            (1.0 + coefficient * below).recip(),
        );
        fraction *= above * below;
        if (above * below - 1.0).abs() < 1e-14 {
            break;
        }
    }
    let log_beta = libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b);
    (a * x.ln() + b * (-x).ln_1p() - log_beta).exp() / (a * fraction)
}

/// The quantile of Student's t, to about 1e-9. NaN for `p` outside [0, 1].
pub fn student_quantile(p: f64, degrees_of_freedom: f64) -> f64 {
    let (z, nu) = (normal_quantile(p), degrees_of_freedom);
    if nu > 1e4 || !z.is_normal() {
        // The first terms of the expansion in 1 / ν.
        return z
            * (1.0
                + (z * z + 1.0) / (4.0 * nu)
                + (5.0 * z.powi(4) + 16.0 * z * z + 3.0) / (96.0 * nu * nu));
    }
    // P(|T| > t) is the beta distribution function at ν / (ν + t²).
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..60 {
        let middle = 0.5 * (low + high);
        *(if beta_cdf(0.5 * nu, 0.5, middle) < 2.0 * p.min(1.0 - p) {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    (nu * (1.0 - high) / high).sqrt().copysign(z)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_beta_law_has_its_closed_forms_and_the_normal_limit() {
        for x in [0.01_f64, 0.3, 0.5, 0.9] {
            assert!((beta_cdf(2.5, 1.0, x) - x.powf(2.5)).abs() < 1e-13);
            assert!(
                (beta_cdf(0.5, 0.5, x) - x.sqrt().asin() / std::f64::consts::FRAC_PI_2).abs()
                    < 1e-13
            );
        }
        let one_sd = 0.5 / (2e6 + 1.0_f64).sqrt();
        assert!((beta_cdf(1e6, 1e6, 0.5 + one_sd) - 0.841_344_746).abs() < 1e-6);
    }

    #[test]
    fn quantiles_match_tables() {
        assert!((student_quantile(0.975, 1.0) - (0.475 * std::f64::consts::PI).tan()).abs() < 1e-8);
        assert!((student_quantile(0.025, 10.0) + 2.228_138_852).abs() < 1e-8);
        assert!(
            (student_quantile(0.975, 9999.99) - student_quantile(0.975, 10_000.01)).abs() < 1e-8
        );
        assert!((normal_quantile(0.975) - 1.959_963_984_540_054).abs() < 1e-14);
        assert!((normal_quantile(9.865_876_450_376_98e-10) + 6.0).abs() < 1e-13);
        assert!((normal_cdf(normal_quantile(1e-300)) / 1e-300 - 1.0).abs() < 1e-11);
        assert_eq!(normal_quantile(1.0), f64::INFINITY);
        assert!(normal_quantile(1.5).is_nan());
    }
}
