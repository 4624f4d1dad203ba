//! The files of the getting-started page do what the page says.

use std::fs;

use orkestra_tests::*;

const WEBSITE: &str = "example.com/v1/Website";

/// Writes the `yaml` blocks of a part of the page, each to the file that its first line names.
fn follow(t: &Test<'_>, part: &str) {
    for block in part.split("```yaml\n# ").skip(1) {
        let (name, text) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
        let name = name.trim_end_matches(", continued");
        let earlier = fs::read_to_string(t.folder().join(name)).unwrap_or_default();
        t.write(name, &(earlier + &text.replace("metadata.name: default", "metadata.name: $NS")));
    }
    succeed(t.folder(), &["validate", "--strict"]);
    let files = fs::read_dir(t.folder()).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|path| path.extension().is_some_and(|one| one == "yaml")).collect();
    files.sort();
    assert_eq!(files, ["katalog.yaml", "website.yaml"].map(|name| t.folder().join(name)));
}

#[test]
fn a_website_comes_up_and_its_failure_reaches_the_noticeboard() {
    let t = Test::live();
    let page = fs::read_to_string(repository().join("docs/guides/getting-started.md")).unwrap();
    let (first, second) = page.split_once("\n## Add a second operator").unwrap();
    let launch = Launch::with(&["--apply-cr", "--namespace", "$NS"]);

    follow(&t, first);
    assert_eq!(fs::read_dir(t.folder()).unwrap().count(), 2);
    let lines = fs::read_to_string(t.folder().join("katalog.yaml")).unwrap().lines().count();
    assert!(lines < 30, "the first operator has {lines} lines");
    let mut run = t.launch(&launch);
    assert_eq!(t.ready(WEBSITE, "blog")["status"]["url"], "http://blog:80");
    run.stop();

    follow(&t, second);
    let run = t.launch(&launch);
    run.says("emitted Normal Up: blog serves at http://blog:80");
    t.wait("ConfigMap", "noticeboard", |board| board["data"]["lastFailure"] == "none");

    t.patch(WEBSITE, "blog", json!({"spec": {"port": 99999}}));
    t.wait("ConfigMap", "noticeboard", |board| {
        board["data"]["lastFailure"].as_str().is_some_and(|text| text.contains("99999"))
    });
    t.patch(WEBSITE, "blog", json!({"spec": {"port": 80}}));
    t.told("blog", &["Up", "SyncFailed", "Up"]);
}
