//! `render` and `simulate` on large inputs.

use std::process::Command;
use std::time::Instant;

use orkestra_tests::{Output, Project, json, operator};

use crate::runner::files;
use crate::{Figures, Programs};

const COPIER: &str = r#"
reconcile: {onReconcile: {configMaps: [{name: "c{{ .item }}", forEach: {field: spec.parts}, data: {a: "{{ .spec.text }}"}}]}}"#;

/// The memory that a command may allocate, in KiB.
const MEMORY_LIMIT: usize = 64 << 10;

/// Runs a command to its end, and returns how many seconds that took. It has one thread, and waits for nothing.
fn run(mut command: Command, project: &Project) -> (Output, f64) {
    let began = Instant::now();
    (Output::of(command.current_dir(project.path())), began.elapsed().as_secs_f64())
}

/// Both commands over so many Sites, and over ten times as many.
pub fn many_crs(programs: &Programs, few: usize) -> Figures {
    let katalog = files().join("spec.yaml").display().to_string();
    let time = |sites: usize, arguments: &[&str]| {
        let site = |at| json!({"apiVersion": "bench.example.com/v1", "kind": "Site", "metadata": {"name": format!("s{at}")}, "spec": {"image": "a"}});
        let status: serde_json::Map<_, _> =
            (0..sites).map(|at| (format!("Site/s{at}"), json!({"image": "a"}))).collect();
        let spec = json!({"katalog": katalog, "cr": "crs.yaml", "steps": [{"ready": "all", "expect": {"status": status}}]});
        let simulation = json!({"apiVersion": "orkestra.orkspace.io/v1", "kind": "Simulate", "metadata": {"name": "s"}, "spec": spec});
        let crs = String::from_iter((0..sites).map(|at| format!("---\n{}\n", site(at))));
        let project = Project::with(&[("crs.yaml", &crs), ("simulate.yaml", &simulation.to_string())]);
        let mut command = Command::new(programs.program());
        command.args(arguments);
        let (output, seconds) = run(command, &project);
        output.success();
        seconds
    };
    let mut figures = Figures::default();
    for arguments in [&["render", &katalog, "--cr", "crs.yaml"][..], &["simulate"]] {
        let [short, long] = [few, 10 * few].map(|sites| time(sites, arguments));
        figures.add_all(
            arguments[0],
            Figures::from([("few, s", short), ("many, s", long), ("many ÷ few", long / short)]),
        );
    }
    figures
}

/// `render` of one CR with so many children of 500 kB. It has to be refused within little memory.
pub fn large_children(programs: &Programs, children: usize) -> Figures {
    let spec = json!({"parts": Vec::from_iter(0..children), "text": "a".repeat(500_000)});
    let cr = json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec});
    let project =
        Project::with(&[("katalog.yaml", &operator("Widget", COPIER)), ("cr.yaml", &cr.to_string())]);
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!(r#"ulimit -d {MEMORY_LIMIT} && exec "$0" render --cr cr.yaml"#)])
        .arg(programs.program());
    let (Output { code, stdout, stderr }, seconds) = run(command, &project);
    assert!(code == Some(1) && stderr.contains("limit of 32 MiB"), "{code:?}: {stderr}");
    Figures::from([
        ("refused after, s", seconds),
        ("children", stdout.matches("kind: ConfigMap").count() as f64),
    ])
}
