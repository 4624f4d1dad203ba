//! Finds the objects that a simulation names as `Kind/name` or `Kind/namespace/name`.

use std::sync::Arc;

use orkestra_core::schema::Kind;
use orkestra_core::{KindName, ObjectRef, json};
use orkestra_katalog::{Span, Text, did_you_mean};
use serde_json::Value;

use super::Failure;
use super::runner::Runner;

/// A name, with its kind resolved.
pub struct Name<'a> {
    kind: Arc<Kind>,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl Name<'_> {
    pub fn matches(&self, target: &ObjectRef) -> bool {
        target.kind.type_ref == self.kind.type_ref && self.fits(target)
    }

    fn fits(&self, target: &ObjectRef) -> bool {
        self.namespace.is_none_or(|namespace| namespace == target.namespace)
            && matches(self.name, &target.name)
    }
}

/// Whether this is the name, or starts with what comes before a final `*`.
pub fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

/// A line of advice, if a candidate is close.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    did_you_mean(word, candidates).map(|meant| format!("help: did you mean `{meant}`?"))
}

impl Runner<'_> {
    /// The kinds of the operators' CRs and children.
    pub fn kinds(&self) -> Vec<Arc<Kind>> {
        let primaries = self.operators.iter().map(|operator| &operator.primary.kind);
        let children = self.operators.iter().flat_map(|one| &one.child_kinds).map(|kind| &kind.name);
        primaries.chain(children).map(|name| self.sandbox.kind(name)).collect()
    }

    /// A kind by its name or plural. An unknown one is an error, or it would always be absent.
    pub fn kind(&self, word: &str, span: Span) -> Result<Arc<Kind>, Failure> {
        let kinds = self.kinds();
        let words = |kind: &Kind| [kind.type_ref.kind.clone(), kind.plural.clone()];
        let own = kinds.iter().find(|kind| words(kind).iter().any(|own| own.eq_ignore_ascii_case(word)));
        let other = || self.sandbox.known_kind(&KindName { group: None, version: None, name: word.into() });
        own.cloned().or_else(other).ok_or_else(|| {
            let known: Vec<_> = kinds.iter().flat_map(|kind| words(kind)).collect();
            Failure::new(span, format!("there is no kind `{word}`"))
                .with(suggestion(word, known.iter().map(String::as_str)))
        })
    }

    pub fn name<'a>(&self, text: &'a Text) -> Result<Name<'a>, Failure> {
        let (kind, namespace, name) = match text.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, None, name),
            [kind, namespace, name] => (kind, Some(namespace), name),
            _ => {
                let help = "help: write `Kind/name` or `Kind/namespace/name`".to_owned();
                return Err(Failure::new(text.span, format!("`{text}` does not name an object")).with([help]));
            }
        };
        let kind = self.kind(kind, text.span)?;
        Ok(Name { namespace: namespace.filter(|_| kind.namespaced), kind, name })
    }

    pub fn objects(&self, kind: &Arc<Kind>) -> Vec<(ObjectRef, Value)> {
        self.named(&Name { kind: kind.clone(), namespace: None, name: "*" })
    }

    fn named(&self, name: &Name<'_>) -> Vec<(ObjectRef, Value)> {
        let kind = &name.kind;
        let target = |object: &Value| {
            let [namespace, name] = ["namespace", "name"].map(|key| json::text(object, &["metadata", key]));
            ObjectRef::new(kind, namespace, name)
        };
        self.sandbox
            .list(kind, Some(name.name).filter(|it| !it.ends_with('*')), |one| name.fits(&one.target))
            .into_iter()
            .map(|object| (target(&object), object))
            .collect()
    }

    /// The objects that have this name.
    pub fn all(&self, text: &Text) -> Result<Vec<(ObjectRef, Value)>, Failure> {
        Ok(self.named(&self.name(text)?))
    }

    /// The one object that has this name, or the newest that a `*` fits.
    pub fn one(&self, text: &Text) -> Result<(ObjectRef, Value), Failure> {
        let line = |(target, _): &(ObjectRef, Value)| {
            format!("there is {}/{}", target.kind.type_ref.kind, target.key())
        };
        let mut found = self.all(text)?;
        if !text.ends_with('*') && found.len() > 1 {
            return Err(
                Failure::new(text.span, format!("{text} fits several objects")).with(found.iter().map(line))
            );
        }
        let kind = self.name(text)?.kind;
        found.pop().ok_or_else(|| {
            Failure::new(text.span, format!("{text} does not exist"))
                .with(self.objects(&kind).iter().map(line))
        })
    }
}
