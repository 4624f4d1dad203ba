//! What is dropped, and what is left alone.

use cronjob_guardian::model::*;
use cronjob_guardian::store::*;

use crate::fixture::*;

crate::on_every_engine!(
    logs_expire_before_their_runs_and_both_in_batches,
    deleting_runs_spares_the_new_cronjob_and_what_is_recorded_after_it,
    only_resolved_alerts_are_dropped_with_their_messages,
);

fn with_logs(run: Run) -> Effect {
    Effect::Record(run, Details { logs: Some("done".into()), events: vec!["Pulled".into()] })
}

async fn stored(db: &Db) -> (u64, u64) {
    let totals = db.totals().await.unwrap();
    (totals.runs, totals.runs_with_details)
}

async fn logs_expire_before_their_runs_and_both_in_batches(db: &Db) {
    let runs: Vec<_> = (0..530)
        .map(|n| [with_logs, record][usize::from(n < 10)](run(&backup(), &format!("j{n}"), n)))
        .collect();
    db.apply(&backup(), &runs).await;
    db.apply(&report(), &[with_logs(run(&report(), "kept", 0))]).await;

    // Run 515 ends at that very time, and stays.
    assert_eq!(db.count_expired(&backup(), at(525), true).await.unwrap(), 505);
    assert_eq!(db.drop_expired(&backup(), at(525), true).await.unwrap(), 505);
    assert_eq!(stored(db).await, (531, 16));
    assert_eq!(db.run(&backup(), "j514").await.unwrap().unwrap().1, Details::default());
    assert_eq!(db.run(&backup(), "j515").await.unwrap().unwrap().1.events, ["Pulled"]);
    assert_eq!(db.count_expired(&backup(), at(525), true).await.unwrap(), 0);

    assert_eq!(db.count_expired(&backup(), at(530), false).await.unwrap(), 520);
    assert_eq!(db.drop_expired(&backup(), at(530), false).await.unwrap(), 520);
    assert_eq!(stored(db).await, (11, 11));
    assert_eq!(db.drop_expired(&backup(), at(530), false).await.unwrap(), 0);
}

async fn deleting_runs_spares_the_new_cronjob_and_what_is_recorded_after_it(db: &Db) {
    let mut runs: Vec<_> = (0..510).map(|started| record(run(&backup(), "old", started))).collect();
    runs.push(with_logs(Run { cronjob_uid: "second".into(), ..run(&backup(), "new", 0) }));
    db.apply(&backup(), &runs).await;
    db.apply(&report(), &[with_logs(run(&report(), "kept", 0))]).await;

    db.apply(&backup(), &[Effect::DeleteRuns { except_uid: Some("second".into()) }]).await;
    assert_eq!(db.job_names(&backup(), &RunFilter::default(), ALL).await, ["new"]);
    db.apply(&backup(), &[Effect::DeleteRuns { except_uid: None }, record(run(&backup(), "next", 0))]).await;
    assert_eq!(db.job_names(&backup(), &RunFilter::default(), ALL).await, ["next"]);
    assert_eq!(stored(db).await, (2, 1));
}

async fn only_resolved_alerts_are_dropped_with_their_messages(db: &Db) {
    let ids: Vec<_> =
        (0..70).map(|number| format!("old{number}")).chain(["late".into(), "open".into()]).collect();
    db.apply(&backup(), &ids.iter().map(|id| Effect::SaveAlert(alert(id, 0))).collect::<Vec<_>>()).await;
    db.apply(
        &backup(),
        &["old0", "open"].map(|id| Effect::Send(outbox_message(&backup(), id, "slack", 0, id))),
    )
    .await;
    assert_eq!(db.drain("slack", at(1)).await, ["old0", "open"]);
    db.apply(&backup(), &ids[..70].iter().map(|id| close(id, 10, &["slack"])).collect::<Vec<_>>()).await;
    db.apply(&backup(), &[close("late", 20, &["slack"])]).await;

    assert_eq!(db.drop_alerts(at(20)).await.unwrap(), 70);
    let left = db.alerts(&AlertFilter::default(), ALL).await.unwrap();
    assert_eq!(left.iter().map(|past| &past.alert.id).collect::<Vec<_>>(), ["open", "late"]);
    assert_eq!(db.drain("slack", at(30)).await, ["over"]);
    assert_eq!(db.last_notified(&["old0", "open"]).await.unwrap(), [("open".into(), at(1))].into());
}
