//! Compiles `observe`.

use std::sync::Arc;

use orkestra_core::events::{ANY_NAMESPACE, Filter, Routing, Subscription, Trigger, is_namespace};
use orkestra_core::expr::Needs;
use orkestra_core::operator::steps::Cross;
use orkestra_core::schema::TypeRef;
use orkestra_core::{KindName, Reads, Watch};
use orkestra_katalog::model::{self, Change, EventFilter, FailPolicy, KeyFrom};
use orkestra_katalog::{Code, Diagnostic, Span, Spanned};
use orkestra_template::{Step, is_template};

use super::calls::pending_of;
use super::expressions::Compiler;
use super::manifests::kind_named;
use super::typing::Site;
use super::{Declared, Others, suggest};

type Source = orkestra_katalog::Text;

impl Compiler<'_> {
    /// Compiles an entry of `observe.events`; [`Self::link_subscription`] completes it.
    pub fn subscription(&mut self, name: &Source, filter: &EventFilter) -> Subscription {
        let (mut fixed, mut templated) = (Vec::new(), Vec::new());
        let given = filters(filter).into_iter().filter_map(|(path, value)| Some((path, value.as_ref()?)));
        let names_namespace = given.clone().any(|(path, _)| is_namespace(path));
        let narrowing = given.filter(|(path, value)| !is_namespace(path) || value.as_str() != ANY_NAMESPACE);
        for (path, value) in narrowing.clone() {
            if is_template(value) {
                let text = self.text(value);
                self.allow_only_cr(text.needs(), value.span, "an Event filter");
                templated.push((path, text));
            } else if path == ["type"] && !matches!(value.as_str(), "Normal" | "Warning") {
                let error = Diagnostic::new(
                    Code::EventType,
                    value.span,
                    format!("no Event has the type `{}`", value.value),
                );
                self.report(suggest(error, value, ["Normal", "Warning"]));
            } else {
                if path.ends_with(&["kind"]) && value.starts_with(char::is_lowercase) {
                    let warning = Diagnostic::new(
                        Code::EventKind,
                        value.span,
                        format!("no Event names the kind `{}`", value.value),
                    );
                    self.report(warning.with_help(
                        "write the kind as its objects do, with its capitals, as in `kind: Database`",
                    ));
                }
                fixed.push((path, value.value.clone()));
            }
        }
        if narrowing.count() == 0 {
            let error = Diagnostic::new(
                Code::EmptyFilter,
                name.span,
                format!("`{}` would match every Event in the cluster", name.value),
            );
            self.report_dangling(error.with_help("add a filter, such as `reason` or `regarding`"));
        }
        let (trigger, _) = self.trigger(
            &filter.on,
            &[Change::Create, Change::Update],
            filter.key_from.as_ref(),
            &filter.enqueue_gate,
        );
        Subscription {
            name: self.fixed(name),
            trigger,
            is_read: false,
            reads_pending: false,
            names_namespace,
            fixed,
            templated,
        }
    }

    /// Tells a subscription what is read of it, once all else is compiled.
    pub fn link_subscription(&self, subscription: &mut Subscription, reads: &Reads) {
        let is_named =
            |step: &Step| matches!(step, Step::Each) || *step == Step::Key(subscription.name.clone());
        subscription.reads_pending |= self.uses.iter().filter_map(pending_of).any(is_named);
        subscription.is_read = reads.at("events").and_then(|events| events.at(&subscription.name)).is_some();
    }

    /// Reports an expression that is evaluated before anything but the CR is known.
    pub fn allow_only_cr(&mut self, needs: Needs, span: Span, what: &str) {
        if needs.any_of(Needs::CHILDREN | Needs::EVENTS | Needs::CROSS | Needs::EXTERNAL)
            && !self.read_everything()
        {
            let message = format!(
                "{what} can read only the CR: it is evaluated before children, Events, `cross` and calls"
            );
            self.report(
                Diagnostic::new(Code::TooEarly, span, message)
                    .with_help("read only `.spec`, `.metadata`, `.status` and `.inputs` here"),
            );
        }
    }

    /// Whether some template takes the whole context, of which it gets what there is by then.
    fn read_everything(&self) -> bool {
        self.uses.iter().any(|read| read.path.is_empty())
    }

    pub fn watches(&mut self, watches: &[model::Watch]) -> Vec<Watch> {
        let mut compiled: Vec<Watch> = Vec::new();
        for watch in watches {
            let every_change = [Change::Create, Change::Update, Change::Delete];
            let (trigger, mut reads) =
                self.trigger(&watch.on, &every_change, watch.key_from.as_ref(), &watch.enqueue_gate);
            reads.merge(&Reads::of(&[&["metadata", "labels"], &["metadata", "ownerReferences"]]));
            let kind = (&TypeRef::new(self.fixed(&watch.api_version), self.fixed(&watch.kind))).into();
            let namespace = watch.namespace.as_ref().map(|namespace| self.fixed(namespace));
            let name = watch.name.as_ref().map(|name| self.fixed(name));
            if compiled
                .iter()
                .any(|other| (&other.kind, &other.namespace, &other.name) == (&kind, &namespace, &name))
            {
                self.report(
                    Diagnostic::new(
                        Code::DuplicateWatch,
                        watch.kind.span,
                        format!("{kind} is watched twice"),
                    )
                    .with_help("remove one, or tell them apart by `name` or `namespace`"),
                );
            }
            compiled.push(Watch { kind, namespace, name, trigger, reads });
        }
        compiled
    }

    /// A trigger, and what its gate reads of the observed object.
    fn trigger(
        &mut self,
        on: &[Change],
        by_default: &[Change],
        key_from: Option<&Spanned<KeyFrom>>,
        gate: &model::Gate,
    ) -> (Trigger, Reads) {
        let unusable = gate
            .external
            .iter()
            .map(|call| call.name.span)
            .chain(gate.sentinels.iter().map(|sentinel| sentinel.span));
        for span in unusable {
            let error = Diagnostic::new(
                Code::Unsupported,
                span,
                "the gate of an observed object takes only `when`, `or` and `failPolicy`",
            );
            self.report(error.with_help("calls and sentinels belong in `preReconcile`"));
        }
        let start = self.uses.len();
        self.sites.push(Site::EnterObserved);
        let conditions = self.conditions(&gate.when, &gate.or);
        self.sites.push(Site::Leave);
        let reads = self.reads_since(start);
        self.uses.truncate(start);
        let trigger = Trigger {
            on: if on.is_empty() { by_default } else { on }.to_vec(),
            routing: key_from.map_or(Routing::Default, |key_from| self.routing(key_from)),
            gate: conditions,
            gate_fails_closed: gate.fail_policy == FailPolicy::Closed,
        };
        (trigger, reads)
    }

    fn routing(&mut self, key_from: &Spanned<KeyFrom>) -> Routing {
        match (&key_from.label, &key_from.name, &key_from.namespace) {
            (Some(label), None, None) => Routing::Label(self.fixed(label)),
            (None, Some(name), namespace) => {
                Routing::Name(self.fixed(name), namespace.as_ref().map(|namespace| self.fixed(namespace)))
            }
            _ => {
                let message = "`keyFrom` takes either `label`, or `name` with an optional `namespace`";
                self.report_dangling(Diagnostic::new(Code::KeyFrom, key_from.span, message));
                Routing::Default
            }
        }
    }

    /// Compiles `observe.cross`; [`link_cross`] completes each read.
    pub fn cross_reads(&mut self, reads: &[Spanned<model::Cross>], others: Others<'_>) -> Vec<Cross> {
        let mut compiled: Vec<Cross> = Vec::new();
        for read in reads {
            let cross = self.cross(read, others);
            if !cross.alias.is_empty() && compiled.iter().any(|earlier| earlier.alias == cross.alias) {
                let message = format!("two reads are both `.cross.{}`", cross.alias);
                let error = Diagnostic::new(Code::DuplicateName, read.span, message);
                self.report_dangling(error.with_help("give one another key with `as`"));
            }
            compiled.push(cross);
        }
        compiled
    }

    fn cross(&mut self, cross: &Spanned<model::Cross>, others: Others<'_>) -> Cross {
        let kind = self.cross_target(cross, others);
        let alias = cross.r#as.as_ref().or(cross.crd.as_ref()).map(|alias| self.fixed(alias));
        if alias.is_none() {
            self.report_dangling(Diagnostic::new(
                Code::Cross,
                cross.span,
                "this read needs `as`, its key under `.cross`",
            ));
        }
        let (when, when_needs) = self.tracking(|compiler| compiler.conditions(&cross.when, &cross.or));
        Cross {
            alias: alias.unwrap_or_default(),
            when,
            when_needs,
            kind,
            namespace: self.optional(cross.selector.namespace.as_ref()),
            name: self.optional(cross.selector.name.as_ref()),
            labels: self.pairs(&cross.selector.match_labels),
            reads: Arc::default(),
        }
    }

    fn cross_target(&mut self, cross: &Spanned<model::Cross>, others: Others<'_>) -> Option<KindName> {
        let has_labels = |entry: &model::Entry| {
            cross.label_selector.iter().all(|(key, value)| entry.labels.get(key) == Some(value))
        };
        let (found, error) = match (&cross.crd, cross.label_selector.is_empty(), &cross.kind) {
            (None, true, Some(kind)) => {
                let name = match &cross.api_version {
                    Some(api_version) => (&TypeRef::new(self.fixed(api_version), self.fixed(kind))).into(),
                    None => kind_named(None, None, &self.fixed(kind)),
                };
                return match others.enabled.iter().find(|other| other.subject.name == name) {
                    Some(target) => self.accessible(target, cross.span),
                    None => Some(name),
                };
            }
            (Some(name), true, None) => {
                if let Some(target) = others.enabled.iter().find(|other| other.name == name) {
                    return self.accessible(target, cross.span);
                }
                let error = Diagnostic::new(
                    Code::Undeclared,
                    name.span,
                    format!("no enabled entry is named `{}`", name.value),
                );
                (None, suggest(error, name, others.enabled.iter().map(|other| other.name.as_str())))
            }
            (None, false, None) => (
                others.enabled.iter().find(|other| has_labels(other.entry)),
                Diagnostic::new(Code::Undeclared, cross.span, "no enabled entry has these `labels`")
                    .with_help("add them to the `labels` of the entry to read, or name it with `crd`"),
            ),
            _ => (
                None,
                Diagnostic::new(
                    Code::Cross,
                    cross.span,
                    "name what to read by one of `crd`, `labelSelector`, or `apiVersion` with `kind`",
                ),
            ),
        };
        let Some(target) = found else {
            let is_meant = |(name, entry): &&(&Source, &model::Entry)| match &cross.crd {
                Some(wanted) => wanted == *name,
                None => has_labels(entry),
            };
            match others.disabled.iter().find(is_meant).filter(|_| error.code == Code::Undeclared) {
                Some((name, _)) => {
                    let message = format!("`{}` is disabled, so this never finds anything", name.value);
                    self.report(Diagnostic::warning(Code::Cross, cross.span, message));
                }
                None => self.report_dangling(error),
            }
            return None;
        };
        self.accessible(target, cross.span)
    }

    fn accessible(&mut self, target: &Declared<'_>, span: Span) -> Option<KindName> {
        if !target.entry.allows_cross_access() {
            let message =
                format!("`{}` has `crossAccess: false`, so this never finds anything", target.name.value);
            self.report(
                Diagnostic::warning(Code::Cross, span, message)
                    .with_help("remove this read, or that `crossAccess`"),
            );
            return None;
        }
        Some(target.subject.name.clone())
    }
}

/// Tells a `cross` read what is read of it, in the terms of the object itself.
pub(super) fn link_cross(cross: &mut Cross, reads: &Reads) {
    let mut reads = reads.at("cross").and_then(|all| all.at(&cross.alias)).cloned().unwrap_or_default();
    for key in ["labels", "annotations"] {
        if let Some(read) = reads.at(key).cloned() {
            reads.merge(&read.behind(&Step::Key(key.into())).behind(&Step::Key("metadata".into())));
        }
    }
    cross.reads = Arc::new(reads);
}

fn filters(filter: &EventFilter) -> [(Filter, &Option<Source>); 14] {
    let EventFilter { regarding, related, .. } = filter;
    [
        (&["reason"], &filter.reason),
        (&["action"], &filter.action),
        (&["type"], &filter.r#type),
        (&["reportingController"], &filter.reporting_controller),
        (&["reportingInstance"], &filter.reporting_instance),
        (&["namespace"], &filter.namespace),
        (&["regarding", "apiVersion"], &regarding.api_version),
        (&["regarding", "kind"], &regarding.kind),
        (&["regarding", "name"], &regarding.name),
        (&["regarding", "namespace"], &regarding.namespace),
        (&["related", "apiVersion"], &related.api_version),
        (&["related", "kind"], &related.kind),
        (&["related", "name"], &related.name),
        (&["related", "namespace"], &related.namespace),
    ]
}
