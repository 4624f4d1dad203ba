//! The well-known names: the labels, annotations, finalizers and status keys that the runtime stores in a
//! cluster. Changing one needs a migration.

use sha2::{Digest, Sha256};

/// Our field manager, and the `reportingController` of our Events.
pub const MANAGER: &str = "orkestra-runtime";
/// What the field manager of a CR's patches starts with.
pub const PATCH_MANAGER_PREFIX: &str = "orkestra-patch:";
/// The start of every [`kept_manager`].
pub const KEPT_MANAGER_PREFIX: &str = "orkestra-kept:";

/// Label on every child, always `"true"`.
pub const MANAGED: &str = "orkestra.orkspace.io/managed";
/// Label on every child: its CR's name, by which a CR that was restored with a new uid finds it.
pub const OWNER_NAME: &str = "orkestra-owner";
/// Label on every child: its CR's uid.
pub const OWNER_UID: &str = "orkestra.orkspace.io/owner-uid";
/// Label on Pods: their CR's kind, since CRs of two kinds may share a name.
pub(crate) const OWNER_KIND: &str = "orkestra.orkspace.io/owner-kind";
/// Label on Pods outside their CR's namespace: that namespace.
pub(crate) const OWNER_NAMESPACE: &str = "orkestra.orkspace.io/owner-namespace";
/// Label on Pods: their workload's kind and name, which tells the workloads of one CR apart.
pub(crate) const WORKLOAD: &str = "orkestra.orkspace.io/workload";
/// Label on the Pods that keep running, and not on those of Jobs; always `"true"`.
pub(crate) const SERVING: &str = "orkestra.orkspace.io/serving";
/// Label on every child and Event: the name of the Katalog entry that made it. Watches select by it.
pub const OPERATOR: &str = "orkestra.orkspace.io/operator";
/// Label on every child that a shard keeps: its [`shard_id`]. The hash does not cover it.
pub const SHARD: &str = "orkestra.orkspace.io/shard";
/// Label on every child: the revision of the entry that last produced it. The hash does not cover it.
pub const REVISION: &str = "orkestra.orkspace.io/revision";
/// The inventory label, on every child: the kinds that its CR's children may have, and a hash of the
/// namespaces that the Katalog names for them. A long list continues in `kinds-2` and so on. The hash does
/// not cover it.
pub const KINDS: &str = "orkestra.orkspace.io/kinds";
/// Label on every child: its [`child_id`], which tells it from an object that another controller has copied
/// its labels to. The hash does not cover it.
pub const CHILD: &str = "orkestra.orkspace.io/child";

/// Annotation on every child but a Secret: a hash of the body that was applied.
pub const HASH: &str = "orkestra.orkspace.io/hash";
/// Annotation on a child without an owner reference: its CR, as JSON.
pub const OWNER: &str = "orkestra.orkspace.io/owner";
/// Annotation on a child that is not pruned: `prune` (it is deleted with its CR) or `retain` (it outlives
/// it).
pub(crate) const KEEP: &str = "orkestra.orkspace.io/keep";
/// Annotation on a Job, and on a child whose `prune` or `retain` follows its CR: the entry that made it.
pub const ENTRY: &str = "orkestra.orkspace.io/entry";
/// Annotation on a `shared` child: `held` while its CR uses it, then `released`.
pub const SHARED: &str = "orkestra.orkspace.io/shared";
/// Annotation on a rotating Secret: when its values were made.
pub const GENERATED_AT: &str = "orkestra.orkspace.io/generated-at";
/// Annotation on a Secret with a certificate: the names that it was issued for.
pub const CERTIFIES: &str = "orkestra.orkspace.io/certifies";
/// Annotation on a Job: its `ttlSecondsAfterFinished`, until its CR has recorded how it ended.
pub(crate) const TTL: &str = "orkestra.orkspace.io/ttl-seconds-after-finished";
/// Annotation on a workload with `autoscale`: when that last changed its `replicas`.
pub const LAST_SCALED: &str = "orkestra.orkspace.io/last-scale-event";
/// Annotation on a workload that the Go runtime made, always `"true"`. It keeps its selector and its Pods' labels.
pub(crate) const TAKEN_OVER: &str = "orkestra.orkspace.io/taken-over";
/// How the error of a `/katalog` route starts if it is the operator that is missing, and not a CR.
pub const NO_OPERATOR: &str = "there is no operator";
/// Annotation that the Go runtime puts on each CR.
pub const GO_MANAGED_SINCE: &str = "orkestra.orkspace.io/managed-since";
/// The field manager of what the Go runtime creates or updates without server-side apply.
pub(crate) const GO_MANAGER: &str = "ork";
/// Annotation on a CR: what each operator must remember of it, as JSON.
pub const RECORD: &str = "orkestra.orkspace.io/record";
/// Annotation that a person puts on a CR: the revision whose deletions are approved for it.
pub const APPROVE: &str = "orkestra.orkspace.io/approve";
/// Annotation that a person puts on a CR: the name of a Job that was deleted without succeeding, to run it
/// again.
pub const RETRY: &str = "orkestra.orkspace.io/retry";
/// Annotation that a person puts on a CR: `all`, or the ids of the set-aside Events to make pending again.
pub const REPLAY: &str = "orkestra.orkspace.io/replay";
/// Annotation that a person puts on a CR: `all`, or the ids of the set-aside Events to drop.
pub const DISMISS: &str = "orkestra.orkspace.io/dismiss";
/// Annotation that a person puts on a CR: `"true"` stops its reconciles.
pub const PAUSED: &str = "orkestra.orkspace.io/paused";
/// Annotation that a person puts on a CR: each new value asks for a reconcile.
pub const RECONCILE_AT: &str = "orkestra.orkspace.io/reconcile-at";
/// Annotation on a Job: the id of the pending Event that it handles.
pub(crate) const EVENT: &str = "orkestra.orkspace.io/event";
/// Annotation on a CR: since when its `cleanup` conditions have been true.
pub const CLEANUP_SINCE: &str = "orkestra.orkspace.io/cleanup-pending-since";

/// Annotation on a CR: by version, what a conversion from that version could not carry, as JSON.
pub const UNCONVERTED: &str = "orkestra.orkspace.io/unconverted";
/// Annotation on a CR: why a field of it could not be converted. It is not reconciled meanwhile.
pub const CONVERSION_ERROR: &str = "orkestra.orkspace.io/conversion-error";
/// Annotation on a CRD: the installation that converts its CRs.
pub const CONVERTED_BY: &str = "orkestra.orkspace.io/converted-by";
/// Annotation on the Secret of the webhooks: when its certificate expires.
pub const EXPIRES: &str = "orkestra.orkspace.io/expires";
/// Label that a person puts on an object: `"false"` lifts its deletion protection, and `"true"` adds it.
pub const DELETION_PROTECTION: &str = "orkestra.io/deletion-protection";
/// Label that a person puts on an object: with `"true"`, its protection can be lifted in the strict mode.
pub const STRICT_MODE_EXEMPT: &str = "orkestra.io/strict-mode-exempt";
/// What the keys of our labels and annotations start with.
pub const PREFIXES: [&str; 2] = ["orkestra.orkspace.io/", "orkestra.io/"];

/// Annotation on an Event: the generation of its CR.
pub(crate) const GENERATION: &str = "orkestra.orkspace.io/generation";
/// Annotation on an Event: the other events of its CR whose conditions were true at the time,
/// comma-separated.
pub(crate) const HOLDING: &str = "orkestra.orkspace.io/holding";
/// Annotation on an Event that is tied to the `Ready` condition: that condition's last transition.
/// On one with `occurredAt`: that time.
pub(crate) const EPISODE: &str = "orkestra.orkspace.io/episode";
/// Annotation on an Event that only repeats an expired one, always `"true"`.
pub(crate) const REPEAT: &str = "orkestra.orkspace.io/repeat";
/// Annotation on an Event: the id of its occurrence.
pub(crate) const ID: &str = "orkestra.orkspace.io/id";
/// Annotation on an Event: when its occurrence began.
pub(crate) const FIRST_TIME: &str = "orkestra.orkspace.io/first-time";
/// Annotation on an Event that stands for several occurrences: how many.
pub(crate) const OCCURRENCES: &str = "orkestra.orkspace.io/occurrences";

/// Label on the copies of Events and on the heartbeat: the name of the entry that subscribes.
pub const SUBSCRIBER: &str = "orkestra.orkspace.io/subscriber";
/// The name prefix of the ControllerRevisions with copies of Events.
pub(crate) const COPIES_PREFIX: &str = "orkestra-events-";
/// The name prefix of the Event whose expiry shows that a subscriber has been away.
pub const HEARTBEAT_PREFIX: &str = "orkestra-heartbeat-";
/// The `reportingController` of that Event.
pub const HEARTBEAT_REPORTER: &str = "orkestra.orkspace.io/heartbeat";

/// The name prefix of the ControllerRevision that is the second owner of a CR's children.
pub const SECOND_OWNER_PREFIX: &str = "orkestra-owner-";
/// The name prefix of the ControllerRevision that detects a deletion with `--cascade=orphan`, by losing its
/// owner reference.
pub const ORPHAN_MARKER_PREFIX: &str = "orkestra-cascade-";

/// Our finalizer.
pub const FINALIZER: &str = "orkestra.orkspace.io/cleanup";
/// Finalizers that the Go runtime may have left on a CR; they are removed with ours.
pub(crate) const OLD_FINALIZERS: [&str; 4] = [
    "orkestra.orkspace.io/finalizer",
    "orkestra.orkspace.io/namespace-cleanup",
    "orkestra.konductor.io/finalizer",
    "konduktor.orkestra.io/finalizer",
];

/// Status key under which the first release kept the position of each subscription. It moves into the record.
pub const EVENT_POSITIONS: &str = "observedEvents";
/// Status key for the latest recorded time of each event that has `occurredAt`.
pub const EMITTED_EVENTS: &str = "emittedEvents";
/// Status key for the last value of [`RECONCILE_AT`] that a reconcile has handled.
pub const LAST_HANDLED: &str = "lastHandledReconcileAt";
/// Status key for a digest of each `unique` value that belongs to the CR.
pub const UNIQUE_VALUES: &str = "uniqueValues";

/// Whether a label of ours may change without a new apply of its child.
pub fn is_unhashed(label: &str) -> bool {
    [SHARD, REVISION, CHILD].contains(&label) || label.starts_with(KINDS)
}

/// What a CRD's default gives as `status.observedGeneration`, since kstatus calls a CR without one healthy.
pub const UNOBSERVED_GENERATION: i64 = -1;

/// The value of [`CHILD`]. It leaves out the namespace, which a restore may change.
pub(crate) fn child_id(kind: &str, name: &str) -> String {
    short_hash(&format!("{kind}/{name}"))
}

/// Whether the key of a label or an annotation is one of the runtime's.
pub(crate) fn is_own_key(key: &str) -> bool {
    key == OWNER_NAME || key.starts_with(PREFIXES[0])
}

/// The field manager of one CR's patches. It has the CR's key and not its uid, so that a restore keeps it.
pub fn patch_manager(operator_label: &str, cr_key: &str) -> String {
    within_manager_limit(format!("{PATCH_MANAGER_PREFIX}{operator_label}:{cr_key}"))
}

/// The field manager of a field that stays after its patch is withdrawn.
pub fn kept_manager(path: &str) -> String {
    within_manager_limit(format!("{KEPT_MANAGER_PREFIX}{path}"))
}

fn within_manager_limit(name: String) -> String {
    const MAX_LENGTH: usize = 128;
    if name.len() <= MAX_LENGTH {
        return name;
    }
    let hash = short_hash(&name);
    format!("{}{hash}", &name[..name.floor_char_boundary(MAX_LENGTH - hash.len())])
}

/// What stands for a shard's selector in [`SHARD`] and in the name of its Lease.
pub fn shard_id(selector: &str) -> String {
    short_hash(selector)
}

/// Ten hex digits that stand for a text in a label or a name.
pub fn short_hash(text: &str) -> String {
    Sha256::digest(text)[..5].iter().map(|byte| format!("{byte:02x}")).collect()
}
