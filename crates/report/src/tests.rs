use diagnostics::{Draws, summarize};
use mc_core::Stream;
use ndarray::{Array2, Array3};

use super::{Page, chart::decimate, scale::Scale};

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
