//! `orkestra generate bundle`: what the chart makes with its default values. A test compares the two.

use std::collections::BTreeMap;

use clap::Args;
use orkestra_compiler::rbac::{Account, Grants, Rule};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::bundle_webhooks::Webhooks;
use super::crd::crds;
use super::values::Values;
use super::values_files::{INPUTS, Packed, texts_as_yaml};
use crate::render::yaml;
use crate::terminal;

const PORT: u16 = 8080;

/// The arguments of `orkestra generate bundle`.
#[derive(Args)]
pub struct Bundle {
    #[command(flatten)]
    values: Values,
    /// Where to install it, and the name of its Deployment and account
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = release)]
    release: Account,
    /// The image to run, as in registry.example.com/orkestra:0.1.0
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    image: String,
    /// How many Pods to run; one leads, and the others stand by
    #[arg(long, value_name = "NUMBER", default_value_t = 2)]
    replicas: u16,
    /// Have the Pods serve plain HTTP, where a mesh or a proxy encrypts the traffic
    #[arg(long)]
    plain_http: bool,
}

fn release(text: &str) -> Result<Account, String> {
    let account: Account = text.parse()?;
    let name = &account.name;
    if name.len() > 63 || name.contains('.') || name.starts_with(|first: char| first.is_ascii_digit()) {
        return Err("the name is a Service's too: up to 63 characters, with a letter first and no dot".into());
    }
    Ok(account)
}

fn image(text: &str) -> Result<String, String> {
    if text.is_empty() || text.contains(char::is_whitespace) {
        return Err("write REPOSITORY:TAG, or REPOSITORY@DIGEST".into());
    }
    Ok(text.to_owned())
}

pub fn bundle(arguments: &Bundle) -> Result<(), String> {
    let packed = Packed::of(&arguments.values.files)?;
    let home = &arguments.release.namespace;
    let grants = arguments.values.grants(&packed, home)?;
    let mut objects = vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}})];
    let (mut crds, webhooks) = (crds(&packed.program), Webhooks::of(&packed.program, &arguments.release));
    crds.iter_mut().for_each(|crd| webhooks.iter().for_each(|webhooks| webhooks.add_to_crd(crd)));
    objects.extend(crds);
    objects.push(arguments.object("v1", "ServiceAccount", json!({})));
    objects.extend(arguments.roles(&grants));
    if let Some(webhooks) = &webhooks {
        objects.extend(
            arguments.roles_named("webhooks", &Grants::of_webhooks(&packed.program, &webhooks.names, false)),
        );
        objects.extend(webhooks.objects(&arguments.selector()));
    }
    // Last, so that its data can follow as blocks.
    objects.push(arguments.object("v1", "ConfigMap", json!({})));
    let mut data: BTreeMap<_, _> =
        packed.files.iter().map(|(path, text)| (key(path), text.clone())).collect();
    data.insert(INPUTS.into(), packed.inputs.to_string());
    let workload = yaml(&arguments.workload(&packed))?;
    terminal::print(&format!("{}{}{}", yaml(&objects)?, texts_as_yaml("data", &data), workload.trim_end()));
    Ok(())
}

impl Bundle {
    /// The labels of the Pods, without their shard.
    fn selector(&self) -> Value {
        json!({"app.kubernetes.io/name": "orkestra", "app.kubernetes.io/instance": self.release.name})
    }

    fn scheme(&self) -> &'static str {
        if self.plain_http { "http" } else { "https" }
    }

    fn object(&self, api_version: &str, kind: &str, mut body: Value) -> Value {
        let Account { namespace, name } = &self.release;
        body["apiVersion"] = api_version.into();
        body["kind"] = kind.into();
        body["metadata"] = json!({"name": name, "namespace": namespace, "labels": self.selector()});
        body
    }

    fn roles(&self, grants: &Grants) -> Vec<Value> {
        let Account { namespace, name } = &self.release;
        let mut roles = grants.manifests(&self.release);
        if !self.values.namespace.is_empty() {
            let create = |group: &str, resource: &str| Rule {
                api_groups: [group.into()],
                resources: [resource.into()].into(),
                resource_names: [].into(),
                verbs: ["create".into()].into(),
            };
            let cluster = vec![
                create("authentication.k8s.io", "tokenreviews"),
                create("authorization.k8s.io", "subjectaccessreviews"),
            ];
            roles.extend(self.roles_named("reviews", &Grants { cluster, ..Grants::default() }));
        }
        roles.push(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": format!("orkestra:{namespace}:{name}:reader")},
            "rules": [{"nonResourceURLs": ["/", "/katalog", "/katalog/*", "/metrics"], "verbs": ["get"]}],
        }));
        roles.iter_mut().for_each(|role| role["metadata"]["labels"] = self.selector());
        roles
    }

    /// More roles of the account, with a suffix to their name.
    fn roles_named(&self, suffix: &str, grants: &Grants) -> Vec<Value> {
        let name = format!("orkestra:{}:{}:{suffix}", self.release.namespace, self.release.name);
        let mut roles = grants.manifests(&self.release);
        for object in &mut roles {
            (object["metadata"]["name"], object["metadata"]["labels"]) =
                (name.as_str().into(), self.selector());
            object.get_mut("roleRef").into_iter().for_each(|role| role["name"] = name.as_str().into());
        }
        roles
    }

    fn workload(&self, packed: &Packed) -> Vec<Value> {
        let mut labels = self.selector();
        labels["orkestra.orkspace.io/shard"] = "all".into();
        let texts = [packed.inputs.to_string()].into_iter().chain(packed.files.values().cloned());
        let checksum = digest(&texts.map(|text| digest(&text)).collect::<String>());
        let deployment = json!({"spec": {
            "replicas": self.replicas,
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels, "annotations": {"checksum/katalog": checksum}},
                "spec": self.pod(packed, &labels),
            },
        }});
        let mut objects = vec![self.object("apps/v1", "Deployment", deployment)];
        if self.replicas > 1 {
            let budget = json!({"spec": {
                "maxUnavailable": 1,
                "unhealthyPodEvictionPolicy": "AlwaysAllow",
                "selector": {"matchLabels": labels},
            }});
            objects.push(self.object("policy/v1", "PodDisruptionBudget", budget));
        }
        objects.iter_mut().for_each(|object| object["metadata"]["labels"] = labels.clone());
        let service = json!({"spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": true,
            "selector": self.selector(),
            "ports": [{"name": "http", "port": PORT, "targetPort": "http", "appProtocol": self.scheme()}],
        }});
        objects.push(self.object("v1", "Service", service));
        objects
    }

    fn pod(&self, packed: &Packed, labels: &Value) -> Value {
        let mut items = vec![json!({"key": INPUTS, "path": INPUTS})];
        items.extend(packed.files.keys().map(|path| json!({"key": key(path), "path": path})));
        let probe = |path: &str, period: u32, timeout: u32, failures: u32| {
            json!({
                "httpGet": {"path": path, "port": "http", "scheme": self.scheme().to_uppercase()},
                "periodSeconds": period, "timeoutSeconds": timeout, "failureThreshold": failures,
            })
        };
        let mut container = json!({
            "name": "orkestra",
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "workingDir": "/katalog",
            "args": self.arguments(packed),
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "ports": [{"name": "http", "containerPort": PORT}],
            "startupProbe": probe("/healthz", 2, 2, 60),
            "livenessProbe": probe("/healthz", 10, 5, 6),
            "readinessProbe": probe("/readyz", 5, 5, 3),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [{"name": "katalog", "mountPath": "/katalog", "readOnly": true}],
        });
        let mut volumes =
            vec![json!({"name": "katalog", "configMap": {"name": self.release.name, "items": items}})];
        if let Some(mounts) = container["volumeMounts"].as_array_mut().filter(|_| packed.has_charts()) {
            mounts.push(json!({"name": "tmp", "mountPath": "/tmp"}));
            volumes.push(json!({"name": "tmp", "emptyDir": {}}));
        }
        Webhooks::of(&packed.program, &self.release)
            .inspect(|webhooks| webhooks.add_to_container(&mut container));
        json!({
            "serviceAccountName": self.release.name,
            "automountServiceAccountToken": true,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 15,
            // The user is the image's, or the one that OpenShift assigns.
            "securityContext": {
                "runAsNonRoot": true,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "topologySpreadConstraints": [{
                "maxSkew": 1,
                "topologyKey": "kubernetes.io/hostname",
                "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": labels},
            }],
            "containers": [container],
            "volumes": volumes,
        })
    }

    fn arguments(&self, packed: &Packed) -> Vec<String> {
        let mut arguments = vec!["run".to_owned()];
        // The kubelet would expand `$(NAME)`.
        arguments.extend(packed.katalogs.iter().map(|path| format!("--file={}", path.replace('$', "$$"))));
        arguments.push(format!("--values={INPUTS}"));
        arguments.extend(self.values.namespace.iter().map(|namespace| format!("--namespace={namespace}")));
        arguments.extend([
            format!("--listen=0.0.0.0:{PORT}"),
            "--leader-elect".into(),
            format!("--lease-name={}", self.release.name),
            format!("--lease-namespace={}", self.release.namespace),
        ]);
        arguments.extend(["--log-format=json", "--log-level=info", "--no-reload"].map(String::from));
        arguments.extend(self.plain_http.then(|| "--plain-http".into()));
        arguments
    }
}

/// The ConfigMap's key for a path. A key has no slash, so the volume's items put the file back.
fn key(path: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    if path.len() <= 200
        && path.starts_with(|first: char| first.is_ascii_alphanumeric())
        && path.chars().all(|letter| is_plain(letter) || letter == '.')
    {
        return path.to_owned();
    }
    let plain: String =
        path.chars().map(|letter| if is_plain(letter) { letter } else { '_' }).take(200).collect();
    format!("{plain}.{}", &digest(path)[..8])
}

fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}
