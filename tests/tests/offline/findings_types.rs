//! What `validate` infers from schemas and types, and what it leaves alone.

use std::path::{Path, PathBuf};

use orkestra_compiler::Program;
use orkestra_katalog::{LoadOptions, Node, NodeKind, Sources, load, load_str, parse_documents};
use orkestra_tests::{
    check_findings, corpus, example_crd, indent, katalogs_under, orkestra, repository, uses_helm,
};

const APP: &str = "
status:
  type: object
  properties:
    phase: {type: string, enum: [Pending, Ready]}
    copies: {type: integer}
    hosts: {type: array, items: {type: string}}
spec:
  type: object
  required: [image, tier]
  properties:
    image: {type: string}
    tier: {type: string, enum: [free, gold], default: free}
    replicas: {type: integer}
    public: {type: boolean}
    ratio: {type: number}
    extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
    db: {type: object, properties: {host: {type: string}}}
    hosts: {type: array, items: {type: string}}
    zones: {type: object, additionalProperties: {type: object, properties: {size: {type: integer}}}}
    ports: {type: array, items: {type: object, properties: {name: {type: string}, port: {type: integer}}}}
";

const STORE: &str = "
spec: {type: object, properties: {size: {type: integer}}}
status: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

const MOTIF: &str = "
apiVersion: orkestra.orkspace.io/v1
kind: Motif
metadata: {name: motif}
inputs: [{name: db}]
status: {fields: [{path: phase, value: '{{ .inputs.db.host }}{{ .inputs.db.hots }}'}]}
";

const SAMPLES: &str = "
apiVersion: example.test/v1
kind: App
metadata: {name: sound}
spec: {image: a, replicas: 2, extra: {any: 1}, zones: {a: {size: 1}}, db: null}
---
apiVersion: example.test/v1
kind: App
metadata: {name: misspelt}
spec: {imge: a, ports: [{port: '80'}]}
---
apiVersion: example.test/v1
kind: App
metadata: {name: wrong, labels: {version: 1.10}}
spec: {tier: glod, hosts: a}
";

fn folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let crds = [example_crd("App", APP), example_crd("Store", STORE)].join("\n---\n");
    for (name, text) in [("crds.yaml", &*crds), ("motif.yaml", MOTIF), ("samples.yaml", SAMPLES)] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// Each finding as `--> position severity[code]: message | help`.
pub fn findings(program: &Program, folder: &Path) -> Vec<String> {
    let shown = program.diagnostics.iter().map(|finding| {
        let position =
            finding.span.map(|span| program.sources.location(span).to_string()).unwrap_or_default();
        let position = position.strip_prefix(&format!("{}/", folder.display())).unwrap_or(&position);
        let severity = if finding.is_error() { "error" } else { "warning" };
        let help = finding.help.as_ref().map(|help| format!(" | {help}")).unwrap_or_default();
        format!("--> {position} {severity}[{}]: {}{help}", finding.code, finding.message)
    });
    shown.collect()
}

fn compile(path: &Path, text: &str, crds: &[PathBuf]) -> Program {
    Program::compile_with(load_str(&path.to_string_lossy(), text, &LoadOptions::default()), crds)
}

/// A case with no `spec` of its own is the body of the entry `app`, and starts at line 4, column 7.
#[test]
fn each_mistake_is_found_and_what_is_correct_is_left_alone() {
    let folder = folder();
    check_findings("findings_types.txt", |title, text| {
        let text = match text.lines().any(|line| line == "spec:") {
            true => text.to_owned(),
            false => format!("spec:\n  crds:\n    app:\n{}\n", indent(text, 6)),
        };
        let program = compile(&folder.path().join("k.yaml"), &text, &[folder.path().join("crds.yaml")]);
        let found = findings(&program, folder.path());
        assert_eq!(title.starts_with("correct"), found.is_empty(), "{title}: {found:#?}");
        found
    });
}

#[test]
fn the_crd_flag_gives_an_entry_its_schema() {
    let folder = folder();
    let katalog = "spec: {crds: {apps: {labels: {a: '{{ .spec.imge }}'}}}}";
    std::fs::write(folder.path().join("katalog.yaml"), katalog).unwrap();
    for (arguments, code, text) in [
        ("validate --strict", 0, "valid"),
        ("validate --crd crds.yaml", 0, "katalog.yaml:1:38"),
        ("validate --crd crds.yaml --crd crds.yaml --strict", 1, "did you mean `image`?"),
        ("validate --crd motif.yaml", 1, "motif.yaml holds no CustomResourceDefinition"),
        ("validate --crd absent.yaml", 1, "absent.yaml"),
    ] {
        let output = orkestra(folder.path(), &arguments.split(' ').collect::<Vec<_>>());
        let said = output.stdout + &output.stderr;
        assert!(output.code == Some(code) && said.contains(text), "{arguments}: {said}");
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn published_katalogs_get_only_these_warnings_about_types() {
    const CODES: [&str; 8] = [
        "unknown-kind",
        "unknown-field",
        "missing-field",
        "wrong-type",
        "bad-value",
        "comparison",
        "argument-type",
        "argument-order",
    ];
    let folder = corpus("katalogs");
    let mut found = Vec::new();
    for path in katalogs_under(&folder) {
        let mut program = Program::compile(load(&[path], &LoadOptions::default()));
        assert_eq!(program.errors(), 0);
        program.diagnostics.retain(|finding| CODES.contains(&finding.code.name()));
        found.extend(findings(&program, &folder));
    }
    // Its CRD declares no `port`, so the API server prunes it.
    let expected = ["37:25", "43:31"].map(|position| {
        format!(
            "--> hello-website/katalog.yaml:{position} warning[unknown-field]: `.spec.port` is always empty: \
             the schema of Website has no such field | there is only `image`, `replicas`"
        )
    });
    assert_eq!(found, expected);
}

/// How many typos were made, and those that no finding points at.
#[derive(Default)]
struct Score {
    made: usize,
    missed: Vec<String>,
}

impl Score {
    /// Swaps two letters of the word at `range`, and looks for a finding on its line.
    fn misspell(&mut self, path: &Path, text: &str, range: std::ops::Range<usize>) {
        let mut word = text[range.clone()].as_bytes().to_vec();
        let is_swappable = |pair: &[u8]| pair[0] != pair[1] && pair.iter().all(u8::is_ascii_alphabetic);
        match word.windows(2).rposition(is_swappable) {
            Some(at) => word.swap(at, at + 1),
            None => word.push(b'x'),
        }
        let word = String::from_utf8(word).unwrap();
        let program = compile(path, &format!("{}{word}{}", &text[..range.start], &text[range.end..]), &[]);
        let line = format!("{}:{}:", path.display(), text[..range.start].matches('\n').count() + 1);
        let mut positions = program.diagnostics.iter().filter_map(|finding| finding.span);
        self.made += 1;
        if !positions.any(|span| program.sources.location(span).to_string().starts_with(&line)) {
            self.missed.push(format!("{line} {word}"));
        }
    }

    fn report(&self, what: &str) -> usize {
        let found = self.made - self.missed.len();
        println!("{what}: {found} of {} reported; not: {:#?}", self.made, self.missed);
        found * 100 / self.made
    }
}

/// Each key of each path through `spec`, outside comments.
fn spec_paths(text: &str) -> Vec<std::ops::Range<usize>> {
    let mut keys = Vec::new();
    for (mut at, _) in text.match_indices("spec.") {
        let before = text[..at].rsplit('\n').next().unwrap();
        if before.trim_start().starts_with('#') || before.ends_with(char::is_alphanumeric) {
            continue;
        }
        let is_in_template = text[..at].rfind("{{") > text[..at].rfind("}}");
        if !is_in_template && !before.trim_end_matches(['.', '$', '"', '\'']).ends_with("field: ") {
            continue;
        }
        let path = text[at..].split(|c: char| !c.is_alphanumeric() && c != '.' && c != '_').next().unwrap();
        for key in path.split('.').filter(|key| !key.is_empty()) {
            keys.push(at..at + key.len());
            at += key.len() + 1;
        }
    }
    keys
}

/// Each key, and whether the author chooses it, so that no spelling is wrong.
fn keys(node: &Node, parent: &str, found: &mut Vec<(std::ops::Range<usize>, bool)>) {
    const NAMING: [&str; 10] = [
        "crds",
        "events",
        "labels",
        "annotations",
        "matchLabels",
        "data",
        "stringData",
        "env",
        "headers",
        "args",
    ];
    match &node.kind {
        NodeKind::List(items) => items.iter().for_each(|item| keys(item, "", found)),
        NodeKind::Map(entries) => {
            for (key, node) in entries {
                found.push((key.span.start as usize..key.span.end as usize, NAMING.contains(&parent)));
                keys(node, key, found);
            }
        }
        _ => {}
    }
}

#[test]
fn nearly_every_typo_in_the_examples_is_reported_on_its_line() {
    let [mut paths, mut fixed, mut free] = [(); 3].map(|()| Score::default());
    for path in katalogs_under(&repository().join("examples")).into_iter().filter(|path| !uses_helm(path)) {
        let text = std::fs::read_to_string(&path).unwrap();
        assert_eq!(findings(&compile(&path, &text, &[]), repository()), [""; 0]);
        spec_paths(&text).into_iter().for_each(|range| paths.misspell(&path, &text, range));
        let mut found = Vec::new();
        for document in parse_documents("katalog.yaml", &text, &mut Sources::default()).unwrap() {
            keys(&document, "", &mut found);
        }
        for (range, is_free) in found {
            if is_free { &mut free } else { &mut fixed }.misspell(&path, &text, range);
        }
    }
    free.report("names that the author chooses");
    assert!(paths.made > 50 && fixed.made > 300);
    assert!(paths.report("keys of `.spec` paths").min(fixed.report("keys of the format")) >= 95);
}
