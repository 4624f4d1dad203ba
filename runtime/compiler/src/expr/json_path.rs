//! Compiles a `field` that is a JSONPath, and finds what it reads.

use jsonpath_rust::parser::model::{
    Comparable, Filter, FilterAtom, FnArg, Segment, Selector as Pick, SingularQuery, SingularQuerySegment,
    Test, TestFunction,
};
use jsonpath_rust::parser::parse_json_path;
use orkestra_core::expr::{Selector, json_path_key, leads_to_flag};
use orkestra_katalog::{Code, Diagnostic, Text};
use orkestra_template::Step;

use super::compiler::Compiler;
use super::records::ContextRead;

/// The parser of JSONPath backtracks, so its time multiplies with each level.
const MAX_NESTING: usize = 6;

impl Compiler<'_> {
    pub(super) fn json_path(&mut self, field: &Text) -> Option<Selector> {
        if nesting(field) > MAX_NESTING {
            let message = format!("this JSONPath goes past the nesting limit of {MAX_NESTING} brackets");
            self.report(
                Diagnostic::new(Code::Limit, field.span, message)
                    .with_help("write it with fewer brackets, or as a template"),
            );
            return None;
        }
        let parsed = parse_json_path(field).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches([' ', '=']);
            format!("`{}` is not a JSONPath (RFC 9535): {cause}", field.value)
        });
        let query = self.checked(field.span, parsed)?;
        let mut reads = RootPaths::default();
        reads.absolute(&query.segments);
        let is_flag = leads_to_flag(&reads.0[0]);
        let ((), needs) = self.tracking(|compiler| {
            for path in reads.0 {
                compiler.read(ContextRead { path, span: field.span, is_explicit: true });
            }
        });
        let singular = query
            .segments
            .iter()
            .all(|segment| matches!(segment, Segment::Selector(Pick::Name(_) | Pick::Index(_))));
        Some(Selector::Query { query, singular, is_flag, span: field.span, needs })
    }
}

/// The keys that lead from `$`: first in the query itself, and then wherever a filter starts again from there.
#[derive(Default)]
struct RootPaths(Vec<Vec<Step>>);

impl RootPaths {
    fn absolute(&mut self, segments: &[Segment]) {
        let keys = segments.iter().map_while(|segment| match segment {
            Segment::Selector(Pick::Name(name)) => key(name),
            _ => None,
        });
        self.0.push(keys.collect());
        segments.iter().for_each(|segment| self.segment(segment));
    }

    fn segment(&mut self, segment: &Segment) {
        let picks = match segment {
            Segment::Descendant(inner) => return self.segment(inner),
            Segment::Selector(pick) => std::slice::from_ref(pick),
            Segment::Selectors(picks) => picks,
        };
        for pick in picks {
            if let Pick::Filter(filter) = pick {
                self.filter(filter);
            }
        }
    }

    fn filter(&mut self, filter: &Filter) {
        match filter {
            Filter::Or(parts) | Filter::And(parts) => parts.iter().for_each(|part| self.filter(part)),
            Filter::Atom(FilterAtom::Filter { expr, .. }) => self.filter(expr),
            Filter::Atom(FilterAtom::Test { expr, .. }) => self.test(expr),
            Filter::Atom(FilterAtom::Comparison(comparison)) => {
                <[_; 2]>::from(comparison.vals()).into_iter().for_each(|side| self.comparable(side));
            }
        }
    }

    fn comparable(&mut self, comparable: &Comparable) {
        match comparable {
            Comparable::SingularQuery(SingularQuery::Root(segments)) => {
                let keys = segments.iter().map_while(|segment| match segment {
                    SingularQuerySegment::Name(name) => key(name),
                    SingularQuerySegment::Index(_) => None,
                });
                self.0.push(keys.collect());
            }
            Comparable::Function(function) => self.function(function),
            Comparable::SingularQuery(SingularQuery::Current(_)) | Comparable::Literal(_) => {}
        }
    }

    fn test(&mut self, test: &Test) {
        match test {
            Test::AbsQuery(query) => self.absolute(&query.segments),
            Test::RelQuery(segments) => segments.iter().for_each(|segment| self.segment(segment)),
            Test::Function(function) => self.function(function),
        }
    }

    fn function(&mut self, function: &TestFunction) {
        let arguments: Vec<&FnArg> = match function {
            TestFunction::Length(only) => vec![only],
            TestFunction::Value(only) | TestFunction::Count(only) => vec![only],
            TestFunction::Search(text, pattern) | TestFunction::Match(text, pattern) => vec![text, pattern],
            TestFunction::Custom(_, all) => all.iter().collect(),
        };
        for argument in arguments {
            match argument {
                FnArg::Test(test) => self.test(test),
                FnArg::Filter(filter) => self.filter(filter),
                FnArg::Literal(_) => {}
            }
        }
    }
}

fn key(name: &str) -> Option<Step> {
    json_path_key(name).map(|key| Step::Key(key.to_owned()))
}

/// How deep the brackets of a JSONPath go, outside its strings.
fn nesting(query: &str) -> usize {
    let (mut depth, mut deepest, mut quote) = (0_usize, 0, None);
    let mut characters = query.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => _ = characters.next(),
            (Some(open), close) if open == close => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads(query: &str) -> Vec<String> {
        let mut reads = RootPaths::default();
        reads.absolute(&parse_json_path(query).unwrap().segments);
        let name = |step: &Step| if let Step::Key(key) = step { format!(".{key}") } else { "?".to_owned() };
        reads.0.iter().map(|path| path.iter().map(name).collect()).collect()
    }

    #[test]
    fn a_filter_reads_only_the_paths_that_it_starts_from_the_root() {
        for (query, expected) in [
            ("$.a.b[0].c", &[".a.b"][..]),
            ("$.a[?search(@.b, 'c$')]", &[".a"]),
            ("$.a[?@.b == $.c['d.e'][1].f]", &[".a", ".c.d.e"]),
            ("$.a..[0, ?!($.b || @.c[?$.d[?@ > $.e]])]", &[".a", ".b", ".d", ".e"]),
            ("$.a[?length($.b) < count($.c[*]) && match(@, $.d)]", &[".a", ".b", ".c", ".d"]),
            ("$.a[?in(@, $.b)]", &[".a", ".b"]),
            ("$.a[?$..b]", &[".a", ""]),
        ] {
            assert_eq!(reads(query), expected, "{query}");
        }
    }
}
