//! Decides when a Lease may be taken. Its timestamps are not trusted, because another machine's clock wrote
//! them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

/// The intervals of an election, each a fraction of the Lease's duration.
#[derive(Debug, Clone, Copy)]
pub struct Timing(pub Duration);

impl Timing {
    /// How long a renewal lets the leader write. The last third of the duration allows for writes in flight
    /// and for clock drift.
    pub fn renew_deadline(self) -> Duration {
        self.0 * 2 / 3
    }

    pub fn renewal(self) -> Duration {
        self.0 / 6
    }

    /// The interval between a standby's reads, and between a leader's retries.
    pub fn poll(self) -> Duration {
        self.0 / 24
    }

    /// How long a replica that is not ready waits before taking a free Lease, so that a ready one gets it
    /// first.
    pub fn unready_delay(self) -> Duration {
        self.poll() * 4
    }

    /// The deadline of one request. It leaves time for a retry before the leadership expires.
    pub fn deadline(self) -> Duration {
        self.0 / 4
    }
}

pub fn holder(lease: &Value) -> Option<&str> {
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}

/// The spec of another holder's Lease, and when we first saw that spec.
#[derive(Default)]
pub struct ObservedLease(Option<(Value, Instant)>);

impl ObservedLease {
    /// Whether `me` may take the Lease, which is null if it does not exist.
    pub fn is_free(&mut self, lease: &Value, me: &str, timing: Timing, now: Instant) -> bool {
        match holder(lease) {
            // Deleting a Lease does not stop its holder.
            None if lease.is_null() => {}
            Some(other) if other != me => {
                if self.0.as_ref().is_none_or(|(spec, _)| *spec != lease["spec"]) {
                    self.0 = Some((lease["spec"].clone(), now));
                }
            }
            _ => self.0 = None,
        }
        self.0.as_ref().is_none_or(|(spec, since)| {
            now - *since >= spec["leaseDurationSeconds"].as_u64().map_or(timing.0, Duration::from_secs)
        })
    }
}

/// The Lease, acquired or renewed by `me`.
pub fn held_by(mut lease: Value, me: &str, timing: Timing, now: Timestamp) -> Value {
    let (is_new, is_new_holder) = (lease["spec"].is_null(), holder(&lease) != Some(me));
    let (spec, now) = (&mut lease["spec"], format!("{now:.6}"));
    if is_new_holder {
        let transitions = spec["leaseTransitions"].as_i64().unwrap_or(0) + i64::from(!is_new);
        spec["leaseTransitions"] = i32::try_from(transitions).unwrap_or(0).into();
        spec["holderIdentity"] = me.into();
        spec["acquireTime"] = now.clone().into();
    }
    spec["leaseDurationSeconds"] = timing.0.as_secs().into();
    spec["renewTime"] = now.into();
    lease
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TIMING: Timing = Timing(Duration::from_secs(12));

    fn lease(holder: &str, renewed: &str) -> Value {
        json!({"spec": {"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 20}})
    }

    #[test]
    fn a_lease_expires_after_its_own_duration_on_our_clock() {
        let (mut observed, start) = (ObservedLease::default(), Instant::now());
        for (second, lease, is_free) in [
            (0, lease("other", "1990"), false),
            (19, lease("other", "2990"), false),
            (38, lease("other", "2990"), false),
            (38, Value::Null, false),
            (39, Value::Null, true),
            (40, lease("third", "2990"), false),
            (41, lease("", "2990"), true),
            (42, lease("me", "2990"), true),
        ] {
            let now = start + Duration::from_secs(second);
            assert_eq!(observed.is_free(&lease, "me", TIMING, now), is_free, "{lease} at {second}");
        }
    }

    #[test]
    fn only_a_new_holder_is_a_transition() {
        let mut lease = json!({"metadata": {"labels": {"kept": "yes"}}});
        for (me, transitions) in [("a", 0), ("a", 0), ("b", 1)] {
            lease = held_by(lease, me, TIMING, Timestamp::UNIX_EPOCH);
            assert_eq!((holder(&lease), &lease["spec"]["leaseTransitions"]), (Some(me), &json!(transitions)));
        }
        assert_eq!(lease["spec"]["renewTime"], "1970-01-01T00:00:00.000000Z");
        assert_eq!(lease["metadata"]["labels"]["kept"], "yes");
    }
}
