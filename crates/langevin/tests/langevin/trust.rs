//! Faults that neither a chain nor its shadow meets by itself.

use diagnostics::{ProblemKind, summarize};
use langevin::{
    Constrained, Dynamics, Error, Exact, GradientKind, Inputs, Laplace, Overdamped, Plan,
    Potential, RowSum, Unadjusted, Wishes,
};
use mc_core::special::logistic;
use mc_core::{Settings, Start};

use crate::{assert_close, normal, quadrature};

const ROWS: usize = 200_000;

/// A standard normal made of many rows, of which the last is instead a wall below `edge`.
fn walled(edge: f64, steepness: f64) -> impl Potential {
    RowSum::new(
        1,
        ROWS + 1,
        |_, _| 0.0,
        move |theta, row, weight, gradient| {
            gradient[0] += weight
                * if row < ROWS {
                    theta[0] / ROWS as f64
                } else {
                    -steepness * logistic(steepness * (edge - theta[0]))
                };
            f64::NAN
        },
    )
}

#[test]
fn a_row_that_is_flat_at_the_mode_is_weighed_by_the_tail_that_it_cuts_off() {
    for (seed, edge) in (0..).zip([-1.1, -1.3, -1.5, -1.7]) {
        let draws = langevin::sample(&walled(edge, 20.0), Settings::new(seed)).unwrap();
        let (summary, [mean, sd]) = (
            summarize(&draws),
            quadrature(|x| (-0.5 * x * x).exp() * logistic(20.0 * (x - edge))),
        );
        let row = &summary.parameters[0];
        assert!(summary.verdict.ok, "{summary}");
        assert!(
            (row.mean.unwrap() - mean).abs() < 0.1 * sd && (row.sd.unwrap() / sd - 1.0).abs() < 0.1,
            "{summary}"
        );
    }
}

#[test]
fn the_audit_finds_a_row_that_the_run_never_met_and_only_such_a_row() {
    for (edge, found) in [(-1.0, Some(ROWS)), (-100.0, None)] {
        let model = walled(edge, 20.0);
        let laplace = Laplace::find(&model, &[0.0]).unwrap();
        let wishes = Wishes {
            gradient: GradientKind::ControlVariates,
            step_size: Some(0.4),
            batch_size: Some(4),
            ..Wishes::default()
        };
        let mut plan = Plan::new(&model, &laplace, &wishes, 1).unwrap();
        let mut draws = mc_core::sample(
            &model,
            plan.kernel(),
            laplace.start(),
            Settings::new(1).warmup(100),
        )
        .unwrap();
        assert_eq!(plan.audit(&model, &mut draws), found);
        assert_eq!(
            summarize(&draws).verdict.has(ProblemKind::Bias),
            found.is_some()
        );
    }
}

#[test]
fn a_bias_in_the_mean_alone_is_measured_and_flagged() {
    /// Langevin steps with a push that shifts a standard normal by 5 h, and leaves its sd as it was.
    #[derive(Clone)]
    struct Pushed;
    impl Dynamics for Pushed {
        fn advance(&mut self, inputs: Inputs<'_>, displacement: &mut [f64]) {
            Overdamped.advance(inputs, displacement);
            displacement[0] += 2.5 * inputs.pace.step_size.powi(2);
        }
    }
    let settings = Settings::new(1).thin(20);
    let draws = mc_core::sample(
        &normal(1.0),
        Unadjusted::new(Pushed, Exact, 0.05),
        Start::dispersed(1),
        settings,
    )
    .unwrap();
    let bias = draws.facts.bias.as_ref().unwrap();
    assert!(bias.sd[0].abs() < 0.02);
    assert_close(bias.mean[0], 0.25, 0.05);
    assert!(summarize(&draws).verdict.has(ProblemKind::Bias));
}

#[test]
fn a_constrained_rate_comes_back_named_and_in_its_own_units() {
    let mut parameters = mcmc::Parameters::new();
    parameters.scalar("rate", mcmc::Constraint::Positive);
    let rows = RowSum::new(
        1,
        9000,
        |_, _| 0.0,
        |x, _, weight, gradient| {
            gradient[0] += weight * (0.5 - 1.0 / x[0]);
            0.5 * x[0] - x[0].ln()
        },
    );
    let draws = langevin::sample(
        &Constrained::new(parameters, rows).unwrap(),
        Settings::new(1),
    )
    .unwrap();
    assert_close(
        draws.pooled("rate").unwrap().mean().unwrap(),
        9001.0 / 4500.0,
        0.002,
    );
}

#[test]
fn a_gradient_that_lacks_a_factor_or_its_weight_is_an_error_that_names_the_coordinate() {
    for (factor, weighted) in [(4.0, true), (1.0, false)] {
        let model = RowSum::new(
            40,
            4000,
            |x, gradient| {
                (0..40).for_each(|j| gradient[j] += x[j]);
                x.iter().map(|x| 0.5 * x * x).sum()
            },
            move |x, _, weight, gradient| {
                gradient[3] += weight * x[3];
                gradient[30] += if weighted { weight } else { 1.0 } * factor * x[30];
                0.5 * (x[3] * x[3] + x[30] * x[30])
            },
        );
        let Err(Error::Gradient(mcmc::GradientError::Wrong(wrong))) =
            langevin::sample(&model, Settings::new(1))
        else {
            panic!("the gradient passed");
        };
        assert!(wrong.len() == 1 && wrong[0].name == "x[31]");
    }
}

#[test]
fn curvature_is_measured_beyond_the_size_of_a_dense_hessian() {
    // Neighbours are tied so tightly that their sum is a hundred times as flat as any diagonal metric expects.
    let dimension = Laplace::MAX_DENSE + 2;
    let model = RowSum::new(
        dimension,
        1,
        move |x, gradient| {
            for j in 0..dimension {
                gradient[j] += x[j] - 0.98 * x[j ^ 1];
            }
            f64::NAN
        },
        |_, _, _, _| f64::NAN,
    );
    let laplace = Laplace::find(&model, &vec![0.0; dimension]).unwrap();
    let wishes = Wishes {
        step_size: Some(0.1),
        ..Wishes::default()
    };
    let steps = Plan::predicted(&model, &laplace, &wishes, 1)
        .unwrap()
        .relaxation_steps();
    // At unit curvature it would be 2 / (1.3 h), and it grows as the root of the flatness.
    assert!((100..250).contains(&steps), "{steps}");
}

#[test]
fn the_correction_makes_a_rough_surrogate_exact() {
    // Each row has a quartic term that the expansion lacks, and which narrows the law by 7%.
    let model = RowSum::new(
        1,
        10,
        |_, _| 0.0,
        |theta, _, weight, gradient| {
            gradient[0] += weight * 0.1 * (theta[0] + 0.06 * theta[0].powi(3));
            0.1 * (0.5 * theta[0].powi(2) + 0.015 * theta[0].powi(4))
        },
    );
    let laplace = Laplace::find(&model, &[0.3]).unwrap();
    let surrogate = langevin::Surrogate::new(&model, &laplace).unwrap();
    let [_, sd] = quadrature(|x| (-0.5 * x * x - 0.015 * x.powi(4)).exp());
    let settings = Settings::new(1).draws(20_000);
    let corrected = mc_core::sample(
        &surrogate,
        langevin::Corrected::new(mcmc::nuts()),
        laplace.start(),
        settings,
    );
    let bare = mc_core::sample(&surrogate, mcmc::nuts(), laplace.start(), settings);
    let errors = [corrected, bare].map(|draws| {
        let row = &summarize(&draws.unwrap()).parameters[0];
        (row.sd.unwrap() - sd).abs() / row.mcse_sd.unwrap()
    });
    assert!(errors[0] < 4.0 && errors[1] > 10.0, "{errors:?}");
}

#[test]
fn slices_are_exact_at_a_wall() {
    // The rows make a standard normal in two coordinates, and one of them cuts it off along a slant.
    let model = RowSum::new(
        2,
        400,
        |_, _| 0.0,
        |theta, row, weight, gradient| {
            let wall = if row == 7 {
                (3000.0 * (0.6 * theta[0] + 0.8 * theta[1] - 0.3)).exp()
            } else {
                0.0
            };
            for (k, slant) in [0.6, 0.8].into_iter().enumerate() {
                gradient[k] += weight * (theta[k] / 400.0 + 3000.0 * slant * wall);
            }
            (theta[0] * theta[0] + theta[1] * theta[1]) / 800.0 + wall
        },
    );
    let laplace = Laplace::find(&model, &[-0.1, -0.1]).unwrap();
    let surrogate = langevin::Surrogate::new(&model, &laplace).unwrap();
    let kernel = langevin::Corrected::new(langevin::Slice);
    let summary = summarize(
        &mc_core::sample(
            &surrogate,
            kernel,
            laplace.start(),
            Settings::new(1).draws(5000),
        )
        .unwrap(),
    );
    // Across the wall the law is a normal cut at 0.3, whose mean is -φ(0.3) / Φ(0.3).
    let mean =
        -(-0.045_f64).exp() / std::f64::consts::TAU.sqrt() / mc_core::special::normal_cdf(0.3);
    for (row, slant) in summary.parameters.iter().zip([0.6_f64, 0.8]) {
        let sd = (1.0 + slant * slant * mean * (0.3 - mean)).sqrt();
        assert!((row.mean.unwrap() - slant * mean).abs() < 4.0 * row.mcse_mean.unwrap());
        assert!(
            (row.sd.unwrap() - sd).abs() < 4.0 * row.mcse_sd.unwrap()
                && row.ess_bulk.unwrap() > 5000.0
        );
    }
}

#[test]
fn a_tail_that_is_heavier_than_its_expansion_gets_no_surrogate() {
    let model = RowSum::new(
        1,
        10,
        |_, _| 0.0,
        |theta, _, weight, gradient| {
            gradient[0] += weight * 2.0 * theta[0] / (20.0 + theta[0].powi(2));
            (theta[0].powi(2) / 20.0).ln_1p()
        },
    );
    assert!(langevin::Surrogate::new(&model, &Laplace::find(&model, &[0.3]).unwrap()).is_none());
}
