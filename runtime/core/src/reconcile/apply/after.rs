//! Decides whether a declaration has to wait for those that it comes `after`. It does not wait for a declaration that cannot
//! become ready without it, because that wait would never end.

use orkestra_functions::readiness::{is_pending_claim, references};
use serde_json::Value;

use crate::analysis::ReadPaths;
use crate::object::drift;
use crate::operator::steps::Declaration;
use crate::reconcile::children::{ChildSet, ChildStatus, Target};
use crate::reconcile::context::Context;
use crate::reconcile::manifest;
use crate::shorthand::pod_labels_path;
use crate::{ObjectRef, json};

/// The label of the declaration that the declaration at `waiting` has to wait for. `statuses` is indexed by declaration.
pub(super) async fn awaited_declaration<'a>(
    ctx: &mut Context<'a>,
    children: &ChildSet,
    statuses: &[Vec<ChildStatus>],
    waiting: usize,
) -> Option<&'a str> {
    let declarations = &ctx.steps.children.declarations;
    for &other in &declarations[waiting].after {
        if !is_ready(&statuses[other]) && !is_circular(ctx, children, statuses, waiting, other).await {
            return Some(&declarations[other].label);
        }
    }
    None
}

/// Whether `awaited`, or a declaration that it waits for in turn, cannot become ready without `waiting`.
async fn is_circular(
    ctx: &mut Context<'_>,
    children: &ChildSet,
    statuses: &[Vec<ChildStatus>],
    waiting: usize,
    awaited: usize,
) -> bool {
    if mounts_pending_claim(ctx, children, waiting, awaited).await {
        return true;
    }
    let (mut open, mut seen) = (vec![awaited], Vec::new());
    while let Some(next) = open.pop() {
        if seen.contains(&next) || is_ready(&statuses[next]) {
            continue;
        }
        seen.push(next);
        if depends_on(ctx, children, next, waiting).await {
            return true;
        }
        if statuses[next].iter().any(ChildStatus::is_waiting) {
            open.extend(&ctx.steps.children.declarations[next].after);
        }
    }
    false
}

/// Whether a Pod of `waiting` mounts a pending claim of `awaited` that may be bound only for its first Pod.
async fn mounts_pending_claim(
    ctx: &mut Context<'_>,
    children: &ChildSet,
    waiting: usize,
    awaited: usize,
) -> bool {
    let may_need_a_pod = |target: &&Target| {
        children.live(target).map(|live| live.value()).is_some_and(|claim| {
            let class = json::text(&claim, &["spec", "storageClassName"]);
            is_pending_claim(&claim) && ctx.scope.binding_modes.get(class) != Some(&false)
        })
    };
    let is_claim = |target: &&Target| target.object_ref.kind.type_ref.kind == "PersistentVolumeClaim";
    let claims: Vec<_> = wanted(children, awaited).filter(is_claim).filter(may_need_a_pod).collect();
    !claims.is_empty()
        && (manifests(ctx, children, waiting).await.iter())
            .any(|(user, manifest)| claims.iter().any(|claim| requires(user, manifest, &claim.object_ref)))
}

/// Whether the children of `declaration` exist and refer to or select those of `other`, or its `readyWhen` reads them.
async fn depends_on(ctx: &mut Context<'_>, children: &ChildSet, declaration: usize, other: usize) -> bool {
    if wanted(children, declaration).all(|target| children.live(target).is_none()) {
        return false;
    }
    let declarations = &ctx.steps.children.declarations;
    let ready_reads = ReadPaths::new(ctx.operator)
        .conditions(&declarations[declaration].ready_when, declarations[declaration].import);
    if own_keys(&declarations[other], declarations).any(|key| ready_reads.touches("children", &[key])) {
        return true;
    }
    let reads_endpoints = ready_reads.paths.iter().flatten().any(|key| key.starts_with("endpoints"));
    let mut selectors = Vec::new();
    for (object_ref, mut manifest) in manifests(ctx, children, declaration).await {
        if wanted(children, other).any(|target| requires(&object_ref, &manifest, &target.object_ref)) {
            return true;
        }
        match object_ref.kind.type_ref.kind.as_str() {
            "Service" if reads_endpoints => selectors.push(manifest["spec"]["selector"].take()),
            "PodDisruptionBudget" if !declarations[declaration].ready_when.is_empty() => {
                selectors.push(json::get(&manifest, &["spec", "selector", "matchLabels"]).clone());
            }
            _ => {}
        }
    }
    !selectors.is_empty()
        && manifests(ctx, children, other).await.iter().any(|(object_ref, manifest)| {
            let labels = pod_labels_path(&object_ref.kind).map(|path| json::get(manifest, path));
            labels.is_some_and(|labels| selectors.iter().any(|selector| drift::has_entries(labels, selector)))
        })
}

/// What a declaration would write. Errors are reported when the declaration itself is applied.
async fn manifests(ctx: &mut Context<'_>, children: &ChildSet, index: usize) -> Vec<(ObjectRef, Value)> {
    let (declaration, mut all) = (&ctx.steps.children.declarations[index], Vec::new());
    for target in wanted(children, index) {
        // A Secret refers to nothing, and rendering it may generate a key pair.
        if !drift::is_secret(&target.object_ref.kind)
            && let Ok(child) = manifest::render(ctx, declaration, target).await
        {
            all.push((target.object_ref.clone(), child.manifest));
        }
    }
    all
}

fn is_ready(statuses: &[ChildStatus]) -> bool {
    statuses.iter().all(|status| *status == ChildStatus::Ready)
}

fn wanted(children: &ChildSet, declaration: usize) -> impl Iterator<Item = &Target> {
    children.declarations[declaration].targets.iter().filter(|target| target.wanted)
}

/// The keys of `.children` that stand for this declaration and no other.
fn own_keys<'e>(declaration: &'e Declaration, all: &[Declaration]) -> impl Iterator<Item = &'e String> {
    let is_only_one = all.iter().filter(|other| other.keys == declaration.keys).count() == 1;
    let of_kind = declaration.keys.iter().filter(move |_| is_only_one).flat_map(|(one, many)| [one, many]);
    declaration.id.iter().chain(of_kind)
}

/// Whether the manifest for `user` requires the object at `used`.
fn requires(user: &ObjectRef, manifest: &Value, used: &ObjectRef) -> bool {
    (used.namespace.is_empty() || used.namespace == user.namespace)
        && references::required(&manifest["spec"]).contains(&(&used.kind.type_ref.kind, &used.name))
}
