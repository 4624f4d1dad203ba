//! The notes that an entry's templates can call.

use orkestra_katalog::model::{Note, Sentinel};
use orkestra_template::{Library, Signature, Subject};

use crate::expr::{FIRST_SENTINEL, first_user_note};
use crate::notes::Builtin;

/// The built-in notes, the Katalog's own, and the sentinels that it declares.
#[derive(Default)]
pub(super) struct Notes<'a> {
    /// With the import that each came from.
    pub user: Vec<(&'a Note, Option<usize>)>,
    pub sentinels: Vec<(String, Sentinel)>,
}

impl Library for Notes<'_> {
    fn signature(&self, name: &str) -> Option<Signature> {
        let user = || {
            self.user.iter().position(|(note, _)| note.name.value == name).map(|at| first_user_note() + at)
        };
        let sentinel = || {
            let (_, sentinel) = self.sentinels.iter().find(|(known, _)| known == name)?;
            Some(FIRST_SENTINEL + *sentinel as usize)
        };
        match user().or_else(sentinel) {
            Some(id) => Some(Signature { id, min_args: 0, max_args: Some(0), subject: Subject::Whole }),
            None => Builtin.signature(name),
        }
    }

    fn names(&self) -> Vec<&str> {
        let user = self.user.iter().map(|(note, _)| note.name.as_str());
        user.chain(self.sentinels.iter().map(|(name, _)| name.as_str())).chain(Builtin.names()).collect()
    }
}
