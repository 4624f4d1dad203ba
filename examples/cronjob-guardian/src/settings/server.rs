//! The settings of a database server, which exist once under `storage.postgres` and once under `storage.mysql`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, CommandFactory, Parser, ValueEnum};

use super::parsers as parse;

#[derive(Debug, Clone, Parser)]
#[command(no_binary_name = true)]
pub struct Server {
    /// The server; required
    #[arg(long, value_parser = parse::line)]
    pub host: String,
    /// Its port
    #[arg(long, value_parser = parse::port)]
    pub port: u16,
    /// A database that exists; required
    #[arg(long, value_parser = parse::line)]
    pub database: String,
    /// An account that may create tables in it; required
    #[arg(long, value_parser = parse::line)]
    pub username: String,
    /// Best given as a variable, since other users can read flags
    #[arg(long, default_value = "")]
    pub password: Password,
    /// Whether to encrypt, and what to verify
    #[arg(long, ignore_case = true)]
    pub ssl_mode: SslMode,
    /// The PEM file of the CA that signed the server's certificate; no other is then trusted
    #[arg(long)]
    pub ssl_root_cert: Option<PathBuf>,
    /// The most connections at a time
    #[arg(long = "pool.max-open-conns", default_value = "100", value_parser = parse::count::<1, 10_000>)]
    pub max_open_conns: u32,
    /// A connection is replaced at this age
    #[arg(long = "pool.conn-max-lifetime", default_value = "1h", value_parser = parse::interval)]
    pub conn_max_lifetime: Duration,
    /// A connection that is unused for this long is closed
    #[arg(long = "pool.conn-max-idle-time", default_value = "10m", value_parser = parse::interval)]
    pub conn_max_idle_time: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Default)]
pub struct Password(pub String);

impl From<String> for Password {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("[redacted]")
    }
}

/// The flags of one kind of server, with its defaults.
pub fn flags(kind: &str, port: &'static str, ssl_mode: &'static str) -> Vec<Arg> {
    let command = Server::command().mut_arg("port", |it| it.default_value(port));
    let command = command.mut_arg("ssl_mode", |it| it.default_value(ssl_mode));
    let prefixed = |flag: &Arg| {
        let key = format!("storage.{kind}.{}", flag.get_long().unwrap_or_default());
        flag.clone().id(&key).long(key).required(false).help_heading("Database").display_order(None)
    };
    command.get_arguments().map(prefixed).collect()
}
