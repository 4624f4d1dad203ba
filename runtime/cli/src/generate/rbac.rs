//! `orkestra generate rbac`.

use clap::Args;
use orkestra::internal::Files;
use orkestra_compiler::rbac::{Account, Grants, namespace};
use orkestra_compiler::webhooks::{Names, Service};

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
    /// The --webhook-service that `orkestra run` will get [default: it gets --webhook-url]
    #[arg(long, value_name = "NAMESPACE/NAME")]
    webhook_service: Option<Service>,
}

pub fn rbac(arguments: &Rbac) -> Result<(), String> {
    let Rbac { files, service_account: account, namespace: namespaces, webhook_service } = arguments;
    let program = files.load()?;
    let mut grants = Grants::of(&program, namespaces, &account.namespace)?;
    if program.has_webhooks() {
        let by_lease = || Names::of_lease(&account.namespace, &program.lease_name(), namespaces);
        let names = webhook_service.as_ref().map_or_else(by_lease, Names::of_service);
        grants.extend(Grants::of_webhooks(&program, &names, true));
    }
    terminal::print(crate::render::yaml(&grants.manifests(account))?.trim_end());
    for remark in grants.remarks(account, !namespaces.is_empty()) {
        terminal::complain(&format!("note: {remark}"));
    }
    Ok(())
}
