//! Units, dates, codes, missing cells, spaces and binary files: one rule each, for any table.

use formats::{
    Cell, Choice, Conventions, Decimal, Error, HashLines, MAX_LEVELS, Table, TableOptions, Unit,
    read_table_from,
};
use ndarray::array;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{gzip, missing, seeded};

fn read_with(text: &str, conventions: Conventions) -> Result<Table, Error> {
    let options = TableOptions {
        conventions,
        ..Default::default()
    };
    read_table_from(text.as_bytes(), "t.csv", &options)
}

fn read(text: &str) -> Table {
    read_with(text, Conventions::default()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// A table whose first column holds `cells`.
fn with_column(cells: &[impl AsRef<str>], separator: char) -> String {
    let rows = cells
        .iter()
        .map(|cell| format!("\"{}\"{separator}1\n", cell.as_ref()));
    format!("x{separator}y\n{}", String::from_iter(rows))
}

fn labels(table: &Table) -> Vec<String> {
    (0..table.rows())
        .map(|row| table.label(row, 0).unwrap().to_string())
        .collect()
}

#[test]
fn numbers_with_one_unit_are_numbers_and_keep_their_spelling() {
    for (cells, separator, numbers, sign) in [
        (["10.42%", "-3 %"], ',', [10.42, -3.0], "%"),
        (["$28,000", "-$1,250.50"], ',', [28_000.0, -1250.5], "$"),
        (["$28,000", "$950"], '\t', [28_000.0, 950.0], "$"),
        (["71 kg", "80.5kg"], ',', [71.0, 80.5], "kg"),
        (["1.234,50 €", "€2.000"], ';', [1234.5, 2000.0], "€"),
        (["\u{2212}4,5 °C", "12 °C"], ';', [-4.5, 12.0], "°C"),
        (["54 m2", "1\u{a0}200 m2"], ',', [54.0, 1200.0], "m2"),
    ] {
        let table = read(&with_column(&cells, separator));
        table.numeric(0).unwrap();
        assert_eq!(table.values().column(0).to_vec(), numbers);
        assert_eq!(table.unit(0), Some(&Unit::Sign(sign.into())));
        assert!(table.notes_on_numbers(0)[0].contains(sign));
        assert_eq!(labels(&table), cells);
    }
}

#[test]
fn mixed_units_ranks_and_codes_stay_text() {
    for cells in [
        ["71 kg", "80 kg", "156 lb"],
        ["71 kg", "71.0 kg", "unknown"],
        ["4th", "5th", "6th"],
        ["1A", "2A", "3A"],
        ["T1", "T2", "T3"],
        ["2024-02-28", "2024-02-29", "2024-02-30"],
        ["10.100.200.250", "10.100.200.251", "10.100.200.252"],
    ] {
        let table = read(&with_column(&cells, ','));
        assert_eq!(
            [0, 1, 2].map(|row| table.cell(row, 0)),
            cells.map(Cell::Text)
        );
        assert!(table.unit(0).is_none() && table.numeric(0).is_err());
    }
    // Too many to keep as texts, and so neither numbers nor labels.
    let cells: Vec<_> = (0..=MAX_LEVELS)
        .map(|k| format!("{k} kg"))
        .chain(["7".into()])
        .collect();
    let table = read(&with_column(&cells, ','));
    assert_eq!(table.cell(0, 0), Cell::Unread);
    assert!(
        table
            .numeric(0)
            .unwrap_err()
            .to_string()
            .contains("have a unit")
    );
}

#[test]
fn iso_dates_are_days() {
    // The days are those of Python's datetime.
    let cells = [
        ("1970-01-01", 0.0),
        ("1969-12-31", -1.0),
        ("2024-02-29", 19_782.0),
        ("2024-02-29 06:00", 19_782.25),
        ("2024-02-29T12:00:00.000Z", 19_782.5),
        ("2024-02-29T03:00:00+09:00", 19_781.75),
        ("2024-02-29 12:00:00-06", 19_782.75),
    ];
    let table = read(&with_column(&cells.map(|cell| cell.0), ','));
    assert_eq!(table.values().column(0).to_vec(), cells.map(|cell| cell.1));
    assert!(table.unit(0) == Some(&Unit::Days) && table.notes_on_numbers(0)[0].contains("days"));
}

#[test]
fn thousands_are_read_where_the_file_shows_its_decimal_mark() {
    for (cells, separator, numbers) in [
        (["139,750", "950"], ',', [139_750.0, 950.0]),
        (["1,234", "1,234,567.5"], ';', [1234.0, 1_234_567.5]),
        (["1.234", "12.345,5"], ';', [1234.0, 12_345.5]),
        (["1 234,5", "1'000"], ';', [1234.5, 1000.0]),
        (["1,23,456", "7"], '\t', [123_456.0, 7.0]),
        (["1,234", "0,5"], ',', [1.234, 0.5]),
    ] {
        let table = read(&with_column(&cells, separator));
        assert_eq!(table.values().column(0).to_vec(), numbers, "{cells:?}");
    }
    assert!(read(&with_column(&["139,750"], ',')).notes_on_numbers(0)[0].contains("thousands"));

    // A decimal comma far down the file takes back what its opening suggested.
    let late = with_column(&[vec!["1,250"; 100], vec!["0,5"]].concat(), ',');
    for (text, mark) in [
        (late, ','),
        (with_column(&["1,250"], ';'), ','),
        (with_column(&["1.250"], ';'), '.'),
    ] {
        assert_eq!(
            read(&text).numeric(0).unwrap_err().choice(),
            Some(Choice::Decimal)
        );
        for (decimal, own) in [(Decimal::Point, '.'), (Decimal::Comma, ',')] {
            let conventions = Conventions {
                decimal: Some(decimal),
                ..Default::default()
            };
            let expected = if own == mark { 1.25 } else { 1250.0 };
            assert_eq!(
                read_with(&text, conventions).unwrap().cell(0, 0),
                Cell::Number(expected)
            );
        }
    }
}

#[test]
fn one_list_says_what_is_missing_and_another_can_replace_it() {
    let cells = [
        ".", "<NA>", "\\N", "null", "NULL", "NA", "nan", "", "-999.0", "-999", "None",
    ];
    let text = with_column(&cells, ',').replace('"', "");
    let gaps = |table: Table| {
        Vec::from_iter((0..cells.len()).filter(|&row| table.cell(row, 0) == Cell::Missing))
    };
    assert_eq!(gaps(read(&text)), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(
        gaps(read_with(&text, missing(&["None", "-999"])).unwrap()),
        [7, 8, 9, 10]
    );
    assert_eq!(
        read_with(&text, missing(&[""])).unwrap().cell(5, 0),
        Cell::Text("NA")
    );
    assert_eq!(
        read("x\n1\n\"\"\n\n3\n").values().mapv(f64::is_nan),
        array![[false], [true], [false]]
    );
}

#[test]
fn spaces_separate_cells_with_or_without_row_names() {
    for (text, indexed) in [
        ("\"y\" \"dose rate\"\n\"1\" 0 1.5\n\"2\" 1 -2\n", true),
        (
            "\"y\",\"dose rate\"\n\"Mazda RX4\",0,1.5\n\"Fiat 128\",1,-2\n",
            true,
        ),
        ("y\tdose rate\n1\t0\t1.5\n2\t1\t-2\n", true),
        ("   y  \"dose rate\"\n0  0   1.5\n1  1  -2.0\n", true),
        ("\"y\" \"dose rate\"\n0 1.5\n1 -2\n", false),
        (
            "# y \"dose rate\"\n0.000e+00 1.500e+00\n1.000e+00 -2.000e+00\n",
            false,
        ),
        ("#y,dose rate\n0,1.5\n1,-2\n", false),
        (
            "Trial four\nOf rats, in 2024\n\ny \"dose rate\"\n0 1,5 # first\n1\t-2,0\n",
            false,
        ),
    ] {
        let table = read(text);
        let first = usize::from(indexed);
        assert_eq!(table.names()[first..], ["y", "dose rate"], "{text}");
        assert_eq!(table.is_row_index(0), indexed);
        assert_eq!(
            table.values().slice(ndarray::s![.., first..]),
            array![[0.0, 1.5], [1.0, -2.0]]
        );
    }
    for text in [
        "weight\n71 kg\n80 kg\n",
        "dose\n1 mg\n2 mg\n",
        "city\nNew York\nSan Jose\n",
        "blood pressure\n120\n130\n",
    ] {
        assert_eq!(read(text).values().dim(), (2, 1), "{text}");
    }
    // Decimal commas must not pass for row names.
    assert!(read_with("x\n1,5\n2,5\n", Conventions::default()).is_err());
    assert_eq!(
        read("Rats\nx,y\n1,2\n").reading().to_string(),
        "Read 1 rows; left out: line 1 (\"Rats\")."
    );
}

#[test]
fn a_line_like_a_comment_and_a_row_is_either_on_request() {
    let text = "tag,n\nc,1\n#rust,2\n# a note\n";
    assert_eq!(
        read_with(text, Conventions::default())
            .unwrap_err()
            .choice(),
        Some(Choice::HashLines)
    );
    for (rule, expected) in [
        (HashLines::Rows, &["c", "#rust"][..]),
        (HashLines::Comments, &["c"]),
    ] {
        let conventions = Conventions {
            hash_lines: Some(rule),
            ..Default::default()
        };
        assert_eq!(labels(&read_with(text, conventions).unwrap()), expected);
    }
}

#[test]
fn a_binary_format_is_named() {
    for (name, bytes, format) in [
        ("t.xlsx", &b"PK\x03\x04\x14\0"[..], "Excel"),
        ("t.zip", b"PK\x03\x04\x14\0", "zip"),
        ("t.npz", b"PK\x03\x04\x14\0", "npz"),
        ("t.npy", b"PK\x03\x04\x14\0", "npz"),
        ("t.csv", b"<stata_dta><header><release>118", "Stata"),
        ("t.dta", b"\x72\x02\x01\0\x02\0", "Stata"),
        ("t.nc", b"CDF\x01\0\0", "NetCDF"),
        ("t.nc", b"\x89HDF\r\n\x1a\n", "NetCDF"),
        ("t.rds", &gzip(b"X\n\0\0\0\x03"), "R data"),
    ] {
        let message = read_table_from(bytes, name, &Default::default())
            .unwrap_err()
            .to_string();
        assert!(message[name.len()..].contains(format), "{message}");
    }
    assert_eq!(read("PAR1,CDF\n1,2\n").names(), ["PAR1", "CDF"]);
}

#[test]
fn a_converted_table_keeps_units_spellings_and_late_revisions() {
    let row = |k: usize| {
        let mixed = if k == 40_000 {
            "none".into()
        } else {
            format!("{} mg", k % 3)
        };
        format!(
            "{},{}%,{mixed},{:05}\n",
            ["1.1", "1.10", "038.1"][k / 7 % 3],
            k % 9,
            k % 50
        )
    };
    let text = format!(
        "code,rate,dose,zip\n{}",
        String::from_iter((0..40_001).map(row))
    );
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("t.npy");
    formats::convert_table(crate::file(&text).path(), &Default::default(), &out, false).unwrap();
    let matrix = formats::read_table(&out, &Default::default()).unwrap();
    assert_eq!(matrix.unit(1), Some(&Unit::Sign("%".into())));
    assert_eq!(matrix.cell(1, 2), Cell::Text("1 mg"));
    for (row, line) in text.lines().skip(1).enumerate() {
        assert_eq!(
            [0, 1, 2, 3]
                .map(|column| matrix.label(row, column).unwrap().to_string())
                .join(","),
            line
        );
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_cell_keeps_its_spelling(
        cells in prop_oneof![
            vec("[0-2]{1,3}(\\.[0-2]{1,3})?|-[12]\\.[0-2]{2}|[12]E[01]|123456789012345678[0-2]", 1..30),
            vec("[0-2]{1,2}\\.[01]{2}", 1..30),
            vec("[01]{3}", 1..30),
        ],
    ) {
        // Rows enough below them let the fast path see these cells too.
        let text = with_column(&cells, ',').replace('"', "") + &"NA,1\n".repeat(8);
        let table = read(&text);
        for (row, cell) in cells.iter().enumerate() {
            prop_assert_eq!(&table.label(row, 0).unwrap().to_string(), cell);
            prop_assert_eq!(table.cell(row, 0), Cell::Number(cell.parse()?));
        }
    }
}

#[test]
fn points_beside_whole_numbers_that_suit_thousands_are_refused() {
    let column = |cells: &str| format!("x\ty\n{}\t1\n", cells.replace(' ', "\t1\n"));
    // Here the largest whole number has the form of those before it.
    let sorted = format!("11 12 13 99 {}", ["1.100"; 9].join(" "));
    for cells in ["2.479 2.960 111 1.739", "950 1.200 48.000 310.500", &sorted] {
        let doubt = read(&column(cells)).numeric(0).unwrap_err();
        assert_eq!(doubt.choice(), Some(Choice::Decimal), "{cells}");
    }
    for cells in [
        "2.479 2.960 1.739",
        "2.479 2 2.960 3 0",
        "8.125 9.750 10",
        "95.125 99.500 100",
        "1.234 250 480.112",
        "2.479 111 0.739",
        "2.479 111 1200",
    ] {
        assert!(read(&column(cells)).numeric(0).is_ok(), "{cells}");
    }
    assert!(read("x\ty\n2.479\t0.5\n111\t1\n").numeric(0).is_ok());
    for (decimal, first) in [(Decimal::Point, 2.479), (Decimal::Comma, 2479.0)] {
        let conventions = Conventions {
            decimal: Some(decimal),
            ..Default::default()
        };
        let table = read_with(&column("2.479 111"), conventions).unwrap();
        assert_eq!(table.cell(0, 0), Cell::Number(first));
    }
}

#[test]
fn totals_are_found_at_either_end_with_or_without_a_name() {
    let body = "a,3,20\nb,4,10\nc,2,30\nd,3,20\n";
    for (above, below, rows) in [
        ("", ",12,80\n", Some(4..5)),
        ("", "Gesamt,12,80\n", Some(4..5)),
        ("Total,12,80\n", "", Some(0..1)),
        ("", "Total,12,80\nAverage,3,20\n", Some(4..6)),
        ("", "Mean,3,20\nTotal,12,80\n", Some(4..6)),
        ("", "Average,3,20\n", None),
        ("", "e,12,50\n", None),
    ] {
        let table = read(&format!("id,x,y\n{above}{body}{below}"));
        assert_eq!(table.rows_of_totals(), rows, "{above}{below}");
    }
    let doubling = (0..12).map(|k| format!("{},{}\n", 1 << k, 3 << k));
    let table = read(&format!("x,y\n{}", String::from_iter(doubling)));
    assert_eq!(table.rows_of_totals(), None);
}

#[test]
fn dates_without_hyphens_are_noted() {
    let table = read("day,sum\n20231120,20231120\n20240229,20231131\n");
    assert!(table.notes_on_numbers(0)[0].contains("look like dates"));
    assert!(table.notes_on_numbers(1).is_empty());
}
