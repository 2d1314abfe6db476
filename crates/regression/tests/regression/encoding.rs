//! Categories, missing cells and roles.

use regression::{Family, Regression, Spec};

use crate::{build, refusal};

fn logistic() -> Spec {
    Spec::new(Family::Logistic, "y")
}

fn noted(model: &Regression, words: &str) -> bool {
    model.notes().iter().any(|note| note.contains(words))
}

#[test]
fn levels_are_sorted_ignoring_case_and_a_retyped_word_is_one_level() {
    let csv =
        ",y,town,dose\n1,no,bath,10\n2,Yes,York,9\n3,yes,Acle,10\n4,yes,bath,2\n5,no,BATH,9\n";
    let spec = Spec {
        categorical: vec!["dose".into()],
        ..logistic()
    };
    let model = build(csv, &spec).unwrap();
    assert_eq!(
        model.names().join(" "),
        "intercept town[bath] town[York] dose[9] dose[10]"
    );
    assert!(noted(&model, "The event is y = yes.") && noted(&model, "\"bath\" and \"BATH\""));
}

#[test]
fn codes_that_differ_only_in_case_are_not_merged_unasked() {
    let csv = "y,gene\n0,AA\n1,Aa\n0,aa\n1,AA\n";
    assert!(refusal(csv, &logistic()).contains("differ only in case"));
    let spec = Spec {
        categorical: vec!["gene".into()],
        ..logistic()
    };
    assert_eq!(
        build(csv, &spec).unwrap().names().join(" "),
        "intercept gene[Aa] gene[aa]"
    );
}

#[test]
fn dropped_rows_bring_no_levels_and_a_saved_index_is_no_predictor() {
    let csv = "Unnamed: 0,y,x,g,w\n0,0,1,a,1\n1,1,NA,c,1\n2,1,3,b,1\n3,0,2,d,0\n4,0,5,b,2\n";
    let spec = Spec {
        drop_missing: true,
        weights: Some("w".into()),
        ..logistic()
    };
    let model = build(csv, &spec).unwrap();
    assert_eq!(
        (model.names().join(" "), model.rows()),
        ("intercept x g[b]".into(), 3)
    );
    assert!(noted(&model, "Dropped 1 of 5 rows for missing"));
}

#[test]
fn collinear_columns_are_named_and_no_others() {
    let rows = (0..3000).map(|i| {
        format!(
            "{},{},{},{},{}\n",
            i % 2,
            i % 7,
            i % 11,
            i % 13,
            2 * (i % 7) - i % 13 + 5
        )
    });
    let model = build(
        &format!("y,a,b,c,d\n{}", String::from_iter(rows)),
        &logistic(),
    )
    .unwrap();
    assert!(
        noted(&model, "\"a\", \"c\" and \"d\" are collinear"),
        "{:?}",
        model.notes()
    );
    // The two columns differ in just one row, which a sample of the rows misses.
    let rows = (0..3000).map(|i| format!("{},{},{}\n", i % 2, i % 7, i % 7 + i32::from(i == 1)));
    assert!(!noted(
        &build(&format!("y,a,b\n{}", String::from_iter(rows)), &logistic()).unwrap(),
        "collinear"
    ));
}

#[test]
fn bad_tables_are_refused_with_the_cause() {
    let table = |count, row: fn(usize) -> String| {
        format!("y,x\n{}", String::from_iter((0..count).map(row)))
    };
    let [linear, poisson, softmax] =
        [Family::Linear, Family::Poisson, Family::Softmax].map(|family| Spec::new(family, "y"));
    let exposed = Spec {
        exposure: Some("x".into()),
        ..poisson.clone()
    };
    let weighted = Spec {
        weights: Some("x".into()),
        ..logistic()
    };
    let dropping = Spec {
        drop_missing: true,
        ..logistic()
    };
    for (csv, spec, words) in [
        (
            "y,x\n0,1\n1,?\n0,3\n",
            &logistic(),
            &["line 3", "\"x\"", "DropMissing"][..],
        ),
        (
            "y,x\n0,1\n1,<2\n0,3\n1,4\n0,NA\n",
            &dropping,
            &["line 3", "\"<2\"", "MissingOrCategorical"],
        ),
        ("y,x\n0,NA\n1,inf\n0,3\n", &dropping, &["line 3", "finite"]),
        ("y,x\n0,NA\n1,NA\n", &dropping, &["no row is complete"]),
        (
            "y,x\na,1\nb,2\nc,3\n",
            &logistic(),
            &["two values", "\"c\""],
        ),
        ("y,x\n1,1\n2.5,2\n", &poisson, &["line 3", "whole number"]),
        ("y,x\n1,1\n2,0\n", &exposed, &["line 3", "positive"]),
        ("y,x\n1,1\n0,-1\n", &weighted, &["line 3", "weight"]),
        (
            "y,x\n32,0\n50,10\n98.6,37\n212,100\n",
            &linear,
            &["exact linear function", "\"x\""],
        ),
        ("y,x\n3,0\n3,1\n", &linear, &["same in every row"]),
        ("y,sigma\n1,0\n5,1\n2,3\n", &linear, &["named \"sigma\""]),
        (
            &table(8200, |i| format!("{},t{}\n", i % 2, i / 2)),
            &logistic(),
            &["\"x\"", "4000 levels"],
        ),
        (
            &table(50, |i| format!("{},t{i}\n", i % 2)),
            &logistic(),
            &["\"x\"", "names the rows"],
        ),
        (
            &table(2000, |i| format!("{},t{}\n", i % 9, i / 2)),
            &softmax,
            &["8000 parameters"],
        ),
    ] {
        let message = format!("{} {:?}", refusal(csv, spec), crate::choice(csv, spec));
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{words:?}: {message}"
        );
    }
}
