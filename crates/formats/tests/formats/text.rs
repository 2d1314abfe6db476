use std::io::{Read, repeat};

use formats::{
    Cell, Choice, DrawsOptions, Error, MAX_COLUMNS, MAX_TEXTS, Table, TableOptions, read_draws,
    read_table_from,
};
use ndarray::array;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{gzip, seeded};

fn read(text: impl AsRef<[u8]>) -> Result<Table, Error> {
    read_table_from(text.as_ref(), "t.csv", &TableOptions::default())
}

fn numbers(text: impl AsRef<[u8]>) -> Result<Table, Error> {
    let table = read(text)?;
    (0..table.names().len()).try_for_each(|column| table.numeric(column))?;
    Ok(table)
}

#[test]
fn refusals_name_the_place_and_the_cause() {
    for (text, expected) in [
        ("", "t.csv: the file holds no table"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "line 1: the header looks like a row of data"),
        ("M,2\nF,4\n", "the header looks like a row of data"),
        ("a,a\n1,2\n", "line 1: two columns are named \"a\""),
        ("a,b\n1,2\n\n3\n", "line 4: there are 1 fields"),
        ("a,b\n1,2\n3,4,5\n", "line 3: there are 3 fields"),
        ("a,b\nr,1,2\ns,3,4\n", "line 2: there are 3 fields"),
        ("a,b\n1,2\n\"3,4\n", "line 3: a quote is never closed"),
        ("a,b\n1,2\n#N/A,4\n", "line 3: the line starts with #"),
        ("a;b\n1;2\n1.234;3\n", "line 3: column \"a\" has \"1.234\""),
        ("a;b\n1.234;0,5\n", "decimals or thousands"),
        ("a;b\n1,234;0.5\n", "decimals or thousands"),
        ("a;b\n0,5;1\n0.5;1\n", "use one decimal mark"),
        (
            "a,b\n1,2\n#\n3,x\n",
            "line 4: column \"b\" has the text \"x\"",
        ),
        (
            "a,b\r\n1,2\r\n3,NA\r\n",
            "line 3: column \"b\" has a missing",
        ),
        ("a,b\n1,1e999\n", "has inf"),
    ] {
        let message = numbers(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{text:?}: {message}");
    }
}

#[test]
fn other_columns_settle_a_doubtful_mark() {
    for text in ["a;b\n1,234;0,5", "a;b\n1.234;0.5", "a,b\n1.234,0.5"] {
        assert_eq!(numbers(text).unwrap().values(), array![[1.234, 0.5]]);
    }
    assert_eq!(read("a;b\n1.234;1").unwrap().cell(0, 0), Cell::Unread);
}

#[test]
fn cells_keep_their_text_and_line() {
    let table = read(",t,x,\n1, \"a,\"\"b\"\"\nc\",?,\n2,d,5,late\n").unwrap();
    assert_eq!(table.names(), ["", "t", "x", ""]);
    assert_eq!(table.cell(0, 1), Cell::Text("a,\"b\"\nc"));
    assert_eq!([table.cell(0, 2), table.cell(0, 3)], [Cell::Missing; 2]);
    assert_eq!(table.cell(1, 2), Cell::Number(5.0));
    assert_eq!(table.cell(1, 3), Cell::Text("late"));
    assert_eq!(table.place(1), "line 4");
}

#[test]
fn a_long_file_with_identifiers_keeps_every_row_but_not_every_text() {
    let rows: String = (0..=MAX_TEXTS as u32)
        .map(|row| format!("\"id{row}\",{row}\r\n"))
        .collect();
    let table = read(format!("id,x\r\n{rows}")).unwrap();
    assert!(
        table
            .values()
            .column(1)
            .iter()
            .copied()
            .eq((0..=MAX_TEXTS as u32).map(f64::from))
    );
    assert_eq!(table.place(49_999), "line 50001");
    assert_eq!(table.cell(7, 0), Cell::Text("id7"));
    assert_eq!(table.cell(MAX_TEXTS, 0), Cell::Unread);
}

#[test]
fn bare_numbers_keep_their_values_and_lines_across_buffers() {
    let rows: String = (0..50_000)
        .map(|row| format!("{row}.5,-{row}\r\n"))
        .collect();
    let table = read(format!("a,b\r\n{rows}\r\n1,2x\r\n")).unwrap();
    let expected = (0..50_000).map(f64::from).flat_map(|row| [row + 0.5, -row]);
    assert!(table.values().iter().copied().take(100_000).eq(expected));
    assert_eq!(table.place(50_000), "line 50003");
    assert_eq!(table.cell(50_000, 1), Cell::Text("2x"));
}

#[test]
fn names_are_found_exactly_then_ignoring_case() {
    let table = Table::from_matrix(["ab", "AB", "Dose"], array![[1.0, 2.0, 3.0]]).unwrap();
    assert_eq!(
        (table.find("AB").unwrap(), table.find("dose").unwrap()),
        (1, 2)
    );
    assert!(
        table
            .find("Ab")
            .unwrap_err()
            .to_string()
            .contains("choose between")
    );
    assert!(
        table
            .find("dsoe")
            .unwrap_err()
            .to_string()
            .contains("\"Dose\"")
    );
}

#[test]
fn a_legacy_encoding_needs_its_label() {
    let bytes = b"\xb3\xaa\xc0\xcc,y\n1,2\n";
    assert_eq!(read(bytes).unwrap_err().choice(), Some(Choice::Encoding));
    let options = TableOptions {
        encoding: Some("euc-kr".into()),
        ..Default::default()
    };
    assert_eq!(
        read_table_from(&bytes[..], "t", &options).unwrap().names()[0],
        "나이"
    );

    // The second name is in CP949 but not in EUC-KR proper.
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, b"\xb3\xaa\xc0\xcc;\x8c\x63\r\n1,5;2\r\n").unwrap();
    let draws = |encoding| {
        read_draws(
            &[&path],
            &DrawsOptions {
                encoding,
                ..Default::default()
            },
        )
    };
    assert_eq!(draws(None).unwrap_err().choice(), Some(Choice::Encoding));
    for label in ["euc-kr", "CP949"] {
        assert_eq!(
            draws(Some(label.into())).unwrap().draws.names(),
            ["나이", "똠"]
        );
    }
}

#[test]
fn an_accent_is_the_same_composed_or_not() {
    let table = read("e\u{301},x\n\u{e9},1\ne\u{301},2\n").unwrap();
    assert_eq!(table.cell(0, 0), table.cell(1, 0));
    assert_eq!(
        ["\u{e9}", "e\u{301}"].map(|name| table.find(name).unwrap()),
        [0, 0]
    );
}

#[test]
fn limits_are_refused() {
    let endless = read_table_from(b"a,b\n".chain(repeat(b'1')), "t", &TableOptions::default());
    assert!(
        endless
            .unwrap_err()
            .to_string()
            .contains("line 2: the line is longer")
    );
    assert!(
        read("1,".repeat(MAX_COLUMNS + 1))
            .unwrap_err()
            .to_string()
            .contains("more columns")
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn no_bytes_make_the_reader_panic(
        bytes in vec(prop_oneof![20 => select(&b",,;\t\"\n\n\r   #.-0112ea%$"[..]), 1 => any::<u8>()], 0..60),
        prefix in select(vec![&b""[..], b"a,b\n", b"sep=;\n", b"\xff\xfe", b"\x1f\x8b"]),
        no_header: bool,
    ) {
        let options = TableOptions { no_header, ..Default::default() };
        if let Ok(table) = read_table_from(prefix.chain(&bytes[..]), "t", &options) {
            prop_assert_eq!(table.names().len(), table.values().ncols());
            for (column, values) in table.values().columns().into_iter().enumerate() {
                prop_assert_eq!(table.numeric(column).is_ok(), values.iter().all(|value| value.is_finite()));
            }
        }
    }

    #[test]
    fn numbers_have_the_bits_that_the_standard_library_gives(
        cells in vec("-?[0-9]{1,9}(\\.[0-9]{0,9})?([eE]-?[0-9])?", 20),
    ) {
        let table = read(format!("x\n{}\n", cells.join("\n")))?;
        for (cell, value) in cells.iter().zip(table.values()) {
            prop_assert_eq!(value.to_bits(), cell.parse::<f64>()?.to_bits(), "{}", cell);
        }
    }

    #[test]
    fn a_table_reads_the_same_however_it_was_saved(
        rows in vec(vec(-1e6..1e6f64, 3), 1..6),
        separator in select(vec![",", ";", "\t", "|"]),
        ending in select(vec!["\n", "\r\n", "\r"]),
        [comma, quote, pad, gaps, trailing, title, comment, declared, no_header, zipped]: [bool; 10],
        encoding in 0..3,
    ) {
        let line = |cells: Vec<String>| {
            let cells = cells.into_iter().map(|cell| if quote || cell.contains(separator) { format!("\"{cell}\"") } else { cell });
            let cells: Vec<_> = cells.map(|cell| if pad { format!(" {cell}  ") } else { cell }).collect();
            cells.join(separator) + &separator.repeat(2 * usize::from(trailing))
        };
        let mut lines = Vec::new();
        lines.extend(declared.then(|| format!("sep={separator}")));
        lines.extend(title.then(|| "Survey of 2024".to_string()));
        lines.extend(comment.then(|| "# a \"note".to_string()));
        let names = ["V1", "V2", "V3"].map(String::from);
        lines.extend((!no_header).then(|| line(names.to_vec())));
        for row in &rows {
            lines.push(line(row.iter().map(|x| x.to_string().replace('.', if comma { "," } else { "." })).collect()));
            if gaps {
                lines.extend([String::new(), separator.repeat(2)]);
            }
        }
        let text = lines.join(ending);
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => format!("\u{feff}{text}").into_bytes(),
            _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        let bytes = if zipped { gzip(&bytes) } else { bytes };
        let table = read_table_from(&bytes[..], "t", &TableOptions { no_header, ..Default::default() })?;
        prop_assert_eq!(table.names(), names);
        prop_assert_eq!(table.values().to_slice(), Some(&rows.concat()[..]));

        let path = tempfile::NamedTempFile::new()?.into_temp_path();
        std::fs::write(&path, &bytes)?;
        let draws = read_draws(&[&path], &DrawsOptions { no_header, ..Default::default() })?.draws;
        prop_assert_eq!(draws.names(), table.names());
        prop_assert_eq!(draws.chains(), [table.values()]);
    }
}
