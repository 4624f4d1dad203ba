//! The entry point of a program that runs operators.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use orkestra_katalog::LoadOptions;
use orkestra_plan::Program;

use crate::command::{self, arguments::Run};
use crate::engine::{Crds, Engine, Settings, make_contact};
use crate::install::Installer;
use crate::typed::Registry;
use crate::{Error, Reconciler};

/// Runs the operators of a Katalog: declarative and remote ones as they are, and the others with the
/// reconcilers that are registered here.
///
/// ```no_run
/// #[tokio::main]
/// async fn main() -> std::process::ExitCode {
///     orkestra::Runtime::new().main().await
/// }
/// ```
#[derive(Debug, Default)]
#[must_use = "it does nothing until `main` or `run` is awaited"]
pub struct Runtime {
    reconcilers: Registry,
}

#[derive(Parser)]
#[command(about = "Runs the operators of a Katalog", long_about = None)]
struct CommandLine {
    #[command(flatten)]
    run: Run,
}

impl Runtime {
    /// A runtime with no reconciler of its own.
    ///
    /// ```
    /// let runtime = orkestra::Runtime::new();
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers the reconciler of the Katalog entry of this name, which must say
    /// `reconcile.default: false`. Such an entry without a reconciler, a reconciler without such an
    /// entry, and two reconcilers for one entry are errors at the start.
    ///
    /// ```
    /// # use orkestra::{Context, Failure, Outcome, Reconciler, Runtime};
    /// # struct Databases;
    /// # impl Reconciler for Databases {
    /// #     type Resource = serde_json::Value;
    /// #     async fn reconcile(&self, _: &Self::Resource, _: &Context) -> Result<Outcome, Failure> {
    /// #         Ok(Outcome::new())
    /// #     }
    /// # }
    /// let runtime = Runtime::new().register("database", Databases);
    /// ```
    pub fn register(mut self, entry: impl Into<String>, reconciler: impl Reconciler) -> Self {
        self.reconcilers.add(entry.into(), reconciler);
        self
    }

    /// Is `orkestra run`: takes the same arguments from the process's command line, with or without the
    /// word `run` before them, logs in the same way, and stops on SIGINT or SIGTERM. A `tracing`
    /// subscriber that is already set stays.
    ///
    /// ```no_run
    /// # async fn example() -> std::process::ExitCode {
    /// orkestra::Runtime::new().main().await
    /// # }
    /// ```
    pub async fn main(self) -> ExitCode {
        crate::typed::log_panics();
        let words = std::env::args_os().enumerate().filter(|(at, word)| *at != 1 || word != "run");
        match command::variables::parse::<CommandLine>(words.map(|(_, word)| word)) {
            Ok(CommandLine { run }) => command::exit_code(command::run(&run, &self.reconcilers).await),
            Err(code) => code,
        }
    }

    /// Runs these Katalog files in all namespaces until `shutdown` resolves, for a program with a
    /// command line of its own. It logs through `tracing`, serves no HTTP, holds no election and installs nothing:
    /// an operator whose CRD
    /// is missing waits for it.
    ///
    /// # Errors
    ///
    /// If a file has errors, which the message lists with their places; if entries and reconcilers do
    /// not match; or if the cluster cannot be reached.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let client = orkestra::kube::Client::try_default().await?;
    /// let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    /// orkestra::Runtime::new().run(["katalog.yaml"], client, interrupted).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn run(
        self,
        files: impl IntoIterator<Item = impl Into<PathBuf>>,
        client: kube::Client,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let files: Vec<_> = files.into_iter().map(Into::into).collect();
        let program = Program::compile(orkestra_katalog::load(&files, &LoadOptions::default()));
        if program.errors() > 0 {
            return Err(Error::new(program.report(false).collect::<Vec<_>>().join("\n\n")));
        }
        program.report(false).for_each(|warning| tracing::warn!("{warning}"));
        let settings = Settings { reconcilers: self.reconcilers, ..Settings::default() };
        let engine = Engine::new(&program, client, settings)?;
        make_contact(&engine.shared().cluster, "the cluster").await?;
        Installer(engine.shared()).install_crds(Crds::Leave).await?;
        engine.find_kinds().await?;
        engine.run(|| {}, shutdown).await;
        Ok(())
    }
}
