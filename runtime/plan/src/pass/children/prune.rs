//! Deletes the children that no entry wants any more, or lets go of those that stay.

use std::collections::HashSet;
use std::sync::Arc;

use super::ownership::with_child;
use super::sync::is_running_job;
use super::{Roster, Standing};
use crate::object::Share;
use crate::pass::{Halt, Pass, Verb};
use crate::{Keep, Object, Place, World, Write};

impl<W: World> Pass<'_, W> {
    /// Returns the errors, each of which costs only its own child.
    pub(super) async fn prune(&mut self, roster: &mut Roster) -> Result<Vec<Standing>, Halt> {
        if let Some(why) = roster.blindness() {
            return Ok(vec![Standing::Error(why.clone())]);
        }
        let targets = roster.entries.iter().flat_map(|named| &named.targets);
        let claimed: HashSet<_> =
            targets.filter(|target| target.wanted || !target.managed).map(|target| &target.id).collect();
        let vague: Vec<_> =
            self.steps.family.entries.iter().zip(&roster.entries).filter(|(_, named)| named.vague).collect();
        let unwanted: Vec<_> = (roster.owned.iter())
            .filter(|(id, child)| !claimed.contains(id) && !child.terminating)
            .filter(|(id, child)| {
                roster.names(id) || !vague.iter().any(|(entry, _)| roster.may_come_from(child, entry))
            })
            .map(|(id, child)| (id.clone(), child.clone()))
            .collect();
        let mut errors = Vec::new();
        for (id, child) in unwanted {
            match self.dismiss(&id, child, roster).await {
                Ok(left) => roster.update(&id, left),
                Err(Halt::Failed(failure)) => errors.push(Standing::Error(failure.message)),
                Err(halt) => return Err(halt),
            }
        }
        Ok(errors)
    }

    /// Deals with one unwanted child, and returns it if it stays.
    async fn dismiss(
        &mut self,
        id: &str,
        mut child: Arc<Object>,
        roster: &Roster,
    ) -> Result<Option<Arc<Object>>, Halt> {
        let (place, mut keep) = (Place::of(&child), child.custody.keep);
        let judge = self.steps.family.entries.iter().find(|entry| {
            entry.judges_leftovers
                && child.custody.entry.as_deref() == Some(&entry.label)
                && roster.may_come_from(&child, entry)
        });
        // One that is still named has had its entry's say in this pass.
        if let Some(entry) = judge.filter(|_| !roster.names(id)) {
            keep = self.keep(entry, &place, &with_child(entry, &Vec::new(), Some(&child)))?;
        }
        if keep == Keep::WhileNamed && !is_running_job(&child) {
            return self.delete(&child, Write::Delete(&child)).await.map(|_| None);
        }
        if keep != child.custody.keep {
            child = self.change_keep(&place, keep).await?.ok_or(Halt::Stale)?;
            self.note_change(Verb::Updated, &place);
        }
        if child.custody.share == Some(Share::Held) { self.release(&child).await } else { Ok(Some(child)) }
    }
}
