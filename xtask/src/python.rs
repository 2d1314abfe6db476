//! Python environments with pinned packages, kept under `target/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::{command, root, run};

/// The interpreter of the environment `target/NAME`, with `requirements` (a path from the
/// workspace's root) installed. Pip runs again only when that file has changed.
pub(crate) fn environment(name: &str, requirements: impl AsRef<Path>) -> Result<PathBuf> {
    let requirements = root().join(requirements);
    let wanted = fs::read_to_string(&requirements)
        .with_context(|| format!("cannot read {}", requirements.display()))?;
    let folder = root().join("target").join(name);
    let python = folder.join(if cfg!(windows) {
        "Scripts/python.exe"
    } else {
        "bin/python"
    });
    let stamp = folder.join("installed-requirements.txt");
    if !python.exists() || !fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        run(command("python3", "-m venv").arg(&folder))
            .context("this task needs Python 3 with its venv module")?;
        run(command(
            &python,
            "-m pip install --quiet --disable-pip-version-check -r",
        )
        .arg(&requirements))?;
        fs::write(stamp, wanted)?;
    }
    Ok(python)
}
