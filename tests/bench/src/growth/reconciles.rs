//! CRs that would take every reconcile for themselves, each beside an ordinary one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use orkestra_tests::{Served, Value, condition, json, operator};

use super::WIDGET;
use crate::cluster::{Changes, Cluster, on_a_new_plane};
use crate::runner::metric;
use crate::{Figures, Programs, median, quantile};

const BURST: Duration = Duration::from_secs(3);
const WRITERS: usize = 4;
const BETWEEN_EDITS: Duration = Duration::from_millis(15);

const PARENT: &str = r#"
reconcile:
  onReconcile:
    custom:
      - apiVersion: test.orkestra.dev/v1
        kind: Part
        metadata: {name: "{{ .metadata.name }}-{{ .item }}"}
        spec: {number: "{{ .item }}"}
        forEach: {field: spec.parts}
emit:
  status:
    fields:
      - path: done
        value: "{{ $done := 0 }}{{ range .children.customs }}{{ if .status.done }}{{ $done = add $done 1 }}{{ end }}{{ end }}{{ $done }}""#;

/// Each child's template goes through all patterns, and then loops. Only the patterns make one render too long.
const MATCHER: &str = r#"
reconcile:
  onReconcile:
    configMaps:
      - name: "{{ .metadata.name }}-{{ .item }}"
        forEach: {field: spec.parts}
        data: {a: '{{ range .spec.patterns }}{{ if regexMatch "host" . }}x{{ end }}{{ end }}{{ range 300000 }}{{ $x := 1 }}{{ end }}'}
      - {name: search, when: [{field: spec.text}], data: {a: '{{ regexReplace .spec.text (repeat "(a?)" 900) "${1}" }}'}}
emit: {status: {fields: [{path: seen, value: "{{ .spec.edit }}"}]}}"#;

const COUNTER: &str = r#"
emit:
  status:
    fields:
      - {path: seen, value: "{{ .spec.edit }}"}
      - {path: count, value: "{{ add (.status.count | default 0) 1 }}", when: [{field: spec.loops}]}"#;

fn numbers(count: usize) -> Value {
    (0..count).collect()
}

/// The milliseconds from an edit of the Widget `other` to its status.
fn edit(cluster: &Cluster<'_>, changes: &Changes, text: &str) -> f64 {
    let began = Instant::now();
    cluster.test.patch(WIDGET, "other", json!({"spec": {"edit": text}}));
    let took = changes.until(|widget| widget["status"]["seen"] == text) - began;
    sleep(BETWEEN_EDITS);
    took.as_secs_f64() * 1e3
}

fn has_done(widget: &Value, name: &str, count: usize) -> bool {
    widget["metadata"]["name"] == name
        && widget["status"]["done"].to_string().trim_matches('"') == count.to_string()
}

/// Each of one CR's children changes its status once. Halfway through, so does the one child of another CR.
pub fn burst(programs: &Programs, children: usize) -> Figures {
    on_a_new_plane(|cluster| {
        let t = &cluster.test;
        let (process, url) = programs.start(cluster, &operator("Widget", PARENT), &[]);
        for (name, count) in [("large", children), ("other", 1)] {
            t.cr(WIDGET, name, json!({"parts": numbers(count)}));
            t.wait(WIDGET, name, |widget| has_done(widget, name, 0));
        }
        process.rest(cluster);
        let reconciles = || metric(&url, "controller_reconcile_total", &[]);
        let finish = |name: &str| t.patch_status("Part", name, json!({"done": true}));
        let (before, cpu, changes, began) =
            (reconciles(), process.cpu(), cluster.watch(WIDGET), Instant::now());
        let waited = scope(|threads| {
            for writer in 0..WRITERS {
                threads.spawn(move || {
                    for part in (writer..children).step_by(WRITERS) {
                        sleep(BURST.mul_f64(part as f64 / children as f64).saturating_sub(began.elapsed()));
                        finish(&format!("large-{part}"));
                    }
                });
            }
            sleep(BURST / 2);
            let sent = Instant::now();
            finish("other-0");
            changes.until(|widget| has_done(widget, "other", 1)) - sent
        });
        t.wait(WIDGET, "large", |widget| has_done(widget, "large", children));
        process.rest(cluster);
        Figures::from([
            // One is that of the other CR.
            ("reconciles", reconciles() - before - 1.0),
            ("CPU, s", process.cpu() - cpu),
            ("the other CR waits, ms", waited.as_secs_f64() * 1e3),
            ("reports of not settling", process.log().matches("does not settle").count() as f64),
        ])
    })
}

/// One CR has so many patterns. Another then has none, and so many children that each loop for long. A third makes one
/// long call. Meanwhile a fourth is edited, and the probe is asked.
pub fn long_reconcile(programs: &Programs, patterns: usize, children: usize) -> Figures {
    on_a_new_plane(|cluster| {
        let t = &cluster.test;
        let arguments = ["--leader-elect", "--lease-namespace=$NS", "--lease-duration=3s"];
        let (process, url) = programs.start(cluster, &operator("Widget", MATCHER), &arguments);
        t.cr(WIDGET, "other", json!({}));
        t.ready(WIDGET, "other");
        let (changes, is_over) = (cluster.watch(WIDGET), &AtomicBool::new(false));
        let while_it_lasts = || (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
        let probe = |_| {
            sleep(BETWEEN_EDITS);
            let began = Instant::now();
            assert_eq!(Served::get(&format!("{url}/healthz"), &[], None).expect("it serves").code, 200);
            began.elapsed().as_secs_f64() * 1e3
        };
        let patterns = Vec::from_iter((0..patterns).map(|number| format!(r"^h{number}\.[a-z]+$")));
        scope(|threads| {
            /// Also after a panic, or the other threads would never end.
            struct End<'a>(&'a AtomicBool);
            impl Drop for End<'_> {
                fn drop(&mut self) {
                    self.0.store(true, Ordering::Relaxed);
                }
            }
            let end = End(is_over);
            let probes = threads.spawn(|| Vec::from_iter(while_it_lasts().map(probe)));
            let edits = threads.spawn(move || {
                Vec::from_iter(while_it_lasts().map(|at| edit(cluster, &changes, &format!("e{at}"))))
            });
            let began = Instant::now();
            t.cr(WIDGET, "patterns", json!({"parts": [0], "patterns": patterns}));
            let error = t.failed(WIDGET, "patterns");
            assert!(error.contains("limit of 1000000 steps"), "{error}");
            let refused = began.elapsed();
            t.delete(WIDGET, "patterns");
            t.cr(WIDGET, "loops", json!({"parts": numbers(children)}));
            t.wait(WIDGET, "loops", |widget| !condition(widget, "Ready").is_null());
            t.cr(WIDGET, "search", json!({"text": "a".repeat(40 * children)}));
            t.ready(WIDGET, "search");
            let looped = began.elapsed() - refused;
            drop(end);
            let [probes, edits] = [probes, edits].map(|thread| thread.join().expect("it has not failed"));
            Figures::from([
                ("refused after, s", refused.as_secs_f64()),
                ("the long reconciles, s", looped.as_secs_f64()),
                ("edits of another CR meanwhile", edits.len() as f64),
                ("the slowest of those, ms", quantile(edits, 1.0)),
                ("the slowest probe, ms", quantile(probes, 1.0)),
                ("late renewals of the Lease", process.log().matches("not renewed in time").count() as f64),
            ])
        })
    })
}

/// One CR is edited so often when idle, and then beside CRs whose status depends on itself.
pub fn unsettled(programs: &Programs, crs: usize, edits: usize) -> Figures {
    on_a_new_plane(|cluster| {
        let (_process, url) = programs.start(cluster, &operator("Widget", COUNTER), &[]);
        cluster.test.cr(WIDGET, "other", json!({}));
        cluster.test.ready(WIDGET, "other");
        let changes = cluster.watch(WIDGET);
        let time =
            |title: &str| median((0..edits).map(|at| edit(cluster, &changes, &format!("{title}{at}"))));
        let idle = time("idle");
        cluster.create(WIDGET, "loop", crs, |_| json!({"spec": {"loops": true}}));
        let at_first = time("first");
        let count =
            |widget: &Value| widget["status"]["count"].to_string().trim_matches('"').parse().unwrap_or(0);
        changes.until_each("loop", crs, |widget| count(widget) > 6);
        let reconciles = || metric(&url, "controller_reconcile_total", &[]);
        let (began, before) = (Instant::now(), reconciles());
        let later = time("later");
        Figures::from([
            ("edit p50 when idle, ms", idle),
            ("in their first seconds ÷ idle", at_first / idle),
            ("later ÷ idle", later / idle),
            (
                "their reconciles a second",
                (reconciles() - before - edits as f64) / began.elapsed().as_secs_f64(),
            ),
        ])
    })
}
