use mc_core::{Settings, Stream};

use super::super::thinning::{Rule, thin};
use super::*;
use crate::RowSum;

/// Keeps every row that is drawn.
fn keep_all(change: f64, limit: f64) -> (f64, f64) {
    (1.0, thin(change, limit).1)
}

/// The chance of accepting a move, summed over how often each of three rows is kept.
fn acceptance(rule: Rule, changes: [f64; 3], limits: [f64; 3]) -> f64 {
    let rows = [0, 1, 2].map(|row| {
        let (chance, log_factor) = rule(changes[row], limits[row]);
        let rate = chance * limits[row];
        let masses = std::iter::successors(Some((0.0, (-rate).exp())), |&(k, mass)| {
            Some((k + 1.0, mass * rate / (k + 1.0)))
        });
        Vec::from_iter(masses.take(30).map(|(k, mass)| (mass, k * log_factor)))
    });
    let mut sum = 0.0;
    for a in &rows[0] {
        for b in &rows[1] {
            for c in &rows[2] {
                sum += a.0 * b.0 * c.0 * (a.1 + b.1 + c.1).exp().min(1.0);
            }
        }
    }
    sum
}

#[test]
fn thinning_balances_every_move_exactly_and_nothing_less_does() {
    let mut rng = Stream::new(1, 0);
    for _ in 0..20 {
        let limits = [(); 3].map(|()| 0.1 + 3.0 * rng.uniform());
        let changes = limits.map(|limit| limit * (1.98 * rng.uniform() - 0.99));
        let imbalance = |rule| {
            let ratio = acceptance(rule, changes, limits)
                / acceptance(rule, changes.map(|change| -change), limits);
            (ratio.ln() + changes.iter().sum::<f64>()).abs()
        };
        assert!(imbalance(thin) < 1e-11, "{changes:?} within {limits:?}");
        // Where all rows change the same way, one direction is always accepted, and nothing needs thinning.
        let is_mixed = changes.iter().any(|change| change * changes[0] < 0.0);
        assert_eq!(imbalance(keep_all) > 1e-6, is_mixed, "{changes:?}");
    }
}

const ROWS: usize = 400;
const EVENTS: usize = 9;
/// The third derivative of a term that even rows add and odd rows take away, so that remainders have both signs.
const TWIST: f64 = 0.25;

/// A logistic intercept with few events, under a Laplace prior whose kink is far from the mode.
fn rare() -> impl Potential {
    RowSum::new(
        1,
        ROWS,
        |theta, gradient| {
            gradient[0] += (theta[0] + 3.0) / (theta[0] + 3.0).hypot(0.1);
            (theta[0] + 3.0).hypot(0.1)
        },
        |theta, row, weight, gradient| {
            let (y, odds) = (f64::from(row < EVENTS), theta[0].exp());
            let (twist, x) = ([TWIST, -TWIST][row % 2], theta[0] + 3.7);
            gradient[0] += weight * (odds / (1.0 + odds) - y + twist * x * x / 2.0);
            (1.0 + odds).ln() - y * theta[0] + twist * x.powi(3) / 6.0
        },
    )
}

fn true_bound(ball: &Ball<'_>, _: usize) -> f64 {
    let spread = ball.spread(&[1.0]);
    let logistic = (ball.centre[0] + ball.radius * spread)
        .exp()
        .min(3.0_f64.sqrt() / 18.0);
    (logistic + TWIST) * spread.powi(3)
}

/// How many Monte Carlo standard errors the mean and the sd are from quadrature's, at most.
fn errors_off(rule: Rule) -> f64 {
    let model = rare();
    let laplace = Laplace::find(&model, &[0.0]).unwrap();
    let mut target = Subsampled::new(&model, &laplace, &true_bound).unwrap();
    target.thinning.rule = rule;
    let settings = Settings::new(1).warmup(20).draws(150_000).thin(10);
    let draws = mc_core::sample(
        &target,
        Subsample::default(),
        laplace.start(),
        settings.chains(10),
    )
    .unwrap();
    assert!(
        target.heavy_rows().is_empty()
            && draws.facts.sampling.rows < ROWS as u64 / 40 * draws.facts.sampling.steps
    );
    let density =
        |x: f64| (EVENTS as f64 * x - ROWS as f64 * x.exp().ln_1p() - (x + 3.0).hypot(0.1)).exp();
    let moment = |power| {
        (-12_000..0)
            .map(|k| f64::from(k) / 1000.0)
            .map(|x| x.powi(power) * density(x))
            .sum::<f64>()
    };
    let mean = moment(1) / moment(0);
    let sd = (moment(2) / moment(0) - mean * mean).sqrt();
    let row = &diagnostics::summarize(&draws).parameters[0];
    assert!(row.ess_bulk.unwrap() > 1e6, "{row:?}");
    let off = |found: Option<f64>, exact: f64, error: Option<f64>| {
        (found.unwrap() - exact).abs() / error.unwrap()
    };
    off(row.mean, mean, row.mcse_mean).max(off(row.sd, sd, row.mcse_sd))
}

#[test]
fn a_skewed_posterior_matches_quadrature_at_an_ess_of_a_million() {
    assert!(errors_off(thin) < 4.0);
}

#[test]
fn it_does_not_without_the_thinning() {
    let off = errors_off(keep_all);
    assert!(off > 8.0, "{off}");
}

#[test]
fn a_bound_that_is_too_low_is_an_error_that_names_its_row() {
    let model = rare();
    let laplace = Laplace::find(&model, &[0.0]).unwrap();
    for share in [0.0, 0.01] {
        let bounds = |ball: &Ball<'_>, row: usize| {
            true_bound(ball, row) * if row == 77 { share } else { 1.0 }
        };
        let error = Subsampled::new(&model, &laplace, &bounds).err().unwrap();
        assert!(error.to_string().starts_with("row 78 departs"), "{error}");
    }
}
