//! What to tell someone who calls a function that the Go project or Helm has, and we do not.

use orkestra_template::Library;

use crate::StandardLibrary;

const GATEWAY: &str = "getServeTarget getServeAlias getServeSource hasServeTarget hasServeAlias \
    hasServeSource isDirectApply";

/// Names from Sprig and Helm, and the call that does the same here.
pub(crate) const FROM_HELM: &[(&str, &str)] = &[
    ("abbrev", "truncate s n"),
    ("kebabcase", "camelToKebab s"),
    ("atoi", "toInt v"),
    ("add1", "add a 1"),
    ("addf", "add a b"),
    ("subf", "sub a b"),
    ("mulf", "mul a b"),
    ("divf", "div a b"),
    ("toRawJson mustToJson", "toJson v"),
    ("fromJsonArray fromYamlArray", "asList v"),
    ("mustMerge", "merge maps..."),
    ("mustMergeOverwrite", "mergeOverwrite maps..."),
    ("push", "append list values..."),
    ("tuple", "list values..."),
    ("kindOf kindIs typeIs", "typeOf v"),
    ("randBytes", "randomBase64 n"),
    ("date", "timeFormat t layout"),
    ("ago", "timeAgo t"),
];

/// Why there is no function of this name, or what to use instead. `None` if we have or do not know the name.
pub fn why_unsupported(name: &str) -> Option<String> {
    // Implementing a function is enough to end its mention here.
    if StandardLibrary.signature(name).is_some() {
        return None;
    }
    let among = |names: &str| names.split(' ').any(|known| known == name);
    let why = if among(GATEWAY) {
        "belongs to the gateway, which is not implemented; read the annotation with `getAnnotation`"
    } else if among("set unset") {
        "is Helm's, and no function changes a map here; write `$map = mergeOverwrite $map (dict key v)` \
         or `$map = omit $map key`"
    } else if among("tpl include") {
        "is Helm's; declare a function under `notes.functions` instead"
    } else {
        let (_, usage) = FROM_HELM.iter().find(|(names, _)| among(names))?;
        return Some(format!("`{name}` is Helm's; here, write `{usage}`"));
    };
    Some(format!("`{name}` {why}"))
}

/// What to write instead of the word that a template's error points at, if we know.
pub fn advice(source: &str, at: std::ops::Range<usize>) -> Option<String> {
    const ROOTS: [&str; 8] =
        ["metadata", "spec", "status", "children", "events", "cross", "external", "inputs"];
    let path = source.get(at.start..)?.split(|c: char| !(c.is_alphanumeric() || "._".contains(c))).next()?;
    let lacks_dot = path.split_once('.').is_some_and(|(root, _)| ROOTS.contains(&root));
    if lacks_dot { Some(format!("did you mean `.{path}`?")) } else { why_unsupported(source.get(at)?) }
}
