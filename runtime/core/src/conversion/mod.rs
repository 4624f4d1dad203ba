//! Converts CRs between the versions of their kind, and loses nothing on the way.
//!
//! Each step converts the CR, converts the result back, and keeps the difference in an annotation. Whenever a CR
//! returns to a version, that difference is restored, except where someone has changed the field meanwhile.

mod list_items;
mod managed_fields;
mod path;
mod remainder;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::path::{Path, Rename};
use self::remainder::Remainder;
use crate::expr::Definitions;
use crate::schema::{Kind, TypeRef, validation};
use crate::{json, well_known};

/// The API server's limit for all annotations of an object.
const ANNOTATIONS_LIMIT: usize = 256 << 10;
const ERROR: [&str; 3] = ["metadata", "annotations", well_known::CONVERSION_ERROR];
const UNCONVERTED: [&str; 3] = ["metadata", "annotations", well_known::UNCONVERTED];

/// The conversions of one CRD.
#[derive(Debug)]
pub struct Conversion {
    /// By name.
    pub versions: BTreeMap<String, Version>,
    /// One for each direction.
    pub paths: Vec<Path>,
    pub definitions: Definitions,
    /// Whether the runtime keeps its address and CA in the CRD.
    pub updates_crd: bool,
}

/// One version of a kind.
#[derive(Debug)]
pub struct Version {
    pub kind: Arc<Kind>,
    /// Its `openAPIV3Schema`.
    pub declared: Value,
}

impl Conversion {
    /// The CR in another version.
    ///
    /// One failed conversion fails every list of the kind. So a field that cannot be converted is only left out,
    /// and an annotation says why. It is an error only if data would be lost.
    pub fn convert(&self, cr: &Value, to: &str) -> Result<Value, String> {
        let written = TypeRef::new(json::text(cr, &["apiVersion"]), json::text(cr, &["kind"]));
        let from = written.version();
        let route = self.route(from, to).ok_or_else(|| format!("no path converts {from} to {to}"))?;
        if route.is_empty() {
            return Ok(cr.clone());
        }
        let (mut cr, mut errors) = (cr.clone(), Vec::new());
        let earlier_error = json::remove(&mut cr, &ERROR);
        let stored = json::remove(&mut cr, &UNCONVERTED);
        // The CR's author can write the annotation, so one that is not ours to read counts as absent.
        let mut remainders: BTreeMap<String, Remainder> =
            stored.and_then(|text| serde_json::from_str(text.as_str()?).ok()).unwrap_or_default();
        for path in route {
            cr = self.step(path, &cr, &mut remainders, &mut errors);
        }
        if errors.is_empty() && remainders.values().any(|remainder| remainder.failed) {
            errors.extend(earlier_error.as_ref().and_then(Value::as_str).map(str::to_owned));
        }
        if !remainders.is_empty() {
            *json::slot(&mut cr, &UNCONVERTED) =
                serde_json::to_string(&remainders).unwrap_or_default().into();
        }
        if !errors.is_empty() {
            *json::slot(&mut cr, &ERROR) = json::shorten(&errors.join("; "), 1024).into();
        }
        let annotations = json::entries(&cr["metadata"]["annotations"]);
        match annotations.map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum() {
            0 => drop(json::remove(&mut cr, &UNCONVERTED[..2])),
            1..=ANNOTATIONS_LIMIT => {}
            _ => return Err(format!("the fields that {to} lacks do not fit into the CR's annotations")),
        }
        Ok(cr)
    }

    fn step(
        &self,
        path: &Path,
        cr: &Value,
        remainders: &mut BTreeMap<String, Remainder>,
        errors: &mut Vec<String>,
    ) -> Value {
        let target = &self.versions[&path.to];
        let (mut converted, mut failures) = path.apply(cr, target, &self.definitions);
        let had_failed = remainders.get(&path.to).is_some_and(|remainder| remainder.failed);
        if let Some(remainder) = remainders.remove(&path.to) {
            let violations = |cr: &Value| validation::violations(&target.declared, "", &content(cr), None);
            let unrestored = violations(&converted);
            let mut restored = content(&converted);
            remainder.restore(
                &mut restored,
                &target.declared,
                &path.maps_made(&self.versions[&path.from].declared),
            );
            json::map(&mut converted).retain(|key, _| is_identity(key));
            json::map(&mut converted).append(json::map(&mut content(&restored)));
            target.kind.schema.prune(&mut converted);
            // The server has checked the CR only in the version that was written, and not its annotation.
            let forged = violations(&converted).into_iter().filter(|one| !unrestored.contains(one));
            errors.extend(forged.map(|violation| format!("{} has {violation}", well_known::UNCONVERTED)));
            // What has been restored did not need converting.
            failures
                .retain(|one| json::get(&converted, &one.0).is_null() && !remainder.expected.contains(one));
        }
        let failed = !failures.is_empty();
        errors.extend(
            failures.into_iter().map(|(field, why)| format!("{} of {}: {why}", field.join("."), path.to)),
        );
        let back = self.path(&path.to, &path.from).zip(self.versions.get(&path.from));
        let back = back.map(|(reverse, source)| reverse.apply(&converted, source, &self.definitions));
        let (back, mut expected) = back.unwrap_or_default();
        // A bad value that has just been restored must fail again on its next way there.
        expected.retain(|_| !had_failed);
        remainders.remove(&path.from);
        let fields = remainder::between(&content(&back), &content(cr));
        if !(fields.is_empty() && expected.is_empty()) {
            remainders.insert(path.from.clone(), Remainder { fields, failed, expected });
        }
        converted
    }

    pub fn path(&self, from: &str, to: &str) -> Option<&Path> {
        self.paths.iter().find(|path| path.from == from && path.to == to)
    }

    /// The shortest chain of paths. The way back takes the same versions, so that it finds what was left at each.
    pub fn route(&self, from: &str, to: &str) -> Option<Vec<&Path>> {
        let (mut queue, mut seen) = (VecDeque::from([vec![from.min(to)]]), vec![from.min(to)]);
        while let Some(mut names) = queue.pop_front() {
            let last = *names.last()?;
            if last == from.max(to) {
                if from > to {
                    names.reverse();
                }
                return names.windows(2).map(|pair| self.path(pair[0], pair[1])).collect();
            }
            for path in self.paths.iter().filter(|path| path.from == last) {
                if !seen.contains(&path.to.as_str()) {
                    seen.push(&path.to);
                    queue.push_back([&names[..], &[&path.to]].concat());
                }
            }
        }
        None
    }
}

fn is_identity(key: &str) -> bool {
    matches!(key, "apiVersion" | "kind" | "metadata")
}

/// The parts of a CR that its version decides.
fn content(cr: &Value) -> Value {
    let parts = json::entries(cr).filter(|(key, _)| !is_identity(key));
    Map::from_iter(parts.map(|(key, part)| (key.clone(), part.clone()))).into()
}
