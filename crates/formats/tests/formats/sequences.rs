//! Observed states with gaps, dates, ids and arrows.

use formats::{Choice, Error, Panel, SequenceOptions, read_sequences};
use ndarray::array;
use proptest::prelude::*;

use crate::{file, missing, npy_bytes};

/// The runs, with `-` between the states of each.
fn spelled(bytes: impl AsRef<[u8]>, options: &SequenceOptions) -> Result<String, Error> {
    let found = read_sequences(file(bytes).path(), options)?;
    let spell =
        |run: &Vec<usize>| Vec::from_iter(run.iter().map(|&state| &*found.labels[state])).join("-");
    Ok(Vec::from_iter(found.runs.iter().map(spell)).join(" "))
}

fn panel([id, at, state]: [&str; 3], header: bool) -> SequenceOptions {
    let named = |name: &str| (!name.is_empty()).then(|| name.into());
    SequenceOptions {
        header: Some(header),
        panel: Some(Panel {
            id: named(id),
            at: named(at),
            state: state.into(),
        }),
        ..Default::default()
    }
}

#[test]
fn moves_follow_time_and_stop_at_gaps() {
    for (text, runs) in [
        ("state\na\nb\n\"\"\nb\na\n", "a-b b-a"),
        ("a\nb\nnull\nb\n.\na\nb\n", "a-b b a-b"),
        (",state\n0,a\n1,b\n2,\n3,b\n4,a\n", "a-b b-a"),
        (
            "date,Oslo,Rome\n2024-01-01,a,b\n2024-01-02,b,b\n2024-01-03,b,a\n",
            "a-b-b b-b-a",
        ),
        (
            "2024-01-01,a,b\n2024-01-02,b,\n2024-01-03,b,a\n",
            "a-b-b b a",
        ),
        (
            "year,Oslo,Rome\n2001,1,2\n2002,2,2\n2003,2,1\n",
            "1-2-2 2-2-1",
        ),
        (
            "date,state\n2024-01-03,c\n2024-01-02,b\n2024-01-01,a\n",
            "a-b-c",
        ),
        (
            ",month,rating\n0,2024-03,c\n1,2024-02,b\n2,2024-01,a\n",
            "a-b-c",
        ),
        (
            "when,sky\n2024-01-01,a\n2024-01-02,b\n2024-01-05,b\n2024-01-06,a\n",
            "a-b b-a",
        ),
        ("id,2022,2021,2020\nx,c,b,a\ny,a,a,b\n", "a-b-c b-a-a"),
        (
            "date state\n2024-01-02 b\n2024-01-01 a\n2024-01-03 c\n",
            "a-b-c",
        ),
        (
            "\"t1\" \"t2\"\n\"1\" \"a\" \"b\"\n\"2\" \"b\" \"b\"\n",
            "a-b b-b",
        ),
        ("ad > mail > shop\n", "ad-mail-shop"),
        (
            "path\nad > paid search\nshop\nad>ad>shop\n",
            "ad-paid search shop ad-ad-shop",
        ),
        ("a -> b\nb -> a\na -> b\n", "a-b b-a a-b"),
        (">50\nage>50\n>50\nage>50\n", ">50-age>50->50-age>50"),
        (
            "no rain\nheavy rain\nno rain\n",
            "no rain-heavy rain-no rain",
        ),
        ("sun\nfog\nｓｕｎ\nsun\n", "sun-fog-sun-sun"),
        ("1.1\n1.10\n01\n1\n1.1\n", "1.1-1.10-01-1-1.1"),
    ] {
        assert_eq!(
            spelled(text, &Default::default()).unwrap_or_else(|error| panic!("{text}: {error}")),
            runs,
            "{text}"
        );
    }
    let notes = read_sequences(file("a\nb\n\nb\na\n").path(), &Default::default())
        .unwrap()
        .notes;
    assert!(notes[0].contains("line 3"));
}

#[test]
fn a_long_table_is_refused_until_its_columns_are_named() {
    let rows = "1,1,1\n1,2,2\n1,3,2\n2,1,2\n2,2,1\n2,4,1\n";
    let swapped = "1,1,1\n1,2,2\n2,1,2\n2,2,1\n3,1,2\n4,2,1\n";
    for (text, options) in [
        (rows.into(), panel(["V1", "V2", "V3"], false)),
        (rows.replace(',', " "), panel(["V1", "V2", "V3"], false)),
        (swapped.into(), panel(["V2", "V1", "V3"], false)),
        (
            format!("id,time,state\n{rows}"),
            panel(["id", "time", "state"], true),
        ),
        (
            format!("Person,Wave,Job\n{rows}"),
            panel(["person", "wave", "job"], true),
        ),
        (
            format!("year,firm,grade\n{swapped}"),
            panel(["firm", "year", "grade"], true),
        ),
    ] {
        assert_eq!(
            spelled(&text, &Default::default())
                .expect_err(&text)
                .choice(),
            Some(Choice::Panel),
            "{text}"
        );
        assert_eq!(spelled(&text, &options).unwrap(), "1-2-2 2-1 1", "{text}");
    }
    assert_eq!(
        spelled(rows, &panel(["V1", "", "V3"], false)).unwrap(),
        "1-2-2 2-1-1"
    );
    assert!(
        spelled(rows, &panel(["", "V2", "V3"], false))
            .unwrap_err()
            .to_string()
            .contains("twice")
    );
}

/// Reads rows of `id,t,state`.
fn long(rows: &str, columns: [&str; 3]) -> Result<String, formats::Error> {
    let text = format!("id,t,state\n{}", rows.replace(' ', "\n"));
    spelled(&text, &panel(columns, true))
}

/// One history at these `times`, whose states take turns.
fn turns(times: impl IntoIterator<Item: std::fmt::Display>) -> Result<String, formats::Error> {
    let rows = times.into_iter().zip(["a", "b"].iter().cycle());
    let rows = Vec::from_iter(rows.map(|(time, state)| format!("1,{time},{state}")));
    long(&rows.join(" "), ["id", "t", "state"])
}

#[test]
fn calendars_have_no_gap_at_a_new_year() {
    for times in [
        ["202311", "202312", "202401", "202403"],
        ["20231230", "20231231", "20240101", "20240103"],
        ["2023Q3", "2023Q4", "2024Q1", "2024Q3"],
        ["2023-q3", "2023-q4", "2024-q1", "2024-q3"],
        ["2023m11", "2023m12", "2024m1", "2024m3"],
    ] {
        assert_eq!(turns(times).unwrap(), "a-b-a b", "{times:?}");
    }
}

#[test]
fn the_step_survives_strays_jitter_and_many_gaps() {
    let stray = [0].into_iter().chain((0..12).map(|year| 1 + 12 * year));
    assert_eq!(turns(stray).unwrap(), format!("a b{}-a", "-a-b".repeat(5)));
    let visits = [0, 240, 600, 970, 1300, 1700, 2050];
    assert_eq!(turns(visits).unwrap(), "a b-a-b-a-b-a");
    assert_eq!(turns([0, 1, 3, 5, 7]).unwrap(), "a-b a b a");
}

#[test]
fn panels_that_would_count_false_moves_are_refused() {
    let changes = (0..40).scan(0, |time, k| {
        Some(std::mem::replace(time, *time + 1 + k % 5))
    });
    let shuffled = "7,2,a 8,2,b 7,1,b 8,1,a";
    for (found, cause) in [
        (turns(changes), "changes of state"),
        (turns((0..20).map(|k| 1 << k)), "not evenly spaced"),
        (long(shuffled, ["id", "", "state"]), "not in order"),
        (long(shuffled, ["", "", "state"]), "several histories"),
        (
            long("7,1,a 8,1,b 8,1,a", ["id", "t", "state"]),
            "id \"8\" has the time \"1\" twice",
        ),
    ] {
        let message = found.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn layouts_that_would_count_false_moves_are_refused() {
    for (text, cause) in [
        (
            "date,state\n03/01/2024,a\n02/01/2024,b\n01/01/2024,a\n",
            "2024-01-31",
        ),
        ("1,1\n1,2\n3,2\n3,1\n4,1\n4,1\n", "an id repeats"),
        ("p1,w1,a\np1,w2,b\np2,w1,b\np2,w2,a\n", "an id repeats"),
        ("0\nsun\nfog\nsun\n", "a heading or a state"),
        ("2022,a\n2021,b\n2020,a\n", "times or ids"),
        ("2020,a,b\n2021,b,b\n2022,a,a\n", "times or ids"),
        (
            "time,state\n0.1,a\n0.2,b\n0.7,a\n1.9,b\n",
            "not evenly spaced",
        ),
        (
            "path,conversions\nad > shop,3\nmail > shop,1\nad > mail,2\n",
            "whole path",
        ),
    ] {
        let message = spelled(text, &Default::default())
            .expect_err(text)
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_array_holds_states_and_minus_one_is_a_gap_only_on_request() {
    let marking = |marks| SequenceOptions {
        conventions: missing(marks),
        ..Default::default()
    };
    let gappy = npy_bytes(&array![0_i32, 1, -1, 1, 0]);
    assert_eq!(
        spelled(&gappy, &Default::default()).unwrap_err().choice(),
        Some(Choice::Missing)
    );
    assert_eq!(spelled(&gappy, &marking(&["-1"])).unwrap(), "0-1 1-0");
    assert_eq!(spelled(&gappy, &marking(&[""])).unwrap(), "0-1--1-1-0");
    let rows = array![[0.0, 1.0, f64::NAN], [1.0, 1.0, 0.0]];
    for bytes in [
        npy_bytes(&rows),
        npy_bytes(&rows.t().as_standard_layout().t()),
    ] {
        assert_eq!(spelled(bytes, &Default::default()).unwrap(), "0-1 1-1-0");
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn a_panel_in_any_order_has_the_moves_of_its_histories(
        states in prop::collection::vec(prop::option::weighted(0.8, 0..3_usize), 24),
        order in Just(Vec::from_iter(0..24_usize)).prop_shuffle(),
    ) {
        // Four people, each seen in up to six months.
        let row = |&k: &usize| Some(format!("p{},2024-0{}-01,{}\n", k / 6, k % 6 + 1, states[k]?));
        let text = format!("id,at,state\n{}", String::from_iter(order.iter().filter_map(row)));
        let pairs = states.chunks(6).flat_map(|history| history.windows(2));
        let mut expected: Vec<_> = pairs.filter_map(|pair| Some([pair[0]?, pair[1]?].map(|s| s.to_string()))).collect();
        let found = read_sequences(file(text).path(), &panel(["id", "at", "state"], true))?;
        let moves = found.runs.iter().flat_map(|run| run.windows(2));
        let mut moves: Vec<_> = moves.map(|pair| [0, 1].map(|end| found.labels[pair[end]].clone())).collect();
        expected.sort();
        moves.sort();
        prop_assert_eq!(moves, expected);
    }
}
