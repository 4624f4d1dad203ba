//! Reads what `helm template` has printed.

use std::sync::{Arc, LazyLock};

use orkestra_katalog::model::{ChartFiles, METADATA_KEYS};
use orkestra_template::to_text;
use regex::Regex;
use serde_json::Value;

use super::random::{self, Drawn};
use super::{ChartError, Output};
use crate::json;
use crate::object::drift::encode_string_data;
use crate::schema::TypeRef;

/// The annotation that makes an object a hook.
pub const HOOK: &str = "helm.sh/hook";

/// One object of a release. It is data: nothing in it is rendered again.
#[derive(Clone)]
pub(crate) struct ChartObject {
    pub type_ref: TypeRef,
    pub manifest: Value,
    /// The same object from a second run, if it differs.
    second: Option<Value>,
    /// Its texts that depend on a Secret's value, or on a random one that both runs now have.
    derived: Vec<String>,
}

impl ChartObject {
    pub fn name(&self) -> &str {
        json::text(&self.manifest, &["metadata", "name"])
    }

    /// Empty if the chart names none.
    pub fn namespace(&self) -> &str {
        json::text(&self.manifest, &["metadata", "namespace"])
    }

    fn annotation(&self, key: &str) -> &str {
        json::text(&self.manifest, &["metadata", "annotations", key]).trim()
    }

    /// When Helm would run it, if it is a hook.
    pub fn hook(&self) -> Option<&str> {
        Some(self.annotation(HOOK)).filter(|hook| !hook.is_empty())
    }

    /// Whether the chart wants it to outlive the release.
    pub fn is_kept(&self) -> bool {
        self.annotation("helm.sh/resource-policy").eq_ignore_ascii_case("keep")
    }

    pub fn has_random_values(&self) -> bool {
        self.second.is_some()
    }

    /// The object with the random values that `live` has.
    pub fn with_values_of(&self, live: &Value) -> Self {
        let mut copy = self.clone();
        if let Some(second) = &self.second {
            random::keep(&mut copy.manifest, second, live);
        }
        copy
    }

    /// The random values that these objects have as a whole, given each with its live form.
    pub fn drawn_in<'a>(objects: impl Iterator<Item = (&'a Self, &'a Value)>) -> Drawn {
        Drawn::find(
            objects.filter_map(|(object, live)| Some((&object.manifest, object.second.as_ref()?, live))),
        )
    }

    /// The object with the cluster's values wherever it prints one of `drawn`.
    pub fn with_drawn(&self, drawn: &Drawn, live: &Value) -> Result<Self, String> {
        let mut copy = self.clone();
        if let (Some(original), Some(second)) = (&self.second, &mut copy.second) {
            if drawn.mixes_certificates(&self.manifest, original, live) {
                return Err(format!(
                    "{self} needs a new certificate, and the key of the authority that the chart made earlier is gone; \
                     pause the CR, delete its objects that have certificates, and resume it, to have all made anew"
                ));
            }
            drawn.put_into(&mut copy.manifest, second);
            copy.derived.extend(json::texts_not_in(&copy.manifest, [original]));
        }
        Ok(copy)
    }

    /// The texts that people are not to see: those that depend on a Secret's value, and the random ones.
    pub fn secret_texts(&self) -> Vec<String> {
        let random = self.second.iter().flat_map(|second| json::texts_not_in(&self.manifest, [second]));
        self.derived.iter().cloned().chain(random).collect()
    }
}

impl std::fmt::Display for ChartObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [kind, name] = [&self.type_ref.kind, self.name()].map(|text| json::shorten(text, 100));
        write!(f, "{} {}", kind.escape_debug(), name.escape_debug())
    }
}

/// Whether a hook with this annotation runs only on `helm test`.
pub fn is_test_hook(hook: &str) -> bool {
    hook.split(',').all(|event| ["test", "test-success", "test-failure"].contains(&event.trim()))
}

/// The objects in Helm's output, without its tests.
pub(crate) fn objects_of(output: &str) -> Result<Vec<ChartObject>, String> {
    let documents = orkestra_katalog::parse_generated(output)
        .map_err(|line| format!("line {line} of its output is not valid YAML"))?;
    let mut objects = Vec::new();
    for mut document in documents {
        let is_list =
            json::text(&document, &["kind"]).ends_with("List") && document["metadata"]["name"].is_null();
        match document.get_mut("items").filter(|_| is_list).map(Value::take) {
            Some(Value::Array(items)) => objects.extend(items),
            Some(Value::Null) => {}
            _ => objects.push(document),
        }
    }
    objects.retain(|object| object.as_object().is_none_or(|keys| !keys.is_empty()));
    let mut objects = objects.into_iter().map(object_of).collect::<Result<Vec<_>, _>>()?;
    objects.retain(|object| !object.hook().is_some_and(is_test_hook));
    Ok(objects)
}

fn object_of(mut manifest: Value) -> Result<ChartObject, String> {
    let type_ref = TypeRef::new(json::text(&manifest, &["apiVersion"]), json::text(&manifest, &["kind"]));
    if type_ref.api_version.is_empty() || type_ref.kind.is_empty() {
        return Err("a document of its output lacks `apiVersion` or `kind`".into());
    }
    let metadata = json::map_at(&mut manifest, "metadata");
    metadata.retain(|key, value| METADATA_KEYS.contains(&key.as_str()) && !value.is_null());
    // Charts rarely quote these, and a CR may be named `123`.
    for key in ["name", "namespace"] {
        if let Some(value) = metadata.get_mut(key) {
            *value = to_text(value).into_owned().into();
        }
    }
    // A live Secret has only `data`, and random values are looked for at the same path.
    if type_ref == TypeRef::new("v1", "Secret") {
        encode_string_data(&mut manifest);
    }
    Ok(ChartObject { type_ref, manifest, second: None, derived: Vec::new() })
}

/// Notes in each object the texts that a run with stand-ins for the Secrets' values lacks.
pub(crate) fn note_derived(objects: &mut [ChartObject], with_stand_ins: &[ChartObject]) {
    for object in objects {
        let of_its_kind = with_stand_ins.iter().filter(|other| other.type_ref == object.type_ref);
        object.derived = json::texts_not_in(&object.manifest, of_its_kind.map(|other| &other.manifest));
    }
}

/// Notes in each object how a second run has rendered it, if there was one.
pub(crate) fn pair(objects: Vec<ChartObject>, second: Option<Vec<ChartObject>>) -> Output {
    let Some(mut second) = second else { return Ok(objects.into_iter().map(Arc::new).collect()) };
    let paired = |mut object: ChartObject| {
        let is_same =
            |other: &ChartObject| other.type_ref == object.type_ref && other.name() == object.name();
        match second.iter().position(is_same) {
            Some(at) => object.second = Some(second.remove(at).manifest).filter(|it| *it != object.manifest),
            // A hook is refused or skipped under any name.
            None if object.hook().is_some() => {}
            None => {
                let kind = json::shorten(&object.type_ref.kind, 100);
                return Err(format!(
                    "the name of a {kind} is random or has the time in it, so it is never the same"
                ));
            }
        }
        let is_salted = |second| random::has_salted_hash(&object.manifest, second);
        if object.hook().is_none() && object.second.as_ref().is_some_and(is_salted) {
            return Err(format!(
                "{object} has a hash from `htpasswd` or `bcrypt`, which could not both stay the same and follow its \
                 password; pass the hash itself in the values, or the name of a Secret that has it"
            ));
        }
        Ok(Arc::new(object))
    };
    objects.into_iter().map(paired).collect()
}

/// An error without what `helm` has said, which may quote a value in any encoding. Only the first position in the
/// chart's own `files` stays.
pub(crate) fn without_helms_words(error: &ChartError, files: &ChartFiles) -> String {
    static POSITION: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(templates/[\w./-]+)(:\d{1,6}\b)?").ok());
    let said = match error {
        ChartError::Refused(said) => said,
        ChartError::NotRun(why) => return why.clone(),
    };
    let mut found = POSITION.iter().flat_map(|position| position.captures_iter(said));
    let found = found.find(|found| files.0.keys().any(|file| file.ends_with(&found[1])));
    let at = found.map(|found| format!(" at {}", &found[0])).unwrap_or_default();
    format!("helm failed{at}; its message is withheld, because the values hold a Secret's")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_are_flattened_and_empty_documents_and_tests_are_left_out() {
        let objects = objects_of(
            "---\n# Source: a\n---\n{}\n---\napiVersion: v1\nkind: List\nitems:\n---\napiVersion: v1\nkind: List\nitems:
- {apiVersion: v1, kind: Secret, metadata: {name: 123, uid: a, labels: {a: b, a: c}}, stringData: {k: v}}
- {apiVersion: v1, kind: Pod, metadata: {name: t, annotations: {helm.sh/hook: test}}}",
        );
        let metadata = json!({"name": "123", "labels": {"a": "c"}});
        assert_eq!(
            Vec::from_iter(objects.unwrap().into_iter().map(|object| object.manifest)),
            [json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"k": "dg=="}})]
        );
    }

    #[test]
    fn errors_quote_nothing() {
        for output in ["a: b\nhunter2: [", "hunter2", "[hunter2]"] {
            assert!(objects_of(output).is_err_and(|error| !error.contains("hunter2")), "{output}");
        }
        let files = ChartFiles(Arc::new([("templates/a.yaml".to_owned(), Vec::new())].into()));
        let said = ChartError::Refused("templates/hunter2 at (c/templates/a.yaml:3:9): hunter2".into());
        let error = without_helms_words(&said, &files);
        assert!(
            error.starts_with("helm failed at templates/a.yaml:3;") && !error.contains("hunter2"),
            "{error}"
        );
    }
}
