//! Counts the reconciles and the watches of up to 1,000 CRs that each list 10 of 10,000 ConfigMaps.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use orkestra_tests::*;

const OBJECTS: usize = 10_000;
const READERS: [usize; 3] = [10, 100, 1000];
const GROUPS: usize = 1000;
const NAMESPACES: usize = 100;
const CHANGES: usize = 20;

const LISTER: &str = r#"
observe:
  cross: [{as: maps, apiVersion: v1, kind: ConfigMap, strategy: all, selector: {matchLabels: {app: shop, group: "{{ .metadata.name }}"}}}]
emit: {status: {fields: [{path: seen, value: "{{ range .cross.maps.items }}{{ .data.v }}{{ end }}"}]}}"#;

fn namespace(group: usize) -> String {
    format!("n{}", group % NAMESPACES)
}

fn reader(group: usize) -> String {
    format!("{}/g{group}", namespace(group))
}

fn put_object(t: &Test<'_>, number: usize, value: &str) {
    let (group, name) = (number % GROUPS, format!("m{number}"));
    let metadata = json!({"name": name, "namespace": namespace(group), "labels": {"app": "shop", "group": format!("g{group}")}});
    t.put(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"v": value}}))
        .unwrap();
}

/// How many reconciles each CR has had.
fn reconciles(run: &Running<'_>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for line in run.lines().iter().filter(|line| line["message"] == "pass") {
        *counts.entry(line["cr"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    counts
}

fn main() {
    let plane = Plane::start(orkestra_local::Options {
        controller_manager: false,
        kubelet: false,
        ..Default::default()
    });
    let t = Test::on(&plane);
    (0..NAMESPACES)
        .for_each(|at| t.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: n{at}}}}}")));
    (0..OBJECTS).for_each(|number| put_object(&t, number, "."));
    t.write("katalog.yaml", &operator("Widget", LISTER));
    let run = t.launch(&Launch::with(&["katalog.yaml"]));
    run.started();

    println!(
        "| Readers | Open watches | Lists of ConfigMaps | Changes | Reconciles of their readers | Of other CRs | Median until status |"
    );
    println!("|---|---|---|---|---|---|---|");
    let mut created = 0;
    for readers in READERS {
        (created..readers).for_each(|group| drop(t.cr("Widget", &reader(group), json!({}))));
        (std::mem::replace(&mut created, readers)..readers)
            .for_each(|group| drop(t.ready("Widget", &reader(group))));
        until("every reconcile to be logged", || reconciles(&run).len() == readers);
        let (before, mut times) = (reconciles(&run), Vec::new());
        let groups = Vec::from_iter((0..CHANGES).map(|change| change * readers / CHANGES));
        for (change, group) in groups.iter().enumerate() {
            let (value, began) = (format!("<{readers}-{change}>"), Instant::now());
            put_object(&t, *group, &value);
            while !t.exists("Widget", &reader(*group))["status"]["seen"].to_string().contains(&value) {
                assert!(began.elapsed() < Duration::from_mins(1), "a reader was not woken");
            }
            times.push(began.elapsed());
        }
        // Long enough for a needless reconcile to show.
        std::thread::sleep(Duration::from_secs(2));
        let mut woken = [0, 0];
        for (cr, count) in reconciles(&run) {
            woken[usize::from(groups.iter().all(|group| reader(*group) != cr))] += count - before[&cr];
        }
        let requests = run.requests();
        let selections = requests.iter().filter(|it| it.verb == "watch").map(|it| {
            (
                &it.resource,
                &it.namespace,
                it.uri.split_once("Selector=").map(|(_, rest)| rest.split('&').next()),
            )
        });
        let watches = std::collections::BTreeSet::from_iter(selections).len();
        let lists = requests
            .iter()
            .filter(|it| it.verb == "list" && it.resource == "configmaps" && !it.uri.contains("continue="))
            .count();
        times.sort();
        let median = times[CHANGES / 2].as_millis();
        println!(
            "| {readers} | {watches} | {lists} | {CHANGES} | {} | {} | {median} ms |",
            woken[0], woken[1]
        );
    }
}
