//! Counts the reconciles and the watches of up to 1,000 CRs that each list 10 of 10,000 ConfigMaps.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use orkestra_tests::{Test, json, operator};

use crate::cluster::{Cluster, on_a_new_plane};
use crate::runner::metric;
use crate::{Figures, Programs, median};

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

/// Adds readers in steps, and changes some of their objects after each.
pub fn measure(programs: &Programs) -> Figures {
    on_a_new_plane(|cluster| {
        let t = &cluster.test;
        for at in 0..NAMESPACES {
            t.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: n{at}}}}}"));
        }
        (0..OBJECTS).for_each(|number| put_object(t, number, "."));
        let (process, url) = programs.start(cluster, &operator("Widget", LISTER), &[]);
        let (mut figures, mut created) = (Figures::default(), 0);
        for readers in READERS {
            (created..readers).for_each(|group| drop(t.cr("Widget", &reader(group), json!({}))));
            created = readers;
            process.rest(cluster);
            let reconciles = || metric(&url, "controller_reconcile_total", &[]);
            let before = reconciles();
            let time = median(
                (0..CHANGES).map(|at| change(t, at * readers / CHANGES, &format!("<{readers}-{at}>"))),
            );
            process.rest(cluster);
            let (watches, lists) = requests(cluster);
            let part = [
                ("watches", watches),
                ("lists", lists),
                ("reconciles", reconciles() - before),
                ("until status, ms", time),
            ];
            figures.add_all(&format!("{readers} CRs"), part.into());
        }
        figures
    })
}

/// The milliseconds until a group's reader shows a change.
fn change(t: &Test<'_>, group: usize, value: &str) -> f64 {
    let began = Instant::now();
    put_object(t, group, value);
    while !t.exists("Widget", &reader(group))["status"]["seen"].to_string().contains(value) {
        assert!(began.elapsed() < Duration::from_mins(1), "a reader was not woken");
    }
    began.elapsed().as_secs_f64() * 1e3
}

/// The different watches so far, and the lists of ConfigMaps.
fn requests(cluster: &Cluster<'_>) -> (f64, f64) {
    let requests = cluster.requests();
    let selections = requests.iter().filter(|it| it.verb == "watch").map(|it| {
        (&it.resource, &it.namespace, it.uri.split_once("Selector=").map(|(_, rest)| rest.split('&').next()))
    });
    let lists = requests.iter().filter(|it| it.verb == "list" && it.resource == "configmaps");
    (
        BTreeSet::from_iter(selections).len() as f64,
        lists.filter(|it| !it.uri.contains("continue=")).count() as f64,
    )
}
