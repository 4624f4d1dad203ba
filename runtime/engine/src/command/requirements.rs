//! Checks at the start what a Katalog's `lifecycle` demands of the day and of the cluster.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use orkestra_compiler::Requirements;
use serde_json::Value;

use crate::cluster::Connection;

/// Fails if something that is deprecated by now has not been accepted.
pub fn check_deprecations(requirements: &Requirements) -> Result<(), String> {
    requirements.check_day(TimeZone::UTC.to_datetime(Timestamp::now()).date())
}

/// A Pod only logs what is unmet. It may restart on any day and after any upgrade, and its CRs still need it.
pub(super) async fn check(requirements: &Requirements, connection: &Connection) -> Result<(), String> {
    let mut result = check_deprecations(requirements);
    if requirements.limits_kubernetes() {
        result =
            result.and(version(connection).await.and_then(|version| requirements.check_kubernetes(&version)));
    }
    match result {
        Err(why) if connection.is_in_cluster => {
            tracing::error!("{}", why.replace("\nhelp: ", "; "));
            Ok(())
        }
        result => result,
    }
}

async fn version(connection: &Connection) -> Result<String, String> {
    let text = connection.cluster().document("/version", None).await;
    let text = text.map_err(|error| format!("cannot read the cluster's version: {error}"))?;
    Ok(orkestra_core::json::text(&serde_json::from_str::<Value>(&text).unwrap_or_default(), &["gitVersion"])
        .into())
}
