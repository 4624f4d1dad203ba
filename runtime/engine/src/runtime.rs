//! The entry point of a program that runs operators.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use futures::FutureExt;
use orkestra_compiler::Program;
use orkestra_katalog::imports::Imports;
use orkestra_katalog::{Embedded, LoadOptions};
use serde::de::DeserializeOwned;

use crate::cluster::{Cluster, check_connection};
use crate::command::{self, Run};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind};
use crate::extend::{Cache, Handle, Task};
use crate::install::{CrdPolicy, install_crds};
use crate::registrations::Registrations;
use crate::serve::Routes;
use crate::shared::Settings;
use crate::typed::{Failure, Reconciler};
use crate::webhooks::check_dispensable;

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
    registrations: Registrations,
    embedded: Embedded,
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
        self.registrations.reconcilers.add(entry.into(), reconciler);
        self
    }

    /// A handle to this runtime, for reconcilers, tasks and routes to keep.
    ///
    /// ```
    /// let runtime = orkestra::Runtime::new();
    /// let handle = runtime.handle();
    /// ```
    pub fn handle(&self) -> Handle {
        self.registrations.extensions.handle.clone()
    }

    /// Keeps a cache filled, on standbys too. It shares a watch with whatever else reads the same objects.
    /// Reconcilers and tasks start once every cache is filled, or knows why it cannot be.
    ///
    /// ```
    /// let nodes = orkestra::Cache::<serde_json::Value>::new("v1", "Node");
    /// let runtime = orkestra::Runtime::new().cache(&nodes);
    /// ```
    pub fn cache<T: DeserializeOwned + Send + Sync + 'static>(mut self, cache: &Cache<T>) -> Self {
        self.registrations.extensions.add_cache(cache, None);
        self
    }

    /// As [`Self::cache`], and calls `on_change` with the old and the new object for each change in what the
    /// cache reads: in order, on standbys too, and once the cache shows that change or a later one.
    ///
    /// Each object of the first list is reported as new, before any reconciler or task starts. After a reload
    /// or a relist, only differences are reported. An object that was deleted and created again is reported
    /// as those two changes, and a version that does not fit `T` as `None`. The function must not block. A
    /// panic in it is logged, and affects only that call.
    ///
    /// ```
    /// use orkestra::k8s_openapi::api::batch::v1::Job;
    /// use orkestra::{Cache, Runtime};
    ///
    /// let (runtime, jobs) = (Runtime::new(), Cache::<Job>::all().reading(["status"]));
    /// let handle = runtime.handle();
    /// let runtime = runtime.watch(&jobs, move |old, new| {
    ///     if let Some(job) = new.or(old) {
    ///         handle.wake_all("report", job.metadata.namespace.as_deref());
    ///     }
    /// });
    /// ```
    pub fn watch<T: DeserializeOwned + Send + Sync + 'static>(
        mut self,
        cache: &Cache<T>,
        on_change: impl Fn(Option<&T>, Option<&T>) + Send + Sync + 'static,
    ) -> Self {
        self.registrations.extensions.add_cache(cache, Some(Cache::listener(on_change)));
        self
    }

    /// Runs background work while this process leads; with shards, the leader of each does. The future is
    /// dropped at a stop, a reload or the loss of the Lease, and `start` makes another when the process next
    /// leads. After an error or a panic, which is logged with the name, it is started again with a growing
    /// wait; after `Ok`, not until the next reload or election. It must not block, and what it spawns is not
    /// stopped with it.
    ///
    /// ```
    /// let runtime = orkestra::Runtime::new();
    /// let handle = runtime.handle();
    /// let runtime = runtime.task("hourly", move || {
    ///     let handle = handle.clone();
    ///     async move {
    ///         loop {
    ///             tokio::time::sleep(std::time::Duration::from_secs(3600)).await;
    ///             handle.wake_all("report", None);
    ///         }
    ///     }
    /// });
    /// ```
    pub fn task<F: Future<Output = Result<(), Failure>> + Send + 'static>(
        mut self,
        name: &str,
        start: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        let task = Task { name: name.to_owned(), start: Arc::new(move || start().boxed()) };
        self.registrations.extensions.tasks.push(task);
        self
    }

    /// Appends this text, in the format of Prometheus, to each reply of `/metrics`, on standbys too. If it
    /// panics or takes more than 5 s, that reply goes without it.
    ///
    /// ```
    /// let runtime = orkestra::Runtime::new().metrics(|| async { "shop_orders 3\n".to_owned() });
    /// ```
    pub fn metrics<F: Future<Output = String> + Send + 'static>(
        mut self,
        text: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        self.registrations.endpoints.metrics.push(Arc::new(move || text().boxed()));
        self
    }

    /// Serves these routes beside the runtime's, on standbys too. A second call is an error at the start.
    ///
    /// ```
    /// let router = axum::Router::new().route("/hello", axum::routing::get(async || "Hello"));
    /// let runtime = orkestra::Runtime::new().serve(orkestra::Routes::new("greeter", router));
    /// ```
    pub fn serve(mut self, routes: Routes) -> Self {
        self.registrations.endpoints.routes.push(routes);
        self
    }

    /// Embeds a file in the program. A Katalog, or a file that one names, is looked up under this relative
    /// path before the disk is. With an embedded `katalog.yaml`, the program needs no argument.
    ///
    /// ```
    /// # macro_rules! include_str { ($path:literal) => { "" } }
    /// let runtime = orkestra::Runtime::new()
    ///     .embed("katalog.yaml", include_str!("../katalog.yaml"))
    ///     .embed("crds/database.yaml", include_str!("../crds/database.yaml"));
    /// ```
    pub fn embed(mut self, path: &str, text: impl Into<String>) -> Self {
        self.embedded.add(Path::new(path), text.into());
        self
    }

    /// Does what `orkestra run` does. It takes the same arguments from the process's command line, with or
    /// without the word `run` before them, logs in the same way, and stops on SIGINT or SIGTERM. A `tracing`
    /// subscriber that is already set stays.
    ///
    /// ```no_run
    /// # async fn example() -> std::process::ExitCode {
    /// orkestra::Runtime::new().main().await
    /// # }
    /// ```
    pub async fn main(self) -> ExitCode {
        self.main_with(std::env::args_os().skip(1).collect::<Vec<_>>()).await
    }

    /// As [`Self::main`], with these arguments in place of the process's. The program's name is not among
    /// them. The `ORKESTRA_` variables still count.
    ///
    /// ```no_run
    /// # async fn example() -> std::process::ExitCode {
    /// orkestra::Runtime::new().main_with(["katalog.yaml", "--leader-elect"]).await
    /// # }
    /// ```
    pub async fn main_with(self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let mut words: Vec<_> = arguments.into_iter().map(Into::into).collect();
        if words.first().is_some_and(|word| word == "run") {
            words.remove(0);
        }
        words.insert(0, std::env::args_os().next().unwrap_or_default());
        let mut run = match command::parse_arguments::<CommandLine>(words) {
            Ok(CommandLine { run }) => run,
            Err(code) => return code,
        };
        run.files.embedded = self.embedded;
        let _detach = self.registrations.extensions.handle.detach_on_drop();
        command::exit_code(command::run_with(&run, &self.registrations).await)
    }

    /// Runs these Katalog files in all namespaces until `shutdown` resolves, for a program with a
    /// command line of its own. It logs through `tracing`, serves no HTTP, holds no election and installs
    /// nothing: an operator whose CRD is missing waits for it. Caches, tasks and embedded files work as in
    /// [`Self::main`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidKatalog`] if a file has errors, which the message lists with their locations.
    /// [`ErrorKind::InvalidSetup`] if entries and reconcilers do not match, or the Katalog needs a webhook. [`ErrorKind::Connection`],
    /// [`ErrorKind::Unauthorized`] or [`ErrorKind::Forbidden`] if the cluster cannot be used.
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
        let options =
            LoadOptions { embedded: self.embedded, imports: Imports::Cached, ..LoadOptions::default() };
        let program = Program::compile(orkestra_katalog::load(&files, &options));
        if program.errors() > 0 {
            return Err(Error::new(
                ErrorKind::InvalidKatalog,
                program.report(false).collect::<Vec<_>>().join("\n\n"),
            ));
        }
        program.report(false).for_each(|warning| tracing::warn!("{warning}"));
        let _detach = self.registrations.extensions.handle.detach_on_drop();
        let installation = Settings::installation_of(client.default_namespace(), &files);
        self.registrations.check(&program)?;
        check_dispensable(&program.operators, "`Runtime::main` serves webhooks")
            .map_err(|why| Error::new(ErrorKind::InvalidSetup, why))?;
        let Registrations { reconcilers, extensions, .. } = self.registrations;
        let settings = Settings { installation, reconcilers, ..Settings::default() };
        let engine = Engine::new(&program, Cluster::new(client), settings, extensions);
        check_connection(&engine.shared.cluster, "the cluster").await?;
        install_crds(&engine.shared, CrdPolicy::Leave, None).await?;
        engine.find_kinds().await?;
        engine.run(|| {}, shutdown).await;
        Ok(())
    }
}
