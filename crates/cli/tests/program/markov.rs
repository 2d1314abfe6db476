//! `ergodic markov`, against closed forms.

use assert_cmd::assert::Assert;
use serde_json::{Value, json};

use crate::{Folder, json};

const WEATHER: &str = "from,sun,rain\nsun,0.9,0.1\nrain,0.5,0.5\n";
const BANNER: &str = "%%MatrixMarket matrix coordinate real general\n";

fn run(text: &str, flags: &str) -> Assert {
    let folder = Folder::new();
    std::fs::write(folder.0.path().join("chain"), text).unwrap();
    folder.run(&format!("markov chain --json {flags}"))
}

fn assert_near(found: &Value, expected: &[f64]) {
    let found: Vec<f64> = serde_json::from_value(found.clone()).unwrap();
    let near = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-13;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(near),
        "{found:?}"
    );
}

#[test]
fn every_spelling_of_the_weather_has_its_law() {
    let market = format!("{BANNER}2 2 4\n1 1 .9\n1 2 .1\n2 1 .5\n2 2 .5\n");
    for (text, flags) in [
        (WEATHER, ""),
        (WEATHER, "--method eigen"),
        (WEATHER, "--method gth"),
        (&market, ""),
        ("90,10\n50.05,50.05\n", ""),
        (".9,.5\n.1,.5\n", "--by-column"),
        ("to\\from,a,b\na,9,2\nb,1,2\n", "--input counts"),
        ("to\\from,a,b\na,.9,.5\nb,.1,.5\n", "--by-column"),
        ("9,1\n2,2\n", "--normalize"),
        ("9,1\n2,2\n", "--input counts"),
    ] {
        let found = json(run(text, flags).code(0));
        assert_near(&found["stationary"][0], &[5.0 / 6.0, 1.0 / 6.0]);
        assert_near(&json!([found["second_eigenvalue_modulus"]]), &[0.4]);
    }
    let found = json(run(WEATHER, "--from rain --steps 2 --to rain").code(0));
    assert_near(&found["distribution"], &[0.7, 0.3]);
    assert_near(&found["steps_to_target"], &[10.0, 0.0]);
}

#[test]
fn a_gambler_is_absorbed() {
    let found = json(run("1,0,0,0\n.5,0,.5,0\n0,.5,0,.5\n0,0,0,1\n", "").code(0));
    assert_eq!(
        found["classes"][1],
        json!({"states": ["2", "3"], "recurrent": false, "period": 2})
    );
    assert_eq!(
        found["stationary"],
        json!([[1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 1.0]])
    );
    assert_near(&found["absorption"]["2"], &[2.0 / 3.0, 1.0 / 3.0]);
    assert_near(&json!([found["steps_to_absorption"]["3"]]), &[2.0]);
}

#[test]
fn refusals_name_the_row_and_the_way_out() {
    let claimed = format!("{BANNER}9000000 9000000 1\n1 1 1\n");
    for (text, flags, words) in [
        (
            "a,.9,.1\nb,.5,.497\n",
            "",
            ["row \"b\" sums to 0.997", "--normalize"],
        ),
        ("a,.9,.5\nb,.1,.5\n", "", ["row \"a\"", "--by-column"]),
        ("9,1\n2,2\n", "", ["row \"1\"", "--input counts"]),
        (
            "a,1.1,-.1\nb,.5,.5\n",
            "--normalize",
            ["row \"a\"", "column \"b\""],
        ),
        (
            "a,9,1\nb,0,0\n",
            "--input counts",
            ["from \"b\"", "--absorbing"],
        ),
        (WEATHER, "--from fog --steps 1", ["\"fog\"", "sun, rain"]),
        (&claimed, "", ["9000000 states", "absorbing"]),
    ] {
        let message =
            String::from_utf8(run(text, flags).code(1).get_output().stderr.clone()).unwrap();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
    run(WEATHER, "--from sun").code(2);
    run(WEATHER, "--letters").code(2);
}

#[test]
fn a_sequence_gives_clopper_and_pearsons_intervals() {
    let found = json(run("b\na\nb\na\nb\n", "--input sequence").code(0));
    let first = &found["estimate"]["moves"][0];
    assert_eq!(
        (&first["from"], &first["count"]),
        (&json!("a"), &json!(2.0))
    );
    assert!((first["interval"][0].as_f64().unwrap() - 0.025_f64.sqrt()).abs() < 1e-7);
    let found = json(run("a,9,1\nb,0,0\n", "--input counts --absorbing b").code(0));
    assert_near(&json!([found["steps_to_absorption"]["a"]]), &[10.0]);
}

#[test]
fn too_many_laws_are_left_out_with_a_note() {
    let loops: String = (1..=20_000)
        .map(|state| format!("{state} {state} 1\n"))
        .collect();
    let found = json(run(&format!("{BANNER}20000 20000 20000\n{loops}"), "").code(0));
    assert!(found["stationary"].is_null());
    assert!(
        found["notes"][0]
            .as_str()
            .unwrap()
            .contains("stationary laws are left out")
    );
}

#[test]
fn the_report_has_three_plots_and_keeps_labels_as_text() {
    let folder = Folder::new();
    std::fs::write(folder.0.path().join("p.csv"), WEATHER.replace("sun", "<b>")).unwrap();
    folder.run("markov p.csv --report p.csv").code(1);
    folder.run("markov p.csv --report r.html").code(0);
    let page = folder.read("r.html");
    assert_eq!(
        (page.matches("<svg").count(), page.contains("<b>")),
        (3, false)
    );
}

#[test]
fn every_figure_from_counts_lies_in_an_interval_with_a_width() {
    let flags = "--input counts --to a --from b --steps 3";
    let found = json(run("a,30,0\nb,1,5\n", flags).code(0));
    for (figure, interval) in [
        ("/stationary/0/0", "/stationary/0"),
        ("/steps_to_absorption/b", "/steps_to_absorption/b"),
        ("/steps_to_target/1", "/steps_to_target/1"),
        ("/distribution/0", "/distribution/0"),
        ("/mixing_time", "/mixing_time"),
        ("/second_eigenvalue_modulus", "/second_eigenvalue_modulus"),
    ] {
        let value = found.pointer(figure).unwrap().as_f64().unwrap();
        let [low, high] = [0, 1].map(|end| {
            found["estimate"].pointer(interval).unwrap()[end]
                .as_f64()
                .unwrap()
        });
        assert!(
            low <= value && value <= high && high > low + 0.2,
            "{figure}: {low} to {high}"
        );
    }
    let flags = "--input counts --absorbing a --absorbing c";
    let found = json(run("a,30,0,0\nb,2,5,0\nc,0,0,0\n", flags).code(0));
    // That none of two exits led to c leaves it a large chance.
    assert!(found["estimate"]["absorption"]["b"][1][1].as_f64() > Some(0.5));
    run("a,30,1\nb,1,5\n", "--input counts --absorbing a").code(1);
}

#[test]
fn a_generator_runs_in_continuous_time() {
    let illness = "from,well,ill,dead\nwell,-0.3,0.3,0\nill,0,-2,2\ndead,0,0,0\n";
    let market = format!("{BANNER}3 3 2\n1 2 0.3\n2 3 2\n");
    let well = (-0.3_f64 * 1.5).exp();
    let ill = 0.3 / 1.7 * (well - (-3.0_f64).exp());
    for (text, flags) in [
        (illness, "--from well --to dead"),
        ("-.3,0,0\n.3,-2,0\n0,2,0\n", "--from 1 --to 3 --by-column"),
        (
            "-.3002,.3,0\n0,-2,2\n0,0,0\n",
            "--from 1 --to 3 --report page.html",
        ),
        (&market, "--from 1 --to 3 --normalize"),
    ] {
        let found = json(run(text, &format!("--input generator --time 1.5 {flags}")).code(0));
        assert_near(&found["distribution"], &[well, ill, 1.0 - well - ill]);
        assert_near(&found["time_to_target"], &[1.0 / 0.3 + 0.5, 0.5, 0.0]);
        assert_near(
            &json!([found["time_to_absorption"][found["states"][1].as_str().unwrap()]]),
            &[0.5],
        );
        assert!(found["distribution_error_bound"].as_f64().unwrap() < 1e-12);
        assert_near(&json!([found["relaxation"]["time"]]), &[1.0 / 0.3]);
    }
    for (text, flags, code, words) in [
        (illness, "", 1, "pass --input generator"),
        (
            WEATHER,
            "--input generator",
            1,
            "leave out --input generator",
        ),
        ("-1,2\n1,-2\n", "--input generator", 1, "pass --by-column"),
        (&market, "--input generator", 1, "pass --normalize"),
        ("1,-1\n0,0\n", "--input generator", 1, "off the diagonal"),
        (
            illness,
            "--input generator --from well --steps 2",
            2,
            "use --time",
        ),
        (WEATHER, "--from sun --time 2", 2, "--time needs"),
    ] {
        let refusal = run(text, flags).code(code);
        assert!(
            String::from_utf8_lossy(&refusal.get_output().stderr).contains(words),
            "{flags}"
        );
    }
}

#[test]
fn a_panel_with_memory_gets_a_note() {
    for (history, has_memory) in [("aabbaabbaa", true), ("aaababbbaa", false)] {
        let rows = (0..20).flat_map(|id| {
            history
                .chars()
                .enumerate()
                .map(move |(at, state)| format!("{id},{at},{state}\n"))
        });
        let text = format!("id,wave,job\n{}", rows.collect::<String>());
        let found = json(run(&text, "--input panel --id id --at wave --state job").code(0));
        assert_eq!(
            found["notes"].to_string().contains("one Markov chain"),
            has_memory
        );
        assert_eq!(found["estimate"]["second_order"]["degrees_of_freedom"], 2);
    }
}
