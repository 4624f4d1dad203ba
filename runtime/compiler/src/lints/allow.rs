//! Applies `# orkestra:allow CODE` comments, and warns about those that have no effect.

use std::collections::{BTreeSet, HashMap};

use orkestra_katalog::{Code, Comment, Diagnostic, Sources, Span, comments_with, did_you_mean};

const MARK: &str = "orkestra:";

/// `several` says whether more than one Katalog is loaded.
pub(crate) fn apply_allow_comments(sources: &Sources, several: bool, diagnostics: &mut Vec<Diagnostic>) {
    let comments = comments_with(sources, MARK);
    if comments.is_empty() {
        return;
    }
    let mut spans = HashMap::<_, Vec<_>>::new();
    for (at, diagnostic) in diagnostics.iter().enumerate() {
        spans.entry(diagnostic.code).or_default().extend(diagnostic.span.map(|span| (span, at)));
    }
    spans.values_mut().for_each(|spans| spans.sort_unstable());
    // An error suppresses other findings, so a comment may be for a warning that is not reported now.
    let is_complete = !diagnostics.iter().any(Diagnostic::is_error);
    let mut allowed = vec![false; diagnostics.len()];
    let mut warnings = Vec::new();
    for comment in &comments {
        let Some(codes) = codes(comment) else { continue };
        if codes.is_empty() {
            let warning = Diagnostic::new(Code::Allow, comment.span, "this comment names no code");
            warnings
                .push(warning.with_help("write the code of a warning, as in `# orkestra:allow no-effect`"));
        }
        for (name, span) in codes {
            let code = Code::from_name(name);
            let Span { file, start, end } = comment.applies_to;
            let spans = code.and_then(|code| spans.get(&code)).map_or(&[][..], Vec::as_slice);
            let before = |offset| spans.partition_point(|(span, _)| (span.file, span.start) < (file, offset));
            let covered = &spans[before(start)..before(end)];
            covered.iter().for_each(|(_, at)| allowed[*at] = !diagnostics[*at].is_error());
            let warn =
                |message: String, help: &str| Diagnostic::new(Code::Allow, span, message).with_help(help);
            if covered.iter().any(|(_, at)| allowed[*at]) {
                continue;
            } else if !covered.is_empty() {
                warnings.push(warn(
                    format!("`{name}` is an error here, which cannot be allowed"),
                    "mend the error",
                ));
            } else if !allowable().any(|known| known == name) {
                let help = match did_you_mean(name, allowable()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "write the code in a warning's brackets; a reason goes after ` -- `".to_owned(),
                };
                warnings.push(warn(format!("no warning has the code `{name}`"), &help));
            // A file that needs this comment on its own must still be valid when it is loaded with its
            // producer.
            } else if is_complete && !(several && code == Some(Code::NoProducer)) {
                let help = "remove the comment, or move it to the line of the warning";
                warnings.push(warn(format!("there is no `{name}` warning to allow here"), help));
            }
        }
    }
    let mut allowed = allowed.into_iter();
    diagnostics.retain(|_| allowed.next() != Some(true));
    diagnostics.extend(warnings);
}

/// The names of the codes that a comment can allow, in alphabetical order.
fn allowable() -> impl Iterator<Item = &'static str> {
    let codes = Code::ALL.iter().filter(|code| code.can_warn() && **code != Code::Allow);
    codes.map(|code| code.name()).collect::<BTreeSet<_>>().into_iter()
}

/// The codes in a comment, with their positions. There are none if the comment only mentions the mark.
fn codes<'a>(comment: &Comment<'a>) -> Option<Vec<(&'a str, Span)>> {
    let rest = comment.text.trim_start_matches(['#', ' ', '\t']).strip_prefix(MARK)?;
    let rest = rest.trim_start().strip_prefix("allow")?;
    let mut start = comment.span.start + (comment.text.len() - rest.len()) as u32;
    let mut codes = Vec::new();
    for word in rest.split(" --").next()?.split([',', ' ', '\t']) {
        let end = start + word.len() as u32;
        codes.extend((!word.is_empty()).then_some((word, Span { start, end, ..comment.span })));
        start = end + 1;
    }
    Some(codes)
}
