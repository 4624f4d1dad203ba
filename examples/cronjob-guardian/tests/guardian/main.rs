//! The program, against a real API server.

mod api;
mod delivery;
mod fixture;
mod kubelet;
mod monitoring;
mod program;
#[path = "../store/servers.rs"]
mod servers;
mod upgrade;
