use mc_core::Gradient;
use mcmc::{Dual, autodiff, check_gradient};

#[test]
fn chunks_cover_every_coordinate_without_allocating() {
    let target = autodiff(|x| {
        x.iter().copied().sum::<Dual>().powi(2) + x.iter().map(|x| x.exp()).sum::<Dual>()
    });
    for dimension in 1..=25 {
        let x: Vec<f64> = (0..dimension).map(|k| k as f64 / 10.0).collect();
        let (sum, mut gradient) = (x.iter().sum::<f64>(), vec![0.0; dimension]);
        let mut evaluate = || assert!(target.log_density_and_gradient(&x, &mut gradient) > 0.0);
        evaluate();
        assert_eq!(allocation_counter::measure(evaluate).count_total, 0);
        for (x, slope) in x.iter().zip(gradient) {
            assert!((slope - 2.0 * sum - x.exp()).abs() < 1e-12);
        }
    }
}

#[test]
fn operators_and_functions_match_differences() {
    let target = autodiff(|x| {
        let mut total = (2.0 - x[0]) / (1.0 + x[1].abs()).sqrt() + 3.0 / x[2];
        total *= x[0].tanh();
        total -= x[1].chain(x[1].value().asinh(), x[1].value().hypot(1.0).recip());
        total + (900.0 + x[0]).ln_add_exp(900.0 - x[2].powf(1.5))
    });
    check_gradient(&target, &[0.4, -1.3, 0.8, 5.0]).unwrap();
}
