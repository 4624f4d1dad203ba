//! Files of cases that pin the checker's findings, and the CRDs that those cases use.

use crate::{crd, repository, yaml};

/// The text of a CRD for a namespaced kind of the group `example.test`. `schemas` is YAML with the schemas of
/// `spec` and `status` under those keys.
pub fn example_crd(kind: &str, schemas: &str) -> String {
    let mut schemas = yaml(schemas).remove(0);
    crd("example.test", kind, "Namespaced", schemas["spec"].take(), schemas["status"].take()).to_string()
}

/// Checks a file of `tests/offline`. A case is `=== TITLE`, its YAML, and a `--> ` line for each finding.
/// `find` is given the title and the YAML. `UPDATE_DIAGNOSTICS=1` writes what it finds into the file instead.
pub fn check_findings(file: &str, find: impl Fn(&str, &str) -> Vec<String>) {
    let path = repository().join("tests/tests/offline").join(file);
    let expected = std::fs::read_to_string(&path).expect("the cases can be read");
    let mut cases = Vec::new();
    for case in expected.split("=== ").skip(1) {
        let written = case.lines().filter(|line| !line.is_empty() && !line.starts_with("--> "));
        let written: Vec<_> = written.map(str::to_owned).collect();
        let found = find(&written[0], &written[1..].join("\n"));
        cases.push(format!("=== {}\n", [written, found].concat().join("\n")));
    }
    if std::env::var_os("UPDATE_DIAGNOSTICS").is_some() {
        return std::fs::write(path, cases.join("\n")).expect("the cases can be written");
    }
    for (found, expected) in cases.iter().zip(expected.split("=== ").skip(1)) {
        assert_eq!(found.trim_end(), format!("=== {expected}").trim_end());
    }
}
