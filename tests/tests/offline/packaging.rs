//! Each crate's package is whole. `.ci/install-check` builds and runs them, which takes minutes.

use std::path::{Path, PathBuf};
use std::process::Command;

use orkestra_tests::{Output, Value, repository};

fn cargo(arguments: &[&str]) -> String {
    Output::of(Command::new(env!("CARGO")).current_dir(repository()).args(arguments)).success()
}

/// The path without `..`; none if it leaves the package.
fn within(path: &Path) -> Option<PathBuf> {
    path.iter().try_fold(PathBuf::new(), |mut tidy, part| match part == ".." {
        true => tidy.pop().then_some(tidy),
        false => Some(tidy.join(part)),
    })
}

#[test]
fn every_package_contains_its_licences_and_the_files_that_it_includes() {
    let metadata: Value =
        serde_json::from_str(&cargo(&["metadata", "--no-deps", "--format-version=1"])).unwrap();
    let mut includes = 0;
    for package in
        metadata["packages"].as_array().unwrap().iter().filter(|package| package["publish"].is_null())
    {
        let name = package["name"].as_str().unwrap();
        let folder = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
        let listed = cargo(&["package", "--list", "--allow-dirty", "--offline", "--package", name]);
        let contains = |path: &Path| listed.lines().any(|file| Path::new(file) == path);
        for file in ["LICENSE-MIT", "LICENSE-APACHE", "README.md"] {
            assert!(contains(file.as_ref()), "{name} lacks {file}");
        }
        for file in listed.lines().filter(|file| file.ends_with(".rs")) {
            let source = std::fs::read_to_string(folder.join(file)).unwrap();
            // An example in a comment names the reader's files.
            let source: String =
                source.lines().filter(|line| !line.trim_start().starts_with("///")).collect();
            let calls =
                ["include_str!(", "include_bytes!("].into_iter().flat_map(|call| source.split(call).skip(1));
            for included in calls.filter_map(|rest| rest.split('"').nth(1)) {
                let path = within(&Path::new(file).with_file_name(included));
                assert!(path.is_some_and(|path| contains(&path)), "{file} of {name} includes {included}");
                includes += 1;
            }
        }
    }
    assert!(includes > 0);
}
