//! CronJob states, and commits that are all or nothing.

use cronjob_guardian::model::*;
use cronjob_guardian::store::*;
use futures::future::join_all;

use crate::fixture::*;

crate::on_every_engine!(
    a_write_from_an_older_revision_stores_nothing,
    a_job_that_is_recorded_already_stores_nothing,
    rival_replicas_record_each_run_once_and_lose_no_change,
    a_commit_that_is_given_up_leaves_all_or_nothing,
    states_are_listed_in_pages_and_found_by_exact_name,
    a_purge_takes_only_an_unchanged_state_and_its_runs,
    an_unreadable_state_is_named,
);

fn of_uid(uid: &str, revision: i64) -> CronJobState {
    CronJobState { uid: uid.into(), revision, ..CronJobState::default() }
}

fn failure(job_name: &str) -> [Effect; 3] {
    let message = outbox_message(&backup(), job_name, "slack", 0, "failed");
    [Effect::SaveAlert(alert(job_name, 0)), Effect::Send(message), record(run(&backup(), job_name, 0))]
}

async fn counts(db: &Db) -> [u64; 3] {
    let totals = db.totals().await.unwrap();
    [totals.alerts, totals.waiting_messages, totals.runs]
}

async fn a_write_from_an_older_revision_stores_nothing(db: &Db) {
    assert_eq!(db.state(&backup()).await.unwrap(), CronJobState::default());
    for revision in 0..2 {
        assert_eq!(db.commit(&backup(), &of_uid("won", revision), &[]).await.unwrap(), Committed::Done);
        let late = db.commit(&backup(), &of_uid("lost", revision), &failure("a")).await;
        assert_eq!(late.unwrap(), Committed::Conflict);
        assert_eq!(db.replica().state(&backup()).await.unwrap(), of_uid("won", revision + 1));
    }
    assert_eq!(db.totals().await.unwrap(), Totals::default());
}

async fn a_job_that_is_recorded_already_stores_nothing(db: &Db) {
    let Run { cronjob_uid, job_uid, .. } = run(&backup(), "a", 0);
    let is_recorded =
        async |name, uid: &str| db.is_recorded(&backup(), &cronjob_uid, name, uid).await.unwrap();
    let by_name = |name| Run::uid_by_name(&cronjob_uid, name);
    assert!(!is_recorded("a", &job_uid).await && !is_recorded("a", &by_name("a")).await);
    db.apply(&backup(), &[record(run(&backup(), "a", 0))]).await;
    assert!(is_recorded("a", &job_uid).await && is_recorded("a", &by_name("a")).await);
    assert!(!is_recorded("a", "another-job-of-that-name").await);

    let again = db.replica().commit(&backup(), &of_uid("changed", 1), &failure("a")).await;
    assert_eq!(again.unwrap(), Committed::AlreadyRecorded);
    assert_eq!(db.state(&backup()).await.unwrap(), of_uid("", 1));
    assert_eq!(counts(db).await, [0, 0, 1]);
}

async fn rival_replicas_record_each_run_once_and_lose_no_change(db: &Db) {
    let replicas = [db.replica(), db.replica()];
    let worker = |number: usize| {
        let store = replicas[number % 2].clone();
        tokio::spawn(async move {
            let mut recorded = 0;
            for job in 0..20 {
                let cronjob = Ref::new("shop", format!("c{}", (job + number) % 4));
                let effects = [record(run(&cronjob, &format!("j{}", job / 4), 0))];
                recorded += loop {
                    let mut state = store.state(&cronjob).await.unwrap();
                    state.schedule.push('*');
                    match store.commit(&cronjob, &state, &effects).await.unwrap() {
                        Committed::Done => break 1,
                        Committed::AlreadyRecorded => break 0,
                        Committed::Conflict => {}
                    }
                };
            }
            recorded
        })
    };
    let recorded: u32 = join_all((0..16).map(worker)).await.into_iter().map(|count| count.unwrap()).sum();
    assert_eq!((recorded, db.totals().await.unwrap().runs), (20, 20));
    let states = db.states(None, None, 10).await.unwrap();
    assert_eq!(states.iter().map(|(_, state)| &state.schedule).collect::<Vec<_>>(), ["*****"; 4]);
}

async fn a_commit_that_is_given_up_leaves_all_or_nothing(db: &Db) {
    // Each commit is dropped after one more of its waits than the last, until one gets to its end.
    for max_waits in 0.. {
        let state = db.state(&backup()).await.unwrap();
        let (cronjob, effects) = (backup(), failure(&format!("j{max_waits}")));
        let (mut commit, mut waits) = (Box::pin(db.commit(&cronjob, &state, &effects)), 0);
        let outcome = std::future::poll_fn(|context| match commit.as_mut().poll(context) {
            std::task::Poll::Pending if waits == max_waits => std::task::Poll::Ready(None),
            polled => {
                waits += 1;
                polled.map(Some)
            }
        });
        if outcome.await.is_some_and(|outcome| outcome.unwrap() == Committed::Done) {
            break;
        }
    }
    let revision = db.state(&backup()).await.unwrap().revision;
    assert_eq!(counts(db).await, [revision.unsigned_abs(); 3]);
}

async fn states_are_listed_in_pages_and_found_by_exact_name(db: &Db) {
    let mut all: Vec<_> =
        (0..70).map(|number| Ref::new(["a", "a-b", "ab"][number % 3], format!("n{number}"))).collect();
    all.extend([
        Ref::new("A", "n0"),
        Ref::new("a", "N0"),
        Ref::new("a", "n0 "),
        Ref::new("n".repeat(63), "n".repeat(253)),
    ]);
    for cronjob in &all {
        assert_eq!(db.commit(cronjob, &of_uid(&cronjob.to_string(), 0), &[]).await.unwrap(), Committed::Done);
    }
    all.sort();
    for namespace in [None, Some("a-b")] {
        let mut listed = Vec::new();
        while let page @ [_, ..] = &db.states(namespace, listed.last(), 7).await.unwrap()[..] {
            assert!(page.len() <= 7);
            listed.extend(page.iter().map(|(cronjob, _)| cronjob.clone()));
        }
        let wanted = all.iter().filter(|one| namespace.is_none_or(|namespace| one.namespace == namespace));
        assert_eq!(listed, wanted.cloned().collect::<Vec<_>>());
    }

    let asked = [&all[5..], &[Ref::new("a", "n1"), Ref::new("a\0", "' OR ''='")]].concat();
    let wanted = all[5..].iter().map(|cronjob| (cronjob.clone(), of_uid(&cronjob.to_string(), 1)));
    assert_eq!(db.states_of(&asked).await.unwrap(), wanted.collect());
    assert!(db.states_of(&[]).await.unwrap().is_empty());
}

async fn a_purge_takes_only_an_unchanged_state_and_its_runs(db: &Db) {
    db.apply(&report(), &[record(run(&report(), "kept", 0))]).await;
    db.apply(&backup(), &failure("a")).await;
    db.apply(&backup(), &[]).await;
    for older in 0..2 {
        assert_eq!(db.purge(&backup(), &of_uid("", older)).await.unwrap(), Committed::Conflict);
    }
    assert_eq!(counts(db).await, [1, 1, 2]);

    assert_eq!(db.purge(&backup(), &of_uid("", 2)).await.unwrap(), Committed::Done);
    assert_eq!(counts(db).await, [1, 1, 1]);
    assert_eq!(db.state(&backup()).await.unwrap(), CronJobState::default());
    assert_eq!(db.commit(&backup(), &of_uid("", 2), &[]).await.unwrap(), Committed::Conflict);
    assert_eq!(db.purge(&backup(), &CronJobState::default()).await.unwrap(), Committed::Done);
    assert_eq!(db.job_names(&report(), &RunFilter::default(), ALL).await, ["kept"]);
}

async fn an_unreadable_state_is_named(db: &Db) {
    db.apply(&backup(), &[]).await;
    db.sql("UPDATE dossiers SET body = '{'").await;
    let error = db.state(&backup()).await.unwrap_err().to_string();
    assert!(error.contains("unreadable dossier of shop/backup"), "{error}");
}
