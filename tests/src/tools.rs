//! Programs that tests need besides the control plane's: those on `PATH`, or else fetched once.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;

use crate::{Output, repository};

/// The first folder on `PATH`, or among `others`, that contains a program.
pub fn folder_with(program: &str, others: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).chain(others).find(|folder| folder.join(program).exists())
}

/// Installs a package of conda-forge into a new folder, and returns the folder of its programs.
pub fn from_conda_forge(package: &str, prefix: &Path) -> PathBuf {
    let install = |tool: &str| {
        let mut command = Command::new(tool);
        command.args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge", "-p"]);
        succeeds(command.arg(prefix).arg(package))
    };
    assert!(["micromamba", "mamba", "conda"].into_iter().any(install), "install {package}, or micromamba");
    prefix.join("bin")
}

/// Unpacks the first of these packages that Debian has, which takes no privilege.
fn from_debian(packages: &[&str], prefix: &Path) -> PathBuf {
    let script = r#"
        mkdir -p "$0/lists/partial" && cd "$0" || exit
        apt() { apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" "$@"; }
        apt update
        for package; do apt download "$package" 2>/dev/null && break; done
        dpkg-deb --extract ./*.deb . && rm -r lists ./*.deb"#;
    assert!(
        succeeds(Command::new("sh").args(["-c", script]).arg(prefix).args(packages)),
        "install {}",
        packages[0]
    );
    prefix.join("usr/bin")
}

/// A server from the Debian package of its name.
pub(crate) fn debian_server(program: &str) -> Command {
    tool(program, |prefix| from_debian(&[program], prefix))
}

/// Runs `oras` in a folder, with the Docker configuration in its `.docker`.
pub fn oras(folder: &Path, arguments: &[&str]) -> Output {
    let mut command = tool("oras", |prefix| from_conda_forge("oras", prefix));
    command.env("DOCKER_CONFIG", folder.join(".docker")).env("NO_PROXY", "127.0.0.1");
    Output::of(command.current_dir(folder).args(arguments).arg("--plain-http"))
}

fn succeeds(command: &mut Command) -> bool {
    command.stdin(Stdio::null()).status().is_ok_and(|status| status.success())
}

fn tool(program: &str, fetch: impl FnOnce(&Path) -> PathBuf) -> Command {
    let tools = repository().join("target/tools");
    fs::create_dir_all(&tools).expect("the folder for tools can be made");
    let lock = fs::File::create(tools.join(format!("{program}.lock"))).expect("the lock can be made");
    lock.lock().expect("the lock can be taken");
    // A link to its programs marks a fetch as complete.
    let (prefix, link) = (tools.join(program), tools.join(format!("{program}-bin")));
    let folder = folder_with(program, [link.clone()]).unwrap_or_else(|| {
        let _ = (fs::remove_dir_all(&prefix), fs::remove_file(&link));
        std::os::unix::fs::symlink(fetch(&prefix), &link).expect("the link can be made");
        link
    });
    Command::new(folder.join(program))
}

/// Runs Helm in a folder, with no way to a cluster but the `--kubeconfig` that it is given.
pub fn helm(folder: &Path, arguments: &[&str]) -> Output {
    let mut command = tool("helm", |prefix| from_conda_forge("kubernetes-helm", prefix));
    for home in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"] {
        command.env(home, folder.join(".helm"));
    }
    command.env("KUBECONFIG", folder.join("no-kubeconfig")).env("NO_PROXY", "127.0.0.1");
    Output::of(command.env_remove("KUBERNETES_SERVICE_HOST").current_dir(folder).args(arguments))
}

/// `PATH`, and then the folder of a Helm that [`helm`] has fetched or will fetch.
pub(crate) fn path_with_helm() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain([repository().join("target/tools/helm-bin")]);
    std::env::join_paths(folders).expect("the folders can be joined")
}

/// Whether a path is in the example that needs Helm, which the quick tests leave out.
pub fn uses_helm(path: &Path) -> bool {
    path.starts_with(repository().join("examples/helm-app"))
}

/// Takes the first step of that example's README, unless it has been taken, and returns its folder.
pub fn helm_example() -> PathBuf {
    static CREATED: Once = Once::new();
    let example = repository().join("examples/helm-app");
    CREATED.call_once(|| {
        let home = tempfile::tempdir().expect("a temporary folder can be made");
        let chart = example.join("chart").display().to_string();
        // The program needs Helm even if the chart is there.
        let arguments =
            if example.join("chart/Chart.yaml").exists() { &["version"][..] } else { &["create", &chart] };
        helm(home.path(), arguments).success();
    });
    example
}

/// Runs promtool with this standard input, and checks that it succeeds.
#[track_caller]
pub fn promtool(arguments: &[&str], input: &str) {
    let file = tempfile::NamedTempFile::new().expect("a temporary file can be made");
    fs::write(&file, input).expect("the input can be written");
    // conda-forge's Prometheus lacks it.
    let mut command = tool("promtool", |prefix| from_debian(&["promtool", "prometheus"], prefix));
    Output::of(command.args(arguments).stdin(file.reopen().expect("the input can be read"))).success();
}

/// Runs a script in Lua 5.1, the version that Argo CD has.
pub fn lua(script: &str) -> Output {
    Output::of(tool("lua5.1", |prefix| from_debian(&["lua5.1"], prefix)).args(["-e", script]))
}
