//! What a sandbox does in place of an API server.

use serde_json::json;

use crate::world::Widgets;
use crate::{operator, yaml};

const ENTRY: &str = "operatorBox:
  reconcile:
    onReconcile:
      configMaps: [{name: c, data: {size: '{{ .spec.size }}'}}]
  emit:
    events:
      Sized: {type: Normal, reason: Sized, message: '{{ .spec.size }}'}";

fn settled() -> Widgets {
    let mut world = Widgets::new(&operator(ENTRY), json!({"size": 1, "note": "a"}));
    world.reconcile();
    world.take_writes();
    world
}

#[test]
fn only_a_changed_spec_raises_the_generation_and_what_is_no_longer_applied_goes() {
    let mut world = settled();
    let version = world.get("Widget", "w")["metadata"]["resourceVersion"].take();
    world.put("w", json!({"size": 1, "note": "a"}));
    assert_eq!(world.get("Widget", "w")["metadata"]["resourceVersion"].take(), version);
    world.sandbox.set_status(&world.target("Widget", "w"), &json!({"seen": true})).unwrap();
    world.put("w", json!({"size": 2}));
    let cr = world.get("Widget", "w");
    assert_eq!(
        json!([cr["metadata"]["generation"], cr["spec"], cr["status"]["seen"]]),
        json!([2, {"size": 2}, true])
    );
    world.sandbox.set_now(world.sandbox.now() + jiff::SignedDuration::from_secs(1));
    world.reconcile();
    let notes: Vec<_> = world.sandbox.events().iter().map(|event| event["note"].clone()).collect();
    assert_eq!(notes, ["1", "2"]);
}

#[test]
fn a_field_that_someone_else_changes_is_repaired_and_one_that_they_add_stays() {
    for (data, writes) in [(json!({"size": "9", "more": "a"}), 1), (json!({"more": "a"}), 0)] {
        let mut world = settled();
        let mut edit = yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: home}}");
        edit["data"] = data;
        world.sandbox.apply(&edit).unwrap();
        world.reconcile();
        assert_eq!(world.take_writes().len(), writes);
        assert_eq!(world.get("ConfigMap", "c")["data"], json!({"size": "1", "more": "a"}));
    }
}

#[test]
fn children_are_collected_once_the_last_finalizer_of_their_owner_is_gone() {
    let mut world = settled();
    let mut cr = world.get("Widget", "w");
    cr["metadata"]["finalizers"] = json!(["example.test/hold"]);
    let target = world.sandbox.apply(&cr).unwrap();
    world.sandbox.delete(&target).unwrap();
    assert_eq!(world.get("Widget", "w")["metadata"]["deletionTimestamp"], "2030-01-07T12:00:00Z");
    assert!(!world.get("ConfigMap", "c").is_null());
    world.put("w", json!({"size": 1}));
    assert!(world.get("Widget", "w").is_null() && world.get("ConfigMap", "c").is_null());
}
