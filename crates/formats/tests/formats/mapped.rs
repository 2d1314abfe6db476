//! A mapped file that changes under its table.

use std::fs::{self, File};
use std::io::Write;
use std::time::SystemTime;

use formats::{Cell, Error, TableOptions, read_table};
use ndarray::{Array2, array};

use crate::npy_bytes;

#[test]
fn a_write_is_noticed_and_a_replacement_by_rename_is_harmless() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.npy");
    let bytes = |value| npy_bytes(&Array2::<f64>::from_elem((3, 2), value));
    let writable = || File::options().write(true).open(&path).unwrap();
    let watch = || {
        fs::write(&path, bytes(1.0)).unwrap();
        // The clock of a file system may not tick during this test.
        writable().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        read_table(&path, &Default::default())
            .unwrap()
            .mapped()
            .unwrap()
            .watch()
    };

    let rewritten = watch();
    rewritten.clone().check().unwrap();
    writable().write_all(&bytes(2.0)).unwrap();
    assert!(matches!(rewritten.check(), Err(Error::Changed(file)) if file.ends_with("t.npy")));

    let cut = watch();
    writable().set_len(130).unwrap();
    writable().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert!(cut.check().is_err());

    let replaced = watch();
    fs::write(folder.path().join("new"), bytes(2.0)).unwrap();
    fs::rename(folder.path().join("new"), &path).unwrap();
    replaced.check().unwrap();
}

#[test]
fn an_array_is_copied_only_if_it_has_a_mark_of_a_missing_cell() {
    let file = crate::file(npy_bytes(&array![[1.0, -999.0]]));
    let read = |mark| {
        let options = TableOptions {
            conventions: crate::missing(&[mark]),
            ..Default::default()
        };
        read_table(file.path(), &options).unwrap()
    };
    assert_eq!(read("-999").cell(0, 1), Cell::Missing);
    assert!(read("-1").mapped().is_some());
}

/// The test runs itself again, since what it checks is how a process ends.
#[cfg(unix)]
#[test]
fn reading_a_lost_row_ends_the_process_with_the_name_of_the_file() {
    const VARIABLE: &str = "FORMATS_TEST_TRUNCATE";
    if let Some(path) = std::env::var_os(VARIABLE) {
        formats::exit_on_truncation();
        let table = read_table(path.as_ref(), &Default::default()).unwrap();
        File::create(path).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| std::hint::black_box(table.values().sum()));
            }
        });
        return;
    }
    let file = crate::file(npy_bytes(&Array2::<f64>::ones((10_000, 2))));
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("mapped::reading_a_lost_row")
        .env(VARIABLE, file.path())
        .output()
        .unwrap();
    let expected = format!(
        "error: {}\n",
        Error::Changed(file.path().display().to_string())
    );
    assert_eq!(
        (
            child.status.code(),
            String::from_utf8(child.stderr).unwrap()
        ),
        (Some(1), expected)
    );
}
