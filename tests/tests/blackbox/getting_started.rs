//! The files of the getting-started page do what the page says.

use std::collections::BTreeMap;

use orkestra_tests::*;

const WEBSITE: &str = "example.com/v1/Website";

/// The `yaml` blocks, by the file name in the comment that opens each.
fn files() -> BTreeMap<String, String> {
    let page = std::fs::read_to_string(repository().join("docs/guides/getting-started.md")).unwrap();
    let mut files = BTreeMap::<String, String>::new();
    for block in page.split("```yaml\n# ").skip(1) {
        let (name, text) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
        *files.entry(name.trim_end_matches(", continued").to_owned()).or_default() += text;
    }
    files
}

#[test]
fn a_website_comes_up_and_its_failure_reaches_the_noticeboard() {
    let t = Test::live();
    for (name, text) in files() {
        t.write(&name, &text.replace("metadata.name: default", "metadata.name: $NS"));
    }
    let validated = orkestra(t.folder(), &["validate"]);
    assert_eq!((validated.code, &*validated.stderr), (Some(0), ""));

    let run = t.launch(&Launch::with(&["--apply-cr", "--namespace", "$NS"]));
    run.says("emitted Normal Up: blog serves at http://blog:80");
    t.wait("ConfigMap", "noticeboard", |board| board["data"]["lastFailure"] == "none");

    t.patch(WEBSITE, "blog", json!({"spec": {"port": 99999}}));
    t.wait("ConfigMap", "noticeboard", |board| {
        board["data"]["lastFailure"].as_str().is_some_and(|text| text.contains("99999"))
    });
    t.patch(WEBSITE, "blog", json!({"spec": {"port": 80}}));
    t.told("blog", &["Up", "SyncFailed", "Up"]);
}
