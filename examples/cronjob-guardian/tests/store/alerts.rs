//! The history of alerts.

use cronjob_guardian::crd::Severity;
use cronjob_guardian::model::*;
use cronjob_guardian::store::*;

use crate::fixture::*;

crate::on_every_engine!(
    an_alert_keeps_one_entry_from_its_start_to_its_end,
    alerts_are_listed_filtered_and_counted
);

async fn an_alert_keeps_one_entry_from_its_start_to_its_end(db: &Db) {
    let send = |channel| Effect::Send(outbox_message(&backup(), "a", channel, 0, "failed"));
    db.apply(&backup(), &[Effect::SaveAlert(alert("a", 0)), send("slack"), send("mail"), send("down")]).await;
    let mut wanted =
        PastAlert { cronjob: backup(), alert: alert("a", 0), resolved: None, channels: Vec::new() };
    assert_eq!(db.alerts(&AlertFilter::default(), ALL).await.unwrap(), [wanted.clone()]);
    assert!(db.last_notified(&["a"]).await.unwrap().is_empty());

    db.drain("slack", at(1)).await;
    db.drain("mail", at(2)).await;
    let refused = db.claim("down", at(3)).await.unwrap().unwrap();
    db.finish_attempt(&refused, Disposition::Abandoned, &Deliveries::default()).await.unwrap();
    assert_eq!(db.last_notified(&["a", "unknown"]).await.unwrap(), [("a".into(), at(2))].into());

    wanted.alert =
        Alert { severity: Severity::Warning, message: "again \0🦀".repeat(10_000), ..wanted.alert };
    db.apply(&backup(), &[Effect::SaveAlert(wanted.alert.clone()), send("slack"), close("a", 5, &["down"])])
        .await;
    db.drain("slack", at(6)).await;
    // Receiving the resolution does not count as accepting the alert.
    assert_eq!(db.drain("down", at(7)).await, ["over"]);
    (wanted.resolved, wanted.channels) = (Some(at(5)), vec!["mail".into(), "slack".into()]);
    let warnings = AlertFilter { severity: Some(Severity::Warning), ..AlertFilter::default() };
    assert!(db.alerts(&warnings, ALL).await.unwrap() == [wanted]);
    assert_eq!(db.totals().await.unwrap().alerts, 1);
    assert_eq!(db.last_notified(&["a"]).await.unwrap()["a"], at(6));
}

async fn alerts_are_listed_filtered_and_counted(db: &Db) {
    // Finer than the database keeps it, as the clock gives it.
    let since = at(200) + std::time::Duration::from_nanos(789);
    let [b, c] = ["b", "c"].map(|id| Alert { since, ..alert(id, 0) });
    db.apply(
        &backup(),
        &[c, alert("d", 100), Alert { severity: Severity::Info, ..b }].map(Effect::SaveAlert),
    )
    .await;
    db.apply(&report(), &[Effect::SaveAlert(alert("a", 300))]).await;

    let ids = async |filter: &AlertFilter, page| -> Vec<_> {
        db.alerts(filter, page).await.unwrap().into_iter().map(|past| past.alert.id).collect()
    };
    let any = AlertFilter::default;
    assert!(db.alert_namespaces().await.unwrap().contains(&backup().namespace));
    let many: Vec<_> = (0..3000).map(|n| format!("n{n}")).chain([backup().namespace]).collect();
    for (filter, wanted) in [
        (any(), &["a", "c", "b", "d"][..]),
        (AlertFilter { severity: Some(Severity::Info), ..any() }, &["b"]),
        (AlertFilter { since: Some(since), ..any() }, &["a", "c", "b"]),
        (AlertFilter { cronjob: Some(backup()), severity: Some(Severity::Critical), ..any() }, &["c", "d"]),
        (AlertFilter { search: Some("/back".into()), ..any() }, &["c", "b", "d"]),
        (AlertFilter { search: Some("%".into()), ..any() }, &[]),
        (AlertFilter { is_resolved: Some(true), ..any() }, &[]),
        (AlertFilter { is_resolved: Some(false), ..any() }, &["a", "c", "b", "d"]),
        (AlertFilter { namespaces: Some(Vec::new()), ..any() }, &[]),
        (AlertFilter { namespaces: Some(many.clone()), cronjob: Some(backup()), ..any() }, &["c", "b", "d"]),
        (AlertFilter { after: Some((since, "c".into())), ..any() }, &["b", "d"]),
    ] {
        assert_eq!(ids(&filter, ALL).await, wanted, "{filter:?}");
        assert_eq!(db.count_alerts(&filter).await.unwrap(), wanted.len() as u64, "{filter:?}");
    }
    assert_eq!(ids(&any(), Page { limit: 2, offset: 1 }).await, ["c", "b"]);
}
