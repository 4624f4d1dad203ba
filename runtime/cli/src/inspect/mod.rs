//! Runs reconciles against a live cluster without writing to it, for `diff` and `explain`. It uses lists in
//! place of watches, and dry runs in place of writes.

mod approval;
mod crds;
mod difference;
mod inspector;
mod lists;
mod preview;
mod snapshot;
mod world;
mod writes;

use std::collections::BTreeSet;
use std::sync::Arc;

use clap::Args;
use futures::{StreamExt, stream};
use orkestra::internal::{Files, Selection, Target, selector};
use orkestra_core::events::History;
use orkestra_core::explain::{Explanation, Options, Summary};
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, Object, ObjectRef, Operator, explain, well_known};
use parking_lot::Mutex;

pub use self::approval::Approval;
use self::approval::DeletionCounter;
pub use self::crds::CrdDiff;
pub use self::difference::{Action, Difference};
use self::inspector::Inspector;
use self::preview::Preview;
use self::snapshot::{Snapshot, selection_of};

const RECONCILES_AT_ONCE: usize = 8;

// The arguments that `diff` and `explain` share.
#[derive(Args)]
pub struct InspectArguments {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    target: Target,
    /// Make `external` calls and ask remote reconcilers, which may have side effects
    #[arg(long)]
    call: bool,
}

/// What a Katalog would change in a cluster.
#[derive(Default)]
pub struct Diff {
    /// The CRDs that would change.
    pub crds: Vec<CrdDiff>,
    /// By operator, and then by key.
    pub crs: Vec<CrDiff>,
    /// The operators whose deletions would wait for approval.
    pub approvals: Vec<Approval>,
    /// What limits the result.
    pub notes: Vec<String>,
    /// What could not be read.
    pub errors: Vec<String>,
}

/// What one CR's reconcile would change.
pub struct CrDiff {
    /// The name of its entry.
    pub operator: String,
    /// Its kind and key.
    pub cr: String,
    /// How the reconcile would end.
    pub outcome: Summary,
    /// The objects that would change, the CR among them.
    pub differences: Vec<Difference>,
}

/// Runs the reconcile of every CR.
pub async fn diff(arguments: &InspectArguments) -> Result<Diff, String> {
    let (program, target, calls) = (&arguments.files.load()?, &arguments.target, arguments.call);
    let mut inspector = Inspector::connect(program, target).await?;
    inspector.namespaces = target.namespace.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
    let mut diff = Diff::default();
    for (operator, kind) in program.operators.iter().zip(&inspector.primaries) {
        match crds::compare(&inspector.cluster, operator, kind.as_deref()).await {
            Ok(changed) => diff.crds.extend(changed),
            Err(ApiError { code: 403, .. }) => {
                diff.notes.push(format!(
                    "this account may not get CRDs, so that of {} was not compared",
                    operator.name
                ));
            }
            Err(error) => diff.errors.push(format!("{}: {error}", operator.name)),
        }
        match kind {
            Some(kind) => {
                if let Err(error) = inspector.diff(operator, kind, calls, &mut diff).await {
                    diff.errors.push(format!("{}: {error}", operator.name));
                }
            }
            None => diff
                .notes
                .push(format!("{} is not installed, so no CR of it is evaluated", operator.primary.kind)),
        }
    }
    let guessed: BTreeSet<_> =
        inspector.without_dry_run.lock().iter().map(|(resource, _)| resource.clone()).collect();
    if !guessed.is_empty() {
        diff.notes.push(format!(
            "this account may not dry-run {}, so only the fields that the Katalog sets were compared",
            Vec::from_iter(guessed).join(", ")
        ));
    }
    let unsearched = Vec::from_iter(inspector.unsearched.into_inner());
    if !unsearched.is_empty() {
        diff.notes.push(format!(
            "this account may not list {}, so any of them that an earlier Katalog made are not shown",
            unsearched.join(", ")
        ));
    }
    Ok(diff)
}

/// Runs the reconcile of one CR. `kind` is a kind, its plural, or the name of an entry.
pub async fn explain(arguments: &InspectArguments, kind: &str, name: &str) -> Result<Explanation, String> {
    let (program, target, calls) = (&arguments.files.load()?, &arguments.target, arguments.call);
    let mut inspector = Inspector::connect(program, target).await?;
    let namespace = match &target.namespace[..] {
        [] => inspector.cluster.client().default_namespace().to_owned(),
        [namespace] => namespace.clone(),
        _ => return Err("a CR is in one namespace: give only one with --namespace".into()),
    };
    inspector.single_namespace = Some(namespace.clone());
    let (operator, kind) = inspector.operator_named(kind)?;
    let cr = inspector
        .find(operator, &ObjectRef::new(kind, &namespace, name))
        .await
        .map_err(|error| error.message)?;
    inspector.explain(operator, kind, &cr, calls).await.map_err(|error| error.message)
}

impl Inspector<'_> {
    fn operator_named(&self, name: &str) -> Result<(&Operator, &Arc<Kind>), String> {
        let matches_name = |own: &String| own.eq_ignore_ascii_case(name);
        if let Some(entry) = self.operators().find(|(operator, _)| operator.name == name) {
            return Ok(entry);
        }
        let found: Vec<_> = (self.operators())
            .filter(|(operator, kind)| {
                let qualified = format!("{}.{}", kind.plural, kind.type_ref.group());
                [&operator.name, &kind.type_ref.kind, &kind.plural, &qualified].into_iter().any(matches_name)
            })
            .collect();
        let all = &self.program.operators;
        let absent = all
            .iter()
            .find(|operator| matches_name(&operator.name) || matches_name(&operator.primary.kind.name));
        match (&found[..], absent) {
            ([one], _) => Ok(*one),
            ([], Some(operator)) => Err(format!("{} is not installed in the cluster", operator.primary.kind)),
            ([], None) => {
                let names: Vec<_> = all.iter().map(|operator| &*operator.name).collect();
                Err(format!(
                    "the Katalog has no entry or kind {name:?}; its entries are: {}",
                    names.join(", ")
                ))
            }
            _ => {
                let names: Vec<_> = found.iter().map(|(operator, _)| &*operator.name).collect();
                Err(format!(
                    "several entries reconcile {name}; name one of them instead: {}",
                    names.join(", ")
                ))
            }
        }
    }

    /// Reads a CR, and checks that the operator selects it.
    async fn find(&self, operator: &Operator, target: &ObjectRef) -> Result<Arc<Object>, ApiError> {
        let named = Selection::named(&target.namespace, &target.name);
        let Some(cr) = self.lists.get(&target.kind, named.clone()).await?.values().next().cloned() else {
            let help =
                if target.kind.namespaced { "\nhelp: choose its namespace with --namespace" } else { "" };
            return Err(ApiError::new(format!("there is no {target}{help}")));
        };
        let Selection { labels, fields, .. } = selection_of(operator);
        let fields = if fields.is_empty() { named.fields } else { format!("{fields},{}", named.fields) };
        let selected = self.lists.get(&target.kind, Selection { labels, fields, ..named }).await?;
        let elsewhere = operator.primary.namespace.as_ref().is_some_and(|only| *only != target.namespace);
        if selected.is_empty() || (elsewhere && target.kind.namespaced) {
            let why = "it is outside the entry's namespace, label selector or field selector";
            return Err(ApiError::new(format!("{} never reconciles {target}: {why}", operator.name)));
        }
        Ok(cr)
    }

    async fn diff(
        &self,
        operator: &Operator,
        kind: &Arc<Kind>,
        calls: bool,
        diff: &mut Diff,
    ) -> Result<(), ApiError> {
        let crs = self.crs(operator, kind).await?;
        if crs.is_empty() {
            return Ok(());
        }
        let snapshot = self.snapshot(operator, kind, &crs).await?;
        let deletions = Mutex::default();
        let reconciles =
            stream::iter(&crs).map(|cr| self.diff_one(operator, &snapshot, cr, calls, &deletions));
        for result in reconciles.buffered(RECONCILES_AT_ONCE).collect::<Vec<_>>().await {
            match result {
                Ok(one) => diff.crs.push(one),
                Err(error) => diff.errors.push(error),
            }
        }
        diff.approvals.extend(deletions.into_inner().approval(operator, kind));
        Ok(())
    }

    async fn diff_one(
        &self,
        operator: &Operator,
        snapshot: &Snapshot,
        cr: &Arc<Object>,
        calls: bool,
        deletions: &Mutex<DeletionCounter>,
    ) -> Result<CrDiff, String> {
        let world = Preview::new(self, snapshot, cr);
        let inspection =
            explain::inspect(operator, cr.clone(), Options { calls, details: false }, &world).await;
        if let Some(error) = world.own_error.into_inner() {
            return Err(format!("{cr}: {error}"));
        }
        deletions.lock().add(operator, cr, inspection.deletions(), world.was_waiting.into_inner());
        Ok(CrDiff {
            operator: operator.name.clone(),
            cr: ObjectRef::of(cr).to_string(),
            outcome: inspection.summary(),
            differences: difference::of(&inspection, world.edits.into_inner()),
        })
    }

    async fn explain(
        &self,
        operator: &Operator,
        kind: &Arc<Kind>,
        cr: &Arc<Object>,
        calls: bool,
    ) -> Result<Explanation, ApiError> {
        let snapshot = self.snapshot(operator, kind, std::slice::from_ref(cr)).await?;
        let world = Preview::new(self, &snapshot, cr);
        let inspection =
            explain::inspect(operator, cr.clone(), Options { calls, details: true }, &world).await;
        world.own_error.into_inner().map_or(Ok(()), Err)?;
        let history = self.history(operator, cr).await;
        Ok(inspection.explanation(history.as_ref().map_err(|error| &*error.message)))
    }

    /// The operator's Events about a CR.
    async fn history(&self, operator: &Operator, cr: &Object) -> Result<History, ApiError> {
        let selection = Selection {
            namespace: if cr.namespace().is_empty() { "default" } else { cr.namespace() }.to_owned(),
            labels: selector([(well_known::OPERATOR, &operator.label)]),
            fields: selector([("regarding.uid", &cr.uid)]),
            ..Selection::default()
        };
        let mut history = History::default();
        self.lists
            .get(&self.event_kind, selection)
            .await?
            .values()
            .for_each(|event| history.record(&event.value()));
        Ok(history)
    }
}
