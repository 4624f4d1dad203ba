//! What the black-box tests share: control planes, a namespace for each test, and the program.
//!
//! Everything here blocks and panics, so that a test reads as a list of steps.

mod account;
mod browser;
mod cases;
mod plane;
mod pod;
mod program;
mod project;
mod proxy;
mod recording;
mod relay;
pub mod rendering;
mod replicas;
mod served;
mod servers;
mod service;
pub mod soak;
mod test;
mod tools;
mod wait;
mod webhook;

use std::path::{Path, PathBuf};

pub use account::{Account, compiled, generated_crd};
pub use browser::Browser;
pub use cases::{check_findings, example_crd};
pub use plane::{Plane, block_on, crd};
pub use pod::{Pod, account_token};
pub use program::{KillOnDrop, Launch, Output, Running, command, orkestra, succeed};
pub use project::Project;
pub use proxy::{Asked, Proxy, Treatment};
pub use recording::{Recording, Restored, assert_within};
pub use relay::{Protocol, Relay};
pub use serde_json::{Value, json};
pub use served::{Served, assert_scheme, http_client};
pub use servers::Server;
pub use service::{Balancer, webhook_address};
pub use test::{Test, condition, indent, operator};
pub use tools::{folder_with, from_conda_forge, helm, helm_example, lua, oras, promtool, uses_helm};
pub use wait::{eventually, next_second, stays, until};
pub use webhook::{Answer, Hit, Webhook};

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in a folder of the repository")
}

/// A folder or file of the corpus, which is kept outside the repository. `build.rs` sets `cfg(corpus)` where it
/// is present, so mark a test that calls this with `#[cfg_attr(not(corpus), ignore = "needs the corpus")]`.
#[track_caller]
pub fn corpus(path: &str) -> PathBuf {
    let path = Path::new(env!("CORPUS")).join(path);
    assert!(path.exists(), "{} is absent", path.display());
    path
}

/// Every `katalog.yaml` in a folder or below it, sorted.
pub fn katalogs_under(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(katalogs_under(&path));
        } else if path.ends_with("katalog.yaml") {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// The documents of a YAML text.
pub fn yaml(text: &str) -> Vec<Value> {
    let mut sources = orkestra_katalog::Sources::default();
    let documents = orkestra_katalog::parse_documents("test", text, &mut sources);
    let documents = documents.unwrap_or_else(|errors| panic!("{}", sources.render(&errors[0], false)));
    documents.iter().filter(|document| !document.is_null()).map(orkestra_katalog::Node::to_json).collect()
}
