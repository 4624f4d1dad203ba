//! Reads the objects that Kubernetes makes or keeps for a child: its Pods, its Warnings and others.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::analysis::WatchNamespaces;
use crate::reconcile::context::Context;
use crate::schema::{self, TypeRef};
use crate::{ApiError, LabelSelector, Lookup, Pick, Reads, WatchScope, WatchedObjects, json};

static POD_READS: LazyLock<Arc<Reads>> = LazyLock::new(|| {
    let mut reads = Reads::of(&[
        &["metadata", "ownerReferences"],
        &["metadata", "deletionTimestamp"],
        &["spec", "nodeName"],
        &["status", "phase"],
        &["status", "podIP"],
        &["status", "reason"],
        &["status", "message"],
    ]);
    for key in ["type", "status", "reason", "message"] {
        reads.merge(&Reads::of(&[&["status", "conditions", "*", key]]));
    }
    for list in ["containerStatuses", "initContainerStatuses"] {
        for key in ["name", "image", "ready", "restartCount", "state", "lastState"] {
            reads.merge(&Reads::of(&[&["status", list, "*", key]]));
        }
    }
    Arc::new(reads)
});

static WARNING_READS: LazyLock<Arc<Reads>> = LazyLock::new(|| {
    let keys = ["reason", "note", "series", "eventTime", "deprecatedCount", "deprecatedLastTimestamp"];
    Arc::new(Reads::of(&keys.each_ref().map(std::slice::from_ref)))
});

/// Reads objects of a built-in kind in the namespace of `child`, unless another is given.
pub(super) async fn read(
    ctx: &Context<'_>,
    child: &Value,
    ((api_version, kind), namespace): ((&str, &str), Option<&str>),
    pick: Pick,
    reads: &Arc<Reads>,
) -> Result<Vec<Value>, ApiError> {
    let kind = schema::built_in(&TypeRef::new(api_version, kind))
        .ok_or_else(|| ApiError::new(format!("this build does not know {kind}")))?;
    let namespace = namespace.unwrap_or_else(|| json::text(child, &["metadata", "namespace"]));
    let watch = watch_scope(ctx, json::text(child, &["kind"]), &pick);
    let lookup = Lookup::new(&kind, if kind.namespaced { namespace } else { "" }, pick, reads);
    let found = ctx.world.look_up(Lookup { watch, ..lookup }).await?;
    Ok(found.iter().map(|object| object.value()).collect())
}

/// The operator may read what relates to a child wherever it watches the child's kind.
pub(super) fn watch_scope(ctx: &Context<'_>, child_kind: &str, pick: &Pick) -> WatchScope {
    let scope = WatchNamespaces::new(ctx.operator, &[], ctx.kind.namespaced);
    let mut child_kinds = ctx.operator.child_kinds.iter().filter(|own| child_kind == own.name.name);
    let objects = match pick {
        Pick::WarningsAbout(_) => WatchedObjects::Picked,
        _ => WatchedObjects::PickedWhileFew(LabelSelector::default()),
    };
    WatchScope { objects, all_namespaces: child_kinds.any(|own| scope.children(own) == [""]) }
}

/// The selector of a workload or a Service, unless it has none.
pub(super) fn selector_of(child: &Value) -> Option<Pick> {
    let selector = LabelSelector::parse(&child["spec"]["selector"]).ok();
    selector.filter(|selector| *selector != LabelSelector::default()).map(Pick::Labels)
}

/// The Pods of a workload, or those that a Service selects. A Pod stands for itself.
pub(super) async fn pods(ctx: &Context<'_>, child: &Value) -> Result<Vec<Value>, ApiError> {
    let name = json::text(child, &["metadata", "name"]);
    let pick = if child["kind"] == "Pod" { Some(Pick::Name(name.to_owned())) } else { selector_of(child) };
    let Some(pick) = pick else { return Ok(Vec::new()) };
    let mut pods = read(ctx, child, (("v1", "Pod"), None), pick, &POD_READS).await?;
    // Selectors may overlap. A Deployment names its ReplicaSets after itself and a hash.
    pods.retain(|pod| match json::text(child, &["kind"]) {
        "Pod" | "Service" => true,
        "Deployment" => controller_of(pod).is_some_and(|owner| {
            let prefix = json::text(owner, &["name"]).rsplit_once('-').map(|(prefix, _)| prefix);
            owner["kind"] == "ReplicaSet" && prefix == Some(name)
        }),
        _ => is_controlled_by(pod, child),
    });
    Ok(pods)
}

/// The Warnings about a child or one of its Pods, oldest first.
pub(super) async fn warnings(
    ctx: &Context<'_>,
    child: &Value,
    about: &Value,
) -> Result<Vec<Value>, ApiError> {
    let pick = Pick::WarningsAbout(json::text(about, &["metadata", "uid"]).to_owned());
    let mut events = read(ctx, child, (("events.k8s.io/v1", "Event"), None), pick, &WARNING_READS).await?;
    events.sort_by_key(|event| json::text(event, &["metadata", "resourceVersion"]).parse::<u64>().ok());
    Ok(events)
}

pub(super) fn controller_of(object: &Value) -> Option<&Value> {
    json::items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)
}

/// Compares names, so that a simulation need not know a uid.
pub(super) fn is_controlled_by(object: &Value, owner: &Value) -> bool {
    controller_of(object)
        .is_some_and(|it| it["kind"] == owner["kind"] && it["name"] == owner["metadata"]["name"])
}
