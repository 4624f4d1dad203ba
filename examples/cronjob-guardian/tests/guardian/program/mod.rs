//! The commands, and what ships beside the program.

mod chart;
mod commands;
mod demo;
mod install;
mod reaction;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A file of this package.
fn own(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The program, with no way to a cluster.
fn program(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cronjob-guardian"));
    command.current_dir(folder).stdin(Stdio::null()).env_remove("KUBERNETES_SERVICE_HOST");
    command.env("KUBECONFIG", folder.join("no-kubeconfig")).env("NO_PROXY", "127.0.0.1,localhost");
    command
}
