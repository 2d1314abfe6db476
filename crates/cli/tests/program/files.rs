//! Files with two readings: each refusal names a flag, and that flag gives the clean file's result.

use std::path::Path;

use ndarray::{Array2, Array3, array};
use serde_json::Value;

use crate::{Folder, json};

impl Folder {
    /// The JSON result without what may differ between files, and all that was said on standard error.
    fn outcome(&self, line: &str) -> (Value, String) {
        let run = self.run(&format!("{line} --json"));
        let said = String::from_utf8_lossy(&run.get_output().stderr).into_owned();
        assert!(
            matches!(run.get_output().status.code(), Some(0 | 3)),
            "{line}: {said}"
        );
        let mut result = json(run);
        result
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "notes" && key != "seconds");
        (result, said)
    }

    fn complaint(&self, line: &str) -> String {
        String::from_utf8_lossy(&self.run(line).code(1).stdout("").get_output().stderr).into()
    }
}

const FIT: &str = "fit --family logistic --response y --seed 1 --draws 20 --chains 1";

#[test]
fn the_flag_in_a_refusal_gives_the_clean_result() {
    let folder = Folder::new();
    let sequence = "markov --input sequence";
    for (command, text, flags, clean) in [
        (
            FIT,
            "y,c\n0,NA\n1,US\n1,NA\n0,US\n",
            "--missing=",
            "y,c\n0,Namibia\n1,US\n1,Namibia\n0,US\n",
        ),
        (
            FIT,
            "y;x\n0;1.250\n1;2\n0;3\n",
            "--decimal comma",
            "y,x\n0,1250\n1,2\n0,3\n",
        ),
        (
            FIT,
            "x,y\n1,0\n#9,0\n2,1\n3,0\n",
            "--hash-lines comments",
            "x,y\n1,0\n2,1\n3,0\n",
        ),
        ("diagnose", "1,2\n3,5\n", "--no-header", "V1,V2\n1,2\n3,5\n"),
        (
            "pagerank",
            "0 1 1\n1 0 0\n0 1 0\n",
            "--input matrix",
            "1 2\n1 3\n2 1\n3 2\n",
        ),
        (
            "pagerank",
            "a b 1700000000\na c 1800000000\n",
            "--unweighted",
            "a b\na c\n",
        ),
        (
            "pagerank",
            "from,to,km\na,b,1\na,c,2\n",
            "--weights km",
            "a b 1\na c 2\n",
        ),
        (
            "pagerank",
            "source,target\n#a,b\nb,c\n",
            "--hash-lines rows",
            "\"#a\",b\nb,c\n",
        ),
        ("pagerank", "fan,idol\na,b\nb,c\n", "--header", "a,b\nb,c\n"),
        (
            sequence,
            "weather\nsun\nrain\nsun\n",
            "--header",
            "sun\nrain\nsun\n",
        ),
    ] {
        folder.write("odd", text);
        folder.write("clean", clean);
        let flag = flags.split([' ', '=']).next().unwrap();
        let complaint = folder.complaint(&format!("{command} odd"));
        assert!(complaint.contains(flag), "{complaint}");
        let (found, said) = folder.outcome(&format!("{command} odd {flags}"));
        assert_eq!(
            found,
            folder.outcome(&format!("{command} clean")).0,
            "{text}"
        );
        assert_eq!(
            said.lines()
                .filter(|line| line.starts_with("Read "))
                .count(),
            1,
            "{said}"
        );
    }
    for (command, text, flag) in [
        (
            "markov --input counts",
            &b"1,1,2\n1,1,2\n2,2,4\n"[..],
            "--no-totals",
        ),
        ("markov", b"a\nb\na\n", "--input sequence"),
        (FIT, b"y,\xe9\n0,1\n", "--encoding"),
        (FIT, b"-1 3:1 11:1\n+1 5:1\n", "--format libsvm"),
    ] {
        std::fs::write(folder.0.path().join("odd"), text).unwrap();
        assert!(
            folder.complaint(&format!("{command} odd")).contains(flag),
            "{flag}"
        );
    }
}

#[test]
fn a_panel_and_an_array_of_states_count_no_move_between_histories() {
    let folder = Folder::new();
    folder.write("wide", "0,1,1\n1,0,0\n");
    folder.write(
        "long",
        "id,time,state\n7,1,0\n7,2,1\n7,3,1\n8,1,1\n8,2,0\n8,3,0\n",
    );
    ndarray_npy::write_npy(
        folder.0.path().join("s.npy"),
        &array![0_i64, 1, 1, -1, 1, 0, 0],
    )
    .unwrap();
    let clean = folder.outcome("markov wide --input sequence").0;
    assert!(
        folder
            .complaint("markov long --input sequence")
            .contains("--input panel")
    );
    assert_eq!(
        folder
            .outcome("markov long --input panel --id id --at time --state state")
            .0,
        clean
    );
    assert!(
        folder
            .complaint("markov s.npy --input sequence")
            .contains("--missing")
    );
    assert_eq!(
        folder
            .outcome("markov s.npy --input sequence --missing -1")
            .0,
        clean
    );
    folder.run("markov long --input panel").code(2);
    folder.run("markov long --input sequence --id id").code(2);
}

#[test]
fn draws_that_come_first_in_an_array_need_their_axes() {
    let folder = Folder::new();
    let mut rng = mc_core::Stream::new(1, 0);
    let draws = Array3::from_shape_simple_fn((4, 200, 2), || rng.normal());
    ndarray_npy::write_npy(folder.0.path().join("arviz.npy"), &draws).unwrap();
    ndarray_npy::write_npy(
        folder.0.path().join("emcee.npy"),
        &draws.permuted_axes([1, 0, 2]),
    )
    .unwrap();
    assert!(
        folder
            .complaint("diagnose emcee.npy")
            .contains("--axes draw,chain")
    );
    assert_eq!(
        folder.outcome("diagnose emcee.npy --axes draw,chain").0,
        folder.outcome("diagnose arviz.npy").0
    );
}

#[test]
fn the_same_table_as_csv_and_as_parquet_gives_the_same_fit() {
    let folder = Folder::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../formats/tests/fixtures");
    for (from, to) in [
        ("table.csv", "t.csv"),
        ("polars-zstd.parquet", "t.parquet"),
        ("duckdb.parquet", "t.bin"),
    ] {
        std::fs::copy(fixtures.join(from), folder.0.path().join(to)).unwrap();
    }
    let fit = |table| {
        folder
            .outcome(&format!(
                "{FIT} {table} --categorical code,id --drop-missing"
            ))
            .0
    };
    let expected = fit("t.csv");
    assert_eq!(expected["parameters"].as_array().unwrap().len(), 12);
    assert_eq!(fit("t.parquet"), expected);
    assert_eq!(fit("t.bin --format parquet"), expected);
}

#[test]
fn a_run_remembers_its_marks_of_a_missing_cell() {
    let folder = Folder::new();
    folder.write("c.csv", "y,c\n0,NA\n1,US\n1,NA\n0,US\n");
    folder.outcome(&format!("{FIT} c.csv --missing null --out run"));
    let (result, said) = folder.outcome("predict run c.csv --format csv");
    assert!(
        result["predictions"][0].is_object()
            && said.contains("categories: c (2 levels); left out: y")
    );
}

#[test]
fn a_matrix_that_is_rewritten_during_a_fit_gives_no_result() {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::process::{Command, Stdio};

    let folder = Folder::new();
    let path = folder.0.path().join("t.npy");
    let mut fit = Command::new(env!("CARGO_BIN_EXE_ergodic"))
        .current_dir(&folder.0)
        .args("fit t.npy --family logistic --response V1 --test - --seed 1 --out run".split(' '))
        .arg("--no-header")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The held-out rows are read after the matrix is mapped, and these are more than a pipe holds.
    let mut held_out = fit.stdin.take().unwrap();
    held_out
        .write_all(format!("0,1\n{}", "\n".repeat(2 << 20)).as_bytes())
        .unwrap();
    ndarray_npy::write_npy(&path, &Array2::<f64>::ones((300, 2))).unwrap();
    drop(held_out);
    let said = BufReader::new(fit.stderr.take().unwrap())
        .lines()
        .last()
        .unwrap()
        .unwrap();
    assert!(said.contains("t.npy changed"), "{said}");
    assert_eq!(fit.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    assert_eq!(fit.wait().unwrap().code(), Some(1));
    assert!(!folder.0.path().join("run/summary.json").exists());
}

#[test]
fn the_program_adds_the_flag_to_a_refusal_of_the_model() {
    let folder = Folder::new();
    let ids: String = (0..25).map(|k| format!("{k},id{k}\n")).collect();
    for (rows, flags, named) in [
        ("0,1\n1,2\n2,3\n", "logistic", "--family"),
        ("0.5,1\n1,2\n2,3\n", "softmax", "--family linear"),
        ("0.2,1\n0.6,2\n", "logistic", "--family binomial"),
        ("0,1\n1,<2\n2,3\n", "linear", "--categorical"),
        ("0,AA\n1,Aa\n2,aa\n", "linear", "--categorical"),
        ("0,1\n1,2\n", "linear --categorical y", "--categorical"),
        ("0.5,1\n1,2\n", "poisson", "--exposure"),
        ("0,1\n1,2\n", "linear --exposure x", "--exposure"),
        ("0,1\n1,NA\n2,3\n", "linear", "--drop-missing"),
        ("0,a\n1,NA\n2,b\n", "linear", "--missing"),
        (
            "0,a\n1,NA\n2,b\n1,a\n5,b\n",
            "linear --drop-missing",
            "--missing",
        ),
        (&ids, "linear", "--exclude"),
    ] {
        std::fs::write(folder.0.path().join("m.csv"), format!("y,x\n{rows}")).unwrap();
        let run = folder.run(&format!("fit m.csv --response y --seed 1 --family {flags}"));
        let said = String::from_utf8_lossy(&run.get_output().stderr);
        assert!(said.contains(named), "{flags}: {said}");
    }
}
