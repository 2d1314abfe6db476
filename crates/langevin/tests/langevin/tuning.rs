use langevin::{Error, GradientKind, Laplace, RowSum, SgldOptions, SgldPlan};
use mc_core::{Settings, sample};
use ndarray::Array2;

use crate::{assert_close, coin, location, variance};

#[test]
fn the_mode_is_found_at_any_scale_with_or_without_values() {
    let scales = [1e-6, 1.0, 1e6];
    for unknown in [0.0, f64::NAN] {
        let model = RowSum::new(
            3,
            3,
            |_, _| 0.0,
            |theta, j, weight, gradient| {
                let z = theta[j] / scales[j] - 5.0;
                gradient[j] += weight * z.sinh() / scales[j];
                z.cosh() + unknown
            },
        );
        let laplace = Laplace::find(&model, &[0.0; 3]).unwrap();
        for (j, scale) in scales.into_iter().enumerate() {
            assert_close(laplace.mode[j], 5.0 * scale, 1e-3);
            assert_close(laplace.hessian[[j, j]], scale.powi(-2), 1e-3);
        }
    }
}

#[test]
fn an_improper_potential_has_no_mode() {
    let levelling: fn(f64) -> (f64, f64) = |x| ((-x).exp().ln_1p(), -1.0 / (1.0 + x.exp()));
    let shapes = [
        levelling,
        |_| (0.0, 0.0),
        |x| (x, 1.0),
        |x| (-x * x, -2.0 * x),
    ];
    for (index, shape) in shapes.into_iter().enumerate() {
        let proper = |theta: &[f64], gradient: &mut [f64]| {
            gradient[1] += theta[1] - 3.0;
            0.5 * (theta[1] - 3.0).powi(2)
        };
        let model = RowSum::new(2, 5, proper, |theta, _, weight, gradient| {
            let (value, slope) = shape(theta[0]);
            gradient[0] += weight * slope;
            value
        });
        let found = Laplace::find(&model, &[0.0; 2]).map(|laplace| laplace.mode);
        assert_eq!(found, Err(Error::NoMode), "shape {index}");
    }
}

#[test]
fn predicted_bias_matches_the_exact_law_and_a_run() {
    let model = location(100);
    let laplace = Laplace::find(&model, &[1.0]).unwrap();
    // Whitened, the plain noise is N / n. Control variates cancel it, as all rows curve alike.
    for (gradient, noise) in [
        (GradientKind::Plain, 10.0),
        (GradientKind::ControlVariates, 0.0),
    ] {
        let options = SgldOptions {
            step_size: Some(0.4),
            batch_size: Some(10),
            gradient,
            ..Default::default()
        };
        let plan = SgldPlan::new(&model, &laplace, &options, 1).unwrap();
        let exact = ((1.0 + 0.1 * noise) / 0.9_f64).sqrt();
        assert_close(1.0 + plan.bias(Array2::eye(1).view()).sd[0], exact, 0.075);
        let draws = sample(
            &model,
            plan.kernel,
            laplace.start(),
            Settings::new(1).draws(50_000),
        );
        assert_close(variance(&draws.unwrap()).sqrt(), 0.1 * exact, 0.015);
    }
}

#[test]
fn a_plan_refuses_an_unstable_step() {
    let model = coin(1000);
    let laplace = Laplace::find(&model, &[1.0]).unwrap();
    let options = SgldOptions {
        step_size: Some(4.0),
        ..Default::default()
    };
    let error = SgldPlan::new(&model, &laplace, &options, 1).unwrap_err();
    assert!(error.to_string().contains("step size 4 "), "{error}");
}
