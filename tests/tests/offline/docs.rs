//! The manual's Katalogs are valid, and its links lead somewhere.

use std::path::PathBuf;

use orkestra_compiler::Program;
use orkestra_katalog::{Code, LoadOptions, load_str};
use orkestra_tests::{indent, repository};

/// Each page's path and text.
fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["docs", "docs/guides", "docs/reference", "docs/operations"];
    let docs = folders.iter().flat_map(|folder| std::fs::read_dir(repository().join(folder)).unwrap());
    let paths = docs.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap_or_default());
    paths.chain([repository().join("README.md")]).map(read).collect()
}

/// The Katalog that a block is, or that it is the one entry of.
fn katalog(block: &str) -> Option<String> {
    let keys: Vec<_> = block.lines().filter(|line| !line.starts_with('#')).collect();
    if keys.first()?.starts_with("operatorBox:") || keys[0].starts_with("admission:") {
        return Some(format!("spec:\n  crds:\n    example:\n{}", indent(block, 6)));
    }
    (keys.contains(&"spec:") && keys.contains(&"  crds:")).then(|| block.to_owned())
}

#[test]
fn every_katalog_in_the_manual_is_valid() {
    let (mut checked, mut problems) = (0, Vec::new());
    for (path, text) in pages() {
        let blocks = text.split("\n```yaml\n").skip(1).filter_map(|rest| rest.split("\n```").next());
        for katalog in blocks.filter_map(katalog) {
            let program =
                Program::compile(load_str(&path.to_string_lossy(), &katalog, &LoadOptions::default()));
            // The files that an example names are the reader's.
            let errors = program
                .diagnostics
                .iter()
                .filter(|one| one.is_error() && ![Code::MissingFile, Code::Import].contains(&one.code));
            problems.extend(errors.map(|error| program.sources.render(error, false)));
            checked += 1;
        }
    }
    assert!(checked > 0 && problems.is_empty(), "of {checked} Katalogs:\n{}", problems.join("\n"));
}

/// The text outside code, and the anchors of its headings.
fn prose(text: &str) -> (String, Vec<String>) {
    let outside: String = text.split("```").step_by(2).collect();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'), "")
    };
    let anchors = outside.lines().filter(|line| line.starts_with('#')).map(anchor).collect();
    (outside.split('`').step_by(2).collect(), anchors)
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, text) in pages() {
        let (text, _) = prose(&text);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let anchors = || prose(&std::fs::read_to_string(&target).unwrap_or_default()).1;
            if !target.exists() || !(anchor.is_empty() || anchors().iter().any(|known| known == anchor)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
