//! Edge lists and Matrix Market files.

use formats::{EdgeList, GraphOptions, is_matrix_market, read_graph, read_matrix_market};
use proptest::prelude::*;
use tempfile::NamedTempFile;

fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, bytes.as_ref()).unwrap();
    file
}

fn read(bytes: impl AsRef<[u8]>) -> Result<EdgeList, String> {
    read_graph(file(bytes).path(), &GraphOptions::default()).map_err(|error| error.to_string())
}

fn market(rest: &str) -> String {
    format!("%%MatrixMarket matrix {rest}")
}

#[test]
fn lists_are_read_as_people_save_them() {
    for (text, labels) in [
        (
            "# c\r\n7\t007\r\n\r\n% c\r\n007  99999999999 # c",
            ["7", "007", "99999999999"],
        ),
        ("My graph\nu v\n1 2\r2 3\n", ["1", "2", "3"]),
        (
            "My graph\n\nSource, Target\na, b\nb, c\n,\n",
            ["a", "b", "c"],
        ),
        ("\u{feff}sep=;\nto;from\nb;a\nc;b\n", ["a", "b", "c"]),
        (",source,target\n0,a,b\n1,b,c\n", ["a", "b", "c"]),
        ("from to\nto and\n", ["from", "to", "and"]),
        (
            "New York,\"a, \"\"b\"\"\"\n\"a, \"\"b\"\"\",c\n",
            ["New York", "a, \"b\"", "c"],
        ),
        ("a e\u{301}\n\u{e9} c\n", ["a", "\u{e9}", "c"]),
    ] {
        let graph = read(text).unwrap();
        assert_eq!(graph.labels, labels, "{text}");
        assert_eq!(
            (graph.edges, graph.weights),
            (vec![[0, 1], [1, 2]], None),
            "{text}"
        );
    }
    for text in [
        "a b 1,0\nb c 0,5",
        "x;y;z\na;b;1\nb;c;0,5",
        "Source,Target,Type,Weight\na,b,D,1\nb,c,D,.5",
    ] {
        let graph = read(super::gzip(text.as_bytes())).unwrap();
        assert_eq!(graph.labels, ["a", "b", "c"]);
        assert_eq!(graph.weights, Some(vec![1.0, 0.5]));
    }
}

#[test]
fn faults_are_named() {
    for (text, cause) in [
        ("# nothing".into(), "no edges"),
        ("1 2\n2\n3 1\n1 3".into(), "line 2"),
        ("1 2\n2 3 4\n3 1 4".into(), "line 1"),
        ("a b oops\nb c 1\nc a 1".into(), "line 1: a weight"),
        ("a b -1".into(), "not negative"),
        ("a;b;1.234\nb;c;2".into(), "thousands"),
        ("fan,idol\na,b\nb,c".into(), "--header"),
        (market("array complex general\n1 1\n1 1"), "complex"),
        (
            market("coordinate real general\n2 2 999999999\n1 1 1"),
            "cut short",
        ),
        (
            market("array real general\n99999999999 99999999999"),
            "limit",
        ),
        (
            market("coordinate pattern general\n99999999 99999999 1\n1 1"),
            "claims",
        ),
        (market("coordinate pattern general\n2 2 1\n0 1"), "row 0"),
        (
            market("coordinate pattern general\n2 2 1\n1 1\n1 2"),
            "more entries",
        ),
        (
            market("coordinate pattern symmetric\n2 2 2\n2 1\n1 2"),
            "one triangle",
        ),
        (market("coordinate pattern general\n2 3 1\n1 1"), "square"),
    ] {
        let message = read(&text).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn matrices_are_expanded() {
    for (text, entries) in [
        (
            "array real general\n2 2\n1\n2\n0\n4",
            vec![(0, 0, 1.0), (1, 0, 2.0), (1, 1, 4.0)],
        ),
        (
            "array integer symmetric\n2 2\n0\n2\n3",
            vec![(1, 0, 2.0), (0, 1, 2.0), (1, 1, 3.0)],
        ),
        (
            "array real skew-symmetric\n3 3\n0\n0\n3",
            vec![(2, 1, 3.0), (1, 2, -3.0)],
        ),
        (
            "coordinate pattern symmetric\n%\n2 2 2\n1 1\n2 1",
            vec![(0, 0, 1.0), (1, 0, 1.0), (0, 1, 1.0)],
        ),
    ] {
        let file = file(market(text));
        assert!(is_matrix_market(file.path()));
        assert_eq!(
            read_matrix_market(file.path(), None).unwrap().entries,
            entries
        );
    }
}

#[test]
fn node_weights_follow_the_labels() {
    let graph = read("a,b\nb,New York").unwrap();
    let weights = |text| graph.read_node_weights(file(text).path(), None);
    assert_eq!(
        weights("node,weight\nb,2\na,0.5\nb,1").unwrap(),
        [0.5, 3.0, 0.0]
    );
    assert_eq!(weights("a\nNew York").unwrap(), [1.0, 0.0, 1.0]);
    assert!(
        weights("z 1\na 1")
            .unwrap_err()
            .to_string()
            .contains("no node \"z\"")
    );
}

proptest! {
    #![proptest_config(super::seeded(1000))]

    #[test]
    fn no_text_panics(
        banner in "(%%MatrixMarket matrix (array|coordinate) (real|pattern) (general|symmetric|skew-symmetric)\n[0-3] [0-3]( [0-3])?\n)?",
        text in "([0-3]|[ \t,;\"#]|\n|\r|from|to|-|é|1e999|\n1 2){0,30}",
    ) {
        let text = banner + &text;
        if let Ok(graph) = read(&text) {
            prop_assert!(graph.edges.iter().flatten().all(|&node| (node as usize) < graph.labels.len()));
        }
        if let Ok(weights) = read("1 2").unwrap().read_node_weights(file(&text).path(), None) {
            prop_assert!(weights.iter().all(|weight| *weight >= 0.0));
        }
    }
}
