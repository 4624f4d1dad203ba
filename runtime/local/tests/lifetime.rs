//! However the process that owns a control plane ends, no process and no file stays.
//!
//! Each test runs itself again as that owner, with a temporary folder of its own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use orkestra_local::{ControlPlane, Options};
use tempfile::TempDir;

const OWNER: &str = "ORKESTRA_TEST_OWNER";

fn is_owner() -> bool {
    std::env::var_os(OWNER).is_some()
}

async fn start() -> Result<ControlPlane, orkestra_local::Error> {
    let kubeconfig = Some(std::env::temp_dir().join("kubeconfig"));
    // From a task, since callers need the future to be `Send`.
    tokio::spawn(ControlPlane::start(Options { kubeconfig, ..Options::default() })).await.unwrap()
}

/// Resolves when the test closes the owner's standard input.
async fn input_closed() {
    tokio::task::spawn_blocking(|| std::io::stdin().read_line(&mut String::new())).await.unwrap().unwrap();
}

struct Process {
    id: u32,
    parent: u32,
    group: u32,
    command: String,
}

fn processes() -> Vec<Process> {
    let mut ps = Command::new("ps");
    ps.args(["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=", "-o", "args="]);
    let table = String::from_utf8_lossy(&ps.output().unwrap().stdout).into_owned();
    let rows = table.lines().filter_map(|row| {
        let mut cells = row.split_whitespace();
        let mut number = || cells.next()?.parse().ok();
        let (id, parent, group) = (number()?, number()?, number()?);
        let zombie = cells.next()?.starts_with('Z');
        (!zombie).then(|| Process { id, parent, group, command: cells.collect::<Vec<_>>().join(" ") })
    });
    rows.collect()
}

fn eventually(what: &str, is_true: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_true() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn shell(script: &str) {
    assert!(Command::new("/bin/sh").args(["-c", script]).status().unwrap().success(), "{script}");
}

/// A folder for `KUBEBUILDER_ASSETS` whose API server is `script`.
fn scripted_programs(script: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, script) in [("etcd", "exec sleep 600"), ("kube-apiserver", script), ("kubectl", "")] {
        // Written by a child: a file that a forking thread inherits open cannot be run.
        let path = folder.path().join(name);
        shell(&format!("printf '#!/bin/sh\\n%s\\n' '{script}' > {path:?} && chmod +x {path:?}"));
    }
    folder
}

struct Owner {
    child: Child,
    output: BufReader<ChildStdout>,
    temp: TempDir,
}

impl Owner {
    fn spawn(test: &str, assets: Option<&Path>) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", test, "--nocapture"])
            .env(OWNER, "1")
            .env("TMPDIR", temp.path())
            // Any of these would stop the start if it were heeded.
            .envs([("ETCD_NAME", "other"), ("ETCD_DATA_DIR", "other")])
            .envs(assets.map(|folder| ("KUBEBUILDER_ASSETS", folder)))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, temp }
    }

    fn expect(&mut self, text: &str) {
        let mut lines = (&mut self.output).lines().map_while(Result::ok);
        assert!(lines.any(|line| line.contains(text)), "the owner never printed {text:?}");
    }

    fn children(&self) -> Vec<Process> {
        processes().into_iter().filter(|process| process.parent == self.child.id()).collect()
    }

    fn assert_all_gone(&self, children: &[Process]) {
        eventually("the processes are gone", || {
            processes().iter().all(|process| children.iter().all(|child| child.group != process.group))
        });
        assert_eq!(self.temp.path().read_dir().unwrap().count(), 0);
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[tokio::test]
async fn sigkill() {
    if is_owner() {
        let _plane = start().await.unwrap();
        println!("started");
        return input_closed().await;
    }
    let mut owner = Owner::spawn("sigkill", None);
    owner.expect("started");
    let children = owner.children();
    assert!(children.iter().any(|child| child.command.contains("kube-apiserver")));
    // Ctrl-C goes to the owner's group.
    assert!(children.iter().all(|child| child.group != owner.child.id()));
    assert!(owner.temp.path().join("kubeconfig").exists());
    owner.child.kill().unwrap();
    owner.assert_all_gone(&children);
}

#[tokio::test]
async fn a_crash_is_reported_and_an_exit_needs_no_drop() {
    static PLANE: OnceLock<ControlPlane> = OnceLock::new();
    if is_owner() {
        PLANE.set(start().await.unwrap()).unwrap();
        println!("started");
        return println!("{}", PLANE.get().unwrap().failed().await);
    }
    let mut owner = Owner::spawn("a_crash_is_reported_and_an_exit_needs_no_drop", None);
    owner.expect("started");
    let children = owner.children();
    let etcd = children.iter().find(|child| child.command.contains("--data-dir")).unwrap();
    shell(&format!("kill -s KILL {}", etcd.id));
    owner.expect("etcd ended (signal: 9");
    owner.assert_all_gone(&children);
}

#[tokio::test]
async fn a_cancelled_start() {
    if is_owner() {
        tokio::select! {
            result = ControlPlane::start(Options::default()) => panic!("{result:?}"),
            () = input_closed() => println!("cancelled"),
        }
        // Stays alive, so that it is the cancellation that cleans up.
        return tokio::time::sleep(Duration::from_secs(120)).await;
    }
    // The API server has a child of its own, as a wrapper script would.
    let assets = scripted_programs("sleep 600; exit");
    let mut owner = Owner::spawn("a_cancelled_start", Some(assets.path()));
    eventually("the API server runs", || {
        owner.children().iter().any(|child| child.command.contains("kube-apiserver"))
    });
    let children = owner.children();
    owner.child.stdin.take();
    owner.expect("cancelled");
    owner.assert_all_gone(&children);
}

#[tokio::test]
async fn only_a_taken_port_is_tried_again() {
    if is_owner() {
        return println!("{}", start().await.unwrap_err());
    }
    let assets = scripted_programs(
        r#"[ -e "$0.runs" ] && echo bad flag || echo bind: address already in use; echo >> "$0.runs"; exit 1"#,
    );
    let mut owner = Owner::spawn("only_a_taken_port_is_tried_again", Some(assets.path()));
    owner.expect("bad flag");
    assert_eq!(fs::read_to_string(assets.path().join("kube-apiserver.runs")).unwrap(), "\n\n");
    assert_eq!(owner.temp.path().read_dir().unwrap().count(), 0);
}
