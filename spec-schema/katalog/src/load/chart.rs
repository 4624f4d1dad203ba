//! Reads a Helm chart into memory, so that a running operator keeps the version that it was loaded with.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path};
use std::sync::Arc;

use super::{folder, locate};
use crate::limits::{Budget, MAX_BYTES};
use crate::model::{ChartFiles, Child};
use crate::report::Report;
use crate::{Code, Diagnostic, Span, yaml};

type Files = BTreeMap<String, Vec<u8>>;

const IGNORE_FILE: &str = ".helmignore";

/// An item of `helm` with its chart, or `None` once the reason has been reported.
pub(super) fn with_files(mut item: Child, report: &mut Report) -> Option<Child> {
    let helm = item.helm.as_mut()?;
    let span = helm.chart.span;
    if helm.chart.to_string_lossy().contains("://") {
        let error = Diagnostic::new(Code::Chart, span, "a chart cannot be fetched from a repository");
        report.add(error.with_help("download it with `helm pull`, and give the path of the archive"));
        return None;
    }
    let path = locate::file(&helm.chart.value, span, report)?;
    let files = if folder::is_folder(&path, report) {
        read_folder(&path, span, report)?
    } else {
        let archive = read(&path, span, report)?;
        unpack(&archive, &mut report.budget).map_err(|why| report.add(bad_archive(&path, span, &why))).ok()?
    };
    let files = unpack_subcharts(files, &path, span, report)?;
    check(&files, &path, span).map_err(|error| report.add(error)).ok()?;
    helm.files = ChartFiles(Arc::new(files));
    report.sources.add_chart(&path, &helm.files);
    helm.chart.value = path;
    Some(item)
}

fn read(path: &Path, wanted_at: Span, report: &mut Report) -> Option<Vec<u8>> {
    report.sources.watch(path);
    let embedded = report.sources.embedded().find(path).map(|(_, text)| Ok(text.into()));
    let error = match embedded.unwrap_or_else(|| yaml::bytes(path)) {
        Ok(bytes) if report.budget.read(bytes.len()) => return Some(bytes),
        Ok(_) => yaml::too_large(path, Some(wanted_at)),
        Err(why) => yaml::unreadable(path, Some(wanted_at), &why),
    };
    report.add(error);
    None
}

fn read_folder(root: &Path, wanted_at: Span, report: &mut Report) -> Option<Files> {
    let ignore_file = root.join(IGNORE_FILE);
    report.sources.watch(&ignore_file);
    let exists = ignore_file.exists() || report.sources.embedded().has(&ignore_file);
    let patterns = if exists { read(&ignore_file, wanted_at, report)? } else { Vec::new() };
    let patterns = String::from_utf8_lossy(&patterns);
    let patterns: Vec<_> = patterns.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
    // With patterns beyond `*` and `?`, all files are read, and Helm picks among them.
    let is_simple = !patterns.iter().any(|pattern| pattern.starts_with('!') || pattern.contains(['[', '\\']));
    let skips = |path: &str, is_folder| {
        is_simple && (path == IGNORE_FILE || patterns.iter().any(|pattern| ignores(pattern, path, is_folder)))
    };
    let paths = folder::files_in(root, wanted_at, skips, report)?;
    paths
        .into_iter()
        .map(|path| read(&root.join(&path), wanted_at, report).map(|bytes| (path, bytes)))
        .collect()
}

/// Whether a line of `.helmignore` covers a path. A pattern without a slash is about a name at any depth.
fn ignores(pattern: &str, path: &str, is_folder: bool) -> bool {
    let (pattern, wants_folder) = pattern.strip_suffix('/').map_or((pattern, false), |rest| (rest, true));
    let subject = if pattern.contains('/') { path } else { path.rsplit('/').next().unwrap_or(path) };
    (is_folder || !wants_folder) && matches(pattern.trim_start_matches('/').as_bytes(), subject.as_bytes())
}

fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let next = text.split_first();
    match pattern.split_first() {
        None => text.is_empty(),
        Some((b'*', rest)) => {
            matches(rest, text) || next.is_some_and(|(byte, text)| *byte != b'/' && matches(pattern, text))
        }
        Some((b'?', rest)) => next.is_some_and(|(byte, text)| *byte != b'/' && matches(rest, text)),
        Some((wanted, rest)) => next.is_some_and(|(byte, text)| byte == wanted && matches(rest, text)),
    }
}

/// The files of an archive, without its top folder.
fn unpack(archive: &[u8], budget: &mut Budget) -> io::Result<Files> {
    let mut files = Files::new();
    let unzipped = flate2::read::GzDecoder::new(archive).take(2 * MAX_BYTES as u64);
    for entry in tar::Archive::new(unzipped).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(format!("the path {} leads out of it", path.display())));
        }
        let names = path.iter().filter(|name| *name != ".").skip(1).map(|name| name.to_string_lossy());
        let names: Vec<_> = names.collect();
        let Some((name, folders)) = names.split_last() else { continue };
        // `helm package` has applied the patterns already.
        let is_left_out = name == IGNORE_FILE || folders.iter().any(|folder| folder.starts_with('.'));
        if entry.header().entry_type().is_file() && !is_left_out {
            let mut bytes = Vec::new();
            if !budget.read(entry.read_to_end(&mut bytes)?) {
                return Err(io::Error::other("its files go past the size limit of 8 MiB"));
            }
            files.insert(names.join("/"), bytes);
        }
    }
    Ok(files)
}

/// Puts a folder in place of each archive under `charts`, so that its kinds can be found and a ConfigMap can hold it.
fn unpack_subcharts(mut files: Files, root: &Path, wanted_at: Span, report: &mut Report) -> Option<Files> {
    let is_archive = |path: &&String| {
        let parts: Vec<_> = path.split('/').collect();
        path.ends_with(".tgz")
            && parts.len() % 2 == 0
            && parts.iter().step_by(2).all(|part| *part == "charts")
    };
    while let Some(path) = files.keys().find(is_archive).cloned() {
        let unpacked = unpack(&files.remove(&path)?, &mut report.budget);
        let unpacked =
            unpacked.map_err(|why| report.add(bad_archive(&root.join(&path), wanted_at, &why))).ok()?;
        let folder = path.trim_end_matches(".tgz");
        files.extend(unpacked.into_iter().map(|(inside, bytes)| (format!("{folder}/{inside}"), bytes)));
    }
    Some(files)
}

fn bad_archive(path: &Path, wanted_at: Span, why: &io::Error) -> Diagnostic {
    Diagnostic::new(Code::Chart, wanted_at, format!("cannot unpack `{}`: {why}", path.display()))
        .with_help("name a chart's folder, or an archive from `helm package` or `helm pull`")
}

/// Checks that it is a chart, and has the subcharts that it depends on.
fn check(files: &Files, path: &Path, wanted_at: Span) -> Result<(), Diagnostic> {
    let described = |file: &str| yaml::parse_generated(str::from_utf8(files.get(file)?).ok()?).ok()?.pop();
    let error =
        |problem: &str| Diagnostic::new(Code::Chart, wanted_at, format!("`{}` {problem}", path.display()));
    let Some(chart) = described("Chart.yaml") else {
        return Err(error("has no valid Chart.yaml").with_help("name the folder that holds that file"));
    };
    let subcharts = files.keys().filter(|file| file.starts_with("charts/") && file.ends_with("/Chart.yaml"));
    let present: Vec<_> = subcharts.filter_map(|file| described(file)).collect();
    let mut wanted = chart["dependencies"].as_array().into_iter().flatten();
    match wanted.find(|wanted| present.iter().all(|subchart| subchart["name"] != wanted["name"])) {
        None => Ok(()),
        Some(missing) => Err(error(&format!("lacks its dependency {}", missing["name"]))
            .with_help(format!("run `helm dependency build {}`", path.display()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_cover_names_at_any_depth_and_paths_from_the_top() {
        for (pattern, path, is_folder, expected) in [
            ("*.swp", "templates/.a.yaml.swp", false, true),
            ("ci/", "charts/a/ci", true, true),
            ("ci/", "ci", false, false),
            ("/*.md", "README.md", false, true),
            ("/*.md", "docs/a.md", false, false),
            ("templates/?.yaml", "templates/a.yaml", false, true),
            ("", "a", false, false),
        ] {
            assert_eq!(ignores(pattern, path, is_folder), expected, "{pattern} {path}");
        }
    }
}
