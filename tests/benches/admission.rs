//! Times what the webhooks add to a write, by creating the same CR with and without them.

use std::time::{Duration, Instant};

use http::Method;
use orkestra_tests::*;

const WARM_UP: usize = 200;
const REQUESTS: usize = 3000;

/// The entries differ only in which of their rules run at admission.
fn katalog() -> String {
    let entry = |kind: &str, has_webhooks: bool| {
        format!(
            "
    {}:
      apiTypes: {{group: $GROUP, version: v1, kind: {kind}}}
      schema: {{spec: {{image: string | required=true, replicas: integer, host: string}}}}
      admission:
        webhooks: {{validation: {has_webhooks}, mutation: {}}}
        mutation: {{rules: [{{field: spec.replicas, default: 2}}]}}
        validation:
          rules:
            - {{field: spec.image, prefix: registry.example.com/}}
            - {{field: spec.host, operator: unique}}
            - {{field: '{{{{ len .metadata.name }}}}', max: 40}}",
            kind.to_lowercase(),
            kind == "Mutated"
        )
    };
    let entries = [entry("Plain", false), entry("Validated", true), entry("Mutated", true)].concat();
    format!(
        "security: {{webhooks: {{admission: {{enabled: true}}, failurePolicy: Fail}}}}\nspec:\n  crds:{entries}"
    )
}

fn main() {
    let t = Test::bare();
    t.write("katalog.yaml", &katalog());
    let run = t.launch(&Launch::with(&[
        "-n$NS",
        &format!("--webhook-url=https://{}", webhook_address()),
        "--log-level=info",
    ]));
    run.says("webhooks in Validating");
    let kinds = ["Plain", "Validated", "Mutated"];
    let paths = kinds.map(|kind| t.path(&format!("$GROUP/v1/{kind}"), "") + "?dryRun=All");
    // A dry run goes through all of admission, and leaves no reconcile to compete for the cores.
    let create = |at: usize, image: &str| {
        let spec = json!({"image": image, "host": "a.example.com"});
        let cr = json!({"apiVersion": t.expand("$GROUP/v1"), "kind": kinds[at], "metadata": {"name": "a"}, "spec": spec});
        t.plane.request(Method::POST, &paths[at], "application/json", &cr)
    };
    until("the webhooks", || {
        create(1, "nginx").is_err()
            && create(2, "registry.example.com/a").is_ok_and(|cr| cr["spec"]["replicas"] == 2)
    });
    let mut times = kinds.map(|_| Vec::new());
    // The kinds take turns, so that whatever else the machine does meets them alike.
    for (round, at) in (0..WARM_UP + REQUESTS).flat_map(|round| (0..kinds.len()).map(move |at| (round, at))) {
        let began = Instant::now();
        create(at, "registry.example.com/a").expect("the CR is admitted");
        times[at].extend((round >= WARM_UP).then(|| began.elapsed()));
    }
    times.iter_mut().for_each(|times| times.sort());
    let milliseconds =
        |times: &[Duration], percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1000.0;
    println!("| Webhooks | p50 | p99 | Added at p50 | Added at p99 |\n|---|---|---|---|---|");
    for (name, own) in ["None", "Validation", "Mutation and validation"].iter().zip(&times) {
        let [p50, p99] = [50, 99].map(|percent| milliseconds(own, percent));
        let (more_p50, more_p99) = (p50 - milliseconds(&times[0], 50), p99 - milliseconds(&times[0], 99));
        println!("| {name} | {p50:.1} ms | {p99:.1} ms | {more_p50:.1} ms | {more_p99:.1} ms |");
    }
}
