use mc_core::Stream;
use mcmc::Constraint::{self, Interval, Ordered, Positive, PositiveOrdered, Real, Simplex};
use mcmc::{Model, Parameters};

const CONSTRAINTS: [Constraint; 8] = [
    Real,
    Positive,
    Interval(-2.0, 5.0),
    Interval(3.0, f64::INFINITY),
    Interval(f64::NEG_INFINITY, 3.0),
    Simplex,
    Ordered,
    PositiveOrdered,
];

fn one(constraint: Constraint, length: usize) -> Parameters {
    let mut parameters = Parameters::new();
    parameters.vector("v", length, constraint);
    parameters
}

fn values(parameters: &Parameters, free: &[f64]) -> Vec<f64> {
    parameters.with_values(free, <[f64]>::to_vec)
}

#[test]
fn maps_invert_and_have_their_stated_jacobians() {
    let mut rng = Stream::new(1, 0);
    for constraint in CONSTRAINTS {
        for length in (2..7).cycle().take(50) {
            let parameters = one(constraint, length);
            let free: Vec<f64> = (0..parameters.dimension()).map(|_| rng.normal()).collect();
            let back = parameters.unconstrain(&values(&parameters, &free)).unwrap();
            assert!(free.iter().zip(back).all(|(u, v)| (u - v).abs() < 1e-11));
            // Every map is triangular, so its determinant is the product of the diagonal.
            let diagonal = |k: usize| {
                let [below, above] = [-1e-5, 1e-5].map(|step| {
                    let mut moved = free.clone();
                    moved[k] += step;
                    values(&parameters, &moved)[k]
                });
                ((above - below) / 2e-5).abs().ln()
            };
            let expected: f64 = (0..free.len()).map(diagonal).sum();
            assert!(
                (parameters.log_jacobian(&free) - expected).abs() < 1e-6,
                "{constraint:?}"
            );
        }
    }
}

#[test]
fn pulled_back_gradients_match_differences() {
    let mut parameters = Parameters::new();
    for (index, constraint) in CONSTRAINTS.into_iter().enumerate() {
        parameters.vector(format!("v{index}"), 4, constraint);
    }
    let model = Model::with_gradient(parameters, |x, gradient| {
        let term = |k: usize| {
            gradient[k] = (x[k] + k as f64).cos();
            (x[k] + k as f64).sin()
        };
        (0..x.len()).map(term).sum()
    })
    .unwrap();
    (0..20).for_each(|seed| model.check_gradient(seed).unwrap());
}

#[test]
fn tails_keep_their_digits() {
    let (negative, simplex) = (one(Interval(-1.0, 0.0), 1), one(Simplex, 2));
    assert!((values(&negative, &[600.0])[0] / (-600.0_f64).exp() + 1.0).abs() < 1e-14);
    assert!((values(&simplex, &[600.0])[1] / (-600.0_f64).exp() - 1.0).abs() < 1e-14);
    for parameters in [negative, simplex] {
        for u in [-5000.0_f64, 5000.0] {
            assert_eq!(parameters.log_jacobian(&[u]), -5000.0);
            let mut gradient = [0.0];
            parameters.pull_back(&[u], &values(&parameters, &[u]), &[1.0, 2.0], &mut gradient);
            assert_eq!(gradient, [-u.signum()]);
        }
    }
}

#[test]
fn bad_declarations_and_values_are_named() {
    assert!(Parameters::new().check().is_err());
    for (constraint, length) in [
        (Simplex, 0),
        (Simplex, 1),
        (Interval(1.0, 1.0), 1),
        (Interval(f64::NAN, 1.0), 1),
        (Interval(f64::MIN, f64::MAX), 1),
        (Real, usize::MAX),
    ] {
        assert!(
            one(constraint, length)
                .check()
                .unwrap_err()
                .to_string()
                .contains("\"v\"")
        );
    }
    for (constraint, given) in [
        (Real, [f64::NAN, 0.0]),
        (Positive, [1.0, 0.0]),
        (Interval(0.0, 1.0), [0.5, 1.0]),
        (Simplex, [0.5, 0.6]),
        (Simplex, [1.5, -0.5]),
        (Ordered, [1.0, 1.0]),
        (PositiveOrdered, [-1.0, 1.0]),
    ] {
        assert!(
            one(constraint, 2)
                .unconstrain(&given)
                .unwrap_err()
                .to_string()
                .contains("\"v\"")
        );
    }
    let mut parameters = one(Real, 2);
    assert!(parameters.unconstrain(&[1.0]).is_err());
    assert!(parameters.start(&[("v", &[1.0])]).is_err());
    assert!(parameters.start(&[("w", &[1.0, 2.0])]).is_err());
    parameters.scalar("v", Real);
    assert!(parameters.check().is_err());
}
