//! Runs passes against a live cluster without writing to it, for `diff` and `explain`. Lists stand in for
//! the watches, and dry runs for the writes.

mod approval;
mod lists;
mod survey;
mod world;
mod writes;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use orkestra::internal::HttpClient;
use orkestra::internal::Target;
use orkestra::internal::{Cluster, Selection, selector};
use orkestra_compiler::Program;
use orkestra_core::events::History;
use orkestra_core::explain::{Difference, Explanation, Options, Summary};
use orkestra_core::schema::Kind;
use orkestra_core::{ApiError, Object, ObjectRef, Operator, explain, well_known};
use parking_lot::Mutex;

pub use self::approval::Approval;
use self::approval::Tally;
use self::lists::{Lists, built_in};
use self::survey::{Survey, selection_of};
use self::world::Preview;

const PASSES_AT_ONCE: usize = 8;

/// What a Katalog would change in a cluster.
#[derive(Default)]
pub struct Diff {
    /// By operator, and then by key.
    pub crs: Vec<CrDiff>,
    /// The operators whose deletions would be held.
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

struct Inspector<'a> {
    program: &'a Program,
    /// For each operator, its kind if that is installed.
    primaries: Vec<Option<Arc<Kind>>>,
    /// It sends only dry runs.
    cluster: Cluster,
    lists: Lists,
    http: HttpClient,
    event_kind: Arc<Kind>,
    /// Those of `--namespace`.
    namespaces: Vec<String>,
    /// The namespace of the one CR that is looked at, if there is only one.
    focus: Option<String>,
    /// The resources, each in a namespace, for which a dry run was refused.
    without_dry_run: Mutex<BTreeSet<(String, String)>>,
    /// The resources in which an earlier Katalog's children could not be looked for.
    unsearched: Mutex<BTreeSet<String>>,
}

/// Runs the reconcile of every CR.
pub async fn diff(program: &Program, target: &Target, calls: bool) -> Result<Diff, String> {
    let mut inspector = Inspector::connect(program, target).await?;
    inspector.namespaces = target.namespace.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
    let mut diff = Diff::default();
    for (operator, kind) in program.operators.iter().zip(&inspector.primaries) {
        match kind {
            Some(kind) => {
                if let Err(refusal) = inspector.diff(operator, kind, calls, &mut diff).await {
                    diff.errors.push(format!("{}: {refusal}", operator.name));
                }
            }
            None => diff.notes.push(format!("{} is not installed, so it has no CRs", operator.primary.kind)),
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
pub async fn explain(
    program: &Program,
    target: &Target,
    (kind, name): (&str, &str),
    calls: bool,
) -> Result<Explanation, String> {
    let mut inspector = Inspector::connect(program, target).await?;
    let namespace = match &target.namespace[..] {
        [] => inspector.cluster.client().default_namespace().to_owned(),
        [namespace] => namespace.clone(),
        _ => return Err("a CR is in one namespace: give only one with --namespace".into()),
    };
    inspector.focus = Some(namespace.clone());
    let (operator, kind) = inspector.operator_named(kind)?;
    let cr = inspector
        .find(operator, &ObjectRef::new(kind, &namespace, name))
        .await
        .map_err(|refusal| refusal.message)?;
    inspector.explain(operator, kind, &cr, calls).await.map_err(|refusal| refusal.message)
}

impl<'a> Inspector<'a> {
    async fn connect(program: &'a Program, target: &Target) -> Result<Self, String> {
        let connection = target.connect().await?;
        connection.check().await?;
        let (cluster, mut primaries) = (connection.cluster().dry_run(), Vec::new());
        for operator in &program.operators {
            let kind = cluster.find_kind(&operator.primary.kind).await;
            primaries.push(kind.map_err(|refusal| format!("{}: {refusal}", operator.name))?);
        }
        Ok(Self {
            program,
            primaries,
            lists: Lists::new(cluster.clone()),
            cluster,
            http: HttpClient::default(),
            event_kind: built_in("events.k8s.io/v1", "Event"),
            namespaces: Vec::new(),
            focus: None,
            without_dry_run: Mutex::default(),
            unsearched: Mutex::default(),
        })
    }

    /// The operators whose kind is installed.
    fn operators(&self) -> impl Iterator<Item = (&Operator, &Arc<Kind>)> {
        let all = self.program.operators.iter().zip(&self.primaries);
        all.filter_map(|(operator, kind)| Some((&**operator, kind.as_ref()?)))
    }

    fn operator_named(&self, name: &str) -> Result<(&Operator, &Arc<Kind>), String> {
        let is_it = |own: &String| own.eq_ignore_ascii_case(name);
        if let Some(entry) = self.operators().find(|(operator, _)| operator.name == name) {
            return Ok(entry);
        }
        let found: Vec<_> = (self.operators())
            .filter(|(operator, kind)| {
                let qualified = format!("{}.{}", kind.plural, kind.type_ref.group());
                [&operator.name, &kind.type_ref.kind, &kind.plural, &qualified].into_iter().any(is_it)
            })
            .collect();
        let all = &self.program.operators;
        let absent = all.iter().find(|operator| is_it(&operator.name) || is_it(&operator.primary.kind.name));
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

    /// The CR at a place, if the operator would see it.
    async fn find(&self, operator: &Operator, place: &ObjectRef) -> Result<Arc<Object>, ApiError> {
        let named = Selection::named(&place.namespace, &place.name);
        let Some(cr) = self.lists.get(&place.kind, named.clone()).await?.values().next().cloned() else {
            let help =
                if place.kind.namespaced { "\nhelp: choose its namespace with --namespace" } else { "" };
            return Err(ApiError::new(format!("there is no {place}{help}")));
        };
        let Selection { labels, fields, .. } = selection_of(operator);
        let fields = if fields.is_empty() { named.fields } else { format!("{fields},{}", named.fields) };
        let selected =
            self.lists.get(&place.kind, Selection { labels, fields, namespace: named.namespace }).await?;
        let elsewhere = operator.primary.namespace.as_ref().is_some_and(|only| *only != place.namespace);
        if selected.is_empty() || (elsewhere && place.kind.namespaced) {
            let why = "it is outside the entry's namespace, label selector or field selector";
            return Err(ApiError::new(format!("{} never reconciles {place}: {why}", operator.name)));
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
        let survey = self.survey(operator, kind, &crs).await?;
        let tally = Mutex::default();
        let passes = stream::iter(&crs).map(|cr| self.diff_one(operator, &survey, cr, calls, &tally));
        for result in passes.buffered(PASSES_AT_ONCE).collect::<Vec<_>>().await {
            match result {
                Ok(one) => diff.crs.push(one),
                Err(error) => diff.errors.push(error),
            }
        }
        diff.approvals.extend(tally.into_inner().approval(operator, kind));
        Ok(())
    }

    async fn diff_one(
        &self,
        operator: &Operator,
        survey: &Survey,
        cr: &Arc<Object>,
        calls: bool,
        tally: &Mutex<Tally>,
    ) -> Result<CrDiff, String> {
        let world = Preview::new(self, survey, cr);
        let inspection =
            explain::inspect(operator, cr.clone(), Options { calls, details: false }, &world).await;
        if let Some(refusal) = world.trouble.into_inner() {
            return Err(format!("{cr}: {refusal}"));
        }
        tally.lock().add(operator, cr, inspection.deletions(), world.was_held.into_inner());
        Ok(CrDiff {
            operator: operator.name.clone(),
            cr: ObjectRef::of(cr).to_string(),
            outcome: inspection.summary(),
            differences: inspection.differences(world.edits.into_inner()),
        })
    }

    async fn explain(
        &self,
        operator: &Operator,
        kind: &Arc<Kind>,
        cr: &Arc<Object>,
        calls: bool,
    ) -> Result<Explanation, ApiError> {
        let survey = self.survey(operator, kind, std::slice::from_ref(cr)).await?;
        let world = Preview::new(self, &survey, cr);
        let inspection =
            explain::inspect(operator, cr.clone(), Options { calls, details: true }, &world).await;
        world.trouble.into_inner().map_or(Ok(()), Err)?;
        let history = self.history(operator, cr).await;
        Ok(inspection.explanation(history.as_ref().map_err(|refusal| &*refusal.message)))
    }

    /// The operator's Events about a CR.
    async fn history(&self, operator: &Operator, cr: &Object) -> Result<History, ApiError> {
        let selection = Selection {
            namespace: if cr.namespace().is_empty() { "default" } else { cr.namespace() }.to_owned(),
            labels: selector([(well_known::OPERATOR, &operator.label)]),
            fields: selector([("regarding.uid", &cr.uid)]),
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
