//! Files that differ only in how they were typed or saved mean the same.

use crate::{FULL, Folder, clean, load_text, meaning, with_entry};

#[test]
fn how_a_file_was_saved_does_not_matter() {
    let crlf = FULL.replace('\n', "\r\n");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let saves = [
        format!("\u{feff}{FULL}").into_bytes(),
        format!("\u{feff}---\r\n{crlf}...\r\n").into_bytes(),
        format!("# remark\n---\n{FULL}---\n").into_bytes(),
        FULL.trim_end().into(),
        utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{FULL}"), u16::to_be_bytes),
    ];
    let folder = Folder::with(&[("k.yaml", FULL)]);
    let expected = meaning(folder.load(&["k.yaml"]));
    for (index, bytes) in saves.iter().enumerate() {
        folder.write("k.yaml", bytes);
        assert_eq!(meaning(folder.load(&["k.yaml"])), expected, "save {index}");
    }
}

#[test]
fn short_spellings_equal_long_ones() {
    let child =
        |body: &str| format!("operatorBox: {{reconcile: {{onCreate: {{jobs: [{{image: a, {body}}}]}}}}}}");
    let event = |on: &str| {
        format!("operatorBox: {{emit: {{events: {{E: {{type: Normal, reason: R, message: m, on: {on}}}}}}}}}")
    };
    let cases = [
        (event("failure"), event("[failure]")),
        ("crFiles: a.yaml".into(), "crFiles: [./a.yaml]".into()),
        ("setup: a.yaml".into(), "setup: {apply: [a.yaml]}".into()),
        ("dependsOn: a".into(), "dependsOn: {a: started}".into()),
        ("dependsOn: {a: }".into(), "dependsOn: [a]".into()),
        ("description: 80".into(), "description: '80'".into()),
        ("crdFile:\noperatorBox: ~\nlabels: {a: }".into(), String::new()),
        ("enrichAll: false\noperatorBox: {reconcile: {queue: {shared: false}}}".into(), String::new()),
        (child("args: '--a={{ .b }}'"), child("args: ['--a={{ .b }}']")),
        (child("adopt: True"), child("adopt: 'true'")),
    ];
    for (short, long) in cases {
        assert_eq!(
            meaning(load_text(&with_entry(&short))),
            meaning(load_text(&with_entry(&long))),
            "{short}"
        );
    }
}

#[test]
fn anchors_and_merge_keys_are_expanded() {
    let anchored = "
x-event: &event {type: Warning, reason: Failed, message: base}
.gate: &gate {on: [failure], reason: Other}
spec:
  crds:
    app:
      operatorBox:
        emit:
          events:
            A: *event
            B: {message: own, <<: [*event, *gate]}";
    let plain = with_entry(
        "operatorBox:\n  emit:\n    events:
      A: {type: Warning, reason: Failed, message: base}
      B: {type: Warning, reason: Failed, message: own, on: [failure]}",
    );
    assert_eq!(meaning(load_text(anchored)), meaning(load_text(&plain)));
}

#[test]
fn each_document_is_a_katalog() {
    let loaded = clean(load_text("spec: {crds: {a: {}}}\n---\nspec: {crds: {b: {}}}"));
    let names: Vec<_> = loaded.katalogs.iter().flat_map(|katalog| katalog.spec.crds.keys()).collect();
    assert_eq!(names, [&"a".into(), &"b".into()]);
}
