use formats::{Cell, Error, Table, TableOptions, read_table, read_table_from};
use ndarray::{Array2, array};
use proptest::prelude::*;

use crate::{gzip, npy_bytes as saved, seeded};

/// From a file of known size, and from a gzipped stream.
fn read_both_ways(bytes: &[u8]) -> [Result<Table, Error>; 2] {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.npy");
    std::fs::write(&path, bytes).unwrap();
    let options = TableOptions::default();
    [
        read_table(&path, &options),
        read_table_from(&gzip(bytes)[..], "t.NPY.gz", &options),
    ]
}

#[test]
fn every_type_and_order_gives_the_row_major_matrix() {
    let plain = Array2::from_shape_fn((40_000, 3), |(row, column)| {
        row as f64 - 7.0 * column as f64
    });
    let transposed = plain.t().as_standard_layout().into_owned();
    for (bytes, expected) in [
        (saved(&plain), &plain),
        (saved(&transposed.t()), &plain),
        (saved(&plain.mapv(|x| x as f32)), &plain),
        (saved(&plain.mapv(|x| x as i64)), &plain),
        (saved(&array![[true, false]]), &array![[1.0, 0.0]]),
    ] {
        for table in read_both_ways(&bytes) {
            assert_eq!(table.unwrap().values().to_slice(), expected.as_slice());
        }
    }
}

#[test]
fn any_nan_is_missing() {
    for table in read_both_ways(&saved(&array![[1.0], [f64::from_bits(u64::MAX)]])) {
        let table = table.unwrap();
        assert_eq!(table.cell(1, 0), Cell::Missing);
        assert!(
            table
                .numeric(0)
                .unwrap_err()
                .to_string()
                .contains("row 2: column \"V1\"")
        );
    }
}

#[test]
fn a_claimed_size_is_not_believed() {
    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999999, 50), }";
    let bytes = [
        b"\x93NUMPY\x01\x00",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
    ]
    .concat();
    for table in read_both_ways(&bytes) {
        assert!(
            table
                .unwrap_err()
                .to_string()
                .contains("shorter than its header")
        );
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn no_damage_makes_the_reader_panic(at in 0..80usize, byte in prop_oneof![any::<u8>(), b'0'..=b'9'], cut in 0..400usize) {
        let mut bytes = saved(&Array2::<f64>::ones((3, 2)));
        bytes[at] = byte;
        bytes.truncate(cut);
        let [file, stream] = read_both_ways(&bytes).map(|table| table.ok().map(Table::into_values));
        prop_assert_eq!(file, stream);
    }
}
