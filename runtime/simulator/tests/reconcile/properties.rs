//! What holds for any Katalog and any CR, tried on seeded ones.

use fastrand::Rng;
use orkestra_compiler::Program;
use orkestra_core::Reads;
use orkestra_core::reconcile::Ending;
use serde_json::{Value, json};

use crate::world::Widgets;
use crate::{load, only_operator};

const KEYS: [&str; 3] = ["a", "b", "c"];

/// `P` and `Q` stand for paths.
const TEMPLATES: &[&str] = &[
    "{{ P }}",
    "x{{ P }}-{{ Q }}",
    "{{ P | default Q }}",
    "{{ if P }}y{{ else }}{{ Q }}{{ end }}",
    "{{ with P }}{{ .a }}{{ else }}none{{ end }}",
    "{{ with $v := P }}{{ $v.b }}{{ $Q }}{{ end }}",
    "{{ range P }}[{{ .b }}]{{ else }}empty{{ end }}",
    "{{ range $k, $v := P }}{{ $k }}{{ end }}",
    "{{ $v := P }}{{ if Q }}{{ $v = Q }}{{ end }}{{ $v.a }}",
    "{{ (or P Q).c }}",
    "{{ not P }}{{ and P Q | typeOf }}",
    "{{ len P }}",
    "{{ index P \"a\" }}",
    "{{ (index P 0).a }}",
    "{{ index P (print Q) }}",
    "{{ toJson P }}",
    "{{ (dict \"k\" P).k.a }}",
    "{{ define \"t\" }}{{ .a }}{{ end }}{{ template \"t\" P }}",
    "{{ own }}",
    "{{ .metadata.labels.team }}{{ .metadata.name }}{{ .kind }}",
    "{{ hasLabel . \"team\" }}",
];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn value(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 4 } else { 16 }) {
        0 => pick(rng, &["", "a", "0123", "{{ .x }}", "a: b\n---"]).into(),
        1 => rng.i64(0..3).into(),
        2 => rng.bool().into(),
        3 => Value::Null,
        4 | 5 => (0..rng.usize(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1),
    }
}

fn map(rng: &mut Rng, depth: usize) -> Value {
    let keys: Vec<_> = KEYS.into_iter().filter(|_| rng.u8(..4) > 0).collect();
    keys.into_iter().map(|key| (key, value(rng, depth))).collect()
}

fn path(rng: &mut Rng, roots: &[&str]) -> String {
    let root = pick(rng, roots).to_owned();
    (0..rng.usize(..3)).fold(root, |path, _| format!("{path}.{}", pick(rng, &KEYS)))
}

fn template(rng: &mut Rng, roots: &[&str]) -> String {
    pick(rng, TEMPLATES).replace('P', &path(rng, roots)).replace('Q', &path(rng, roots))
}

fn condition(rng: &mut Rng, roots: &[&str]) -> Value {
    let field = match rng.u8(..4) {
        0 => template(rng, roots),
        1 => format!("${}{}", path(rng, roots), pick(rng, &["[*].a", "[0]", "..b", "[?@.a == $.spec.b]"])),
        _ => path(rng, roots),
    };
    json!([{"field": field, "operator": pick(rng, &["exists", "notExists", "typeMap"]), "negate": rng.bool()}])
}

/// An operator in which nothing reads what it writes later in a reconcile, so that one reconcile settles it.
fn generated(rng: &mut Rng) -> Value {
    let early = [".spec", ".spec", ".cross.other.spec"];
    let late = [".spec", ".cross.other.spec", ".children.first.data", ".children.configmap.metadata.labels"];
    let text = |rng: &mut Rng, roots: &[&str]| format!("={}", template(rng, roots));
    let children = json!([
        {"id": "first", "name": "first", "data": {"a": text(rng, &early)}, "labels": {"b": "b"}},
        {"name": "second", "when": condition(rng, &early), "data": {"a": text(rng, &early)}},
        {
            "name": "each-{{ .index }}",
            "forEach": {"field": format!("${}[*]", path(rng, &early)), "as": "one"},
            "data": {"a": text(rng, &[".one", ".item"])},
        },
    ]);
    let fields = json!([
        {"path": "x", "value": template(rng, &late)},
        {"path": "y.z", "value": template(rng, &late), "type": "auto", "when": condition(rng, &late)},
    ]);
    let event =
        json!({"type": "Normal", "reason": "Seen", "message": text(rng, &late), "or": condition(rng, &late)});
    json!({
        "notes": {"functions": [{"name": "own", "expression": format!("{{{{ {} }}}}", path(rng, &[".spec"]))}]},
        "spec": {"crds": {"widget": {
            "admission": {"validation": {"rules": [{"field": path(rng, &early), "action": "warn"}]}},
            "operatorBox": {
                "observe": {"cross": [{"crd": "widget", "selector": {"name": "other"}, "as": "other"}]},
                "reconcile": {"onReconcile": {"configMaps": children}},
                "emit": {"status": {"fields": fields}, "events": {"Seen": event}},
            },
        }}},
    })
}

#[test]
fn cached_and_whole_objects_give_the_same_reconcile_and_the_next_writes_nothing() {
    let mut successes = 0;
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let katalog = generated(rng);
        let operator = only_operator(load(&katalog.to_string()));
        let mut worlds = [(); 2].map(|()| Widgets::new(&operator, Value::Null));
        worlds[1].sandbox.keep_whole_objects();
        // Each new spec meets the children and the status of the one before.
        for _ in 0..3 {
            let (spec, other) = (map(rng, 3), map(rng, 3));
            let case = format!("seed {seed}\n{katalog}\n{spec}\n{other}");
            let [cached, whole] = worlds.each_mut().map(|world| {
                world.put("w", spec.clone());
                world.put("other", other.clone());
                let report = world.reconcile();
                let writes = world.take_writes();
                assert_eq!(world.reconcile().ending, report.ending, "{case}");
                assert_eq!(world.take_writes(), [(); 0].map(|()| Value::Null), "{case}");
                (report.ending, writes, format!("{:?}", report.active_events), report.notices)
            });
            assert_eq!(cached, whole, "{case}");
            successes += usize::from(matches!(cached.0, Ending::Success { .. }));
        }
    }
    assert!(successes > 100, "only {successes} reconciles got through");
}

#[test]
fn objects_differ_when_what_is_kept_of_them_does() {
    /// A missing key, null and a map of such keys all read the same.
    fn essence(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(essence).collect(),
            Value::Object(map) => {
                let entries = map.iter().map(|(key, value)| (key.clone(), essence(value)));
                let kept: serde_json::Map<_, _> = entries.filter(|(_, value)| !value.is_null()).collect();
                if kept.is_empty() { Value::Null } else { kept.into() }
            }
            value => value.clone(),
        }
    }
    let rng = &mut Rng::with_seed(7);
    for _ in 0..5000 {
        let mut reads = Reads::default();
        for _ in 0..rng.usize(1..4) {
            let path: Vec<_> = (0..rng.usize(1..4)).map(|_| pick(rng, &["a", "b", "c", "*"])).collect();
            let added = Reads::of(&[&path]);
            reads.merge(&added);
            assert!(reads.includes(&added));
        }
        let old = map(rng, 3);
        let mut new = old.clone();
        new[pick(rng, &KEYS)] = value(rng, 2);
        let (kept_old, kept_new) = (reads.project(&old), reads.project(&new));
        let (differ, case) = (reads.differ(&old, &new), format!("{reads:?}\n{old}\n{new}"));
        assert_eq!(reads.parse(&old.to_string()).unwrap(), kept_old, "{case}");
        assert_eq!(reads.differ(&kept_old, &kept_new), differ, "{case}");
        assert!(
            if differ { kept_old != kept_new } else { essence(&kept_old) == essence(&kept_new) },
            "{case}"
        );
    }
}

#[test]
fn no_damaged_katalog_causes_a_panic() {
    const ODD: &[&str] = &[
        "",
        ".",
        "$",
        "$..",
        "$[",
        "$[?@.a=~1]",
        "$[9007199254740991:-9007199254740991:-1]",
        "$['\\u00e9']",
        "é",
        "spec",
        "status",
        "children",
        "inputs",
        "a..b",
        "{{",
        "{{ . }}",
        "{{ $ }}",
        "{{ own }}",
        "{{ .inputs }}",
        "$.spec[?length(@) > 1]",
        "$.spec[?match(@.a, '(')]",
        "$.spec[?count(@.*) == value(@..a)]",
        "$.spec[::0]",
        "-1",
        "1e999",
        "first",
        "unique",
    ];
    fn damage(node: &mut Value, rng: &mut Rng) {
        match node {
            Value::Object(map) if !map.is_empty() && rng.u8(..12) > 0 => {
                let at = rng.usize(..map.len());
                damage(map.values_mut().nth(at).unwrap(), rng);
            }
            Value::Array(items) if !items.is_empty() && rng.u8(..12) > 0 => {
                let at = rng.usize(..items.len());
                damage(&mut items[at], rng);
            }
            _ if rng.u8(..4) == 0 => *node = value(rng, 1),
            _ => *node = pick(rng, ODD).into(),
        }
    }
    let full = crate::yaml(include_str!("../../../../spec-schema/katalog/tests/loading/full.yaml"));
    let mut ran = 0;
    for seed in 0..900 {
        let rng = &mut Rng::with_seed(seed);
        let mut katalog = if seed % 3 == 0 { full.clone() } else { generated(rng) };
        let entry = katalog["spec"]["crds"].as_object_mut().unwrap().values_mut().next().unwrap();
        damage(&mut entry["operatorBox"], rng);
        if rng.bool() {
            damage(&mut katalog, rng);
        }
        let program = Program::compile(load(&format!("{katalog:#}")));
        program.report(false).for_each(|text| assert!(text.contains("k.yaml"), "seed {seed}: {text}"));
        for operator in &program.operators {
            Widgets::new(operator, map(rng, 3)).reconcile();
            ran += 1;
        }
    }
    assert!(ran > 30, "only {ran} Katalogs compiled");
}
