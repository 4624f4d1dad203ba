//! A Site and the writes that it needs, as an author of a typed operator would put them.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{ConfigMap, Container, ContainerPort, PodSpec, PodTemplateSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::runtime::events::{Event, EventType};
use kube::{Api, Client, CustomResource, Resource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const MANAGER: &str = "site-operator";
pub const CONCURRENCY: u16 = 16;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "bench.example.com", version = "v1", kind = "Site", namespaced, status = "SiteStatus")]
pub struct SiteSpec {
    image: String,
    replicas: i32,
    port: i32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SiteStatus {
    phase: String,
    image: String,
    observed_generation: Option<i64>,
}

impl Site {
    pub async fn apply_children(&self, client: &Client) -> kube::Result<()> {
        let (namespace, apply) = (self.namespace().unwrap_or_default(), PatchParams::apply(MANAGER).force());
        let (deployment, config) = (self.deployment(), self.config());
        let deployments = Api::<Deployment>::namespaced(client.clone(), &namespace);
        deployments.patch(&deployment.name_any(), &apply, &Patch::Apply(&deployment)).await?;
        let configs = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
        configs.patch(&config.name_any(), &apply, &Patch::Apply(&config)).await.map(drop)
    }

    /// Writes the status if it has changed, and then returns the Event that says so.
    pub async fn update_status(&self, client: &Client) -> kube::Result<Option<Event>> {
        let image = self.spec.image.clone();
        let status =
            SiteStatus { phase: "Ready".into(), image, observed_generation: self.metadata.generation };
        if self.status.as_ref() == Some(&status) {
            return Ok(None);
        }
        let sites = Api::<Self>::namespaced(client.clone(), &self.namespace().unwrap_or_default());
        let patch = Patch::Merge(json!({"status": status}));
        sites.patch_status(&self.name_any(), &PatchParams::default(), &patch).await?;
        Ok(Some(Event {
            type_: EventType::Normal,
            reason: "Ready".into(),
            note: Some(format!("{} serves {}", self.name_any(), self.spec.image)),
            action: "SiteReady".into(),
            secondary: None,
        }))
    }

    fn child(&self, name: String) -> ObjectMeta {
        let owner_references = self.controller_owner_ref(&()).map(|owner| vec![owner]);
        ObjectMeta { name: Some(name), owner_references, ..ObjectMeta::default() }
    }

    fn deployment(&self) -> Deployment {
        let labels = Some([("app".to_owned(), self.name_any())].into());
        let container = Container {
            name: self.name_any(),
            image: Some(self.spec.image.clone()),
            ports: Some(vec![ContainerPort { container_port: self.spec.port, ..ContainerPort::default() }]),
            ..Container::default()
        };
        let spec = DeploymentSpec {
            replicas: Some(self.spec.replicas),
            selector: LabelSelector { match_labels: labels.clone(), ..LabelSelector::default() },
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta { labels, ..ObjectMeta::default() }),
                spec: Some(PodSpec { containers: vec![container], ..PodSpec::default() }),
            },
            ..DeploymentSpec::default()
        };
        Deployment { metadata: self.child(self.name_any()), spec, status: None }
    }

    fn config(&self) -> ConfigMap {
        let (name, namespace) = (self.name_any(), self.namespace().unwrap_or_default());
        let url = format!("http://{name}.{namespace}:{}", self.spec.port);
        ConfigMap {
            metadata: self.child(format!("{name}-config")),
            data: Some([("url".to_owned(), url)].into()),
            ..ConfigMap::default()
        }
    }
}
