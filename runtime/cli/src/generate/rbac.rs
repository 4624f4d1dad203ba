//! `orkestra generate rbac`.

use clap::Args;
use orkestra::internal::Files;
use orkestra_compiler::rbac::{Account, Grants, namespace};

use crate::terminal;

/// The arguments of `orkestra generate rbac`.
#[derive(Args)]
pub struct Rbac {
    #[command(flatten)]
    files: Files,
    /// The account that `orkestra run` will use
    #[arg(long, value_name = "NAMESPACE/NAME")]
    service_account: Account,
    /// The --namespace that `orkestra run` will get; may be repeated [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = namespace)]
    namespace: Vec<String>,
}

pub fn rbac(arguments: &Rbac) -> Result<(), String> {
    let Rbac { files, service_account: account, namespace: namespaces } = arguments;
    let program = files.load()?;
    let grants = Grants::of(&program, namespaces, &account.namespace)?;
    terminal::print(crate::render::yaml(&grants.manifests(account))?.trim_end());
    for remark in grants.remarks(account, !namespaces.is_empty()) {
        terminal::complain(&format!("note: {remark}"));
    }
    Ok(())
}
