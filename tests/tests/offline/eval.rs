//! `orkestra eval`.

use orkestra_tests::{Output, orkestra};

#[test]
fn prints_one_result_or_says_where_the_mistake_is() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("cr.yaml", "\u{feff}---\r\nspec: {name: Web, big: 9007199254740993, text: '{{ .x }}'}\r\n"),
        ("cr.json", "{\n\t\"spec\": {\"ports\": [80]}\n}"),
        ("two.yaml", "a: 1\n---\na: 2"),
        ("broken.yaml", "a: [1"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for (template, data, expected) in [
        (
            "{{ toLower .spec.name }} {{ .spec.big }} {{ .spec.text }}",
            "cr.yaml",
            Ok("web 9007199254740993 {{ .x }}\n"),
        ),
        ("{{ toJson .spec }}", "cr.json", Ok("{\"ports\":[80]}\n")),
        ("-{{ .a.b }}{{ add 1 2 }}", "", Ok("-3\n")),
        ("a {{ toLowr .a }}", "", Err(["template:1:6", "toLower"])),
        ("{{ index .spec.ports 1 }}", "cr.json", Err(["template:1:4", "range"])),
        ("{{ .a }}", "two.yaml", Err(["two.yaml:3:1", "second document"])),
        ("{{ .a }}", "broken.yaml", Err(["broken.yaml:1:", "not valid YAML"])),
        ("{{ .a }}", "absent.yaml", Err(["absent.yaml", "cannot read"])),
    ] {
        let arguments = ["eval", template, "--data", data];
        let Output { code, stdout, stderr } =
            orkestra(folder.path(), &arguments[..if data.is_empty() { 2 } else { 4 }]);
        match expected {
            Ok(text) => assert_eq!((code, &*stdout, &*stderr), (Some(0), text, "")),
            Err(parts) => {
                assert!(code == Some(1) && parts.iter().all(|part| stderr.contains(part)), "{stderr}")
            }
        }
    }
}
