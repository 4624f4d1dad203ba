//! The Go project's published sets load, and pass their own simulations.

use std::path::{Path, PathBuf};

use orkestra_tests::*;

/// The files of a kind in a folder or below it.
fn files_of_kind(kind: &str, folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let of = |path: PathBuf| match std::fs::read_to_string(&path) {
        Ok(text) => Vec::from_iter(text.lines().any(|line| line == format!("kind: {kind}")).then_some(path)),
        Err(_) => files_of_kind(kind, &path),
    };
    paths.flat_map(of).collect()
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn each_set_loads_or_is_refused_by_name() {
    let refused = [
        ("go-constructor", "`constructor`"),
        ("serve-translation", "`serve`"),
        ("redis", "`protocol: redis`"),
    ];
    let mut valid = 0;
    for set in std::fs::read_dir(corpus("published")).unwrap().map(|entry| entry.unwrap().path()) {
        // That one needs a registry, so it is among the black-box tests.
        if !set.is_dir() || set.ends_with("oci-motif") {
            continue;
        }
        let main =
            files_of_kind("Komposer", &set).pop().or_else(|| files_of_kind("Katalog", &set).pop()).unwrap();
        let output = orkestra(&set, &["validate", main.to_str().unwrap()]);
        match refused.iter().find(|(name, _)| set.ends_with(name)) {
            Some((_, key)) => {
                assert!(output.stderr.contains(&format!("error[unsupported]: {key}")), "{output:?}")
            }
            None => valid += usize::from(output.success().starts_with("valid")),
        }
    }
    assert_eq!(valid, 12);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn every_simulation_passes_but_the_one_that_is_wrong() {
    let files = files_of_kind("Simulate", &corpus("published"));
    let arguments: Vec<_> =
        ["simulate"].into_iter().chain(files.iter().map(|path| path.to_str().unwrap())).collect();
    let Output { stdout, stderr, .. } = orkestra(repository(), &arguments);
    assert!(stderr.ends_with("error: 1 of 10 simulations failed\n"), "{stdout}{stderr}");
    let missed: Vec<_> = stdout.lines().filter_map(|line| line.trim().strip_prefix("- expected: ")).collect();
    assert_eq!(missed, ["cycle 1: apply configmaps my-cache-config"]);
}

#[test]
fn a_file_of_several_crds_says_when_none_fits_its_entry() {
    let crds = ["Alpha", "Beta"].map(|kind| example_crd(kind, "{}")).join("\n---\n");
    let project = Project::with(&[("crds.yaml", &crds)]);
    for (entry, is_warned) in [("beta", false), ("gamma", true)] {
        project.write("katalog.yaml", &format!("spec: {{crds: {{{entry}: {{crdFile: crds.yaml}}}}}}"));
        let output = Output::of(&mut project.command("validate"));
        let said = output.stderr.clone() + &output.success();
        assert_eq!(said.contains("choose one of Alpha, Beta with `apiTypes.kind`"), is_warned, "{said}");
    }
}
