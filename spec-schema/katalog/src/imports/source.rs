//! Parses the references by which a Katalog names what it imports.

use std::fmt;
use std::net::IpAddr;

use url::Url;

/// Where an import comes from. Its text is its name in the lock file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// An artifact in an OCI registry.
    Oci {
        /// The host, with its port if it has one.
        registry: String,
        /// The path in it.
        repository: String,
        /// A tag or a digest.
        version: String,
    },
    /// A folder of a git repository.
    Git {
        /// What `git fetch` takes.
        url: String,
        /// Empty for the top.
        folder: String,
        /// A tag, a branch or a commit.
        version: String,
    },
    /// One file.
    Https(Url),
}

/// What is imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A Katalog or a Komposer.
    Katalog,
    /// A Motif.
    Motif,
}

impl Role {
    /// The environment variable that says where short names are.
    pub fn registry_variable(self) -> &'static str {
        match self {
            Self::Katalog => "ORK_REGISTRY",
            Self::Motif => "ORK_MOTIFS_REGISTRY",
        }
    }

    /// The files that stand for a folder, the preferred one first.
    pub fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Katalog => &["katalog.yaml", "komposer.yaml"],
            Self::Motif => &["motif.yaml"],
        }
    }
}

/// Whether a reference is only a name, perhaps with a version.
pub(crate) fn is_short_name(written: &str) -> bool {
    !written.contains('/') && !written.starts_with('.') && !is_scp_like(written)
}

/// As in `git@example.com:team/web.git`, but not `web@sha256:…`.
fn is_scp_like(written: &str) -> bool {
    let first = written.split('/').next().unwrap_or_default();
    first.split_once('@').and_then(|(_, rest)| rest.split_once(':')).is_some_and(|(host, _)| host != "sha256")
}

/// Whether a host, which may have a port, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let url = Url::parse(&format!("http://{host}"));
    url.iter().filter_map(Url::host_str).any(|host| {
        host == "localhost"
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}

impl Source {
    /// The URL of one file.
    pub fn https(written: &str) -> Result<Self, String> {
        let mut url = Url::parse(written).map_err(|why| format!("this is not a URL: {why}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("a URL cannot have a login, since the lock file would show it; use `auth`".into());
        }
        match url.scheme() {
            "https" => {}
            "http" if is_loopback(url.authority()) => {}
            "http" => return Err("a URL must start with https://, unless its host is on loopback".into()),
            other => {
                return Err(format!(
                    "a file cannot be fetched with `{other}://`; a URL starts with https://"
                ));
            }
        }
        url.set_fragment(None);
        Ok(Self::Https(url))
    }

    /// An artifact, with or without `oci://`. A version in `written` wins over `version`.
    pub fn oci(written: &str, version: Option<&str>) -> Result<Self, String> {
        let written = written.strip_prefix("oci://").unwrap_or(written);
        let Some((registry, rest)) = written.split_once('/').filter(|(host, _)| !host.is_empty()) else {
            return Err("this names no registry; write `oci://HOST/PATH:TAG`".into());
        };
        if registry.contains('@') {
            return Err("a reference cannot have a login; use `docker login`, or `auth`".into());
        }
        let (rest, after_at) = rest.split_once('@').map_or((rest, None), |(rest, at)| (rest, Some(at)));
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(rest, tag)| (rest, Some(tag)));
        let version = after_at.or(tag).or(version).unwrap_or("latest");
        let is_made_of = |text: &str, marks: &str| {
            !text.is_empty()
                && text.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
        };
        let is_name = |name: &str| is_made_of(name, "._-") && !name.starts_with('.');
        if !is_made_of(registry, ".-:[]") {
            return Err(format!("`{registry}` is not the host of a registry; write `oci://HOST/PATH:TAG`"));
        }
        if !repository.split('/').all(is_name) || repository != repository.to_lowercase() {
            return Err(format!(
                "`{repository}` is not a path of lower-case letters, digits, `.`, `_` and `-`"
            ));
        }
        let hex = version.strip_prefix("sha256:");
        if !hex
            .map_or(is_name(version), |hex| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit()))
        {
            return Err(format!("`{version}` is neither a tag nor a `sha256:` digest"));
        }
        Ok(Self::Oci { registry: registry.into(), repository: repository.into(), version: version.into() })
    }

    /// `URL[//FOLDER][@VERSION]`. A version in `written` wins over `version`.
    pub fn git(written: &str, version: Option<&str>) -> Result<Self, String> {
        let written = written.strip_prefix("git+").unwrap_or(written);
        let is_local = written.starts_with(['/', '.']);
        // The host may have an `@` or a `:` of its own.
        let path_start = match written.find("://") {
            Some(at) => written[at + 3..].find('/').map_or(written.len(), |slash| at + 3 + slash),
            None if is_local => 0,
            None if is_scp_like(written) => written.find(':').map_or(0, |colon| colon + 1),
            None => return Self::git(&format!("https://{written}"), version),
        };
        let (host, path) = written.split_at(path_start);
        let marks = if is_local { &['@'][..] } else { &['@', ':'] };
        let (path, written_version) = path.split_once(marks).map_or((path, None), |(a, b)| (a, Some(b)));
        let (path, folder) = path.split_once("//").unwrap_or((path, ""));
        let (url, folder) = (format!("{host}{path}"), folder.trim_end_matches('/'));
        match host.split_once("://") {
            Some(("http" | "https", _)) => drop(Self::https(&url)?),
            Some(("ssh", login)) if login.split_once('@').is_some_and(|(user, _)| user.contains(':')) => {
                return Err("a URL cannot have a password, since the lock file would show it".into());
            }
            Some(("ssh" | "file", _)) | None => {}
            Some((other, _)) => {
                return Err(format!("`{other}://` is not supported; write `oci://`, `https://` or `ssh://`"));
            }
        }
        let version = written_version.or(version).unwrap_or("HEAD");
        if version.contains("//") {
            return Err("the folder comes before the version, as in `URL//FOLDER@VERSION`".into());
        }
        let is_version = |letter: char| letter.is_ascii_alphanumeric() || "._-/+".contains(letter);
        if !version.starts_with(|first: char| first.is_ascii_alphanumeric())
            || !version.chars().all(is_version)
        {
            return Err(format!(
                "`{version}` is not a git tag, branch or commit; an artifact needs `oci://`"
            ));
        }
        if folder.split('/').any(|name| name == ".." || name == ".") {
            return Err(format!("the folder `{folder}` must be a plain path from the top of the repository"));
        }
        Ok(Self::Git { url, folder: folder.into(), version: version.into() })
    }

    /// An artifact or a git repository. `registry` gives the place of a short name.
    pub fn parse(
        written: &str,
        version: Option<&str>,
        is_oci: bool,
        registry: impl FnOnce() -> Result<String, String>,
    ) -> Result<Self, String> {
        if is_short_name(written) {
            Self::oci(&format!("{}/{written}", registry()?.trim_end_matches('/')), version)
        } else if is_oci || written.starts_with("oci://") {
            Self::oci(written, version)
        } else {
            Self::git(written, version)
        }
    }

    /// The last name of its path, which for a URL is the file's.
    pub fn name(&self) -> &str {
        let path = match self {
            Self::Oci { repository, .. } => repository,
            Self::Git { url, folder, .. } => {
                if folder.is_empty() {
                    url.trim_end_matches(".git")
                } else {
                    folder
                }
            }
            Self::Https(url) => url.path(),
        };
        path.rsplit(['/', ':']).find(|name| !name.is_empty()).unwrap_or("file")
    }

    /// The host and port that credentials are for. None if it is not reached by HTTP.
    pub(crate) fn host(&self) -> Option<String> {
        match self {
            Self::Oci { registry, .. } => Some(registry.clone()),
            Self::Git { url, .. } => Self::https(url).ok()?.host(),
            Self::Https(url) => Some(url.authority().to_owned()),
        }
    }

    /// Whether it is a git repository on this machine's disk.
    pub fn is_on_disk(&self) -> bool {
        matches!(self, Self::Git { url, .. } if url.starts_with(['/', '.']) || url.starts_with("file://"))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Oci { registry, repository, version } => {
                write!(
                    f,
                    "oci://{registry}/{repository}{}{version}",
                    if version.contains(':') { '@' } else { ':' }
                )
            }
            Self::Git { url, folder, version } => {
                write!(f, "git+{url}{}{folder}@{version}", if folder.is_empty() { "" } else { "//" })
            }
            Self::Https(url) => url.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(written: &str, version: Option<&str>, is_oci: bool) -> Result<String, String> {
        Source::parse(written, version, is_oci, || Ok("r.test/team/".into())).map(|source| source.to_string())
    }

    #[test]
    fn each_spelling_of_a_reference_has_one_name() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (written, version, is_oci, name) in [
            ("oci://r.test:5000/a/b", None, false, "oci://r.test:5000/a/b:latest"),
            ("oci://r.test/a:v1", Some("v2"), false, "oci://r.test/a:v1"),
            ("r.test/a@v1", None, true, "oci://r.test/a:v1"),
            ("r.test/a", Some("v2"), true, "oci://r.test/a:v2"),
            (&format!("oci://r.test/a:v1@{digest}"), None, false, &*format!("oci://r.test/a@{digest}")),
            ("web:v1", None, false, "oci://r.test/team/web:v1"),
            (&format!("web@{digest}"), None, false, &format!("oci://r.test/team/web@{digest}")),
            ("g.test/a/b@v1", None, false, "git+https://g.test/a/b@v1"),
            (
                "https://g.test:8443/a.git//x/y/@release/1",
                None,
                false,
                "git+https://g.test:8443/a.git//x/y@release/1",
            ),
            ("https://g.test/a:v1", None, false, "git+https://g.test/a@v1"),
            ("git@g.test:a.git", Some("v1"), false, "git+git@g.test:a.git@v1"),
            ("ssh://git@g.test:22/a//x", None, false, "git+ssh://git@g.test:22/a//x@HEAD"),
            ("file:///srv/a//x@v1", None, false, "git+file:///srv/a//x@v1"),
            ("../a@v1", None, false, "git+../a@v1"),
        ] {
            assert_eq!(parse(written, version, is_oci).as_deref(), Ok(name));
            assert_eq!(parse(name, None, false).as_deref(), Ok(name));
        }
    }

    #[test]
    fn what_is_unsafe_or_malformed_is_refused_without_showing_a_password() {
        for (written, why) in [
            ("http://g.test/a", "must start with https://"),
            ("http://127.0.0.1.g.test/a", "must start with https://"),
            ("https://u:hunter2@g.test/a", "cannot have a login"),
            ("ssh://u:hunter2@g.test/a", "cannot have a password"),
            ("oci://u:hunter2@r.test/a", "cannot have a login"),
            ("git://g.test/a", "`git://` is not supported"),
            ("https://g.test/a@--upload-pack=x", "is not a git tag"),
            ("https://g.test/a@v1//b", "the folder comes before"),
            ("https://g.test/a//../b", "must be a plain path"),
            ("oci://r.test", "names no registry"),
            ("oci://r.test/A", "lower-case"),
            ("oci://r.test/a/../b", "lower-case"),
            ("oci://r.test/a:", "neither a tag"),
            ("oci://r.test/a@sha256:abc", "neither a tag"),
        ] {
            let error = parse(written, None, false).unwrap_err();
            assert!(error.contains(why) && !error.contains("hunter2"), "{written}: {error}");
        }
    }
}
