use std::fs;
use std::path::Path;

use formats::{
    Error, RunFolder, RunHeader, TableOptions, decode_name, encode_name, read_table_from,
    write_stan_csv,
};
use mc_core::Draws;
use ndarray::array;
use proptest::prelude::*;

use crate::seeded;

fn header() -> RunHeader {
    RunHeader {
        sampler: "rwm".into(),
        seed: 1,
        warmup: 10,
        thin: 1,
        ended: true,
    }
}

fn draws(chains: usize) -> Draws {
    Draws::new(["x"], vec![array![[1.0]]; chains]).unwrap()
}

fn listing(path: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(path)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn force_replaces_only_the_run_and_only_when_the_new_one_is_whole() {
    let temporary = tempfile::tempdir().unwrap();
    let path = temporary.path();
    fs::write(path.join("chain-notes.csv"), "mine").unwrap();
    let first = RunFolder::create(path, false).unwrap();
    first.write_draws(&draws(3), &header()).unwrap();
    first.finish(&1).unwrap();
    assert!(first.write_text("chain-notes.csv", "").is_err());
    assert!(first.write_text("../outside", "").is_err());
    drop(first);
    assert!(matches!(
        RunFolder::create(path, false),
        Err(Error::RunExists(_))
    ));

    let second = RunFolder::create(path, true).unwrap();
    second.write_text("report.html", "new").unwrap();
    second.write_draws(&draws(1), &header()).unwrap();
    second.write_checkpoint(b"state").unwrap();
    assert!(path.join("chain-3.csv").exists() && !path.join("report.html").exists());
    assert_eq!(
        fs::read_to_string(path.join("summary.json")).unwrap(),
        "1\n"
    );
    second.finish(&2).unwrap();
    drop(second);
    assert_eq!(
        listing(path),
        [
            "chain-1.csv",
            "chain-1_config.json",
            "chain-notes.csv",
            "report.html",
            "summary.json"
        ]
    );
    assert_eq!(
        fs::read_to_string(path.join("chain-notes.csv")).unwrap(),
        "mine"
    );
}

#[test]
fn a_run_that_appears_while_sampling_is_kept() {
    let temporary = tempfile::tempdir().unwrap();
    let slow = RunFolder::create(temporary.path(), false).unwrap();
    let refusal = RunFolder::create(temporary.path(), true).unwrap_err();
    assert!(refusal.to_string().contains("another process"), "{refusal}");
    // As from a file system without locks.
    for name in ["chain-1.csv", "chain-2.csv"] {
        fs::write(temporary.path().join(name), "lp__\n0\n").unwrap();
    }
    assert!(matches!(
        slow.write_draws(&draws(1), &header()),
        Err(Error::RunExists(_))
    ));
    drop(slow);
    assert_eq!(listing(temporary.path()), ["chain-1.csv", "chain-2.csv"]);
}

#[test]
fn a_replacement_that_was_cut_short_at_any_point_is_completed() {
    let order = ["chain-1.csv", "chain-2.csv", "run.json", "summary.json"];
    for moved in 0..order.len() {
        let temporary = tempfile::tempdir().unwrap();
        let path = temporary.path();
        fs::create_dir(path.join("run.next")).unwrap();
        for (index, name) in order.iter().enumerate() {
            let folder = if index < moved { "." } else { "run.next" };
            fs::write(path.join(folder).join(name), "new").unwrap();
        }
        for name in ["chain-1.csv", "chain-3.csv", "summary.json"]
            .iter()
            .filter(|_| moved == 0)
        {
            fs::write(path.join(name), "old").unwrap();
        }
        drop(RunFolder::open(path).unwrap());
        assert_eq!(listing(path), order);
        assert!(
            order
                .iter()
                .all(|name| fs::read(path.join(name)).unwrap() == b"new")
        );
    }
}

fn as_stan_csv(draws: &Draws, header: &RunHeader) -> String {
    let mut bytes = Vec::new();
    write_stan_csv(&mut bytes, draws, 0, header).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn read_back(draws: &Draws, header: &RunHeader) -> formats::DrawsFile {
    formats::read_draws(
        &[crate::file(as_stan_csv(draws, header))],
        &Default::default(),
    )
    .unwrap()
}

/// As Stan's grammar has it, but for letters outside ASCII.
fn is_stan_name(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && !name.ends_with("__")
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

#[test]
fn columns_have_names_that_stan_accepts_and_the_comments_restore_them() {
    let pairs = [
        ("site[b]", "site_b_2"),
        ("site_b", "site_b"),
        ("b:Sepal.Width", "b_Sepal_Width"),
        ("t[1,1]", "t.1.1"),
        ("t[2,1]", "t.2.1"),
        ("t[1,2]", "t.1.2"),
        ("t[2,2]", "t.2.2"),
        // Neither of these is a whole array.
        ("dose[2]", "dose_2"),
        ("dose[3]", "dose_3"),
        ("if", "if_"),
        ("2nd = Adaptation terminated", "x2nd_Adaptation_terminated"),
    ];
    let draws = Draws::new(
        pairs.map(|pair| pair.0),
        vec![ndarray::Array2::ones((2, pairs.len()))],
    )
    .unwrap();
    let text = as_stan_csv(&draws, &header());
    let columns = text.lines().find(|line| !line.starts_with('#')).unwrap();
    assert_eq!(
        columns,
        format!(
            "lp__,treedepth__,divergent__,energy__,{}",
            pairs.map(|pair| pair.1).join(",")
        )
    );
    assert_eq!(text.matches("Adaptation terminated").count(), 1);
    assert!(text.contains("\nnan,0,0,nan,1,") && text.contains("Elapsed Time"));
    assert_eq!(read_back(&draws, &header()).draws, draws);
}

#[test]
fn the_header_carries_the_bias_of_a_run_that_has_ended() {
    let stepped = draws(1)
        .with_statistics(["stepsize__"], vec![array![[0.1]]])
        .unwrap();
    let mut measured = stepped.clone();
    let bias = measured.facts.bias.insert(mc_core::Bias {
        mean: vec![0.1 + 0.2],
        mean_error: vec![0.01],
        sd: vec![-0.02],
        sd_error: vec![1e-300],
        unstable: false,
        tolerance: 0.1,
        chains: 1,
    });
    let mut broken = draws(1);
    broken.facts.bias.insert(bias.clone()).mean[0] = f64::NAN;
    let back = read_back(&measured, &header());
    assert!(back.draws == measured && back.recorded_problems.is_empty());
    assert!(
        !read_back(&broken, &header())
            .draws
            .facts
            .bias
            .unwrap()
            .is_tolerable()
    );

    // The sampler's name plays no part.
    let going = RunHeader {
        ended: false,
        ..header()
    };
    for (draws, header) in [
        (&measured, &going),
        (&stepped, &going),
        (&stepped, &header()),
    ] {
        let back = read_back(draws, header);
        assert!(back.draws.facts.bias.is_none() && back.recorded_problems[0]["kind"] == "bias");
    }
    let exact = read_back(
        &draws(1),
        &RunHeader {
            sampler: "sgibbs".into(),
            ..going
        },
    );
    assert!(exact.recorded_problems.is_empty() && exact.notes[0].contains("has not ended"));
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn names_and_bits_read_back(name in "[-=+@#%,;\". \t\r\n_a1é\u{a0}]{0,6}", bits: u64) {
        let value = f64::from_bits(bits);
        prop_assume!(!value.is_nan());
        let encoded = encode_name(&name);
        prop_assert!(!encoded.starts_with(['=', '+', '-', '@', '#', ' ', '\t']) && !encoded.ends_with("__"));
        let draws = Draws::new([&name], vec![array![[value]]])?.with_statistics(["lp__"], vec![array![[-0.0]]])?;
        let mut bytes = Vec::new();
        write_stan_csv(&mut bytes, &draws, 0, &header())?;
        let table = read_table_from(&bytes[..], "chain", &TableOptions::default())?;
        prop_assert_eq!(&table.names()[0], "lp__");
        prop_assert!(is_stan_name(&table.names()[4]));
        prop_assert_eq!(&decode_name(&encoded), &name);
        prop_assert_eq!(read_back(&draws, &header()).draws.names().to_vec(), [name]);
        prop_assert_eq!([0, 4].map(|column| table.values()[[0, column]].to_bits()), [1 << 63, bits]);
    }
}
