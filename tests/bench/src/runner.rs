//! The four ways to run the operator, as processes.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use orkestra_tests::{Served, eventually};

use crate::cluster::Cluster;

/// One way to run the operator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Runner {
    /// No operator, only the writes.
    Floor,
    /// Typed kube-rs.
    ByHand,
    /// Python.
    Kopf,
    /// With default settings.
    Orkestra,
}

impl Runner {
    /// All four.
    pub const ALL: [Self; 4] = [Self::Floor, Self::ByHand, Self::Kopf, Self::Orkestra];

    pub(crate) fn name(self) -> &'static str {
        ["floor", "by hand", "Kopf", "Orkestra"][self as usize]
    }
}

/// Where the runners are.
pub struct Programs {
    folder: PathBuf,
    kopf: OnceLock<PathBuf>,
}

pub(crate) fn files() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

impl Programs {
    /// Those beside this one of the package's programs.
    pub fn beside(program: impl AsRef<Path>) -> Self {
        Self { folder: program.as_ref().with_file_name(""), kopf: OnceLock::new() }
    }

    fn kopf(&self) -> &Path {
        self.kopf.get_or_init(|| {
            let home = self.folder.join("../kopf");
            let run = |command: &mut Command| {
                assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed")
            };
            run(Command::new("python3").args(["-m", "venv"]).arg(&home));
            let install = ["install", "--quiet", "--disable-pip-version-check", "--requirement"];
            run(Command::new(home.join("bin/pip")).args(install).arg(files().join("kopf/requirements.txt")));
            home.join("bin/kopf")
        })
    }

    pub(crate) fn command(&self, runner: Runner) -> Command {
        match runner {
            Runner::Floor => Command::new(self.folder.join("bench-floor")),
            Runner::ByHand => Command::new(self.folder.join("bench-by-hand")),
            Runner::Kopf => {
                let mut command = Command::new(self.kopf());
                command
                    .args(["run", "--standalone", "--all-namespaces", "--quiet"])
                    .arg(files().join("kopf/sites.py"));
                command.env("PYTHONDONTWRITEBYTECODE", "1");
                command
            }
            Runner::Orkestra => self.orkestra(&[&files().join("spec.yaml")]),
        }
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.folder.join("bench-orkestra")
    }

    pub(crate) fn orkestra(&self, katalogs: &[&Path]) -> Command {
        let mut command = Command::new(self.program());
        command.args(["run", "--listen=127.0.0.1:0"]).args(katalogs);
        command
    }

    /// Runs a Katalog with these further arguments, and returns once it is ready, with where it serves.
    pub(crate) fn start(
        &self,
        cluster: &Cluster<'_>,
        katalog: &str,
        arguments: &[&str],
    ) -> (Process, String) {
        let mut command = self.orkestra(&[&cluster.test.write("katalog.yaml", katalog)]);
        command.args(arguments.iter().map(|argument| cluster.test.expand(argument)));
        let process = Process::start(command, cluster);
        let url = process.ready();
        (process, url)
    }
}

/// A runner's process, which is killed when dropped.
pub(crate) struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(mut command: Command, cluster: &Cluster<'_>) -> Self {
        let log = cluster.test.folder().join("log");
        command.env("KUBECONFIG", &cluster.kubeconfig).env_remove("HTTPS_PROXY").env_remove("https_proxy");
        let output = File::create(&log).expect("the log can be written");
        Self { child: command.stdin(Stdio::null()).stderr(output).spawn().expect("the runner starts"), log }
    }

    /// Its time on a core so far, user and system, in seconds.
    pub fn cpu(&self) -> f64 {
        const TICKS_IN_A_SECOND: f64 = 100.0;
        let stat = self.read("stat");
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        after_name.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>()
            / TICKS_IN_A_SECOND
    }

    /// Waits until it has neither computed nor sent a request for a second.
    pub fn rest(&self, cluster: &Cluster<'_>) {
        let mut before = None;
        while before.replace(self.cpu()) != before {
            cluster.quiet();
        }
    }

    /// How many files it has open, connections included.
    pub fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.child.id())).expect("this is Linux").count()
    }

    /// The most memory that it has had resident, in MB.
    pub fn peak_rss(&self) -> f64 {
        self.memory("VmHWM:")
    }

    /// What of its resident memory is not the pages of a file, in MB.
    pub fn heap(&self) -> f64 {
        self.memory("RssAnon:")
    }

    fn memory(&self, key: &str) -> f64 {
        let status = self.read("status");
        let kibibytes =
            status.split(key).nth(1).and_then(|rest| rest.split_whitespace().next()?.parse::<f64>().ok());
        kibibytes.expect("the runner is alive") * 1024.0 / 1e6
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).expect("this is Linux")
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Where Orkestra serves, once it is ready.
    pub fn ready(&self) -> String {
        let address = |log: &str| Some(log.split("Listening on ").nth(1)?.lines().next()?.to_owned());
        let url = eventually("an address", || address(&self.log()).ok_or_else(|| self.log()));
        // Without the pauses of `eventually`, since what follows readiness is measured.
        while Served::get(&format!("{url}/readyz"), &[], None).expect("it serves").code != 200 {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        url
    }
}

/// The sum of the series of one of Orkestra's metrics that have these labels.
pub(crate) fn metric(url: &str, name: &str, labels: &[&str]) -> f64 {
    Served::get(&format!("{url}/metrics"), &[], None).expect("it serves").metric(name, labels).unwrap_or(0.0)
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "the end of the runner's log:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(4000))..]
            );
        }
    }
}
