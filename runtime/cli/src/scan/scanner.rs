//! Lists the objects of the operators that a cluster has, for `orkestra scan`. It only ever reads.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use orkestra::internal::{Cluster, Selection, Target, selector};
use orkestra_core::ApiError;
use orkestra_core::schema::Kind;

use super::adapter::{AdaptedKind, Adapter, Origin};
use super::discovery::Discovery;
use super::report::{KindCounter, KindReport, OperatorReport, Report};

const OPERATORS_AT_ONCE: usize = 6;
const DISCOVERY_DEADLINE: Duration = Duration::from_secs(10);

/// What a scan found.
#[derive(Default)]
pub struct Scan {
    /// What the operators say.
    pub report: Report,
    /// What the author of an adapter or a Katalog should know.
    pub notes: Vec<String>,
}

struct Scanner<'a> {
    cluster: Cluster,
    discovery: Discovery,
    /// The namespaces of `--namespace`.
    namespaces: BTreeSet<&'a str>,
}

/// What was read of one adapter's kinds.
#[derive(Default)]
struct AdapterResult {
    kinds: Vec<KindReport>,
    notes: Vec<String>,
    /// Whether a request got no reply at all.
    had_no_reply: bool,
}

/// Asks a cluster about each adapter's kinds. Only a cluster that cannot be asked is an error.
pub async fn scan(adapters: &[Adapter], target: &Target) -> Result<Scan, String> {
    let connection = target.connect().await?;
    // A dead aggregated API answers 503, which the usual client would retry until the deadline.
    let without_retries = connection.cluster_without_retries().with_deadline(DISCOVERY_DEADLINE);
    let unreachable = |error: ApiError| {
        let verb = if matches!(error.code, 401 | 403) { "sign in to" } else { "reach" };
        let help =
            "help: check the cluster and the credentials, or choose others with --kubeconfig or --context";
        format!("cannot {verb} {}: {error}\n{help}", connection.name)
    };
    let scanner = Scanner {
        discovery: Discovery::start(&without_retries).await.map_err(unreachable)?,
        cluster: connection.cluster().dry_run(),
        namespaces: target.namespace.iter().map(String::as_str).collect(),
    };
    let results = stream::iter(adapters).map(|adapter| scanner.read(adapter)).buffered(OPERATORS_AT_ONCE);
    let results: Vec<_> = results.collect().await;
    if results.iter().any(|result| result.had_no_reply) {
        // Check again, to distinguish one kind that hangs from a cluster that has become unreachable.
        Discovery::start(&without_retries).await.map_err(unreachable)?;
    }
    let mut scan = Scan::default();
    for (adapter, result) in adapters.iter().zip(results) {
        scan.report.operators.extend(OperatorReport::new(&adapter.name, result.kinds));
        scan.notes.extend(result.notes);
    }
    Ok(scan)
}

impl Scanner<'_> {
    async fn read(&self, adapter: &Adapter) -> AdapterResult {
        let mut result = AdapterResult::default();
        for AdaptedKind { name, plural, check } in &adapter.kinds {
            let found = match (&adapter.origin, plural) {
                (Origin::Katalog(_), _) | (_, None) => self.discovery.by_name(name).await,
                (_, Some(plural)) => self.discovery.by_plural(name, plural).await,
            };
            let counter = |kind| KindCounter::new(&adapter.name, kind, check.as_ref());
            let (counter, listed) = match &found {
                Ok(Some(kind)) => {
                    let mut counter = counter(&kind.type_ref);
                    let listed = self.count(adapter, kind, check.is_some(), &mut counter).await;
                    (counter, listed)
                }
                Ok(None) if matches!(adapter.origin, Origin::BuiltIn) => continue,
                Ok(None) => {
                    let resource = plural.as_ref().unwrap_or(&name.name);
                    let group = name.group.iter().filter(|it| !it.is_empty()).map(|it| format!(".{it}"));
                    let group: String = group.collect();
                    result.notes.push(format!("{}: the cluster serves no {resource}{group}", adapter.name));
                    continue;
                }
                Err((wanted, error)) => (counter(wanted), Err(error.clone())),
            };
            result.notes.extend(counter.broken_rule.iter().map(|rule| {
                format!("{rule}: this rule cannot be evaluated for some objects, which count as unknown")
            }));
            result.had_no_reply |= listed.as_ref().is_err_and(|error| error.code == 0);
            result.kinds.push(counter.finish(listed.as_ref().copied()));
        }
        result
    }

    async fn count(
        &self,
        adapter: &Adapter,
        kind: &Kind,
        has_check: bool,
        counter: &mut KindCounter<'_>,
    ) -> Result<(), ApiError> {
        for selection in self.selections(adapter, kind) {
            let add = |text: &str| counter.add(text);
            if has_check {
                self.cluster.list(kind, &selection, add).await?;
            } else {
                self.cluster.list_metadata(kind, &selection, add).await?;
            }
        }
        Ok(())
    }

    /// The lists to request. An entry of a Katalog is responsible only for the CRs that it selects.
    fn selections(&self, adapter: &Adapter, kind: &Kind) -> Vec<Selection> {
        let (mut selection, mut only) = (Selection::default(), None);
        if let Origin::Katalog(operator) = &adapter.origin {
            selection.labels = selector(operator.primary.labels.clone());
            selection.fields = selector(operator.primary.fields.clone());
            only = operator.primary.namespace.as_deref();
        }
        let namespaces = match (kind.namespaced, self.namespaces.is_empty()) {
            (false, _) => vec![""],
            (true, true) => vec![only.unwrap_or_default()],
            (true, false) => {
                self.namespaces.iter().copied().filter(|one| only.is_none_or(|only| only == *one)).collect()
            }
        };
        namespaces
            .into_iter()
            .map(|one| Selection { namespace: one.to_owned(), ..selection.clone() })
            .collect()
    }
}
