//! Runs `helm template`. A CR's values can make a chart do anything that templates can, so the program gets no
//! environment and no kubeconfig, and has limits on its time, memory and output.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use orkestra_core::chart::{ChartError, Release};
use orkestra_core::json;
use orkestra_katalog::limits::MAX_BYTES;

pub(crate) const INSTALL: &str =
    "install Helm 3 or 4; docs/operations/image.md says how it gets into the image";

/// Without a cluster, charts see the version that the built-in schemas are from.
const KUBE_VERSION: &str = "v1.34.3";
const LONGEST_MESSAGE: usize = 1000;

/// The `helm` on `PATH`.
pub(crate) fn find() -> Option<PathBuf> {
    let name = format!("helm{}", std::env::consts::EXE_SUFFIX);
    let found = std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(&name))
        .find(|path| path.is_file());
    std::path::absolute(found?).ok()
}

/// Renders a release without a cluster. It blocks until `helm` has ended.
pub fn template(release: &Release) -> Result<String, ChartError> {
    template_for(release, KUBE_VERSION)
}

/// As [`template`], for a cluster of this version.
pub fn template_for(release: &Release, kube_version: &str) -> Result<String, ChartError> {
    let program =
        find().ok_or_else(|| ChartError::NotRun(format!("there is no `helm` on PATH; {INSTALL}")))?;
    let not_run = |what: &str, error: io::Error| ChartError::NotRun(format!("cannot {what}: {error}"));
    let home = unpack(release).map_err(|error| not_run("copy the chart to a temporary folder", error))?;
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("HOME", home.path())
        .env("KUBECONFIG", home.path().join("no-kubeconfig"))
        .current_dir(home.path())
        .args(["template", "--values=-"])
        .args([format!("--namespace={}", release.namespace), format!("--kube-version={kube_version}")])
        .args(release.api_versions.iter().map(|version| format!("--api-versions={version}")))
        .args(["--", &release.name, "./chart"]);
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| not_run("start helm", error))?;
    let result = converse(&mut child, release).unwrap_or_else(|error| Err(not_run("run helm", error)));
    // It has ended already, unless it has gone past a limit.
    let _ = (child.kill(), child.wait());
    result
}

/// A folder with the chart as it was loaded, whatever has happened to its files since.
fn unpack(release: &Release) -> io::Result<tempfile::TempDir> {
    let home = tempfile::Builder::new().prefix("orkestra-helm-").tempdir()?;
    for (path, bytes) in release.files.0.iter() {
        let path = home.path().join("chart").join(path);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        fs::write(path, bytes)?;
    }
    Ok(home)
}

fn converse(child: &mut Child, release: &Release) -> io::Result<Result<String, ChartError>> {
    let deadline = Instant::now().checked_add(release.timeout);
    let left =
        || deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
    let stopped = |why: String| Ok(Err(ChartError::NotRun(format!("helm was stopped, because {why}"))));
    let too_slow = || stopped(format!("it took longer than its `timeout` of {:?}", release.timeout));
    // It renders nothing before it has read the values, so the limits are in time.
    limit(child, release.timeout);
    let (Some(mut input), Some(output), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(io::Error::other("it has no pipes"));
    };
    let values = as_yaml(&release.values.to_string());
    // If it ends without reading them, its exit status tells why.
    thread::Builder::new().spawn(move || input.write_all(values.as_bytes()))?;
    let (output, errors) = (read_aside(output)?, read_aside(errors)?);
    let Ok(output) = output.recv_timeout(left()) else { return too_slow() };
    let output = output?;
    if output.len() > MAX_BYTES {
        return stopped(format!("it printed more than {} MiB", MAX_BYTES >> 20));
    }
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if left().is_zero() => return too_slow(),
            None => thread::sleep(Duration::from_millis(1)),
        }
    };
    if status.success() {
        return Ok(String::from_utf8(output)
            .map_err(|_| ChartError::NotRun("helm's output is not UTF-8 text".into())));
    }
    let errors = errors.recv_timeout(left()).ok().and_then(Result::ok).unwrap_or_default();
    Ok(Err(ChartError::Refused(
        message(&String::from_utf8_lossy(&errors)).unwrap_or_else(|| status.to_string()),
    )))
}

/// Reads on a thread of its own, to the end or until there is too much.
fn read_aside(pipe: impl Read + Send + 'static) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let _ = sender.send(pipe.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes));
    })?;
    Ok(receiver)
}

/// The limit on CPU time ends a `helm` that this process was killed too early to stop.
#[cfg(target_os = "linux")]
fn limit(child: &Child, timeout: Duration) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    const MAX_MEMORY: u64 = 1 << 30;
    let seconds = timeout.as_secs().saturating_add(1).saturating_mul(4);
    for (resource, most) in [(Resource::Data, MAX_MEMORY), (Resource::Cpu, seconds), (Resource::Core, 0)] {
        // This fails only if it has ended, or has a lower limit already.
        let _ = prlimit(
            Some(Pid::from_child(child)),
            resource,
            Rlimit { current: Some(most), maximum: Some(most) },
        );
    }
}

#[cfg(not(target_os = "linux"))]
fn limit(_: &Child, _: Duration) {}

/// JSON is YAML, except for a few characters that YAML forbids or takes for the end of a line.
fn as_yaml(json: &str) -> String {
    let mut yaml = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                yaml += &format!("\\u{:04x}", u32::from(letter));
            }
            _ => yaml.push(letter),
        }
    }
    yaml
}

/// The error in what `helm` has written, on one line, without its warnings and its advice on flags.
fn message(errors: &str) -> Option<String> {
    if errors.contains("out of memory") || errors.contains("cannot allocate memory") {
        return Some("it ran out of memory".into());
    }
    let error = errors.split_once("Error: ").map_or(errors, |(_, error)| error);
    let lines =
        error.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
    Some(json::shorten(&Vec::from_iter(lines).join(" "), LONGEST_MESSAGE))
        .filter(|message| !message.is_empty())
}
