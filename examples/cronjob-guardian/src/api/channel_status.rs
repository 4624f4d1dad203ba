//! The cache of AlertChannels' readiness, which only the API reads.

use orkestra::Cache;
use serde::Deserialize;

use crate::crd::Condition;
use crate::crd::channel::AlertChannel;
use crate::settings::Settings;

/// The part of an AlertChannel's status that reports readiness.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChannelStatusView {
    pub status: Readiness,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Readiness {
    pub ready: bool,
    pub conditions: Vec<Condition>,
}

impl ChannelStatusView {
    pub fn cache(settings: &Settings) -> Cache<Self> {
        let channels = Cache::of::<AlertChannel>().with_labels(&settings.channel_selector);
        channels.reading(["status.ready", "status.conditions"])
    }
}
