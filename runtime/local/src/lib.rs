//! A local Kubernetes control plane for Orkestra and its tests. Internal: no stable API.
//!
//! [`ControlPlane::start`] runs etcd, kube-apiserver and kube-controller-manager as plain
//! processes, with a stand-in for the kubelet. No container really runs.

mod audit;
mod commands;
mod control_plane;
mod credentials;
mod error;
mod files;
mod kubeconfig;
mod kubelet;
mod options;
mod programs;
mod supervisor;

pub use audit::{MEASURED, Request};
pub use control_plane::ControlPlane;
pub use error::Error;
pub use kubelet::{ANNOTATION, refuses_success_criteria};
pub use options::Options;
pub use programs::{Source, with_causes};
