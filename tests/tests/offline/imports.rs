//! Imports by URL, and what all imports share: the lock file, the cache, and embedding.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use orkestra_tests::*;

const CR: &str = "{apiVersion: example.test/v1, kind: App, metadata: {name: a}}";

/// A server with a Katalog that names a CRD and a Motif beside it.
struct Files {
    texts: Arc<Mutex<HashMap<String, String>>>,
    server: Webhook,
}

impl Files {
    fn new() -> Self {
        let texts = Arc::<Mutex<HashMap<String, String>>>::default();
        let served = texts.clone();
        let server = Webhook::start(move |hit| match served.lock().unwrap().get(&hit.path) {
            _ if hit.path.starts_with("/private") && hit.header("authorization") != "Bearer hunter2" => {
                Answer::new(401, "")
            }
            Some(text) if text.starts_with("http") => Answer::redirect(text),
            Some(text) => Answer::ok(text).streamed(),
            None => Answer::new(404, ""),
        });
        let files = Self { texts, server };
        files.put(
            "/app/katalog.yaml",
            "spec: {crds: {app: {crdFile: ../crd.yaml, imports: [{motif: motif.yaml}]}}}",
        );
        files.put("/crd.yaml", &example_crd("App", "{}"));
        files.release("one");
        files
    }

    fn put(&self, path: &str, text: &str) {
        self.texts.lock().unwrap().insert(path.into(), text.into());
    }

    fn release(&self, name: &str) {
        self.put(
            "/app/motif.yaml",
            &format!("{{kind: Motif, resources: {{configMaps: [{{name: {name}}}]}}}}"),
        );
    }

    fn importer(&self, item: &str) -> Project {
        let komposer = format!("imports: {{files: [{}]}}", item.replace("URL", &self.server.url));
        Project::with(&[("komposer.yaml", &komposer), ("cr.yaml", CR)])
    }
}

#[track_caller]
fn assert_renders(project: &Project, name: &str) {
    let rendered = project.succeed("render --cr cr.yaml");
    assert!(rendered.contains(&format!("name: {name}\n")), "{rendered}");
}

#[test]
fn a_pin_holds_until_it_is_updated_and_needs_no_server() {
    let files = Files::new();
    let project = files.importer("'URL/app/katalog.yaml'");
    project.fail("validate --locked", &["--locked forbids", "pin http://127.0.0.1"]);
    assert!(!project.path().join("komposer.lock").exists());
    assert_eq!(project.succeed("pull"), "komposer.lock pins 3 imports\n");
    let (lock, fetched) = (project.read("komposer.lock"), files.server.hits("/").len());

    files.release("two");
    assert_renders(&project, "one");
    assert_eq!(files.server.hits("/").len(), fetched);
    project.clear_cache();
    project.fail("validate", &["/app/motif.yaml: it has changed under its pin", "orkestra update"]);
    project.fail("update --only nothing", &[]);
    assert_eq!(project.read("komposer.lock"), lock);

    project.succeed("update --only motif");
    assert_renders(&project, "two");
    project.succeed("update");
    drop(files);
    assert_renders(&project, "two");
    let lock = project.read("komposer.lock");
    project.fail("update", &["cannot import"]);
    assert_eq!(project.read("komposer.lock"), lock);
    std::fs::remove_file(project.path().join("komposer.lock")).unwrap();
    assert_renders(&project, "two");
    assert_eq!(project.read("komposer.lock"), lock);
}

#[test]
fn an_edited_cache_or_lock_is_refused() {
    let files = Files::new();
    let project = files.importer("'URL/app/katalog.yaml'");
    project.succeed("validate");
    let lock = project.read("komposer.lock");
    let digest = lock.split("digest: \"sha256:").nth(1).unwrap().get(..64).unwrap();
    for (edited, why) in [
        (lock.replace(digest, &"0".repeat(64)), "changed under its pin"),
        (format!("<<<<<<< ours\n{lock}"), "komposer.lock"),
    ] {
        project.write("komposer.lock", &edited);
        project.fail("validate", &[why]);
        assert_eq!(project.read("komposer.lock"), edited);
    }
    project.write("komposer.lock", &lock.replace('\n', "\r\n"));
    project.succeed("validate --locked");

    let folders = std::fs::read_dir(project.path().join(".cache/imports")).unwrap();
    let motif = folders.map(|folder| folder.unwrap().path().join("motif.yaml")).find(|path| path.exists());
    std::fs::write(motif.unwrap(), "kind: Motif").unwrap();
    project.fail("validate", &["/app/motif.yaml: its copy in the cache has changed under its pin"]);
}

#[test]
fn a_mistake_in_the_importer_loses_no_pin() {
    let files = Files::new();
    let project = files.importer("'URL/app/katalog.yaml'");
    project.succeed("validate");
    let (komposer, lock) = (project.read("komposer.yaml"), project.read("komposer.lock"));
    project.write("komposer.yaml", &komposer.replace("katalog.yaml", "katalogg.yaml"));
    project.fail("update", &["404"]);
    assert_eq!(project.read("komposer.lock"), lock);

    project.write("komposer.yaml", "spec: {crds: {app: {}}}");
    project.succeed("update");
    assert!(project.read("komposer.lock").ends_with("imports: {}\n"));
}

#[test]
fn what_does_not_load_is_not_pinned_and_its_error_names_the_import() {
    let files = Files::new();
    let project = files.importer("'URL/app/katalog.yaml'");
    files.put("/app/motif.yaml", "<html>Sign in</html>");
    project.fail("validate", &["this file is imported from http://127.0.0.1"]);
    assert!(!project.path().join("komposer.lock").exists());
    files.release("one");
    assert_renders(&project, "one");
    files.put("/app/motif.yaml", "{kind: Motif, resource: {}}");
    project.fail("update", &["unknown key `resource`"]);
    assert_renders(&project, "one");
}

#[test]
fn an_unused_pin_stays_until_a_command_is_about_the_lock() {
    let files = Files::new();
    files.put("/other.yaml", "spec: {crds: {other: {}}}");
    let project = files.importer("'URL/other.yaml', 'URL/app/katalog.yaml'");
    project.succeed("validate");
    project.write("komposer.yaml", &files.importer("'URL/other.yaml'").read("komposer.yaml"));
    project.succeed("validate");
    project.fail("validate --locked", &["drop http://127.0.0.1", "orkestra pull -f"]);
    assert_eq!(project.succeed("pull"), "komposer.lock pins 1 import\n");
    project.succeed("validate --locked");
}

#[test]
fn commands_that_run_at_once_share_the_cache_and_the_lock() {
    let files = Files::new();
    let project = files.importer("'URL/app/katalog.yaml'");
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| assert_renders(&project, "one")))));
    project.succeed("validate --locked");
}

#[test]
fn an_import_reaches_no_local_file_variable_or_credential() {
    let (files, other) = (Files::new(), Files::new());
    let project = files.importer("{url: 'URL/private/k.yaml', auth: {type: bearer, fromEnv: TOKEN}}");
    project.write("secret.yaml", "spec: {crds: {stolen: {}}}");
    let validate = |imports: &str| {
        files.put("/private/k.yaml", &format!("imports: {imports}"));
        Output::of(project.command("update").env("TOKEN", "hunter2").env("FILE", "secret.yaml"))
    };
    let secret = project.path().join("secret.yaml");
    for (imports, why) in [
        (format!("{{files: ['{}']}}", secret.display()), "leaves http://127.0.0.1"),
        ("{files: [$FILE]}".into(), "cannot read `$FILE`"),
        (format!("{{registry: ['file://{}']}}", project.path().display()), "leaves http://127.0.0.1"),
        ("{registry: [../repository@v1]}".into(), "leaves http://127.0.0.1"),
        ("{files: [k.yaml]}".into(), "imports itself"),
    ] {
        let output = validate(&imports);
        assert!(output.code == Some(1) && output.stderr.contains(why), "{imports}: {output:#?}");
    }

    files.put("/private/own.yaml", "spec: {crds: {own: {}}}");
    let elsewhere =
        format!("{{url: '{}/app/katalog.yaml', auth: {{type: bearer, fromEnv: TOKEN}}}}", other.server.url);
    validate(&format!("{{files: [own.yaml, {elsewhere}]}}")).success();
    assert!(other.server.wait("/", 3).iter().all(|hit| hit.header("authorization").is_empty()));
    assert!(!project.read("komposer.lock").contains("hunter2"));
    // With the cache filled, the token is not needed.
    project.succeed("validate");
    project.clear_cache();
    project.fail("validate", &["`TOKEN` of its `auth` is not set"]);
}

#[test]
fn a_redirect_carries_no_token_to_another_server_and_a_large_reply_is_cut_off() {
    let (files, other) = (Files::new(), Files::new());
    other.put("/k.yaml", "spec: {crds: {app: {}}}");
    files.put("/private/k.yaml", &format!("{}/k.yaml", other.server.url));
    let project = files.importer("{url: 'URL/private/k.yaml', auth: {type: github, fromEnv: TOKEN}}");
    Output::of(project.command("validate").env("TOKEN", "hunter2")).success();
    assert_eq!(other.server.wait("/", 1)[0].header("authorization"), "");

    files.put("/large.yaml", &"#".repeat(9 << 20));
    files
        .importer("'URL/large.yaml'")
        .fail("validate", &["/large.yaml: it goes past the size limit of 8 MiB"]);
}

#[test]
fn generated_values_load_with_no_cache_server_or_variable() {
    let files = Files::new();
    let project = files.importer("$APP");
    let url = format!("{}/app/katalog.yaml", files.server.url);
    let refused = Output::of(project.command("validate").env("APP", format!("{url}?token=hunter2")));
    assert!(refused.code == Some(1) && !refused.stderr.contains("hunter2"), "{refused:?}");
    let values = yaml(&Output::of(project.command("generate values").env("APP", url)).success()).remove(0);
    drop(files);

    let pod = Project::with(&[("cr.yaml", CR)]);
    values["files"]
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(path, text)| pod.write(path, text.as_str().unwrap()));
    assert_renders(&pod, "one");
    assert!(!pod.path().join(".cache").exists());
    // Those copies cannot be checked, so nothing that vouches for the pins takes them.
    for command in ["validate --locked", "generate values"] {
        pod.fail(command, &["cannot import"]);
    }
}
