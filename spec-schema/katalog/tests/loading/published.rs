//! Katalogs written for the Go project load unchanged.

use std::path::{Path, PathBuf};

use orkestra_katalog::{LoadOptions, load, read_documents};

use crate::clean;

fn katalogs_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let inside = |path: PathBuf| if path.is_dir() { katalogs_under(&path) } else { vec![path] };
    paths.flat_map(inside).filter(|path| path.ends_with("katalog.yaml")).collect()
}

#[test]
fn published_katalogs_and_their_files_load() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus/katalogs");
    if !corpus.is_dir() {
        return println!("skipped: there is no corpus at {}", corpus.display());
    }
    let paths = katalogs_under(&corpus);
    assert!(paths.len() >= 12);
    for path in paths {
        let mut loaded = clean(load(&[path], &LoadOptions::default()));
        for entry in loaded.katalogs[0].spec.crds.values() {
            for file in entry.crd_file.iter().chain(&entry.cr_files).chain(&entry.setup.apply) {
                let documents = read_documents(file, Some(file.span), &mut loaded.sources).unwrap();
                assert!(documents[0].get("kind").is_some(), "{}", file.display());
            }
        }
    }
}
