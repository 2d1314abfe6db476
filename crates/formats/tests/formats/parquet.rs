//! Parquet files that other programs wrote.

use std::path::PathBuf;

use formats::{Table, TableOptions, read_graph, read_table, read_table_from};
use proptest::prelude::*;

const WRITERS: [&str; 5] = [
    "pandas-snappy",
    "pyarrow-gzip",
    "polars-zstd",
    "duckdb",
    "r-nanoparquet",
];

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", name]
        .iter()
        .collect()
}

fn read(name: &str) -> Table {
    read_table(&fixture(name), &TableOptions::default()).unwrap()
}

#[test]
fn every_writer_gives_the_cells_of_the_csv_file() {
    let text = read("table.csv");
    let folder = tempfile::tempdir().unwrap();
    for writer in WRITERS {
        let name = format!("{writer}.parquet");
        let zipped = crate::gzip(&std::fs::read(fixture(&name)).unwrap());
        let out = folder.path().join(format!("{writer}.npy"));
        formats::convert_table(&fixture(&name), &Default::default(), &out, false).unwrap();
        for table in [
            read(&name),
            read_table_from(&zipped[..], "standard input", &Default::default()).unwrap(),
            read_table(&out, &Default::default()).unwrap(),
        ] {
            assert_eq!((table.names(), table.rows()), (text.names(), text.rows()));
            for (row, column) in ndarray::indices(text.values().dim()) {
                assert_eq!(
                    table.cell(row, column),
                    text.cell(row, column),
                    "{writer} {row} {column}"
                );
                assert_eq!(table.unit(column), text.unit(column));
            }
            for (row, column) in ["code", "id", "day"]
                .map(|name| text.find(name).unwrap())
                .into_iter()
                .enumerate()
            {
                let [found, expected] =
                    [&table, &text].map(|own| own.label(row + 2, column).unwrap().to_string());
                assert_eq!(found, expected, "{writer}");
            }
        }
    }
}

#[test]
fn what_is_not_read_matters_only_where_it_is_used() {
    let table = read("edges.parquet");
    assert!(table.is_row_index(0));
    assert_eq!(
        table.names()[1..],
        ["source", "target", "tags", "place", "weight"]
    );
    assert!(
        table
            .numeric(3)
            .unwrap_err()
            .to_string()
            .contains("\"tags\" holds lists")
    );

    let graph = read_graph(&fixture("edges.parquet"), &Default::default()).unwrap();
    assert_eq!(graph.labels, ["a", "b", "c \"x\""]);
    assert_eq!(
        (graph.edges, graph.weights),
        (vec![[0, 1], [1, 2]], Some(vec![1.0, 4e9]))
    );

    let refusal = read_table(&fixture("brotli.parquet"), &Default::default()).unwrap_err();
    assert!(
        refusal.to_string().contains("snappy, gzip or zstd"),
        "{refusal}"
    );
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn no_damage_makes_the_reader_panic(
        writer in prop::sample::select(&WRITERS[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        lost in prop_oneof![5 => Just(0), 1 => 1..500_usize],
    ) {
        let mut bytes = std::fs::read(fixture(&format!("{writer}.parquet")))?;
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(bytes.len() - lost);
        if let Ok(table) = read_table_from(&bytes[..], "t.parquet", &Default::default()) {
            prop_assert!(lost == 0 && table.names().len() == table.values().ncols());
        }
    }
}
