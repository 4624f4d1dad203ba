//! A typed operator: each PostgresDatabase is a role and a database in a real PostgreSQL server, and a
//! ConfigMap and a Secret to sign in with. The Katalog beside this file adds status, Events and a consumer.

mod server;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ObjectMeta;
use kube::{CustomResource, ResourceExt};
use orkestra::{Context, Failure, Outcome, Reconciler, Runtime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::server::{Address, Server, Tenant};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.orkestra.dev", version = "v1", kind = "PostgresDatabase", namespaced)]
#[serde(rename_all = "camelCase")]
struct PostgresDatabaseSpec {
    connection_limit: u16,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Args {
    server: Address,
    check_every_seconds: u64,
}

struct Databases;

impl Reconciler for Databases {
    type Resource = PostgresDatabase;

    async fn reconcile(&self, database: &PostgresDatabase, context: &Context) -> Result<Outcome, Failure> {
        let tenant = tenant(database)?;
        let Args { server, check_every_seconds } = context.args()?;
        let name = format!("{}-postgres", database.name_any());
        let password = password(context.child(&name)?)?;
        Server::connect(&server).await?.ensure(&tenant, &password, database.spec.connection_limit).await?;

        let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
        let variables = [
            ("PGHOST", server.host),
            ("PGPORT", server.port.to_string()),
            ("PGDATABASE", tenant.name.clone()),
            ("PGUSER", tenant.name.clone()),
        ];
        let data = Some(BTreeMap::from(variables.map(|(key, value)| (key.to_owned(), value))));
        let string_data = Some(BTreeMap::from([("PGPASSWORD".to_owned(), password)]));
        Ok(Outcome::new()
            .with_child(ConfigMap { metadata: metadata.clone(), data, ..ConfigMap::default() })
            .with_child(Secret { metadata, string_data, ..Secret::default() })
            .with_status(serde_json::json!({"database": tenant.name, "secret": name}))
            // PostgreSQL cannot be watched.
            .with_requeue(Duration::from_secs(check_every_seconds)))
    }

    async fn cleanup(&self, database: &PostgresDatabase, context: &Context) -> Result<(), Failure> {
        // If the name is too long, nothing was ever created.
        let Ok(tenant) = tenant(database) else { return Ok(()) };
        let Args { server, .. } = context.args()?;
        Server::connect(&server).await?.remove(&tenant).await
    }
}

fn tenant(database: &PostgresDatabase) -> Result<Tenant, Failure> {
    // No Kubernetes name has an underscore, so no two CRs share this one.
    let name = format!("{}_{}", database.namespace().unwrap_or_default(), database.name_any());
    if name.len() > 63 {
        return Err(Failure::terminal(format!("PostgreSQL allows names of 63 bytes, and {name} is longer")));
    }
    Ok(Tenant { name, owner_comment: format!("PostgresDatabase {}", database.uid().unwrap_or_default()) })
}

/// Returns the password from an earlier reconcile, or a new one.
fn password(secret: Option<Secret>) -> Result<String, Failure> {
    if let Some(stored) = secret.and_then(|secret| secret.data?.remove("PGPASSWORD")) {
        return Ok(String::from_utf8(stored.0)?);
    }
    let mut random = [0; 16];
    getrandom::fill(&mut random)?;
    Ok(format!("{:032x}", u128::from_le_bytes(random)))
}

#[tokio::main]
async fn main() -> ExitCode {
    Runtime::new().register("database", Databases).main().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_postgresql_would_cut_is_a_terminal_failure() {
        let database = PostgresDatabase::new(&"a".repeat(63), PostgresDatabaseSpec { connection_limit: 1 });
        let failure = Databases.reconcile(&database, &Context::default()).await.unwrap_err();
        assert!(failure.is_terminal() && failure.to_string().contains("63 bytes"), "{failure}");
    }
}
