//! `push`, `pull` and imports against a real registry, with `oras` as the other client.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use orkestra_local::Options;
use orkestra_tests::*;

const KATALOG: &str = "
metadata: {name: web, version: 1.0.0}
spec: {crds: {app: {crdFile: crd.yaml, imports: [{motif: motifs/config}]}}}";
const MOTIF: &str = "{kind: Motif, metadata: {version: v1}, resources: {configMaps: [{name: one}]}}";
const CR: &str = "{apiVersion: example.test/v1, kind: App, metadata: {name: a}}";
const SIMULATION: &str = "spec: {katalog: katalog.yaml, cr: cr.yaml, expect: {objects: {ConfigMap/one: {}}}}";

fn publisher() -> Project {
    Project::with(&[
        ("katalog.yaml", KATALOG),
        ("crd.yaml", &example_crd("App", "{}")),
        ("motifs/config/motif.yaml", MOTIF),
        ("cr.yaml", CR),
        ("simulate.yaml", SIMULATION),
        ("README.md", ""),
        (".env", "TOKEN=hunter2"),
    ])
}

fn importer(reference: &str) -> Project {
    Project::with(&[("komposer.yaml", &format!("imports: {{registry: ['{reference}']}}")), ("cr.yaml", CR)])
}

fn log_in(project: &Project, registry: &Server, password: &str) {
    let auth = json!({"auth": BASE64_STANDARD.encode(format!("ada:{password}"))});
    project.write(".docker/config.json", &json!({"auths": {&registry.address: auth}}).to_string());
}

#[track_caller]
fn assert_renders(project: &Project, name: &str) {
    let rendered = project.succeed("render --cr cr.yaml");
    assert!(rendered.contains(&format!("name: {name}\n")), "{rendered}");
}

#[test]
fn oras_pulls_what_we_push_and_the_reverse_with_and_without_a_password() {
    for has_password in [false, true] {
        let (registry, ours) = (Server::registry(has_password), publisher());
        let [web, theirs] =
            ["team/web:1.0.0", "theirs:v1"].map(|path| format!("{}/{path}", registry.address));
        let user = importer(&format!("oci://{theirs}"));
        if has_password {
            ours.fail(&format!("push {web}"), &["refuses access", "docker login"]);
            log_in(&user, &registry, "wrong");
            user.fail("validate", &["refuses access"]);
            [&ours, &user].iter().for_each(|project| log_in(project, &registry, "hunter2"));
        }
        let pushed = ours.succeed(&format!("push oci://{}/team/web", registry.address));
        oras(ours.path(), &["pull", &web, "-o", "by-oras"]).success();
        ours.succeed(&format!("pull {web} -o by-us"));
        let files =
            ["README.md", "cr.yaml", "crd.yaml", "katalog.yaml", "motifs/config/motif.yaml", "simulate.yaml"];
        assert!(pushed.contains(&format!("pushed oci://{web}: {}\n", files.join(", "))), "{pushed}");
        for (copy, file) in ["by-oras", "by-us"].iter().flat_map(|copy| files.map(|file| (copy, file))) {
            assert_eq!(ours.read(&format!("{copy}/{file}")), ours.read(file));
        }
        ours.fail(&format!("pull {web} -o by-us"), &["exists, and nothing was written"]);
        let manifest: Value = oras(ours.path(), &["manifest", "fetch", &web]).success().parse().unwrap();
        assert_eq!(manifest["config"]["mediaType"], "application/vnd.orkestra.pattern.v1+tar+gzip");
        assert_eq!(manifest["layers"][3]["mediaType"], "application/vnd.orkestra.katalog.v1+yaml");
        assert_eq!(manifest["annotations"]["io.orkestra.simulate.status"], "passed");

        // `oras` packs the folder into one archive, whose link leads to a later layer.
        std::fs::rename(ours.path().join("motifs/config/motif.yaml"), ours.path().join("later.yaml"))
            .unwrap();
        symlink("../../later.yaml", ours.path().join("motifs/config/motif.yaml")).unwrap();
        oras(ours.path(), &["push", &theirs, "katalog.yaml", "crd.yaml", "motifs", "later.yaml"]).success();
        assert_renders(&user, "one");
        let digest = oras(ours.path(), &["resolve", &theirs]).success();
        assert!(user.read("komposer.lock").contains(digest.trim()));
    }
}

#[test]
fn credentials_come_from_a_helper_or_from_auth_and_a_missing_helper_stops_no_public_pull() {
    let (private, public, ours) = (Server::registry(true), Server::registry(false), publisher());
    ours.write(".docker/config.json", r#"{"credsStore": "test"}"#);
    ours.succeed(&format!("push {}/web", public.address));
    ours.fail(&format!("push {}/web", private.address), &["Docker's credentials cannot be read"]);
    ours.write(
        "bin/docker-credential-test",
        "#!/bin/sh\nread -r _; echo '{\"Username\": \"ada\", \"Secret\": \"hunter2\"}'",
    );
    std::fs::set_permissions(
        ours.path().join("bin/docker-credential-test"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let mut push = ours.command(&format!("push {}/web", private.address));
    // A proxy would see the password, so loopback must not go through one.
    let proxy = Webhook::start(|_| Answer::new(502, ""));
    Output::of(
        push.env("PATH", ours.path().join("bin"))
            .env_remove("NO_PROXY")
            .env_remove("no_proxy")
            .env("HTTP_PROXY", &proxy.url),
    )
    .success();
    assert!(proxy.hits("").is_empty());

    let auth = "{type: basic, usernameFromEnv: NAME, passwordFromEnv: WORD}";
    let komposer = format!("imports: {{registry: [{{url: web, version: 1.0.0, auth: {auth}}}]}}");
    let user = Project::with(&[("komposer.yaml", &komposer)]);
    user.fail("validate", &["`ORK_REGISTRY` is not set"]);
    Output::of(user.command("validate").envs([
        ("NAME", "ada"),
        ("WORD", "hunter2"),
        ("ORK_REGISTRY", &private.address),
    ]))
    .success();
    user.succeed("validate --locked");
}

#[test]
fn push_refuses_what_is_broken_secret_outside_or_released_already() {
    let registry = Server::registry(false);
    let push = format!("push {}/web", registry.address);
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2}}";
    for (file, text, why) in [
        ("katalog.yaml", KATALOG.replace("imports", "import"), "unknown key `import`"),
        (
            "simulate.yaml",
            SIMULATION.replace("one", "two"),
            "1 of 1 simulation failed, so nothing was pushed",
        ),
        ("cr.yaml", format!("{CR}\n---\n{secret}"), "cr.yaml has a Secret with its values"),
        ("motifs/config/motif.yaml", MOTIF.replace("one", "'{{ one }}'"), "error[template]"),
    ] {
        let project = publisher();
        project.write(file, &text);
        project.fail(&push, &[why]);
    }
    let ours = publisher();
    ours.write("inner/katalog.yaml", "spec: {crds: {app: {crdFile: ../crd.yaml}}}");
    ours.fail(&format!("{push}:v1 inner"), &["the path `../crd.yaml` leaves the folder"]);
    symlink("../crd.yaml", ours.path().join("inner/crd.yaml")).unwrap();
    ours.write("inner/katalog.yaml", "spec: {crds: {app: {crdFile: crd.yaml}}}");
    ours.fail(&format!("{push}:v1 inner"), &["the path `crd.yaml` leaves the folder"]);
    ours.fail(&format!("{push}:2.0.0"), &["`metadata.version` is `1.0.0`"]);
    assert!(!registry.log().contains("http.request.method=PUT"));

    assert_eq!(ours.succeed(&push), ours.succeed(&push));
    ours.write("README.md", "changed");
    ours.fail(&push, &["the tag exists with other contents"]);

    ours.write("inner/katalog.yaml", "{metadata: {version: 2.0.0+b1}, spec: {crds: {app: {}}}}");
    symlink("../.env", ours.path().join("inner/README.md")).unwrap();
    assert!(ours.succeed(&format!("{push} inner")).contains("web:2.0.0_b1: katalog.yaml\n"));
}

#[test]
fn a_moved_tag_changes_nothing_and_altered_or_deleted_contents_are_refused() {
    let (registry, ours) = (Server::registry(false), publisher());
    let reference = format!("{}/web:1.0.0", registry.address);
    ours.succeed(&format!("push {reference}"));
    let first = oras(ours.path(), &["resolve", &reference]).success();
    let user = importer(&format!("oci://{reference}"));
    assert_renders(&user, "one");

    ours.write("motifs/config/motif.yaml", &MOTIF.replace("one", "two"));
    ours.succeed(&format!("push {reference} --force --no-simulate"));
    user.clear_cache();
    assert_renders(&user, "one");
    assert_renders(&importer(&format!("oci://{reference}@{}", first.trim())), "one");

    let manifest: Value = std::fs::read_to_string(registry.blob(first.trim())).unwrap().parse().unwrap();
    std::fs::write(
        registry.blob(manifest["layers"][4]["digest"].as_str().unwrap()),
        MOTIF.replace("one", "bad"),
    )
    .unwrap();
    user.clear_cache();
    user.fail("validate", &["cannot import oci://", "`motifs/config/motif.yaml`", "digest"]);
    oras(
        ours.path(),
        &["manifest", "delete", "--force", &format!("{}/web@{}", registry.address, first.trim())],
    )
    .success();
    user.fail("validate", &["no longer has its pinned version"]);
    user.succeed("update");
    drop(registry);
    assert_renders(&user, "two");
}

#[test]
fn an_artifacts_own_imports_are_those_that_its_publisher_tested() {
    let (registry, ours) = (Server::registry(false), publisher());
    let motif = format!("oci://{}/config:v1", registry.address);
    ours.succeed(&format!("push {motif} motifs/config"));
    let publish = |name: &str| {
        let katalog = KATALOG.replace("motifs/config", "'config:v1'").replace("app:", &format!("{name}:"));
        ours.write("katalog.yaml", &katalog);
        ours.write("crd.yaml", &example_crd(&name.to_uppercase(), "{}"));
        for command in ["update".into(), format!("push {}/{name} --no-simulate", registry.address)] {
            Output::of(ours.command(&command).env("ORK_MOTIFS_REGISTRY", &registry.address)).success();
        }
        format!("oci://{}/{name}:1.0.0", registry.address)
    };
    let first = publish("a");
    ours.write("motifs/config/motif.yaml", &MOTIF.replace("one", "two"));
    ours.succeed(&format!("push {motif} motifs/config --force"));
    let user = importer(&format!("{first}', '{}", publish("b")));
    assert_eq!(user.succeed("update"), "komposer.lock pins 4 imports\n");
    let pod = Project::with(&[]);
    for (path, text) in yaml(&user.succeed("generate values"))[0]["files"].as_object().unwrap() {
        pod.write(path, text.as_str().unwrap());
    }
    for project in [&user, &pod] {
        for (kind, name) in [("A", "one"), ("B", "two")] {
            project.write("cr.yaml", &CR.replace("App", kind));
            assert_renders(project, name);
        }
    }
    user.write("komposer.yaml", &(user.read("komposer.yaml") + "\npublish: {signing: {verify: true}}"));
    user.fail("validate", &["checking the signatures of imports is not supported"]);
    importer(&motif).fail("validate", &["config:v1 has no katalog.yaml"]);
}

#[test]
fn a_path_that_leaves_its_artifact_and_one_past_the_size_limit_are_refused_by_name() {
    let (registry, theirs) = (Server::registry(false), publisher());
    let push = |tag: &str, folder: &str, files: &[&str]| {
        let reference = format!("{}/bad:{tag}", registry.address);
        oras(
            &theirs.path().join(folder),
            &[&["push", "--disable-path-validation", &reference], files].concat(),
        )
        .success();
        importer(&format!("oci://{reference}"))
    };
    symlink("crd.yaml", theirs.path().join("alias.yaml")).unwrap();
    assert_renders(&push("all", ".", &["."]), "one");
    push("title", "motifs", &["../katalog.yaml"])
        .fail("validate", &["bad:title: the path `../katalog.yaml` leaves the artifact"]);
    symlink("../../.env", theirs.path().join("motifs/link")).unwrap();
    push("link", ".", &["katalog.yaml", "motifs"])
        .fail("validate", &["bad:link: the link `motifs/link` leaves the artifact"]);
    theirs.write("large/zeros", &"0".repeat(9 << 20));
    push("file", "large", &["zeros"])
        .fail("validate", &["bad:file: with 9437184 bytes, it goes past the size limit"]);
    push("archive", ".", &["large"])
        .fail("validate", &["bad:archive: with `large/zeros`, it goes past the size limit"]);
    for entry in [
        "crdFile: ../x.yaml",
        "crFiles: [/x.yaml]",
        "validation: {include: ../x.yaml}",
        "imports: [{motif: ../x.yaml}]",
        "operatorBox: {onCreate: {manifests: [{path: ../x.yaml}]}}",
        "operatorBox: {onCreate: {helm: [{chart: ../x.yaml}]}}",
    ] {
        theirs.write("katalog.yaml", &format!("spec: {{crds: {{app: {{{entry}}}}}}}"));
        push("path", ".", &["katalog.yaml"]).fail("validate", &["/x.yaml` leaves oci://"]);
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn the_published_katalog_with_a_motif_from_a_registry_runs() {
    let (registry, t) = (Server::registry(false), Test::live());
    let motif = "
kind: Motif
inputs: [{name: image, required: true}, {name: port, required: true}, {name: host}, {name: replicas, default: 1}]
resources:
  deployments: [{name: '{{ .metadata.name }}', image: '{{ .inputs.image }}', replicas: '{{ .inputs.replicas }}'}]
  services: [{name: '{{ .metadata.name }}-svc', port: '{{ .inputs.port }}'}]";
    Project::with(&[("motif.yaml", motif)])
        .succeed(&format!("push {}/myorg/motifs/web-service:v1.1.0", registry.address));
    let published = std::fs::read_to_string(corpus("published/oci-motif/katalog.yaml")).unwrap();
    t.write("katalog.yaml", &published.replace("ghcr.io", &registry.address));
    t.plane.install(&crd("rkguide.demo", "WebApp", "Namespaced", Value::Null, Value::Null));
    let variables = vec![("ORKESTRA_CACHE_DIR".into(), t.folder().join("cache").display().to_string())];
    let _run = t.launch(&Launch { variables, ..Launch::default() });
    t.cr("rkguide.demo/v1/WebApp", "shop", json!({"image": "nginx", "port": 8080}));
    assert_eq!(t.ready("rkguide.demo/v1/WebApp", "shop")["status"]["port"], "8080");
    assert_eq!(t.exists("Service", "shop-svc")["spec"]["ports"][0]["port"], 8080);
}

/// Writes the `yaml` blocks of a part of the guide to the files that they name, and runs its `sh` blocks.
fn follow(t: &Test<'_>, registry: &Server, part: &str) {
    for block in part
        .replace("oci://registry.example.com", &format!("oci://{}", registry.address))
        .split("```")
        .skip(1)
        .step_by(2)
    {
        if let Some((name, text)) = block.strip_prefix("yaml\n# ").and_then(|file| file.split_once('\n')) {
            t.write(name, text);
            continue;
        }
        let program = command(t.folder());
        let script = format!("orkestra() {{ \"$0\" \"$@\"; }}\n{}", block.strip_prefix("sh\n").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).arg(program.get_program()).current_dir(t.folder());
        shell.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("HOME", t.folder()).env("ORKESTRA_CACHE_DIR", t.folder().join("cache"));
        Output::of(shell.env("KUBECONFIG", t.plane.control.kubeconfig()).env("HELM_NAMESPACE", &t.namespace))
            .success();
    }
}

#[test]
fn the_guide_goes_from_a_push_to_an_upgraded_install_whose_pod_fetches_nothing() {
    let plane = Plane::start(Options { controller_manager: false, kubelet: false, ..Options::default() });
    let (registry, t) = (Server::registry(false), Test::on(&plane));
    helm(t.folder(), &["version"]).success();
    symlink(repository().join("charts"), t.folder().join("charts")).unwrap();
    let guide = std::fs::read_to_string(repository().join("docs/guides/share.md")).unwrap();
    let (install, upgrade) = guide.split_once("\n## Upgrade it").unwrap();
    let runs = |image: &str| {
        let deployment =
            t.list("Deployment").into_iter().find(|one| one["metadata"]["name"] != "blog").unwrap();
        let mut pod = Pod::of(&t, deployment["metadata"]["name"].as_str().unwrap()).ready();
        t.cr("platform.example.com/v1/Site", "blog", json!({}));
        let blog = t.wait("Deployment", "blog", |blog| {
            blog["spec"]["template"]["spec"]["containers"][0]["image"] == image
        });
        assert_eq!(blog["spec"]["replicas"], 2);
        pod.stop();
    };
    follow(&t, &registry, install);
    runs("nginx:1.27");
    follow(&t, &registry, upgrade);
    let lock = std::fs::read_to_string(t.folder().join("shop/komposer.lock")).unwrap();
    assert!(lock.contains("web:1.1.0") && !lock.contains("web:1.0.0"), "{lock}");
    drop(registry);
    runs("nginx:1.28");
}
