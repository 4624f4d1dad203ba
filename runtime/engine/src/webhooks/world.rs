//! The cluster, as the rules see it at admission. They need no running controller, so a request is answered while
//! the operators start, reload and stop.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use orkestra_core::chart::{ChartError, Release};
use orkestra_core::events::{Interest, Occurrences, Query};
use orkestra_core::schema::{Kind, TypeRef};
use orkestra_core::{
    ApiError, Children, HealthAndMetrics, KindName, Lookup, Object, ObjectRef, Pick, Reads, Reply, Request,
    World, Write,
};
use orkestra_functions::Host;
use serde_json::Value;

use crate::cluster::unreadable;
use crate::controller::Controller;
use crate::host::System;
use crate::shared::Shared;

pub struct ReviewWorld<'a> {
    pub shared: &'a Shared,
    /// Without it no other CR is known, and `unique` is left to the reconcile.
    pub controller: Option<Arc<Controller>>,
}

/// The compiler keeps every rule that would ask for this out of admission.
fn only_in_a_reconcile<T>() -> Result<T, ApiError> {
    Err(ApiError::new("only a reconcile can do this"))
}

impl Host for ReviewWorld<'_> {
    fn now(&self) -> Timestamp {
        System.now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        System.fill_random(bytes);
    }

    fn checkpoint(&self, steps_ahead: usize) {
        crate::blocking::checkpoint(steps_ahead);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        self.shared.operates(&TypeRef::new(api_version, kind))
    }
}

#[async_trait]
impl World for ReviewWorld<'_> {
    async fn kind(&self, name: &KindName) -> Result<Option<Arc<Kind>>, ApiError> {
        self.shared.cluster.find_kind(name).await
    }

    fn children(&self, _: usize) -> Result<Option<Children>, ApiError> {
        only_in_a_reconcile()
    }

    fn events(&self, _: usize, _: Interest) -> Result<Vec<Arc<Object>>, ApiError> {
        only_in_a_reconcile()
    }

    fn occurrences(&self, _: usize, _: &Query<'_>) -> Result<Occurrences, ApiError> {
        only_in_a_reconcile()
    }

    fn crs_with_unique_key(&self, unique_key: &str) -> Vec<Arc<Object>> {
        self.controller
            .as_ref()
            .map(|controller| controller.crs_with_unique_key(unique_key))
            .unwrap_or_default()
    }

    async fn look_up(
        &self,
        Lookup { kind, namespace, pick, .. }: Lookup,
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let Pick::Name(name) = pick else { return only_in_a_reconcile() };
        self.fetch(&ObjectRef::new(&kind, &namespace, &name)).await.map(Vec::from_iter)
    }

    async fn fetch(&self, target: &ObjectRef) -> Result<Option<Arc<Object>>, ApiError> {
        let decode = |text: String| Object::decode(&target.kind, &text, &Reads::whole()).map(Arc::new);
        self.shared.cluster.fetch(target).await?.map(decode).transpose().map_err(unreadable)
    }

    async fn write(&self, _: &ObjectRef, _: Write<'_>) -> Result<Option<Arc<Object>>, ApiError> {
        only_in_a_reconcile()
    }

    async fn dry_run_create(&self, _: &ObjectRef, _: &Value) -> Result<(), ApiError> {
        only_in_a_reconcile()
    }

    async fn call(&self, request: &Request) -> Result<Reply, String> {
        self.shared.http.call(request).await
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    async fn render_chart(&self, _: &Release) -> Result<String, ChartError> {
        Err(ChartError::NotRun("only a reconcile can do this".to_owned()))
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn home_namespace(&self) -> &str {
        self.shared.cluster.client().default_namespace()
    }

    fn health_and_metrics(&self) -> HealthAndMetrics {
        self.controller.as_ref().map(|controller| controller.health_and_metrics()).unwrap_or_default()
    }
}
