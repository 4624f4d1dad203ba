//! Adds the name that was probably meant to a finding.

use std::collections::HashSet;

use orkestra_katalog::Diagnostic;

/// Adds a "did you mean" if a candidate is close to `word`. Otherwise lists the candidates, if there are few.
pub(crate) fn suggest<'a>(
    diagnostic: Diagnostic,
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    const MAX_LISTED: usize = 12;
    let mut seen = HashSet::new();
    let candidates: Vec<_> = candidates.into_iter().filter(|candidate| seen.insert(*candidate)).collect();
    match orkestra_katalog::did_you_mean(word, candidates.iter().copied()) {
        Some(near) => diagnostic.with_help(format!("did you mean `{near}`?")),
        None if (1..=MAX_LISTED).contains(&candidates.len()) => {
            diagnostic.with_help(format!("there is only `{}`", candidates.join("`, `")))
        }
        None => diagnostic,
    }
}
