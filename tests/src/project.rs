//! A user's folder, with a cache and a Docker configuration of its own.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Output, command};

/// A folder in which the program runs.
pub struct Project(TempDir);

impl Project {
    /// With these files.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().expect("a temporary folder can be made"));
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.path().join(name);
        path.parent().into_iter().try_for_each(fs::create_dir_all).expect("the folder can be made");
        fs::write(path, text).expect("the file can be written");
    }

    /// Reads a file.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).expect("the file can be read")
    }

    /// Empties its cache, as a new machine would have it.
    pub fn clear_cache(&self) {
        fs::remove_dir_all(self.path().join(".cache")).expect("there is a cache");
    }

    /// The program, with arguments that have spaces between them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = command(self.path());
        command
            .env("ORKESTRA_CACHE_DIR", self.path().join(".cache"))
            .env("DOCKER_CONFIG", self.path().join(".docker"));
        command.env_remove("ORK_REGISTRY").env_remove("ORK_MOTIFS_REGISTRY").args(arguments.split(' '));
        command
    }

    /// Runs the program, which must succeed, and returns its standard output.
    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> String {
        Output::of(&mut self.command(arguments)).success()
    }

    /// Runs the program, which must fail and say each of these.
    #[track_caller]
    pub fn fail(&self, arguments: &str, parts: &[&str]) {
        let output = Output::of(&mut self.command(arguments));
        assert!(
            output.code == Some(1) && parts.iter().all(|part| output.stderr.contains(part)),
            "{parts:?}: {output:#?}"
        );
    }
}
