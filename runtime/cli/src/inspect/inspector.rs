//! The connection and the lists that all inspected reconciles share.

use std::collections::BTreeSet;
use std::sync::Arc;

use orkestra::internal::{Cluster, HttpClient, Target, built_in};
use orkestra_compiler::Program;
use orkestra_core::Operator;
use orkestra_core::schema::Kind;
use parking_lot::Mutex;

use super::lists::Lists;

/// What the reconciles of one `diff` or `explain` share.
pub struct Inspector<'a> {
    pub program: &'a Program,
    /// For each operator, its kind if that is installed.
    pub primaries: Vec<Option<Arc<Kind>>>,
    /// A client that sends every write as a dry run.
    pub cluster: Cluster,
    pub lists: Lists,
    pub http: HttpClient,
    pub event_kind: Arc<Kind>,
    /// The namespaces of `--namespace`.
    pub namespaces: Vec<String>,
    /// For `explain`, the namespace of its one CR. `None` for `diff`.
    pub single_namespace: Option<String>,
    /// The resources, each in a namespace, for which a dry run was refused.
    pub without_dry_run: Mutex<BTreeSet<(String, String)>>,
    /// The resources in which an earlier Katalog's children could not be looked for.
    pub unsearched: Mutex<BTreeSet<String>>,
}

impl<'a> Inspector<'a> {
    pub async fn connect(program: &'a Program, target: &Target) -> Result<Self, String> {
        let connection = target.connect().await?;
        connection.check().await?;
        let (cluster, mut primaries) = (connection.cluster().dry_run(), Vec::new());
        for operator in &program.operators {
            let kind = cluster.find_kind(&operator.primary.kind).await;
            primaries.push(kind.map_err(|error| format!("{}: {error}", operator.name))?);
        }
        Ok(Self {
            program,
            primaries,
            lists: Lists::new(cluster.clone()),
            cluster,
            http: HttpClient::default(),
            event_kind: built_in("events.k8s.io/v1", "Event"),
            namespaces: Vec::new(),
            single_namespace: None,
            without_dry_run: Mutex::default(),
            unsearched: Mutex::default(),
        })
    }

    /// The operators whose kind is installed.
    pub fn operators(&self) -> impl Iterator<Item = (&Operator, &Arc<Kind>)> {
        let all = self.program.operators.iter().zip(&self.primaries);
        all.filter_map(|(operator, kind)| Some((&**operator, kind.as_ref()?)))
    }
}
