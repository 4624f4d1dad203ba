//! A read of objects that are not children, and the watch that is to serve it.

use std::sync::Arc;

use crate::schema::Kind;
use crate::{LabelSelector, Object, ObjectRef, Reads};

/// A read of objects that are not children.
#[derive(Clone)]
pub struct Lookup {
    /// Their kind.
    pub kind: Arc<Kind>,
    /// Their namespace; empty for all of them, or for a cluster-scoped kind.
    pub namespace: String,
    /// Which of them.
    pub pick: Pick,
    /// What is read of them.
    pub reads: Arc<Reads>,
    /// How far its watch reaches.
    pub watch: WatchScope,
}

/// Which objects of a namespace a [`Lookup`] reads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Pick {
    /// The one of this name.
    Name(String),
    /// Those that this selects.
    Labels(LabelSelector),
    /// The Events of type Warning about the object with this uid.
    WarningsAbout(String),
}

/// How far the watch of a [`Lookup`] reaches. The further, the more CRs share it.
#[derive(Clone, Default)]
pub struct WatchScope {
    /// Which objects of a namespace it shows.
    pub objects: WatchedObjects,
    /// Whether it shows every namespace, unless the process is limited to some.
    pub all_namespaces: bool,
}

/// Which objects of a namespace a watch shows.
#[derive(Clone, Default)]
pub enum WatchedObjects {
    /// Only those that are picked. Many reads by name still share a connection.
    #[default]
    Picked,
    /// All that this selects, which every CR's pick lies within.
    Selected(LabelSelector),
    /// Only those that are picked, and in their own namespace, while that takes few watches. Then as `Selected`.
    PickedWhileFew(LabelSelector),
}

impl Lookup {
    /// A read with a watch of its own.
    pub fn new(kind: &Arc<Kind>, namespace: &str, pick: Pick, reads: &Arc<Reads>) -> Self {
        let (kind, namespace, reads) = (kind.clone(), namespace.to_owned(), reads.clone());
        Self { kind, namespace, pick, reads, watch: WatchScope::default() }
    }

    /// A read of one object.
    pub fn of(target: &ObjectRef, reads: &Arc<Reads>) -> Self {
        Self::new(&target.kind, &target.namespace, Pick::Name(target.name.clone()), reads)
    }

    /// What a watch has to keep of each object, to find those that are picked and to serve the read.
    pub fn watched_reads(&self) -> Reads {
        let mut reads = Reads::clone(&self.reads);
        match self.pick {
            Pick::Name(_) => {}
            Pick::Labels(_) => reads.merge(&Reads::of(&[&["metadata", "labels"]])),
            Pick::WarningsAbout(_) => reads.merge(&Reads::of(&[&["type"], &["regarding", "uid"]])),
        }
        reads
    }

    /// Whether it reads this object, of which [`Self::watched_reads`] were kept.
    pub fn finds(&self, object: &Object) -> bool {
        (self.namespace.is_empty() || object.namespace() == self.namespace)
            && match &self.pick {
                Pick::Name(name) => object.name() == name,
                Pick::Labels(selector) => selector.matches(&object.labels()),
                Pick::WarningsAbout(uid) => {
                    object.regarding().as_ref() == Some(uid) && object.value()["type"] == "Warning"
                }
            }
    }
}
