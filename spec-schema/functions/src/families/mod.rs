//! The functions themselves, one file for each family.

mod autoscalers;
mod checks;
mod choice;
mod claims;
mod collections;
mod cron;
mod data;
mod enriched;
mod enriched_pods;
mod jobs;
mod math;
mod network;
mod nodes;
mod objects;
mod patterns;
mod pod_references;
mod prometheus;
mod quantity;
mod random;
mod readers;
mod services;
mod sprig_lists;
mod sprig_maps;
mod sprig_scalars;
mod strings;
mod time;
mod time_layout;
mod types;
mod versions;
mod workloads;

#[cfg(test)]
pub(crate) use data::parse as parse_yaml;
pub(crate) use patterns::Pattern;
pub use patterns::{PatternCost, compile_pattern};
pub use quantity::billionths;
pub use types::type_name;
pub use versions::VersionRange;

use crate::Function;

/// Each family's heading and functions, in the order of the manual.
pub(crate) fn all() -> Vec<(&'static str, Vec<Function>)> {
    vec![
        ("Choice", choice::functions()),
        ("Strings", strings::functions()),
        ("Regular expressions", patterns::functions()),
        ("Math", math::functions()),
        ("Types", types::functions()),
        ("Collections", collections::functions()),
        ("Data", data::functions()),
        ("Sprig: maps", sprig_maps::functions()),
        ("Sprig: lists", sprig_lists::functions()),
        ("Sprig: text and numbers", sprig_scalars::functions()),
        ("Random", random::functions()),
        ("Quantities", quantity::functions()),
        ("Versions", versions::functions()),
        ("Network", network::functions()),
        ("Checks", checks::functions()),
        ("Time", time::functions()),
        ("Cron", cron::functions()),
        ("Prometheus", prometheus::functions()),
        ("Any object", objects::functions()),
        ("Workloads", [workloads::functions(), pod_references::functions()].concat()),
        ("Jobs", jobs::functions()),
        ("Services and Ingresses", services::functions()),
        ("Claims", claims::functions()),
        ("Autoscalers", autoscalers::functions()),
        ("Nodes", nodes::functions()),
        ("With `enrich`: Pods", enriched_pods::functions()),
        ("With `enrich`: other objects", enriched::functions()),
    ]
}
