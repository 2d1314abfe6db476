use mc_core::{Stream, with_gradient};
use mcmc::{Constraint, GradientError, Model, Parameters, check_gradient};

fn blamed(outcome: Result<(), GradientError>) -> Vec<String> {
    match outcome {
        Ok(()) => Vec::new(),
        Err(GradientError::Wrong(found)) => found.into_iter().map(|one| one.name).collect(),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn a_small_error_is_found_at_any_scale() {
    let mut rng = Stream::new(1, 0);
    for power in -12..=12 {
        for (centre, constant) in [(0.0, 0.0), (1e4, 0.0), (0.0, 1e6)] {
            let scale = 10.0_f64.powi(power);
            let point = [rng.normal(), scale * (centre + 0.5 + rng.uniform())];
            let check = |factor: f64| {
                let target = with_gradient(|x, gradient| {
                    let z = x[1] / scale - centre;
                    gradient[0] = -x[0];
                    gradient[1] = -factor * 2.0 * z / (1.0 + z * z) / scale;
                    constant - 0.5 * x[0] * x[0] - (z * z).ln_1p()
                });
                blamed(check_gradient(&target, &point))
            };
            assert!(check(1.0).is_empty(), "{scale} {centre} {constant}");
            assert_eq!(check(1.002), ["x[2]"], "{scale} {centre} {constant}");
        }
    }
}

#[test]
fn zero_slopes_pass_and_bad_points_do_not() {
    let target = with_gradient(|x, gradient| {
        gradient[0] = 1.0 / x[0] - 1.0;
        x[0].ln() - x[0]
    });
    assert_eq!(check_gradient(&target, &[1.0, 0.0]), Ok(()));
    assert_eq!(check_gradient(&target, &[1e-9, 3.0]), Ok(()));
    assert_eq!(
        check_gradient(&target, &[-1.0, 0.0]),
        Err(GradientError::NotFinite)
    );
    assert!(check_gradient(&target, &[]).is_err());
}

#[test]
fn a_model_blames_the_one_wrong_value() {
    for constraint in [Constraint::Ordered, Constraint::Simplex] {
        let mut parameters = Parameters::new();
        parameters.vector("cut", 3, constraint);
        let model = Model::with_gradient(parameters, |x, gradient| {
            gradient.copy_from_slice(&[-x[0], -x[1], x[2]]);
            -0.5 * x.iter().map(|x| x * x).sum::<f64>()
        });
        assert_eq!(blamed(model.unwrap().check_gradient(1)), ["cut[3]"]);
    }
}
