//! Cells that are easily misread: units, dates, codes, marks of a gap, and shares.

use regression::{Choice, Family, FitOptions, Regression, Spec};

use crate::{build, choice, refusal};

/// Forty rows of a response `y` and a column `x` of `cell`s.
fn table(cell: impl Fn(usize) -> String) -> String {
    let rows = (0..40).map(|row| format!("{},\"{}\"\n", usize::from(row * 7 % 13 < 6), cell(row)));
    format!("y,x\n{}", String::from_iter(rows))
}

fn cycling(cells: &[&str]) -> String {
    table(|row| cells[row % cells.len()].into())
}

fn logistic() -> Spec {
    Spec::new(Family::Logistic, "y")
}

fn declared() -> Spec {
    Spec {
        categorical: vec!["x".into()],
        ..logistic()
    }
}

fn notes(model: &Regression) -> String {
    model.notes().join("\n")
}

/// The predictions of a fit of `fitted` for the rows `new`.
fn predictions(fitted: &str, spec: &Spec, new: &str) -> Result<String, String> {
    let model = build(fitted, spec).unwrap();
    let draws = ndarray::Array2::from_shape_fn((8, model.names().len()), |(_, j)| 1e-4 * j as f64);
    let draws = mc_core::Draws::new(model.names(), vec![draws]).unwrap();
    let new = formats::read_table_from(new.as_bytes(), "new.csv", &Default::default()).unwrap();
    let made = model.encoding().predict(&draws, &new, false);
    made.map(|rows| format!("{rows:?}"))
        .map_err(|error| error.to_string())
}

#[test]
fn units_and_dates_give_the_model_of_the_bare_numbers_with_a_note() {
    type Cell = fn(usize) -> String;
    let cases: [(Cell, Cell, &str); 5] = [
        (|k| format!("{k}.42%"), |k| format!("{k}.42"), "units of %"),
        (
            |k| format!("${},000", k + 1),
            |k| format!("{}000", k + 1),
            "units of $",
        ),
        (|k| format!("{k} kg"), |k| format!("{k}"), "units of kg"),
        (
            |k| format!("{},750", k + 100),
            |k| format!("{}750", k + 100),
            "thousands",
        ),
        (
            |k| format!("1970-02-{:02}", k % 28 + 1),
            |k| format!("{}", k % 28 + 31),
            "days since",
        ),
    ];
    for (written, bare, words) in cases {
        let [written, bare] = [written, bare].map(|cell| build(&table(cell), &logistic()).unwrap());
        assert_eq!(written.fingerprint(), bare.fingerprint(), "{words}");
        assert!(notes(&written).contains(words) && !notes(&bare).contains(words));
    }
}

#[test]
fn predictions_take_a_later_date_but_no_other_unit() {
    let dated = table(|k| format!("2024-01-{:02}", k % 28 + 1));
    let counted = table(|k| format!("{}", 19_723 + k % 28));
    assert_eq!(
        predictions(&dated, &logistic(), "x\n2024-02-15\n").unwrap(),
        predictions(&counted, &logistic(), "x\n19768\n").unwrap()
    );
    let [weighed, rates] = ["kg", "%"].map(|unit| table(|k| format!("{k} {unit}")));
    assert_eq!(
        predictions(&weighed, &logistic(), "x\n7\n"),
        predictions(&weighed, &logistic(), "x\n7 kg\n")
    );
    for (fitted, new) in [
        (&weighed, "x\n15 lb\n"),
        (&rates, "x\n0.1\n"),
        (&dated, "x\n2024\n"),
        (&counted, "x\n2024-02-15\n"),
    ] {
        assert!(
            predictions(fitted, &logistic(), new)
                .unwrap_err()
                .contains("but in the fit it had")
        );
    }
}

#[test]
fn declared_categories_keep_their_spelling() {
    for (cells, names) in [
        (&["038.1", "38.1"][..], "x[38.1]"),
        (&["1.1", "1.10", "1.9"], "x[1.10] x[1.9]"),
        (
            &["1234567890123456781", "1234567890123456780"],
            "x[1234567890123456781]",
        ),
        (&["02134", "00501", "10001"], "x[02134] x[10001]"),
        (&["1E1", "10"], "x[1E1]"),
        (&["5 mg", "10 mg"], "x[5 mg]"),
        // Padding that every cell has says nothing.
        (&["1.0", "2.0", "2.5"], "x[2] x[2.5]"),
    ] {
        assert_eq!(
            build(&cycling(cells), &declared()).unwrap().names()[1..].join(" "),
            names
        );
    }
    let predict = |cells: &[&str], new| predictions(&cycling(cells), &declared(), new);
    assert_ne!(
        predict(&["038.1", "38.1"], "x\n038.1\n").unwrap(),
        predict(&["038.1", "38.1"], "x\n38.1\n").unwrap()
    );
    assert_eq!(
        predict(&["1", "2"], "x\n2.0\n1\n").unwrap(),
        predict(&["1", "2"], "x\n2\n1\n").unwrap()
    );
    assert!(
        predict(&["38.1", "39.1"], "x\n038.1\n")
            .unwrap_err()
            .contains("never saw")
    );
}

#[test]
fn the_stored_levels_of_release_0_1_0_match_by_number() {
    let [padded, bare] =
        [["01", "02"], ["1", "2"]].map(|cells| build(&cycling(&cells), &declared()).unwrap());
    assert_eq!(
        (padded.fingerprint(), &*padded.names()[1]),
        (bare.fingerprint(), "x[02]")
    );

    let mut stored = serde_json::to_value(bare.encoding()).unwrap();
    stored
        .as_object_mut()
        .unwrap()
        .remove("spells_codes")
        .unwrap();
    let old: regression::Encoding = serde_json::from_value(stored).unwrap();
    let table =
        formats::read_table_from(cycling(&["01", "02"]).as_bytes(), "t", &Default::default())
            .unwrap();
    assert!(
        old.check_held_out(&table, false).is_ok()
            && bare.encoding().check_held_out(&table, false).is_err()
    );
}

#[test]
fn text_that_is_mostly_digits_is_never_silently_a_category() {
    for (csv, words) in [
        (
            table(|k| format!("{k} {}", ["kg", "lb"][k / 39])),
            "\"39 lb\"",
        ),
        (
            table(|k| {
                if k == 0 {
                    "unknown".into()
                } else {
                    format!("{k}%")
                }
            }),
            "\"unknown\"",
        ),
        (cycling(&["01/02/2024", "02/02/2024"]), "2024-01-31"),
        (cycling(&["5 Jan 2024", "6 Jan 2024"]), "2024-01-31"),
    ] {
        let message = refusal(&csv, &logistic());
        assert!(message.contains(words), "{message}");
        assert_eq!(
            choice(&csv, &logistic()),
            Some(Choice::MissingOrCategorical)
        );
    }
    for cells in [["18-24", "25-34"], ["A11", "A12"], ["1st", "2nd"]] {
        assert!(notes(&build(&cycling(&cells), &logistic()).unwrap()).contains("Mostly digits"));
    }
}

#[test]
fn a_mark_of_a_gap_is_no_level() {
    for mark in [".", "<NA>", "\\N", "null", "NA"] {
        let csv = cycling(&["a", "b", mark]);
        assert_eq!(
            choice(&csv, &logistic()),
            Some(Choice::DropMissingOrMissing)
        );
        let dropping = Spec {
            drop_missing: true,
            ..logistic()
        };
        let model = build(&csv, &dropping).unwrap();
        assert_eq!(
            (model.names().join(" "), model.rows()),
            ("intercept x[b]".into(), 27)
        );
        let mut choices = model.notes().iter().map(|note| Choice::of_note(note));
        assert!(choices.any(|choice| choice == Some(Choice::Missing)));
    }
}

#[test]
fn a_row_with_no_exposure_and_no_count_is_dropped() {
    let spec = Spec {
        exposure: Some("t".into()),
        ..Spec::new(Family::Poisson, "y")
    };
    let clean = "y,g,t\n1,a,2\n0,b,1\n4,b,3\n";
    let padded = format!("{clean}0,c,0\n");
    let model = build(&padded, &spec).unwrap();
    assert_eq!(
        model.fingerprint(),
        build(clean, &spec).unwrap().fingerprint()
    );
    assert!(notes(&model).contains("Dropped 1 of 4 rows for an exposure"));
    let held_out = formats::read_table_from(padded.as_bytes(), "t", &Default::default()).unwrap();
    model.encoding().check_held_out(&held_out, false).unwrap();
}

#[test]
fn shares_are_refused_with_advice_that_gives_their_log_odds_ratio() {
    let spec = Spec {
        weights: Some("n".into()),
        ..logistic()
    };
    for shares in [["0.2", "0.6"], ["20%", "60%"], ["0", "0.6"]] {
        let csv = format!("y,x,n\n{},0,100\n{},1,100\n", shares[0], shares[1]);
        assert!(refusal(&csv, &spec).contains("binomial"));
    }
    let model = build("y,x,n\n1,0,20\n0,0,80\n1,1,60\n0,1,40\n", &spec).unwrap();
    let fit = model.fit(&FitOptions::new(1)).unwrap();
    assert!((fit.summary.parameter("x").unwrap().mean.unwrap() - 6_f64.ln()).abs() < 0.06);
}

#[test]
fn the_first_note_says_which_column_took_which_role() {
    let spec = Spec {
        exclude: vec!["id".into()],
        weights: Some("w".into()),
        ..logistic()
    };
    let model = build(
        "Rats\n,y,x,g,id,w\n0,0,1,a,7,1\n1,1,2,b,8,1\n2,0,4,b,9,2\n",
        &spec,
    )
    .unwrap();
    assert_eq!(
        model.notes()[0],
        "Read 3 rows; response: y; numbers: x; categories: g (2 levels); weights: w; left out: line 1 (\"Rats\"), the row index, id."
    );
}

#[test]
fn one_word_typed_in_two_ways_is_one_level_or_is_noted() {
    let clean = build(
        &cycling(&["Bath", "New York", "New York", "New York"]),
        &logistic(),
    )
    .unwrap();
    let typed = build(
        &cycling(&["Bath", "New York", "New\u{a0}York", "Ｎew York"]),
        &logistic(),
    )
    .unwrap();
    assert_eq!(typed.fingerprint(), clean.fingerprint());
    assert!(
        notes(&build(&cycling(&["yes", "no", "yes."]), &logistic()).unwrap())
            .contains("look alike")
    );
}

#[test]
fn a_last_row_of_totals_is_dropped() {
    let spec = Spec {
        exclude: vec!["town".into()],
        ..Spec::new(Family::Poisson, "y")
    };
    let clean = "town,y,x\na,1,2\nb,0,1\nc,4,3\n";
    let rows = |last| build(&format!("{clean}{last}"), &spec).unwrap().rows();
    assert_eq!(["Total,5,6", "Total,7,9", "d,5,6"].map(rows), [3, 4, 4]);
}
