//! Times what the webhooks add to a write, by creating the same CR with and without them.

use std::time::Instant;

use http::Method;
use orkestra_tests::{json, until, webhook_address};

use crate::cluster::{Cluster, on_a_new_plane};
use crate::{Figures, Programs, quantile};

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

/// Times dry runs of the three kinds.
pub fn measure(programs: &Programs) -> Figures {
    on_a_new_plane(|cluster| time_requests(programs, cluster))
}

fn time_requests(programs: &Programs, cluster: &Cluster<'_>) -> Figures {
    let (t, url) = (&cluster.test, format!("--webhook-url=https://{}", webhook_address()));
    let _running = programs.start(cluster, &katalog(), &["-n$NS", &url]);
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
        times[at].extend((round >= WARM_UP).then(|| began.elapsed().as_secs_f64() * 1e3));
    }
    let mut figures = Figures::default();
    for (name, times) in ["None", "Validation", "Mutation and validation"].into_iter().zip(times) {
        let [p50, p99] = [0.5, 0.99].map(|share| quantile(times.iter().copied(), share));
        figures.add_all(name, Figures::from([("p50, ms", p50), ("p99, ms", p99)]));
    }
    figures
}
