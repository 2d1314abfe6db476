use crate::{Folder, json};

fn write(folder: &Folder, name: &str, bytes: impl AsRef<[u8]>) {
    std::fs::write(folder.0.path().join(name), bytes).unwrap();
}

fn output(folder: &Folder, line: &str, code: i32) -> [String; 2] {
    let run = folder.run(line).code(code);
    [&run.get_output().stdout, &run.get_output().stderr]
        .map(|bytes| String::from_utf8_lossy(bytes).into())
}

#[test]
fn a_run_folder_predicts_what_the_fit_scored() {
    let folder = Folder::new();
    write(&folder, "new.csv", "V2,V1\n4,1\n\nNA,0\n");
    let fit = json(
        folder
            .fit("t.csv --seed 1 --out run --test new.csv --drop-missing --json")
            .code(0),
    );
    let line = "predict run new.csv --drop-missing";
    let [csv, _] = output(&folder, line, 0);
    let rows: Vec<Vec<_>> = csv.lines().map(|row| row.split(',').collect()).collect();
    assert_eq!(rows[2], ["4", "", "", "", "", "", ""]);
    assert_eq!(rows[0][6], "mean_mcse");
    assert!(rows[1][6].parse::<f64>().unwrap() > 0.0);
    let loss = -rows[1][1].parse::<f64>().unwrap().ln();
    assert!((fit["test"]["value"].as_f64().unwrap() - loss).abs() < 1e-12);
    assert_eq!(output(&folder, &format!("{line} --threads 1"), 0)[0], csv);

    let record = folder.read("run/run.json");
    for (from, to, expected) in [
        ("version\": 2", "version\": 3", "format version 3"),
        ("\"encoding\": {", "", "run.json is damaged"),
        ("\"intercept\": true", "\"intercept\": false", "damaged"),
    ] {
        write(&folder, "run/run.json", record.replace(from, to));
        assert!(output(&folder, line, 1)[1].contains(expected), "{expected}");
    }
}

#[test]
fn a_doubtful_fit_and_shifted_columns_are_flagged() {
    let folder = Folder::new();
    folder.fit("t.npy --seed 1 --draws 10 --out run").code(3);
    let [csv, notes] = output(&folder, "predict run t.npy", 3);
    assert_eq!(csv.lines().count(), 201);
    assert!(notes.contains("cannot be trusted"));
    write(&folder, "wide.csv", "1,0,3\n");
    assert!(
        output(&folder, "predict run wide.csv --no-header", 1)[1].contains("3 unnamed columns")
    );
    folder.fit("t.csv --test text.csv").code(1).stdout("");
}

#[test]
fn absent_libsvm_features_are_zero() {
    let folder = Folder::new();
    write(
        &folder,
        "t.svm",
        "+1 1:1\n-1 2:1\n+1 2:1\n-1 1:2\n+1\n".repeat(20),
    );
    write(&folder, "short.svm", "+1 1:1\n");
    write(&folder, "full.svm", "+1 1:1 2:0 9:1\n");
    folder
        .run("fit t.svm --family logistic --seed 1 --test short.svm --out run")
        .code(0);
    let [short, full] =
        ["short", "full"].map(|name| output(&folder, &format!("predict run {name}.svm"), 0));
    assert_eq!(short[0], full[0]);
    let warning = "no coefficient for them: \"V9\"";
    assert!(full[1].contains(warning) && !short[1].contains("no coefficient"));
    let scored = output(
        &folder,
        "fit t.svm --family logistic --seed 1 --test full.svm",
        0,
    );
    assert!(scored[1].contains(warning));
}

#[test]
fn korean_names_survive_the_run_folder_and_classes_stay_text() {
    let folder = Folder::new();
    let rows = "1,=a\n2,b\n3,c\n1,=a\n2,c\n3,=a\n1,b\n2,=a\n".repeat(10);
    write(
        &folder,
        "k.csv",
        [b"\xb3\xaa\xc0\xcc,y\n", rows.as_bytes()].concat(),
    );
    folder
        .run("fit k.csv --encoding cp949 --family softmax --response y --seed 1 --out run")
        .code(0);
    assert!(output(&folder, "diagnose run", 0)[0].contains("b:나이"));
    let [csv, _] = output(&folder, "predict run k.csv", 0);
    assert!(
        csv.starts_with("line,likeliest,p[%3Da],") && csv.contains("\n2,%3Da,"),
        "{csv}"
    );
}

#[test]
fn ambiguous_numbers_take_the_decimal_mark_of_the_fit() {
    let folder = Folder::new();
    let rows = (0..40).map(|k| format!("\"{},375\",{}\n", k % 9, k % 9 + k % 4));
    write(
        &folder,
        "eu.csv",
        format!("x,y\n{}", String::from_iter(rows)),
    );
    folder
        .run("fit eu.csv --family linear --response y --seed 1 --out run")
        .code(0);
    let predict = |cells: &str, flags: &str| {
        write(&folder, "new.csv", format!("x\n{cells}\n"));
        output(&folder, &format!("predict run new.csv {flags}"), 0)[0].clone()
    };
    let (small, large) = (predict("1.25", ""), predict("1250", ""));
    assert_eq!(predict("\"1,250\"", ""), small);
    assert_eq!(predict("1.250", ""), large);
    assert_eq!(predict("1.250", "--decimal point"), small);

    // An older folder does not have the mark.
    let record = folder.read("run/run.json");
    write(
        &folder,
        "run/run.json",
        record.replace("\"decimal\": \"comma\",", ""),
    );
    assert_eq!(predict("1.250", ""), small);
}
