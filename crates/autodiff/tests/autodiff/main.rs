//! The crate's tests, in one binary.

mod laws;
mod operations;

use autodiff::{Dual, evaluate, gradient, take_mistake};
use mc_core::simd::at_each_width;

/// Compares the gradient of `function` at `x`, in every width of register, with extrapolated central differences.
fn check_gradient(name: &str, x: &[f64], function: &dyn Fn(&[Dual]) -> Dual) {
    let value_at = |k: usize, step: f64| {
        let mut moved = x.to_vec();
        moved[k] += step;
        evaluate(&moved, |x| function(x).value())
    };
    let central = |k, step| (value_at(k, step) - value_at(k, -step)) / (2.0 * step);
    let differences: Vec<f64> = (0..x.len())
        .map(|k| (4.0 * central(k, 5e-5) - central(k, 1e-4)) / 3.0)
        .collect();
    at_each_width(|| {
        let mut slopes = x.to_vec();
        let value = gradient(x, &mut slopes, function);
        assert!(
            (value - value_at(0, 0.0)).abs() <= 1e-12 * (1.0 + value.abs()),
            "{name} is {value} at {x:?}"
        );
        for (k, (slope, difference)) in slopes.iter().zip(&differences).enumerate() {
            let allowed = 1e-7 * (1.0 + slope.abs()) + 1e-10 * value.abs();
            assert!(
                (slope - difference).abs() < allowed,
                "{name}, slope {k} at {x:?}: {slope} against {difference}"
            );
        }
    });
    assert_eq!(take_mistake(), None, "{name}");
}
