//! CronJob Guardian: monitoring, SLAs and alerts for CronJobs. Internal: the library exists for the program's
//! tests and benchmark, and has no stable API.

pub mod api;
pub mod assemble;
pub mod cluster;
pub mod controllers;
pub mod counters;
pub mod crd;
pub mod delivery;
pub mod early_diagnostics;
pub mod error;
pub mod guardian;
pub mod metrics;
pub mod model;
pub mod outage;
pub mod overview;
pub mod rules;
pub mod schedule;
pub mod settings;
pub mod store;
pub mod tasks;
pub mod text;
pub mod work_queues;
