//! Functions on semantic versions, read as leniently as Helm reads them.

use semver::{Comparator, Op, Version, VersionReq};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::function::function;
use crate::{Error, Function, ResultType};

const MAX_LENGTH: usize = 1024;
const OPERATOR: [char; 6] = ['=', '!', '<', '>', '~', '^'];

pub(super) fn functions() -> Vec<Function> {
    vec![
        function(
            "semverValid v",
            ResultType::Boolean,
            "Whether `v` is a version. A leading `v` is allowed, and so are `1` and `1.2`.",
            (r#"{{ semverValid "latest" }}"#, "false"),
            |a| Ok(parse(a.text(0)?.trim()).is_some().into()),
        ),
        function(
            "semverMajor v",
            ResultType::Integer,
            "The major number.",
            ("{{ semverMajor .spec.version }}", "1"),
            |a| Ok(version(a, 0)?.map_or(0, |v| v.major).into()),
        ),
        function(
            "semverMinor v",
            ResultType::Integer,
            "The minor number.",
            ("{{ semverMinor .spec.version }}", "4"),
            |a| Ok(version(a, 0)?.map_or(0, |v| v.minor).into()),
        ),
        function(
            "semverPatch v",
            ResultType::Integer,
            "The patch number.",
            ("{{ semverPatch .spec.version }}", "2"),
            |a| Ok(version(a, 0)?.map_or(0, |v| v.patch).into()),
        ),
        function(
            "semverCompare a b",
            ResultType::Integer,
            "-1, 0 or 1 as `a` is older than, the same as or newer than `b`; 0 if either is missing.",
            (r#"{{ semverCompare .spec.version "1.10.0" }}"#, "-1"),
            |a| Ok(version(a, 0)?.zip(version(a, 1)?).map_or(0, |(a, b)| a.cmp_precedence(&b) as i8).into()),
        ),
        function(
            "semverConstraint v range",
            ResultType::Boolean,
            "Whether `v` is in a range such as `^1.2`, `~1.2.3`, `1.x`, `1.2 - 1.4` or `<1 || >=2, \
             !=2.1.0`. A pre-release matches only where the range names one.",
            (r#"{{ semverConstraint .spec.version ">=1.2, <2" }}"#, "true"),
            constraint,
        ),
        function(
            "semverBump v part",
            ResultType::Text,
            "The next `major`, `minor` or `patch` version, without a leading `v`.",
            (r#"{{ semverBump .spec.version "minor" }}"#, "1.5.0"),
            bump,
        ),
    ]
}

fn parse(text: &str) -> Option<Version> {
    let text = text.strip_prefix(['v', 'V']).unwrap_or(text);
    let (numbers, labels) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut parts = numbers.splitn(3, '.').map(|part| part.parse::<u64>().ok());
    let mut next = || parts.next().unwrap_or(Some(0));
    Version::parse(&format!("{}.{}.{}{labels}", next()?, next()?, next()?)).ok()
}

fn version(a: &Arguments, at: usize) -> Result<Option<Version>, Error> {
    a.parsed(at, "a version such as 1.2.3", parse)
}

fn bump(a: &Arguments) -> Result<Value, Error> {
    let Some(old) = version(a, 0)? else { return Ok("".into()) };
    let raised = |part: u64| part.checked_add(1).ok_or(Error::Overflow);
    let new = match &*a.text(1)? {
        "major" => Version::new(raised(old.major)?, 0, 0),
        "minor" => Version::new(old.major, raised(old.minor)?, 0),
        // What follows 1.2.3-rc.1 is 1.2.3.
        "patch" => Version::new(
            old.major,
            old.minor,
            if old.pre.is_empty() { raised(old.patch)? } else { old.patch },
        ),
        _ => return Err(a.wrong(1, "major, minor or patch")),
    };
    Ok(new.to_string().into())
}

fn constraint(a: &Arguments) -> Result<Value, Error> {
    const EXPECTED: &str = "a range such as ^1.2 or >=1, <2";
    let range = a.parsed(1, EXPECTED, VersionRange::parse)?.ok_or_else(|| a.wrong(1, EXPECTED))?;
    Ok(version(a, 0)?.is_some_and(|version| range.has(&version)).into())
}

/// A range as `semverConstraint` takes it.
#[derive(Debug)]
pub struct VersionRange(Vec<Vec<Term>>);

impl VersionRange {
    /// None if it is malformed.
    pub fn parse(range: &str) -> Option<Self> {
        (range.len() <= MAX_LENGTH).then(|| range.split("||").map(terms).collect::<Option<_>>())?.map(Self)
    }

    /// Whether a text is a version in this range.
    pub fn contains(&self, version: &str) -> bool {
        parse(version).is_some_and(|version| self.has(&version))
    }

    fn has(&self, version: &Version) -> bool {
        self.0.iter().any(|terms| satisfies(version, terms))
    }
}

/// One comparison of a range.
#[derive(Debug)]
struct Term {
    comparator: Comparator,
    negated: bool,
}

/// Reads comparisons separated by commas or spaces. Unlike in Cargo, a bare version means `=`.
fn terms(range: &str) -> Option<Vec<Term>> {
    if let Some((low, high)) = range.split_once(" - ") {
        return Some(vec![term(">=", low.trim())?, term("<=", high.trim())?]);
    }
    let mut words = range.split([',', ' ']).filter(|word| !word.is_empty());
    let mut terms = Vec::new();
    while let Some(word) = words.next() {
        let version = word.trim_start_matches(OPERATOR);
        let operator = &word[..word.len() - version.len()];
        terms.push(term(operator, if version.is_empty() { words.next()? } else { version })?);
    }
    (!terms.is_empty()).then_some(terms)
}

fn term(operator: &str, version: &str) -> Option<Term> {
    let version = version.strip_prefix(['v', 'V']).unwrap_or(version);
    let text = match (operator, version) {
        ("" | "=", "*" | "x" | "X") => ">=0.0.0".to_owned(),
        _ => {
            // A pre-release needs all three numbers, which `>=1.28-0` leaves out.
            let version =
                if version.contains('-') { parse(version)?.to_string() } else { version.to_owned() };
            format!("{}{version}", if matches!(operator, "" | "!=") { "=" } else { operator })
        }
    };
    Some(Term { comparator: Comparator::parse(&text).ok()?, negated: operator == "!=" })
}

fn satisfies(version: &Version, terms: &[Term]) -> bool {
    if !version.pre.is_empty() && terms.iter().all(|term| term.comparator.pre.is_empty()) {
        return false;
    }
    // The semver crate matches a pre-release only if a comparator has the same three numbers, so one is added.
    let Version { major, minor, patch, pre, .. } = version.clone();
    let itself = Comparator { op: Op::Exact, major, minor: Some(minor), patch: Some(patch), pre };
    terms.iter().all(|term| {
        VersionReq { comparators: vec![term.comparator.clone(), itself.clone()] }.matches(version)
            != term.negated
    })
}
