use std::time::Duration;

use super::*;

const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(500), Duration::from_mins(2));

/// Delivers as a reconcile does, waking only when asked to. Returns the time and the number of each try, in tenths
/// of a second, until nothing is pending or ten minutes have passed.
fn tries(subjects: &[usize], succeeds: impl Fn(usize, i64) -> bool) -> Vec<(i64, usize)> {
    let sample = |(number, subject): (usize, &usize)| Occurrence::sample(number, *subject, 0);
    let mut pending: Vec<_> = subjects.iter().enumerate().map(sample).collect();
    let (mut retries, mut now, mut made) = (Retries::default(), Timestamp::UNIX_EPOCH, Vec::new());
    while now.as_second() < 600 {
        let (before, mut blocked) = (made.len(), HashSet::new());
        for Selected { occurrence, .. } in retries.select(&pending, 10, false, now) {
            let (key, number, tenths) =
                (occurrence.key, occurrence.order.1 as usize, now.as_millisecond() / 100);
            if !blocked.contains(&occurrence.subject) && retries.may_try(key, now) {
                made.push((tenths, number));
                if succeeds(number, tenths) {
                    retries.answered(&[key]);
                    pending.retain(|one| one.key != key);
                    continue;
                }
                retries.failed(&[key], "down", &BACKOFF, now);
            }
            blocked.insert(occurrence.subject);
        }
        if made.len() == before {
            let Some(due) = retries.next_due(&pending, now) else { break };
            now = due;
        }
    }
    made
}

#[test]
fn a_short_outage_costs_few_calls_and_little_time() {
    for subjects in [Vec::from_iter(0..20), vec![0; 20]] {
        let made = tries(&subjects, |_, tenths| tenths >= 10);
        assert!(made.iter().filter(|(tenths, _)| *tenths < 10).count() <= 4, "{made:?}");
        assert_eq!(made.iter().filter(|(tenths, _)| (10..=20).contains(tenths)).count(), 20, "{made:?}");
    }
}

#[test]
fn an_endpoint_that_stays_down_gets_each_subject_once_and_then_the_backoff() {
    let made = tries(&Vec::from_iter(0..20), |_, _| false);
    assert!((25..=35).contains(&made.len()), "{made:?}");
}

#[test]
fn failing_subjects_keep_no_other_waiting_and_keep_their_own_order() {
    let subjects: Vec<_> = [vec![0; 50], Vec::from_iter(1..=15)].concat();
    let made = tries(&subjects, |number, _| number == 64);
    assert!(made.iter().any(|(tenths, number)| *number == 64 && *tenths <= 150), "{made:?}");
    assert!(made.iter().all(|(_, number)| !(1..50).contains(number)));
}

#[test]
fn an_event_that_always_fails_does_not_use_up_the_retries_of_an_outage() {
    let made = tries(&[0, 1, 2, 3], |number, tenths| number > 0 && tenths > 300);
    assert_eq!(made.iter().filter(|(tenths, number)| *number > 0 && *tenths > 300).count(), 3, "{made:?}");
}

#[test]
fn a_reconciler_gets_what_has_failed_alone_and_the_other_subjects_together() {
    let pending: Vec<_> =
        [0, 0, 1, 2].iter().enumerate().map(|(at, it)| Occurrence::sample(at, *it, 0)).collect();
    let (mut retries, now) = (Retries::default(), Timestamp::UNIX_EPOCH);
    retries.failed(&[pending[0].key], "no", &BACKOFF, now);
    let mut given = |now| {
        Vec::from_iter(
            retries.select_for_reconciler(&pending, 10, now).iter().map(|it| it.occurrence.order.1),
        )
    };
    assert_eq!(given(now), [2, 3]);
    assert_eq!(given(now + BACKOFF.initial), [0]);
}
