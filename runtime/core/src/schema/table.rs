//! The built-in kinds, read from `built_in.txt` as they are asked for.
//!
//! The table is generated from a real API server by the `schema_table` test of `orkestra-local`. Its lines are
//! `kind <apiVersion> <kind> <plural> <scope> <status> <type>`, preferred versions first, and
//! `type <name> <schema as JSON>`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use super::reader::Reader;
use super::{Kind, Schema, TypeRef};

const TABLE: &str = include_str!("built_in.txt");

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| lines("kind ").filter_map(Row::parse).collect());
static TYPES: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| lines("type ").filter_map(|line| line.split_once(' ')).collect());

/// A kind that Kubernetes serves by default and that can be watched.
pub fn built_in(type_ref: &TypeRef) -> Option<Arc<Kind>> {
    ROWS.iter()
        .find(|row| row.kind == type_ref.kind && row.api_version == type_ref.api_version)
        .map(Row::kind)
}

/// The built-in kind with this kind, singular or plural name, in any case, at its preferred version.
pub fn built_in_named(name: &str) -> Option<Arc<Kind>> {
    // The singular of a built-in kind is the kind in lower case.
    ROWS.iter()
        .find(|row| [row.kind, row.plural].iter().any(|own| own.eq_ignore_ascii_case(name)))
        .map(Row::kind)
}

/// The `apiVersion` and `kind` of every built-in kind.
pub fn built_in_types() -> impl Iterator<Item = (&'static str, &'static str)> {
    ROWS.iter().map(|row| (row.api_version, row.kind))
}

/// The schema of every object's `metadata`.
pub fn object_meta() -> Arc<Schema> {
    static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| schema("meta.v1.ObjectMeta"));
    Arc::clone(&SCHEMA)
}

fn lines(prefix: &'static str) -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter_map(move |line| line.strip_prefix(prefix))
}

fn schema(type_name: &str) -> Arc<Schema> {
    Reader::new(&|name| TYPES.get(name).copied(), object_meta).named(type_name, 0)
}

struct Row {
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
    namespaced: bool,
    has_status: bool,
    type_name: &'static str,
    built: OnceLock<Arc<Kind>>,
}

impl Row {
    fn parse(line: &'static str) -> Option<Self> {
        let mut words = line.split(' ');
        Some(Self {
            api_version: words.next()?,
            kind: words.next()?,
            plural: words.next()?,
            namespaced: words.next()? == "namespaced",
            has_status: words.next()? == "status",
            type_name: words.next()?,
            built: OnceLock::new(),
        })
    }

    fn kind(&self) -> Arc<Kind> {
        Arc::clone(self.built.get_or_init(|| {
            Arc::new(Kind {
                type_ref: TypeRef::new(self.api_version, self.kind),
                plural: self.plural.to_owned(),
                namespaced: self.namespaced,
                has_status: self.has_status,
                built_in: true,
                schema: schema(self.type_name),
            })
        }))
    }
}
