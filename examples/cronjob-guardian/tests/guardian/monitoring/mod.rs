//! What is recorded, raised and reported.

mod alerts;
mod blindness;
mod history;
mod logs;
mod outages;
mod selection;
mod unfinished;

use cronjob_guardian::model::{self, Ref};
use cronjob_guardian::settings::{Database, Settings, Storage};
use cronjob_guardian::store::{Page, RunFilter, Store};
use orkestra_tests::*;

use crate::fixture::{MONITOR, Run, Stage, ago};

/// The program's database, seen from outside: the API shows only CronJobs that are monitored.
struct History(Store, String);

impl History {
    fn of(stage: &Stage<'_>) -> Self {
        Self::in_database(stage, Database::Sqlite(stage.folder().join("guardian.db")))
    }

    fn in_database(stage: &Stage<'_>, database: Database) -> Self {
        let storage = Storage { database, ..Settings::default().storage };
        Self(block_on(async { Store::new(&storage) }).unwrap(), stage.namespace.clone())
    }

    fn id(&self, cronjob: &str) -> Ref {
        Ref::new(&self.1, cronjob)
    }

    /// Waits until a CronJob's runs are those of these Jobs, the latest start first.
    #[track_caller]
    fn wait_for_runs(&self, cronjob: &str, jobs: &[&str]) -> Vec<model::Run> {
        eventually(&format!("the runs {jobs:?}"), || {
            let (id, filter) = (self.id(cronjob), RunFilter::default());
            let runs = block_on(self.0.runs(&id, &filter, Page { limit: 100, offset: 0 }))
                .map_err(|why| why.to_string())?;
            if runs.iter().map(|run| &run.job_name).eq(jobs) { Ok(runs) } else { Err(format!("{runs:?}")) }
        })
    }

    fn details(&self, cronjob: &str, job: &str) -> model::Details {
        block_on(self.0.run(&self.id(cronjob), job)).unwrap().unwrap().1
    }
}

fn to_ops(stage: &Stage<'_>) -> Value {
    json!({"channelRefs": [{"name": stage.webhook_channel("ops")}]})
}

/// The messages that `/ops` has got.
fn messages(stage: &Stage<'_>) -> Vec<String> {
    stage.hook.hits("/ops").iter().map(|hit| hit.json()["message"].as_str().unwrap().to_owned()).collect()
}

fn count(status: &Value, what: &str) -> u64 {
    status["summary"][what].as_u64().unwrap_or(u64::MAX)
}
