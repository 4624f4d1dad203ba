//! The keys that `enrich` adds to children.

/// A key that `enrich` adds to a child.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Enrichment {
    Pods,
    Warnings,
    ReplicaSets,
    Owner,
    Endpoints,
    BackingPods,
    Claims,
    Volume,
    Claim,
    StorageClass,
    LoadBalancerIps,
    TlsSecrets,
    Node,
    ActiveJobs,
    LastJob,
    LastSuccessfulJob,
    CurrentMetrics,
    ScaleTarget,
}

/// An `apiVersion` and a `kind`.
type Type = (&'static str, &'static str);

const POD: Type = ("v1", "Pod");
const CLAIM: Type = ("v1", "PersistentVolumeClaim");
const JOB: Type = ("batch/v1", "Job");
const WORKLOADS: &str = "Deployment StatefulSet DaemonSet ReplicaSet Job";

/// Each with its key, the names of its target in `enrich`, the kinds that get it, and the kinds that it reads.
const TABLE: [(Enrichment, &str, &str, &str, &[Type]); 18] = {
    use Enrichment::*;
    [
        (Pods, "_pods", "pods pod", WORKLOADS, &[POD]),
        (Warnings, "_warnings", "events warnings event ev", "", &[("events.k8s.io/v1", "Event")]),
        (ReplicaSets, "_replicaSets", "replicasets", "Deployment", &[("apps/v1", "ReplicaSet")]),
        (Owner, "_owner", "owner", "ReplicaSet", &[]),
        (
            Endpoints,
            "_endpoints",
            "endpoints ep endpointslice",
            "Service",
            &[("discovery.k8s.io/v1", "EndpointSlice")],
        ),
        (BackingPods, "_backingPods", "backingpods", "Service", &[POD]),
        (Claims, "_pvcs", "pvcs", "StatefulSet", &[CLAIM]),
        (Volume, "_pv", "pvc pvclaim", "PersistentVolumeClaim", &[("v1", "PersistentVolume")]),
        (Claim, "_pvc", "pv pvs", "PersistentVolume", &[CLAIM]),
        (
            StorageClass,
            "_storageClass",
            "storageclass sc",
            "PersistentVolumeClaim",
            &[("storage.k8s.io/v1", "StorageClass")],
        ),
        (LoadBalancerIps, "_loadBalancerIPs", "ingress ing", "Ingress", &[]),
        (TlsSecrets, "_tlsSecrets", "ingress ing", "Ingress", &[("v1", "Secret")]),
        (Node, "_node", "node", "Pod", &[("v1", "Node")]),
        (ActiveJobs, "_activeJobs", "cronjob cj", "CronJob", &[]),
        (LastJob, "_lastJob", "cronjob cj", "CronJob", &[JOB]),
        (LastSuccessfulJob, "_lastSuccessfulJob", "cronjob cj", "CronJob", &[JOB]),
        (CurrentMetrics, "_currentMetrics", "hpa", "HorizontalPodAutoscaler", &[]),
        (ScaleTarget, "_scaleTarget", "hpa", "HorizontalPodAutoscaler", &[]),
    ]
};

impl Enrichment {
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.0)
    }

    pub fn key(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// The names under `enrich` that ask for it, the usual one first.
    pub fn targets(self) -> impl Iterator<Item = &'static str> {
        TABLE[self as usize].2.split(' ')
    }

    pub fn applies_to(self, kind: &str) -> bool {
        let kinds = TABLE[self as usize].3;
        kinds.is_empty() || kinds.split(' ').any(|own| own == kind)
    }

    /// The kinds of the other objects that it reads.
    pub fn reads(self) -> &'static [Type] {
        TABLE[self as usize].4
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_variants() {
        assert!(Enrichment::all().enumerate().all(|(at, enrichment)| enrichment as usize == at));
    }
}
