//! The spec of a Pod with one container, which every workload shares.

use std::collections::HashSet;

use orkestra_katalog::shorthand::FieldError;
use orkestra_katalog::shorthand::pod::{EnvFrom, EnvVar, Probe, SeccompProfile, Volume};
use orkestra_katalog::shorthand::workload::Pod;
use serde_json::{Value, json};

use super::names::container_name;
use super::values::{choice, each, filled, protocol, quantities, unless_empty};
use crate::schema::int_or_text;

pub(super) fn pod_spec(object_name: &str, mut pod: Pod) -> Result<Value, FieldError> {
    let filter = pod.security_context.as_mut().and_then(|it| it.seccomp_profile.as_mut());
    check_filter("securityContext.seccompProfile", filter)?;
    check_filter(
        "podSecurity.seccompProfile",
        pod.pod_security.as_mut().and_then(|it| it.seccomp_profile.as_mut()),
    )?;
    let protocol = protocol("protocol", pod.protocol.as_deref())?;
    let (env, env_from) = environment(pod.env, pod.env_from)?;
    let pull_policy = (pod.image_pull_policy.as_deref())
        .map(|given| choice("imagePullPolicy", Some(given), &["Always", "IfNotPresent", "Never"]))
        .transpose()?;
    let resources = pod.resources.map(|resources| {
        unless_empty(
            json!({"requests": quantities(resources.requests), "limits": quantities(resources.limits)}),
        )
    });
    let mut container = json!({
        "name": container_name(object_name),
        "image": pod.image,
        "imagePullPolicy": pull_policy,
        "command": unless_empty(pod.command),
        "args": unless_empty(pod.args),
        "workingDir": pod.working_directory,
        "ports": pod.port.map(|port| json!([{"containerPort": port, "name": pod.port_name, "protocol": protocol}])),
        "env": unless_empty(env),
        "envFrom": unless_empty(env_from),
        "resources": resources,
        "volumeMounts": unless_empty(pod.volume_mounts),
        "securityContext": unless_empty(pod.security_context),
    });
    if let Some(probes) = pod.probes {
        for (key, given) in
            [("startup", probes.startup), ("liveness", probes.liveness), ("readiness", probes.readiness)]
        {
            container[format!("{key}Probe")] =
                given.map(|given| probe(key, given, pod.port)).transpose()?.into();
        }
    }
    let pull_secrets: Vec<_> =
        filled(pod.image_pull_secrets).into_iter().map(|name| json!({"name": name})).collect();
    Ok(json!({
        "containers": [container],
        "volumes": unless_empty(each("volumes", pod.volumes, volume)?),
        "securityContext": unless_empty(pod.pod_security),
        "imagePullSecrets": unless_empty(last_of_each_name(pull_secrets)),
        "serviceAccountName": pod.service_account_name,
        "nodeSelector": unless_empty(pod.node_selector),
    }))
}

fn check_filter(field: &str, filter: Option<&mut SeccompProfile>) -> Result<(), FieldError> {
    let Some(filter) = filter else { return Ok(()) };
    let types = ["RuntimeDefault", "Localhost", "Unconfined"];
    filter.type_ = choice(&format!("{field}.type"), Some(&filter.type_), &types)?.into();
    match (filter.type_ == "Localhost", filter.localhost_profile.is_some()) {
        (true, false) => Err(FieldError::new(field, "needs a `localhostProfile` for the type Localhost")),
        (false, true) => {
            Err(FieldError::new(field, "takes a `localhostProfile` only with the type Localhost"))
        }
        _ => Ok(()),
    }
}

/// A container's `env` and `envFrom`.
fn environment(
    variables: Vec<EnvVar>,
    from: Option<EnvFrom>,
) -> Result<(Vec<Value>, Vec<Value>), FieldError> {
    let mut env = each("env", variables, |variable| match (&variable.value, &variable.value_from) {
        (Some(_), Some(_)) => Err(both_given("value", "valueFrom")),
        // Unless we set it, a value that someone enters by hand would stay.
        (None, None) => Ok(json!({"name": variable.name, "value": ""})),
        _ => Ok(json!(variable)),
    })?;
    let mut env_from = Vec::new();
    let lists =
        from.into_iter().flat_map(|from| [("secret", from.secret_ref), ("configMap", from.config_map_ref)]);
    for (kind, sources) in lists {
        each(&format!("envFrom.{kind}Ref"), sources, |source| {
            let mut reference = json!({"name": source.name, "optional": source.optional});
            let Some(keys) = source.keys else {
                env_from.push(json!({format!("{kind}Ref"): reference, "prefix": source.prefix}));
                return source.suffix.map_or(Ok(()), |_| {
                    Err(FieldError::new("suffix", "needs `keys`").with_related(&["keys"]))
                });
            };
            let (prefix, suffix) = (source.prefix.unwrap_or_default(), source.suffix.unwrap_or_default());
            for key in filled(keys) {
                let name = format!("{prefix}{key}{suffix}");
                reference["key"] = key.into();
                env.push(json!({"name": name, "valueFrom": {format!("{kind}KeyRef"): reference}}));
            }
            Ok(())
        })?;
    }
    Ok((last_of_each_name(env), env_from))
}

/// Server-side apply rejects a list in which a name repeats; in a container the last would win.
fn last_of_each_name(items: Vec<Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    let mut kept: Vec<_> =
        items.into_iter().rev().filter(|item| seen.insert(item["name"].to_string())).collect();
    kept.reverse();
    kept
}

fn probe(key: &str, probe: Probe, container_port: Option<i64>) -> Result<Value, FieldError> {
    if probe.r#type.is_none() && probe.path.is_none() {
        return Ok(Value::Null);
    }
    let port = probe.port.as_deref().map(int_or_text).or(container_port.map(Value::from));
    let port = port.ok_or_else(|| {
        FieldError::new(format!("probes.{key}.port"), "is required, since the container has no `port`")
            .with_related(&["port"])
    })?;
    let (action, target) =
        match choice(&format!("probes.{key}.type"), probe.r#type.as_deref(), &["http", "tcp"])? {
            "http" => ("httpGet", json!({"path": probe.path.as_deref().unwrap_or("/"), "port": port})),
            _ => ("tcpSocket", json!({"port": port})),
        };
    Ok(json!({
        action: target,
        "initialDelaySeconds": probe.initial_delay_seconds,
        "periodSeconds": probe.period_seconds,
        "failureThreshold": probe.failure_threshold,
        "successThreshold": probe.success_threshold,
        "timeoutSeconds": probe.timeout_seconds,
    }))
}

fn volume(volume: Volume) -> Result<Value, FieldError> {
    let sources = [
        ("configMap", json!(volume.config_map)),
        ("secret", json!(volume.secret.map(|secret| json!({"secretName": secret.name})))),
        ("emptyDir", json!(volume.empty_dir)),
        ("persistentVolumeClaim", json!(volume.persistent_volume_claim)),
        ("hostPath", json!(volume.host_path)),
    ];
    let mut given = sources.iter().filter(|(_, source)| !source.is_null());
    match (given.next(), given.next()) {
        (Some((key, source)), None) => Ok(json!({"name": volume.name, *key: source})),
        (Some((first, _)), Some((second, _))) => Err(both_given(first, second)),
        (None, _) => {
            let problem = ", `secret`, `emptyDir`, `persistentVolumeClaim` or `hostPath` is required";
            Err(FieldError::new("configMap", problem).with_related(&sources.map(|(key, _)| key)[1..]))
        }
    }
}

fn both_given(first: &str, second: &'static str) -> FieldError {
    FieldError::new(first, format!("and `{second}` are both given; keep one")).with_related(&[second])
}
