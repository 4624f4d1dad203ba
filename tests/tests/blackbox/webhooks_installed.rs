//! The webhooks as `kubectl` meets them: under `--dev`, and in the Pods of the chart.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use http::Method;
use orkestra_tests::*;

use crate::chart::agreed;
use crate::helm::{assert_nothing_forbidden, helm_in, release, restricted};
use crate::webhooks::{SITE, VALIDATING, try_site};

const KATALOG: &str = "
security:
  webhooks: {admission: {enabled: true}, failurePolicy: Fail}
  deletionProtection: {enabled: true}
gateway: {endpoint: 'http://orkestra-gateway:8080'}
spec:
  crds:
    site:
      apiTypes: {group: $GROUP, version: v1, kind: Site}
      crFiles: [sample.yaml]
      schema:
        spec: {image: string | required=true, replicas: integer}
        versions: {v1beta1: {spec: {image: string | required=true, size: integer}}}
      admission:
        conversion: {paths: [{from: v1beta1, to: v1, rename: {size: replicas}}]}
        mutation: {rules: [{field: spec.replicas, default: 2}]}
        validation:
          rules:
            - {field: spec.image, prefix: registry.example.com/, message: use our registry}
            - {field: spec.replicas, max: 5, message: too many}
            - {field: spec.replicas, min: 2, action: warn, message: one is not enough}
";
const SAMPLE: &str = "{apiVersion: $GROUP/v1beta1, kind: Site, metadata: {name: sample}, spec: {image: registry.example.com/a, size: 3}}";

/// Runs `kubectl` in a shell, as a person would.
struct Kubectl<'a> {
    line: String,
    folder: &'a Path,
    group: &'a str,
}

impl Kubectl<'_> {
    fn run(&self, words: &str) -> Output {
        let mut shell = Command::new("sh");
        let shell = shell.args(["-c", &format!("{} {words}", self.line)]).current_dir(self.folder);
        Output::of(shell.env("HOME", self.folder).env("NO_PROXY", "127.0.0.1"))
    }

    fn apply(&self, namespace: &str, version: &str, spec: Value) -> Output {
        let cr = json!({"apiVersion": format!("{}/{version}", self.group), "kind": "Site", "metadata": {"name": "blog"}, "spec": spec});
        std::fs::write(self.folder.join("cr.json"), cr.to_string()).unwrap();
        self.run(&format!("apply -n {namespace} -f cr.json"))
    }

    fn assert_admission(&self, namespace: &str) {
        self.run(&format!("create namespace {namespace}")).success();
        let site = format!("-n {namespace} sites.{} blog", self.group);
        // The rules are written for v1, and hold for the other version too.
        for (version, spec) in [
            ("v1", json!({"image": "nginx", "replicas": 9})),
            ("v1beta1", json!({"image": "nginx", "size": 9})),
        ] {
            let refused = self.apply(namespace, version, spec).stderr;
            let violations = r#"field "spec.image": use our registry (it is "nginx"); field "spec.replicas": too many (it is 9)"#;
            assert!(refused.contains(violations), "{refused}");
        }
        assert_eq!(self.apply(namespace, "v1", json!({"image": "registry.example.com/a"})).code, Some(0));
        assert_eq!(
            self.run(&format!("get {site} -o jsonpath='{{.spec.replicas}} {{.metadata.generation}}'"))
                .success(),
            "2 1"
        );
        let warned = self.apply(namespace, "v1beta1", json!({"image": "registry.example.com/a", "size": 1}));
        assert!(
            warned.stderr.contains(r#"Warning: orkestra: field "spec.replicas": one is not enough"#),
            "{warned:?}"
        );

        let refused = self.run(&format!("delete {site}")).stderr;
        assert!(refused.contains("Site blog is protected from deletion"), "{refused}");
        self.run(&format!("label namespace {namespace} orkestra.io/deletion-protection=true")).success();
        for object in [format!("crd sites.{}", self.group), format!("namespace {namespace}")] {
            let refused = self.run(&format!("delete {object} --wait=false")).stderr;
            assert!(refused.contains("is protected from deletion"), "{object}: {refused}");
        }
        self.run(&format!("label namespace {namespace} orkestra.io/deletion-protection-")).success();
        self.run(&format!("delete namespace {namespace} --wait=false")).success();
        let why = format!("get namespace {namespace} -o jsonpath='{{.status.conditions[*].message}}'");
        until("the Namespace to name the obstacle", || {
            self.run(&why).stdout.contains("is protected from deletion")
        });
        // The step that the refusal gives.
        self.run(refused.split('`').nth(1).unwrap().trim_start_matches("kubectl")).success();
        until("the Namespace to go", || self.run(&why).stderr.contains("NotFound"));
    }
}

#[test]
fn under_dev_they_need_no_set_up() {
    let folder = tempfile::tempdir().unwrap();
    let (group, log) = ("dev.orkestra.dev", folder.path().join("log"));
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text.replace("$GROUP", group)).unwrap()
    };
    write("katalog.yaml", KATALOG);
    write("sample.yaml", SAMPLE);
    let _dev = KillOnDrop(
        command(folder.path()).args(["run", "--dev"]).stderr(File::create(&log).unwrap()).spawn().unwrap(),
    );
    let says = |text: &str| {
        eventually(text, || {
            let log = std::fs::read_to_string(&log).unwrap();
            log.lines().rfind(|line| line.contains(text)).map(str::to_owned).ok_or(log)
        })
    };
    let line =
        says("Look inside with: ").split_once("with: ").unwrap().1.trim_end_matches("get events").to_owned();
    let kubectl = Kubectl { line, folder: folder.path(), group };
    says("Applied Site");
    assert_eq!(kubectl.run("get site sample -o jsonpath={.spec.replicas}").success(), "3");
    kubectl.assert_admission("shop");

    // A breaking change is held back only by a CR that the files do not make.
    kubectl.apply("default", "v1", json!({"image": "registry.example.com/a"})).success();
    let tighter = KATALOG.replace("replicas: integer", "replicas: integer | maximum=4");
    write("katalog.yaml", &tighter);
    let held = says("is not updated, because that could break stored CRs");
    assert!(held.contains("v1: spec.replicas gets a maximum of 4"), "{held}");
    let approval = held.split('`').find(|part| part.starts_with("approveCrd")).unwrap();
    write("katalog.yaml", &tighter.replace("      crFiles:", &format!("      {approval}\n      crFiles:")));
    until("the bound", || {
        kubectl.apply("default", "v1beta1", json!({"image": "registry.example.com/a", "size": 3})).success();
        kubectl
            .apply("default", "v1", json!({"image": "registry.example.com/a", "replicas": 5}))
            .stderr
            .contains("less than or equal to 4")
    });
}

/// Installs the chart, with the Service leading to the balancer.
fn install(t: &Test<'_>, balancer: &Balancer) {
    t.write("katalog.yaml", KATALOG);
    t.write("sample.yaml", SAMPLE);
    assert!(
        agreed(t.folder(), &[]).contains_key("ValidatingWebhookConfiguration/orkestra.home.orkestra-webhook")
    );
    release(t, "install", "networkPolicy: {enabled: true}");
    balancer.serve(t, "orkestra-webhook");
}

fn is_mutated_and_validated(t: &Test<'_>) -> bool {
    try_site(t, json!({"image": "registry.example.com/a"})).is_ok_and(|cr| cr["spec"]["replicas"] == 2)
        && try_site(t, json!({"image": "nginx"})).is_err_and(|(code, _)| code == 400)
}

#[test]
fn the_charts_pod_serves_them_and_an_uninstall_leaves_none() {
    let (t, balancer) = (restricted(Plane::shared()), Balancer::start());
    install(&t, &balancer);
    let pod = Pod::of(&t, "orkestra").ready();
    balancer.route_to(&[pod.webhook_endpoint()]);
    until("the webhooks to be asked", || is_mutated_and_validated(&t));
    let kubectl = Kubectl { line: t.plane.control.kubectl_line(), folder: t.folder(), group: &t.group };
    kubectl.assert_admission(&t.expand("$NS-shop"));
    assert_nothing_forbidden(&t);

    t.cr(SITE, "kept", json!({"image": "registry.example.com/a"}));
    helm_in(&t, &["uninstall", "orkestra"]);
    stays("the Pod puts nothing back", || t.get(VALIDATING, "orkestra.$NS.orkestra-webhook").is_none());
    drop(pod);
    assert_eq!(t.get("Secret", "orkestra-webhook-tls"), None);
    t.delete(SITE, "kept");
    // Its other version cannot be listed any more, which would hold up the shared garbage collector.
    t.delete("apiextensions.k8s.io/v1/CustomResourceDefinition", "sites.$GROUP");
}

#[test]
fn no_request_fails_during_a_rotation_or_a_rolling_restart() {
    let (t, balancer) = (restricted(Plane::bare()), Balancer::start());
    install(&t, &balancer);
    let mut pods = [(); 2].map(|()| Pod::of(&t, "orkestra")).map(Pod::ready);
    let route =
        |pods: &[&Pod]| balancer.route_to(&Vec::from_iter(pods.iter().map(|pod| pod.webhook_endpoint())));
    route(&[&pods[0], &pods[1]]);
    until("the webhooks to be asked", || is_mutated_and_validated(&t));

    // Each of these takes a conversion, a mutation and a validation.
    let (path, cr) = (
        t.path("$GROUP/v1beta1/Site", "") + "?dryRun=All",
        yaml(&t.expand(&SAMPLE.replace(", size: 3", ""))).remove(0),
    );
    let (is_done, sent) = (AtomicBool::new(false), AtomicUsize::new(0));
    let load = || {
        let mut failures = Vec::new();
        while !is_done.load(Ordering::Relaxed) {
            let reply = t.plane.request(Method::POST, &path, "application/json", &cr);
            failures.extend((!reply.as_ref().is_ok_and(|cr| cr["spec"]["size"] == 2)).then_some(reply));
            sent.fetch_add(1, Ordering::Relaxed);
            // The suite's other tests need the cores too.
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
        failures
    };
    let rotate_and_restart = || {
        let soon = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)).to_string();
        t.patch(
            "Secret",
            "orkestra-webhook-tls",
            json!({"metadata": {"annotations": {"orkestra.orkspace.io/expires": soon}}}),
        );
        pods.iter().for_each(|pod| {
            until("the new certificate", || pod.log().contains("Serving the webhooks' new certificate"))
        });
        // The new Pods' connections show that the API server trusts it.
        for at in 0..2 {
            let mut old = std::mem::replace(&mut pods[at], Pod::of(&t, "orkestra").ready());
            // A Service learns late that a Pod is stopping.
            old.terminate();
            until("the Pod to be unready", || old.get("/readyz/webhooks", None).0 == 503);
            route(&[&pods[0], &pods[1]]);
            old.ended();
        }
        let before = sent.load(Ordering::Relaxed);
        until("more requests", || sent.load(Ordering::Relaxed) > before + 10);
    };
    let failures = std::thread::scope(|scope| {
        let clients = [scope.spawn(load), scope.spawn(load)];
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(rotate_and_restart));
        is_done.store(true, Ordering::Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        clients.map(|client| client.join().unwrap()).concat()
    });
    println!("{} requests", sent.load(Ordering::Relaxed));
    assert_eq!(failures, []);
    assert_nothing_forbidden(&t);
}
