//! Finds the children of kinds, or in namespaces, that the Katalog no longer names.

use std::collections::BTreeSet;
use std::sync::Arc;

use orkestra_katalog::shorthand::Shorthand;

use super::roster::id_of;
use super::{Roster, Standing};
use crate::object::inventory;
use crate::reconcile::Pass;
use crate::schema::Kind;
use crate::{ApiError, World};

impl<W: World> Pass<'_, W> {
    /// Adds such children to the roster, and returns the errors.
    pub(in crate::reconcile) async fn find_former_children(&mut self, roster: &mut Roster) -> Vec<Standing> {
        let current = &*self.steps.children.inventory;
        let predecessor = self.world.predecessor().map(|operator| &*operator.steps.children.inventory);
        let listed = [&*roster.inventory].into_iter().chain(predecessor).filter(|value| *value != current);
        let is_former = |item: &&str| inventory::items(current).all(|own| own != *item);
        let known: BTreeSet<_> =
            listed.flat_map(inventory::items).filter(is_former).map(str::to_owned).collect();
        // If the Katalog has replaced every kind, no child is left to tell of the old ones.
        let guessed = if roster.has_lost_every_child { &Shorthand::ALL[..] } else { &[] };
        let guessed = guessed.iter().map(|shorthand| shorthand.kind());
        let mut errors = Vec::new();
        for item in known.iter().map(String::as_str).chain(guessed.filter(is_former)) {
            match self.find_children_of(item, roster).await {
                Err(_) if !known.contains(item) => {}
                Err(ApiError { code: 403, .. }) if self.is_revision_approved() => {}
                Err(refusal) => {
                    let what = inventory::kind(item)
                        .map_or("children in other namespaces".to_owned(), |_| format!("any {item}"));
                    let message = format!("{what} that an earlier Katalog made cannot be pruned: {refusal}");
                    roster.unread.push(item.to_owned());
                    if refusal.code == 403 {
                        let how = self.operator.how_to_approve(self.kind);
                        self.skip(format!("{message}; to leave them, {how}"));
                    } else {
                        errors.push(Standing::Error(message));
                    }
                }
                Ok(()) => {}
            }
        }
        errors
    }

    async fn find_children_of(&mut self, item: &str, roster: &mut Roster) -> Result<(), ApiError> {
        let kinds: Vec<Arc<Kind>> = match inventory::kind(item) {
            Some(name) => self.world.kind(&name).await?.into_iter().collect(),
            None => roster.kinds.iter().flatten().filter(|kind| kind.namespaced).cloned().collect(),
        };
        for kind in kinds {
            for child in self.world.children_elsewhere(&kind).await? {
                let id = id_of(child.type_ref(), child.key());
                if self.is_own_child(&child) && !roster.names(&id) {
                    roster.former.insert(id.clone(), item.to_owned());
                    roster.owned.entry(id).or_insert(child);
                }
            }
        }
        Ok(())
    }

    /// Leaves in the label of kinds only what still leads to a child, or may.
    pub(super) fn trim_inventory(&self, roster: &mut Roster) {
        let current = &self.steps.children.inventory;
        let left =
            roster.former.iter().filter(|(id, _)| roster.owned.contains_key(*id)).map(|(_, item)| item);
        let left: Vec<_> = left.chain(&roster.unread).cloned().collect();
        roster.inventory = match left.is_empty() {
            true => current.clone(),
            false => inventory::join(inventory::items(current).map(str::to_owned).chain(left)).into(),
        };
    }
}
