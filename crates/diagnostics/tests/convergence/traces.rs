//! Single diagnostics against closed forms.

use std::f64::consts::TAU;

use diagnostics::{Note, Trace, autocorrelation, energy_bfmi, geweke, nested_rhat};
use ndarray::{Array3, ArrayView1, Axis, aview1};

use super::{ar1, close};

fn chains(values: &Array3<f64>, parameter: usize) -> Vec<ArrayView1<'_, f64>> {
    values
        .outer_iter()
        .map(|chain| chain.index_axis_move(Axis(1), parameter))
        .collect()
}

#[test]
fn an_autoregression_has_its_closed_forms() {
    let (rho, count) = (0.6_f64, 400_000.0);
    let values = ar1((4, 100_000, 1), rho);
    let trace = Trace::new(&chains(&values, 0)).unwrap();
    close(
        trace.ess_mean().ok(),
        count * (1.0 - rho) / (1.0 + rho),
        0.04,
    );
    close(
        trace.ess_sd().ok(),
        count * (1.0 - rho * rho) / (1.0 + rho * rho),
        0.04,
    );
    // Signs of normals with correlation r have correlation (2/π) asin r.
    let time = 1.0
        + 2.0
            * (1..50)
                .map(|lag| 4.0 / TAU * rho.powi(lag).asin())
                .sum::<f64>();
    close(trace.ess_quantile(0.5).ok(), count / time, 0.04);
    close(
        trace.mcse_quantile(0.5).ok(),
        (0.25 * TAU * time / count).sqrt(),
        0.12,
    );
    close(trace.mad().ok(), 1.0, 0.01);
    let first = chains(&values, 0)[0];
    close(energy_bfmi(first).ok(), 2.0 * (1.0 - rho), 0.03);
    for (lag, found) in autocorrelation(first, 200).unwrap().into_iter().enumerate() {
        assert!((found - rho.powi(lag as i32)).abs() < 0.025);
    }
    assert_eq!(trace.quantile(1.5), Err(Note::BadArgument));
}

#[test]
fn the_hdi_of_a_half_normal_starts_at_zero() {
    let values = ar1((1, 100_000, 1), 0.0).mapv(f64::abs);
    let (low, high) = Trace::new(&chains(&values, 0)).unwrap().hdi(0.95).unwrap();
    assert!(low < 0.002 && (high - 1.96).abs() < 0.03);
}

#[test]
fn geweke_is_standard_normal_unless_the_chain_drifts() {
    let mut values = ar1((1, 5000, 400), 0.5);
    let squares: f64 = (0..400)
        .map(|j| geweke(chains(&values, j)[0]).unwrap().powi(2))
        .sum();
    close(Some(squares / 400.0), 1.0, 0.3);
    (0..500).for_each(|draw| values[[0, draw, 0]] += 1.0);
    assert!(geweke(chains(&values, 0)[0]).unwrap() > 7.0);
}

#[test]
fn nested_rhat_needs_one_draw_a_chain_and_any_labels() {
    let chains = [&[1.0], &[3.0], &[4.0], &[8.0]].map(|draw| aview1(draw));
    // The groups' means are 2 and 6, and their variances 2 and 8.
    close(
        nested_rhat(&chains, &[0, 0, 5, 5]).ok(),
        (1.0_f64 + 8.0 / 5.0).sqrt(),
        1e-14,
    );
    assert_eq!(nested_rhat(&chains, &[0, 0, 0, 5]), Err(Note::BadArgument));
    assert_eq!(nested_rhat(&chains, &[0, 1, 2, 3]), Err(Note::TooShort));
}

#[test]
fn no_diagnostic_depends_on_scale_or_origin() {
    let all = |values: &Array3<f64>| {
        let (chains, trace) = (chains(values, 0), Trace::new(&chains(values, 0)).unwrap());
        let errors =
            [trace.mcse_quantile(0.3), trace.mcse_sd()].map(|error| Ok(error? / trace.sd()?));
        let single = [
            geweke(chains[0]),
            energy_bfmi(chains[0]),
            nested_rhat(&chains, &[1, 2, 3]),
        ];
        [
            &errors[..],
            &single,
            &[trace.ess_sd(), trace.rhat_classic(), trace.rhat_folded()],
        ]
        .concat()
    };
    // An odd count: otherwise the two middle draws fold to a tie, which rounding breaks either way.
    let values = ar1((3, 501, 1), 0.5);
    for (scale, origin) in [(1e-200, 0.0), (1e200, 0.0), (1.0, 1e8)] {
        for (moved, plain) in all(&values.mapv(|x| scale * x + origin))
            .into_iter()
            .zip(all(&values))
        {
            close(moved.ok(), plain.unwrap(), 1e-5);
        }
    }
}
