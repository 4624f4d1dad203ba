//! Functions on the other keys that `enrich` adds to a child.

use serde_json::Value;

use super::readers::{count, distinct_text, each, length, list_text, text, text_of};
use super::strings::joined;
use crate::arguments::{Arguments, items, scalar_text};
use crate::function::function;
use crate::{Error, Function, ResultType};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "hasWarnings obj",
            ResultType::Boolean,
            "Whether the child has a Warning Event.",
            ("{{ hasWarnings .children.deployment }}", "true"),
            |a| Ok((!items(a.field(0)?).is_empty()).into()),
        )
        .reads(&[&["_warnings"]]),
        function(
            "warningCount obj",
            ResultType::Integer,
            "The number of Warning Events, without their repeats.",
            ("{{ warningCount .children.deployment }}", "1"),
            length,
        )
        .reads(&[&["_warnings"]]),
        function(
            "firstWarning obj",
            ResultType::Text,
            "The message of the first Warning Event.",
            ("{{ firstWarning .children.deployment }}", "probe failed"),
            |a| Ok(text_of(&a.field(0)?[0]["message"])),
        )
        .reads(&[&["_warnings"]]),
        function(
            "warningMessages obj",
            ResultType::Text,
            "The messages of the Warning Events, joined by commas.",
            ("{{ warningMessages .children.deployment }}", "probe failed"),
            |a| each(a, "message"),
        )
        .reads(&[&["_warnings"]]),
        function(
            "warningReasons obj",
            ResultType::Text,
            "Their distinct reasons, joined by commas.",
            ("{{ warningReasons .children.deployment }}", "Unhealthy"),
            |a| distinct_text(items(a.field(0)?).iter().map(|warning| &warning["reason"])),
        )
        .reads(&[&["_warnings"]]),
        function(
            "hasEndpoints obj",
            ResultType::Boolean,
            "Whether the Service has a ready endpoint.",
            ("{{ hasEndpoints .children.service }}", "true"),
            |a| Ok(items(a.field(0)?).iter().any(|endpoint| endpoint["ready"] == true).into()),
        )
        .reads(&[&["_endpoints"]]),
        function(
            "serviceEndpointCount obj",
            ResultType::Integer,
            "The number of endpoints, ready or not.",
            ("{{ serviceEndpointCount .children.service }}", "2"),
            length,
        )
        .reads(&[&["_endpoints"]]),
        function(
            "serviceEndpoints obj",
            ResultType::Text,
            "Each endpoint as `ip:port`, joined by commas.",
            ("{{ serviceEndpoints .children.service }}", "10.244.0.5:80, 10.244.1.8:80"),
            |a| joined(addresses(a)?, ", "),
        )
        .reads(&[&["_endpoints"]]),
        function(
            "serviceFirstEndpoint obj",
            ResultType::Text,
            "The first of those.",
            ("{{ serviceFirstEndpoint .children.service }}", "10.244.0.5:80"),
            |a| Ok(addresses(a)?.next().unwrap_or_default().into()),
        )
        .reads(&[&["_endpoints"]]),
        function(
            "backingPodCount obj",
            ResultType::Integer,
            "The number of Pods that the Service selects.",
            ("{{ backingPodCount .children.service }}", "2"),
            length,
        )
        .reads(&[&["_backingPods"]]),
        function(
            "backingPodNames obj",
            ResultType::Text,
            "Their names, joined by commas.",
            ("{{ backingPodNames .children.service }}", "shop-a, shop-b"),
            |a| each(a, "name"),
        )
        .reads(&[&["_backingPods"]]),
        function(
            "cronJobLastJobName obj",
            ResultType::Text,
            "The name of the CronJob's newest Job.",
            ("{{ cronJobLastJobName .children.cronjob }}", "shop-report-1"),
            text,
        )
        .reads(&[&["_lastJob", "metadata", "name"]]),
        function(
            "cronJobLastJobSucceeded obj",
            ResultType::Boolean,
            "Whether a Pod of that Job has succeeded.",
            ("{{ cronJobLastJobSucceeded .children.cronjob }}", "false"),
            |a| Ok((count(a, 0, 0)? > 0).into()),
        )
        .reads(&[&["_lastJob", "status", "succeeded"]]),
        function(
            "cronJobLastSuccessfulJobName obj",
            ResultType::Text,
            "The name of the newest Job that has succeeded.",
            ("{{ cronJobLastSuccessfulJobName .children.cronjob }}", "shop-report-0"),
            text,
        )
        .reads(&[&["_lastSuccessfulJob", "metadata", "name"]]),
        function(
            "deploymentReplicaSetCount obj",
            ResultType::Integer,
            "The number of the Deployment's ReplicaSets.",
            ("{{ deploymentReplicaSetCount .children.deployment }}", "2"),
            length,
        )
        .reads(&[&["_replicaSets"]]),
        function(
            "deploymentReplicaSets obj",
            ResultType::List,
            "The list of their names.",
            ("{{ deploymentReplicaSets .children.deployment }}", "[shop-5c8 shop-9b1]"),
            |a| Ok(items(a.field(0)?).iter().map(name).collect()),
        )
        .reads(&[&["_replicaSets"]]),
        function(
            "oldDeploymentReplicaSets obj",
            ResultType::List,
            "That list without the ReplicaSet of the latest revision.",
            ("{{ oldDeploymentReplicaSets .children.deployment }}", "[shop-5c8]"),
            old_replica_sets,
        )
        .reads(&[&["_replicaSets"]]),
        function(
            "replicaSetOwnerKind obj",
            ResultType::Text,
            "The kind of the ReplicaSet's controller.",
            ("{{ replicaSetOwnerKind .children.replicaset }}", "Deployment"),
            text,
        )
        .reads(&[&["_owner", "kind"]]),
        function(
            "replicaSetOwnerName obj",
            ResultType::Text,
            "Its name.",
            ("{{ replicaSetOwnerName .children.replicaset }}", "shop"),
            text,
        )
        .reads(&[&["_owner", "name"]]),
        function(
            "statefulSetPVCCount obj",
            ResultType::Integer,
            "The number of the StatefulSet's claims.",
            ("{{ statefulSetPVCCount .children.statefulset }}", "1"),
            length,
        )
        .reads(&[&["_pvcs"]]),
        function(
            "pvcProvisioner obj",
            ResultType::Text,
            "What provisioned the claim's volume; `Unbound` while the claim is pending.",
            ("{{ pvcProvisioner .children.pvc }}", "csi.example.com"),
            of_volume,
        )
        .reads(&[
            &["_pv", "metadata", "annotations", "pv.kubernetes.io/provisioned-by"],
            &["status", "phase"],
        ]),
        function(
            "pvcVolumeMode obj",
            ResultType::Text,
            "The volume's mode; `Unbound` while the claim is pending.",
            ("{{ pvcVolumeMode .children.pvc }}", "Filesystem"),
            of_volume,
        )
        .reads(&[&["_pv", "spec", "volumeMode"], &["status", "phase"]]),
        function(
            "pvcStorageClassProvisioner obj",
            ResultType::Text,
            "The provisioner of the claim's storage class.",
            ("{{ pvcStorageClassProvisioner .children.pvc }}", "csi.example.com"),
            text,
        )
        .reads(&[&["_storageClass", "provisioner"]]),
        function(
            "pvcStorageClassReclaimPolicy obj",
            ResultType::Text,
            "The reclaim policy of that class.",
            ("{{ pvcStorageClassReclaimPolicy .children.pvc }}", "Delete"),
            text,
        )
        .reads(&[&["_storageClass", "reclaimPolicy"]]),
        function(
            "ingressLoadBalancerIPs obj",
            ResultType::Text,
            "The Ingress's addresses and host names, joined by commas.",
            ("{{ ingressLoadBalancerIPs .children.ingress }}", "203.0.113.10, edge.example.com"),
            |a| list_text(items(a.field(0)?).iter()),
        )
        .reads(&[&["_loadBalancerIPs"]]),
        function(
            "ingressTLSSecretCount obj",
            ResultType::Integer,
            "The number of its TLS Secrets that exist.",
            ("{{ ingressTLSSecretCount .children.ingress }}", "1"),
            length,
        )
        .reads(&[&["_tlsSecrets"]]),
        function(
            "hpaMetricTypes obj",
            ResultType::Text,
            "The types of the autoscaler's current metrics, joined by commas.",
            ("{{ hpaMetricTypes .children.hpa }}", "Resource"),
            |a| each(a, "type"),
        )
        .reads(&[&["_currentMetrics"]]),
        function(
            "hpaScaleTargetKind obj",
            ResultType::Text,
            "The kind of what it scales.",
            ("{{ hpaScaleTargetKind .children.hpa }}", "Deployment"),
            text,
        )
        .reads(&[&["_scaleTarget", "kind"]]),
        function(
            "hpaScaleTargetName obj",
            ResultType::Text,
            "The name of what it scales.",
            ("{{ hpaScaleTargetName .children.hpa }}", "shop"),
            text,
        )
        .reads(&[&["_scaleTarget", "name"]]),
        function(
            "podNodeName obj",
            ResultType::Text,
            "The name of the Pod's node.",
            ("{{ podNodeName .children.pod }}", "n1"),
            text,
        )
        .reads(&[&["_node", "name"]]),
        function(
            "podNodeZone obj",
            ResultType::Text,
            "That node's zone.",
            ("{{ podNodeZone .children.pod }}", "eu-1a"),
            text,
        )
        .reads(&[&["_node", "zone"]]),
        function(
            "podNodeRegion obj",
            ResultType::Text,
            "That node's region.",
            ("{{ podNodeRegion .children.pod }}", "eu-1"),
            text,
        )
        .reads(&[&["_node", "region"]]),
        function(
            "podNodeInstanceType obj",
            ResultType::Text,
            "That node's instance type.",
            ("{{ podNodeInstanceType .children.pod }}", "large"),
            text,
        )
        .reads(&[&["_node", "instanceType"]]),
    ]
}

fn addresses<'a>(a: &Arguments<'a>) -> Result<impl Iterator<Item = String> + use<'a>, Error> {
    Ok(items(a.field(0)?).iter().filter_map(|endpoint| {
        let ip = endpoint["ip"].as_str().filter(|ip| !ip.is_empty())?;
        Some(match scalar_text(&endpoint["port"]).as_deref() {
            None | Some("" | "0") => ip.to_owned(),
            Some(port) if ip.contains(':') => format!("[{ip}]:{port}"),
            Some(port) => format!("{ip}:{port}"),
        })
    }))
}

fn name(object: &Value) -> Value {
    text_of(&object["metadata"]["name"])
}

/// A rollback gives an earlier ReplicaSet the highest revision, so age cannot tell which is current.
fn old_replica_sets(a: &Arguments) -> Result<Value, Error> {
    let revision = |set: &Value| {
        set["metadata"]["annotations"]["deployment.kubernetes.io/revision"].as_str()?.parse::<u64>().ok()
    };
    let sets = items(a.field(0)?);
    let latest = sets.iter().filter_map(revision).max();
    Ok(sets.iter().filter(|set| revision(set) < latest).map(name).collect())
}

fn of_volume(a: &Arguments) -> Result<Value, Error> {
    if a.field(0)?.is_null() && a.field(1)? == "Pending" { Ok("Unbound".into()) } else { text(a) }
}
