//! The arguments of `run`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

/// Which Katalogs, with which inputs.
#[derive(Args)]
pub struct Files {
    /// Katalog files [default: katalog.yaml, else komposer.yaml]
    #[arg(value_name = "FILE")]
    pub positional: Vec<PathBuf>,
    /// A Katalog file; may be repeated
    #[arg(short, long, value_name = "FILE")]
    pub file: Vec<PathBuf>,
    /// Set one of the Katalog's inputs; may be repeated, and wins over --values
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// A YAML file of inputs; may be repeated, and the last wins
    #[arg(long, value_name = "FILE")]
    pub values: Vec<PathBuf>,
    /// CRDs to check against, for kinds that have no `crdFile`; may be repeated. They are not installed
    #[arg(long, value_name = "FILE")]
    pub crd: Vec<PathBuf>,
}

/// Which cluster, and which part of it.
#[derive(Args)]
pub struct Target {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the Pod's account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Work only in this namespace; may be repeated [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = namespace)]
    pub namespace: Vec<String>,
}

/// Run the operators of a Katalog
#[derive(Args)]
pub struct Run {
    /// What to run.
    #[command(flatten)]
    pub files: Files,
    /// Start a local control plane, apply the sample CRs, and reload on every save
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    pub dev: bool,
    /// Apply the Katalog's `setup` and `crFiles` first
    #[arg(long)]
    pub apply_cr: bool,
    /// Where to run it.
    #[command(flatten)]
    pub target: Target,
    /// How to write the log, which goes to standard error
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// The least that is logged; `debug` shows every pass
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
}

/// How to write the log.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Reads a `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn namespace(text: &str) -> Result<String, String> {
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if is_plain && (1..=63).contains(&text.len()) && text.trim_matches('-') == text {
        return Ok(text.to_owned());
    }
    Err("a namespace is up to 63 lower-case letters, digits and hyphens".into())
}
