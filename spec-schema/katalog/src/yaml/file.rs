//! Reads a file as text, and explains why one cannot be read.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use crate::limits::MAX_BYTES;
use crate::{Code, Diagnostic, Sources, Span, did_you_mean};

/// The text of a file. A file that cannot be read is still added to `sources`, so that it is watched for
/// changes.
pub(super) fn read(
    path: &Path,
    wanted_at: Option<Span>,
    sources: &mut Sources,
) -> Result<String, Diagnostic> {
    let embedded = sources.embedded().find(path).map(|(_, text)| Ok(text.into()));
    let bytes = match embedded.unwrap_or_else(|| bytes(path)) {
        Ok(bytes) if bytes.len() <= MAX_BYTES => bytes,
        failed => {
            sources.add(path, "");
            return Err(
                failed.map_or_else(|why| unreadable(path, wanted_at, &why), |_| too_large(path, wanted_at))
            );
        }
    };
    // This also decodes UTF-16, if the file starts with its byte order mark.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        let span = Span::new(sources.add(path, text), at, at + char::REPLACEMENT_CHARACTER.len_utf8());
        let error = Diagnostic::new(Code::Encoding, span, "this is not UTF-8 text");
        return Err(error.with_help("save the file as UTF-8"));
    }
    Ok(text.into_owned())
}

/// At most one byte more than the size limit.
pub(crate) fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn too_large(path: &Path, wanted_at: Option<Span>) -> Diagnostic {
    Diagnostic::new(Code::Limit, wanted_at, format!("`{}` goes past the size limit of 8 MiB", path.display()))
        .with_help("split it up; a Katalog counts together with the files that it includes and imports")
}

pub(crate) fn unreadable(path: &Path, wanted_at: Option<Span>, why: &io::Error) -> Diagnostic {
    let shown = path.display();
    if path.is_dir() {
        let yaml =
            names_in(path).into_iter().filter(|name| name.ends_with(".yaml") || name.ends_with(".yml"));
        let help = match yaml.min_by_key(|name| name != "katalog.yaml") {
            Some(name) => format!("name a file in it, such as `{}`", path.join(name).display()),
            None => "name a YAML file; this folder has none".into(),
        };
        return Diagnostic::new(
            Code::UnreadableFile,
            wanted_at,
            format!("`{shown}` is a folder, not a file"),
        )
        .with_help(help);
    }
    if why.kind() != ErrorKind::NotFound {
        return Diagnostic::new(Code::UnreadableFile, wanted_at, format!("cannot read `{shown}`: {why}"))
            .with_help("check the path and the file's permissions");
    }
    let help = match (similar_file(path), wanted_at) {
        (Some(name), _) => format!("did you mean `{}`?", path.with_file_name(name).display()),
        (None, Some(_)) => "a relative path starts at the folder of the file that it is written in".into(),
        (None, None) => "check the path; a relative one starts at the current folder".into(),
    };
    Diagnostic::new(Code::MissingFile, wanted_at, format!("there is no file `{shown}`")).with_help(help)
}

fn similar_file(path: &Path) -> Option<String> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    did_you_mean(path.file_name()?.to_str()?, names_in(folder).iter().map(String::as_str)).map(str::to_owned)
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().take(1000);
    let mut names: Vec<_> = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.sort();
    names
}
