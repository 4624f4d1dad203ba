//! What the chart renders, with the values of `generate values`; and that `generate bundle` agrees.

use std::collections::BTreeMap;
use std::path::Path;

use orkestra_tests::*;
use tempfile::TempDir;

pub fn chart() -> String {
    repository().join("charts/orkestra").display().to_string()
}

pub fn example(name: &str) -> String {
    repository().join("examples").join(name).display().to_string()
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

/// Writes `generated.yaml`.
pub fn generate_values(folder: &Path, arguments: &[&str]) {
    let values = orkestra(folder, &[&["generate", "values"], arguments].concat()).success();
    std::fs::write(folder.join("generated.yaml"), values).unwrap();
}

fn template(folder: &Path, own: &str) -> Output {
    std::fs::write(folder.join("own.yaml"), own).unwrap();
    std::fs::write(folder.join("image.yaml"), "image: {repository: example.com/o}").unwrap();
    let values = ["-f", "generated.yaml", "-f", "image.yaml", "-f", "own.yaml"];
    helm(folder, &[&["template", "orkestra", &chart(), "-n", "home"][..], &values].concat())
}

/// What the chart makes of `examples/chain`.
pub fn rendered(own: &str) -> BTreeMap<String, Value> {
    let folder = folder(&[]);
    generate_values(folder.path(), &[&example("chain")]);
    by_name(&template(folder.path(), own).success())
}

fn by_name(documents: &str) -> BTreeMap<String, Value> {
    let name = |object: &Value| {
        let parts = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join("/")
    };
    let documents = yaml(documents);
    let objects: BTreeMap<_, _> = documents.iter().map(|object| (name(object), object.clone())).collect();
    assert_eq!(objects.len(), documents.len(), "two objects have one name");
    objects
}

/// The chart's objects, after checking that the bundle has the same.
pub fn agreed(folder: &Path, arguments: &[&str]) -> BTreeMap<String, Value> {
    generate_values(folder, arguments);
    let mut charted = by_name(&template(folder, "").success());
    let image = format!("--image=example.com/o:{}", env!("CARGO_PKG_VERSION"));
    let command = [&["generate", "bundle", "--release=home/orkestra", &image], arguments].concat();
    let mut bundled = by_name(&orkestra(folder, &command).success());
    assert!(bundled.remove("Namespace/home").is_some());
    assert_eq!(Vec::from_iter(charted.keys()), Vec::from_iter(bundled.keys()));
    for (name, object) in &mut charted {
        let metadata = object["metadata"].as_object_mut().unwrap();
        for (map, helms) in
            [("labels", "app.kubernetes.io/managed-by"), ("annotations", "helm.sh/resource-policy")]
        {
            metadata.get_mut(map).and_then(|map| map.as_object_mut()?.remove(helms));
        }
        metadata.retain(|_, value| *value != json!({}));
        assert_eq!(*object, bundled[name], "{name} of {arguments:?}");
    }
    charted
}

#[test]
fn the_bundle_is_what_the_chart_makes_of_every_example() {
    helm_example();
    let folder = folder(&[]);
    let examples = std::fs::read_dir(example("")).unwrap().map(|entry| entry.unwrap().path());
    for example in examples.filter(|path| path.is_dir()) {
        agreed(folder.path(), &[example.to_str().unwrap()]);
    }
    let limited = agreed(folder.path(), &[&example("chain"), "--namespace=a,b"]);
    assert!(limited.contains_key("Role/a/orkestra:home:orkestra"));
    let confined = template(folder.path(), "{rbac: {httpAccess: false}, crds: {install: false}}").success();
    assert!(yaml(&confined).iter().all(|object| object["metadata"]["namespace"].is_string()));
    helm(folder.path(), &["lint", "--strict", &chart(), "-f", "generated.yaml", "--set=image.repository=o"])
        .success();
}

#[test]
fn the_probes_the_service_and_the_scrape_follow_the_port() {
    let folder = folder(&[]);
    generate_values(folder.path(), &[&example("chain")]);
    for (http, scheme, skips_verifying) in
        [("{}", "https", true), ("{tlsSecret: tls}", "https", false), ("{plain: true}", "http", false)]
    {
        let own = format!("{{http: {http}, serviceMonitor: {{enabled: true}}}}");
        let objects = by_name(&template(folder.path(), &own).success());
        let of = |kind: &str| &objects[&format!("{kind}/home/orkestra")];
        assert_scheme(of("Deployment"), of("Service"), of("ServiceMonitor"), scheme, skips_verifying);
    }
    assert!(
        template(folder.path(), "http: {plain: true, tlsSecret: tls}").stderr.contains("plain turns TLS off")
    );
}

const PODS: &str = "spec:\n  crds:\n    pod:\n      apiTypes: {version: v1, kind: Pod}\n";

#[test]
fn no_token_is_made_for_a_monitor_that_needs_none() {
    for own in [
        "{serviceMonitor: {enabled: true}, http: {publicMetrics: true}}",
        "serviceMonitor: {enabled: true, endpoint: {bearerTokenSecret: {name: a, key: b}}}",
    ] {
        let objects = rendered(own);
        assert!(objects["ServiceMonitor/home/orkestra"]["spec"]["endpoints"][0]["authorization"].is_null());
        assert!(!objects.keys().any(|name| name.contains("scraper")), "{own}");
    }
}

#[test]
fn files_and_inputs_arrive_exactly_and_samples_and_setup_do_not() {
    let katalog = format!(
        "# {{{{ fail .Values }}}} é\n\n---\ninputs: [{{name: words, type: list}}, {{name: big, type: int}}]\n\
         notes: {{include: ../shared/a b.yaml}}\nprofiles: {{include: ../shared/a_b.yaml}}\n\
         {PODS}      setup: {{apply: [secret.yaml]}}\n"
    );
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2}}";
    let texts = [
        ("team/$(HOME).yaml", &*katalog),
        ("shared/a b.yaml", "  # <no value>\r\n  functions: []\t\r\n\n"),
        ("shared/a_b.yaml", "# <no value>\nprofiles: {}\n"),
    ];
    let words = json!(["on", "n", "0123", "1e3", "1_000", "1:30", "~", "{{ .x }}", "a\n---\nb", "2026-01-01", {"on": 1}]);
    let inputs = json!({"words": words, "big": 12_345_678_901_u64});
    let folder =
        folder(&[&texts[..], &[("team/secret.yaml", secret), ("in.json", &inputs.to_string())]].concat());
    let objects = agreed(folder.path(), &["team/$(HOME).yaml", "--values=in.json"]);
    let pod = &objects["Deployment/home/orkestra"]["spec"]["template"]["spec"];
    let mounted = |path: &str| {
        let mut items = pod["volumes"][0]["configMap"]["items"].as_array().unwrap().iter();
        let key = items.find(|item| item["path"] == path).unwrap()["key"].as_str().unwrap();
        objects["ConfigMap/home/orkestra"]["data"][key].as_str().unwrap()
    };
    texts.iter().for_each(|(path, text)| assert_eq!(mounted(path), *text));
    assert_eq!(serde_json::from_str::<Value>(mounted(".inputs.json")).unwrap(), inputs);
    assert_eq!(pod["containers"][0]["args"][1], "--file=team/$$(HOME).yaml");
    assert!(!std::fs::read_to_string(folder.path().join("generated.yaml")).unwrap().contains("hunter2"));
}

#[test]
fn a_note_names_the_setup_that_is_left_out_but_no_crd_that_is_installed() {
    let folder = folder(&[
        ("crd.yaml", &example_crd("App", "{}")),
        ("user.yaml", "spec: {crds: {user: {apiTypes: {kind: ConfigMap}, setup: [crd.yaml]}}}"),
        ("owner.yaml", "spec: {crds: {owner: {crdFile: crd.yaml}}}"),
    ]);
    let notes = |files: &[&str]| {
        let output = orkestra(folder.path(), &[&["generate", "values"], files].concat());
        assert_eq!(output.code, Some(0), "{output:?}");
        output.stderr
    };
    assert!(notes(&["user.yaml"]).contains("crd.yaml:1:1 yourself"));
    assert!(!notes(&["user.yaml", "owner.yaml"]).contains("`setup`"));
}

#[test]
fn a_katalog_in_utf_16_arrives_as_its_text() {
    let folder = folder(&[]);
    let bytes: Vec<_> = format!("\u{feff}{PODS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(folder.path().join("katalog.yaml"), bytes).unwrap();
    assert_eq!(agreed(folder.path(), &[])["ConfigMap/home/orkestra"]["data"]["katalog.yaml"], PODS);
}

#[test]
fn what_a_pod_could_not_load_is_refused() {
    let folder = folder(&[
        ("notes.yaml", "functions: []"),
        ("empty/x", ""),
        ("big.json", r#"{"a": 9007199254740993}"#),
    ]);
    let absolute = folder.path().join("notes.yaml").display().to_string();
    for (head, arguments, error) in [
        (format!("notes: {{include: {absolute}}}\n"), &[][..], format!("a Pod would not find {absolute}")),
        ("notes: {include: empty/../notes.yaml}\n".into(), &[], "would not find empty/../notes.yaml".into()),
        ("# 456789\n".repeat(120_000), &[], "a ConfigMap holds 1 MiB; the largest is katalog.yaml".into()),
        ("inputs: [{name: a}]\n".into(), &["--values=big.json"], "round a number in the input `a`".into()),
    ] {
        std::fs::write(folder.path().join("katalog.yaml"), head + PODS).unwrap();
        let output = orkestra(folder.path(), &[&["generate", "values"], arguments].concat());
        assert!(
            output.code == Some(1) && output.stdout.is_empty() && output.stderr.contains(&error),
            "{output:?}"
        );
    }
}

#[test]
fn wrong_values_are_refused_by_name() {
    let folder = folder(&[]);
    generate_values(folder.path(), &[&example("chain")]);
    for (own, error) in [
        ("replica: 3", "replica"),
        ("onChange: restart", "onChange"),
        ("katalogs: []", "orkestra generate values"),
        ("katalogs: [other.yaml]", "\"other.yaml\" is not among `files`"),
        ("files: {../a.yaml: a}", "../a.yaml"),
        ("shards: [{name: a, selector: a}, {name: b, selector: a}]", "two have the selector \"a\""),
        ("shards: [{name: a, selector: shard in a}]", "selector"),
        ("shards: [{name: a, selector: 'a=b=c'}]", "selector"),
        ("image: {repository: 'example.com:5000/orkestra:1.0'}", "repository"),
        ("serviceAccount: {create: false}", "serviceAccount.name is required"),
        (&format!("files: {{big: {}}}", "x".repeat(1 << 20)), "a ConfigMap holds 1 MiB"),
    ] {
        let output = template(folder.path(), own);
        assert!(output.code == Some(1) && output.stderr.contains(error), "{error}: {}", output.stderr);
    }
}

#[test]
fn no_replicas_stops_a_shard_that_has_its_own_number_too() {
    let shards = "shards: [{name: a, selector: '!old, a.example/b notin (x, y),c==d', replicas: 3}]";
    let replicas =
        |all| rendered(&format!("replicas: {all}\n{shards}"))["Deployment/home/orkestra-a"].clone();
    assert_eq!([&replicas(2)["spec"]["replicas"], &replicas(0)["spec"]["replicas"]], [3, 0]);
}

#[test]
fn a_changed_katalog_or_input_replaces_the_pods_unless_it_is_to_be_reloaded() {
    let pod = |mode: &str, change: &str| {
        rendered(&format!("onChange: {mode}\n{change}"))["Deployment/home/orkestra"]["spec"]["template"]
            .clone()
    };
    let (rolled, reloaded) = (pod("rollout", ""), pod("reload", ""));
    for change in ["inputs: {a: 1}", "files: {katalog.yaml: changed}"] {
        assert_ne!(pod("rollout", change), rolled);
        assert_eq!(pod("reload", change), reloaded);
    }
    assert!(!reloaded.to_string().contains("--no-reload"));
}

#[test]
fn another_chart_can_depend_on_it_twice() {
    let dependency = |alias: &str| {
        let version = env!("CARGO_PKG_VERSION");
        json!({"name": "orkestra", "version": version, "alias": alias, "repository": format!("file://{}", chart())})
    };
    let dependencies = ["shop", "tenantOperator"].map(dependency);
    let parent =
        json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": dependencies});
    let folder = folder(&[("Chart.yaml", &parent.to_string())]);
    let values = |name: &str| {
        let values = orkestra(folder.path(), &["generate", "values", &example(name)]).success();
        indent(&format!("{values}image: {{repository: example.com/o}}"), 2)
    };
    let values = format!("global: {{a: b}}\nshop:\n{}tenantOperator:\n{}", values("chain"), values("tenant"));
    std::fs::write(folder.path().join("values.yaml"), values).unwrap();
    helm(folder.path(), &["dependency", "update", "--skip-refresh"]).success();
    let objects = by_name(&helm(folder.path(), &["template", "p", ".", "-n", "home"]).success());
    let deployments: Vec<_> = objects.keys().filter(|name| name.starts_with("Deployment/")).collect();
    assert_eq!(deployments, ["Deployment/home/p-shop", "Deployment/home/p-tenant-operator"]);
}
