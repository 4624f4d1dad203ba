//! Runs the program as a kubelet would run the Pod of a Deployment, but with no container.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::program::{ORKESTRA, command_of};
use crate::{Test, block_on, eventually, http_client};

/// Gives a process its own `/var/run`, where Kubernetes puts the account, and then becomes it.
const WITH_OWN_RUN: [&str; 5] =
    ["--map-root-user", "--mount", "sh", "-c", r#"mount --bind "$0" /var/run && exec "$@""#];

/// A running Pod. It is killed when dropped, and shows its log if the test has failed.
pub struct Pod {
    container: Value,
    root: TempDir,
    child: Child,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    path.parent().into_iter().try_for_each(fs::create_dir_all).expect("the folder can be made");
    fs::write(path, bytes).expect("the file can be written");
}

fn decoded(value: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text(value)).expect("it is base64")
}

/// A token of a ServiceAccount in the test's namespace.
pub fn account_token(test: &Test<'_>, account: &str) -> String {
    let path = format!("{}/token", test.path("ServiceAccount", account));
    let reply = test.plane.request(http::Method::POST, &path, "application/json", &json!({"spec": {}}));
    text(&reply.expect("the account exists")["status"]["token"]).to_owned()
}

/// Lays out a volume as the kubelet does: the files are behind `..data`, with a link for each top name.
fn mount(test: &Test<'_>, volume: &Value, at: &Path) {
    if volume["emptyDir"].is_object() || volume["persistentVolumeClaim"].is_object() {
        return fs::create_dir_all(at).expect("the folder can be made");
    }
    let data = at.join("..data");
    if let Some(name) = volume["secret"]["secretName"].as_str() {
        for (key, value) in test.exists("Secret", name)["data"].as_object().into_iter().flatten() {
            write(&data.join(key), decoded(value));
        }
    } else {
        let map = test.exists("ConfigMap", text(&volume["configMap"]["name"]));
        for item in items(&volume["configMap"]["items"]) {
            let content = map["data"][text(&item["key"])].as_str().expect("the ConfigMap has the key");
            write(&data.join(text(&item["path"])), content);
        }
    }
    for name in fs::read_dir(data).expect("the volume has files").flatten().map(|entry| entry.file_name()) {
        symlink(Path::new("..data").join(&name), at.join(name)).expect("the link can be made");
    }
}

/// The value of one of a container's variables.
fn variable(test: &Test<'_>, variable: &Value) -> String {
    let from = &variable["valueFrom"]["secretKeyRef"];
    let Some(secret) = from["name"].as_str() else { return text(&variable["value"]).to_owned() };
    let value = decoded(&test.exists("Secret", secret)["data"][text(&from["key"])]);
    String::from_utf8(value).expect("the value is text")
}

/// The program, signed in as the account: in a Pod's way where namespaces can be had, else by a kubeconfig.
fn signed_in(test: &Test<'_>, program: &str, account: &str, root: &Path) -> Command {
    let token = account_token(test, account);
    let kubeconfig = fs::read(test.plane.control.kubeconfig()).expect("the kubeconfig can be read");
    let mut kubeconfig: Value = serde_json::from_slice(&kubeconfig).expect("the kubeconfig is JSON");
    let secrets = root.join("run/secrets/kubernetes.io/serviceaccount");
    write(&secrets.join("token"), &token);
    write(&secrets.join("namespace"), &test.namespace);
    write(
        &secrets.join("ca.crt"),
        decoded(&kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"]),
    );
    let unshare = |program: &std::ffi::OsStr| {
        let mut command = Command::new("unshare");
        command.args(WITH_OWN_RUN).arg(root.join("run")).arg(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", root);
        command
    };
    let mut plain = command_of(program, root);
    if unshare("true".as_ref()).output().is_ok_and(|output| output.status.success()) {
        let (mut command, server) = (unshare(plain.get_program()), test.plane.control.address());
        command.env("KUBERNETES_SERVICE_HOST", server.ip().to_string());
        command.env("KUBERNETES_SERVICE_PORT", server.port().to_string());
        return command;
    }
    eprintln!("this machine gives no mount namespace, so the Pod's token is in a kubeconfig");
    kubeconfig["users"][0]["user"] = json!({"token": token});
    kubeconfig["contexts"][0]["context"]["namespace"] = test.namespace.as_str().into();
    write(&root.join("kubeconfig"), kubeconfig.to_string());
    plain.env("KUBECONFIG", root.join("kubeconfig"));
    plain.env("KUBERNETES_SERVICE_HOST", test.plane.control.address().ip().to_string());
    plain
}

impl Pod {
    /// Creates a Pod from a Deployment's template, so that admission judges it, and runs its container.
    /// Mount paths move into a temporary folder, and the ports to free ones.
    #[track_caller]
    pub fn of(test: &Test<'_>, deployment: &str) -> Self {
        Self::running(ORKESTRA, test, deployment)
    }

    /// The same, where the image contains one of the programs of the test's own package. A PersistentVolumeClaim is a new folder.
    #[track_caller]
    pub fn running(program: &str, test: &Test<'_>, deployment: &str) -> Self {
        let mut pod = test.exists("Deployment", deployment)["spec"]["template"].clone();
        let name = format!("{deployment}-{}", fastrand::u32(..));
        (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = ("v1".into(), "Pod".into(), json!(name));
        let spec = &test.put(&pod).expect("the Pod is admitted")["spec"];
        let (container, root) =
            (spec["containers"][0].clone(), tempfile::tempdir().expect("a folder can be made"));
        let inside = |path: &Value| format!("{}{}", root.path().display(), text(path));
        let mut arguments: Vec<_> =
            items(&container["args"]).map(|one| text(one).replace("$$", "$")).collect();
        let any_port = |port: &Value| (format!(":{}", port["containerPort"]), ":0".to_owned());
        let mut moved: Vec<_> = items(&container["ports"]).map(any_port).collect();
        for volume_mount in items(&container["volumeMounts"]) {
            let volume = items(&spec["volumes"]).find(|volume| volume["name"] == volume_mount["name"]);
            mount(test, volume.expect("the volume is declared"), inside(&volume_mount["mountPath"]).as_ref());
            moved.push((
                format!("={}/", text(&volume_mount["mountPath"])),
                format!("={}/", inside(&volume_mount["mountPath"])),
            ));
        }
        assert!(arguments.iter().any(|one| one.ends_with(&moved[0].0)), "it listens on another port");
        for (from, to) in moved {
            arguments.iter_mut().for_each(|argument| *argument = argument.replace(&from, &to));
        }
        let child = signed_in(test, program, text(&spec["serviceAccountName"]), root.path())
            .current_dir(inside(&container["workingDir"]))
            .args(arguments)
            .env("HOSTNAME", name)
            .envs(items(&container["env"]).map(|one| (text(&one["name"]), variable(test, one))))
            .stderr(fs::File::create(root.path().join("log")).expect("the log can be written"))
            .spawn()
            .expect("the program starts");
        Self { container, root, child }
    }

    /// Its log.
    pub fn log(&self) -> String {
        fs::read_to_string(self.root.path().join("log")).unwrap_or_default()
    }

    /// The port in the line of its log that starts with these words.
    fn port_after(&self, words: &str) -> u16 {
        eventually("the Pod to listen", || {
            let log = self.log();
            let address = log.split(words).nth(1).and_then(|rest| rest.split(':').nth(2));
            let port = address.and_then(|rest| rest.split(|letter: char| !letter.is_ascii_digit()).next());
            port.and_then(|port| port.parse().ok()).ok_or_else(|| "no such line".into())
        })
    }

    /// Where it serves its webhooks.
    pub fn webhook_endpoint(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port_after("Serving webhooks on ")).into()
    }

    /// Where it serves, such as `http://127.0.0.1:4000`.
    pub fn url(&self) -> String {
        let port = self.port_after("Listening on ");
        let scheme = text(&self.container["readinessProbe"]["httpGet"]["scheme"]).to_lowercase();
        format!("{scheme}://127.0.0.1:{port}")
    }

    /// The status and body at a path. As the kubelet does, it takes any certificate.
    pub fn get(&self, path: &str, token: Option<&str>) -> (u16, String) {
        let url = self.url() + path;
        let reply = block_on(async {
            let request = http_client(None).get(url);
            let reply = token.into_iter().fold(request, reqwest::RequestBuilder::bearer_auth).send().await?;
            Ok::<_, reqwest::Error>((reply.status().as_u16(), reply.text().await?))
        });
        reply.expect("the Pod answers")
    }

    /// Waits until each of its probes has passed.
    #[track_caller]
    pub fn ready(self) -> Self {
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let get = &self.container[probe]["httpGet"];
            assert_eq!(get["port"], self.container["ports"][0]["name"]);
            eventually(probe, || match self.get(text(&get["path"]), None) {
                (200, _) => Ok(()),
                other => Err(format!("{other:?}")),
            });
        }
        self
    }

    /// Sends SIGTERM, and checks that it ends cleanly.
    #[track_caller]
    pub fn stop(&mut self) {
        self.terminate();
        self.ended();
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().expect("sh runs");
    }

    /// Waits until it has ended cleanly.
    #[track_caller]
    pub fn ended(&mut self) {
        let ended = || self.child.try_wait().ok().flatten().ok_or_else(|| "it is running".into());
        assert!(eventually("the Pod to end", ended).success(), "it did not stop cleanly");
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("the Pod's log:\n{}", self.log());
        }
    }
}
