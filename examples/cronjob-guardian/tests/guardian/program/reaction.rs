//! reaction/: a declarative operator subscribes to Guardian's alerts.

use orkestra_tests::*;

use super::own;
use crate::fixture::{Run, Stage, ago};

const DATASET: &str = "example.orkestra.dev/v1/Dataset";

#[test]
fn a_katalog_reacts_to_a_failed_run_its_recovery_and_a_missed_run() {
    let stage = Stage::new();
    let _guardian = stage.start(&[]);
    stage.install_samples(&compiled(&own("reaction")));
    stage.cr(DATASET, "stock", json!({"producedBy": "stock-sync"}));

    // A runtime with no reconciler, as `orkestra run` is.
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let config = stage.plane.control.config();
    let operator = std::thread::spawn(move || {
        block_on(async {
            let (client, files) = (config.try_into().unwrap(), [own("reaction/katalog.yaml")]);
            orkestra::Runtime::new().run(files, client, async { drop(stopped.await) }).await
        })
    });

    stage.monitor("failures", json!({"selector": {"matchNames": ["invoices"]}, "sla": {}}));
    stage.cronjob("invoices", "0 3 * * *");
    stage.job("invoices", "invoices-1", &Run::failed(ago(60), ago(50)));
    let events = stage.told("revenue", &["UpdateFailed"]);
    assert!(events[0]["note"].as_str().unwrap().contains("invoices-1"), "{events:?}");
    stage.job("invoices", "invoices-2", &Run::succeeded(ago(20), ago(10)));
    stage.wait(DATASET, "revenue", |dataset| dataset["status"]["lastRecovery"].is_string());
    assert_eq!(stage.ready(DATASET, "stock")["status"].get("lastRecovery"), None);

    let switch = json!({"maxTimeSinceLastSuccess": "1s"});
    stage.monitor("misses", json!({"selector": {"matchNames": ["stock-sync"]}, "deadManSwitch": switch}));
    stage.cronjob("stock-sync", "0 3 * * *");
    stage.told("stock", &["UpdateMissed"]);

    drop(stop);
    operator.join().unwrap().unwrap();
}
