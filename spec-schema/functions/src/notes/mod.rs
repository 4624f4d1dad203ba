//! Notes: the functions that a Katalog's templates can call.
//!
//! Each is declared once, in the file of its family. The parser's signatures, `orkestra notes`, the manual's
//! page and a test of every example all come from that declaration.

mod arguments;
mod checks;
mod choice;
mod collections;
mod cron;
mod data;
mod help;
mod kinds;
mod layout;
mod limits;
mod math;
mod network;
mod objects;
mod patterns;
mod quantity;
mod random;
mod refusals;
mod strings;
#[cfg(test)]
mod tests;
mod time;
mod types;
mod typing;
mod versions;
mod workloads;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use arguments::Arguments;
pub use help::{describe, markdown};
use orkestra_template::{Library, Signature, Subject};
pub use quantity::billionths;
pub use refusals::{advice, refusal};
use serde_json::Value;
pub use typing::{ResultType, refused_argument};

type Outcome = Result<Value, String>;
type Paths = &'static [&'static [&'static str]];

/// A function that templates can call, with its documentation.
#[derive(Debug, Clone)]
pub struct Note {
    /// What a template calls it.
    pub name: &'static str,
    /// The heading that it is listed under.
    pub family: &'static str,
    /// The names of its parameters. A last one that ends in `...` takes any number of arguments.
    pub parameters: Vec<&'static str>,
    /// What it gives, in a sentence or two.
    pub summary: &'static str,
    /// A template that uses it.
    pub example: &'static str,
    /// What the example renders for the sample object.
    pub result: &'static str,
    /// How much of its first argument it looks at.
    pub subject: Subject,
    /// What it depends on besides its arguments.
    pub source: Source,
    run: fn(&Arguments) -> Outcome,
}

/// What a note's result depends on besides its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Nothing that changes while the operators run.
    Pure,
    /// [`Host::now`].
    Clock,
    /// [`Host::fill_random`].
    Random,
}

/// What notes need from the outside world.
pub trait Host {
    /// The current time.
    fn now(&self) -> jiff::Timestamp;
    /// Fills `bytes` with randomness good enough for passwords.
    fn fill_random(&self, bytes: &mut [u8]);
    /// Whether a loaded operator reconciles this kind and writes its `Ready` condition.
    fn operates(&self, api_version: &str, kind: &str) -> bool;
    /// Whether this StorageClass is known to bind a claim only once a Pod uses it.
    fn waits_for_first_consumer(&self, _storage_class: &str) -> bool {
        false
    }
}

/// Declares a note. `signature` is its name and its parameters, separated by spaces.
fn note(
    signature: &'static str,
    summary: &'static str,
    (example, result): (&'static str, &'static str),
    run: fn(&Arguments) -> Outcome,
) -> Note {
    let mut words = signature.split(' ');
    Note {
        name: words.next().unwrap_or_default(),
        family: "",
        parameters: words.collect(),
        summary,
        example,
        result,
        subject: Subject::Whole,
        source: Source::Pure,
        run,
    }
}

impl Note {
    /// The name and the parameters, as in `trim s cutset`.
    pub fn usage(&self) -> String {
        [&[self.name], &self.parameters[..]].concat().join(" ")
    }

    fn signature(&self, id: usize) -> Signature {
        let count = self.parameters.len();
        let variadic = self.parameters.last().is_some_and(|last| last.ends_with("..."));
        let (min_args, max_args) = if variadic { (count - 1, None) } else { (count, Some(count)) };
        Signature { id, min_args, max_args, subject: self.subject }
    }

    fn reads(self, paths: Paths) -> Note {
        Note { subject: Subject::Paths(paths), ..self }
    }

    fn indexes(self) -> Note {
        Note { subject: Subject::Indexed, ..self }
    }

    fn uses(self, source: Source) -> Note {
        Note { source, ..self }
    }
}

/// Every note, family by family. A note's position is its [`Signature::id`].
pub fn all() -> &'static [Note] {
    static ALL: LazyLock<Vec<Note>> = LazyLock::new(|| {
        let families = [
            ("Choice", choice::notes()),
            ("Strings", strings::notes()),
            ("Regular expressions", patterns::notes()),
            ("Math", math::notes()),
            ("Types", types::notes()),
            ("Collections", collections::notes()),
            ("Data", data::notes()),
            ("Random", random::notes()),
            ("Quantities", quantity::notes()),
            ("Versions", versions::notes()),
            ("Network", network::notes()),
            ("Checks", checks::notes()),
            ("Time", time::notes()),
            ("Cron", cron::notes()),
            ("Any object", objects::notes()),
            ("Workloads", workloads::notes()),
            ("Jobs", workloads::job_notes()),
            ("Services and Ingresses", kinds::traffic_notes()),
            ("Claims", kinds::claim_notes()),
            ("Autoscalers", kinds::autoscaler_notes()),
            ("Nodes", kinds::node_notes()),
        ];
        let named =
            |(family, notes): (_, Vec<Note>)| notes.into_iter().map(move |note| Note { family, ..note });
        families.into_iter().flat_map(named).collect()
    });
    &ALL
}

/// The notes of [`all`], as the template parser needs them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Builtin;

impl Library for Builtin {
    fn signature(&self, name: &str) -> Option<Signature> {
        static BY_NAME: LazyLock<HashMap<&str, Signature>> = LazyLock::new(|| {
            all().iter().enumerate().map(|(id, note)| (note.name, note.signature(id))).collect()
        });
        BY_NAME.get(name).copied()
    }

    fn names(&self) -> Vec<&str> {
        all().iter().map(|note| note.name).collect()
    }
}

/// Runs the note with this [`Signature::id`]. An error shows arguments only inside double quotes.
pub fn call(id: usize, args: &[Cow<'_, Value>], host: &dyn Host) -> Result<Value, String> {
    let note = all().get(id).ok_or_else(|| format!("there is no note number {id}"))?;
    let Signature { min_args, max_args, .. } = note.signature(id);
    if args.len() < min_args || max_args.is_some_and(|max| args.len() > max) {
        return Err(format!("wrong number of arguments: write {}", note.usage()));
    }
    let result = (note.run)(&Arguments { note, values: args, host })?;
    limits::check_values([&result])?;
    Ok(result)
}
