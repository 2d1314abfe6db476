//! The beta distribution function, for shapes as large as an effective sample size.

/// P(X ≤ x) for X ~ Beta(a, b) and 0 < x < 1, by the continued fraction of the incomplete beta
/// function. It takes about √max(a, b) terms at worst.
pub(crate) fn beta_cdf(a: f64, b: f64, x: f64) -> f64 {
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

#[test]
fn closed_forms_and_the_normal_limit() {
    for x in [0.01_f64, 0.3, 0.5, 0.9] {
        assert!((beta_cdf(2.5, 1.0, x) - x.powf(2.5)).abs() < 1e-13);
        assert!(
            (beta_cdf(0.5, 0.5, x) - x.sqrt().asin() / std::f64::consts::FRAC_PI_2).abs() < 1e-13
        );
    }
    let one_sd = 0.5 / (2e6 + 1.0_f64).sqrt();
    assert!((beta_cdf(1e6, 1e6, 0.5 + one_sd) - 0.841_344_746).abs() < 1e-6);
}
