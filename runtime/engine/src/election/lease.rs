//! What a Lease says, and who may take it. No time in it is believed: another machine's clock wrote it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

/// The times of an election, all in proportion to the Lease's duration.
#[derive(Debug, Clone, Copy)]
pub struct Timing(pub Duration);

impl Timing {
    /// The rest of the duration is for writes that are on their way, and for clocks that run apart.
    pub fn renew_deadline(self) -> Duration {
        self.0 * 2 / 3
    }

    pub fn renewal(self) -> Duration {
        self.0 / 6
    }

    /// Between a standby's looks, and between a leader's tries.
    pub fn poll(self) -> Duration {
        self.0 / 24
    }

    /// For how long a replica that is not ready leaves a free Lease to one that is.
    pub fn deference(self) -> Duration {
        self.poll() * 4
    }

    /// Short enough for a second try before the mandate ends.
    pub fn deadline(self) -> Duration {
        self.0 / 4
    }
}

pub fn holder(lease: &Value) -> Option<&str> {
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}

/// Another's claim, and when we first saw it as it is.
#[derive(Default)]
pub struct Sighting(Option<(Value, Instant)>);

impl Sighting {
    /// Whether `me` may take the Lease, which is null if it does not exist.
    pub fn is_free(&mut self, lease: &Value, me: &str, timing: Timing, now: Instant) -> bool {
        match holder(lease) {
            // Deleting a Lease does not stop its holder.
            None if lease.is_null() => {}
            Some(other) if other != me => {
                if self.0.as_ref().is_none_or(|(claim, _)| *claim != lease["spec"]) {
                    self.0 = Some((lease["spec"].clone(), now));
                }
            }
            _ => self.0 = None,
        }
        self.0.as_ref().is_none_or(|(claim, since)| {
            now - *since >= claim["leaseDurationSeconds"].as_u64().map_or(timing.0, Duration::from_secs)
        })
    }
}

/// The Lease as `me` holds it from now on.
pub fn claimed(mut lease: Value, me: &str, timing: Timing, now: Timestamp) -> Value {
    let (is_new, changes_hands) = (lease["spec"].is_null(), holder(&lease) != Some(me));
    let (spec, now) = (&mut lease["spec"], format!("{now:.6}"));
    if changes_hands {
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
    fn a_claim_ends_after_its_own_duration_on_our_clock() {
        let (mut sighting, start) = (Sighting::default(), Instant::now());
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
            assert_eq!(sighting.is_free(&lease, "me", TIMING, now), is_free, "{lease} at {second}");
        }
    }

    #[test]
    fn only_a_change_of_hands_is_a_transition() {
        let mut lease = json!({"metadata": {"labels": {"kept": "yes"}}});
        for (me, transitions) in [("a", 0), ("a", 0), ("b", 1)] {
            lease = claimed(lease, me, TIMING, Timestamp::UNIX_EPOCH);
            assert_eq!((holder(&lease), &lease["spec"]["leaseTransitions"]), (Some(me), &json!(transitions)));
        }
        assert_eq!(lease["spec"]["renewTime"], "1970-01-01T00:00:00.000000Z");
        assert_eq!(lease["metadata"]["labels"]["kept"], "yes");
    }
}
