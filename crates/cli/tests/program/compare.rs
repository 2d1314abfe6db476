//! `ergodic compare`.

use super::{Folder, json};

fn refusal(folder: &Folder, line: &str) -> String {
    String::from_utf8_lossy(&folder.run(line).code(1).get_output().stderr).into_owned()
}

/// Counts with a clump of zeros and one far out, in the file's fourth line. The first row lacks x, and the second z.
fn counts(folder: &Folder) {
    let row = |i: usize| {
        let y = if i == 2 {
            150
        } else {
            (i * 7 % 11).saturating_sub(4).pow(2)
        };
        let [x, z] = [0, 1].map(|gap| {
            if i == gap {
                String::new()
            } else {
                (i % (3 + gap)).to_string()
            }
        });
        format!("{y},{x},{z},{}\n", i % 6)
    };
    let rows: String = (0..80).map(row).collect();
    std::fs::write(
        folder.0.path().join("counts.csv"),
        format!("y,x,z,other\n{rows}"),
    )
    .unwrap();
}

fn fit(folder: &Folder, family: &str, formula: &str, run: &str) {
    folder.run(&format!(
        "fit counts.csv --family {family} --formula {formula} --drop-missing --seed 1 --out {run}"
    ));
}

#[test]
fn it_ranks_runs_names_influential_lines_and_does_not_depend_on_threads() {
    let folder = Folder::new();
    counts(&folder);
    fit(&folder, "poisson", "y~x", "poisson");
    fit(&folder, "negative-binomial", "y~x", "nb");
    let found = json(
        folder
            .run("compare poisson nb --evidence --json --threads 1")
            .code(0),
    );
    assert_eq!(
        found,
        json(folder.run("compare poisson nb --evidence --json --threads 3"))
    );
    let number = |model: usize, key: &str| found["models"][model][key].as_f64().unwrap();
    assert_eq!(
        (
            found["models"][0]["run"].as_str(),
            found["verdict"]["ok"].as_bool()
        ),
        (Some("nb"), Some(true))
    );
    assert!((number(1, "elpd_loo") - number(0, "elpd_loo") - number(1, "difference")).abs() < 1e-9);
    assert!(
        number(1, "difference") < -2.0 * number(1, "difference_error") && number(0, "weight") > 0.7
    );
    assert!(
        number(1, "p_loo") > number(0, "p_loo")
            && number(1, "elpd_error") > 0.0
            && number(1, "unreliable_rows") == 0.0
    );
    assert!(
        number(0, "log_evidence") > number(1, "log_evidence") + 100.0
            && number(0, "log_evidence_error") < 0.05
    );
    let text = String::from_utf8_lossy(
        &folder
            .run("compare nb poisson --evidence")
            .get_output()
            .stdout,
    )
    .into_owned();
    assert!(
        text.contains("nb predicts best")
            && text.contains("line 4 (k = ")
            && text.contains("default priors"),
        "{text}"
    );
    assert!(
        folder
            .read("poisson/report.html")
            .contains("are not calibrated")
    );
}

#[test]
fn other_rows_another_response_and_a_changed_table_are_refused() {
    let folder = Folder::new();
    counts(&folder);
    for (formula, run) in [
        ("y~x", "x"),
        ("y~z", "z"),
        ("y~1", "all"),
        ("other~1", "other"),
    ] {
        fit(&folder, "negative-binomial", formula, run);
    }
    assert!(refusal(&folder, "compare x all").contains("79 and 80 rows"));
    assert!(refusal(&folder, "compare x z").contains("dropped different rows"));
    assert!(refusal(&folder, "compare all other").contains("\"y\" and the other \"other\""));
    assert!(refusal(&folder, "compare all nowhere").contains("nowhere"));

    let path = |name| folder.0.path().join(name);
    std::fs::rename(path("counts.csv"), path("moved.csv")).unwrap();
    assert!(refusal(&folder, "compare all").contains("--table"));
    folder.run("compare all --table moved.csv").code(0);
    std::fs::write(
        path("counts.csv"),
        folder.read("moved.csv").replace("150", "15"),
    )
    .unwrap();
    assert!(refusal(&folder, "compare all").contains("counts.csv"));
}
