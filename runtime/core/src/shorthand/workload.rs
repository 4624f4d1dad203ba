//! The specs of the kinds that run Pods.

use orkestra_katalog::shorthand::FieldError;
use orkestra_katalog::shorthand::pod::VolumeMount;
use orkestra_katalog::shorthand::workload::{CronJob, Job, Pod, Replicated, Rollout, StatefulSet};
use serde_json::{Value, json};

use super::Expansion;
use super::container::pod_spec;
use super::labels::{pod_labels, workload_selector};
use super::storage::access_modes;
use super::values::{choice, unless_empty};
use crate::json::object;
use crate::schema::int_or_text;

pub(super) fn pod(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    expansion.labels = pod_labels(expansion);
    pod_spec(&expansion.name, expansion.fields.take()?)
}

pub(super) fn replica_set(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let pod = expansion.fields.take()?;
    replicated(expansion, pod)
}

pub(super) fn deployment(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let mut spec = replica_set(expansion)?;
    if let Some(pace) = expansion.fields.take::<Rollout>()?.rolling_update {
        let bounds = json!({
            "maxSurge": pace.max_surge.as_deref().map(int_or_text),
            "maxUnavailable": pace.max_unavailable.as_deref().map(int_or_text),
        });
        spec["strategy"] = json!({"type": "RollingUpdate", "rollingUpdate": unless_empty(bounds)});
    }
    Ok(spec)
}

pub(super) fn stateful_set(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let mut pod: Pod = expansion.fields.take()?;
    let set: StatefulSet = expansion.fields.take()?;
    if let Some(tag) = set.tag {
        pod.image = format!("{}:{tag}", pod.image);
    }
    let mut claims = Vec::new();
    for claim in set.volume_claim_templates {
        let name = claim.name.unwrap_or_else(|| "data".to_owned());
        claims.push(json!({
            "metadata": {"name": name},
            "spec": {
                "accessModes": access_modes(claim.access_modes),
                "storageClassName": claim.storage_class,
                "resources": {"requests": {"storage": claim.storage_size}},
            },
        }));
        let is_mounted = |mount: &VolumeMount| {
            mount.name == name && claim.mount_path.as_ref().is_none_or(|path| *path == mount.mount_path)
        };
        if !pod.volume_mounts.iter().any(is_mounted) {
            let mount_path = claim.mount_path.unwrap_or_else(|| "/data".to_owned());
            pod.volume_mounts.push(VolumeMount { name, mount_path, sub_path: None, read_only: None });
        }
    }

    let mut spec = replicated(expansion, pod)?;
    spec["serviceName"] = set.service_name.unwrap_or_else(|| expansion.name.clone()).into();
    spec["podManagementPolicy"] = "Parallel".into();
    spec["volumeClaimTemplates"] = unless_empty(claims);
    spec["updateStrategy"] = match expansion.fields.take::<Rollout>()?.rolling_update {
        None => json!({"type": "OnDelete"}),
        Some(pace) => {
            // A StatefulSet cannot surge, so it must be allowed to take at least one Pod down.
            let down = pace.max_unavailable.filter(|count| count.trim_end_matches('%') != "0");
            let bounds = down.map(|count| json!({"maxUnavailable": int_or_text(&count)}));
            json!({"type": "RollingUpdate", "rollingUpdate": bounds})
        }
    };
    Ok(spec)
}

pub(super) fn job(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let pod = expansion.fields.take()?;
    let mut template = template(expansion, pod)?;
    template["spec"]["restartPolicy"] = "OnFailure".into();
    let Job { backoff_limit, active_deadline_seconds } = expansion.fields.take()?;
    let mut spec = json!({"backoffLimit": backoff_limit.unwrap_or(3), "template": template});
    if let Some(seconds) = active_deadline_seconds {
        spec["activeDeadlineSeconds"] = seconds.into();
    }
    Ok(spec)
}

pub(super) fn cron_job(expansion: &mut Expansion<'_>) -> Result<Value, FieldError> {
    let job = job(expansion)?;
    let cron: CronJob = expansion.fields.take()?;
    let overlap =
        choice("concurrencyPolicy", cron.concurrency_policy.as_deref(), &["Allow", "Forbid", "Replace"])?;
    Ok(json!({
        "schedule": cron.schedule,
        "suspend": cron.suspend,
        "concurrencyPolicy": overlap,
        "startingDeadlineSeconds": cron.starting_deadline_seconds,
        "successfulJobsHistoryLimit": cron.successful_jobs_history_limit,
        "failedJobsHistoryLimit": cron.failed_jobs_history_limit,
        "jobTemplate": {"metadata": unless_empty(json!({"labels": unless_empty(&expansion.labels)})), "spec": job},
    }))
}

fn replicated(expansion: &mut Expansion<'_>, pod: Pod) -> Result<Value, FieldError> {
    Ok(object([
        ("replicas", json!(expansion.fields.take::<Replicated>()?.replicas)),
        ("selector", json!({"matchLabels": workload_selector(expansion)})),
        ("template", template(expansion, pod)?),
    ]))
}

fn template(expansion: &Expansion<'_>, pod: Pod) -> Result<Value, FieldError> {
    Ok(object([
        ("metadata", json!({"labels": pod_labels(expansion)})),
        ("spec", pod_spec(&expansion.name, pod)?),
    ]))
}
