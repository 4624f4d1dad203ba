//! The SQL. Every step is safe to repeat.

use orkestra::Failure;
use serde::Deserialize;
use tokio_postgres::{Client, Config, NoTls};

/// Where the server is. The administrator's password, if it needs one, is in `PGPASSWORD`.
#[derive(Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub user: String,
}

/// A role and a database of the same name.
pub struct Tenant {
    pub name: String,
    /// The role's comment, which distinguishes our role from one that someone else created.
    pub owner_comment: String,
}

pub struct Server(Client);

impl Server {
    pub async fn connect(Address { host, port, user }: &Address) -> Result<Self, Failure> {
        let mut config = Config::new();
        config.host(host).port(*port).user(user).dbname("postgres");
        if let Ok(password) = std::env::var("PGPASSWORD") {
            config.password(password);
        }
        let unreachable = |error| {
            Failure::retry(format!("cannot reach PostgreSQL at {host}:{port}: {}", Failure::from(error)))
        };
        let (client, connection) = config.connect(NoTls).await.map_err(unreachable)?;
        tokio::spawn(connection);
        Ok(Self(client))
    }

    pub async fn ensure(
        &self,
        tenant: &Tenant,
        password: &str,
        connection_limit: u16,
    ) -> Result<(), Failure> {
        let name = &tenant.name;
        match self.is_ours(tenant).await? {
            None => {
                self.run("CREATE ROLE %1$I; COMMENT ON ROLE %1$I IS %2$L", &[name, &tenant.owner_comment])
                    .await?
            }
            Some(false) => {
                return Err(Failure::retry(format!("the role {name} exists, and is not this CR's")));
            }
            Some(true) => {}
        }
        let limit = connection_limit.to_string();
        self.run("ALTER ROLE %I LOGIN PASSWORD %L CONNECTION LIMIT %s", &[name, password, &limit]).await?;
        if !self.owns_database(name).await? {
            self.run("CREATE DATABASE %1$I OWNER %1$I", &[name]).await?;
        }
        self.run("REVOKE ALL ON DATABASE %I FROM PUBLIC", &[name]).await
    }

    pub async fn remove(&self, tenant: &Tenant) -> Result<(), Failure> {
        if self.is_ours(tenant).await? != Some(true) {
            return Ok(());
        }
        if self.owns_database(&tenant.name).await? {
            self.run("DROP DATABASE %I WITH (FORCE)", &[&tenant.name]).await?;
        }
        self.run("DROP ROLE %I", &[&tenant.name]).await
    }

    /// Whether the role has this CR's comment. `None` means that the role does not exist.
    async fn is_ours(&self, tenant: &Tenant) -> Result<Option<bool>, Failure> {
        let query = "SELECT shobj_description(oid, 'pg_authid') FROM pg_roles WHERE rolname = $1";
        let role = self.0.query_opt(query, &[&tenant.name]).await?;
        Ok(role.map(|role| role.get::<_, Option<&str>>(0) == Some(&tenant.owner_comment)))
    }

    async fn owns_database(&self, name: &str) -> Result<bool, Failure> {
        let query = "SELECT FROM pg_database WHERE datname = $1 AND pg_get_userbyid(datdba) = $1";
        Ok(self.0.query_opt(query, &[&name]).await?.is_some())
    }

    /// These statements take no parameters, so the server's own `format` quotes the values.
    async fn run(&self, statement: &str, values: &[&str]) -> Result<(), Failure> {
        let formatted =
            self.0.query_one("SELECT format($1, VARIADIC $2::text[])", &[&statement, &values]).await?;
        Ok(self.0.batch_execute(formatted.get(0)).await?)
    }
}
