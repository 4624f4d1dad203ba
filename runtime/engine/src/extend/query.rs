//! Which objects a cache holds, and how much of each.

use orkestra_core::schema::TypeRef;
use orkestra_core::{Object, Reads};
use serde_json::Value;

#[derive(Clone)]
pub struct Query {
    pub type_ref: TypeRef,
    pub labels: String,
    pub fields: String,
    pub reads: Reads,
    /// The first path given to `reading` that is not valid.
    pub malformed: Option<String>,
}

impl Query {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self {
            type_ref: TypeRef::new(api_version, kind),
            labels: String::new(),
            fields: String::new(),
            reads: Reads::whole(),
            malformed: None,
        }
    }

    pub fn reading(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let (mut reads, mut malformed) = (Reads::identity(), None);
        for path in paths {
            match Reads::dotted(path.as_ref()) {
                Some(more) => reads.merge(&more),
                None => malformed = malformed.or_else(|| Some(path.as_ref().to_owned())),
            }
        }
        Self { reads, malformed, ..self }
    }

    pub fn problem(&self) -> Option<String> {
        let (kind, path) = (&self.type_ref, self.malformed.as_ref()?);
        Some(format!(
            "the cache of {kind} reads `{path}`, which is not a path of keys with dots between them\n\
             help: write it as in `spec.containers.*.image`"
        ))
    }

    /// The fields of an object that this cache reads. The informer may store more, for another listener.
    pub fn view(&self, object: &Object) -> Value {
        if self.reads.is_whole() { object.value() } else { self.reads.project(&object.value()) }
    }

    /// Whether two versions of one object differ in what is read.
    pub fn differs(&self, old: &Object, new: &Object) -> bool {
        // `Object::differs` always reports the start of a deletion. Here that counts only if the cache reads
        // it.
        old.differs(new, &self.reads)
            && (old.terminating == new.terminating || self.view(old) != self.view(new))
    }
}
