//! Works out which fields of each child must be cached, from what templates read under `.children`.

use std::sync::Arc;

use orkestra_core::operator::steps::ChildSteps;
use orkestra_core::{ChildKind, Reads, well_known};
use orkestra_template::Step;

use crate::expr::ContextRead;

/// Records what templates read of `.children`. It must run after everything else is compiled.
pub(in crate::operator) fn link_reads(
    children: &mut ChildSteps,
    kinds: &mut [ChildKind],
    reads: &Reads,
    context_reads: &[ContextRead],
) {
    children.reads = reads.at("children").cloned();
    let children_reads = children.reads.clone().unwrap_or_default();
    let mut slices = children_reads.at("endpointslice").cloned();
    if let Some(many) = children_reads.at("endpointslices") {
        slices.get_or_insert_default().merge(&many.under_any());
    }
    slices = slices.filter(|_| !children_reads.is_whole());
    for declaration in &children.declarations {
        // The paths that `readyWhen` reads of `.child` are not tracked, so the whole child is cached.
        let mut read = if declaration.ready_when.is_empty() { Reads::default() } else { Reads::whole() };
        declaration.child_reads.iter().for_each(|own| read.merge(own));
        if declaration.shared {
            read.merge(&Reads::of(&[
                &["metadata", "ownerReferences"],
                &["metadata", "annotations", well_known::OWNER],
            ]));
        }
        let singular = declaration
            .keys
            .iter()
            .map(|(one, _)| &**one)
            .chain(declaration.id.as_deref().filter(|_| !declaration.is_repeated()));
        let plural = declaration
            .keys
            .iter()
            .map(|(_, many)| &**many)
            .chain(declaration.id.as_deref().filter(|_| declaration.is_repeated()));
        let is_service =
            kinds.iter().enumerate().any(|(at, kind)| declaration.may_be(at) && kind.name.name == "Service");
        children.reads_endpoints |= is_service
            && context_reads.iter().any(|read| {
                singular.clone().any(|key| asks_for_endpoints(&read.path, key, 2))
                    || plural.clone().any(|key| asks_for_endpoints(&read.path, key, 3))
            });
        // Any use of a plural key, such as with `resourceExists`, depends on which children it contains.
        if let Some(by_declarations) = &mut children.read_by_declarations {
            for key in plural.clone().filter(|key| children_reads.at(key).is_some()) {
                by_declarations
                    .merge(&Reads::default().behind(&Step::Each).behind(&Step::Key(key.to_owned())));
            }
        }
        singular.filter_map(|key| children_reads.at(key)).for_each(|one| read.merge(one));
        plural.filter_map(|key| children_reads.at(key)).for_each(|many| read.merge(&many.under_any()));
        for (_, kind) in kinds.iter_mut().enumerate().filter(|(at, _)| declaration.may_be(*at)) {
            kind.read_by_templates.merge(&read);
        }
    }
    if children.reads_endpoints {
        slices.get_or_insert_default().merge(&Reads::of(&[&["endpoints"]]));
    }
    children.slice_reads = slices.map(Arc::new);
}

/// Whether a path leads through `.children.<key>`, and has `endpoints` at this depth.
fn asks_for_endpoints(path: &[Step], key: &str, depth: usize) -> bool {
    let is = |at: usize, wanted: &str| matches!(path.get(at), Some(Step::Key(key)) if key == wanted);
    is(0, "children") && is(1, key) && is(depth, "endpoints")
}
