//! Ways of writing a Katalog that published files use and the corpus does not.

use orkestra_tests::*;

const STANDARDS: &str = "
kind: Motif
inputs: [{name: team, required: true}]
notes:
  - {name: zone, expression: motif}
  - {name: address, expression: '{{ .metadata.name }}.{{ zone }}'}
profiles:
  resourceQuotas:
    - {name: team, hard: {pods: 7}}
    - {name: replaced, hard: {pods: 1}}
resources:
  configMaps: [{name: '{{ .inputs.team }}'}]
";

const QUOTAS: &str = "resourceQuotas: [{name: team, profile: team}, {name: replaced, profile: replaced}]";

fn pods(t: &Test<'_>) -> [Value; 2] {
    ["team", "replaced"].map(|name| t.exists("ResourceQuota", name)["spec"]["hard"]["pods"].clone())
}

#[test]
fn a_motif_under_spec_gives_its_notes_and_profiles_and_nothing_else() {
    let t = Test::bare();
    t.write("operators/motifs/standards.yaml", STANDARDS);
    t.write("operators/notes.yaml", "functions: [{name: owner, expression: included}]");
    let widget = operator(
        "Widget",
        &format!(
            "reconcile: {{onReconcile: {{{QUOTAS}}}}}
emit: {{status: {{fields: [{{path: seen, value: '{{{{ address }}}} {{{{ owner }}}}'}}]}}}}"
        ),
    );
    let rest = "  imports: [{motif: motifs/standards.yaml}]
profiles: {resourceQuotas: [{name: replaced, hard: {pods: 2}}]}
notes: {include: notes.yaml, functions: [{name: owner, expression: inline, shadow: true}]}";
    t.write("operators/widget.yaml", &format!("{widget}{rest}"));
    let _run = t.run(
        "{kind: Komposer, imports: {files: [operators/widget.yaml]}, notes: [{name: zone, expression: eu}]}",
    );

    t.cr("Widget", "w", json!({}));
    assert_eq!(t.ready("Widget", "w")["status"]["seen"], "w.eu inline");
    assert_eq!(pods(&t), ["7", "2"]);
    assert_eq!(t.list("ConfigMap"), [Value::Null; 0]);
}

#[test]
fn a_motif_of_an_entry_brings_its_profiles() {
    let t = Test::bare();
    t.write("standards.yaml", STANDARDS);
    let imports = "imports: [{motif: standards.yaml, with: {team: blue}}]";
    let _run = t.run(&operator("Widget", &format!("reconcile: {{{imports}, onReconcile: {{{QUOTAS}}}}}")));

    t.cr("Widget", "w", json!({}));
    t.ready("Widget", "w");
    assert_eq!(pods(&t), ["7", "1"]);
    assert!(t.get("ConfigMap", "blue").is_some());
}

#[test]
fn resource_names_may_be_written_empty_but_may_not_render_empty() {
    let t = Test::bare();
    let _run = t.run(&operator(
        "Widget",
        "onReconcile:
  roles:
    - {name: written, rules: [{resources: [pods], verbs: [get], resourceNames: []}]}
    - {name: rendered, rules: [{resources: [pods], verbs: [get], resourceNames: ['{{ .spec.pods }}']}]}",
    ));

    t.cr("Widget", "w", json!({"pods": []}));
    assert!(t.failed("Widget", "w").contains("resourceNames"));
    assert_eq!(t.exists("Role", "written")["rules"][0]["resources"], json!(["pods"]));
    assert_eq!(t.get("Role", "rendered"), None);
}

#[test]
fn a_limit_range_needs_no_limits() {
    let t = Test::bare();
    let mut run = t.run(&operator("Widget", "onReconcile: {limitRanges: [{name: empty}]}"));

    t.cr("Widget", "w", json!({}));
    t.ready("Widget", "w");
    assert_eq!(t.exists("LimitRange", "empty")["spec"]["limits"], Value::Null);
    run.assert_quiet(&t, "Widget", "w");
}

#[test]
fn a_plural_key_exists_once_it_has_a_child() {
    let t = Test::bare();
    let _run = t.run(&operator(
        "Widget",
        "reconcile:
  onReconcile:
    configMaps: [{name: map, when: [{field: spec.on, exists: true}]}]
    serviceAccounts: [{name: next, when: [{field: '{{ resourceExists .children.configmaps }}', equals: true}]}]
emit: {status: {fields: [{path: any, value: '{{ resourceExists .children.configmaps }}'}]}}",
    ));
    t.cr("Widget", "w", json!({}));
    assert_eq!(t.ready("Widget", "w")["status"]["any"], "false");
    t.cr("Widget", "w", json!({"on": 1}));
    assert_eq!(t.ready("Widget", "w")["status"]["any"], "true");
    t.exists("ServiceAccount", "next");
}
