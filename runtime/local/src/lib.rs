//! A local Kubernetes control plane for Orkestra and its tests. Internal: no stable API.
