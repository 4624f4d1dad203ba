//! Notes on Services, Ingresses, claims, autoscalers and Nodes.

use serde_json::Value;

use super::arguments::{Arguments, items};
use super::objects::{
    CONDITIONS, condition_text, count, holds, integer, integer_of, is_set, list_text, text, text_of,
};
use super::{Note, Outcome, Paths, note};

const ADDRESSES: Paths = &[&["status", "loadBalancer", "ingress"]];
const PHASE: Paths = &[&["status", "phase"]];

pub(super) fn traffic_notes() -> Vec<Note> {
    vec![
        note(
            "serviceClusterIP obj",
            "`spec.clusterIP`.",
            ("{{ serviceClusterIP .children.service }}", "10.96.0.7"),
            text,
        )
        .reads(&[&["spec", "clusterIP"]]),
        note(
            "serviceNodePort obj",
            "The node port of the first port.",
            ("{{ serviceNodePort .children.service }}", "30080"),
            |a| Ok(integer_of(&a.field(0)?[0]["nodePort"])?.into()),
        )
        .reads(&[&["spec", "ports"]]),
        note(
            "serviceLoadBalancerIP obj",
            "The IP of the load balancer's first address.",
            ("{{ serviceLoadBalancerIP .children.service }}", "203.0.113.9"),
            |a| first(a, "ip"),
        )
        .reads(ADDRESSES),
        note(
            "serviceLoadBalancerHost obj",
            "The host name of the load balancer's first address.",
            ("{{ serviceLoadBalancerHost .children.service }}", "lb.example.com"),
            |a| first(a, "hostname"),
        )
        .reads(ADDRESSES),
        note(
            "endpointsReady obj",
            "Whether a Service in `.children`, an EndpointSlice or an Endpoints object has a ready address. \
             Any other Service is an error.",
            ("{{ endpointsReady .children.endpointslice }}", "true"),
            endpoints_ready,
        )
        .reads(&[&["endpoints"], &["subsets"], &["kind"]]),
        note(
            "ingressReady obj",
            "Whether the Ingress has an address.",
            ("{{ ingressReady .children.ingress }}", "true"),
            |a| {
                Ok(items(a.field(0)?)
                    .iter()
                    .any(|address| is_set(&address["ip"]) || is_set(&address["hostname"]))
                    .into())
            },
        )
        .reads(ADDRESSES),
        note(
            "ingressIP obj",
            "The IP of the first address.",
            ("{{ ingressIP .children.ingress }}", "203.0.113.10"),
            |a| first(a, "ip"),
        )
        .reads(ADDRESSES),
        note(
            "ingressHost obj",
            "The host name of the first address.",
            ("{{ ingressHost .children.ingress }}", "edge.example.com"),
            |a| first(a, "hostname"),
        )
        .reads(ADDRESSES),
        note(
            "ingressClassName obj",
            "`spec.ingressClassName`.",
            ("{{ ingressClassName .children.ingress }}", "nginx"),
            text,
        )
        .reads(&[&["spec", "ingressClassName"]]),
        note(
            "ingressRules obj",
            "The hosts of the rules, joined by commas.",
            ("{{ ingressRules .children.ingress }}", "example.com, www.example.com"),
            |a| each(a, "host"),
        )
        .reads(&[&["spec", "rules"]]),
        note(
            "ingressTLSHosts obj",
            "The hosts under `spec.tls`, joined by commas.",
            ("{{ ingressTLSHosts .children.ingress }}", "example.com"),
            |a| list_text(items(a.field(0)?).iter().flat_map(|tls| items(&tls["hosts"]))),
        )
        .reads(&[&["spec", "tls"]]),
    ]
}

pub(super) fn claim_notes() -> Vec<Note> {
    vec![
        note(
            "pvcBound obj",
            "Whether the claim is bound to a volume.",
            ("{{ pvcBound .children.pvc }}", "true"),
            |a| Ok((a.field(0)? == "Bound").into()),
        )
        .reads(PHASE),
        note("pvcPhase obj", "`status.phase`.", ("{{ pvcPhase .children.pvc }}", "Bound"), text).reads(PHASE),
        note(
            "pvcCapacity obj",
            "The size that the claim requests.",
            ("{{ pvcCapacity .children.pvc }}", "10Gi"),
            text,
        )
        .reads(&[&["spec", "resources", "requests", "storage"]]),
        note(
            "pvcStorageClass obj",
            "`spec.storageClassName`.",
            ("{{ pvcStorageClass .children.pvc }}", "fast"),
            text,
        )
        .reads(&[&["spec", "storageClassName"]]),
        note(
            "pvcAccessModes obj",
            "The access modes, joined by commas.",
            ("{{ pvcAccessModes .children.pvc }}", "ReadWriteOnce"),
            |a| list_text(items(a.field(0)?).iter()),
        )
        .reads(&[&["spec", "accessModes"]]),
    ]
}

pub(super) fn autoscaler_notes() -> Vec<Note> {
    const CURRENT: &[&str] = &["status", "currentReplicas"];
    const DESIRED: &[&str] = &["status", "desiredReplicas"];
    const MAX: &[&str] = &["spec", "maxReplicas"];
    vec![
        note(
            "hpaCurrentReplicas obj",
            "`status.currentReplicas`.",
            ("{{ hpaCurrentReplicas .children.hpa }}", "3"),
            integer,
        )
        .reads(&[CURRENT]),
        note(
            "hpaDesiredReplicas obj",
            "`status.desiredReplicas`.",
            ("{{ hpaDesiredReplicas .children.hpa }}", "5"),
            integer,
        )
        .reads(&[DESIRED]),
        note(
            "hpaMinReplicas obj",
            "`spec.minReplicas`, or 1.",
            ("{{ hpaMinReplicas .children.hpa }}", "2"),
            |a| Ok(count(a, 0, 1)?.into()),
        )
        .reads(&[&["spec", "minReplicas"]]),
        note(
            "hpaMaxReplicas obj",
            "`spec.maxReplicas`.",
            ("{{ hpaMaxReplicas .children.hpa }}", "10"),
            integer,
        )
        .reads(&[MAX]),
        note(
            "hpaAbleToScale obj",
            "Whether `AbleToScale` is `True`.",
            ("{{ hpaAbleToScale .children.hpa }}", "true"),
            |a| holds(a, "AbleToScale").map(Value::from),
        )
        .reads(CONDITIONS),
        note(
            "hpaScalingActive obj",
            "Whether `ScalingActive` is `True`.",
            ("{{ hpaScalingActive .children.hpa }}", "true"),
            |a| holds(a, "ScalingActive").map(Value::from),
        )
        .reads(CONDITIONS),
        note(
            "hpaScalingLimited obj",
            "Whether `ScalingLimited` is `True`.",
            ("{{ hpaScalingLimited .children.hpa }}", "false"),
            |a| holds(a, "ScalingLimited").map(Value::from),
        )
        .reads(CONDITIONS),
        note(
            "hpaAtMax obj",
            "Whether the current replicas have reached the maximum.",
            ("{{ hpaAtMax .children.hpa }}", "false"),
            |a| Ok((1..=count(a, 0, 0)?).contains(&count(a, 1, 0)?).into()),
        )
        .reads(&[CURRENT, MAX]),
        note(
            "hpaScaling obj",
            "Whether scaling is active and the current replicas are not the desired ones.",
            ("{{ hpaScaling .children.hpa }}", "true"),
            |a| Ok((holds(a, "ScalingActive")? && count(a, 0, 0)? != count(a, 1, 0)?).into()),
        )
        .reads(&[CURRENT, DESIRED, &["status", "conditions"]]),
    ]
}

pub(super) fn node_notes() -> Vec<Note> {
    vec![
        note(
            "nodeReady obj",
            "Whether the Node's `Ready` is `True`.",
            ("{{ nodeReady .cross.node }}", "true"),
            |a| holds(a, "Ready").map(Value::from),
        )
        .reads(CONDITIONS),
        note(
            "nodeCondition obj type",
            "The condition's status: `True`, `False` or `Unknown`.",
            (r#"{{ nodeCondition .cross.node "DiskPressure" }}"#, "False"),
            |a| condition_text(a, "status"),
        )
        .reads(CONDITIONS),
        note(
            "nodeAllocatableCPU obj",
            "`status.allocatable.cpu`.",
            ("{{ nodeAllocatableCPU .cross.node }}", "3920m"),
            text,
        )
        .reads(&[&["status", "allocatable", "cpu"]]),
        note(
            "nodeAllocatableMemory obj",
            "`status.allocatable.memory`.",
            ("{{ nodeAllocatableMemory .cross.node }}", "15Gi"),
            text,
        )
        .reads(&[&["status", "allocatable", "memory"]]),
        note(
            "nodeTaints obj",
            "The keys of the taints, joined by commas.",
            ("{{ nodeTaints .cross.node }}", "gpu, spot"),
            |a| each(a, "key"),
        )
        .reads(&[&["spec", "taints"]]),
    ]
}

/// A key of the first element of the declared list.
fn first(a: &Arguments, key: &str) -> Outcome {
    Ok(text_of(&a.field(0)?[0][key]))
}

/// A key of each element of the declared list.
fn each(a: &Arguments, key: &str) -> Outcome {
    list_text(items(a.field(0)?).iter().map(|item| &item[key]))
}

fn endpoints_ready(a: &Arguments) -> Outcome {
    if a.field(2)? == "Service" && a.field(0)?.is_null() {
        return Err("only a Service in .children lists its endpoints: pass that, or pass its EndpointSlice"
            .to_owned());
    }
    // In a slice, an endpoint that does not say whether it is ready is.
    let in_slice = items(a.field(0)?)
        .iter()
        .any(|endpoint| endpoint["conditions"]["ready"] != false && is_set(&endpoint["addresses"]));
    Ok((in_slice || items(a.field(1)?).iter().any(|subset| is_set(&subset["addresses"]))).into())
}
