//! `orkestra eval` and `orkestra notes`.

use std::path::Path;

use orkestra::internal::{Outcome, System, katalogs, terminal};
use orkestra_katalog::Sources;

pub fn eval(template: &str, data: Option<&Path>) -> Outcome {
    let data = data.map(katalogs::read_data).transpose()?.unwrap_or_default();
    let mut sources = Sources::default();
    let text = orkestra_compiler::evaluate(template, &data, &System, &mut sources).map_err(|error| {
        katalogs::show(&[*error], &sources);
        "the template has an error".to_owned()
    })?;
    terminal::print(&text);
    Ok(())
}

pub fn notes(word: Option<&str>) -> Outcome {
    let unknown = || {
        let word = word.unwrap_or_default();
        let help =
            orkestra_functions::refusal(word).unwrap_or_else(|| "`orkestra notes` lists them all".to_owned());
        format!("no note mentions {word:?}\nhelp: {help}")
    };
    terminal::print(orkestra_functions::describe(word).ok_or_else(unknown)?.trim_end());
    Ok(())
}
