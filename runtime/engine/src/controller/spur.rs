//! What woke a CR, for people to read. What a reconcile makes of it is in `Wake`.

use std::sync::Arc;

use orkestra_core::events::Observed;
use orkestra_core::schema::TypeRef;
use orkestra_core::{Object, events};
use serde_json::{Value, json};

use crate::informer::Change;

const MOST_KEPT: usize = 4;

#[derive(Debug, Clone)]
pub enum Spur {
    Start,
    Created,
    /// It has a new generation.
    Edited,
    /// Its metadata or its status has changed.
    Touched,
    Deleting,
    Resync,
    Retry,
    Timer,
    /// The last reconcile changed something that it had read, or acted on an old version.
    FollowUp,
    /// A watch was lost or regained, or a kind arrived or changed.
    Sources,
    Handover,
    /// The program has asked for it, through its handle.
    Asked,
    /// Another CR took or gave up a value that must be unique.
    Rival(Arc<Subject>),
    Child(Arc<Subject>),
    Read(Arc<Subject>),
    Watched(Arc<Subject>),
    Event(Arc<Object>),
    Expired(Arc<Object>),
}

/// An object that changed, without its content.
#[derive(Debug, PartialEq, Eq)]
pub struct Subject {
    type_ref: TypeRef,
    key: Arc<str>,
    how: events::Change,
}

impl Spur {
    /// `about` is one of the variants that have a subject.
    pub fn of(change: &Change, about: fn(Arc<Subject>) -> Self) -> Self {
        change.as_observed().map_or(Self::Sources, |(how, object)| {
            about(Arc::new(Subject { type_ref: object.type_ref().clone(), key: object.key().clone(), how }))
        })
    }

    /// Whether a reconcile for this reason is worth remembering even if it changes nothing.
    pub fn is_news(&self) -> bool {
        matches!(self, Self::Created | Self::Edited | Self::Deleting | Self::Event(_))
    }

    /// Adds itself to the reasons for one reconcile. Of too many, the oldest that is no news goes.
    pub fn join(self, spurs: &mut Vec<Self>) {
        spurs.retain(|known| !known.repeats(&self));
        if spurs.len() == MOST_KEPT {
            spurs.remove(spurs.iter().position(|known| !known.is_news()).unwrap_or(0));
        }
        spurs.reserve_exact(1);
        spurs.push(self);
    }

    fn repeats(&self, other: &Self) -> bool {
        self.name() == other.name()
            && self.subject() == other.subject()
            && self.event().map(|event| &event.uid) == other.event().map(|event| &event.uid)
    }

    fn subject(&self) -> Option<&Subject> {
        match self {
            Self::Rival(subject) | Self::Child(subject) | Self::Read(subject) | Self::Watched(subject) => {
                Some(subject)
            }
            _ => None,
        }
    }

    fn event(&self) -> Option<&Object> {
        if let Self::Event(event) | Self::Expired(event) = self { Some(event) } else { None }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Created => "created",
            Self::Edited => "edited",
            Self::Touched => "touched",
            Self::Deleting => "deleting",
            Self::Resync => "resync",
            Self::Retry => "retry",
            Self::Timer => "timer",
            Self::FollowUp => "followUp",
            Self::Sources => "sources",
            Self::Handover => "handover",
            Self::Asked => "asked",
            Self::Rival(_) => "rival",
            Self::Child(_) => "child",
            Self::Read(_) => "read",
            Self::Watched(_) => "watched",
            Self::Event(_) => "event",
            Self::Expired(_) => "expired",
        }
    }

    pub fn view(&self) -> Value {
        let mut view = json!({"cause": self.name()});
        if let Some(Subject { type_ref, key, how }) = self.subject() {
            let (namespace, name) = key.split_once('/').unwrap_or(("", key));
            view["object"] = json!({
                "apiVersion": type_ref.api_version, "kind": type_ref.kind, "namespace": namespace, "name": name,
            });
            view["change"] = match how {
                events::Change::Create => "created",
                events::Change::Update => "changed",
                events::Change::Delete => "deleted",
            }
            .into();
        }
        if let Some(stored) = self.event() {
            let mut event = Observed(&stored.value()).view();
            view["object"] = event["regarding"].take();
            view["event"] =
                ["type", "reason", "message"].into_iter().map(|key| (key, event[key].take())).collect();
            view["event"]["operator"] = stored.ownership.operator.as_deref().into();
        }
        view
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasons_are_kept_once_and_news_outlasts_routine() {
        let mut spurs = Vec::new();
        for spur in [Spur::Edited, Spur::Timer, Spur::Retry, Spur::Retry, Spur::Resync, Spur::Sources] {
            spur.join(&mut spurs);
        }
        assert_eq!(
            spurs.iter().map(Spur::name).collect::<Vec<_>>(),
            ["edited", "retry", "resync", "sources"]
        );
    }
}
