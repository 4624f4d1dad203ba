//! `orkestra graph`.

use orkestra_tests::{Output, orkestra, repository};

const SHOP: &str = r#"
spec:
  crds:
    database:
      apiTypes: {group: example.test, version: v1, kind: Database}
      operatorBox:
        emit:
          events:
            Up: {type: Normal, reason: Ready, message: m}
            Odd: {type: Warning, reason: "a\"|<b>\\ &\n#", message: m}
    app:
      apiTypes: {group: example.test, version: v1, kind: App}
      dependsOn: [database]
      operatorBox:
        observe:
          events:
            database: {regarding: {kind: Database}}
            crashed: {reason: BackOff, regarding: {kind: Pod}}
          cross: [{crd: database, selector: {name: a}}]
          watch: [{apiVersion: v1, kind: ConfigMap}]
        reconcile:
          onReconcile:
            deployments: [{image: a}]
            custom: [{apiVersion: example.test/v1, kind: Database, metadata: {name: a}}]
"#;

fn graph(katalog: &str, format: &str) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("katalog.yaml"), katalog).unwrap();
    orkestra(folder.path(), &["graph", "--output", format])
}

#[test]
fn each_format_shows_every_sort_of_link_and_escapes_names() {
    let text = r#"database (Database)
  gets Database as a child of app
app (App)
  makes Database, Deployment
  hears Ready, a"|<b>\ & # from database
  hears BackOff about Pod from (outside)
  reads Database from database
  watches ConfigMap from (outside)
  starts after database
"#;
    let mermaid = r#"flowchart LR
  o0["database<br>Database"]
  o1["app<br>App"]
  o1 --- c1(["Database<br>Deployment"])
  outside{{"outside"}}
  o1 -.->|"child: Database"| o0
  o0 -->|"Ready, a#34;#124;#60;b#62;#92; #38; #35;"| o1
  outside -->|"BackOff about Pod"| o1
  o0 -.->|"cross: Database"| o1
  outside -.->|"watch: ConfigMap"| o1
  o0 -.->|"dependsOn"| o1
"#;
    let dot = r#"digraph orkestra {
  rankdir=LR;
  node [shape=box];
  o0 [label="database\nDatabase"];
  o1 [label="app\nApp"];
  c1 [label="Database\nDeployment", style=rounded];
  o1 -> c1 [arrowhead=none];
  outside [shape=hexagon];
  o1 -> o0 [label="child: Database", style=dashed];
  o0 -> o1 [label="Ready, a\"|<b>\\ &amp; #"];
  outside -> o1 [label="BackOff about Pod"];
  o0 -> o1 [label="cross: Database", style=dashed];
  outside -> o1 [label="watch: ConfigMap", style=dashed];
  o0 -> o1 [label="dependsOn", style=dashed];
}
"#;
    for (format, expected) in [("text", text), ("mermaid", mermaid), ("dot", dot)] {
        let Output { code, stdout, stderr } = graph(SHOP, format);
        assert_eq!((code, &*stdout, &*stderr), (Some(0), expected, ""));
    }
}

#[test]
fn a_katalog_with_an_error_has_no_graph() {
    let Output { code, stdout, stderr } = graph("spec: {crds: {a: {dependsOn: [a]}}}", "dot");
    assert!(code == Some(1) && stdout.is_empty() && stderr.contains("a -> a"), "{stdout}{stderr}");
}

#[test]
fn the_manual_shows_the_graph_of_the_chain_example() {
    let manual = std::fs::read_to_string(repository().join("docs/reference/graph.md")).unwrap();
    for format in ["text", "mermaid"] {
        let shown = orkestra(repository(), &["graph", "examples/chain", "--output", format]).stdout;
        assert!(manual.contains(&format!("```{format}\n{shown}```")), "{shown}");
    }
}
