use formats::{Error, Table, TableOptions, read_table_from};
use ndarray::array;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{gzip, seeded};

fn read(text: impl AsRef<[u8]>) -> Result<Table, Error> {
    read_table_from(text.as_ref(), "t.SVM.gz", &TableOptions::default())
}

#[test]
fn features_are_named_by_number_and_cost_only_if_they_occur() {
    let text = "# note\r\n+1 qid:7 4000000000:2\t0:.5 # x\r\n\r\n-1\r2 3:-1e2 ";
    let table = read(gzip(text.as_bytes())).unwrap();
    assert_eq!(table.names(), ["label", "V0", "V3", "V4000000000"]);
    let expected = array![[1., 0.5, 0., 2.], [-1., 0., 0., 0.], [2., 0., -100., 0.]];
    assert_eq!(table.values(), expected);
    assert_eq!(table.place(2), "line 5");
    let zero = ["V9", "V3", "dose"].map(|name| table.is_implicit_zero(name));
    assert_eq!(zero, [true, false, false]);
}

#[test]
fn refusals_name_the_place_and_the_cause() {
    let wide: String = (0..25_000).map(|row| format!("1 {row}:1\n")).collect();
    for (text, expected) in [
        ("#\n", "no table"),
        ("1 1:1\n1,2 1:1", "line 2: a LIBSVM row starts with one"),
        ("1 2:1 1:1 2:3", "feature 2 occurs twice"),
        ("1 2:", "\"2:\" is not feature:value"),
        ("1 99999999999:1", "up to 4294967295"),
        (&wide, "past the limit"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let as_csv = read_table_from(&b"-1 3:1 11:1 \n+1 5:1\n"[..], "a9a", &Default::default());
    assert_eq!(as_csv.unwrap_err().choice(), Some(formats::Choice::Libsvm));
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_bytes_make_the_reader_panic(
        bytes in vec(prop_oneof![30 => select(&b"  ::\n\r#.-+01129"[..]), 1 => any::<u8>()], 0..30),
    ) {
        if let Ok(table) = read(bytes) {
            prop_assert_eq!(table.names().len(), table.values().ncols());
        }
    }

    #[test]
    fn a_matrix_reads_back(rows in vec(vec(prop_oneof![Just(0.0), -9.0..9.0], 5), 1..6)) {
        let line = |row: &Vec<f64>| {
            let pairs = (1..5).filter(|&j| row[j] != 0.0).map(|j| format!(" {j}:{}", row[j]));
            format!("{}{}\n", row[0], pairs.collect::<String>())
        };
        let table = read(rows.iter().map(line).collect::<String>())?;
        for (j, name) in ["label", "V1", "V2", "V3", "V4"].into_iter().enumerate() {
            for (i, row) in rows.iter().enumerate() {
                let value = table.find(name).map_or(0.0, |column| table.values()[[i, column]]);
                prop_assert_eq!(value, row[j]);
            }
        }
    }
}
