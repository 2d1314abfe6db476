use formats::{Choice, DrawsFile, DrawsOptions, Error, RunFolder, RunHeader, read_draws};
use mc_core::Draws;
use ndarray::{Array2, Array3, ShapeBuilder};
use proptest::prelude::*;

fn read(files: &[impl AsRef<[u8]>]) -> Result<DrawsFile, Error> {
    let folder = tempfile::tempdir().unwrap();
    let write = |(index, bytes): (usize, &[u8])| {
        let kind = if bytes.starts_with(b"\x93") {
            "npy"
        } else {
            "csv"
        };
        let path = folder.path().join(format!("{index}.{kind}"));
        std::fs::write(&path, bytes).unwrap();
        path
    };
    let paths: Vec<_> = files
        .iter()
        .map(AsRef::as_ref)
        .enumerate()
        .map(write)
        .collect();
    read_draws(&paths, &Default::default())
}

fn pooled(file: &DrawsFile, name: &str) -> Vec<f64> {
    file.draws.pooled(name).unwrap().to_vec()
}

const STAN: &str = "# method = sample (Default)\n#  num_warmup = 3\n#  save_warmup = 1\n#  thin = 2\n#  max_depth = 7\nlp__,t.1.2\n-1,10\n-2,20\n# Adaptation terminated\n# 1, 2\n-3,30\n-4,inf\n-5,55\n";

#[test]
fn saved_warmup_is_set_apart() {
    let unmarked = STAN.replace("# Adaptation terminated\n", "");
    for text in [STAN, &unmarked, &unmarked.replace("up = 1", "up=true")] {
        let file = read(&[text, text]).unwrap();
        assert_eq!(pooled(&file, "t[1,2]")[..3], [30.0, f64::INFINITY, 55.0]);
        assert_eq!(file.draws.statistics().names(), ["lp__"]);
        assert_eq!(file.draws.facts.max_tree_depth, Some(7));
        assert_eq!(file.rows, [[2, 3, 4], [7, 8, 9]]);
        assert_eq!(file.warmup.unwrap().draws_per_chain(), 2);
    }
}

#[test]
fn a_last_line_cut_anywhere_is_dropped() {
    for lost in 1..=5 {
        let file = read(&[STAN, &STAN[..STAN.len() - lost]]).unwrap();
        assert_eq!(file.draws.chains()[1].nrows(), 2);
        assert!(file.notes[0].contains("line 13: the last line is cut short"));
    }
}

#[test]
fn tables_are_read_as_people_save_them() {
    for text in [
        "chain,draw,mu\n1,1,0.5\n1,2,1.5\n2,1,2.5\n2,2,3.5",
        "\"\",mu,.chain,.iteration,.draw\na,3.5,2,2,4\nb,0.5,1,1,1\nc,2.5,2,1,3\nd,1.5,1,2,2\n",
        "Run 3\n\nIndex;Chain;mu\r\n0;a;0,5\r\n1;b;2,5\r\n2;A;1,5\r\n3;b;3,5\r\n",
        "chain,mu,diverging,energy\n0,.5,False,1\n0,1.5,True,2\n1,2.5,False,1\n1,3.5,False,3\n",
    ] {
        let file = read(&[text]).unwrap();
        assert_eq!(file.draws.names(), ["mu"], "{text}");
        assert_eq!(file.draws.chains().len(), 2);
        assert_eq!(pooled(&file, "mu"), [0.5, 1.5, 2.5, 3.5]);
    }
    let reordered = read(&["draw,b\n0.5,2\n", "b,draw\n4,0.25\n"]).unwrap();
    assert_eq!(pooled(&reordered, "draw"), [0.5, 0.25]);
}

#[test]
fn refusals_name_the_cause() {
    for (files, cause) in [
        (&[&*STAN.replace("= sample", "= optimize")][..], "optimize"),
        (&[&STAN[..STAN.find("-3").unwrap()]], "every row is warm-up"),
        (&["a,b\n1,2\n", "a,c\n1,2\n"], "the column \"c\""),
        (
            &["draw,a\n1,2\n2,3\n1,4\n"],
            "line 4: column \"draw\" has 1",
        ),
        (
            &["a,b\nnan,2\n3,4\n5,6\nx,3\n"],
            "line 5: column \"a\" has the text",
        ),
    ] {
        let message = read(files).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn weights_and_chains_in_columns_do_not_pass_for_parameters() {
    let table =
        |header: &str, cell: &str| format!("{header}\n{}", format!("0.5,{cell}\n").repeat(25));
    let as_parameters = DrawsOptions {
        as_parameters: true,
        ..Default::default()
    };
    for (header, cell) in [
        ("mu,weight", "3"),
        ("mu,Weights", "0.04"),
        ("mu,w", "0.04"),
        ("mu,log_weight", "-3"),
        ("mu,logwt", "-3"),
        ("mu,importance_weight", "2"),
        ("chain1,chain2", "2"),
        ("chain:1.mu,chain:2.mu", "2"),
    ] {
        let text = table(header, cell);
        assert_eq!(
            read(&[&text]).unwrap_err().choice(),
            Some(Choice::AsParameters),
            "{header}"
        );
        let file = read_draws(&[crate::file(text).path()], &as_parameters).unwrap();
        assert_eq!(file.draws.names().len(), 2);
    }
    for (header, cell) in [
        ("mu,weight", "-1"),
        ("mu,w", "0.5"),
        ("b_weight,weight[1]", "1"),
    ] {
        assert!(read(&[table(header, cell)]).is_ok(), "{header}");
    }
}

#[test]
fn scores_are_matched_by_name() {
    let draws = read(&["a,b\n1,2\n"]).unwrap();
    let align = |text| draws.align(&read(&[text]).unwrap());
    assert_eq!(align("b,a\n3,4\n").unwrap().chains()[0][[0, 0]], 4.0);
    assert_eq!(align("da,db\n3,4\n").unwrap().chains()[0][[0, 0]], 3.0);
    assert!(align("b,c\n3,4\n").is_err() && align("a,b\n3,4\n5,6\n").is_err());
}

#[test]
fn arrays_are_read_in_either_order() {
    for fortran in [false, true] {
        let shape = (2, 5, 3).set_f(fortran);
        let values = Array3::from_shape_fn(shape, |(c, d, p)| (100 * c + 10 * d + p) as f64);
        let bytes = crate::npy_bytes(&values);
        let expected = Draws::from_array(values.view()).unwrap();
        assert_eq!(read(&[bytes]).unwrap().draws, expected);
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn a_run_reads_back_to_the_same_bits(
        names in prop::collection::hash_set(r"\PC{0,5}|chain|a\.1|x__|a\[[12b]\]|a_[12b]|a", 2),
        values in prop::collection::vec(prop::num::f64::ANY, 6),
    ) {
        let chain = Array2::from_shape_vec((3, 2), values).unwrap();
        let mut draws = Draws::new(names, vec![chain]).unwrap();
        draws.facts.max_tree_depth = Some(9);
        let folder = tempfile::tempdir().unwrap();
        let header = RunHeader { sampler: "nuts".into(), seed: 1, warmup: 5, thin: 2, ended: true };
        RunFolder::create(&folder, false).unwrap().write_draws(&draws, &header).unwrap();
        let back = read_draws(&[&folder], &Default::default()).unwrap().draws;
        let bits = |draws: &Draws| draws.chains()[0].mapv(|x| (!x.is_nan()).then(|| x.to_bits()));
        prop_assert_eq!(bits(&back), bits(&draws));
        prop_assert_eq!((back.names(), &back.facts), (draws.names(), &draws.facts));
    }

    #[test]
    fn damaged_files_never_panic(
        text in prop::sample::select(&[STAN, ",chain,draw,a\n0,1,1,2\n1,2,1,3\n2,1,2,4\n"][..]),
        edits in prop::collection::vec((0..200_usize, prop_oneof![any::<u8>(), prop::sample::select(&b",\n#\"09"[..])]), 0..6),
        length in 0..300_usize,
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, byte) in edits {
            bytes[at % text.len()] = byte;
        }
        bytes.truncate(length);
        if let Ok(file) = read(&[bytes]) {
            prop_assert!(file.draws.draws_per_chain() > 0);
        }
    }
}
