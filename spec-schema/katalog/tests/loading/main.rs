//! The loader, as a user meets it: files in, a model and messages out.

mod composing;
mod layouts;
mod limits;
mod messages;
mod model;
mod never_panics;
mod spellings;

use std::path::PathBuf;

use orkestra_katalog::model::Entry;
use orkestra_katalog::{LoadOptions, Loaded, load, load_str};
use tempfile::TempDir;

/// A Katalog that uses most of the format.
const FULL: &str = include_str!("full.yaml");

fn load_text(text: &str) -> Loaded {
    load_str("k.yaml", text, &LoadOptions::default())
}

/// A Katalog whose entry `app` has `body`, which starts at line 4, column 7.
fn with_entry(body: &str) -> String {
    let body: String = body.lines().map(|line| format!("      {line}\n")).collect();
    format!("spec:\n  crds:\n    app:\n{body}")
}

/// Each problem as `file:line:column code: message | help`.
fn problems(loaded: &Loaded) -> Vec<String> {
    let line = |problem: &orkestra_katalog::Diagnostic| {
        let place =
            problem.span.map(|span| format!("{} ", loaded.sources.location(span))).unwrap_or_default();
        format!(
            "{place}{}: {} | {}",
            problem.code,
            problem.message,
            problem.help.as_deref().unwrap_or_default()
        )
    };
    loaded.diagnostics.iter().map(line).collect()
}

#[track_caller]
fn clean(loaded: Loaded) -> Loaded {
    assert_eq!(problems(&loaded), [""; 0]);
    loaded
}

fn first_entry(loaded: &Loaded) -> &Entry {
    &loaded.katalogs[0].spec.crds[0]
}

/// The model of a Katalog that loads cleanly, without its positions.
#[track_caller]
fn meaning(loaded: Loaded) -> String {
    let printed = format!("{:#?}", clean(loaded).katalogs);
    printed
        .lines()
        .filter(|line| !line.contains("Span(") && !line.contains("is_in_older_layout"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Files in a folder of their own.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn load(&self, names: &[&str]) -> Loaded {
        load(&names.iter().map(|name| self.path(name)).collect::<Vec<_>>(), &LoadOptions::default())
    }

    /// The problems of loading, with paths relative to the folder.
    fn problems(&self, names: &[&str]) -> Vec<String> {
        let prefix = format!("{}/", self.0.path().display());
        problems(&self.load(names)).iter().map(|problem| problem.replace(&prefix, "")).collect()
    }
}
