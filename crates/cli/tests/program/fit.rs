use crate::{Folder, json};

#[test]
fn json_has_the_promised_keys() {
    let fit = json(Folder::new().fit("t.csv --seed 1 --json").code(0));
    for (parent, keys) in [
        (&fit, "sampler seed rows chains draws rows_visited"),
        (&fit["seconds"], "read warmup sampling"),
        (&fit["verdict"], "ok problems"),
        (
            &fit["parameters"][1],
            "name mean sd q5 q50 q95 mcse_mean ess_bulk ess_tail rhat note",
        ),
    ] {
        keys.split(' ')
            .for_each(|key| assert!(parent.get(key).is_some(), "{key}"));
    }
}

#[test]
fn format_and_threads_do_not_change_the_draws() {
    let folder = Folder::new();
    for sampler in ["nuts", "mala", "rwm", "sgld"] {
        let [first, rest @ ..] = ["t.csv --threads 1", "t.csv --threads 2", "t.npy"].map(|how| {
            folder
                .fit(&format!(
                    "{how} --sampler {sampler} --draws 1000 --seed 1 --out run --force"
                ))
                .code(0);
            folder.read("run/chain-4.csv")
        });
        assert!(first.lines().count() > 1000 && rest.iter().all(|other| *other == first));
    }
}

#[test]
fn a_run_is_replaced_only_by_a_forced_run_that_succeeds() {
    let folder = Folder::new();
    folder.fit("t.csv --seed 1 --out run").code(0);
    let saved = || ["run/summary.json", "run/chain-1.csv"].map(|name| folder.read(name));
    let first = saved();
    folder.fit("t.csv --seed 2 --out run").code(1);
    folder.fit("text.csv --out run --force").code(1);
    assert!(saved() == first);
    assert_eq!(json(folder.run("resume run --json"))["seed"], 1);
    folder
        .fit("t.csv --seed 2 --chains 3 --out run --force")
        .code(0);
    assert!(saved() != first && !folder.0.path().join("run/chain-4.csv").exists());
}

#[test]
fn bad_input_names_its_cause() {
    let folder = Folder::new();
    for (run, code, cause) in [
        (folder.fit("absent.csv"), 1, "absent.csv"),
        (folder.fit("t.csv --predictors age"), 1, "age"),
        (folder.fit("text.csv"), 1, "oops"),
        (
            folder.run("fit t.csv --family logistic --response V2"),
            1,
            "two values",
        ),
        (
            folder.fit("t.csv --sampler sgld --step-size 50"),
            1,
            "step size 50",
        ),
        (folder.fit("t.csv --draws 0"), 2, "--draws"),
        (
            folder.fit("t.csv --sampler rwm --batch-size 5"),
            2,
            "--batch-size",
        ),
    ] {
        let output = run.code(code).stdout("").get_output().clone();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_doubtful_run_is_printed_and_exits_with_3() {
    for (flags, kind) in [
        ("--sampler sgld --step-size 2", "bias"),
        ("--draws 30", "ess"),
    ] {
        let fit = json(
            Folder::new()
                .fit(&format!("t.csv --seed 1 --json {flags}"))
                .code(3),
        );
        let problems = fit["verdict"]["problems"].as_array().unwrap();
        assert!(
            problems.iter().any(|problem| problem["kind"] == kind),
            "{problems:?}"
        );
    }
}

#[test]
fn a_step_applies_in_the_coordinates_that_precondition_names() {
    let folder = Folder::new();
    let fit = |flags: &str| folder.fit(&format!("t.csv --seed 1 --json {flags}"));
    let dense = json(fit("").code(0));
    for sampler in ["nuts", "rwm", "sg"] {
        for kind in ["none", "diagonal", "dense"] {
            let other = json(fit(&format!("--sampler {sampler} --precondition {kind}")).code(0));
            let slope =
                |fit: &serde_json::Value, key: &str| fit["parameters"][1][key].as_f64().unwrap();
            assert!(
                (slope(&other, "mean") - slope(&dense, "mean")).abs() < 0.2 * slope(&dense, "sd")
            );
        }
    }
    // The steepest curvature is about 300 in the table's units and 1 when whitened, and SGLD needs h below 4 over it.
    fit("--sampler sgld --step-size 0.1 --precondition dense").code(0);
    fit("--sampler sgld --step-size 0.1 --precondition none").code(1);
    fit("--sampler sgld --step-size 0.0005 --precondition none").code(0);
}

#[test]
fn the_report_has_the_model_and_every_note_the_bias_and_the_score() {
    let folder = Folder::new();
    let line = |i: usize| {
        format!(
            "{},{}\n",
            u8::from([2, 4].contains(&(i % 6))),
            ["a", "b", "c"][i % 3]
        )
    };
    folder.write(
        "s.csv",
        &format!("V1,g\n1,\n{}", String::from_iter((0..60).map(line))),
    );
    let fit = json(
        folder.fit("s.csv --drop-missing --sampler sg --test s.csv --seed 1 --out run --json"),
    );
    let page = folder
        .read("run/report.html")
        .replace("&quot;", "\"")
        .replace("&#x27;", "'");
    let notes = fit["notes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|note| note.as_str().unwrap());
    for text in notes.chain([
        "Dropped 1 of 61",
        "Separation",
        "Prior: normal",
        "V1 ~ 1 + g",
        "Estimated bias",
        "Held-out log-loss",
    ]) {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn a_fit_goes_on_when_the_reader_of_its_log_leaves() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = std::process::Command::new(env!("CARGO_BIN_EXE_ergodic"))
        .current_dir(&folder.0)
        .args("fit t.csv --family logistic --response V1 --seed 1 --out run -v".split(' '))
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status();
    assert!(status.unwrap().success() && folder.0.path().join("run/summary.json").exists());
}

/// Only the system calls show this, so the test needs `strace`, and says so where it cannot run.
#[cfg(target_os = "linux")]
#[test]
#[allow(clippy::print_stderr)]
fn the_folder_is_synced_after_its_last_rename() {
    let folder = Folder::new();
    let traced = |program: &str, line: &str| {
        std::process::Command::new("strace")
            .current_dir(&folder.0)
            .args("-f -y -o calls -e trace=fsync,/^rename".split(' '))
            .arg(program)
            .args(line.split_whitespace())
            .output()
            .is_ok_and(|output| output.status.success())
    };
    if !traced("true", "") {
        return eprintln!("skipped: strace cannot run here");
    }
    let fit = "fit t.csv --family logistic --response V1 --seed 1 --out run";
    for line in [
        fit.into(),
        format!("{fit} --force"),
        "convert t.csv run/t.npy".into(),
    ] {
        assert!(traced(env!("CARGO_BIN_EXE_ergodic"), &line));
        let calls = folder.read("calls");
        let (_, after) = calls.rsplit_once("rename").unwrap();
        assert!(
            (after.lines()).any(|call| call.contains("fsync(") && call.contains("/run>")),
            "{calls}"
        );
    }
}

#[test]
fn a_command_that_shares_no_work_ignores_a_launchers_variables() {
    let folder = Folder::new();
    folder.write("p.csv", "0.9,0.1\n0.5,0.5\n");
    let mut command = assert_cmd::Command::new(env!("CARGO_BIN_EXE_ergodic"));
    command
        .current_dir(&folder.0)
        .env("SLURM_STEP_NUM_TASKS", "4")
        .args(["markov", "p.csv"])
        .assert()
        .code(0);
}
