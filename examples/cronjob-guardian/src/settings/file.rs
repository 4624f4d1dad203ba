//! Reads the YAML file of settings.

use std::fmt;
use std::path::Path;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{MessageFormatter, Spanned};

use super::parsers;
use super::sources::{FLAGS, Given, Source, flag, is_of, key_of};

/// Returns each key that has a value, with its line. Scalars stay text, so that the password `007` is not read as 7.
pub fn parse(path: &Path, text: &str) -> Result<Vec<Given>, String> {
    let mut found = Vec::new();
    // A snippet of the file could show a password.
    let options = serde_saphyr::options! { with_snippet: false };
    let is_blank = |line: &str| matches!(line.split('#').next().map(str::trim), Some("" | "---"));
    let first_line = || {
        text.replace("\r\n", "\n").split(['\n', '\r']).take_while(|line| is_blank(line)).count() as u64 + 1
    };
    let section = Section { path, prefix: String::new(), found: &mut found };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| section.deserialize(yaml))
        .map_err(|error| {
            // Only an error about the whole document has no location.
            let line = error.location().map_or_else(first_line, |at| at.line());
            let why = serde_saphyr::UserMessageFormatter.format_message(&error);
            format!("{}:{line}: {why}", path.display())
        })?;
    Ok(found)
}

struct Section<'a> {
    path: &'a Path,
    /// Such as `storage.postgres.`
    prefix: String,
    found: &'a mut Vec<Given>,
}

impl<'de> DeserializeSeed<'de> for Section<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        yaml.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Section<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let example =
            FLAGS.get_arguments().find_map(|flag| key_of(flag).strip_prefix(&self.prefix)?.split('.').next());
        write!(f, "keys such as `{}: `, with a plain space after each colon", example.unwrap_or_default())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    /// The error does not quote the text, because it could be `password:secret` with the space missing.
    fn visit_str<E: de::Error>(self, _: &str) -> Result<(), E> {
        Err(E::invalid_type(de::Unexpected::Other("text"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(written) = entries.next_key::<Spanned<String>>()? {
            let name = format!("{}{}", self.prefix, written.value);
            let prefix = format!("{name}.");
            let text = match flag(&name) {
                Some(flag) if is_of::<parsers::Names>(flag) => entries.next_value_seed(Names)?,
                Some(_) => entries.next_value::<Option<String>>()?,
                None if FLAGS.get_arguments().any(|flag| key_of(flag).starts_with(&prefix)) => {
                    entries.next_value_seed(Section { path: self.path, prefix, found: self.found })?;
                    continue;
                }
                None => entries.next_value::<IgnoredAny>().map(|_| Some(String::new()))?,
            };
            let place =
                format!("{}:{}: {}", self.path.display(), written.referenced.line(), name.escape_debug());
            self.found.extend(text.map(|text| Given { key: name, text, source: Source::File, place }));
        }
        Ok(())
    }
}

/// A YAML list, or comma-separated text.
struct Names;

impl<'de> DeserializeSeed<'de> for Names {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Self::Value, D::Error> {
        yaml.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Names {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of namespaces, such as [shop, billing]")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let names = std::iter::from_fn(|| items.next_element::<String>().transpose());
        Ok(Some(names.collect::<Result<Vec<_>, _>>()?.join(",")))
    }
}
