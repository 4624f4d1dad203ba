//! `orkestra eval` and `orkestra notes`.

use std::path::Path;

use orkestra::internal::{read_document, report};
use orkestra_katalog::Sources;

use crate::evaluate::evaluate;
use crate::terminal;

pub fn eval(template: &str, data: Option<&Path>) -> Result<(), String> {
    let data = data.map(read_document).transpose()?.unwrap_or_default().to_json();
    let mut sources = Sources::default();
    let text = evaluate(template, &data, &mut sources).map_err(|error| {
        drop(report(&[*error], &sources));
        "the template has an error".to_owned()
    })?;
    terminal::print(&text);
    Ok(())
}

pub fn notes(word: Option<&str>) -> Result<(), String> {
    let unknown = || {
        let word = word.unwrap_or_default();
        let help = orkestra_functions::why_unsupported(word)
            .unwrap_or_else(|| "`orkestra notes` lists them all".to_owned());
        format!("no note mentions {word:?}\nhelp: {help}")
    };
    terminal::print(orkestra_functions::describe(word).ok_or_else(unknown)?.trim_end());
    Ok(())
}
