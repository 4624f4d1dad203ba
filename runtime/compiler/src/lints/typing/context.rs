//! The types of what is in the context: the CR, and what the runtime puts beside it.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::events::Observed;
use orkestra_core::operator::Enrichment;
use orkestra_core::operator::steps::DeclarationKind;
use orkestra_core::schema::{self, Kind, Schema, Shape, TypeRef};
use orkestra_core::{KindName, Operator};

use super::ty::{Ty, object, plain};
use crate::resolve::KnownKinds;

/// The owner of the fields of `.events.<name>`.
pub(super) const EVENT: &str = "an Event";

pub(super) struct Context<'a> {
    pub cr: Ty,
    /// Whether `emit.status.fields` is all that writes the CR's status.
    pub declares_status: bool,
    known_kinds: &'a KnownKinds,
    named: HashMap<(&'static str, &'a str), Named>,
}

/// What a name under `.children`, `.cross`, `.events` or `.external` stands for.
#[derive(PartialEq)]
enum Named {
    Child(Option<KindName>),
    Children(Option<KindName>),
    Cross(Option<KindName>),
    CrossList(Option<KindName>),
    Event,
    Call,
    /// The name is declared with more than one type.
    Mixed,
}

impl<'a> Context<'a> {
    pub fn new(kind: Option<&Kind>, operator: &'a Operator, known_kinds: &'a KnownKinds) -> Self {
        let steps = &operator.steps;
        let mut named = HashMap::new();
        let mut declare = |root: &'static str, name: &'a str, meaning: Named| {
            let is_mixed = named.get(&(root, name)).is_some_and(|earlier| *earlier != meaning);
            named.insert((root, name), if is_mixed { Named::Mixed } else { meaning });
        };
        for entry in &steps.children.declarations {
            let kind = match entry.kind {
                DeclarationKind::Fixed(at) => Some(operator.child_kinds[at].name.clone()),
                DeclarationKind::Templated { .. } => None,
            };
            if let Some((one, many)) = &entry.keys {
                declare("children", one, Named::Child(kind.clone()));
                declare("children", many, Named::Children(kind.clone()));
            }
            if let Some(id) = &entry.id {
                let meaning = if entry.is_repeated() { Named::Children(kind) } else { Named::Child(kind) };
                declare("children", id, meaning);
            }
        }
        let slice = KindName::from(&TypeRef::new("discovery.k8s.io/v1", "EndpointSlice"));
        declare("children", "endpointslice", Named::Child(Some(slice.clone())));
        declare("children", "endpointslices", Named::Children(Some(slice)));
        for cross in &steps.cross {
            let meaning = if cross.is_list { Named::CrossList } else { Named::Cross };
            declare("cross", &cross.alias, meaning(cross.kind.clone()));
        }
        for subscription in &operator.subscriptions {
            declare("events", &subscription.name, Named::Event);
        }
        for call in steps.all_calls() {
            declare("external", &call.name, if call.for_each.is_some() { Named::Mixed } else { Named::Call });
        }

        let (mut schema, owner) = whole(kind);
        for normalization in &steps.normalize {
            *slot(&mut schema, "spec", &normalization.path) = plain(Shape::Any);
        }
        // A reconcile sees the fields that it has computed, even those that are not stored.
        for field in &steps.emit.fields {
            slot(&mut schema, "status", &field.path);
        }
        slot(&mut schema, "status", &["lastError".to_owned()]);
        // If no status is stored, the status that a reconciler returns for `emit` to read can have any
        // fields.
        if steps.reconciler.is_some() && kind.is_some_and(|kind| !steps.emit.writes_status(kind)) {
            *slot(&mut schema, "status", &[]) = plain(Shape::Any);
        }
        let declares_status = steps.reconciler.is_none() && !steps.emit.fields.is_empty();
        Self { cr: Ty::new(schema, String::new(), owner.into()), declares_status, known_kinds, named }
    }

    /// The type of `.<root>.<name>`.
    pub fn named(&self, root: &'static str, name: &str) -> Ty {
        let ty = match self.named.get(&(root, name)) {
            None | Some(Named::Mixed) => Ty::Unknown,
            Some(Named::Child(kind)) => self.child(kind.as_ref()),
            Some(Named::Children(kind)) => match self.child(kind.as_ref()) {
                Ty::Known(child) => {
                    let by_name = Shape::Object { fields: Default::default(), others: Some(child.schema) };
                    Ty::new(plain(by_name), String::new(), child.owner)
                }
                _ => Ty::Unknown,
            },
            Some(Named::Cross(kind)) => self.cross(kind.as_ref()),
            Some(Named::CrossList(kind)) => self.cross_list(kind.as_ref()),
            Some(Named::Event) => event(),
            Some(Named::Call) => call(),
        };
        ty.shown_as(&format!(".{root}.{name}"))
    }

    /// The type of `.request`.
    pub fn request(&self) -> Ty {
        let (text, any) = (plain(Shape::String), plain(Shape::Any));
        let user = [
            ("username", text.clone()),
            ("uid", text.clone()),
            ("groups", plain(Shape::List(text.clone()))),
            ("extra", any.clone()),
        ];
        let fields = [
            (
                "operation",
                Arc::new(Schema { one_of: vec!["CREATE".into(), "UPDATE".into()], ..Shape::String.into() }),
            ),
            ("userInfo", plain(object(user, false))),
            ("oldObject", self.cr.known().map_or(any, |cr| cr.schema.clone())),
            ("dryRun", plain(Shape::Boolean)),
        ];
        Ty::new(plain(object(fields, false)), ".request".into(), "a request".into())
    }

    pub fn child(&self, kind: Option<&KindName>) -> Ty {
        let is_service = kind.is_some_and(|kind| kind.name == "Service");
        // A read of a key that `enrich` lacks has a warning of its own.
        let keys = Enrichment::all().map(Enrichment::key).chain(is_service.then_some("endpoints"));
        let added = keys.map(|key| (key, plain(Shape::Any))).chain([("_placeholder", plain(Shape::Boolean))]);
        self.object(kind, added, &["status"])
    }

    fn cross(&self, kind: Option<&KindName>) -> Ty {
        let texts = plain(Shape::Object { fields: Default::default(), others: Some(plain(Shape::String)) });
        let added = [
            ("found", plain(Shape::Boolean)),
            ("name", plain(Shape::String)),
            ("namespace", plain(Shape::String)),
            ("labels", texts.clone()),
            ("annotations", texts),
        ];
        self.object(kind, added, &["spec", "status"])
    }

    fn cross_list(&self, kind: Option<&KindName>) -> Ty {
        let Ty::Known(item) = self.cross(kind) else { return Ty::Unknown };
        let fields = [("found", plain(Shape::Boolean)), ("items", plain(Shape::List(item.schema)))];
        Ty::new(plain(object(fields, false)), String::new(), item.owner)
    }

    /// An object of a kind, with the `added` keys of the runtime. The `maps` exist even if its schema lacks
    /// them.
    fn object(
        &self,
        kind: Option<&KindName>,
        added: impl IntoIterator<Item = (&'static str, Arc<Schema>)>,
        maps: &[&str],
    ) -> Ty {
        let (mut schema, owner) = whole(kind.and_then(|name| self.known_kinds.kind(name)).as_deref());
        if let Shape::Object { fields, others } = &mut Arc::make_mut(&mut schema).shape {
            fields.extend(added.into_iter().map(|(key, schema)| (key.to_owned(), schema)));
            for key in maps.iter().filter(|_| others.is_none()) {
                fields.entry((*key).to_owned()).or_insert_with(|| plain(object([], false)));
            }
        }
        Ty::new(schema, String::new(), owner.into())
    }
}

/// The schema and the name of a kind. For an unknown kind, only the schema of `metadata` is known.
fn whole(kind: Option<&Kind>) -> (Arc<Schema>, String) {
    match kind {
        Some(kind) => (kind.schema.clone(), kind.type_ref.kind.clone()),
        None => (plain(object([("metadata", schema::object_meta())], true)), "an object".into()),
    }
}

/// The schema at a path under `top`. The path is added to the schema if it is missing.
fn slot<'s>(mut schema: &'s mut Arc<Schema>, top: &str, path: &[String]) -> &'s mut Arc<Schema> {
    // No schema goes deeper, and dropping one that did could exhaust the stack.
    const DEEPEST: usize = 100;
    for key in [top].into_iter().chain(path.iter().map(String::as_str)).take(DEEPEST) {
        let shape = &mut Arc::make_mut(schema).shape;
        if !matches!(shape, Shape::Object { .. }) {
            *shape = object([], true);
        }
        let Shape::Object { fields, others } = shape else { unreachable!("it was just made a map") };
        let undeclared = || others.clone().unwrap_or_else(|| plain(Shape::Any));
        schema = fields.entry(key.to_owned()).or_insert_with(undeclared);
    }
    schema
}

fn event() -> Ty {
    let keys = ["apiVersion", "kind", "name", "namespace", "uid", "resourceVersion", "fieldPath"];
    let reference = plain(object(keys.map(|key| (key, plain(Shape::String))), false));
    let fields = Observed::KEYS.map(|key| match key {
        "regarding" | "related" => (key, reference.clone()),
        "count" | "occurrences" => (key, plain(Shape::Integer)),
        _ => (key, plain(Shape::String)),
    });
    let list = |more: &[&'static str]| {
        let more = more.iter().map(|key| (*key, plain(Shape::String)));
        plain(Shape::List(plain(object(fields.clone().into_iter().chain(more), false))))
    };
    let lists = [("pending", list(&["error"])), ("recent", list(&[]))];
    Ty::new(plain(object(fields.into_iter().chain(lists), false)), String::new(), EVENT.into())
}

/// The result of a call. The keys of the response are added to these, so any key is allowed.
fn call() -> Ty {
    let texts = ["status", "body", "error", "calledAt"].map(|key| (key, plain(Shape::String)));
    let others = [("called", plain(Shape::Boolean)), ("statusCode", plain(Shape::Integer))];
    Ty::of(object(texts.into_iter().chain(others), true), "")
}
