//! Interrupted runs, and folders that an earlier version wrote.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Folder, json};

/// A folder with a copy of the stored run `name` as `run`, and its table.
fn stored(name: &str) -> Folder {
    let (folder, fixtures) = (
        Folder::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/version-1"),
    );
    fs::create_dir(folder.0.path().join("run")).unwrap();
    for file in fs::read_dir(fixtures.join(name))
        .unwrap()
        .map(Result::unwrap)
    {
        fs::copy(
            file.path(),
            folder.0.path().join("run").join(file.file_name()),
        )
        .unwrap();
    }
    fs::copy(
        fixtures.join("table.csv"),
        folder.0.path().join("table.csv"),
    )
    .unwrap();
    folder
}

fn rows(chain: &str) -> Vec<&str> {
    chain
        .lines()
        .filter(|line| !line.starts_with('#'))
        .collect()
}

fn refusal(folder: &Folder, line: &str) -> String {
    String::from_utf8_lossy(&folder.run(line).code(1).get_output().stderr).into()
}

#[test]
fn version_1_folders_open_whole() {
    for sampler in ["nuts", "sg"] {
        let folder = stored(sampler);
        let before = folder.read("run/chain-1.csv");
        assert_eq!(
            json(folder.run("resume run --table table.csv --json"))["draws"],
            1500
        );
        // The disk filled up in the middle of the last line.
        let (kept, after) = (rows(&before), folder.read("run/chain-1.csv"));
        // The header now has Stan's names, and columns are filled in for the statistics that `sg` lacks.
        let (kept, after) = (&kept[1..kept.len() - 1], &rows(&after)[1..]);
        assert!(kept.len() > 100 && after.len() == 1500);
        for (old, new) in kept.iter().zip(after) {
            assert_eq!(
                new.trim_start_matches("nan,").replace(",0,0,nan,", ","),
                *old
            );
        }
    }
    let folder = stored("finished");
    assert_eq!(json(folder.run("diagnose run --json"))["draws"], 40);
    assert_eq!(
        json(folder.run("predict run table.csv --json"))["predictions"]
            .as_array()
            .unwrap()
            .len(),
        120
    );
    assert_eq!(json(folder.run("resume run --json"))["seed"], 1);
}

#[test]
fn an_unfinished_version_1_run_keeps_the_priors_that_it_began_with() {
    let folder = stored("nuts");
    let resumed = json(folder.run("resume run --table table.csv --json"));
    assert!(
        resumed["notes"]
            .to_string()
            .contains("every coefficient of the standardised predictors")
    );
    let record: serde_json::Value = serde_json::from_str(&folder.read("run/run.json")).unwrap();
    assert_eq!(record["spec"]["default_priors"], "standardised");
    assert_eq!(record["fitted"]["fingerprint"], "f64ea0a5c907ea2b");
}

#[test]
fn a_cut_file_of_a_finished_run_is_named_as_damaged() {
    let folder = Folder::new();
    folder.fit("t.csv --seed 1 --out run").code(0);
    for name in ["summary.json", "chain-2.csv", "run.json"] {
        let whole = folder.read(&format!("run/{name}"));
        let end_of_line = whole[..whole.len() / 2].rfind('\n').unwrap() + 1;
        for length in [0, end_of_line, end_of_line + 3] {
            folder.write(&format!("run/{name}"), &whole[..length]);
            for line in ["resume run", "predict run t.csv"] {
                let message = refusal(&folder, line);
                assert!(
                    message.contains(name) && message.contains("damaged"),
                    "{message}"
                );
            }
        }
        folder.write(&format!("run/{name}"), &whole);
    }
}

#[test]
fn a_forced_fit_killed_before_it_saved_is_resumed_in_place_of_the_earlier_run() {
    let folder = Folder::new();
    folder.fit("t.csv --seed 1 --out run").code(0);
    folder.fit("t.csv --seed 2 --out other").code(0);
    folder.write("run/run.next.json", &folder.read("other/run.json"));
    assert_eq!(json(folder.run("resume run --json").code(0))["seed"], 2);
    for name in ["chain-1.csv", "run.json"] {
        assert!(folder.read(&format!("run/{name}")) == folder.read(&format!("other/{name}")));
    }
    assert!(!folder.0.path().join("run/run.next.json").exists());
}

#[test]
fn unfinished_stochastic_draws_do_not_pass() {
    let folder = Folder::new();
    folder.fit("t.csv --seed 1 --sampler sg --out run").code(0);
    fs::remove_file(folder.0.path().join("run/summary.json")).unwrap();
    let judged = json(folder.run("diagnose run --json").code(3));
    assert_eq!(judged["verdict"]["problems"][0]["kind"], "bias");
}

#[test]
fn changed_data_and_damaged_checkpoints_destroy_nothing() {
    let folder = stored("nuts");
    let path = folder.0.path().join("run/checkpoint.bin");
    let (good, chain) = (fs::read(&path).unwrap(), folder.read("run/chain-1.csv"));
    fs::write(
        folder.0.path().join("changed.csv"),
        folder.read("table.csv").replacen(",4,", ",5,", 1),
    )
    .unwrap();
    assert!(refusal(&folder, "resume run --table changed.csv").contains("has changed"));
    assert!(refusal(&folder, "resume run").contains("--table"));
    assert!(refusal(&folder, "predict run table.csv").contains("unfinished"));
    for (place, cause) in [(8, "version"), (good.len() / 2, "damaged")] {
        let mut bad = good.clone();
        bad[place] ^= 2;
        fs::write(&path, &bad).unwrap();
        assert!(refusal(&folder, "resume run --table table.csv").contains(cause));
        assert!(fs::read(&path).unwrap() == bad && folder.read("run/chain-1.csv") == chain);
    }
}

#[test]
#[cfg(unix)]
fn a_signalled_run_resumes_with_the_draws_of_an_unbroken_one() {
    let folder = Folder::new();
    for (sampler, signal) in [("nuts", "-TERM"), ("sg", "-INT"), ("rwm", "-KILL")] {
        let options = format!("t.csv --sampler {sampler} --seed 1 --chains 2 --draws 20000");
        folder
            .fit(&format!("{options} --out whole --force"))
            .code(0);
        let line = format!(
            "fit --family logistic --response V1 {options} --checkpoint-every 0 --out {sampler}"
        );
        let mut program = Command::new(env!("CARGO_BIN_EXE_ergodic"));
        let mut child = program
            .current_dir(&folder.0)
            .args(line.split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !folder.0.path().join(sampler).join("chain-2.csv").exists()
            && child.try_wait().unwrap().is_none()
        {
            std::thread::yield_now();
        }
        Command::new("sh")
            .arg("-c")
            .arg(format!("kill {signal} {}", child.id()))
            .status()
            .unwrap();
        assert!(
            !child.wait().unwrap().success(),
            "{sampler} was not interrupted"
        );
        let left = |name| folder.0.path().join(sampler).join(name).exists();
        assert!(left("checkpoint.bin") && !left("summary.json"));
        // Saving after every round would only slow the rest.
        let record = format!("{sampler}/run.json");
        folder.write(
            &record,
            &folder
                .read(&record)
                .replace("seconds\": 0.0", "seconds\": 5.0"),
        );
        folder.run(&format!("resume {sampler} --threads 1")).code(0);
        assert!(folder.read(&format!("{sampler}/chain-2.csv")) == folder.read("whole/chain-2.csv"));
    }
}

#[test]
fn a_finished_run_stays_until_the_forced_one_is_whole() {
    let folder = Folder::new();
    folder.fit("t.csv --seed 1 --out run").code(0);
    let saved =
        || ["run/summary.json", "run/chain-1.csv", "run/run.json"].map(|name| folder.read(name));
    let first = saved();
    let line = "fit t.csv --family logistic --response V1 --seed 2 --chains 2 --draws 20000 --checkpoint-every 0 --out run --force";
    let mut program = Command::new(env!("CARGO_BIN_EXE_ergodic"));
    let mut child = program
        .current_dir(&folder.0)
        .args(line.split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !folder.0.path().join("run/run.next/chain-2.csv").exists()
        && child.try_wait().unwrap().is_none()
    {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success() && saved() == first);
    folder.run("predict run t.csv").code(0);
    let record = folder.read("run/run.next/run.json");
    folder.write(
        "run/run.next/run.json",
        &record.replace("\"checkpoint_seconds\": 0.0", "\"checkpoint_seconds\": 5.0"),
    );
    assert_eq!(json(folder.run("resume run --json").code(0))["seed"], 2);
    assert!(
        ["run/run.next", "run/chain-3.csv"]
            .iter()
            .all(|name| !folder.0.path().join(name).exists())
    );
}
