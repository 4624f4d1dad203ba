//! The objects of a store, with indexes, so that a reconcile costs the same however many other objects there are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use orkestra_core::json;
use orkestra_core::schema::Kind;

use super::Stored;

/// Group, kind and key: the versions of a kind share their objects.
pub type Id = Arc<(String, String, String)>;

pub fn id(kind: &Kind, key: String) -> Id {
    Arc::new((kind.type_ref.group().to_owned(), kind.type_ref.kind.clone(), key))
}

/// What objects can be found by.
#[derive(PartialEq, Eq, Hash)]
pub enum Term {
    Uid(String),
    Name(String),
    /// The uid in an owner reference.
    Owner(String),
    Label(String, String),
}

#[derive(Default)]
pub struct Objects {
    by_id: BTreeMap<Id, Arc<Stored>>,
    by_term: HashMap<Term, BTreeSet<Id>>,
    /// While changes are recorded: what each changed id held before.
    pub originals: Option<BTreeMap<Id, Option<Arc<Stored>>>>,
}

impl Objects {
    pub fn get(&self, id: &Id) -> Option<&Arc<Stored>> {
        self.by_id.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Stored>> {
        self.by_id.values().inspect(visit)
    }

    /// Those of the same kind as `start`, whose keys begin with its key.
    pub fn starting_with(&self, start: Id) -> impl Iterator<Item = &Arc<Stored>> {
        let is_own = {
            let start = start.clone();
            move |id: &Id| id.0 == start.0 && id.1 == start.1 && id.2.starts_with(&start.2)
        };
        self.by_id
            .range(start..)
            .take_while(move |(id, _)| is_own(id))
            .map(|(_, stored)| stored)
            .inspect(visit)
    }

    /// In the order of their ids.
    pub fn with(&self, term: &Term) -> impl ExactSizeIterator<Item = &Arc<Stored>> + use<'_> {
        static NONE: BTreeSet<Id> = BTreeSet::new();
        self.by_term.get(term).unwrap_or(&NONE).iter().map(|id| &self.by_id[id]).inspect(visit)
    }

    /// Stores or removes an object, and returns the one that it replaces.
    pub fn set(&mut self, id: Id, new: Option<Arc<Stored>>) -> Option<Arc<Stored>> {
        let old = self.by_id.remove(&id);
        for term in old.iter().flat_map(|old| terms(old)) {
            if self.by_term.get_mut(&term).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                self.by_term.remove(&term);
            }
        }
        if let Some(new) = new {
            terms(&new).for_each(|term| _ = self.by_term.entry(term).or_default().insert(id.clone()));
            self.by_id.insert(id.clone(), new);
        }
        if let Some(originals) = &mut self.originals {
            originals.entry(id).or_insert_with(|| old.clone());
        }
        old
    }
}

fn terms(stored: &Stored) -> impl Iterator<Item = Term> {
    let owners = stored.owners().map(|owner| Term::Owner(json::text(owner, &["uid"]).to_owned()));
    let labels = json::entries(&stored.value["metadata"]["labels"])
        .filter_map(|(key, value)| Some(Term::Label(key.clone(), value.as_str()?.to_owned())));
    owners.chain(labels).chain([Term::Uid(stored.uid().to_owned()), Term::Name(stored.target.name.clone())])
}

/// Lets a test count how many objects are gone through.
fn visit(_: &&Arc<Stored>) {
    #[cfg(test)]
    tests::VISITS.set(tests::VISITS.get() + 1);
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use orkestra_compiler::Program;
    use orkestra_katalog::{LoadOptions, load_str};
    use serde_json::json;

    use crate::Sandbox;

    thread_local!(pub static VISITS: Cell<usize> = const { Cell::new(0) });

    const KATALOG: &str = r#"
spec:
  crds:
    widget:
      apiTypes: {group: example.com, version: v1, kind: Widget}
      admission: {validation: {rules: [{field: spec.host, operator: unique}]}}
      operatorBox:
        observe:
          cross:
            - {as: one, apiVersion: v1, kind: Secret, selector: {name: "{{ .metadata.name }}"}}
            - {as: all, apiVersion: v1, kind: Secret, strategy: all, selector: {matchLabels: {of: "{{ .metadata.name }}"}}}
        reconcile: {onReconcile: {configMaps: [{name: "{{ .metadata.name }}", data: {a: "{{ .cross.one.found }} {{ len .cross.all.items }}"}}]}}
        emit: {events: {Made: {type: Normal, reason: Made, message: made}}}"#;

    /// The visits of rendering so many CRs, and those of running and deleting them.
    fn visits(count: usize) -> [usize; 2] {
        let program = Program::compile(load_str("k.yaml", KATALOG, &LoadOptions::default()));
        assert_eq!(program.errors(), 0, "{:?}", program.diagnostics);
        let mut sandbox = Sandbox::new(&program);
        let mut add = |name: String| {
            let metadata = json!({"name": name, "labels": {"of": name}});
            sandbox.load(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})).unwrap();
            let cr = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"host": name}});
            sandbox.load(&cr).unwrap()
        };
        let crs = Vec::from_iter((0..count).map(|at| add(format!("w{at}"))));
        VISITS.take();
        for cr in &crs {
            assert_eq!(sandbox.render(&program.operators[0], cr).unwrap().children[0]["data"]["a"], "true 1");
        }
        let rendering = VISITS.take();
        sandbox.restart();
        while sandbox.run_due(0) {}
        crs.iter().for_each(|cr| sandbox.delete(cr).unwrap());
        assert_eq!(sandbox.events().len(), count);
        [rendering, VISITS.take()]
    }

    #[test]
    fn ten_times_the_crs_take_ten_times_the_visits() {
        assert_eq!(visits(100), visits(10).map(|visits| 10 * visits));
    }
}
