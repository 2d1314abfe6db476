//! The rule that crates depend strictly downward, and that the light ones stay light.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::process::{cargo, output};

/// Each package, and the packages of this workspace that it may depend on.
#[rustfmt::skip]
const LAYERS: &[(&str, &[&str])] = &[
    ("mc-core", &[]),
    ("autodiff", &["mc-core"]),
    ("markov", &["mc-core"]),
    ("mcmc", &["mc-core", "autodiff"]),
    ("langevin", &["mc-core", "mcmc"]),
    ("diagnostics", &["mc-core"]),
    ("models", &["mc-core", "autodiff", "mcmc", "langevin"]),
    ("formats", &["mc-core"]),
    ("cluster", &["mc-core"]),
    ("report", &["mc-core", "diagnostics", "markov"]),
    ("inference", &["mc-core", "mcmc", "langevin", "diagnostics", "formats", "report"]),
    ("regression", &["mc-core", "mcmc", "langevin", "diagnostics", "models", "formats", "inference"]),
    ("ergodic", LIBRARIES),
    ("xtask", LIBRARIES),
];
#[rustfmt::skip]
const LIBRARIES: &[&str] =
    &["mc-core", "autodiff", "markov", "mcmc", "langevin", "diagnostics", "models", "formats", "report", "inference", "regression", "cluster"];
/// What any package's tests and examples may use besides.
const FOR_TESTS: &[&str] = &["diagnostics", "formats"];
/// Importing one of `LIGHT` must compile none of `HEAVY`.
const LIGHT: &[&str] = &["mc-core", "mcmc", "langevin", "diagnostics", "formats"];
const HEAVY: &[&str] = &["faer", "ndarray-linalg", "clap", "indicatif", "parquet"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    kind: Option<String>,
}

pub(crate) fn check() -> Result<()> {
    let metadata: Metadata = serde_json::from_str(&output(&mut cargo(
        "metadata --no-deps --format-version 1",
    ))?)?;
    let mut faults = wrong_edges(&metadata.packages);
    for package in LIGHT {
        // Unlike the metadata's graph, this has only the features that the package itself asks for.
        let tree = output(cargo("tree --edges normal,build --prefix none --package").arg(package))?;
        faults.extend(heavy_crates(&tree).map(|name| format!("{package} must not pull in {name}")));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn wrong_edges(packages: &[Package]) -> Vec<String> {
    let layer = |name: &str| LAYERS.iter().find(|layer| layer.0 == name);
    let mut faults = Vec::new();
    for Package { name, dependencies } in packages {
        let Some((_, allowed)) = layer(name) else {
            faults.push(format!("{name} has no layer; give it one in {}", file!()));
            continue;
        };
        for dependency in dependencies {
            let target = dependency.name.as_str();
            let for_tests =
                dependency.kind.as_deref() == Some("dev") && FOR_TESTS.contains(&target);
            if layer(target).is_some() && !allowed.contains(&target) && !for_tests {
                faults.push(format!("{name} must not depend on {target}"));
            }
        }
    }
    faults
}

fn heavy_crates(tree: &str) -> impl Iterator<Item = &str> {
    tree.lines()
        .filter_map(|line| line.split(' ').next())
        .filter(|name| HEAVY.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(from: &str, to: &str, kind: Option<&str>) -> Vec<String> {
        let dependency = Dependency {
            name: to.into(),
            kind: kind.map(String::from),
        };
        wrong_edges(&[Package {
            name: from.into(),
            dependencies: vec![dependency],
        }])
    }

    #[test]
    fn only_downward_edges_pass() {
        assert!(faults("langevin", "mcmc", None).is_empty());
        assert!(faults("mcmc", "serde", None).is_empty());
        assert!(faults("mcmc", "diagnostics", Some("dev")).is_empty());
        assert_eq!(
            faults("mcmc", "diagnostics", None),
            ["mcmc must not depend on diagnostics"]
        );
        assert_eq!(faults("mcmc", "formats", Some("build")).len(), 1);
        assert_eq!(faults("mcmc", "models", Some("dev")).len(), 1);
        assert_eq!(faults("newcomer", "serde", None).len(), 1);
    }

    #[test]
    fn a_heavy_crate_is_found() {
        assert!(heavy_crates("mc-core v0.1.0\nfaer v0.24.0\n").eq(["faer"]));
    }
}
