//! The functions that an entry's templates can call.

use std::collections::HashMap;

use orkestra_core::expr::{FIRST_SENTINEL, RETURN, YIELD, first_user_function};
use orkestra_functions::StandardLibrary;
use orkestra_katalog::model::{Note, OperatorBox, Sentinel};
use orkestra_template::{Library, Signature, Subject};

/// The Katalog's own functions, those of the entry's Motifs, and the sentinels that it declares.
pub(crate) struct FunctionTable<'a> {
    /// The user's functions, each with the import that it came from.
    pub user: Vec<(&'a Note, Option<usize>)>,
    pub has_imports: bool,
    /// A Motif that is imported twice has each of its functions twice.
    pub by_name: HashMap<&'a str, Vec<usize>>,
    sentinels: Vec<(String, Sentinel)>,
}

/// What a template of the entry, or of one of its imports, can call.
pub(crate) struct VisibleFunctions<'a> {
    functions: &'a FunctionTable<'a>,
    import: Option<usize>,
    in_function: bool,
}

impl<'a> FunctionTable<'a> {
    pub fn new(own: &'a [Note], operator: &'a OperatorBox) -> Self {
        let imports = operator.reconcile.imports.iter().enumerate();
        let imported =
            imports.flat_map(|(at, import)| import.notes.iter().map(move |function| (function, Some(at))));
        let user: Vec<_> = own.iter().map(|function| (function, None)).chain(imported).collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, (function, _)) in user.iter().enumerate() {
            by_name.entry(function.name.as_str()).or_default().push(at);
        }
        let sentinels = operator.pre_reconcile.sentinels.iter();
        let has_imports = !operator.reconcile.imports.is_empty();
        Self { user, has_imports, by_name, sentinels: sentinels.map(|one| (one.name(), one.value)).collect() }
    }

    pub fn seen_from(&self, import: Option<usize>, in_function: bool) -> VisibleFunctions<'_> {
        VisibleFunctions { functions: self, import, in_function }
    }
}

impl Library for VisibleFunctions<'_> {
    fn signature(&self, name: &str) -> Option<Signature> {
        let user = || {
            let named = self.functions.by_name.get(name)?;
            let nearest =
                named.iter().find(|at| self.functions.user[**at].1 == self.import).or(named.first())?;
            Some((first_user_function() + nearest, self.functions.user[*nearest].0.params.len()))
        };
        let sentinel = || {
            let (_, sentinel) = self.functions.sentinels.iter().find(|(known, _)| known == name)?;
            Some((FIRST_SENTINEL + *sentinel as usize, 0))
        };
        let result_keyword = || match name {
            "return" if self.in_function => Some((RETURN, 1)),
            "yield" if self.in_function => Some((YIELD, 1)),
            _ => None,
        };
        match user().or_else(sentinel).or_else(result_keyword) {
            Some((id, count)) => {
                Some(Signature { id, min_args: count, max_args: Some(count), subject: Subject::Whole })
            }
            None => StandardLibrary.signature(name),
        }
    }

    fn names(&self) -> Vec<&str> {
        let user = self.functions.user.iter().map(|(function, _)| function.name.as_str());
        let sentinels = self.functions.sentinels.iter().map(|(name, _)| name.as_str());
        user.chain(sentinels).chain(StandardLibrary.names()).collect()
    }
}
