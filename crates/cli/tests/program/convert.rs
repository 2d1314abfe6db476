//! `ergodic convert`, and fits of memory-mapped tables.

use std::fs;

use formats::{TableOptions, read_table};
use ndarray::Array2;

use crate::{Folder, json};

fn complaint(run: assert_cmd::assert::Assert) -> String {
    String::from_utf8_lossy(&run.code(1).get_output().stderr).into_owned()
}

#[test]
fn a_converted_table_has_the_same_cells() {
    let folder = Folder::new();
    // The last column appears only after rows have been written.
    let row = |i: usize| {
        format!(
            "{i},{},{}\n",
            ["a", "NA", "b", "7"][i % 4],
            if i > 90_000 { "2" } else { "" }
        )
    };
    let text: String = (0..100_000).map(row).collect();
    fs::write(folder.0.path().join("late.csv"), format!("x,g,\n{text}")).unwrap();
    folder.run("convert late.csv late.npy").code(0);
    let [text, matrix] = ["late.csv", "late.npy"]
        .map(|name| read_table(&folder.0.path().join(name), &TableOptions::default()).unwrap());
    assert!(matrix.mapped().is_some());
    assert_eq!(
        (matrix.names(), matrix.values().dim()),
        (text.names(), (100_000, 3))
    );
    for (row, column) in ndarray::indices((100_000, 3)) {
        assert_eq!(matrix.cell(row, column), text.cell(row, column));
    }
}

#[test]
fn files_are_replaced_only_by_force_and_only_when_whole() {
    let folder = Folder::new();
    let bytes = || fs::read(folder.0.path().join("t.npy")).unwrap();
    let before = bytes();
    assert!(complaint(folder.run("convert text.csv t.npy")).contains("--force"));
    fs::write(folder.0.path().join("ragged.csv"), "a,b\n1,2\n3,4\n5\n").unwrap();
    folder.run("convert ragged.csv t.npy --force").code(1);
    assert_eq!(bytes(), before);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 4);
    folder.run("convert text.csv t.npy --force").code(0);
    assert_ne!(bytes(), before);
}

#[test]
fn a_stale_or_damaged_sidecar_is_refused() {
    let folder = Folder::new();
    let path = |name| folder.0.path().join(name);
    folder.run("convert t.csv c.npy").code(0);
    let fit = |name| json(folder.fit(&format!("{name} --seed 1 --json")))["parameters"].clone();
    assert_eq!(fit("c.npy"), fit("t.csv"));
    ndarray_npy::write_npy(path("c.npy"), &Array2::<f64>::ones((200, 2))).unwrap();
    assert!(complaint(folder.fit("c.npy")).contains("does not match"));
    fs::write(path("c.npy.json"), "{").unwrap();
    assert!(complaint(folder.fit("c.npy")).contains("damaged"));
}

#[test]
fn a_shared_matrix_gives_the_fit_of_a_copied_one() {
    let folder = Folder::new();
    // V6 is NaN among the predictors, and the response lies where the last register overruns.
    let values = Array2::from_shape_fn((400_001, 13), |(i, j)| {
        let hash = scrambled(i * 13 + j);
        match j {
            0 => f64::from(hash < scrambled(i * 13 + 12)),
            5 => f64::NAN,
            _ => hash,
        }
    });
    ndarray_npy::write_npy(folder.0.path().join("shared.npy"), &values).unwrap();
    ndarray_npy::write_npy(
        folder.0.path().join("copied.npy"),
        &values.mapv(|x| x as f32),
    )
    .unwrap();
    let [shared, copied] = ["shared", "copied"]
        .map(|name| json(folder.fit(&format!("{name}.npy --exclude V6 --seed 1 --json"))));
    for j in 0..12 {
        let number =
            |fit: &serde_json::Value, key: &str| fit["parameters"][j][key].as_f64().unwrap();
        assert!(
            (number(&shared, "mean") - number(&copied, "mean")).abs() < 0.5 * number(&copied, "sd")
        );
    }
}

/// A scrambled number in [0, 1) that `f32` holds exactly.
fn scrambled(index: usize) -> f64 {
    let mix = |x: u64| (x ^ (x >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(mix(index as u64))) >> 44) as f64 / f64::from(1 << 20)
}
