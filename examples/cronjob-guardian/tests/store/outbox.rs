//! The order in which messages leave, and the stored state of channels.

use cronjob_guardian::model::*;
use cronjob_guardian::store::*;

use crate::fixture::*;

crate::on_every_engine!(
    a_message_waits_until_it_is_due_and_stays_until_it_is_delivered,
    a_retry_delays_its_own_key_and_no_other,
    an_end_within_the_delay_withdraws_the_alert_and_its_resolution,
    reminders_do_not_pile_up,
    a_channel_keeps_its_statistics_and_its_test_apart,
);

async fn put_off(db: &Db, now: i64, until: i64) -> String {
    let claimed = db.claim("slack", at(now)).await.unwrap().unwrap();
    db.finish_attempt(&claimed, Disposition::RetryAt(at(until)), &Deliveries::default()).await.unwrap();
    claimed.notification.message
}

fn queue(channel: &str, waiting: u64, next: i64) -> Queue {
    Queue { channel: channel.into(), waiting, next: at(next) }
}

async fn a_message_waits_until_it_is_due_and_stays_until_it_is_delivered(db: &Db) {
    let mut delayed = outbox_message(&backup(), "a", "slack", 60, "failed");
    delayed.notification.context.logs = Some("🦀\0".repeat(50_000));
    db.apply(
        &backup(),
        &[delayed.clone(), outbox_message(&backup(), "a", "Slack", 90, "other")].map(Effect::Send),
    )
    .await;
    assert_eq!(db.queues(at(0)).await.unwrap(), [queue("Slack", 1, 90), queue("slack", 1, 60)]);
    assert_eq!(db.claim("slack", at(59)).await.unwrap(), None);

    let claimed = db.claim("slack", at(60)).await.unwrap().unwrap();
    let notification = delayed.notification;
    assert!(
        claimed
            == Claimed {
                id: claimed.id,
                alert_id: "a".into(),
                channel: "slack".into(),
                attempts: 1,
                is_followed: false,
                notification
            }
    );
    let after_a_crash = db.replica().claim("slack", at(60)).await.unwrap().unwrap();
    assert!(after_a_crash == Claimed { attempts: 2, ..claimed });

    db.finish_attempt(&after_a_crash, Disposition::Delivered(at(61)), &Deliveries::default()).await.unwrap();
    assert_eq!(db.claim("slack", at(100)).await.unwrap(), None);
    assert_eq!(db.queues(at(100)).await.unwrap(), [queue("Slack", 1, 90)]);
}

async fn a_retry_delays_its_own_key_and_no_other(db: &Db) {
    let not_due = outbox_message(&backup(), "late", "slack", 500, "delayed");
    db.apply(&backup(), &[not_due, outbox_message(&backup(), "a", "slack", 0, "failed")].map(Effect::Send))
        .await;
    db.apply(&backup(), &[close("a", 1, &["slack"])]).await;
    assert!(db.claim("slack", at(2)).await.unwrap().unwrap().is_followed);
    assert_eq!(put_off(db, 2, 30).await, "failed");
    assert_eq!(db.claim("slack", at(29)).await.unwrap(), None);
    assert_eq!(db.queues(at(2)).await.unwrap(), [queue("slack", 3, 30)]);

    let others =
        ["x", "y"].map(|name| Effect::Send(outbox_message(&Ref::new("shop", name), name, "slack", 3, name)));
    db.apply(&report(), &others).await;
    assert_eq!(db.queues(at(3)).await.unwrap(), [queue("slack", 5, 3)]);
    assert_eq!(db.drain("slack", at(30)).await, ["x", "y", "failed", "over"]);
    assert_eq!(db.drain("slack", at(500)).await, ["delayed"]);
}

async fn an_end_within_the_delay_withdraws_the_alert_and_its_resolution(db: &Db) {
    let send = |channel, due| Effect::Send(outbox_message(&backup(), "a", channel, due, "failed"));
    let repeat =
        Effect::Send(OutboxMessage { first: false, ..outbox_message(&backup(), "a", "told", 60, "again") });
    let other = Effect::Send(outbox_message(&report(), "b", "delayed", 60, "other"));
    let effects = [
        send("delayed", 60),
        send("unowed", 60),
        send("down", 30),
        send("slack", 60),
        send("told", 0),
        repeat,
        other,
    ];
    db.apply(&backup(), &effects).await;
    assert_eq!(db.drain("told", at(0)).await, ["failed"]);
    // A run may be seen late, so that an alert ends at a time before its message was tried.
    put_off(db, 60, 70).await;

    db.apply(&backup(), &[close("a", 30, &["delayed", "down", "slack", "told"])]).await;
    for (channel, wanted) in [
        ("delayed", &["other"][..]),
        ("unowed", &[]),
        ("down", &["failed", "over"]),
        ("slack", &["failed", "over"]),
        ("told", &["over"]),
    ] {
        assert_eq!(db.drain(channel, at(100)).await, wanted, "{channel}");
    }
}

async fn reminders_do_not_pile_up(db: &Db) {
    let remind = |alert_id, channel| {
        Effect::Send(OutboxMessage {
            first: false,
            is_reminder: true,
            ..outbox_message(&backup(), alert_id, channel, 0, "still")
        })
    };
    let occurrence = || Effect::Send(outbox_message(&backup(), "a", "slack", 0, "news"));
    db.apply(
        &backup(),
        &[occurrence(), remind("a", "slack"), occurrence(), remind("b", "slack"), remind("a", "mail")],
    )
    .await;
    assert_eq!(db.drain("slack", at(0)).await, ["news", "news", "still"]);
    assert_eq!(db.drain("mail", at(0)).await, ["still"]);
    db.apply(&backup(), &[remind("a", "slack"), remind("a", "slack")]).await;
    assert_eq!(db.drain("slack", at(0)).await, ["still"]);
}

async fn a_channel_keeps_its_statistics_and_its_test_apart(db: &Db) {
    assert_eq!(db.channel("slack").await.unwrap(), ChannelState::default());
    db.apply(&backup(), &[Effect::Send(outbox_message(&backup(), "a", "slack", 0, "failed"))]).await;
    let mut wanted = ChannelState::default();
    for round in 1..3 {
        let last_test =
            TestResult { at: at(round), error: Some("refused\0".into()), uid: "u".into(), generation: round };
        db.replica().save_test_result("slack", &last_test).await.unwrap();
        wanted.last_test = Some(last_test);
        assert_eq!(db.channel("slack").await.unwrap(), wanted);

        wanted.deliveries =
            Deliveries { failed: round, last_failed: Some(at(round)), ..Deliveries::default() };
        let claimed = db.claim("slack", at(round)).await.unwrap().unwrap();
        db.finish_attempt(&claimed, Disposition::RetryAt(at(round)), &wanted.deliveries).await.unwrap();
        assert_eq!(db.channel("slack").await.unwrap(), wanted);
    }
    assert_eq!(db.channel("Slack").await.unwrap(), ChannelState::default());
}
