//! Conversions, and `validate --against`.

use std::sync::Arc;

use fastrand::Rng;
use orkestra_compiler::Program;
use orkestra_core::conversion::Conversion;
use orkestra_core::schema::crd;
use orkestra_katalog::{LoadOptions, load_str};
use orkestra_tests::{Value, json, orkestra};

const UNCONVERTED: &str = "orkestra.orkspace.io/unconverted";
const ERROR: &str = "orkestra.orkspace.io/conversion-error";
const VERSIONS: [&str; 3] = ["v1", "v2", "v3"];

/// Renames, a swap, a split, a change of type, and fields that each version lacks, also in the items of a list.
const KATALOG: &str = r#"
spec:
  crds:
    site:
      apiTypes: {group: example.com, version: v3, kind: Site}
      schema:
        types:
          Old: {name: string, num: integer, note: string}
          New: {name: string, number: integer, tls: boolean | default=false}
          Keyed: {id: string | required=true, weight: integer, tls: boolean}
          Route: {host: string, path: string, tls: boolean}
          OldKeyed: {key: string, weight: integer}
          OldRoute: {host: string, path: string}
        spec:
          scale: {replicas: integer | maximum=1000, auto: boolean}
          host: string
          port: integer
          ports: "[]New"
          named: map[string]New
          keyed: "[]Keyed | listType=map listMapKey=id"
          routes: "[]Route"
          left: string
          right: string
          extra: object
          tier: string | default=basic enum="basic,gold"
        versions:
          v2:
            spec: {size: integer, host: string, port: integer, ports: "[]Old", named: "map[string]Old", keyed: "[]OldKeyed", routes: "[]OldRoute", left: string, right: string, extra: object, tags: "[]string"}
          v1:
            spec: {size: string, address: string, ports: "[]Old", legacy: "map[string]string", tags: "[]string"}
      admission:
        conversion:
          paths:
            - from: v2
              to: v3
              rename: {size: scale.replicas, "ports[].num": "ports[].number", "keyed[].key": "keyed[].id", named.*.num: named.*.number, left: right, right: left}
              omit: [tier, scale.auto, tags, "ports[].note", "ports[].tls", named.*.note, named.*.tls, "keyed[].tls", "routes[].tls"]
            - from: v1
              to: v2
              set: {host: '{{ listGet (split .spec.address ":") 0 }}', port: '{{ listGet (split .spec.address ":") 1 }}'}
              omit: [legacy]
            - from: v2
              to: v1
              spec:
                size: "{{ .spec.size }}"
                address: "{{ .spec.host }}{{ with .spec.port }}:{{ . }}{{ end }}"
                ports: "{{ .spec.ports }}"
                tags: "{{ toJson .spec.tags }}"
              omit: [left, right, extra, named, keyed, routes]
"#;

fn conversion() -> Arc<Conversion> {
    let program = Program::compile(load_str("katalog.yaml", KATALOG, &LoadOptions::default()));
    assert_eq!(program.report(false).collect::<Vec<_>>().join("\n"), "");
    program.operators[0].webhooks.conversion.clone().unwrap()
}

fn site(version: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("example.com/{version}"), "kind": "Site", "metadata": {"name": "a"}, "spec": spec})
}

fn random(schema: &Value, rng: &mut Rng) -> Value {
    const TEXTS: [&str; 10] =
        ["", "a", "007", "1.10", "12", "true", "h:80", "h:x:9", "{{ .spec }}", "[\"é\"]"];
    let several =
        |schema: &Value, rng: &mut Rng| Vec::from_iter((0..rng.u8(..4)).map(|_| random(schema, rng)));
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][rng.usize(..2)].clone(),
        Some("string") => rng.choice(TEXTS).into(),
        Some("integer") => rng.choice([0, -1, 80, 1000]).into(),
        Some("boolean") => rng.bool().into(),
        Some("array") => several(&schema["items"], rng).into(),
        _ if schema["additionalProperties"].is_object() => several(&schema["additionalProperties"], rng)
            .into_iter()
            .enumerate()
            .map(|(at, one)| (format!("k.{at}"), one))
            .collect(),
        _ if schema["properties"].is_null() => {
            rng.choice([json!({}), json!({"a": null, "b": [{"c": 1.5}], "d": ""})]).unwrap()
        }
        _ => {
            let fields = schema["properties"].as_object().unwrap().iter();
            let chosen: Vec<_> = fields.filter(|_| rng.u8(..4) > 0).collect();
            chosen.into_iter().map(|(key, field)| (key.clone(), random(field, rng))).collect()
        }
    }
}

#[test]
fn a_cr_that_returns_to_its_version_by_any_way_is_as_it_was() {
    let (conversion, mut kept) = (conversion(), 0);
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let start = rng.choice(VERSIONS).unwrap();
        let schema = &conversion.versions[start].declared;
        let mut original = site(start, random(&schema["properties"]["spec"], rng));
        original["status"] = json!({"lastError": "unchanged"});
        crd::fill_defaults(schema, &mut original);
        let mut cr = original.clone();
        for _ in 0..rng.u8(1..5) {
            let version = rng.choice(VERSIONS).unwrap();
            cr = conversion.convert(&cr, version).unwrap();
            assert_eq!(conversion.versions[version].kind.schema.prune(&mut cr), [""; 0], "seed {seed}");
            kept += usize::from(cr["metadata"]["annotations"][UNCONVERTED].is_string());
        }
        assert_eq!(conversion.convert(&cr, start).unwrap(), original, "seed {seed}, by way of {cr}");
    }
    assert!(kept > 1000, "only {kept} conversions had anything to keep");
}

#[test]
fn an_edit_in_another_version_wins_and_the_rest_is_restored() {
    let conversion = conversion();
    let port = |name: &str, number: u16, tls: bool| json!({"name": name, "number": number, "tls": tls});
    let spec = json!({"scale": {"replicas": 2, "auto": true}, "tier": "gold", "left": "l", "ports": [port("a", 1, true), port("b", 2, true)]});
    let mut old = conversion.convert(&site("v3", spec), "v2").unwrap();
    assert_eq!(
        old["spec"],
        json!({"size": 2, "right": "l", "ports": [{"name": "a", "num": 1}, {"name": "b", "num": 2}]})
    );
    old["spec"] = json!({"size": 3, "ports": [{"name": "c", "num": 3}, {"name": "b", "num": 4}, {"name": "a", "num": 1}]});
    let wanted = json!({"scale": {"replicas": 3, "auto": true}, "tier": "gold", "ports": [port("c", 3, false), port("b", 4, true), port("a", 1, true)]});
    assert_eq!(conversion.convert(&old, "v3").unwrap(), site("v3", wanted));
}

/// The spec in v3, after a client of v2 has replaced it.
fn edited_in_v2(spec: Value, edited: Value) -> Value {
    let conversion = conversion();
    let mut old = conversion.convert(&site("v3", spec), "v2").unwrap();
    old["spec"] = edited;
    conversion.convert(&old, "v3").unwrap()["spec"].take()
}

#[test]
fn removing_a_field_in_the_old_version_keeps_the_siblings_that_it_has_in_the_new() {
    assert_eq!(
        edited_in_v2(json!({"scale": {"replicas": 2, "auto": true}}), json!({}))["scale"],
        json!({"auto": true})
    );
    assert_eq!(
        edited_in_v2(json!({"scale": {"replicas": 2}, "tier": "gold"}), json!({})),
        json!({"tier": "gold"})
    );
}

#[test]
fn what_only_one_version_has_of_an_item_follows_that_item_and_no_other() {
    let keyed = json!({"keyed": [{"id": "a", "weight": 1, "tls": true}, {"id": "b", "tls": false}]});
    let edited = json!({"keyed": [{"key": "new", "weight": 1}, {"key": "b", "weight": 2}]});
    assert_eq!(
        edited_in_v2(keyed, edited)["keyed"],
        json!([{"id": "new", "weight": 1}, {"id": "b", "weight": 2, "tls": false}])
    );
    let named = json!({"ports": [{"name": "a", "number": 1, "tls": true}]});
    assert_eq!(
        edited_in_v2(named, json!({"ports": [{"name": "z", "num": 9}]}))["ports"][0]["tls"],
        json!(false)
    );

    // Each route is a host and a path, and only "xa" has `tls` to begin with.
    let route = |text: &&str| json!({"host": text[..1], "path": text[1..]});
    for (before, after, wanted) in [
        (["xa", "ya"], &["ya", "xa"][..], Some(1)),
        (["xa", "ya"], &["ya"], None),
        (["xa", "yb"], &["zc", "wa", "yb"], Some(1)),
        (["xa", "yb"], &["wc", "yb"], Some(0)),
        (["xa", "yb"], &["va", "wa", "yb"], None),
        (["xa", "xa"], &["xa", "xa", "xa"], Some(0)),
    ] {
        let mut spec = json!({"routes": Vec::from_iter(before.iter().map(route))});
        spec["routes"][0]["tls"] = true.into();
        let routes =
            edited_in_v2(spec, json!({"routes": Vec::from_iter(after.iter().map(route))}))["routes"].take();
        let secure = Vec::from_iter((0..after.len()).filter(|at| routes[at]["tls"] == true));
        assert_eq!(secure, Vec::from_iter(wanted), "{before:?} to {after:?}");
    }
}

#[test]
fn one_kept_value_in_a_long_list_takes_little_room() {
    let mut routes = Vec::from_iter((0..3000).map(|at| json!({"host": format!("{at:0100}")})));
    routes[7]["tls"] = true.into();
    let old = conversion().convert(&site("v3", json!({"routes": routes})), "v2").unwrap();
    assert!(old["metadata"].to_string().len() < 64 << 10);
}

#[test]
fn a_manager_owns_the_same_values_in_the_new_version() {
    let keyed = |key: &str| json!({format!(r#"k:{{"{key}":"a"}}"#): {".": {}, format!("f:{key}"): {}}});
    let mut fields = json!({"f:spec": {"f:size": {}, "f:address": {}}});
    let conversion = conversion();
    conversion.path("v1", "v2").unwrap().convert_field_set(&mut fields);
    assert_eq!(fields["f:spec"], json!({"f:size": {}, "f:address": {}, "f:host": {}, "f:port": {}}));
    fields["f:spec"] =
        json!({"f:size": {}, "f:left": {}, "f:keyed": keyed("key"), "f:named": {"f:a": {"f:num": {}}}});
    conversion.path("v2", "v3").unwrap().convert_field_set(&mut fields);
    assert_eq!(
        fields["f:spec"],
        json!({"f:scale": {"f:replicas": {}}, "f:right": {}, "f:keyed": keyed("id"), "f:named": {"f:a": {"f:number": {}}}})
    );
}

#[test]
fn a_rename_reaches_into_the_values_of_a_map() {
    let converted = conversion().convert(&site("v2", json!({"named": {"a": {"num": 1}}})), "v3").unwrap();
    assert_eq!(converted["spec"]["named"], json!({"a": {"number": 1, "tls": false}}));
}

#[test]
fn a_value_that_does_not_convert_or_gets_round_the_schema_marks_only_its_cr() {
    let conversion = conversion();
    let error = |cr: &Value| cr["metadata"]["annotations"][ERROR].as_str().unwrap_or_default().to_owned();
    let stored = conversion.convert(&site("v1", json!({"size": "many"})), "v2").unwrap();
    for cr in [&stored, &conversion.convert(&stored, "v3").unwrap()] {
        assert!(error(cr).starts_with("spec.size of v2: the value must be a whole number"), "{cr}");
    }
    let mut forged = site("v2", json!({}));
    forged["metadata"]["annotations"][UNCONVERTED] =
        json!({"v3": {"fields": {"spec": {"fields": {"tier": {"changed": {"had": "root", "got": "basic"}}}}, "metadata": {"lost": {"name": "b"}}}}}).to_string().into();
    let converted = conversion.convert(&forged, "v3").unwrap();
    assert!(
        error(&converted).contains("spec.tier: must be one of") && converted["metadata"]["name"] == "a",
        "{converted}"
    );
    forged["metadata"]["annotations"][UNCONVERTED] = "not JSON".into();
    assert_eq!(conversion.convert(&forged, "v3").unwrap(), site("v3", json!({"tier": "basic"})));

    let large = site("v1", json!({"legacy": {"a": "x".repeat(300 << 10)}}));
    assert_eq!(
        conversion.convert(&large, "v2").unwrap_err(),
        "the fields that v2 lacks do not fit into the CR's annotations"
    );
}

#[test]
fn against_names_each_change_that_could_break_a_stored_cr() {
    let folder = tempfile::tempdir().unwrap();
    let changes = |old: &str, new: &str| {
        for (name, schema) in [("old.yaml", old), ("katalog.yaml", new)] {
            let entry =
                format!("{{apiTypes: {{group: example.com, version: v1, kind: Site}}, schema: {schema}}}");
            std::fs::write(folder.path().join(name), format!("spec: {{crds: {{site: {entry}}}}}")).unwrap();
        }
        let output = orkestra(folder.path(), &["validate", "--against=old.yaml", "-ojson"]);
        let findings =
            serde_json::from_str::<Value>(&output.stdout).expect(&output.stderr)["findings"].take();
        let messages =
            Vec::from_iter(findings.as_array().unwrap().iter().map(|one| one["message"].as_str().unwrap()));
        assert_eq!(output.code, Some(i32::from(!messages.is_empty())));
        messages.join("; ").replace("v1: spec.", "")
    };
    for (old, new, wanted) in [
        ("a: string", "b: string", "a is removed, and its values are dropped"),
        ("a: string", "a: integer", "a changes from string to integer"),
        ("a: '[]string'", "a: '[]boolean'", "a[] changes from string to boolean"),
        ("a: object", "a: {b: string}", "a.* is removed, and its values are dropped"),
        ("a: {b: string}", "a: {b: string | required=true}", "a.b is newly required"),
        (
            "a: integer | maximum=9",
            "a: integer | maximum=8 minimum=1",
            "a gets a minimum of 1; a gets a tighter maximum: 8, not 9",
        ),
        (
            "a: string",
            "a: string | minLength=1 pattern=x",
            r#"a gets a tighter minLength: 1, not 0; a gets another pattern: "x""#,
        ),
        (r#"a: 'string | enum="x,y"'"#, r#"a: 'string | enum="x,z"'"#, r#"a no longer allows "y""#),
        ("a: '[]string'", "a: '[]string | uniqueItems=true'", "a must now have distinct items"),
        ("a: integer", r#"a: 'integer | validation="self > 1"'"#, "a gets the rule `self > 1`"),
        (
            "a: integer | maximum=9 required=true",
            "a: float | maximum=10, b: string, c: {d: string | required=true}",
            "",
        ),
        ("a: {b: string}", "a: object", ""),
        ("a: {b: string}", "a: {b: string | immutable=true, c: integer | required=true default=1}", ""),
    ] {
        assert_eq!(
            changes(&format!("{{spec: {{{old}}}}}"), &format!("{{spec: {{{new}}}}}")),
            wanted,
            "{old} to {new}"
        );
    }
    for (old, new, wanted) in [
        ("{}", "{scope: Cluster}", "the CRD's scope changes from Namespaced to Cluster"),
        ("{versions: {v0: {}}}", "{versions: {v0: {served: false}}}", "v0 is no longer served"),
        ("{versions: {v0: {}}}", "{}", "v0 is withdrawn; `orkestra migrate` must have moved its CRs first"),
    ] {
        assert_eq!(changes(old, new), wanted);
    }
    let renamed = std::fs::read_to_string(folder.path().join("katalog.yaml")).unwrap();
    std::fs::write(folder.path().join("old.yaml"), renamed.replace("Site", "Page")).unwrap();
    let output = orkestra(folder.path(), &["validate", "--against=old.yaml"]);
    assert!(output.stderr.contains("the CRD's kind changes from Page to Site"), "{output:?}");
}
