//! Building the `ergodic` program and reading its JSON.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::process::{cargo, command, output};

pub(crate) struct Program(PathBuf);

impl Program {
    pub(crate) fn build(quick: bool) -> Result<Self> {
        // The quick build is that of the tests, which CI has made already.
        let targets = if quick {
            "--all-targets"
        } else {
            "--release --bin ergodic"
        };
        let messages = output(&mut cargo(&format!(
            "build --quiet --workspace {targets} --message-format json-render-diagnostics"
        )))?;
        let executable = |line| {
            let message: Value = serde_json::from_str(line).ok()?;
            let path = message["executable"].as_str()?;
            (message["target"]["name"] == "ergodic" && message["profile"]["test"] == false)
                .then(|| Self(path.into()))
        };
        messages
            .lines()
            .find_map(executable)
            .context("cargo built no program")
    }

    /// The program with `arguments`, to be run in the workspace's root.
    pub(crate) fn command(&self, arguments: &str) -> std::process::Command {
        command(&self.0, arguments)
    }

    /// Runs the program in `folder`, and gives its standard output. It must succeed.
    pub(crate) fn printed(&self, folder: &Path, arguments: &str) -> Result<String> {
        output(command(&self.0, arguments).current_dir(folder))
    }

    /// Runs the program in `folder` with `--json`, whatever its verdict. The exit code must match.
    pub(crate) fn judged(&self, folder: &Path, arguments: &str) -> Result<Value> {
        let mut command = command(&self.0, arguments);
        let output = command.arg("--json").current_dir(folder).output()?;
        let json: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let code = json["verdict"]["ok"]
            .as_bool()
            .map(|ok| if ok { 0 } else { 3 });
        let message = String::from_utf8_lossy(&output.stderr);
        ensure!(
            code.is_some() && code == output.status.code(),
            "{}: {}",
            output.status,
            message.trim()
        );
        Ok(json)
    }

    /// Runs the program in `folder` with `--json`. It must exit with code 0.
    pub(super) fn json<T: DeserializeOwned>(&self, folder: &Path, arguments: &str) -> Result<T> {
        let output = command(&self.0, arguments)
            .arg("--json")
            .current_dir(folder)
            .output()?;
        let json: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        ensure!(
            output.status.success(),
            "{}, verdict {}: {}",
            output.status,
            json["verdict"],
            String::from_utf8_lossy(&output.stderr).trim()
        );
        serde_json::from_value(json).context("the program's JSON lacks a figure")
    }
}
