//! Imports from a git repository.

use std::os::unix::fs::symlink;
use std::process::Command;

use orkestra_tests::*;

const CR: &str = "{apiVersion: example.test/v1, kind: App, metadata: {name: a}}";
const KATALOG: &str = "spec: {crds: {app: {crdFile: crd.yaml, imports: [{motif: motif.yaml}]}}}\n";

fn git(repository: &Project, arguments: &str) -> String {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-c", "user.name=a", "-c", "user.email=a@example.test"]);
    Output::of(git.current_dir(repository.path()).args(arguments.split(' '))).success().trim().to_owned()
}

/// Commits a Motif whose ConfigMap has this name, and moves the tag `v1` there.
fn release(repository: &Project, name: &str) -> String {
    repository.write(
        "app/motif.yaml",
        &format!("{{kind: Motif, resources: {{configMaps: [{{name: {name}}}]}}}}\n"),
    );
    for arguments in ["add --all", "commit --message release", "tag --force --annotate --message release v1"]
    {
        git(repository, arguments);
    }
    git(repository, "rev-parse HEAD")
}

fn repository() -> Project {
    let attributes = "* text=auto\ncrd.yaml export-ignore\n";
    let repository = Project::with(&[
        ("app/katalog.yaml", KATALOG),
        ("app/crds/app.yaml", &example_crd("App", "{}")),
        ("app/.gitattributes", attributes),
    ]);
    symlink("crds/app.yaml", repository.path().join("app/crd.yaml")).unwrap();
    git(&repository, "init --initial-branch trunk");
    repository
}

fn importer(repository: &Project, suffix: &str) -> Project {
    let komposer = format!("imports: {{registry: ['file://{}{suffix}']}}", repository.path().display());
    Project::with(&[("komposer.yaml", &komposer), ("cr.yaml", CR)])
}

fn child_of(project: &Project) -> Value {
    yaml(&project.succeed("render --cr cr.yaml")).into_iter().find(|one| one["kind"] == "ConfigMap").unwrap()
        ["metadata"]["name"]
        .take()
}

#[test]
fn a_tag_a_branch_and_a_commit_are_pinned_to_the_commit() {
    let repository = repository();
    let first = release(&repository, "one");
    let users = ["//app@v1", "//app@trunk", "//app", &format!("//app@{first}")]
        .map(|suffix| importer(&repository, suffix));
    for user in &users {
        assert_eq!(child_of(user), "one");
        assert!(user.read("komposer.lock").contains(&format!("digest: \"{first}\"")));
        user.clear_cache();
    }
    release(&repository, "two");
    for (user, updated) in users.iter().zip(["two", "two", "two", "one"]) {
        assert_eq!(child_of(user), "one");
        user.succeed("update");
        assert_eq!(child_of(user), updated);
    }
    drop(repository);
    assert_eq!(child_of(&users[0]), "two");
}

#[test]
fn a_rewritten_history_is_refused_and_neither_a_hook_nor_windows_line_ends_change_the_digest() {
    let repository = repository();
    release(&repository, "one");
    let user = importer(&repository, "//app@v1");
    user.succeed("validate");
    user.clear_cache();
    user.write("gitconfig", "[core]\nautocrlf = true\n");
    let mut in_hook = user.command("validate --locked");
    in_hook.env("GIT_CONFIG_GLOBAL", user.path().join("gitconfig"));
    Output::of(in_hook.envs([("GIT_DIR", ".git"), ("GIT_WORK_TREE", "."), ("GIT_INDEX_FILE", ".git/index")]))
        .success();
    assert!(!user.path().join(".git").exists());

    std::fs::remove_dir_all(repository.path().join(".git")).unwrap();
    git(&repository, "init");
    release(&repository, "two");
    user.clear_cache();
    user.fail("validate", &["//app@v1: it has changed under its pin"]);
}

#[test]
fn either_hash_function_is_fetched_whatever_the_users_default() {
    for (theirs, ours) in [("sha1", "sha256"), ("sha256", "sha1")] {
        let repository = repository();
        std::fs::remove_dir_all(repository.path().join(".git")).unwrap();
        git(&repository, &format!("init --object-format={theirs}"));
        let commit = release(&repository, "one");
        let user = importer(&repository, "//app@v1");
        Output::of(user.command("validate").env("GIT_DEFAULT_HASH", ours)).success();
        assert!(user.read("komposer.lock").contains(&commit));
    }
}

#[test]
fn a_motif_comes_from_a_relative_path_and_mistakes_are_named() {
    let repository = repository();
    release(&repository, "one");
    let katalog = KATALOG.replace("motif.yaml", "../repository//app, version: v1");
    let user =
        Project::with(&[("team/katalog.yaml", &katalog), ("team/crd.yaml", &example_crd("App", "{}"))]);
    symlink(repository.path(), user.path().join("repository")).unwrap();
    user.succeed("validate team");
    Output::of(user.command("validate --locked").current_dir(user.path().join("team"))).success();
    assert!(user.succeed("generate values team").contains("name: one"));
    user.fail("push 127.0.0.1:1/web:v1 team", &["exists only on this machine"]);

    importer(&repository, "//app@v2").fail("validate", &["couldn't find remote ref v2"]);
    importer(&repository, "//other@v1").fail("validate", &["it has no folder `other`"]);
    importer(&repository, "@v1").fail("validate", &["@v1 has no katalog.yaml"]);
    symlink("../../outside", repository.path().join("app/link")).unwrap();
    release(&repository, "two");
    importer(&repository, "//app@v1").fail("validate", &["the link `link` leaves the artifact"]);
}
