//! When status records that an event with `occurredAt` was told.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::operator;
use crate::world::Values;

#[test]
fn the_record_waits_for_a_write_of_status_but_not_for_long() {
    let operator = operator(
        "operatorBox: {emit: {events: {E: {type: Normal, reason: E, message: m, occurredAt: '{{ .spec.at }}'}}}}",
    );
    let mut world = Values::new(&operator, json!({}));
    let (place, at) = (world.place("Widget", "w"), world.sandbox.now);
    world.put("w", json!({"at": at.to_string()}));
    world.sandbox.pass(&operator, &place);
    let idle = world.sandbox.pass(&operator, &place).unwrap();
    assert_eq!((idle.wrote, &world.status()["emittedEvents"]), (false, &Value::Null));

    world.sandbox.now = idle.wake_at.unwrap();
    assert!(world.sandbox.now < at + SignedDuration::from_mins(11));
    world.sandbox.pass(&operator, &place);
    assert_eq!(world.status()["emittedEvents"], json!({"E": at.to_string()}));

    let restarted = world.pass();
    assert_eq!((restarted.wrote, restarted.wake_at, world.sandbox.events().len()), (false, None, 1));
}
