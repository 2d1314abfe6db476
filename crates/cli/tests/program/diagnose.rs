use mc_core::Stream;
use serde_json::{Value, json};

use crate::{Folder, json};

impl Folder {
    pub(crate) fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Normal draws of this `sd` in `x.csv`, the first `transient` of them far out, and the
    /// standard normal's scores at them in `s.csv`.
    fn normal(sd: f64, transient: usize) -> Self {
        let (folder, mut rng) = (Self::new(), Stream::new(1, 0));
        let draw = |i: usize| sd * rng.normal() + if i < transient { 30.0 } else { 0.0 };
        let draws: Vec<f64> = (0..2000).map(draw).collect();
        for (name, sign) in [("x.csv", 1.0), ("s.csv", -1.0)] {
            let rows: String = draws.iter().map(|x| format!("{}\n", sign * x)).collect();
            folder.write(name, &format!("x\n{rows}"));
        }
        folder
    }
}

fn has(result: &Value, kind: &str) -> bool {
    let problems = result["verdict"]["problems"].as_array().unwrap();
    problems.iter().any(|problem| problem["kind"] == kind)
}

#[test]
fn scores_reveal_a_bias_that_rhat_cannot() {
    let wide = Folder::normal(1.3, 0);
    wide.run("diagnose x.csv").code(0);
    assert!(has(
        &json(wide.run("diagnose x.csv --json --scores s.csv").code(3)),
        "bias"
    ));
    Folder::normal(1.0, 0)
        .run("diagnose x.csv --scores s.csv")
        .code(0);
}

#[test]
fn burn_in_drops_scores_too_and_rows_count_the_input() {
    let folder = Folder::normal(1.0, 200);
    assert!(has(
        &json(folder.run("diagnose x.csv --json").code(3)),
        "burn_in"
    ));
    let line = "diagnose x.csv --json --burn-in auto --thin-to 30 --scores s.csv";
    let result = json(folder.run(line).code(0));
    let burn_in = result["burn_in"].as_u64().unwrap();
    assert!((200..400).contains(&burn_in) && result["draws"] == 2000 - burn_in);
    let rows = result["thinned_rows"].as_array().unwrap();
    assert!(rows.len() == 30 && rows.iter().all(|row| row.as_u64() >= Some(burn_in)));
    folder.run("diagnose x.csv --burn-in 2000").code(1);
    folder.run("diagnose x.csv --thin-to 3").code(2);
}

#[test]
fn a_run_folder_gives_the_fits_figures_and_keeps_its_problems() {
    let folder = Folder::new();
    let mut fit = json(folder.fit("t.csv --seed 1 --out run --json").code(0));
    let again = json(folder.run("diagnose run --json").code(0));
    assert_eq!(again["parameters"][1], fit["parameters"][1]);
    assert_eq!(again["parameters"][2]["name"], "lp__");

    fit["bias"] = json!({"mean": [], "mean_error": [], "sd": [], "sd_error": [], "unstable": true, "tolerance": 0.1, "chains": 4});
    fit["verdict"]["problems"] = json!([{"kind": "non_finite", "message": "", "parameters": []}]);
    folder.write("run/summary.json", &fit.to_string());
    for input in ["run", "run/chain-1.csv run/chain-2.csv"] {
        let result = json(folder.run(&format!("diagnose {input} --json")).code(3));
        assert!(has(&result, "bias") && has(&result, "non_finite"));
    }
}

#[test]
fn a_report_replaces_only_a_report() {
    let folder = Folder::normal(1.0, 0);
    let before = folder.read("x.csv");
    folder.run("diagnose x.csv --report ./x.csv").code(1);
    assert_eq!(folder.read("x.csv"), before);
    for _ in 0..2 {
        folder
            .run("diagnose x.csv --report r.html --scores s.csv")
            .code(0);
    }
    assert!(folder.read("r.html").contains("<svg"));
}

#[test]
fn scores_give_a_verdict_despite_constants_and_length() {
    for (count, key) in [(2000, "ksd_p_value"), (100_001, "polynomial_p_value")] {
        for (sd, code) in [(1.0, 0), (1.3, 3)] {
            let (folder, mut rng) = (Folder::new(), Stream::new(1, 0));
            let draws: Vec<f64> = (0..count).map(|_| sd * rng.normal()).collect();
            for (name, sign) in [("x.csv", 1.0), ("s.csv", -1.0)] {
                let rows: String = draws.iter().map(|x| format!("7,{}\n", sign * x)).collect();
                folder.write(name, &format!("c,x\n{rows}"));
            }
            let result = json(
                folder
                    .run("diagnose x.csv --json --scores s.csv")
                    .code(code),
            );
            assert!(result[key].is_f64() && result["stein_notes"][0].is_string());
            assert_eq!(has(&result, "bias"), code == 3);
        }
    }
}

#[test]
fn a_copy_of_a_chain_is_no_second_chain() {
    let folder = Folder::normal(1.0, 0);
    folder.write("copy.csv", &folder.read("x.csv"));
    let result = json(folder.run("diagnose x.csv copy.csv --json").code(3));
    assert!(has(&result, "duplicate_chains"));
    folder.run("diagnose x.csv s.csv").code(0);
}

#[test]
fn a_fit_reaches_the_ess_asked_for_and_writes_its_report() {
    let folder = Folder::new();
    let line = "t.csv --sampler rwm --seed 1 --ess 3000 --out run --json";
    let fit = json(folder.fit(line).code(0));
    let rows = fit["parameters"].as_array().unwrap().iter();
    let sizes = rows.map(|row| row["ess_bulk"].as_f64().unwrap());
    assert!((3000.0..6000.0).contains(&sizes.fold(f64::INFINITY, f64::min)));
    let page = folder.read("run/report.html");
    assert!(page.contains("Nothing speaks against") && page.contains("<h3>V2</h3>"));
}
