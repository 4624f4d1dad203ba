//! `orkestra init`: a first operator, with a sample and a test.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, context};

use crate::schema::Format;
use crate::terminal;

const SCAFFOLD: [(&str, &str); 3] = [
    ("katalog.yaml", include_str!("../scaffold/katalog.yaml.j2")),
    ("cr.yaml", include_str!("../scaffold/cr.yaml.j2")),
    ("simulate.yaml", include_str!("../scaffold/simulate.yaml.j2")),
];
const SCHEMAS: [(&str, Format); 2] =
    [("schemas/katalog.json", Format::Katalog), ("schemas/simulate.json", Format::Simulate)];
/// Leaves room for a plural's ending and for `List`, within the 63 characters of a kind.
const LONGEST_NAME: usize = 50;

#[derive(Args)]
pub struct Init {
    /// The folder to write into; its name, such as `web-site`, also names the kind, WebSite
    name: PathBuf,
    /// The API group of the kind
    #[arg(long, default_value = "example.com", value_parser = group)]
    group: String,
}

pub fn init(Init { name: folder, group }: &Init) -> Result<(), String> {
    let whole =
        std::path::absolute(folder).map_err(|error| format!("cannot use {}: {error}", folder.display()))?;
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    let kind = kind_of(&name).map_err(|problem| format!("{name:?} cannot name a kind: {problem}"))?;
    let files = files(&name, &kind, group).map_err(|error| format!("the scaffold is broken: {error}"))?;
    if let Some(taken) =
        files.iter().map(|(file, _)| folder.join(file)).find(|path| path.symlink_metadata().is_ok())
    {
        return Err(format!(
            "{} exists already, and nothing was written\nhelp: choose another name, or move that file",
            taken.display()
        ));
    }
    for (file, text) in &files {
        let path = folder.join(file);
        write_new(&path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    terminal::print(&format!(
        "Wrote an operator for the kind {kind} to {}. In that folder, try:",
        folder.display()
    ));
    terminal::print("  orkestra validate --strict\n  orkestra simulate\n  orkestra run --dev");
    Ok(())
}

fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().into_iter().try_for_each(fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}

fn files(name: &str, kind: &str, group: &str) -> Result<Vec<(&'static str, String)>, minijinja::Error> {
    let mut templates = Environment::new();
    // The scaffold is full of Go templates, whose braces must stay as they are.
    templates.set_syntax(
        SyntaxConfig::builder().variable_delimiters("<=", "=>").keep_trailing_newline(true).build()?,
    );
    let values = context! { name => name, kind => kind, group => group };
    let scaffold =
        SCAFFOLD.into_iter().map(|(file, source)| Ok((file, templates.render_str(source, values.clone())?)));
    scaffold.chain(SCHEMAS.map(|(file, format)| Ok((file, format!("{}\n", format.schema()))))).collect()
}

/// `web-site` gives `WebSite`.
fn kind_of(name: &str) -> Result<String, String> {
    const READ_AS_NO_TEXT: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    if !is_label(name) || !name.starts_with(|c: char| c.is_ascii_lowercase()) || name.len() > LONGEST_NAME {
        return Err(format!(
            "use up to {LONGEST_NAME} lower-case letters, digits and hyphens, starting with a letter"
        ));
    }
    let capitalized = |word: &str| {
        word.chars()
            .enumerate()
            .map(|(at, c)| if at == 0 { c.to_ascii_uppercase() } else { c })
            .collect::<String>()
    };
    let kind: String = name.split('-').map(capitalized).collect();
    match orkestra_core::schema::built_in_named(&kind) {
        Some(taken) => Err(format!("Kubernetes has a {} already; try `my-{name}`", taken.type_ref.kind)),
        None if READ_AS_NO_TEXT.contains(&kind.to_lowercase().as_str()) => {
            Err(format!("YAML would not read it as a word; try `my-{name}`"))
        }
        None => Ok(kind),
    }
}

fn is_label(text: &str) -> bool {
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    is_plain && (1..=63).contains(&text.len()) && text.trim_matches('-') == text
}

fn group(text: &str) -> Result<String, String> {
    let is_domain = text.contains('.')
        && text.len() <= 189
        && text.split('.').all(is_label)
        && text.contains(char::is_alphabetic);
    let is_reserved =
        ["k8s.io", "kubernetes.io"].iter().any(|own| format!(".{text}").ends_with(&format!(".{own}")));
    if is_domain && !is_reserved {
        Ok(text.to_owned())
    } else {
        Err("use a domain of your own in lower case, such as platform.example.com".into())
    }
}

#[cfg(test)]
mod tests {
    use orkestra_core::schema::plural_of;

    use super::*;

    #[test]
    fn a_name_gives_its_kind_and_plural() {
        for (name, kind, plural) in [
            ("web-site", "WebSite", "websites"),
            ("policy", "Policy", "policies"),
            ("gateway2", "Gateway2", "gateway2s"),
            ("api-key", "ApiKey", "apikeys"),
            ("mesh", "Mesh", "meshes"),
        ] {
            assert_eq!((kind_of(name).as_deref(), &*plural_of(&kind.to_lowercase())), (Ok(kind), plural));
        }
        for name in ["", "Site", "2fa", "a_b", "a-", "config-map", "null", &"a".repeat(51)] {
            assert!(kind_of(name).is_err(), "{name}");
        }
    }
}
