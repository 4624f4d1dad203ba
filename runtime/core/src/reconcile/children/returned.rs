//! The children that a user's reconciler has returned. Each becomes an entry without templates, and
//! from there takes the same path as a declared one.

use std::collections::HashSet;
use std::sync::Arc;

use orkestra_katalog::Span;
use orkestra_katalog::shorthand::Shorthand;
use orkestra_template::to_text;
use serde_json::{Value, json};

use super::view::{placeholder, with_status};
use super::{Roster, Standing, progress};
use crate::expr::condition::Conditions;
use crate::expr::{Needs, Text, Tree};
use crate::operator::steps::{Entry, EntryKind, Source, Steps, context_keys};
use crate::reconcile::{Halt, Pass, Progress};
use crate::reconciler::DesiredChild;
use crate::schema::{Kind, TypeRef};
use crate::{Keep, World, json, well_known};

impl<W: World> Pass<'_, W> {
    /// Nothing is written unless all of the children are in order.
    pub(in crate::reconcile) async fn apply_returned(
        &mut self,
        children: Option<Vec<DesiredChild>>,
        waiting_for: Option<String>,
        span: Span,
        roster: &mut Roster,
    ) -> Result<Progress, Halt> {
        let mut standings: Vec<_> = waiting_for.map(Standing::Held).into_iter().collect();
        let Some(children) = children else {
            standings.extend(roster.children().map(|child| self.standing_by_kind(child)));
            self.finish_children(None, &mut standings, roster).await?;
            return progress(&standings);
        };
        let given: Vec<_> = roster.owned.values().map(|child| child.uid.clone()).collect();
        let entries = self.enlist(children, span, roster, &mut standings).await?;
        // Its list is not whole while it waits, or a kind is missing.
        let may_prune = standings.is_empty();
        self.find_ties(&entries, roster);
        for (index, entry) in entries.iter().enumerate() {
            standings.extend(self.reconcile_entry(entry, index, None, roster).await?);
        }
        self.finish_children(may_prune.then_some(&entries), &mut standings, roster).await?;
        // The reconciler has yet to see what was made or deleted for it, and our own writes wake nothing.
        self.report.again |= self.report.wrote && !roster.owned.values().map(|child| &child.uid).eq(&given);
        progress(&standings)
    }

    /// Makes an entry of each child and adds its targets to the roster.
    async fn enlist(
        &mut self,
        children: Vec<DesiredChild>,
        span: Span,
        roster: &mut Roster,
        standings: &mut Vec<Standing>,
    ) -> Result<Vec<Entry>, String> {
        let (mut entries, mut seen, mut room) =
            (Vec::new(), HashSet::new(), self.steps.children.max_children);
        for (at, child) in children.into_iter().enumerate() {
            let blame =
                |problem: String| format!("the reconciler's child at index {at} cannot be used: {problem}");
            let entry = match self.entry_for(child, span, roster).map_err(blame)? {
                Ok(entry) => entry,
                Err(not_installed) => {
                    standings.push(not_installed);
                    continue;
                }
            };
            let named = self.name_all(&entry, &Ok(true), &mut room, roster);
            if let Some(Standing::Error(problem)) = &named.obstacle {
                return Err(blame(problem.clone()));
            }
            for target in &named.targets {
                let place = &target.place;
                // The reconciler may have taken any of its namespaces from the CR.
                let source = entry.source.as_ref().and_then(|source| source.namespace.as_ref()?.literal());
                for namespace in
                    source.into_iter().chain([place.namespace.as_str()]).filter(|name| !name.is_empty())
                {
                    self.check_reach(Needs::CR, namespace)
                        .map_err(|_| format!("{place} is barred: a reconciler reaches namespace {namespace:?} only if runtime.targetNamespaces lists it"))?;
                }
                if !seen.insert(target.id.clone()) {
                    return Err(format!("the reconciler returned {place} twice"));
                }
                if !entry.once {
                    self.render(&entry, target).await?;
                }
            }
            roster.entries.push(named);
            entries.push(entry);
        }
        self.recall_unlabelled(roster).await;
        roster.settle_rivals();
        Ok(entries)
    }

    /// The inner error says that the kind is listed and not installed.
    fn entry_for(
        &self,
        child: DesiredChild,
        span: Span,
        roster: &Roster,
    ) -> Result<Result<Entry, Standing>, String> {
        let (shorthand, body) = match child {
            DesiredChild::Manifest(manifest) => (None, manifest),
            DesiredChild::Shorthand(shorthand, fields) => (Some(shorthand), fields),
        };
        let type_ref = match shorthand {
            Some(shorthand) => TypeRef::new(shorthand.api_version(), shorthand.kind()),
            None => TypeRef::new(json::text(&body, &["apiVersion"]), json::text(&body, &["kind"])),
        };
        if type_ref.api_version.is_empty() || type_ref.kind.is_empty() {
            return Err("it needs `apiVersion` and `kind`".into());
        }
        for (index, (declared, kind)) in self.operator.child_kinds.iter().zip(&roster.kinds).enumerate() {
            match kind {
                Ok(kind) if kind.type_ref == type_ref => {
                    return Ok(Ok(entry(index, shorthand, body, span, self.steps)));
                }
                Err(not_installed) if declared.name.may_mean(&type_ref) => {
                    return Ok(Err(not_installed.clone()));
                }
                _ => {}
            }
        }
        Err(format!("{} is not in managedResources", type_ref.to_string().escape_debug()))
    }
}

fn entry(kind: usize, shorthand: Option<Shorthand>, mut body: Value, span: Span, steps: &Steps) -> Entry {
    /// What the server sets, and would refuse or act on if an object came back as it was read.
    const SERVER_SET: [&str; 7] = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "managedFields",
        "ownerReferences",
    ];
    let literal = |value: Option<&Value>| {
        value.filter(|value| !value.is_null()).map(|value| Text::Literal(to_text(value).into_owned()))
    };
    let bare = |value: Option<&Value>| {
        value.filter(|value| !value.is_null()).map(|value| Tree::Bare(value.clone(), String::new()))
    };
    match shorthand {
        // Everything that a reconciler returns is kept up to date.
        Some(_) => drop(json::remove(&mut body, &["reconcile"])),
        None => SERVER_SET.iter().for_each(|key| drop(json::remove(&mut body, &["metadata", key]))),
    }
    let metadata = if shorthand.is_some() { &body } else { &body["metadata"] };
    let field = |key: &str| shorthand.and_then(|_| body.get(key));
    let of_secret =
        |key: &str| field(key).filter(|_| shorthand.is_some_and(|shorthand| shorthand.kind() == "Secret"));
    let (certificate, rotate_after) = (bare(of_secret("tls")), literal(of_secret("rotateAfter")));
    let once = of_secret("once").is_some_and(|once| to_text(once) == "true")
        || certificate.is_some()
        || rotate_after.is_some();
    let says = |keep: Keep| metadata["annotations"][well_known::KEEP].as_str() == keep.annotation();
    let source = literal(shorthand.and_then(Shorthand::source_key).and_then(field));
    Entry {
        // Each Job is an entry of its own, so none waits for another.
        label: json::text(metadata, &["name"]).to_owned(),
        id: None,
        revision: steps.revisions.context.clone(),
        content: Arc::default(),
        makes_crs: false,
        keys: None,
        span,
        import: None,
        block: 0,
        when: Conditions::default(),
        for_each: None,
        kind: EntryKind::Fixed(kind),
        namespace: literal(metadata.get("namespace")),
        to_namespaces: bare(field("toNamespaces")),
        name: literal(metadata.get("name")),
        identity_needs: Needs::default(),
        follows_own_writes: false,
        is_declared: false,
        shorthand,
        source: source.map(|name| Source { name, namespace: literal(field("fromNamespace")) }),
        certificate,
        rotate_after,
        once,
        managed: !once,
        outlives_cr: false,
        force: steps.children.force,
        recreate: false,
        writes_status: true,
        sleep: None,
        adopt: None,
        prune: says(Keep::WithOwner).then(|| Text::Literal("false".into())),
        retain: says(Keep::Forever).then(|| Text::Literal("true".into())),
        evaluates_prune_policy: false,
        shared: false,
        child_reads: None,
        after: Vec::new(),
        ready_when: Conditions::default(),
        body: Tree::Bare(body, String::new()),
    }
}

impl Roster {
    /// Each of the operator's child kinds, if it can be used.
    pub(in crate::reconcile) fn kinds(&self) -> impl Iterator<Item = Option<&Kind>> {
        self.kinds.iter().map(|kind| kind.as_deref().ok())
    }

    /// `.children` where no entries declare them: by kind, with the last by name as the singular.
    pub(in crate::reconcile) fn view_by_kind(
        &self,
        includes: impl Fn(&Kind) -> bool,
        edit: impl Fn(&mut Value),
    ) -> Value {
        let mut view = json!({});
        for kind in self.kinds.iter().flatten().filter(|kind| includes(kind)) {
            let (one, many) = context_keys(if kind.built_in { &kind.type_ref.kind } else { "custom" });
            json::map(&mut view).entry(&one).or_insert_with(placeholder);
            json::map_at(&mut view, &many);
            for child in self.children().filter(|child| *child.type_ref() == kind.type_ref) {
                let mut value = with_status(child.value());
                edit(&mut value);
                view[&many][child.name()] = value.clone();
                view[&one] = value;
            }
        }
        view
    }
}
