//! What the stand-in knows of the cluster, and which annotation governs each object.

use std::collections::HashMap;
use std::fmt;

use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::Event;
use tracing::warn;

/// The annotation that makes the stand-in `fail` or `skip` an object.
pub const ANNOTATION: &str = "orkestra.orkspace.io/dev";
/// Longer than any real chain of owners; it ends a cycle.
const MAX_OWNERS: usize = 8;

/// The kinds that the stand-in watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Namespace,
    Pod,
    ReplicaSet,
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Namespace,
        Self::Pod,
        Self::ReplicaSet,
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::Job,
        Self::CronJob,
    ];

    /// Where the API server keeps this kind.
    pub fn resource(self) -> ApiResource {
        match self {
            Self::Namespace => ApiResource::erase::<core::Namespace>(&()),
            Self::Pod => ApiResource::erase::<core::Pod>(&()),
            Self::ReplicaSet => ApiResource::erase::<apps::ReplicaSet>(&()),
            Self::Deployment => ApiResource::erase::<apps::Deployment>(&()),
            Self::StatefulSet => ApiResource::erase::<apps::StatefulSet>(&()),
            Self::DaemonSet => ApiResource::erase::<apps::DaemonSet>(&()),
            Self::Job => ApiResource::erase::<batch::Job>(&()),
            Self::CronJob => ApiResource::erase::<batch::CronJob>(&()),
        }
    }

    fn named(api_version: &str, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| {
            let resource = kind.resource();
            resource.api_version == api_version && resource.kind == name
        })
    }
}

/// How an object is treated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Succeed,
    Fail,
    Skip,
}

impl Mode {
    fn parse(value: &str) -> Option<Self> {
        match value {
            "fail" => Some(Self::Fail),
            "skip" => Some(Self::Skip),
            _ => None,
        }
    }
}

/// A Pod or a workload.
pub struct Object {
    pub kind: Kind,
    pub body: DynamicObject,
    /// The annotation on the object itself.
    own: Option<String>,
    /// The annotation on its Pod template.
    template: Option<String>,
    /// The uid of its owner, if that is of a kind we watch.
    owner: Option<String>,
    /// The mode in which this version of it needs nothing more.
    reconciled: Option<Mode>,
}

impl Object {
    fn new(kind: Kind, mut body: DynamicObject) -> Self {
        body.metadata.managed_fields = None;
        let owner = body.owner_references().iter().find_map(|owner| {
            let kind = Kind::named(&owner.api_version, &owner.kind)?;
            (kind != Kind::Namespace).then(|| (kind, owner.uid.clone()))
        });
        // A Deployment copies its annotations to its ReplicaSets and never takes them back.
        let copied = kind == Kind::ReplicaSet && matches!(owner, Some((Kind::Deployment, _)));
        let template = &body.data["spec"]["template"]["metadata"]["annotations"][ANNOTATION];
        Self {
            kind,
            own: body.annotations().get(ANNOTATION).filter(|_| !copied).cloned(),
            template: template.as_str().map(String::from),
            owner: owner.map(|(_, uid)| uid),
            reconciled: None,
            body,
        }
    }

    fn unknown_value(&self) -> Option<&str> {
        let mut values = [&self.own, &self.template].into_iter().flatten();
        values.find(|value| Mode::parse(value).is_none()).map(String::as_str)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.body.namespace().unwrap_or_default();
        write!(f, "{:?} {namespace}/{}", self.kind, self.body.name_any())
    }
}

/// The watched objects.
#[derive(Default)]
pub struct Cluster {
    /// Whether the stand-in is turned off, by namespace.
    off: HashMap<String, bool>,
    /// By uid.
    objects: HashMap<String, Object>,
}

impl Cluster {
    /// Takes in one event from the watch on `kind`.
    pub fn observe(&mut self, kind: Kind, event: Event<DynamicObject>) {
        match (kind, event) {
            (Kind::Namespace, Event::Init) => self.off.clear(),
            (Kind::Namespace, Event::InitApply(body) | Event::Apply(body)) => {
                self.off.insert(body.name_any(), body.annotations().contains_key(ANNOTATION));
            }
            (Kind::Namespace, Event::Delete(body)) => drop(self.off.remove(&body.name_any())),
            (_, Event::Init) => self.objects.retain(|_, object| object.kind != kind),
            (_, Event::InitApply(body) | Event::Apply(body)) => self.insert(Object::new(kind, body)),
            (_, Event::Delete(body)) => drop(self.objects.remove(&body.uid().unwrap_or_default())),
            (_, Event::InitDone) => {}
        }
    }

    fn insert(&mut self, object: Object) {
        let uid = object.body.uid().unwrap_or_default();
        if let Some(value) = object.unknown_value()
            && self.objects.get(&uid).and_then(Object::unknown_value) != Some(value)
        {
            warn!("{object} is left alone: {ANNOTATION} is {value:?}, but must be fail or skip");
        }
        self.objects.insert(uid, object);
    }

    /// The objects that have changed, or whose mode has, since they were last reconciled.
    pub fn pending(&self) -> impl Iterator<Item = (&Object, Mode)> {
        self.objects.values().filter_map(|object| {
            let mode = self.mode(object)?;
            (object.reconciled != Some(mode)).then_some((object, mode))
        })
    }

    /// Notes that an object needs nothing more until it or its mode changes.
    pub fn mark_reconciled(&mut self, uid: &str, mode: Mode) {
        if let Some(object) = self.objects.get_mut(uid) {
            object.reconciled = Some(mode);
        }
    }

    /// The nearest annotation decides. `None` while the namespace or an owner is yet to be seen:
    /// watches run apart, and a Pod that has succeeded cannot be failed afterwards.
    fn mode(&self, object: &Object) -> Option<Mode> {
        if *self.off.get(object.body.metadata.namespace.as_ref()?)? {
            return Some(Mode::Skip);
        }
        let deleting = object.body.metadata.deletion_timestamp.is_some();
        let mut value = object.template.as_ref().or(object.own.as_ref());
        let mut current = object;
        for _ in 0..MAX_OWNERS {
            let (None, Some(uid)) = (value, &current.owner) else { break };
            current = match self.objects.get(uid) {
                Some(owner) => owner,
                None if deleting => break,
                None => return None,
            };
            value = current.own.as_ref();
        }
        Some(value.map_or(Mode::Succeed, |value| Mode::parse(value).unwrap_or(Mode::Skip)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Adds an object whose name and uid are its kind; an empty `value` is no annotation.
    fn add(cluster: &mut Cluster, kind: Kind, owner: Option<Kind>, value: &str) {
        let name = format!("{kind:?}");
        let mut meta = json!({"name": name, "uid": name, "namespace": "Namespace"});
        if !value.is_empty() {
            meta["annotations"] = json!({ANNOTATION: value});
        }
        if let Some(ApiResource { api_version, kind, .. }) = owner.map(Kind::resource) {
            meta["ownerReferences"] =
                json!([{"apiVersion": api_version, "kind": kind, "name": kind, "uid": kind}]);
        }
        cluster.observe(kind, Event::Apply(serde_json::from_value(json!({"metadata": meta})).unwrap()));
    }

    #[test]
    fn the_namespace_decides_and_then_the_nearest_annotation() {
        for (values @ [namespace, deployment, replica_set, pod], mode) in [
            (["", "", "", ""], Mode::Succeed),
            (["", "fail", "", ""], Mode::Fail),
            (["", "fail", "", "skip"], Mode::Skip),
            (["", "", "fail", ""], Mode::Succeed),
            (["", "", "", "typo"], Mode::Skip),
            (["skip", "", "", "fail"], Mode::Skip),
        ] {
            let mut cluster = Cluster::default();
            add(&mut cluster, Kind::Namespace, None, namespace);
            add(&mut cluster, Kind::Deployment, None, deployment);
            add(&mut cluster, Kind::ReplicaSet, Some(Kind::Deployment), replica_set);
            add(&mut cluster, Kind::Pod, Some(Kind::ReplicaSet), pod);
            assert_eq!(cluster.mode(&cluster.objects["Pod"]), Some(mode), "{values:?}");
        }
    }

    #[test]
    fn a_pod_waits_for_its_namespace_and_owner_and_wakes_when_its_mode_changes() {
        let mut cluster = Cluster::default();
        let due = |cluster: &Cluster| {
            cluster.pending().find(|(object, _)| object.kind == Kind::Pod).map(|(_, mode)| mode)
        };
        add(&mut cluster, Kind::Pod, Some(Kind::Job), "");
        assert_eq!(due(&cluster), None);
        add(&mut cluster, Kind::Namespace, None, "");
        assert_eq!(due(&cluster), None);
        add(&mut cluster, Kind::Job, None, "skip");
        assert_eq!(due(&cluster), Some(Mode::Skip));
        cluster.mark_reconciled("Pod", Mode::Skip);
        assert_eq!(due(&cluster), None);
        // Owners that own each other must not trap the search.
        add(&mut cluster, Kind::Job, Some(Kind::Pod), "");
        assert_eq!(due(&cluster), Some(Mode::Succeed));
    }
}
