//! What the CRD that is generated from a `schema` means to a real API server.

use http::Method;
use orkestra_tests::*;

const THING: &str = "$GROUP/v1/Thing";

/// An entry for a kind of the test's group. `more` has its other keys.
fn entry(kind: &str, schema: &str, more: &str) -> String {
    let types = format!("{{group: $GROUP, version: v1, kind: {kind}}}");
    let (name, schema, more) = (kind.to_lowercase(), indent(schema, 8), indent(more, 6));
    format!("    {name}:\n      apiTypes: {types}\n      schema:\n{schema}{more}")
}

/// Writes a Katalog, which must have no warning, and installs what `generate crd` prints for it.
fn install(t: &Test<'_>, entries: &[String]) {
    t.write("katalog.yaml", &format!("spec:\n  crds:\n{}", entries.concat()));
    succeed(t.folder(), &["validate", "--strict"]);
    t.apply(&succeed(t.folder(), &["generate", "crd"]));
}

/// The spec that the server would store for a new CR, or why it refuses that.
fn created(t: &Test<'_>, kind: &str, spec: &Value) -> Result<Value, String> {
    let mut cr = json!({"apiVersion": t.expand("$GROUP/v1"), "kind": kind, "metadata": {"name": "new"}});
    if !spec.is_null() {
        cr["spec"] = spec.clone();
    }
    let path = format!("{}?dryRun=All", t.path(&format!("$GROUP/v1/{kind}"), ""));
    let reply = t.plane.request(Method::POST, &path, "application/json", &cr);
    reply.map(|mut cr| cr["spec"].take()).map_err(|(_, why)| why)
}

/// Each row is a spec, and then the spec that is stored, `ok`, or a part of the refusal.
#[track_caller]
fn check(rows: &str, send: impl Fn(&Value) -> Result<Value, String>) {
    let rows = yaml(rows).remove(0);
    let wrong = rows.as_array().unwrap().iter().filter_map(|row| {
        let outcome = send(&row[0]);
        let is_right = match (&outcome, row[1].as_str()) {
            (_, Some("ok")) => outcome.is_ok(),
            (Err(why), Some(part)) => why.contains(part),
            _ => outcome.as_ref() == Ok(&row[1]),
        };
        (!is_right).then(|| format!("{row}: {outcome:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

const FIELDS: &str = r#"
spec:
  text: string | minLength=2 maxLength=4 pattern="^\w+$" description="Some \"text\"."
  count: integer | minimum=1 maximum=5
  ratio: float | minimum=0.5 maximum=1.5
  flag: boolean
  free: object
  tier: string | enum="free, gold"
  level: integer | enum="1,3"
  list: "[]string | minItems=1 maxItems=2"
  grid: "[][]integer"
  groups: map[string][]Port
  tables: "[]map[string]boolean"
  unique: "[]string | uniqueItems=true"
  set: "[]Route | listType=set"
  atomic: "[]string | listType=atomic"
  routes: "[]Route | listType=map listMapKey=port listMapKey=protocol"
  low: Port | maximum=1023
  even: integer | validation="self % 2 == 0",message="must be even" validation="self != 4"
  nested: {inner: {name: string | required=true}}
types:
  Port: integer | minimum=1 maximum=65535
  Route: {port: Port | required=true, protocol: string | default=TCP}
rules:
  - rule: "!has(self.count) || !has(self.level) || self.level <= self.count"
    message: is above the count
    fieldPath: .level
  - {rule: "!has(self.tier) || self.tier != 'gold' || has(self.flag)", messageExpression: "self.tier + ' needs a flag'"}
"#;

const VALUES: &str = r#"
- [null, "spec: Required value"]
- [{unknown: 1, free: {any: [{thing: 1}]}}, {free: {any: [{thing: 1}]}}]
- [{text: abcd, count: 5, ratio: 0.5, flag: true, tier: gold, level: 3, list: [a, a], low: 1023, even: 2}, ok]
- [{grid: [[1], []], groups: {a: [65535]}, tables: [{a: true}], unique: [a, b], atomic: [a, a], ratio: 1}, ok]
- [{text: 12}, must be of type string]
- [{text: a}, at least 2]
- [{text: abcde}, "spec.text: Too long"]
- [{text: a-b}, should match]
- [{count: 1.5}, must be of type integer]
- [{count: 0}, greater than or equal to 1]
- [{count: 6}, less than or equal to 5]
- [{ratio: "1"}, must be of type number]
- [{ratio: 0.4}, greater than or equal to 0.5]
- [{ratio: 1.6}, less than or equal to 1.5]
- [{flag: "true"}, must be of type boolean]
- [{free: []}, must be of type object]
- [{tier: tin}, 'supported values: "free", "gold"']
- [{level: 2}, "spec.level: Unsupported value"]
- [{list: a}, must be of type array]
- [{list: []}, at least 1 items]
- [{list: [a, b, c]}, "spec.list: Too many"]
- [{grid: [[a]]}, "spec.grid[0][0] in body must be of type integer"]
- [{groups: {a: [0]}}, "spec.groups.a[0] in body should be greater"]
- [{tables: [{a: 1}]}, "spec.tables[0].a in body must be of type boolean"]
- [{unique: [a, a]}, Duplicate value]
- [{set: [{port: 1}, {port: 1, protocol: TCP}]}, Duplicate value]
- [{routes: [{port: 1}, {port: 1, protocol: UDP}]}, {routes: [{port: 1, protocol: TCP}, {port: 1, protocol: UDP}]}]
- [{routes: [{port: 1}, {port: 1, protocol: TCP}]}, Duplicate value]
- [{routes: [{protocol: UDP}]}, "spec.routes[0].port: Required value"]
- [{low: 0}, greater than or equal to 1]
- [{low: 1024}, less than or equal to 1023]
- [{even: 3}, must be even]
- [{even: 4}, "failed rule: self != 4"]
- [{nested: {inner: {}}}, "spec.nested.inner.name: Required value"]
- [{count: 1, level: 3}, is above the count]
- [{count: 1, level: 3}, "spec.level: Invalid value"]
- [{tier: gold}, gold needs a flag]
"#;

const DEFAULTS: &str = r#"
spec:
  text: string | default="two words"
  digits: string | default=17
  ratio: float | default=0.5
  flag: boolean | default=false
  list: '[]string | default=["a", "b"]'
  map: 'map[string]integer | default={"a": 1}'
  free: 'object | default={"a": [1]}'
  deep: {inner: {count: integer | default=3}}
  demanding: {name: string | required=true, count: integer | default=3}
"#;

const DEFAULTED: &str = "
- - null
  - {text: two words, digits: '17', ratio: 0.5, flag: false, list: [a, b], map: {a: 1}, free: {a: [1]}, deep: {inner: {count: 3}}}
- - {text: '', digits: a, ratio: 2, flag: true, list: [], map: {}, free: {}, deep: {}, demanding: {name: a}}
  - {text: '', digits: a, ratio: 2, flag: true, list: [], map: {}, free: {}, deep: {inner: {count: 3}}, demanding: {name: a, count: 3}}
";

#[test]
fn every_type_and_marker_refuses_or_defaults() {
    let t = Test::bare();
    install(&t, &[entry("Thing", FIELDS, ""), entry("Preset", DEFAULTS, "")]);
    check(VALUES, |spec| created(&t, "Thing", spec));
    check(DEFAULTED, |spec| created(&t, "Preset", spec));
    let crd = t.exists("apiextensions.k8s.io/v1/CustomResourceDefinition", "things.$GROUP");
    let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    assert_eq!(spec["properties"]["text"]["description"], "Some \"text\".");
}

const IMMUTABLE: &str = r#"
spec:
  other: string
  namespace: Fixed
  my-field: Fixed
  a__b: Fixed
  preset: Fixed | default=a
  whole: object | immutable=true
  in: {if: Fixed, other: string}
  disks: "[]Disk | listType=map listMapKey=name maxItems=10"
  pools: map[string]Pool
types:
  Fixed: string | immutable=true
  Disk: {name: string | required=true, class: Fixed, size: integer}
  Pool: {zone: integer | immutable=true, size: integer}
"#;

const FULL: &str = "
{namespace: a, my-field: a, a__b: a, whole: {a: 1}, in: {if: a}, disks: [{name: a, class: a}, {name: b}], pools: {a: {zone: 1}, b: {}}}";

/// Merge patches of [`FULL`].
const EDITS: &str = "
- [{other: b, in: {other: b}, preset: null}, ok]
- [{namespace: b}, field is immutable]
- [{my-field: b}, field is immutable]
- [{preset: b}, field is immutable]
- [{whole: {a: 2}}, field is immutable]
- [{in: {if: b}}, field is immutable]
- [{namespace: null}, cannot be added or removed]
- [{my-field: null}, 'spec.my-field: Invalid value']
- [{a__b: null}, cannot be added or removed]
- [{whole: null}, cannot be added or removed]
- [{in: null}, 'spec.in.if: Invalid value']
- [null, cannot be added or removed]
- [{disks: [{name: c, class: c}, {name: a, class: a, size: 2}]}, ok]
- [{disks: [{name: a, class: b}]}, field is immutable]
- [{disks: [{name: a}]}, cannot be added or removed]
- [{disks: [{name: b, class: b}]}, cannot be added or removed]
- [{pools: {a: {size: 2}, b: null, c: {zone: 3}}}, ok]
- [{pools: {a: {zone: 2}}}, field is immutable]
- [{pools: {a: {zone: null}}}, cannot be added or removed]
- [{pools: {b: {zone: 2}}}, cannot be added or removed]
";

/// Merge patches of an empty spec.
const ADDITIONS: &str = "
- [{other: a, in: {other: a}, disks: [{name: a, class: a}]}, ok]
- [{namespace: a}, cannot be added or removed]
- [{my-field: a}, cannot be added or removed]
- [{in: {if: a}}, cannot be added or removed]
";

#[test]
fn an_immutable_field_is_neither_changed_nor_added_nor_removed() {
    let t = Test::bare();
    install(&t, &[entry("Thing", IMMUTABLE, "")]);
    for (name, stored, rows) in [("full", FULL, EDITS), ("empty", "{}", ADDITIONS)] {
        t.cr(THING, name, yaml(stored).remove(0));
        let path = format!("{}?dryRun=All", t.path(THING, name));
        check(rows, |spec| {
            let reply =
                t.plane.request(Method::PATCH, &path, "application/merge-patch+json", &json!({"spec": spec}));
            reply.map_err(|(_, why)| why)
        });
    }
}

#[test]
fn a_running_operator_stores_typed_status_and_kubectl_shows_it() {
    const SOURCE: &str = "$GROUP/v1/Source";
    let t = Test::bare();
    let source = "
operatorBox: {emit: {status: {fields: [{path: doubled, value: '{{ mul .spec.size 2 }}', type: int}]}}}";
    let schema = r#"
spec: {size: integer, host: string, tags: "[]string", limits: {cpu: float}}
shortNames: [th]
categories: [stuff]
additionalPrinterColumns:
  - {name: Size, jsonPath: .status.size}
  - {name: Host, jsonPath: .spec.host, priority: 1}"#;
    let thing = "
admission: {validation: {rules: [{field: spec.host, operator: unique, message: is taken}]}}
operatorBox:
  observe: {cross: [{crd: source}]}
  emit:
    status:
      fields:
        - {path: size, value: '{{ .spec.size }}'}
        - {path: size, value: '', on: [failure]}
        - {path: large, value: '{{ gt .spec.size 2 }}'}
        - {path: tags, value: '{{ .spec.tags }}'}
        - {path: limits, value: '{{ .spec.limits }}'}
        - {path: deep.count, value: '{{ len .spec.tags }}'}
        - {path: deep.text, value: '{{ .spec.size }} items'}
        - {path: deep, value: '', on: [failure]}
        - {path: copied, value: '{{ .cross.source.status.doubled }}'}
        - {path: literal, value: 7}
        - {path: quoted, value: '7'}
    events:
      Made: {type: Normal, reason: Made, message: made, occurredAt: '{{ .metadata.creationTimestamp }}'}";
    let entries = [
        entry("Source", "spec: {size: integer}", source),
        entry("Thing", schema, thing),
        entry("Zone", "scope: Cluster", ""),
    ];
    let run = t.run(&format!("spec:\n  crds:\n{}", entries.concat()));
    t.cr(SOURCE, "a", json!({"size": 4}));
    let spec = json!({"size": 3, "host": "h", "tags": ["x", "y"], "limits": {"cpu": 0.5}});
    t.cr(THING, "a", spec.clone());
    let wanted = json!({
        "size": 3, "large": true, "tags": ["x", "y"], "limits": {"cpu": 0.5}, "deep": {"count": 2, "text": "3 items"},
        "copied": 8, "literal": 7, "quoted": "7", "observedGeneration": 1,
    });
    t.wait(THING, "a", |cr| {
        let status = &cr["status"];
        wanted.as_object().unwrap().iter().all(|(key, value)| status[key] == *value)
            && status["uniqueValues"].as_object().is_some_and(|values| values.len() == 1)
    });
    // The time of an Event is saved with the next write of status.
    t.told("a", &["Made"]);
    t.patch(THING, "a", json!({"spec": {"tags": ["z"]}}));
    t.wait(THING, "a", |cr| cr["status"]["emittedEvents"]["Made"].is_string());
    t.cr(THING, "b", spec);
    assert!(t.failed(THING, "b").contains("is taken"));
    let status = t.exists(THING, "b")["status"].take();
    assert!(status["size"].is_null() && status["deep"].is_null(), "{status}");
    assert_eq!(run.said("unknown field"), [""; 0]);

    let table = t.plane.table(&t.path(THING, "a"));
    let columns = table["columnDefinitions"].as_array().unwrap().iter();
    let columns: Value = columns.map(|one| json!([one["name"], one["type"], one["priority"]])).collect();
    let wanted = "[[Name, string, 0], [Ready, string, 0], [Reason, string, 0], [Size, integer, 0], [Host, string, 1], [Age, date, 0]]";
    assert_eq!(columns, yaml(wanted)[0]);
    let cells = table["rows"][0]["cells"].as_array().unwrap();
    assert_eq!(json!(cells[..5]), json!(["a", "True", "ReconcileSucceeded", 3, "h"]));

    let served = t.plane.get(&t.expand("/apis/$GROUP/v1")).unwrap()["resources"].take();
    let find = |name: &str| served.as_array().unwrap().iter().find(|one| one["name"] == name).unwrap();
    let (things, zones) = (find("things"), find("zones"));
    assert_eq!(
        json!([things["shortNames"], things["categories"], things["namespaced"], zones["namespaced"]]),
        json!([["th"], ["stuff"], true, false])
    );
}

#[test]
fn the_status_of_a_typed_or_remote_reconciler_is_kept() {
    let (t, status) = (Test::bare(), json!({"sizes": [1, 2], "deep": {"flag": true}}));
    let reply = json!({"result": "ok", "resources": [], "status": status});
    let server = Webhook::start(move |_| Answer::ok(&reply));
    let remote =
        format!("operatorBox: {{reconcile: {{default: false, remote: {{endpoint: '{}'}}}}}}", server.url);
    let typed = "operatorBox: {reconcile: {default: false, constructor: {}}}";
    let entries =
        [entry("Thing", "spec: {status: object}", typed), entry("Far", "spec: {status: object}", &remote)];
    t.write("katalog.yaml", &format!("spec:\n  crds:\n{}", entries.concat()));
    let run = t.launch(&Launch::typed("thing"));
    run.started();
    for kind in [THING, "$GROUP/v1/Far"] {
        t.cr(kind, "a", json!({"status": status}));
        let stored = t.ready(kind, "a")["status"].take();
        assert_eq!([&stored["sizes"], &stored["deep"]], [&status["sizes"], &status["deep"]], "{kind}");
    }
}

/// The text of `spec` and `types` in a ResourceGraphDefinition's `schema`.
fn pasted(definition: &str) -> String {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let lines = definition.lines().filter(|line| !line.trim().is_empty());
    let schema = lines.skip_while(|line| *line != "  schema:").skip(1).take_while(|line| depth(line) > 2);
    let mut is_wanted = false;
    let wanted = schema.filter(|line| {
        is_wanted = if depth(line) == 4 { matches!(line.trim(), "spec:" | "types:") } else { is_wanted };
        is_wanted
    });
    wanted.collect::<Vec<_>>().join("\n")
}

/// The JSON pointer and the text of each field that is not a map of fields.
fn leaves(fields: &Value, above: &str) -> Vec<(String, String)> {
    let fields = fields.as_object().unwrap().iter().map(|(key, field)| (format!("{above}/{key}"), field));
    fields
        .flat_map(|(path, field)| match field.as_str() {
            Some(text) => vec![(path, text.to_owned())],
            None => leaves(field, &path),
        })
        .collect()
}

fn with(mut spec: Value, pointer: &str, value: Value) -> Value {
    *pointer.split('/').skip(1).fold(&mut spec, |inner, key| &mut inner[key]) = value;
    spec
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn the_schemas_of_kro_mean_the_same_here() {
    let t = Test::bare();
    let files = std::fs::read_dir(corpus("kro")).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    let texts: Vec<_> = files.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let schemas: Vec<_> = texts.iter().map(|text| yaml(text)[0]["spec"]["schema"].clone()).collect();
    let kinds = schemas.iter().map(|schema| schema["kind"].as_str().unwrap());
    assert!(texts.len() >= 8);
    install(
        &t,
        &Vec::from_iter(kinds.clone().zip(&texts).map(|(kind, text)| entry(kind, &pasted(text), ""))),
    );

    for (kind, schema) in kinds.zip(&schemas) {
        // Each field with the name of its type, a value of that type, and its one marker.
        let fields = leaves(&schema["spec"], "");
        let fields = fields.iter().map(|(path, text)| {
            let (type_name, marker) = text.split_once(" | ").unwrap_or((text, ""));
            let (name, value) = match type_name {
                "string" => ("string", json!("a")),
                "integer" => ("integer", json!(7)),
                "boolean" => ("boolean", json!(true)),
                "[]string" => ("array", json!(["a"])),
                other => panic!("the test has no value of the type {other}"),
            };
            (path, name, value, marker)
        });
        let (mut least, mut defaulted, mut full) = (json!({}), json!({}), json!({}));
        for (path, _, value, marker) in fields.clone() {
            if let Some(default) = marker.strip_prefix("default=") {
                defaulted = with(defaulted, path, default.parse().unwrap_or_else(|_| default.into()));
            } else if marker == "required=true" {
                (least, defaulted) = (with(least, path, value.clone()), with(defaulted, path, value.clone()));
            }
            full = with(full, path, value);
        }
        assert_eq!(t.cr(&format!("$GROUP/v1/{kind}"), "least", least)["spec"], defaulted, "{kind}");
        assert_eq!(t.cr(&format!("$GROUP/v1/{kind}"), "full", full.clone())["spec"], full, "{kind}");
        for (path, name, _, marker) in fields {
            let refusal =
                |value| created(&t, kind, &with(full.clone(), path, value)).err().unwrap_or_default();
            assert!(refusal(json!(0.5)).contains(&format!("must be of type {name}")), "{kind}{path}");
            assert_eq!(refusal(Value::Null).contains("Required"), marker == "required=true", "{kind}{path}");
        }
    }
}
