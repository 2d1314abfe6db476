//! Edge lists and Matrix Market files.

use formats::{
    Choice, Conventions, EdgeList, GraphForm, GraphOptions, HashLines, Weights, is_matrix_market,
    read_graph, read_matrix_market,
};
use proptest::prelude::*;

use crate::file;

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
fn a_row_index_without_a_header_does_not_pass_for_the_sources() {
    let rows = "0,1,2\n1,2,3\n2,3,1\n3,1,3\n";
    let doubt = read_graph(file(rows).path(), &GraphOptions::default()).unwrap_err();
    assert_eq!(doubt.choice(), Some(Choice::NoRowIndex));
    for header in [",source,target", ",0,1"] {
        let graph = read(format!("{header}\n{rows}")).unwrap();
        assert_eq!((graph.labels.concat(), graph.weights), ("123".into(), None));
    }
    let weighted = GraphOptions {
        weights: Weights::Named("V3".into()),
        ..Default::default()
    };
    assert!(
        read_graph(file(rows).path(), &weighted)
            .unwrap()
            .weights
            .is_some()
    );
    assert!(read("0,1,.5\n1,2,3\n2,3,1\n3,1,3\n").is_ok());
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
        ("fan,idol\na,b\nb,c".into(), "may be a header"),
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

/// Each edge as `source>target`, with `*weight` unless that is 1.
fn spelled(text: &str, options: &GraphOptions) -> Result<String, formats::Error> {
    let graph = read_graph(file(text).path(), options)?;
    let spell = |(place, edge): (usize, &[u32; 2])| {
        let [source, target] = edge.map(|node| &graph.labels[node as usize]);
        match graph.weights.as_ref().map_or(1.0, |all| all[place]) {
            1.0 => format!("{source}>{target}"),
            weight => format!("{source}>{target}*{weight}"),
        }
    };
    Ok(graph
        .edges
        .iter()
        .enumerate()
        .map(spell)
        .collect::<Vec<_>>()
        .join(" "))
}

#[test]
fn what_a_list_says_of_itself_is_honoured() {
    for (text, edges) in [
        (
            "# Undirected graph: star.txt\n# FromNodeId\tToNodeId\n0\t1\n0\t2\n",
            "0>1 0>2 1>0 2>0",
        ),
        ("% sym unweighted\n% 2 3 3\n1 2\n1 3\n", "1>2 1>3 2>1 3>1"),
        (
            "Source,Target,Type\na,b,Undirected\na,c,Directed\n",
            "a>b a>c b>a",
        ),
        (
            "# Directed graph, made from an undirected one\n0 1\n0 2\n",
            "0>1 0>2",
        ),
        (
            "source,target,timestamp\na,b,1700000000\nb,c,1700000060\n",
            "a>b b>c",
        ),
        (
            "# SRC DST UNIXTS\n1 2 1700000000\n2 3 1700000060\n",
            "1>2 2>3",
        ),
        ("# Co-purchases (undirected)\n0 1\n", "0>1 1>0"),
        ("1 2 1\n2 1 1\n1 3 1\n", "1>2 2>1 1>3"),
        ("a,b,2024-01-01\nb,c,2024-01-02\n", "a>b b>c"),
        (
            "time,to,from,count,weight\n7,b,a,5,2\n8,c,b,5,1\n",
            "a>b*2 b>c",
        ),
        ("\"\",\"V1\",\"V2\"\n\"1\",7,8\n\"2\",8,9\n", "7>8 8>9"),
        (",0,1,2\n0,a,b,3\n1,b,c,1\n", "a>b*3 b>c"),
        (
            "\"V1\" \"V2\"\n\"1\" \"a\" \"b\"\n\"2\" \"b\" \"c\"\n",
            "a>b b>c",
        ),
        (
            "source,target\n#rust,#go\n#go,c\nc,#rust\n",
            "#rust>#go #go>c c>#rust",
        ),
        ("#a #b\n#b #a\n", "#a>#b #b>#a"),
        ("a b {'weight': 3}\nb c {}\n", "a>b*3 b>c"),
        (
            "a,b,{'colour': 'red', 'weight': np.float64(2.5)}\nb,c,{\"weight\": 4}\n",
            "a>b*2.5 b>c*4",
        ),
        (
            "a b {'colour': 'red', 'size': 2}\nb c {'colour': 'tan', 'size': 3}\n",
            "a>b b>c",
        ),
        ("1 2 0.5\n2 3 1\n3 1 2\n", "1>2*0.5 2>3 3>1*2"),
        ("1 2\n2\t3\n3\t1\n", "1>2 2>3 3>1"),
    ] {
        assert_eq!(
            spelled(text, &GraphOptions::default()).unwrap(),
            edges,
            "{text}"
        );
    }
    let reading = read("Calls\nsource,target,timestamp\na,b,5\n")
        .unwrap()
        .reading
        .to_string();
    assert_eq!(
        reading,
        "Read a list of edges; directed; from source to target; no weights; left out: timestamp, line 1 (\"Calls\")."
    );
}

#[test]
fn a_list_with_two_readings_gives_each_on_request() {
    let with = |change: fn(&mut GraphOptions)| {
        let mut options = GraphOptions::default();
        change(&mut options);
        options
    };
    let matrix = with(|options| options.form = Some(GraphForm::Matrix));
    let hashes = |rule| GraphOptions {
        conventions: Conventions {
            hash_lines: Some(rule),
            ..Default::default()
        },
        ..Default::default()
    };
    for (text, choice, options, edges) in [
        (
            "0 1 1\n1 0 0\n0 1 0\n",
            Choice::GraphForm,
            &matrix,
            "1>2 1>3 2>1 3>2",
        ),
        (
            "0,2,5\n1,0,3\n4,1,0\n",
            Choice::GraphForm,
            &with(|o| o.form = Some(GraphForm::Edges)),
            "0>2*5 1>0*3 4>1*0",
        ),
        (
            ",a,b\na,0,2\nb,1,0\n",
            Choice::GraphForm,
            &matrix,
            "a>b*2 b>a",
        ),
        (
            "a,b,c\n0,1,0\n0,0,1\n1,0,0\n",
            Choice::GraphForm,
            &matrix,
            "a>b b>c c>a",
        ),
        (
            "0 1 0 0\n0 0 1 0\n0 0 0 1\n1 0 0 0\n",
            Choice::GraphForm,
            &matrix,
            "1>2 2>3 3>4 4>1",
        ),
        (
            "1 2 1700000000\n2 3 1700000060\n",
            Choice::Weights,
            &with(|o| o.weights = Weights::None),
            "1>2 2>3",
        ),
        (
            "from,to,km\na,b,3\n",
            Choice::Weights,
            &with(|o| o.weights = Weights::Named("km".into())),
            "a>b*3",
        ),
        (
            "1 2 4 99\n2 3 1 98\n",
            Choice::Weights,
            &with(|o| o.weights = Weights::Named("V3".into())),
            "1>2*4 2>3",
        ),
        (
            "source,target\na,b\n#rust,a\n",
            Choice::HashLines,
            &hashes(HashLines::Rows),
            "a>b #rust>a",
        ),
        (
            "#c a\na b\nb a\n",
            Choice::HashLines,
            &hashes(HashLines::Comments),
            "a>b b>a",
        ),
        (
            "#c,a\n#d,a\n",
            Choice::HashLines,
            &hashes(HashLines::Rows),
            "#c>a #d>a",
        ),
        (
            "US,NA\nNA,US\n",
            Choice::Missing,
            &with(|o| o.conventions = crate::missing(&[])),
            "US>NA NA>US",
        ),
        (
            "0,1\nann,bob\nbob,cy\n",
            Choice::Header,
            &with(|o| o.header = Some(true)),
            "ann>bob bob>cy",
        ),
    ] {
        assert_eq!(
            spelled(text, &GraphOptions::default())
                .expect_err(text)
                .choice(),
            Some(choice),
            "{text}"
        );
        assert_eq!(spelled(text, options).unwrap(), edges, "{text}");
    }
    assert_eq!(
        spelled("# Undirected\n0 1\n", &with(|o| o.directed = true)).unwrap(),
        "0>1"
    );
    assert!(read("ann,Bob\nbob,ann\n").unwrap().notes[0].contains("look alike"));
    assert!(
        read("target,weight\na,1\nb,2\n")
            .unwrap_err()
            .contains("where a node should")
    );
    assert!(read("a b\nb,c\nc,a\na,c\n").unwrap_err().contains("line 1"));
    assert!(
        read("a b {'weight': 3}\nb c {'weight': -1}\n")
            .unwrap_err()
            .contains("line 2: a weight")
    );
    assert!(read("1,2.0\n2,1.0\n3,1.0\n").unwrap().notes[0].contains("two nodes"));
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
        text in "([0-3]|[ \t,;\"#]|\n|\r|from|to|\\{|\\}|-|é|1e999|\n1 2){0,30}",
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
