//! Helm charts: what `helm` is asked, and what becomes of its answer. A [`crate::World`] runs the program.

mod output;
mod random;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use orkestra_katalog::model::ChartFiles;
use serde_json::{Value, json};

pub(crate) use self::output::{ChartObject, note_derived, objects_of, pair, without_helms_words};
pub use self::output::{HOOK, is_test_hook};
use crate::{json, well_known};

/// Helm's limit, which leaves a chart ten characters for its own suffixes.
const LONGEST_RELEASE_NAME: usize = 53;

/// A compiled item of `helm`. It has one declaration for each kind, and they share this.
#[derive(Debug)]
pub struct Chart {
    /// Its path, for messages.
    pub name: String,
    pub files: ChartFiles,
    /// If its output can differ from run to run: the files for a second run, which shows where.
    pub second_run: Option<ChartFiles>,
    /// A hash of the files.
    pub digest: String,
    /// The indexes of the child kinds that it may make, in the order of their declarations.
    pub kinds: Vec<usize>,
    /// The cluster-scoped kinds that the Katalog allows it.
    pub cluster_kinds: Vec<String>,
    pub skips_hooks: bool,
    /// Whether it calls `tpl`, and the Katalog does not let a CR's text reach that.
    pub refuses_templates: bool,
    pub timeout: Duration,
}

/// One run of `helm template`. It has no `Debug`, since the values may hold secrets.
#[derive(Clone)]
pub struct Release {
    pub files: ChartFiles,
    pub name: String,
    pub namespace: String,
    /// A map.
    pub values: Value,
    /// What `.Capabilities.APIVersions` has besides Helm's own list.
    pub api_versions: Vec<String>,
    pub timeout: Duration,
}

impl Release {
    /// What identifies the release's output.
    pub(crate) fn key(&self, chart: &Chart) -> String {
        let Self { name, namespace, values, api_versions, .. } = self;
        json::hash(&json!([chart.digest, name, namespace, values, api_versions]))
    }
}

/// Why a run has no output.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ChartError {
    /// What `helm` has said, which may quote the values.
    #[error("helm failed: {0}")]
    Refused(String),
    /// It could not be started, or was stopped.
    #[error("{0}")]
    NotRun(String),
}

/// A name that Helm accepts as to its length. Two long names stay different.
pub(crate) fn release_name(name: &str) -> String {
    if name.len() <= LONGEST_RELEASE_NAME {
        return name.to_owned();
    }
    let hash = well_known::short_hash(name);
    let start = &name[..name.floor_char_boundary(LONGEST_RELEASE_NAME - hash.len() - 1)];
    format!("{}-{hash}", start.trim_end_matches(['-', '.']))
}

/// The objects of a release, or why it has none.
pub(crate) type Output = Result<Arc<[Arc<ChartObject>]>, String>;

/// The output of each of a CR's releases in its last reconcile, by [`Release::key`].
#[derive(Default)]
pub(crate) struct Rendered(pub HashMap<String, Output>);

impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rendered").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_release_names_fit_and_stay_different() {
        let [one, other] =
            ["x", "y"].map(|end| release_name(&format!("{}.{}{end}", "a".repeat(41), "b".repeat(20))));
        assert!(one != other && one.len() <= 53 && orkestra_katalog::is_dns_subdomain(&one), "{one}");
        assert_eq!(release_name(&"a".repeat(53)), "a".repeat(53));
    }
}
