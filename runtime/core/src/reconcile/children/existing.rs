//! Reads the objects that exist: the CR's children, other objects that have a target's name, and EndpointSlices.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use super::job_record::review_jobs;
use super::related;
use super::set::{ChildSet, Target, id_of};
use super::status::ChildStatus;
use crate::object::inventory;
use crate::operator::steps::Declaration;
use crate::reconcile::context::Context;
use crate::reconcile::memory::Memory;
use crate::schema::{self, TypeRef};
use crate::{LabelSelector, Lookup, Object, Pick, Reads, World};

/// What is read of an object that has a target's name and is not ours.
pub(crate) static EVERYTHING: LazyLock<Arc<Reads>> = LazyLock::new(|| Arc::new(Reads::whole()));

/// Reads the CR's children from the cache, and brings the record of its Jobs up to date. It evaluates no template.
pub(crate) fn read_existing(ctx: &mut Context<'_>, memory: &mut Memory) -> ChildSet {
    let mut owned = BTreeMap::new();
    let kinds = ctx.operator.child_kinds.iter().enumerate().map(|(at, child_kind)| {
        let cached = ctx.world.children(at).map_err(|error| ChildStatus::Error(error.message))?;
        let cached = cached.ok_or_else(|| {
            ChildStatus::Waiting(format!("{} is not installed in the cluster", child_kind.name))
        })?;
        let own = cached.objects.into_iter().filter(|child| is_own_child(ctx, child));
        owned.extend(own.map(|child| (id_of(child.type_ref(), child.key()), child)));
        Ok(cached.kind)
    });
    let kinds = kinds.collect();
    let mut inventory = ctx.steps.children.inventory.clone();
    for other in owned.values().filter_map(|child| child.ownership.kinds.as_ref()) {
        if *other != inventory {
            let items = inventory::items(&inventory).chain(inventory::items(other));
            inventory = inventory::join(items.map(str::to_owned)).into();
        }
    }
    let mut children = ChildSet { kinds, owned, inventory, ..ChildSet::default() };
    review_jobs(ctx, memory, &mut children);
    children
}

/// Whether this operator has created an object for this CR.
pub(crate) fn is_own_child(ctx: &Context<'_>, child: &Object) -> bool {
    child.belongs_to(&ctx.cr().uid) && child.ownership.operator.as_deref() == Some(&ctx.operator.label)
}

/// Reads the objects that have a target's name and are not ours: shared children, and those that an earlier
/// reconcile has found.
pub(crate) async fn read_unlabelled(ctx: &Context<'_>, memory: &Memory, children: &mut ChildSet) {
    let mut declared = ctx.steps.children.declarations.iter();
    for named in &mut children.declarations {
        let declaration = declared.next();
        for target in named.targets.iter().filter(|target| !children.owned.contains_key(&target.id)) {
            if declaration
                .is_some_and(|declaration| find_shared(ctx.world, declaration, target, &mut children.found))
            {
                continue;
            }
            if memory.extended().is_some_and(|extended| extended.unlabelled.contains(&target.id)) {
                match ctx.look_up(&target.object_ref, &EVERYTHING).await {
                    Ok(found) => children.found.extend(found.map(|found| (target.id.clone(), found))),
                    Err(error) => named.blocker = Some(ChildStatus::Error(error)),
                }
            }
        }
    }
}

/// Looks for a shared child among the children of all CRs, which needs no request and no watch of its own.
/// Returns whether it has added one to `found`.
pub(crate) fn find_shared(
    world: &dyn World,
    declaration: &Declaration,
    target: &Target,
    found: &mut HashMap<String, Arc<Object>>,
) -> bool {
    let child = (declaration.shared && target.wanted).then(|| world.child_of_another(&target.object_ref));
    child.flatten().map(|child| found.insert(target.id.clone(), child)).is_some()
}

/// Reads the EndpointSlices of each Service that has none in the set yet, if a template uses them.
pub(crate) async fn read_endpoint_slices(ctx: &Context<'_>, children: &mut ChildSet) -> Result<(), String> {
    let Some(reads) = &ctx.steps.children.slice_reads else { return Ok(()) };
    let Some(kind) = schema::built_in(&TypeRef::new("discovery.k8s.io/v1", "EndpointSlice")) else {
        return Ok(());
    };
    for (id, service) in children.owned.iter().chain(&children.found) {
        if *service.type_ref() != TypeRef::new("v1", "Service") || children.slices.contains_key(id) {
            continue;
        }
        let pick = Pick::Labels(LabelSelector::of("kubernetes.io/service-name", service.name()));
        let watch = related::watch_scope(ctx, "Service", &pick);
        let lookup = Lookup { watch, ..Lookup::new(&kind, service.namespace(), pick, reads) };
        let found = ctx.world.look_up(lookup).await.map_err(|error| error.message)?;
        children.slices.insert(id.clone(), found);
    }
    Ok(())
}
