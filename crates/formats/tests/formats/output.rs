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
        prop_assert_eq!(decode_name(&table.names()[1]), name);
        prop_assert_eq!(table.values().mapv(f64::to_bits), array![[1 << 63, bits]]);
    }
}
