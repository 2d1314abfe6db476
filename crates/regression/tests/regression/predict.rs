//! Predictions from draws made by hand, against closed forms.

use formats::Table;
use mc_core::Draws;
use mc_core::special::normal_quantile;
use ndarray::Array2;
use regression::{Encoding, Family, Prediction, Regression, Spec};

const DRAWS: usize = 4000;

fn table(text: &str) -> Table {
    formats::read_table_from(text.as_bytes(), "t.csv", &Default::default()).unwrap()
}

/// The model of `text`, with the draws that `parameters` makes of a standard normal.
fn posterior(text: &str, spec: &Spec, parameters: impl Fn(f64) -> Vec<f64>) -> (Encoding, Draws) {
    let model = Regression::new(table(text), spec).unwrap();
    let values = Array2::from_shape_fn((DRAWS, model.names().len()), |(draw, j)| {
        parameters(normal_quantile((draw as f64 + 0.5) / DRAWS as f64))[j]
    });
    let draws = Draws::new(model.names().to_vec(), vec![values]).unwrap();
    (model.encoding().clone(), draws)
}

fn figures((encoding, draws): &(Encoding, Draws), text: &str) -> Vec<[f64; 5]> {
    let flat = |row| match row {
        Some(Prediction::Value {
            expected: e,
            observation: [low, high],
        }) => [e.mean, e.interval[0], e.interval[1], low, high],
        other => panic!("{other:?}"),
    };
    let rows = encoding.predict(draws, &table(text), false).unwrap();
    rows.into_iter().map(flat).collect()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let near = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(
        near && found.len() == expected.len(),
        "{found:?} is not {expected:?}"
    );
}

#[test]
fn linear_intervals_and_the_rmse_match_the_normal() {
    let text = "y,x,g\n1,1,a\n2,3,b\n4,2,a\n3,7,b\n9,5,a\n";
    let fit = posterior(text, &Spec::new(Family::Linear, "y"), |z| {
        vec![1.0 + 0.6 * z, 2.0, 10.0, 0.8]
    });
    let rows: String = (0..200).map(|x| format!("b,{x}\n")).collect();
    for (x, row) in figures(&fit, &format!("g,x\n{rows}"))
        .into_iter()
        .enumerate()
    {
        let row = row.map(|figure| figure - 11.0 - 2.0 * x as f64);
        assert_near(&row[..3], &[0.0, -0.6 * 1.6449, 0.6 * 1.6449], 1e-3);
        // One standard error of a quantile from independent simulations.
        assert_near(&row[3..], &[-1.6449, 1.6449], 0.033);
    }
    // The squared errors are 1 and 49: their mean is 25 ± 24.
    let score = fit
        .0
        .score(&fit.1, &table("y,x,g\n2,0,a\n8,0,a\n,0,a"), true)
        .unwrap();
    assert_near(
        &[score.value, score.standard_error.unwrap()],
        &[5.0, 2.4],
        1e-9,
    );
    assert_eq!((score.rows, score.dropped_rows), (2, 1));
    let unseen = fit
        .0
        .predict(&fit.1, &table("x,g\n1,a\n1,c"), false)
        .unwrap_err();
    assert!(
        unseen
            .to_string()
            .contains("line 3: column \"g\" has the level \"c\"")
    );
}

#[test]
fn counts_follow_their_exposure_and_dispersion() {
    let text = "y,t\n1,1\n2,3\n0,2\n";
    let spec = |family| Spec {
        exposure: Some("t".into()),
        ..Spec::new(family, "y")
    };
    let poisson = posterior(text, &spec(Family::Poisson), |_| vec![2_f64.ln()]);
    // Poisson(4) has F(0), F(1) = 0.018, 0.092.
    assert_near(
        &figures(&poisson, "t\n2")[0][..4],
        &[4.0, 4.0, 4.0, 1.0],
        1e-9,
    );
    // Poisson(1) has F(2), F(3) = 0.920, 0.981.
    assert_near(&figures(&poisson, "t\n0.5")[0][3..], &[0.0, 3.0], 0.0);
    // With a dispersion of 2, large counts are the mean times a chi-squared(4) / 4.
    let spread = posterior(text, &spec(Family::NegativeBinomial), |_| vec![0.0, 2.0]);
    assert_near(&figures(&spread, "t\n4e6")[0][3..4], &[0.711e6], 0.09e6);
    assert_near(&figures(&spread, "t\n4e6")[0][4..], &[9.488e6], 0.51e6);
    let overflow = poisson
        .0
        .predict(&poisson.1, &table("t\n1e308"), false)
        .unwrap_err();
    assert!(
        overflow
            .to_string()
            .contains("line 2: the prediction overflows")
    );
}

#[test]
fn the_log_loss_averages_probabilities_and_never_underflows() {
    let spec = Spec {
        weights: Some("w".into()),
        ..Spec::new(Family::Logistic, "y")
    };
    // At x = 0 the probability is 1/2 or 9/10.
    let fit = posterior("y,x,w\n0,1,1\n1,2,1\n0,3,1", &spec, |z| {
        vec![f64::from(z > 0.0) * 9_f64.ln(), 1.0]
    });
    assert_near(&figures(&fit, "x\n0")[0], &[0.7, 0.5, 0.9, 0.0, 1.0], 1e-12);
    let loss = |text| fit.0.score(&fit.1, &table(text), false).unwrap().value;
    assert_near(
        &[loss("y,x,w\n1,0,3\n0,0,1")],
        &[-0.75 * 0.7_f64.ln() - 0.25 * 0.3_f64.ln()],
        1e-12,
    );
    assert_near(&[loss("y,x,w\n1,-1000,1")], &[1000.0 - 5_f64.ln()], 1e-9);
}

#[test]
fn softmax_gives_each_class_its_probability() {
    let spec = Spec::new(Family::Softmax, "y");
    let (encoding, draws) = posterior("y,x\na,1\nb,2\nc,3\na,4", &spec, |_| {
        [2.0, 3.0, 3.0, 1.0].map(f64::ln).into()
    });
    let rows = encoding.predict(&draws, &table("x\n1\nNA"), true).unwrap();
    let [
        Some(Prediction::Classes {
            probabilities,
            likeliest: 1,
        }),
        None,
    ] = &rows[..]
    else {
        panic!("{rows:?}");
    };
    let means: Vec<_> = probabilities.iter().map(|each| each.mean).collect();
    assert_near(&means, &[0.1, 0.6, 0.3], 1e-12);
    let score = encoding.score(&draws, &table("x,y\n1,c"), false).unwrap();
    assert_near(&[score.value], &[-0.3_f64.ln()], 1e-12);
}

#[test]
fn a_mean_has_its_monte_carlo_error_or_is_withheld() {
    let model = Regression::new(
        table("y,x\n1,0\n2,1\n4,2\n"),
        &Spec::new(Family::Poisson, "y"),
    )
    .unwrap();
    // The slope is a standard normal chain with autocorrelation ½, so the mean at x is lognormal(x).
    let (mut rng, mut slope) = (mc_core::Stream::new(1, 0), 0.0);
    let next = |_| {
        slope = 0.5 * slope + 0.75_f64.sqrt() * rng.normal();
        [0.0, slope]
    };
    let values = Array2::from((0..DRAWS).map(next).collect::<Vec<_>>());
    let draws = Draws::new(model.names().to_vec(), vec![values]).unwrap();
    let rows = model
        .encoding()
        .predict(&draws, &table("x\n0.1\n5\n"), false)
        .unwrap();
    let [narrow, wide] = [0, 1].map(|row| match rows[row] {
        Some(Prediction::Value { expected, .. }) => expected,
        _ => unreachable!(),
    });
    let error = 0.1 * (3.0 / DRAWS as f64).sqrt();
    assert!(
        (narrow.mcse.unwrap() / error - 1.0).abs() < 0.25,
        "{narrow:?}"
    );
    assert!((narrow.mean - 0.005_f64.exp()).abs() < 4.0 * error);
    assert!(wide.mean.is_nan() && wide.mcse.is_none(), "{wide:?}");
    // An RMSE would rest on that mean.
    let metric = |text| {
        model
            .encoding()
            .score(&draws, &table(text), false)
            .unwrap()
            .metric
    };
    assert_eq!(
        [metric("y,x\n1,0.1\n"), metric("y,x\n1,0.1\n1,5\n")],
        [regression::Loss::Rmse, regression::Loss::LogLoss]
    );
    assert!((wide.interval[1].ln() / 5.0 - normal_quantile(0.95)).abs() < 0.15);
    let stored = serde_json::to_string(&wide).unwrap();
    assert!(
        serde_json::from_str::<regression::Expected>(&stored)
            .unwrap()
            .mean
            .is_nan()
    );
}
