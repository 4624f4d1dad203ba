//! A seeded mix of hand edits, restores, relabelling, deletions, Katalog changes and restarts. `SEED` and `STEPS`
//! choose another.

use std::collections::HashMap;

use orkestra_tests::*;

use crate::children::*;

/// Two may be unselected at a time, which leaves more than a Katalog may delete from.
const CRS: usize = 8;

fn katalog(field: &str, edition: usize) -> String {
    let children = "
onCreate:
  secrets: [{name: '{{ .metadata.name }}', once: true, data: {password: '{{ randomAlphanumeric 16 }}'}}]
onReconcile:
  services: [{name: '{{ .metadata.name }}', port: 80}]
  configMaps:
    - {name: '{{ .metadata.name }}', namespace: $NS-b, data: {edition: 'EDITION'}}
    - {name: '{{ .metadata.name }}', when: [{field: spec.extra, equals: true}]}
  deployments:
    - name: '{{ .metadata.name }}'
      image: 'app:{{ .spec.image }}'
      env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: '{{ .metadata.name }}', key: password}}}]
      when: [{field: spec.FIELD, equals: true}, {field: spec.image, notEquals: 'EDITION-th'}]
  custom:
    - apiVersion: batch/v1
      kind: Job
      metadata: {name: '{{ .metadata.name }}-migrate-{{ .spec.schema }}'}
      spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
onDelete:
  jobs: [{name: '{{ .metadata.name }}-backup', image: a}]";
    reconciling(&children.replace("FIELD", field).replace("EDITION", &edition.to_string()))
        .replace("      operatorBox:", "      labelSelector: {managed: 'yes'}\n      operatorBox:")
}

/// What one CR asks for, and what must stay as it is.
struct App {
    name: String,
    image: usize,
    schema: usize,
    extra: bool,
    is_selected: bool,
    password: Value,
    /// Of the children that nobody has asked to have deleted.
    uids: HashMap<usize, Value>,
}

impl App {
    /// The children that it always has.
    fn children(&self) -> [(&'static str, String); 4] {
        let name = || self.name.clone();
        [
            ("Secret", name()),
            ("Service", name()),
            ("Deployment", name()),
            ("ConfigMap", format!("$NS-b/{}", name())),
        ]
    }

    fn apply(&self, t: &Test<'_>) {
        let spec = json!({"enabled": true, "image": self.image, "schema": self.schema, "extra": self.extra});
        t.cr("Widget", &self.name, spec);
        t.patch(
            "Widget",
            &self.name,
            json!({"metadata": {"labels": {"managed": self.is_selected.then_some("yes")}}}),
        );
    }

    /// Selects it, waits until every child is as rendered, and checks that none was lost on the way.
    fn settle(&mut self, t: &Test<'_>, edition: usize) {
        self.is_selected = true;
        self.apply(t);
        let name = &self.name;
        t.wait("Deployment", name, |deployment| {
            let container = &deployment["spec"]["template"]["spec"]["containers"][0];
            container["image"] == format!("app:{}", self.image)
                && container["env"][0]["valueFrom"].is_object()
        });
        t.wait("Service", name, |service| {
            service["spec"]["ports"].as_array().unwrap().iter().map(|it| &it["port"]).eq([80])
        });
        let edition = edition.to_string();
        t.wait("ConfigMap", &format!("$NS-b/{name}"), |map| map["data"]["edition"] == edition);
        until("the optional child", || t.get("ConfigMap", name).is_some() == self.extra);
        let cr = t.ready("Widget", name);
        t.gone("Job", &format!("{name}-migrate-{}", self.schema));
        for (at, (kind, name)) in self.children().iter().enumerate() {
            let is_marked = |child: &Value| {
                child["metadata"]["labels"]["orkestra.orkspace.io/owner-uid"] == cr["metadata"]["uid"]
            };
            let uid = t.wait(kind, name, is_marked)["metadata"]["uid"].take();
            assert_eq!(
                *self.uids.entry(at).or_insert_with(|| uid.clone()),
                uid,
                "{kind} {name} was replaced"
            );
        }
        let password = t.exists("Secret", name)["data"].take();
        assert!(self.password.is_null() || self.password == password, "the password of {name} has changed");
        self.password = password;
    }
}

struct Run<'a> {
    t: &'a Test<'static>,
    program: Running<'static>,
    random: fastrand::Rng,
    apps: Vec<App>,
    edition: usize,
    /// Every CR and every schema gets a new number, so that no Job has a reason to run twice.
    serial: usize,
}

impl Run<'_> {
    fn new_app(&mut self) -> App {
        self.serial += 1;
        let (password, uids) = Default::default();
        App {
            name: format!("app-{}", self.serial),
            image: 0,
            schema: 0,
            extra: false,
            is_selected: true,
            password,
            uids,
        }
    }

    fn step(&mut self, step: usize) {
        let (t, at) = (self.t, self.random.usize(..CRS));
        // Each kind of step comes once before any is left to chance.
        let choice = if step < 12 { step } else { self.random.usize(..12) };
        eprintln!("step {step}: {choice} on {}", self.apps[at].name);
        let unselected = self.apps.iter().filter(|app| !app.is_selected).count();
        let app = &mut self.apps[at];
        match choice {
            0 | 1 => {
                self.serial += 1;
                (app.image, app.extra) = (self.serial, self.random.bool());
                app.schema = if choice == 0 { self.serial } else { app.schema };
                app.apply(t);
            }
            2 => {
                t.exists("Deployment", &app.name);
                let env = json!([{"name": "PASSWORD", "value": "edited"}]);
                let patch =
                    json!([{"op": "replace", "path": "/spec/template/spec/containers/0/env", "value": env}]);
                t.plane
                    .request(
                        http::Method::PATCH,
                        &t.path("Deployment", &app.name),
                        "application/json-patch+json",
                        &patch,
                    )
                    .unwrap();
                t.patch("Service", &app.name, json!({"spec": {"ports": [{"port": 81}]}}));
            }
            3 => {
                app.settle(t, self.edition);
                t.patch("Secret", &app.name, json!({"metadata": {"labels": null}}));
                t.delete("Service", &app.name);
                app.uids.remove(&1);
                app.settle(t, self.edition);
            }
            4 => {
                app.is_selected = !app.is_selected || unselected == 2;
                app.apply(t);
            }
            5 => self.restore(at),
            6..=8 => self.delete(at, ["Background", "Foreground", "Orphan"][choice - 6]),
            9 => {
                self.edition += 1;
                reload(t, &self.program, &katalog("enabled", self.edition));
            }
            10 => self.mistype(),
            _ => {
                self.program.signal(if self.random.bool() { "KILL" } else { "TERM" });
                self.program.restart();
            }
        }
    }

    fn restore(&mut self, at: usize) {
        let app = &mut self.apps[at];
        app.settle(self.t, self.edition);
        self.program.stop();
        let (children, extra) = (app.children(), app.extra.then_some(("ConfigMap", &*app.name)));
        let children = children.iter().map(|(kind, name)| (*kind, &**name)).chain(extra);
        restore(self.t, &Vec::from_iter(children.chain([("Widget", &*app.name)])));
        app.uids = app.children().iter().map(|(kind, name)| uid(self.t, kind, name)).enumerate().collect();
        self.program.restart();
    }

    fn delete(&mut self, at: usize, policy: &str) {
        let (t, mut app) = (self.t, self.new_app());
        app.settle(t, self.edition);
        std::mem::swap(&mut app, &mut self.apps[at]);
        app.settle(t, self.edition);
        let is_down = self.random.bool();
        if is_down {
            self.program.stop();
        }
        app.is_selected = self.random.bool();
        app.apply(t);
        delete_with(t, "Widget", &app.name, policy);
        if is_down {
            t.wait("Widget", &app.name, |cr| cr["metadata"]["finalizers"] == json!([FINALIZER]));
            app.children().iter().for_each(|(kind, name)| drop(t.exists(kind, name)));
            self.program.restart();
        }
        t.gone("Widget", &app.name);
        assert_eq!(
            condition(&t.exists("Job", &format!("{}-backup", app.name)), "Complete")["status"],
            "True"
        );
        for (at, (kind, name)) in app.children().iter().enumerate() {
            if policy == "Orphan" {
                let orphan = t.wait(kind, name, |child| child["metadata"]["ownerReferences"].is_null());
                assert_eq!(orphan["metadata"]["uid"], app.uids[&at]);
            } else {
                t.gone(kind, name);
            }
        }
    }

    fn mistype(&mut self) {
        let t = self.t;
        if self.random.bool() {
            reload(t, &self.program, &katalog("enabeld", self.edition));
        } else {
            self.program.stop();
            t.write("katalog.yaml", &katalog("enabeld", self.edition));
            self.program.restart();
        }
        for app in self.apps.iter().filter(|app| app.is_selected) {
            t.reaches("Widget", &app.name, "ApprovalRequired");
        }
        reload(t, &self.program, &katalog("enabled", self.edition));
    }
}

#[test]
fn every_child_ends_as_rendered_and_nothing_is_lost_or_repeated() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let t = Test::live();
    let (program, random) =
        (run_wide(&t, &katalog("enabled", 0)), fastrand::Rng::with_seed(setting("SEED", 1)));
    let mut run = Run { t: &t, program, random, apps: Vec::new(), edition: 0, serial: 0 };
    run.apps = (0..CRS).map(|_| run.new_app()).collect();
    run.apps.iter().for_each(|app| app.apply(&t));
    run.apps.iter_mut().for_each(|app| app.settle(&t, 0));

    (0..setting("STEPS", 24)).for_each(|step| run.step(step as usize));
    run.apps.iter_mut().for_each(|app| app.settle(&t, run.edition));
    until("what deleted and restored CRs have left to go", || t.list("ControllerRevision").len() == 2 * CRS);
    let mut jobs = HashMap::<_, usize>::new();
    for request in run.program.requests().into_iter().filter(|it| it.resource == "jobs" && it.code == 201) {
        *jobs.entry(request.name).or_default() += 1;
    }
    assert!(jobs.len() >= CRS && jobs.values().all(|runs| *runs == 1), "{jobs:?}");
    run.program.assert_quiet(&t, "Widget", &run.apps[0].name);
}
