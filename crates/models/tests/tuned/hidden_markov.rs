use langevin::{Posterior, Potential};
use mc_core::Stream;
use models::HiddenMarkov;

/// Means, sds and transitions of two sticky states that overlap.
const VALUES: [f64; 8] = [-0.5, 0.5, 1.0, 1.2, 0.9, 0.1, 0.2, 0.8];

fn series(length: usize) -> Vec<f64> {
    let mut rng = Stream::new(1, 0);
    (0..length)
        .map(|time| VALUES[time / 9 % 2] + rng.normal())
        .collect()
}

#[test]
fn the_likelihood_is_the_sum_over_all_paths() {
    let y = series(10);
    let path = |bits: usize| {
        let term = |t: usize| {
            let state = bits >> t & 1;
            let chance = if t == 0 {
                0.5
            } else {
                VALUES[4 + 2 * (bits >> (t - 1) & 1) + state]
            };
            chance * (-0.5 * ((y[t] - VALUES[state]) / VALUES[2 + state]).powi(2)).exp()
                / VALUES[2 + state]
        };
        (0..10).map(term).product::<f64>()
    };
    let exact = -(0..1 << 10).map(path).sum::<f64>().ln();
    let model = HiddenMarkov::new(y.clone(), 2, 3, 1).unwrap();
    let value = |rows| model.inner().range_value(&VALUES, rows);
    assert!((value(0..8) - exact).abs() < 1e-12);
    assert!((value(0..3) + value(3..8) - exact).abs() < 1e-12);
}

#[test]
fn gradients_pass_the_checker() {
    let mut rng = Stream::new(2, 0);
    for states in 2..=4 {
        let model = HiddenMarkov::new(series(60), states, 5, 2).unwrap();
        let mut point = model
            .parameters()
            .unconstrain(&model.inner().guess())
            .unwrap();
        point.iter_mut().for_each(|x| *x += 0.5 * rng.normal());
        mcmc::check_gradient(&Posterior(&model), &point).unwrap();
    }
}

/// The distance of the sum over all windows, which is the mean of a minibatch gradient, from the exact gradient.
fn error(length: usize, window: usize, buffer: usize) -> f64 {
    let model = HiddenMarkov::new(series(length), 2, window, buffer).unwrap();
    let (model, mut gap) = (model.inner(), [0.0; 8]);
    model.add_range(&VALUES, 0..model.rows(), &mut gap);
    (0..model.rows()).for_each(|row| model.add_window(&VALUES, row, buffer, -1.0, &mut gap));
    gap.iter().map(|x| x * x).sum::<f64>().sqrt()
}

#[test]
fn the_error_falls_geometrically_with_the_buffer() {
    let errors = [2, 8, 14, 20, 26].map(|buffer| error(2000, 5, buffer));
    // The hidden chain alone forgets by its second eigenvalue, 0.7, each time.
    assert!(
        errors[0] > 0.1
            && errors
                .windows(2)
                .all(|pair| pair[1] < 0.7f64.powi(6) * pair[0]),
        "{errors:?}"
    );
}

#[test]
fn a_buffer_that_is_too_short_grows_until_the_gradient_is_right() {
    let very_sticky = [-0.2, 0.2, 1.0, 1.0, 0.995, 0.005, 0.005, 0.995];
    // The outer states are soon confused with each other, and the middle one keeps to itself.
    let three = [
        -0.3, 0.0, 0.3, 1.0, 1.0, 1.0, 0.5, 0.01, 0.49, 0.01, 0.98, 0.01, 0.49, 0.01, 0.5,
    ];
    for (states, values) in [(2, &VALUES[..]), (2, &very_sticky), (3, &three)] {
        let model = HiddenMarkov::new(series(1000), states, 5, 0).unwrap();
        let model = model.inner();
        let mut gap = vec![0.0; values.len()];
        model.add_range(values, 0..model.rows(), &mut gap);
        (0..model.rows()).for_each(|row| _ = model.add_row(values, row, -1.0, &mut gap));
        // By the logarithms of the values, whose gradients have an sd of 1 to 30 here.
        let worst = gap
            .iter()
            .zip(values)
            .map(|(gap, value)| (gap * value).abs())
            .fold(0.0, f64::max);
        assert!(worst < 0.02, "{worst} for {values:?}");
    }
}

#[test]
fn windows_of_any_length_weight_every_time_once() {
    (1..=12).for_each(|window| assert!(error(12, window, usize::MAX) < 1e-12));
}

#[test]
fn unusable_series_are_refused() {
    for y in [vec![1.0; 5], vec![1.0, f64::NAN, 2.0], vec![]] {
        assert!(HiddenMarkov::new(y, 2, 1, 1).is_err());
    }
}
