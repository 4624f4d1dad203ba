//! What a bundle adds for a Katalog with webhooks. The runtime fills in the configurations and the Secret.

use orkestra_compiler::Program;
use orkestra_compiler::rbac::Account;
use orkestra_compiler::webhooks::{Address, Names, PORT, Service};
use orkestra_core::schema::crd;
use orkestra_core::{json, well_known};
use serde_json::{Value, json};

pub struct Webhooks<'a> {
    program: &'a Program,
    service: Service,
    pub names: Names,
}

impl<'a> Webhooks<'a> {
    pub fn of(program: &'a Program, release: &Account) -> Option<Self> {
        let start: String = release.name.chars().take(55).collect();
        let service = Service {
            namespace: release.namespace.clone(),
            name: format!("{}-webhook", start.trim_end_matches('-')),
        };
        program.has_webhooks().then(|| Self { program, names: Names::of_service(&service), service })
    }

    /// The objects of their own, which have the labels that select the Pods.
    pub fn objects(&self, selector: &Value) -> Vec<Value> {
        let Self { names, service, .. } = self;
        let metadata = |name: &str| json!({"name": name, "namespace": service.namespace, "labels": selector});
        let configuration = |kind: &str| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": names.configuration, "labels": selector}});
        let port = json!({"name": "webhook", "port": PORT, "targetPort": "webhook", "appProtocol": "https"});
        vec![
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(&names.secret)}),
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(&service.name), "spec": {"selector": selector, "ports": [port]}}),
            configuration("MutatingWebhookConfiguration"),
            configuration("ValidatingWebhookConfiguration"),
        ]
    }

    pub fn add_to_crd(&self, manifest: &mut Value) {
        if self.program.converted_crds().contains(crd::name(manifest)) {
            manifest["spec"]["conversion"] = Address::Service(self.service.clone()).conversion();
            *json::slot(manifest, &["metadata", "annotations", well_known::CONVERTED_BY]) =
                json!(self.names.configuration);
        }
    }

    pub fn add_to_container(&self, container: &mut Value) {
        let Service { namespace, name } = &self.service;
        let flags =
            [format!("--webhook-service={namespace}/{name}"), format!("--webhook-listen=0.0.0.0:{PORT}")];
        container["args"] =
            json::items(&container["args"]).iter().cloned().chain(flags.map(Value::from)).collect();
        container["ports"] = json!([container["ports"][0], {"name": "webhook", "containerPort": PORT}]);
        if !self.program.converted_crds().is_empty() {
            container["readinessProbe"]["httpGet"]["path"] = "/readyz/webhooks".into();
        }
    }
}
