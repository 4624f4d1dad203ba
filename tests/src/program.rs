//! The program under test, as a process.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use orkestra_local::Request;
use serde_json::{Value, json};

use crate::{Plane, Test, eventually, stays, until};

pub(crate) const ORKESTRA: &str = "orkestra-under-test";

/// The program, with no way to a cluster but those that the test gives it.
pub fn command(folder: &Path) -> Command {
    command_of(ORKESTRA, folder)
}

pub(crate) fn command_of(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(
        std::env::var_os(format!("CARGO_BIN_EXE_{program}")).expect("the tests are run by cargo"),
    );
    command
        .current_dir(folder)
        .env("KUBECONFIG", folder.join("no-kubeconfig"))
        .env("PATH", crate::tools::path_with_helm())
        .env_remove("KUBERNETES_SERVICE_HOST")
        .stdin(Stdio::null());
    command.env("NO_PROXY", "127.0.0.1,localhost").env("ORKESTRA_LISTEN", "127.0.0.1:0");
    command
}

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Output {
    /// Its exit code.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the program starts");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs the program to its end.
pub fn orkestra(folder: &Path, arguments: &[&str]) -> Output {
    Output::of(command(folder).args(arguments))
}

/// Runs the program to its end, checks that it succeeded, and returns its standard output.
#[track_caller]
pub fn succeed(folder: &Path, arguments: &[&str]) -> String {
    orkestra(folder, arguments).success()
}

/// A process that is killed when this is dropped.
pub struct KillOnDrop(pub Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// How to start `orkestra run`.
#[derive(Debug, Clone)]
pub struct Launch {
    /// One of the programs of the test's own package.
    pub program: &'static str,
    /// By default, `--namespace $NS`.
    pub arguments: Vec<String>,
    /// The account; by default `$NS`.
    pub user: String,
    /// Whether the account may do everything, or only what the test grants it.
    pub admin: bool,
    /// A kubeconfig to use instead, as text.
    pub kubeconfig: Option<String>,
    /// Environment variables.
    pub variables: Vec<(String, String)>,
}

impl Default for Launch {
    fn default() -> Self {
        Self::with(&["--namespace", "$NS"])
    }
}

impl Launch {
    /// The program with typed reconcilers, registered for these entries, which have commas between them.
    pub fn typed(entries: &str) -> Self {
        Self {
            program: "typed-under-test",
            variables: vec![("ENTRIES".into(), entries.into())],
            ..Self::default()
        }
    }

    /// With only these arguments.
    pub fn with(arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|argument| (*argument).to_owned()).collect();
        Self {
            program: ORKESTRA,
            arguments,
            user: "$NS".into(),
            admin: true,
            kubeconfig: None,
            variables: Vec::new(),
        }
    }
}

/// A running `orkestra run`. It is killed when dropped, and shows its log if the test has failed.
pub struct Running<'a> {
    plane: &'a Plane,
    user: String,
    command: Command,
    child: Child,
    log: PathBuf,
    /// Kept open, since the test's folder may be removed first.
    log_file: File,
}

impl<'a> Running<'a> {
    pub(crate) fn start(test: &Test<'a>, launch: &Launch) -> Self {
        let (user, id) = (test.expand(&launch.user), fastrand::u32(..));
        let own =
            || test.plane.control.kubeconfig_for(&user, launch.admin, None).expect("an account can be made");
        let kubeconfig =
            test.write(&format!("kubeconfig-{id}"), &launch.kubeconfig.clone().unwrap_or_else(own));
        let mut command = command_of(launch.program, test.folder());
        command.args(["run", "--log-format=json", "--kubeconfig"]).arg(kubeconfig);
        if !launch.arguments.iter().any(|argument| argument.starts_with("--log-level")) {
            command.arg("--log-level=debug");
        }
        command
            .args(launch.arguments.iter().map(|argument| test.expand(argument)))
            .envs(launch.variables.clone());
        let log = test.folder().join(format!("log-{id}"));
        let (child, log_file) = spawn(&mut command, &log);
        Self { plane: test.plane, user, command, child, log, log_file }
    }

    /// Waits until every operator has started.
    #[track_caller]
    pub fn started(&self) {
        until("the operators to start", || {
            let lines = self.lines();
            let started = lines
                .iter()
                .filter(|line| line["message"].as_str().is_some_and(|text| text.starts_with("started:")));
            lines.iter().find_map(|line| line["operators"].as_u64()) == Some(started.count() as u64)
        });
    }

    /// The log since the last start, as text.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// The log since the last start, a JSON object for each line.
    pub fn lines(&self) -> Vec<Value> {
        self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The messages that contain this text.
    pub fn said(&self, text: &str) -> Vec<String> {
        self.lines()
            .iter()
            .filter_map(|line| line["message"].as_str())
            .filter(|message| message.contains(text))
            .map(str::to_owned)
            .collect()
    }

    /// Waits for a message that contains this text.
    #[track_caller]
    pub fn says(&self, text: &str) -> String {
        eventually(&format!("{text:?} in the log"), || {
            self.said(text).pop().ok_or_else(|| "no such line".into())
        })
    }

    /// How many reconciles the CRs of this name have had since the last start.
    pub fn passes(&self, name: &str) -> usize {
        let is_it = |line: &&Value| {
            line["message"] == "pass"
                && line["cr"].as_str().and_then(|key| key.rsplit('/').next()) == Some(name)
        };
        self.lines().iter().filter(is_it).count()
    }

    /// The account's requests, over all starts.
    pub fn requests(&self) -> Vec<Request> {
        self.plane.control.audit(&self.user).expect("the audit log can be read")
    }

    /// The account's requests but for watches, which the server may end at any time.
    pub fn reads_and_writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(|request| request.verb != "watch").collect()
    }

    /// The account's writes, refused ones too, each as `verb resource name`. A review only asks.
    pub fn writes(&self) -> Vec<String> {
        let is_read = |request: &Request| {
            matches!(&*request.verb, "get" | "list" | "watch") || request.resource.ends_with("reviews")
        };
        let writes = self.requests().into_iter().filter(|request| !is_read(request));
        let show = |request: Request| {
            let subresource = if request.subresource.is_empty() {
                String::new()
            } else {
                format!("/{}", request.subresource)
            };
            format!("{} {}{subresource} {}", request.verb, request.resource, request.name)
        };
        writes.map(show).collect()
    }

    /// Makes a CR have a reconcile for which nothing has changed, and waits for it.
    #[track_caller]
    pub fn nudge(&self, test: &Test<'_>, kind: &str, name: &str) {
        let short_name = name.rsplit('/').next().unwrap_or(name);
        let before = eventually("a first reconcile", || {
            Some(self.passes(short_name)).filter(|count| *count > 0).ok_or_else(|| "none".into())
        });
        eventually("the nudge to be stored", || {
            let cr = test.exists(kind, name);
            let mut conditions = cr["status"]["conditions"].as_array().cloned().unwrap_or_default();
            conditions.retain(|condition| condition["type"] != "Nudged");
            let message = fastrand::u64(..).to_string();
            conditions.push(json!({"type": "Nudged", "status": "True", "reason": "Test", "message": message, "lastTransitionTime": "2020-01-01T00:00:00Z"}));
            let patch = json!({"metadata": {"resourceVersion": cr["metadata"]["resourceVersion"]}, "status": {"conditions": conditions}});
            let path = format!("{}/status", test.path(kind, name));
            test.plane
                .request(http::Method::PATCH, &path, "application/merge-patch+json", &patch)
                .map_err(|error| error.1)
        });
        until("the nudged reconcile", || self.passes(short_name) > before);
    }

    /// Checks that a settled CR costs no write: not in another reconcile, and not after a restart.
    #[track_caller]
    pub fn assert_quiet(&mut self, test: &Test<'_>, kind: &str, name: &str) {
        // The first reconcile flushes what the last real one still owed, such as its Event.
        self.nudge(test, kind, name);
        self.nudge(test, kind, name);
        // A nudge can overtake a reconcile's write, which the next reconcile then makes.
        until("a reconcile that is not overtaken", || {
            let lines = self.lines();
            lines.iter().rfind(|line| line["message"] == "pass").is_some_and(|line| line["stale"] == false)
        });
        let before = self.writes();
        self.nudge(test, kind, name);
        self.restart();
        self.nudge(test, kind, name);
        stays("nothing is written", || {
            let mut writes = self.writes().split_off(before.len());
            // Copies of Events are deleted on a timer, some seconds after their last use.
            writes.retain(|write| !write.starts_with("delete controllerrevisions orkestra-events-"));
            assert_eq!(writes, [""; 0], "these were written at rest");
            true
        });
    }

    /// Sends a signal, such as `TERM`, and waits for the end.
    #[track_caller]
    pub fn signal(&mut self, name: &str) -> ExitStatus {
        self.send(name);
        self.ended()
    }

    /// Whether it has not ended.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().is_ok_and(|ended| ended.is_none())
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal, such as `STOP`, unless it has ended.
    pub fn send(&mut self, name: &str) {
        if self.is_running() {
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.id())])
                .status()
                .expect("sh runs");
        }
    }

    /// Waits for the end.
    #[track_caller]
    pub fn ended(&mut self) -> ExitStatus {
        eventually("the program to end", || {
            self.child.try_wait().ok().flatten().ok_or_else(|| "it is running".into())
        })
    }

    /// Stops it cleanly.
    #[track_caller]
    pub fn stop(&mut self) {
        assert!(self.signal("TERM").success(), "the program did not stop cleanly");
    }

    /// Stops it if it is running, starts it as before with a new log, and waits for its operators.
    #[track_caller]
    pub fn restart(&mut self) {
        self.signal("TERM");
        (self.child, self.log_file) = spawn(&mut self.command, &self.log);
        self.started();
    }
}

fn spawn(command: &mut Command, log: &Path) -> (Child, File) {
    let child = command
        .stderr(File::create(log).expect("the log can be written"))
        .spawn()
        .expect("the program starts");
    (child, File::open(log).expect("the log can be read"))
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let log = std::io::read_to_string(&self.log_file).unwrap_or_default();
            let lines: Vec<_> = log.lines().filter(|line| !line.contains(r#""message":"pass""#)).collect();
            eprintln!(
                "the end of the program's log:\n{}",
                lines[lines.len().saturating_sub(40)..].join("\n")
            );
        }
    }
}
