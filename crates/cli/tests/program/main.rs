//! The program, run as a user runs it.

mod compare;
mod convert;
mod diagnose;
mod files;
mod fit;
mod markov;
mod pagerank;
mod predict;
mod resume;

use assert_cmd::{Command, assert::Assert};
use ndarray::Array2;
use serde_json::Value;
use tempfile::TempDir;

/// A folder with one table as `t.csv` and `t.npy`, and a faulty `text.csv`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let values = Array2::from_shape_fn((200, 2), |(i, j)| {
            [f64::from(i * 7 % 13 < 3 + i % 5), (i % 5) as f64][j]
        });
        let rows: String = values
            .outer_iter()
            .map(|row| format!("{},{}\n", row[0], row[1]))
            .collect();
        std::fs::write(folder.path().join("t.csv"), format!("V1,V2\n{rows}")).unwrap();
        std::fs::write(folder.path().join("text.csv"), "V1,V2\n0,1\n1,oops\n0,3\n").unwrap();
        ndarray_npy::write_npy(folder.path().join("t.npy"), &values).unwrap();
        Self(folder)
    }

    fn run(&self, line: &str) -> Assert {
        Command::new(env!("CARGO_BIN_EXE_ergodic"))
            .current_dir(&self.0)
            .args(line.split_whitespace())
            .assert()
    }

    fn fit(&self, rest: &str) -> Assert {
        self.run(&format!("fit --family logistic --response V1 {rest}"))
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn json(run: Assert) -> Value {
    serde_json::from_slice(&run.get_output().stdout).unwrap()
}

#[test]
fn the_demo_recovers_its_truth() {
    let demo = json(Folder::new().run("demo --seed 1 --json").code(0));
    assert_eq!(demo["rows"], 100_000);
    for j in 0..11 {
        let number = |key: &str| demo["parameters"][j][key].as_f64().unwrap();
        assert!((number("mean") - demo["truth"][j].as_f64().unwrap()).abs() < 4.0 * number("sd"));
    }
}
