use super::*;

const NO_LAG: Option<Duration> = Some(Duration::ZERO);

fn keys(occurrences: &[Arc<Occurrence>]) -> Vec<EventKey> {
    occurrences.iter().map(|one| one.key).collect()
}

#[test]
fn exactly_what_is_not_handled_stays_pending_whatever_the_order() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut position, mut all, mut pending, mut second) =
            (Position::default(), Vec::new(), Vec::new(), 0);
        for _ in 0..40 {
            for _ in 0..random.usize(..12) {
                second += random.choice([0, 0, 1, 30]).unwrap();
                all.push(Occurrence::sample(all.len(), 0, second));
                pending.extend(all.last().cloned());
            }
            // As the index does, it is given only what it asks for.
            let mut known = all.clone();
            known.retain(|one| one.arrived >= position.since || position.waiting.contains(&one.key));
            assert_eq!(keys(&position.pending(&known)), keys(&pending), "seed {seed}");
            let stays = random.u8(..4);
            pending.retain(|_| random.u8(..4) < stays);
            position.advance(&known, &pending, position.handled.last().copied(), NO_LAG);
            position = serde_json::from_value(serde_json::json!(position)).unwrap();
        }
    }
}

#[test]
fn neither_a_long_backlog_nor_one_stuck_event_makes_it_long() {
    let known: Vec<_> = (0..2000).map(|number| Occurrence::sample(number, 0, number as i64 / 5)).collect();
    for pending in [&known[500..], &known[..1], &known[..0]] {
        let mut position = Position::default();
        position.advance(&known, pending, None, NO_LAG);
        assert_eq!(keys(&position.pending(&known)), keys(pending));
        assert!(position.handled.len() + position.waiting.len() <= REMEMBERED + 1);
    }
}

#[test]
fn setting_aside_for_ever_does_not_make_it_grow() {
    let (mut position, now) = (Position::default(), Timestamp::UNIX_EPOCH);
    for number in 0..MAX_SET_ASIDE + 50 {
        let (known, stored) =
            ([Occurrence::sample(number, 0, number as i64 * 60)], position.handled.last().copied());
        position.put_aside(known[0].key, "late", None);
        position.limit_set_aside(now);
        position.advance(&known, &[], stored, NO_LAG);
    }
    assert_eq!((position.handled.len(), position.set_aside.len()), (REMEMBERED, MAX_SET_ASIDE));
    assert!(position.gap.is_some());
}

#[test]
fn an_event_that_is_stored_a_little_late_is_still_pending() {
    let (mut position, newer) =
        (Position::default(), [Occurrence::sample(0, 0, 50), Occurrence::sample(1, 0, 100)]);
    position.advance(&newer, &[], None, NO_LAG);
    assert_eq!(position.pending(&[Occurrence::sample(2, 0, 95)]).len(), 1);
}

#[test]
fn an_event_that_a_watch_has_yet_to_show_is_still_pending() {
    for (lag, count) in [(Some(Duration::from_secs(60)), 2), (None, MAX_WITHIN_SLACK * 2)] {
        let mut position = Position::default();
        let newer = Vec::from_iter((0..count).map(|at| Occurrence::sample(at, 0, [50, 100][at % 2])));
        position.advance(&newer, &[], None, lag);
        assert_eq!(position.pending(&[Occurrence::sample(count, 0, 40)]).len(), 1, "{lag:?}");
    }
}

#[test]
fn what_is_set_aside_is_pending_again_only_after_a_replay_and_its_loss_is_reported() {
    let (mut position, known, now) =
        (Position::default(), [Occurrence::sample(0, 0, 1)], Timestamp::UNIX_EPOCH);
    position.put_aside(known[0].key, "refused", None);
    position.drop_lost(&known, now);
    assert!(position.pending(&known).is_empty() && position.gap.is_none());
    position.replay(|_| true, now);
    assert_eq!(position.pending(&known).len(), 1);
    position.drop_lost(&[], now);
    assert!(position.waiting.is_empty() && position.gap.is_some());
}

#[test]
fn the_stored_form_is_pinned() {
    let mut position = Position::default();
    // printf a | sha256sum
    position.put_aside(EventKey::of("a"), "no", Some("u".into()));
    let text = r#"{"since":"1970-01-01T00:00:00Z","handled":["ca978112ca1b"],"setAside":[{"key":"ca978112ca1b","error":"no","job":"u"}]}"#;
    assert_eq!(serde_json::to_string(&position).unwrap(), text);
}
