use diagnostics::{Draws, summarize};
use mc_core::Stream;
use ndarray::{Array2, Array3};

use super::{Check, Form, Page, chart::decimate, scale::Scale};

fn report(draws: &Draws, burn_in: usize) -> String {
    let summary = summarize(&draws.skip(burn_in));
    let page = Page {
        title: "<i>run",
        facts: vec![("<i>".into(), "<i>".into())],
        draws,
        burn_in,
        summary: &summary,
        notes: vec!["<i>".into()],
        ksd_trace: Some(&[2.0, 0.0, f64::NAN, 0.5]),
        checks: &[],
        details: &[],
    };
    page.render().unwrap()
}

#[test]
fn awkward_parameters_get_a_picture_or_a_reason_and_names_stay_text() {
    let mut rng = Stream::new(1, 0);
    let names = (0..8).map(|column| format!("\"><i>{column}"));
    for length in [0, 1, 2, 5, 300] {
        let chains = [length, 2 * length].map(|length| {
            Array2::from_shape_fn((length, 8), |(_, column)| {
                let z = rng.normal();
                [
                    3.0,
                    z.round(),
                    z.ln(),
                    z * 1e-300,
                    z * 1e-323,
                    1e15 + z,
                    z.signum() * f64::MAX,
                    f64::MAX,
                ][column]
            })
        });
        let draws = Draws::new(names.clone(), chains.into()).unwrap();
        for burn_in in [0, 3, 1000] {
            let html = report(&draws, burn_in);
            assert!(!html.contains("<i>") && html.contains("&quot;&gt;&lt;i&gt;7"));
            assert_eq!(html.matches("<figure>").count(), 8 * 4 + 1);
            assert_eq!(html.contains("class=\"shade\""), burn_in > 0);
            let mut charts = html
                .split("<svg")
                .skip(1)
                .filter_map(|rest| rest.split("</svg>").next());
            assert!(charts.all(|svg| !svg.contains("NaN") && !svg.contains("inf")));
            if (length, burn_in) == (300, 0) {
                assert!(html.contains("No plot: constant") && html.contains("No plot: not finite"));
            }
        }
    }
}

#[test]
fn the_worst_parameter_and_chain_lead_a_page_of_bounded_size() {
    let mut rng = Stream::new(2, 0);
    let values = Array3::from_shape_fn((100, 100, 200), |(chain, _, column)| {
        if (chain, column) == (76, 150) {
            9.0
        } else {
            rng.normal()
        }
    });
    let html = report(&Draws::from_array(values.view()).unwrap(), 0);
    let sections: Vec<_> = html.split("class=\"parameter\"").skip(1).collect();
    assert!(sections[0].starts_with(" id=\"p150\"") && sections[0].contains("chain 77"));
    assert_eq!(
        (sections.len(), html.matches("<tr><td>").count()),
        (40, 200)
    );
    assert!(html.len() < 2_500_000);
}

#[test]
fn decimation_keeps_a_single_excursion() {
    let points = decimate(1_000_000, |draw| f64::from(draw == 654_320));
    assert!(points.len() <= 240 && points.contains(&(654_321.0, 1.0)));
}

#[test]
fn ticks_far_from_zero_count_from_an_origin() {
    let (ticks, origin) = Scale::linear([1e9 - 0.5, 1e9 + 3.5]).ticks();
    assert_eq!(origin.as_deref(), Some("1000000000"));
    assert_eq!(ticks[3], (1e9 + 3.0, "+3".into()));
}

#[test]
fn a_right_model_is_seldom_called_miscalibrated_and_a_wrong_one_always() {
    let mut rng = Stream::new(3, 0);
    let mut alarms = |is_binary: bool, stretch: f64| {
        let trial = |_: &usize| {
            let eta: Vec<f64> = (0..300).map(|_| 1.5 * rng.normal()).collect();
            let chance = |eta: f64| mc_core::special::logistic(eta);
            let mut draw = |row: usize, stretch: f64| match is_binary {
                true => f64::from(rng.uniform() < chance(eta[row] / stretch)),
                false => eta[row] + stretch * rng.normal(),
            };
            let y: Vec<f64> = (0..300).map(|row| draw(row, stretch)).collect();
            let replicates = Array2::from_shape_fn((300, 100), |(row, _)| draw(row, 1.0));
            let fits = Array2::from_shape_fn((300, 100), |(row, _)| {
                chance((2.0 * y[row] - 1.0) * eta[row]).ln()
            });
            let form = if is_binary {
                Form::Classes(vec!["no".into(), "yes".into()])
            } else {
                Form::Numbers
            };
            !Check::new("y", form, y, replicates.view(), fits.view())
                .unwrap()
                .is_calibrated()
        };
        (0..if stretch == 1.0 { 150 } else { 10 })
            .filter(trial)
            .count()
    };
    for is_binary in [false, true] {
        let false_alarms = alarms(is_binary, 1.0);
        assert!(false_alarms <= 8, "{false_alarms} for {is_binary}");
        assert_eq!(alarms(is_binary, 4.0), 10);
    }
}

#[test]
fn awkward_data_get_their_checks_and_divergences_their_pairs() {
    let mut rng = Stream::new(4, 0);
    let values = Array3::from_shape_fn((2, 200, 3), |_| rng.normal());
    let draws = Draws::from_array(values.view()).unwrap();
    let flags = draws.chains().iter().map(|chain| {
        chain
            .column(2)
            .mapv(|x| f64::from(x < -1.5))
            .insert_axis(ndarray::Axis(1))
    });
    let draws = draws
        .clone()
        .with_statistics(["divergent__"], flags.collect())
        .unwrap();
    let summary = summarize(&draws);
    let mut checks = Vec::new();
    for (rows, size) in [
        (1, 0.0),
        (2, 1e15),
        (50, 0.0),
        (50, 3.0),
        (50, 1e300),
        (50, f64::INFINITY),
        (50, f64::NAN),
    ] {
        let y = Vec::from_iter((0..rows).map(|row| (row % 2) as f64));
        let new = Array2::from_shape_fn((rows, 7), |_| (size * rng.uniform()).round());
        let classes = Form::Classes(vec!["<i>".into(), "é".repeat(50)]);
        for form in [
            Form::Numbers,
            Form::Counts,
            classes,
            Form::Censored(vec![true; rows]),
        ] {
            checks.push(Check::new("<i>", form, y.clone(), new.view(), (-&new).view()).unwrap());
        }
    }
    let mut page = Page::new("", &draws, &summary);
    page.checks = &checks;
    let html = page.render().unwrap();
    assert!(
        !html.contains("<i>")
            && !html.contains("NaN")
            && html.matches("Calibration: share seen").count() == 2 * 28
    );
    let pairs = html.split("Where trajectories diverged").nth(1).unwrap();
    assert!(
        pairs
            .split("<figcaption>")
            .nth(1)
            .unwrap()
            .starts_with("x[3] against")
    );
}
