//! Square matrices and sequences.

use formats::{
    Choice, Error, SequenceOptions, Sequences, Square, SquareOptions, read_sequences, read_square,
};
use ndarray::array;
use proptest::prelude::*;

use crate::file as saved;

fn square(text: &str) -> Result<Square, Error> {
    read_square(saved(text).path(), None)
}

fn sequences(text: &str) -> Result<Sequences, Error> {
    read_sequences(saved(text).path(), &SequenceOptions::default())
}

#[test]
fn every_layout_gives_the_same_matrix() {
    for (text, labels) in [
        (".9,.1\n.5,.5\n", ""),
        ("9e-1 1e-1\n5e-1  5e-1\n", ""),
        (",.9,.1\n,.5,.5\n", ""),
        ("90%,10%\n1/2,1/2\n", ""),
        ("The weather in Oz\n0,9 0,1\n0,5 0,5\n", ""),
        ("\"a\" \"b\"\n\"a\" .9 .1\n\"b\" .5 .5\n", "ab"),
        ("  a  b\na .9 .1\nb .5 .5\n", "ab"),
        ("a,b\n.9,.1\n.5,.5\n", "ab"),
        ("0,1\n.9,.1\n.5,.5\n", "01"),
        ("a,.9,.1\nb,.5,.5\n", "ab"),
        ("a,b\na,.9,.1\nb,.5,.5\n", "ab"),
        ("from,B,A\na,.1,.9\nb,.5,.5\n", "ab"),
        ("from\\to,a,b\na,.9,.1\nb,.5,.5\n", "ab"),
        ("To \\ From,b,a\na,.5,.9\nb,.5,.1\n", "ab"),
        ("to,a,b\na,.9,.5\nb,.1,.5\n", "ab"),
        (",from,to\nfrom,.9,.1\nto,.5,.5\n", "fromto"),
        ("from,7,3\n3,.1,.9\n7,.5,.5\n", "37"),
        (",a,b\n0,.9,.1\n1,.5,.5\n", "ab"),
        ("Weather;;\n\n;a;b\na;0,9;0,1\nb;0,5;0,5\n;;\n", "ab"),
    ] {
        let found = square(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(found.values, array![[0.9, 0.1], [0.5, 0.5]], "{text}");
        assert_eq!(found.labels.unwrap_or_default().concat(), labels, "{text}");
    }
}

#[test]
fn doubtful_matrices_are_refused() {
    for (text, cause) in [
        ("from,a,b\na,1,0\nc,0,1\n", "row \"c\" has no column"),
        ("from,a,b\na,1,0\n", "1 by 2"),
        ("from,to,count\n1,2,5\n2,1,3\n2,2,4\n", "list of moves"),
        ("a,1,0\na,0,1\n", "two rows"),
        ("NA,.1\n.5,.5\n", "column 1 has \"NA\""),
        ("1,0\n,1\n", "write 0"),
        ("1,200;3\n4;5\n", "thousands"),
    ] {
        let message = square(text).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn totals_are_no_state() {
    for text in [
        "from,a,b,All\na,9,1,10\nb,2,3,5\nAll,11,4,15\n",
        "\"\",\"a\",\"b\",\"Sum\"\n\"a\",9,1,10\n\"b\",2,3,5\n\"Sum\",11,4,15\n",
        ";TOTAL;a;b\nTOTAL;15;11;4\na;10;9;1\nb;5;2;3\n",
    ] {
        let found = square(text).unwrap();
        assert_eq!(
            (found.values, found.labels.unwrap().concat()),
            (array![[9., 1.], [2., 3.]], "ab".into())
        );
        assert!(
            found.reading.to_string().contains("left out: the totals"),
            "{text}"
        );
    }
    let as_states = SquareOptions {
        no_totals: true,
        ..Default::default()
    };
    for text in [
        "9,1,10\n2,3,5\n11,4,15\n",
        "von,a,b,Gesamt\na,9,1,10\nb,2,3,5\nGesamt,11,4,15\n",
        "from,none,some,all\nnone,9,1,0\nsome,2,3,5\nall,1,4,7\n",
    ] {
        assert_eq!(
            square(text).unwrap_err().choice(),
            Some(Choice::NoTotals),
            "{text}"
        );
        assert_eq!(
            formats::read_square_with(saved(text).path(), &as_states)
                .unwrap()
                .values
                .nrows(),
            3
        );
    }
}

#[test]
fn every_layout_gives_its_runs() {
    for (text, runs) in [
        ("b\na\nb\n", "bab"),
        ("State\nb\na\nb\n", "bab"),
        ("2\n1\nNA\n1.0\n2\n", "21 12"),
        ("abba\n", "abba"),
        ("a b b a\n", "abba"),
        ("a,b,a\nb,b\n", "aba bb"),
        ("id,t1,t2\n1,1,2\n2,2,2\n", "12 22"),
        ("date,state\nmon,a\ntue,b\nwed,a\n", "aba"),
        (
            ">one\nAAAAAAAAAAAAAAAAAAAC\ngt\n>two\nTG\n",
            "AAAAAAAAAAAAAAAAAAACGT TG",
        ),
    ] {
        let found = sequences(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let spelled =
            |run: &Vec<usize>| run.iter().map(|&state| &found.labels[state][..]).collect();
        assert_eq!(
            found
                .runs
                .iter()
                .map(spelled)
                .collect::<Vec<String>>()
                .join(" "),
            runs
        );
    }
    let doubt = sequences("weather\nsun\nrain\nsun\n").unwrap_err();
    assert_eq!(doubt.choice(), Some(Choice::HeaderOrLetters));
    let list = sequences("from,to,count\n1,2,2\n2,1,1\n2,2,1\n").unwrap_err();
    assert!(list.to_string().contains("list of moves"));
    assert!(sequences("id,time,state\n1,1,a\n1,2,b\n").is_err());
}

proptest! {
    #![proptest_config(crate::seeded(3000))]

    #[test]
    fn any_text_is_read_or_refused(text in "((0|1|2|\\.5|a|b|id|time|2024-01-01|é|%|/| |\"|>|#){0,2}(,|,|;|\n|\n)){0,12}") {
        if let Ok(Square { values, labels, .. }) = square(&text) {
            prop_assert!(values.is_square() && labels.is_none_or(|all| all.len() == values.nrows()));
        }
        if let Ok(found) = sequences(&text) {
            prop_assert!(found.runs.iter().flatten().all(|&state| state < found.labels.len()));
        }
    }
}
