//! What all the passes of one operator read, listed beforehand and indexed.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_plan::events::{Observed, Topic};
use orkestra_plan::schema::Kind;
use orkestra_plan::{Object, Operator, Refusal, Uid, marks};

use super::Inspector;
use crate::cluster::{Selection, selector};
use crate::controller::Scope;

/// The children of one kind, by the uid of their CR.
pub type Brood = (Arc<Kind>, HashMap<Uid, Vec<Arc<Object>>>);

#[derive(Default)]
pub struct Survey {
    /// For each kind of child; absent if it is not installed.
    pub children: Vec<Option<Brood>>,
    /// For each subscription.
    pub events: Vec<HashMap<Topic, Vec<Arc<Object>>>>,
    /// The CRs that have each `unique` key.
    pub unique: HashMap<String, Vec<Arc<Object>>>,
}

impl Inspector<'_> {
    /// The CRs that an operator selects.
    pub(super) async fn crs(
        &self,
        operator: &Operator,
        kind: &Arc<Kind>,
    ) -> Result<Vec<Arc<Object>>, Refusal> {
        let namespaces = Scope::new(operator, &self.namespaces, kind.namespaced).crs();
        self.list(kind, &namespaces, &selection_of(operator)).await
    }

    /// For the passes of `crs`.
    pub(super) async fn survey(
        &self,
        operator: &Operator,
        kind: &Arc<Kind>,
        crs: &[Arc<Object>],
    ) -> Result<Survey, Refusal> {
        let (scope, mut survey) =
            (Scope::new(operator, &self.namespaces, kind.namespaced), Survey::default());
        let labels = match (&self.focus, crs) {
            (Some(_), [cr]) => selector([(marks::OWNER_UID, &*cr.uid)]),
            // The same for every operator, so that they share the list.
            _ => {
                let all: Vec<_> = self.program.operators.iter().map(|operator| &*operator.label).collect();
                format!("{} in ({})", marks::OPERATOR, all.join(","))
            }
        };
        let selection = Selection { labels, ..Selection::default() };
        for child_kind in &operator.child_kinds {
            let Some(kind) = self.kinds.find(&child_kind.name).await? else {
                survey.children.push(None);
                continue;
            };
            let mut by_owner = HashMap::<_, Vec<_>>::new();
            for child in self.list(&kind, &scope.children(child_kind), &selection).await? {
                if let Some(owner) = child.custody.labelled.clone() {
                    by_owner.entry(owner).or_default().push(child);
                }
            }
            survey.children.push(Some((kind, by_owner)));
        }
        for subscription in &operator.subscriptions {
            let selection =
                Selection { fields: selector(subscription.server_side()), ..Selection::default() };
            let mut by_topic = HashMap::<_, Vec<_>>::new();
            for event in
                self.list(&self.event_kind, &scope.observed(subscription.namespace()), &selection).await?
            {
                for topic in subscription.topics(Observed(&event.value()), kind) {
                    by_topic.entry(topic).or_default().push(event.clone());
                }
            }
            survey.events.push(by_topic);
        }
        if crs.iter().any(|cr| !operator.unique_keys(cr).is_empty()) {
            for cr in self.crs(operator, kind).await? {
                for key in operator.unique_keys(&cr) {
                    survey.unique.entry(key).or_default().push(cr.clone());
                }
            }
        }
        Ok(survey)
    }

    async fn list(
        &self,
        kind: &Arc<Kind>,
        namespaces: &[String],
        selection: &Selection,
    ) -> Result<Vec<Arc<Object>>, Refusal> {
        let within = |namespace: &str| Selection { namespace: namespace.to_owned(), ..selection.clone() };
        let mut objects = Vec::new();
        for namespace in namespaces.iter().take(if kind.namespaced { usize::MAX } else { 1 }) {
            let listing = match (self.lists.get(kind, within(namespace)).await, &self.focus) {
                // Whoever may read only their own namespace can still ask about a CR in it.
                (Err(Refusal { code: 403, .. }), Some(home)) if namespace.is_empty() => {
                    self.lists.get(kind, within(home)).await
                }
                (listing, _) => listing,
            };
            objects.extend(listing?.values().cloned());
        }
        Ok(objects)
    }
}

/// The operator's own selectors.
pub fn selection_of(operator: &Operator) -> Selection {
    Selection {
        labels: selector(operator.primary.labels.clone()),
        fields: selector(operator.primary.fields.clone()),
        ..Selection::default()
    }
}
