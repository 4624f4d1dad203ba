//! Runs Kubernetes operators that are declared in YAML.
