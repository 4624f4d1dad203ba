//! Lists the files in a folder, on disk or among the embedded files.

use std::collections::BTreeMap;
use std::path::Path;

use crate::report::Report;
use crate::{Code, Diagnostic, Span, yaml};

pub(super) fn is_folder(path: &Path, report: &Report) -> bool {
    let embedded = report.sources.embedded();
    !embedded.has(path) && (!embedded.names_in(path).is_empty() || path.is_dir())
}

/// The paths of the files in a folder and below it, relative to it and sorted, or `None` once the reason has been
/// reported. Hidden folders are left out, and so is each path that `skips`, which is told whether it is a folder.
pub(super) fn files_in(
    root: &Path,
    wanted_at: Span,
    skips: impl Fn(&str, bool) -> bool,
    report: &mut Report,
) -> Option<Vec<String>> {
    let (mut files, mut open) = (Vec::new(), vec![String::new()]);
    while let Some(prefix) = open.pop() {
        let folder = root.join(&prefix);
        // Folders count too, so that links which form a cycle come to an end.
        if !report.budget.read(0) {
            report.add(yaml::too_large(root, Some(wanted_at)));
            return None;
        }
        let mut names = report.sources.embedded().names_in(&folder);
        if names.is_empty() {
            report.sources.watch(&folder);
            let unreadable = |why| {
                Diagnostic::new(
                    Code::UnreadableFile,
                    wanted_at,
                    format!("cannot list `{}`: {why}", folder.display()),
                )
            };
            names = names_on_disk(&folder).map_err(|why| report.add(unreadable(why))).ok()?;
        }
        for (name, is_folder) in names {
            let path = format!("{prefix}{name}");
            match is_folder {
                _ if skips(&path, is_folder) => {}
                true if name.starts_with('.') => {}
                true => open.push(path + "/"),
                false => files.push(path),
            }
        }
    }
    files.sort();
    Some(files)
}

/// Links are followed, because a mounted ConfigMap consists of them. A broken one is listed, so that reading it
/// fails; a pipe or a device is not, because reading it may never end.
fn names_on_disk(folder: &Path) -> std::io::Result<BTreeMap<String, bool>> {
    let mut names = BTreeMap::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let path = entry.path();
        if path.is_dir() || path.is_file() || !path.exists() {
            names.insert(entry.file_name().to_string_lossy().into_owned(), path.is_dir());
        }
    }
    Ok(names)
}
