//! Deletes the children that no entry wants any more.

use std::collections::HashSet;

use super::sync::is_running_job;
use super::{Roster, Standing};
use crate::pass::{Halt, Pass};
use crate::{Keep, World, Write};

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
            .filter(|(id, child)| {
                !claimed.contains(id) && child.custody.keep == Keep::WhileNamed && !child.terminating
            })
            .filter(|(_, child)| !is_running_job(child))
            .filter(|(id, child)| {
                roster.names(id) || !vague.iter().any(|(entry, _)| roster.may_come_from(child, entry))
            })
            .map(|(id, child)| (id.clone(), child.clone()))
            .collect();
        let mut errors = Vec::new();
        for (id, child) in unwanted {
            match self.delete(&child, Write::Delete(&child)).await {
                Ok(_) => roster.update(&id, None),
                Err(Halt::Failed(failure)) => errors.push(Standing::Error(failure.message)),
                Err(halt) => return Err(halt),
            }
        }
        Ok(errors)
    }
}
