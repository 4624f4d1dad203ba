//! `orkestra render`: one reconcile in a sandbox, printed as manifests.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use orkestra::internal::{Files, System};
use orkestra_compiler::Program;
use orkestra_core::reconcile::{Ending, Report};
use orkestra_core::{ObjectRef, Operator, Reply};
use orkestra_functions::Host;
use orkestra_katalog::Sources;
use orkestra_simulator::{Rendering, Responder, Sandbox};
use serde_json::{Value, json};

use crate::terminal;

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    files: Files,
    /// A YAML or JSON file with one or more CRs; - for standard input
    #[arg(long, value_name = "FILE")]
    cr: PathBuf,
    /// A file of objects that exist already: children, what `cross` reads, Events; may be repeated
    #[arg(long, value_name = "FILE")]
    observed: Vec<PathBuf>,
    /// Make the reconcile fail with this error, to see its status and Events
    #[arg(long, value_name = "MESSAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    fail: Option<String>,
    /// Answer calls, or those whose URL contains TEXT, with status 200 and this file; may be repeated
    #[arg(long, value_name = "[TEXT=]FILE")]
    reply: Vec<String>,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    namespace: String,
    /// The user who writes the CRs, as admission rules see it
    #[arg(long = "as", value_name = "USER", default_value = "user")]
    user: String,
    /// A group of that user; may be repeated
    #[arg(long, value_name = "GROUP")]
    as_group: Vec<String>,
    /// The time of the reconcile, such as 2030-01-07T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<Timestamp>,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The children, the CR with its status, and the Events, for `kubectl apply -f -`
    Yaml,
    /// For each CR, an object with `children`, `status`, `events` and any `patches`
    Json,
}

/// An object in a file.
struct Document {
    location: String,
    body: Value,
}

/// One reconcile to show.
struct Task<'a> {
    operator: &'a Operator,
    cr: ObjectRef,
    /// Whether the CR came from a cluster, so that its children can refer to it.
    has_uid: bool,
}

pub fn render(arguments: &Render) -> Result<(), String> {
    let program = arguments.files.load()?;
    let unanswered = Arc::new(AtomicBool::new(false));
    let mut sandbox = arguments.sandbox(&program)?;
    sandbox.responder = replies(&arguments.reply, unanswered.clone())?;
    let mut failures = Vec::new();
    for checks in sandbox.unchecked() {
        terminal::complain(&format!("note: only a real API server checks this of a {checks}"));
    }
    for Task { operator, cr, has_uid } in arguments.load_crs(&program, &mut sandbox)? {
        let Some(mut rendering) = sandbox.render(operator, &cr) else {
            return Err(format!("the metadata of {cr} cannot be read"));
        };
        if !has_uid {
            rendering.disown();
        }
        terminal::print(arguments.output.show(&rendering)?.trim_end());
        let mut remarks = remarks(&rendering.report, rendering.cr.is_some());
        if unanswered.swap(false, Ordering::Relaxed) {
            remarks.push("`render` makes no calls; `--reply FILE` answers them".into());
        }
        remarks.iter().for_each(|remark| terminal::complain(&format!("note: {cr}: {remark}")));
        if let Ending::Failure { error, .. } = rendering.report.ending {
            let failure = format!("the pass of {cr} failed: {error}");
            match arguments.fail {
                Some(_) => terminal::complain(&format!("note: {failure}")),
                None => failures.push(failure),
            }
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
}

impl Render {
    fn sandbox(&self, program: &Program) -> Result<Sandbox, String> {
        let (mut sandbox, mut seed) = (Sandbox::new(program), [0; 32]);
        System.fill_random(&mut seed);
        sandbox.seed(&seed);
        sandbox.set_now(self.now.unwrap_or_else(|| System.now()));
        sandbox.failure.clone_from(&self.fail);
        sandbox.user = json!({"username": self.user, "groups": self.as_group});
        sandbox.variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let mut observed = Vec::new();
        for path in &self.observed {
            observed.extend(self.read(path)?);
        }
        observed.sort_by_key(|one| one.body["kind"] != "CustomResourceDefinition");
        // The latest Event is the one that the server stored last, and a list is sorted by name.
        let version = |one: &Document| one.body["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok();
        let (mut events, others): (Vec<_>, Vec<_>) =
            observed.into_iter().partition(|one| one.body["kind"] == "Event");
        events.sort_by_key(|event| version(event).unwrap_or(u64::MAX));
        for Document { location, body } in others.iter().chain(&events) {
            sandbox.observe(body).map_err(|error| format!("{location}: {error}"))?;
        }
        Ok(sandbox)
    }

    /// Stores all CRs before any has its reconcile, so that `cross` and `unique` see the others.
    fn load_crs<'a>(&self, program: &'a Program, sandbox: &mut Sandbox) -> Result<Vec<Task<'a>>, String> {
        let (mut tasks, mut seen) = (Vec::new(), HashSet::new());
        for Document { location, mut body } in self.read(&self.cr)? {
            let locate = |error: String| format!("{location}: {error}");
            let written = sandbox.target_of(&body).map_err(locate)?.kind;
            for path in written.schema.prune(&mut body) {
                let kind = &written.type_ref.kind;
                terminal::complain(&format!(
                    "warning: {location}: {path} is dropped: the schema of {kind} does not have it"
                ));
            }
            // A CR from a cluster has been admitted already.
            let has_uid = !body["metadata"]["uid"].is_null();
            let mut body =
                if has_uid { sandbox.converted(&body) } else { sandbox.admit(&body) }.map_err(locate)?;
            sandbox
                .take_warnings()
                .iter()
                .for_each(|warning| terminal::complain(&format!("warning: {location}: {warning}")));
            if body["metadata"]["generation"].is_null() {
                body["metadata"]["generation"] = 1.into();
            }
            let cr = sandbox.load(&body).map_err(locate)?;
            if !seen.insert((cr.kind.type_ref.clone(), cr.key())) {
                return Err(locate(format!("{cr} is in this file twice")));
            }
            let operators = operators_of(&cr, program, sandbox).map_err(locate)?;
            tasks.extend(operators.into_iter().map(|operator| Task { operator, cr: cr.clone(), has_uid }));
        }
        if tasks.is_empty() { Err(format!("{} holds no CR", self.cr.display())) } else { Ok(tasks) }
    }

    /// The objects of a file, with those of a `List` each by itself.
    fn read(&self, path: &Path) -> Result<Vec<Document>, String> {
        let mut sources = Sources::default();
        let mut documents = Vec::new();
        for node in orkestra::internal::read_documents(path, &mut sources)? {
            let (location, mut body) = (sources.location(node.span).to_string(), node.to_json());
            let is_list = body["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
            let bodies = match body.get_mut("items") {
                Some(Value::Array(items)) if is_list => std::mem::take(items),
                _ => vec![body],
            };
            for mut body in bodies {
                if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
                    metadata.entry("namespace").or_insert_with(|| self.namespace.clone().into());
                }
                documents.push(Document { location: location.clone(), body });
            }
        }
        Ok(documents)
    }
}

/// The operators that would reconcile a CR, or why there is none to render.
fn operators_of<'a>(
    cr: &ObjectRef,
    program: &'a Program,
    sandbox: &Sandbox,
) -> Result<Vec<&'a Operator>, String> {
    let all = program.operators.iter().map(|operator| &**operator);
    let type_of = |operator: &Operator| sandbox.kind(&operator.primary.kind).type_ref.clone();
    let mut operators: Vec<_> = all.clone().filter(|one| type_of(one) == cr.kind.type_ref).collect();
    let Some(&first) = operators.first() else {
        let kinds: Vec<_> = all.map(|operator| operator.primary.kind.to_string()).collect();
        return Err(format!(
            "no enabled entry reconciles {}\nhelp: the Katalog has {}; other objects go into --observed",
            cr.kind.type_ref,
            if kinds.is_empty() { "none".to_owned() } else { kinds.join(", ") }
        ));
    };
    operators.retain(|operator| sandbox.watches(operator, cr));
    if operators.is_empty() {
        return Err(format!(
            "the entry {} does not watch {cr}: its namespace or its selectors rule it out",
            first.name
        ));
    }
    match operators.iter().find_map(|operator| Some((&operator.name, operator.needs_code()?))) {
        Some((name, location)) => Err(format!(
            "the entry {name} has a typed reconciler ({location}), which is Rust code and cannot be rendered"
        )),
        None => Ok(operators),
    }
}

fn replies(arguments: &[String], unanswered: Arc<AtomicBool>) -> Result<Responder, String> {
    let mut replies = Vec::new();
    for argument in arguments {
        let (part, path) = argument.rsplit_once('=').unwrap_or(("", argument));
        let body = std::fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
        replies.push((part.to_owned(), body));
    }
    Ok(Box::new(move |request| match replies.iter().find(|(part, _)| request.url.contains(part)) {
        Some((_, body)) => Ok(Reply { status: 200, body: body.clone(), ..Reply::default() }),
        None => {
            unanswered.store(true, Ordering::Relaxed);
            Err("no call is made while rendering".into())
        }
    }))
}

/// What the manifests do not show.
fn remarks(report: &Report, still_exists: bool) -> Vec<String> {
    let ending = match &report.ending {
        _ if !still_exists => Some("the reconcile deletes it".to_owned()),
        Ending::Waiting(why) => Some(format!(
            "some children are held back: {why}\nhelp: give what they wait for, with a ready status, in --observed"
        )),
        Ending::Gated => {
            Some(report.held.clone().unwrap_or_else(|| "a gate of `preReconcile` holds it back".to_owned()))
        }
        Ending::Done => Some("it is being deleted, or its namespace is restricted".to_owned()),
        _ => None,
    };
    let again =
        report.again.then(|| "the reconcile changed what it had read, so another would follow".to_owned());
    report.notices.iter().cloned().chain(ending).chain(again).collect()
}

impl Format {
    fn show(self, Rendering { cr, children, patches, events, .. }: &Rendering) -> Result<String, String> {
        if let Self::Json = self {
            let status = cr.as_ref().and_then(|cr| cr.get("status")).cloned().unwrap_or_else(|| json!({}));
            let mut all = json!({"children": children, "status": status, "events": events});
            if !patches.is_empty() {
                all["patches"] = json!(patches);
            }
            return Ok(format!("{all:#}"));
        }
        let shown = yaml(children.iter().chain(cr).chain(events)).and_then(|objects| {
            // As comments, since `kubectl apply` would take a part of an object for the whole.
            let patches = yaml(patches)?.replace("---\n", "A patch:\n");
            Ok(patches.lines().fold(objects, |text, line| format!("{text}# {line}\n")))
        });
        shown.map_err(|error| format!("{error}; try --output json"))
    }
}

/// One YAML document for each object.
pub fn yaml<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Result<String, String> {
    let document = |object: &Value| {
        let (mut text, options) =
            ("---\n".to_owned(), serde_saphyr::ser_options! { prefer_block_scalars: false });
        serde_saphyr::to_fmt_writer_with_options(&mut text, object, options)
            .map_err(|_| format!("a {} cannot be shown as YAML", object["kind"]))?;
        Ok(text)
    };
    objects.into_iter().map(document).collect()
}
