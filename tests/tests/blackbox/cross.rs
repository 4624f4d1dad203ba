//! `observe.cross` and `observe.watch`: reading other objects, and waking when they change.

use orkestra_tests::*;

/// Widgets that read one object as `.cross.it`, and show `found` and one value of it in status.
fn reader(cross: &str, value: &str, more: &str) -> String {
    let operator_box = r#"
observe: {cross: [{as: it, $CROSS}]}
emit: {status: {fields: [{path: seen, value: "{{ .cross.it.found }}:{{ $VALUE }}"}]}}
"#;
    operator("Widget", &(operator_box.replace("$CROSS", cross).replace("$VALUE", value) + more))
}

#[track_caller]
fn sees(t: &Test<'_>, name: &str, seen: &str) {
    t.wait("Widget", name, |cr| cr["status"]["seen"] == seen);
}

#[test]
fn a_cr_of_another_entry_is_read_and_wakes_its_reader_only_by_what_is_read() {
    let t = Test::bare();
    let katalog = r#"
spec:
  crds:
    gadget: {apiTypes: {group: test.orkestra.dev, version: v1, kind: Gadget}, labels: {tier: data}}
    gizmo: {apiTypes: {group: test.orkestra.dev, version: v1, kind: Gizmo}, crossAccess: false}
    widget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget}
      operatorBox:
        observe:
          cross:
            - {crd: gadget, selector: {name: "{{ .spec.uses }}"}}
            - {labelSelector: {tier: data}, as: labelled, selector: {name: "{{ .spec.uses }}"}}
            - {crd: gizmo, selector: {name: g}}
            - {apiVersion: test.orkestra.dev/v1, kind: Gizmo, as: direct, selector: {name: g}}
        emit:
          status:
            fields:
              - {path: seen, value: "{{ .cross.gadget.found }}:{{ .cross.gadget.status.host }}:{{ .cross.labelled.name }}"}
              - {path: barred, value: "{{ .cross.gizmo.found }} {{ .cross.direct.found }}"}
"#;
    t.cr("Gizmo", "g", json!({}));
    let run = t.run(katalog);
    t.cr("Widget", "w", json!({"uses": "g"}));
    t.cr("Widget", "odd", json!({"uses": "g,metadata.name!=x"}));
    sees(&t, "w", "false::");
    t.cr("Gadget", "g", json!({}));
    t.ready("Gadget", "g");
    t.patch_status("Gadget", "g", json!({"host": "a"}));
    sees(&t, "w", "true:a:g");
    sees(&t, "odd", "false::");
    assert_eq!(t.exists("Widget", "w")["status"]["barred"], "false false");

    run.nudge(&t, "Widget", "w");
    let reconciles = run.passes("w");
    for unread in 0..4 {
        t.patch("Gadget", "g", json!({"spec": {"unread": unread}}));
        t.ready("Gadget", "g");
    }
    // The nudge may have counted the reconcile before its own.
    stays("the reader sleeps", || run.passes("w") <= reconciles + 1);
    let watches = run.requests().into_iter().filter(|one| one.verb == "watch" && one.resource == "gadgets");
    assert_eq!(watches.count(), 1, "the entry's own watch serves its readers");

    t.delete("Gadget", "g");
    sees(&t, "w", "false::");
}

#[test]
fn two_reads_cannot_share_a_key() {
    let t = Test::bare();
    t.write(
        "katalog.yaml",
        &operator("Widget", "observe: {cross: [{kind: Secret, as: it}, {kind: Service, as: it}]}"),
    );
    let output = orkestra(t.folder(), &["validate"]);
    assert_ne!(output.code, Some(0));
    assert!((output.stdout + &output.stderr).contains("two reads are both `.cross.it`"));
}

#[test]
fn a_named_object_is_watched_alone() {
    let t = Test::bare();
    let run =
        t.run(&reader("apiVersion: v1, kind: ConfigMap, selector: {name: settings}", ".cross.it.data.a", ""));
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: '1'}}");
    t.cr("Widget", "w", json!({}));
    sees(&t, "w", "true:1");
    t.patch("ConfigMap", "settings", json!({"data": {"unread": "1"}}));
    stays("the reader sleeps", || run.passes("w") <= 1);
    t.patch("ConfigMap", "settings", json!({"data": {"a": "2"}}));
    sees(&t, "w", "true:2");

    let reads: Vec<_> = run.requests().into_iter().filter(|one| one.resource == "configmaps").collect();
    assert!(!reads.is_empty() && reads.iter().all(|one| one.name == "settings"), "{reads:?}");
}

#[test]
fn match_labels_takes_the_first_by_name() {
    let t = Test::bare();
    let cross = r#"apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {team: "{{ .spec.team }}"}}"#;
    let _run = t.run(&reader(cross, ".cross.it.name", ""));
    t.cr("Widget", "w", json!({"team": "red"}));
    for name in ["b", "a"] {
        t.apply(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{team: red}}}}}}"
        ));
        sees(&t, "w", &format!("true:{name}"));
    }
    t.patch("ConfigMap", "a", json!({"metadata": {"labels": {"team": "blue"}}}));
    sees(&t, "w", "true:b");
}

#[test]
fn a_kind_that_is_installed_later_is_found() {
    let t = Test::bare();
    let _run = t.run(&reader("apiVersion: $GROUP/v1, kind: Late", ".cross.it.spec.a", ""));
    t.cr("Widget", "w", json!({}));
    sees(&t, "w", "false:");
    t.plane.install(&crd(&t.group, "Late", "Namespaced", Value::Null, Value::Null));
    t.cr("$GROUP/v1/Late", "w", json!({"a": 1}));
    sees(&t, "w", "true:1");
}

#[test]
fn a_forbidden_read_fails_the_reconcile_and_deletes_nothing() {
    let t = Test::bare();
    let child = "reconcile: {onReconcile: {configMaps: [{name: out, data: {a: b}, when: [{field: cross.it.found, equals: true}]}]}}";
    let grant = |resources: &str| {
        t.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: r}}, rules: [{{apiGroups: ['*'], verbs: ['*'], resources: [widgets, widgets/status, configmaps, events{resources}]}}]}}"
        ));
    };
    let mut run = t.run(&reader("apiVersion: test.orkestra.dev/v1, kind: Part", ".cross.it.name", child));
    t.cr("Part", "w", json!({}));
    t.cr("Widget", "w", json!({}));
    sees(&t, "w", "true:w");
    let child = t.exists("ConfigMap", "out");
    run.stop();

    grant("");
    t.apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}, subjects: [{kind: User, name: $NS-limited}]}");
    let _limited = t.launch(&Launch { user: "$NS-limited".into(), admin: false, ..Launch::default() });
    t.wait("Widget", "w", |cr| {
        cr["status"]["lastError"]
            .as_str()
            .is_some_and(|error| error.starts_with("observe.cross it:") && error.contains("parts"))
    });
    sees(&t, "w", "true:w");
    grant(", parts");
    t.ready("Widget", "w");
    assert_eq!(t.exists("ConfigMap", "out")["metadata"]["uid"], child["metadata"]["uid"]);
}

#[test]
fn a_cr_steers_a_read_only_into_target_namespaces() {
    let [t, open, closed] = [(); 3].map(|()| Test::bare());
    let cross = r#"apiVersion: v1, kind: ConfigMap, selector: {name: c, namespace: "{{ .spec.from }}"}"#;
    let targets = format!("runtime: {{targetNamespaces: [{}]}}", open.namespace);
    let run = t.run(&reader(cross, ".cross.it.namespace", &targets));
    for (name, test) in [("home", &t), ("open", &open), ("closed", &closed)] {
        test.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}");
        t.cr("Widget", name, json!({"from": test.namespace}));
    }
    sees(&t, "home", &format!("true:{}", t.namespace));
    sees(&t, "open", &format!("true:{}", open.namespace));
    assert!(t.failed("Widget", "closed").contains("runtime.targetNamespaces"));
    assert!(run.requests().iter().all(|request| request.namespace != closed.namespace));
}

#[test]
fn a_secret_that_is_read_reaches_a_child_but_not_status() {
    let t = Test::bare();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: w}, data: {password: aHVudGVyMg==}}");
    let child = r#"reconcile: {onReconcile: {secrets: [{name: out, data: {copy: "{{ .cross.it.data.password }}"}}]}}"#;
    let run = t.run(&reader("apiVersion: v1, kind: Secret", ".cross.it.data.password", child));
    t.cr("Widget", "w", json!({}));
    sees(&t, "w", "true:[redacted]");
    assert_eq!(t.exists("Secret", "out")["data"]["copy"], "YUhWdWRHVnlNZz09");
    assert!(!run.log().contains("aHVudGVyMg") && !run.log().contains("hunter2"));
}

/// Does something, and checks that exactly these of the Widgets `a` and `b` have a reconcile for it.
#[track_caller]
fn wakes(run: &Running<'_>, woken: &[&str], action: impl FnOnce()) {
    let reconciles = || ["a", "b"].map(|name| run.passes(name));
    let mut expected = reconciles();
    expected
        .iter_mut()
        .zip(["a", "b"])
        .for_each(|(count, name)| *count += usize::from(woken.contains(&name)));
    action();
    eventually("the reconciles", || {
        if reconciles() == expected { Ok(()) } else { Err(format!("{:?}", reconciles())) }
    });
    if woken.is_empty() {
        stays("nothing wakes", || reconciles() == expected);
    }
}

#[test]
fn a_watched_object_wakes_the_crs_that_it_routes_to() {
    let t = Test::bare();
    let operator_box = r#"
observe:
  watch:
    - {apiVersion: test.orkestra.dev/v1, kind: Part, keyFrom: {label: for}}
    - {apiVersion: test.orkestra.dev/v1, kind: Gadget, name: only, on: [delete], keyFrom: {name: b}}
    - {apiVersion: test.orkestra.dev/v1, kind: Gizmo, enqueueGate: {when: [{field: spec.loud, equals: true}]}}"#;
    let [_, b] = ["a", "b"].map(|name| t.cr("Widget", name, json!({})));
    let run = t.run(&operator("Widget", operator_box));
    until("the first reconciles", || run.passes("a") > 0 && run.passes("b") > 0);
    let part = |name: &str, mut metadata: Value| {
        metadata["name"] = name.into();
        t.put(&json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Part", "metadata": metadata})).unwrap();
    };
    let owner =
        json!({"apiVersion": b["apiVersion"], "kind": "Widget", "name": "b", "uid": b["metadata"]["uid"]});

    wakes(&run, &["a"], || part("labelled", json!({"labels": {"for": "a"}})));
    wakes(&run, &["a", "b"], || part("labelled", json!({"labels": {"for": "b"}})));
    wakes(&run, &["b"], || part("owned", json!({"ownerReferences": [owner]})));
    wakes(&run, &["a", "b"], || part("plain", json!({})));
    wakes(&run, &[], || {
        t.cr("Gadget", "only", json!({}));
        t.cr("Gadget", "other", json!({}));
        t.delete("Gadget", "other");
        t.cr("Gizmo", "g", json!({"loud": false}));
    });
    wakes(&run, &["b"], || t.delete("Gadget", "only"));
    wakes(&run, &["a", "b"], || drop(t.cr("Gizmo", "g", json!({"loud": true}))));
}

#[test]
fn a_read_is_made_and_granted_only_if_its_conditions_can_be_true() {
    let t = Test::bare();
    let cross = "apiVersion: v1, kind: ConfigMap, selector: {name: map}, \
        when: [{field: inputs.reads, equals: true}], or: [{field: spec.a}, {field: spec.b}]";
    let inputs = "inputs: [{name: reads, default: true}]\n";
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {a: one}}");
    let run = t.run(&(inputs.to_owned() + &reader(cross, ".cross.it.data.a", "")));
    t.cr("Widget", "w", json!({}));
    sees(&t, "w", "false:");
    assert!(run.requests().iter().all(|request| request.resource != "configmaps"));
    t.cr("Widget", "w", json!({"b": 1}));
    sees(&t, "w", "true:one");

    t.write(
        "crd.yaml",
        &crd("test.orkestra.dev", "Widget", "Namespaced", Value::Null, Value::Null).to_string(),
    );
    for (when, granted) in [
        ("field: inputs.reads, equals: true", true),
        ("field: inputs.reads, equals: false", false),
        ("field: spec.a", true),
        ("time: {after: '09:00', before: '09:01'}", true),
    ] {
        let cross = format!("apiVersion: v1, kind: ConfigMap, when: [{{{when}}}]");
        t.write("other.yaml", &(inputs.to_owned() + &reader(&cross, ".cross.it.data.a", "")));
        let permissions = Account::granted(&Account::manifests(&t, &["other.yaml", "--crd", "crd.yaml"]));
        assert_eq!(permissions.contains(&"list configmaps".to_owned()), granted, "{when}");
    }
}

#[test]
fn found_called_and_sentinels_are_false_when_false_and_still_equal_their_text() {
    let (t, hook) = (Test::bare(), Webhook::start(|_| Answer::ok("")));
    let truth = |flag: &str| {
        let uses = [
            "if F",
            "with F",
            "if not (not F)",
            "if and F true",
            "if or F false",
            "if eq F `true`",
            "if eq F true",
            "if ne F `false`",
            "if eq (printf `%s` F) `true`",
        ];
        uses.map(|test| format!("{{{{ {} }}}}y{{{{ else }}}}n{{{{ end }}}}", test.replace('F', flag)))
            .concat()
    };
    let (found, called, changed) =
        (truth(".cross.it.found"), truth(".external.it.called"), truth("labelsChanged"));
    let url = &hook.url;
    let _run = t.run(&operator(
        "Widget",
        &format!(
            "
observe: {{cross: [{{as: it, apiVersion: v1, kind: ConfigMap}}]}}
preReconcile:
  sentinels: [labelsChanged]
  reconcileGate: {{failPolicy: closed, when: [{{field: '{changed}', equals: nnnnnnnnn}}]}}
reconcile: {{onReconcile: {{external: [{{name: it, url: '{url}', when: [{{field: cross.it.found}}]}}]}}}}
emit:
  status:
    fields:
      - {{path: seen, value: '{found} {called}'}}
      - {{path: plain, value: '{{{{ .cross.it.found }}}}'}}
      - {{path: queried, value: y, when: [{{field: $.cross.it.found}}]}}
      - {{path: text, value: y, when: [{{field: cross.it.found, equals: 'true'}}, {{field: external.it.called, equals: true}}]}}"
        ),
    ));
    let seen = |status: Value| json!([status["seen"], status["plain"], status["text"], status["queried"]]);
    t.cr("Widget", "w", json!({}));
    assert_eq!(
        seen(t.ready("Widget", "w")["status"].take()),
        json!(["nnnnnnnnn nnnnnnnnn", "false", null, null])
    );
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: w}}");
    let status = crate::signals::shows(&t, "Widget", "w", "plain", "true");
    assert_eq!(seen(status), json!(["yyyyyyyyy yyyyyyyyy", "true", "y", "y"]));
}

#[test]
fn a_watch_gate_that_cannot_be_evaluated_is_logged_once_with_its_position() {
    let t = Test::bare();
    let operator_box = r#"
observe:
  watch:
    - {apiVersion: test.orkestra.dev/v1, kind: Gizmo, enqueueGate: {when: [{field: "{{ toInt .spec.n }}"}]}}"#;
    for name in ["a", "b"] {
        t.cr("Widget", name, json!({}));
    }
    let run = t.run(&operator("Widget", operator_box));
    until("the first reconciles", || run.passes("a") > 0 && run.passes("b") > 0);
    for word in ["hunter2", "hunter3"] {
        wakes(&run, &["a", "b"], || drop(t.cr("Gizmo", "g", json!({"n": word}))));
    }
    let said = run.said("g is let through, because the enqueueGate of its watch cannot be evaluated");
    assert!(said.len() == 1 && said[0].contains(".yaml:") && !said[0].contains("hunter"), "{said:?}");
}

#[test]
fn every_crd_of_a_file_is_installed_and_another_runtime_reads_their_operator() {
    let (t, reader) = (Test::live(), Test::live());
    let crds = ["Part", "Loader"]
        .map(|kind| crd(&t.group, kind, "Namespaced", Value::Null, Value::Null).to_string());
    t.write("crds.yaml", &crds.join("\n---\n"));
    let children =
        "{deployments: [{image: a}], custom: [{apiVersion: $GROUP/v1, kind: Part, metadata: {name: p}}]}";
    let status = "{fields: [{path: phase, value: Loaded}]}";
    let loader = t.run(&format!("spec: {{crds: {{loader: {{crdFile: crds.yaml, operatorBox: {{onReconcile: {children}, status: {status}}}}}}}}}"));
    assert_eq!(yaml(&succeed(t.folder(), &["generate", "crd"])).len(), 2);

    let operator_box = "
observe:
  cross:
    - {crd: loader, selector: {namespace: THEIRS}, source: {host: 'URL', cacheFor: 1s}}
    - {crd: loadr, source: {host: 'URL'}, when: [{field: spec.misspells}]}
    - {crd: loader, as: health, source: {host: 'URL', protocol: health}}
    - {crd: loader, as: info, source: {host: 'URL', type: metrics}}
emit:
  status:
    fields:
      - {path: cr, value: '{{ with .cross.loader }}{{ .found }}/{{ .status.phase }}/{{ .children.deployment.ready }}{{ end }}'}
      - {path: operator, value: '{{ .cross.health.healthy }}/{{ .cross.info.metrics.workers }}'}";
    let _run = reader.run(&operator(
        "Widget",
        &operator_box.replace("URL", &loader.url()).replace("THEIRS", &t.namespace),
    ));
    reader.cr("Widget", "a", json!({}));
    reader.wait("Widget", "a", |cr| cr["status"]["cr"] == "false//" && cr["status"]["operator"] == "true/16");
    t.cr("$GROUP/v1/Loader", "a", json!({}));
    t.exists("$GROUP/v1/Part", "p");
    reader.wait("Widget", "a", |cr| cr["status"]["cr"] == "true/Loaded/true");
    reader.cr("Widget", "b", json!({"misspells": true}));
    assert!(reader.failed("Widget", "b").contains("there is no operator loadr"));
}

#[test]
fn a_namespaced_cr_reads_a_cluster_scoped_one_from_another_runtime() {
    let (t, reader) = (Test::bare(), Test::bare());
    t.write("crd.yaml", &crd(&t.group, "Region", "Cluster", Value::Null, Value::Null).to_string());
    let regions = t.run("spec: {crds: {region: {crdFile: crd.yaml}}}");
    let operator_box = "
observe: {cross: [{crd: region, source: {host: 'URL', cacheFor: 1s}}]}
emit: {status: {fields: [{path: found, value: '{{ .cross.region.found }}'}]}}";
    let _run = reader.run(&operator("Widget", &operator_box.replace("URL", &regions.url())));
    t.cr("$GROUP/v1/Region", "a", json!({}));
    reader.cr("Widget", "a", json!({}));
    reader.wait("Widget", "a", |cr| cr["status"]["found"].to_string().contains("true"));
}
