//! The archives of a release, and their checksums.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::process::{cargo, command, output, root, run as execute};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "ergodic.bash"),
    ("zsh", "_ergodic"),
    ("fish", "ergodic.fish"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tag being released, which must be `v` and the version
    #[arg(long)]
    tag: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let changelog = fs::read_to_string(root().join("CHANGELOG.md"))?;
    check_version(VERSION, args.tag.as_deref(), &changelog)?;
    let changes = output(&mut command("git", "status --porcelain"))?;
    ensure!(changes.is_empty(), "the tree is not clean:\n{changes}");

    let dist = root().join("target/dist");
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    fs::create_dir_all(&dist)?;
    let source = format!("ergodic-{VERSION}.tar.gz");
    let archive = format!("archive --prefix ergodic-{VERSION}/ HEAD --output");
    execute(command("git", &archive).arg(dist.join(&source)))?;
    let binary = pack_program(&dist)?;
    let sums = output(
        command("sha256sum", "")
            .args([source, binary])
            .current_dir(&dist),
    )?;
    fs::write(dist.join("SHA256SUMS"), &sums)?;
    print!("In {}:\n{sums}", dist.display());
    Ok(())
}

fn check_version(version: &str, tag: Option<&str>, changelog: &str) -> Result<()> {
    if let Some(tag) = tag {
        ensure!(
            tag.strip_prefix('v') == Some(version),
            "the tag is {tag}, but the version is {version}"
        );
    }
    let newest = changelog.lines().find_map(|line| line.strip_prefix("## "));
    ensure!(
        newest.and_then(|heading| heading.split_whitespace().next()) == Some(version),
        "the first section of CHANGELOG.md must be `## {version}`"
    );
    Ok(())
}

/// Builds the binary archive in `dist`, and returns its name.
fn pack_program(dist: &Path) -> Result<String> {
    let build =
        "build --locked --release --package ergodic --message-format json-render-diagnostics";
    let program = output(&mut cargo(build))?
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(String::from))
        .context("Cargo built no program")?;
    let host = output(&mut command("rustc", "--print host-tuple"))?;
    let name = format!("ergodic-{VERSION}-{}", host.trim());
    let folder = dist.join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(&program, folder.join("ergodic"))?;
    for (shell, file) in COMPLETIONS {
        let script = output(command(&program, "completions").arg(shell))?;
        fs::write(folder.join("completions").join(file), script)?;
    }
    execute(
        command(
            "cp",
            "-R README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs",
        )
        .arg(&folder),
    )?;
    let archive = format!("{name}.tar.gz");
    execute(
        command("tar", "-czf")
            .args([&archive, &name])
            .current_dir(dist),
    )?;
    fs::remove_dir_all(folder)?;
    Ok(archive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tag_and_changelog_must_name_the_version() {
        let passes = |tag, changelog| check_version("0.1.0", tag, changelog).is_ok();
        assert!(passes(None, "# Changelog\n\n## 0.1.0\n"));
        assert!(passes(Some("v0.1.0"), "## 0.1.0 - 2026-01-01\n"));
        assert!(!passes(Some("v0.1.1"), "## 0.1.0\n"));
        assert!(!passes(None, "## Unreleased\n\n## 0.1.0\n"));
        assert!(!passes(None, "## 0.1.0-rc1\n"));
    }
}
