//! The functions' documentation, as `orkestra notes` prints it.

#[cfg(test)]
pub(crate) mod manual;

use crate::{Function, all};

/// The text of `orkestra notes [WORD]`; `None` if no function matches.
///
/// Without a word it lists every function by family. With a word it shows in full the functions whose name or
/// family contains it, an exact match first. If there are none, it searches the summaries.
pub fn describe(word: Option<&str>) -> Option<String> {
    let Some(word) = word.map(str::to_lowercase) else { return Some(overview()) };
    let has_word = |text: &str| text.to_lowercase().contains(&word);
    let mut found: Vec<&Function> =
        all().iter().filter(|function| has_word(function.name) || has_word(function.family)).collect();
    if found.is_empty() {
        found = all().iter().filter(|function| has_word(function.summary)).collect();
    }
    found.sort_by_key(|function| !function.name.eq_ignore_ascii_case(&word));
    (!found.is_empty()).then(|| found.into_iter().map(in_full).collect::<Vec<_>>().join("\n"))
}

fn families() -> impl Iterator<Item = &'static [Function]> {
    all().chunk_by(|a, b| a.family == b.family)
}

fn overview() -> String {
    let mut text = String::new();
    for family in families() {
        let width = family.iter().map(|function| function.usage().len()).max().unwrap_or(0);
        text += &format!("{}\n", family[0].family);
        text.extend(
            family.iter().map(|function| format!("  {:width$}  {}\n", function.usage(), function.summary)),
        );
        text.push('\n');
    }
    text + "Run `orkestra notes WORD` for examples.\n"
}

fn in_full(function: &Function) -> String {
    let Function { summary, example, .. } = function;
    let result = function.example_result.replace('\n', "\n           ");
    format!("{}\n  {summary}\n  Example: {example}\n  Result:  {result}\n", function.usage())
}
