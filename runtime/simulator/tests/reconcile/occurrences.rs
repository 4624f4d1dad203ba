//! When status records that an event with `occurredAt` was recorded.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::operator;
use crate::world::Widgets;

#[test]
fn the_record_waits_for_a_write_of_status_but_not_for_long() {
    let operator = operator(
        "operatorBox: {emit: {events: {E: {type: Normal, reason: E, message: m, occurredAt: '{{ .spec.at }}'}}}}",
    );
    let mut world = Widgets::new(&operator, json!({}));
    let (target, at) = (world.target("Widget", "w"), world.sandbox.now());
    world.put("w", json!({"at": at.to_string()}));
    world.sandbox.reconcile(&operator, &target);
    let idle = world.sandbox.reconcile(&operator, &target).unwrap();
    assert_eq!((idle.wrote, &world.status()["emittedEvents"]), (false, &Value::Null));

    world.sandbox.set_now(idle.wake_at.unwrap());
    assert!(world.sandbox.now() < at + SignedDuration::from_mins(11));
    world.sandbox.reconcile(&operator, &target);
    assert_eq!(world.status()["emittedEvents"], json!({"E": at.to_string()}));

    let restarted = world.reconcile();
    assert_eq!((restarted.wrote, restarted.wake_at, world.sandbox.events().len()), (false, None, 1));
}
