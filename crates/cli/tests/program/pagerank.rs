//! `ergodic pagerank`.

use super::{Folder, json};

fn folder() -> Folder {
    let folder = Folder::new();
    for (name, text) in [
        ("path", "A B\nB C\n"),
        ("jump", "C 3\n"),
        ("odd", "fan,idol\nA,B\nB,C\n"),
    ] {
        std::fs::write(folder.0.path().join(name), text).unwrap();
    }
    folder
}

#[test]
fn every_flag_gives_its_closed_form() {
    let folder = folder();
    let path = [
        ("C", 1029.0 / 2169.0),
        ("B", 740.0 / 2169.0),
        ("A", 400.0 / 2169.0),
    ];
    for (flags, expected) in [
        ("path --top all", &path[..]),
        ("odd --header --tolerance 1e-13", &path[..]),
        ("path --teleport jump --top 1", &[("C", 1.0)]),
        (
            "path --undirected --damping 0.5 --top 1",
            &[("B", 4.0 / 9.0)],
        ),
    ] {
        let found = json(folder.run(&format!("pagerank --json {flags}")).code(0));
        assert!(found["nodes"] == 3 && found["edges"] == 2);
        let (ranks, bound) = (
            found["ranks"].as_array().unwrap(),
            found["error_bound"].as_f64().unwrap(),
        );
        assert!(ranks.len() == expected.len() && bound <= 1e-10);
        for (entry, (node, rank)) in ranks.iter().zip(expected) {
            assert_eq!(entry["node"], *node);
            assert!((entry["rank"].as_f64().unwrap() - rank).abs() <= bound);
        }
    }
}

#[test]
fn faults_have_their_exit_codes() {
    let folder = folder();
    for (flags, code) in [
        ("absent", 1),
        ("odd", 1),
        ("path --tolerance 1e-17", 1),
        ("path --teleport odd", 1),
        ("path --damping 1", 2),
        ("path --top none", 2),
    ] {
        folder
            .run(&format!("pagerank {flags}"))
            .code(code)
            .stdout("");
    }
}
