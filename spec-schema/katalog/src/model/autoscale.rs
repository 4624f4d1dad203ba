//! `autoscale` on a workload: conditions that move its `replicas`.

use super::{Conditions, Duration, blocks};
use crate::Spanned;

blocks! {
    /// Moves a workload's `replicas` by conditions. It starts at the declared `replicas`.
    #[schemars(extend("required" = ["max"]))]
    pub struct Autoscale {
        /// The fewest replicas. The default is the declared `replicas`, or else 1.
        #[schemars(range(max = 1_000_000))]
        pub min: Option<u32>,
        /// The most replicas.
        #[schemars(range(max = 1_000_000))]
        pub max: u32,
        /// The least time between two changes. The default is `1m`.
        pub cooldown: Option<Duration>,
        /// When and how far to add replicas.
        pub scale_up: Option<Spanned<ScaleUp>>,
        /// When and how far to remove replicas.
        pub scale_down: Option<Spanned<ScaleDown>>,
    }

    /// When and how far to add replicas.
    pub struct ScaleUp {
        /// When to do it.
        pub conditions: ScaleConditions,
        /// The number to go to.
        pub target: Option<u32>,
        /// In place of `target`: how many to add each time.
        #[schemars(range(min = 1))]
        pub increment: Option<u32>,
    }

    /// When and how far to remove replicas.
    pub struct ScaleDown {
        /// When to do it.
        pub conditions: ScaleConditions,
        /// The number to go to.
        pub target: Option<u32>,
        /// In place of `target`: how many to remove each time.
        #[schemars(range(min = 1))]
        pub decrement: Option<u32>,
    }

    /// When to scale.
    pub struct ScaleConditions {
        /// All of these conditions must be true.
        pub when: Conditions,
        /// At least one of these conditions must be true.
        pub or: Conditions,
    }
}
