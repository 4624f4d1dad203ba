//! The history of runs.

use cronjob_guardian::crd::Span;
use cronjob_guardian::model::*;
use cronjob_guardian::store::*;
use jiff::Timestamp;

use crate::fixture::*;

crate::on_every_engine!(
    a_run_comes_back_whatever_its_text,
    runs_are_listed_filtered_and_counted,
    a_job_name_that_was_used_twice_finds_the_latest,
);

async fn a_run_comes_back_whatever_its_text(db: &Db) {
    let odd = "'; DROP TABLE runs; -- ? $1 \\ \"é🦀";
    let failed = Run {
        succeeded: false,
        exit_code: Some(i32::MIN),
        reason: Some(odd.into()),
        suggested_fix: Some(odd.repeat(5000)),
        is_retry: true,
        retry_of: Some("earlier".into()),
        ..run(&backup(), "failed", 0)
    };
    let long = Details {
        logs: Some("🦀\0\r\n'".repeat(512 * 1024)),
        events: vec![format!("{odd}\0"), String::new()],
    };
    let empty = Details { logs: Some(String::new()), events: Vec::new() };
    let only_events = Details { logs: None, events: vec!["Pulled".into()] };
    for (run, details) in [
        (failed, long),
        (run(&backup(), "bare", 0), Details::default()),
        (run(&backup(), "silent", 0), empty),
        (Run { started: Timestamp::MIN, ..run(&backup(), "ancient", 0) }, only_events),
    ] {
        db.apply(&backup(), &[Effect::Record(run.clone(), details.clone())]).await;
        let (stored, stored_details) = db.run(&backup(), &run.job_name).await.unwrap().unwrap();
        assert!(stored == Run { id: stored.id, ..run } && stored_details == details, "{}", stored.job_name);
    }
    let totals =
        Totals { runs: 4, runs_with_details: 3, oldest_run: Some(Timestamp::MIN), ..Totals::default() };
    assert_eq!(db.totals().await.unwrap(), totals);

    db.apply(&backup(), &[record(Run { reason: Some("a\0b".into()), ..run(&backup(), "nul", 0) })]).await;
    assert_eq!(db.run(&backup(), "nul").await.unwrap().unwrap().0.reason.unwrap(), "a\u{fffd}b");
    for unknown in ["BARE", "bare ", "bare\0", "%", odd, &"n".repeat(5000)] {
        assert_eq!(db.run(&backup(), unknown).await.unwrap(), None);
    }
}

async fn runs_are_listed_filtered_and_counted(db: &Db) {
    let runs = [("d", 300, true), ("a", 100, true), ("b", 200, false), ("c", 200, true)];
    let runs =
        runs.map(|(name, started, succeeded)| record(Run { succeeded, ..run(&backup(), name, started) }));
    db.apply(&backup(), &runs).await;
    for other in [report(), Ref::new("other", "backup")] {
        db.apply(&other, &[record(run(&other, "other", 250))]).await;
    }

    let c = db.run(&backup(), "c").await.unwrap().unwrap().0;
    for (succeeded, since, after, wanted) in [
        (None, None, None, &["d", "c", "b", "a"][..]),
        (Some(false), None, None, &["b"]),
        (Some(true), Some(at(200)), None, &["d", "c"]),
        (None, Some(Timestamp::MAX), None, &[]),
        (None, None, Some((c.started, c.id)), &["b", "a"]),
    ] {
        let filter = RunFilter { succeeded, since, after };
        assert_eq!(db.job_names(&backup(), &filter, ALL).await, wanted, "{filter:?}");
        assert_eq!(db.count_runs(&backup(), &filter).await.unwrap(), wanted.len() as u64, "{filter:?}");
    }
    for (limit, offset, wanted) in [(2, 1, &["c", "b"][..]), (0, 0, &[]), (u32::MAX, u32::MAX, &[])] {
        assert_eq!(db.job_names(&backup(), &RunFilter::default(), Page { limit, offset }).await, wanted);
    }

    let mut samples = db.samples(&backup(), at(200)).await.unwrap();
    samples.sort_by_key(|sample| (sample.started, sample.succeeded));
    let sample =
        |(started, succeeded)| Sample { started: at(started), duration: Span::seconds(10), succeeded };
    assert_eq!(samples, [(200, false), (200, true), (300, true)].map(sample));
    assert_eq!(db.samples(&backup(), at(301)).await.unwrap(), []);
    assert_eq!(db.count_runs_since(at(250), None).await.unwrap(), 3);
    assert_eq!(db.count_runs_since(at(250), Some(&["elsewhere".into()])).await.unwrap(), 0);
}

async fn a_job_name_that_was_used_twice_finds_the_latest(db: &Db) {
    db.apply(&backup(), &[200, 300, 100].map(|started| record(run(&backup(), "manual", started)))).await;
    assert_eq!(db.run(&backup(), "manual").await.unwrap().unwrap().0.started, at(300));
    assert_eq!(db.run(&report(), "manual").await.unwrap(), None);
}
