//! Fetches a folder of a git repository with the `git` program, and so with the user's keys and helpers.

use std::path::Path;
use std::process::{Command, Stdio};

use orkestra_katalog::imports::{Artifact, Wanted};

use super::archive::unpack;
use super::credentials::{Credentials, GithubToken};
use super::transfer::{FetchError, Fetched, TIMEOUT, progress_bar};

/// A git hook that runs this program has these set, for its own repository.
const OF_ANOTHER_REPOSITORY: [&str; 5] =
    ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];
/// The files as they were committed, so that every machine gets the same digest.
const ATTRIBUTES: &str = "* -export-ignore -export-subst -text -filter -ident -working-tree-encoding\n";
const FORMS: &str = "this is taken as a git repository, and with `auth` it must not redirect; an artifact needs `oci://`, \
                     and a single file belongs under `imports.files`";
const HEADER_VARIABLE: &str = "ORKESTRA_GIT_HEADER";

pub fn fetch(url: &str, folder: &str, version: &str, wanted: &Wanted<'_>) -> Result<Fetched, FetchError> {
    let _bar = progress_bar(url, None);
    let scratch = tempfile::tempdir().map_err(|why| format!("cannot make a temporary folder: {why}"))?;
    let git =
        Git { folder: scratch.path(), credentials: Credentials::of(wanted.auth, GithubToken::AsPassword)? };
    let url =
        if url.starts_with('.') { wanted.folder.join(url).display().to_string() } else { url.to_owned() };
    let unreachable = |why| FetchError::Unreachable(format!("{why}\nhelp: {FORMS}"));
    // A repository can fetch only from one with the same hash function, which shows in the length of an id.
    let listed = git.run(&["ls-remote", "--", &url, "HEAD", version]).map_err(unreachable)?;
    let is_sha256 = listed.split('\t').next().is_some_and(|id| id.len() == 64);
    let format = if is_sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
    git.run(&["init", "--bare", "--quiet", "--template=", format])?;
    std::fs::create_dir(scratch.path().join("info"))
        .and_then(|()| std::fs::write(scratch.path().join("info/attributes"), ATTRIBUTES))
        .map_err(|why| format!("cannot write to a temporary folder: {why}"))?;
    let fetch =
        |revision: &str| git.run(&["fetch", "--quiet", "--depth=1", "--no-tags", "--", &url, revision]);
    // Not every server gives out a commit by its id. The tag or branch may still be at it.
    if wanted.pin.is_none_or(|pin| fetch(&pin.digest).is_err()) {
        fetch(version)
            .map_err(|why| format!("{why}\nhelp: name a tag, a branch or the full id of a commit"))?;
    }
    let digest = git.run(&["rev-parse", "FETCH_HEAD^{commit}"])?;
    let tree = format!("{digest}:{folder}");
    if git.run(&["cat-file", "-t", &tree]).ok().is_none_or(|kind| kind != "tree") {
        return Err(format!("it has no folder `{folder}`").into());
    }
    let artifact = git.files_of(&tree).map_err(|why| match folder {
        "" => format!("{why}\nhelp: import only a folder of the repository, as in `URL//FOLDER@VERSION`"),
        _ => why,
    })?;
    Ok(Fetched { digest, artifact })
}

struct Git<'a> {
    /// An empty repository to fetch into.
    folder: &'a Path,
    credentials: Option<Credentials>,
}

impl Git<'_> {
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        for name in OF_ANOTHER_REPOSITORY {
            command.env_remove(name);
        }
        command.env("GIT_DIR", self.folder).env("GIT_ALLOW_PROTOCOL", "https:http:ssh:file");
        command.args([
            "-c",
            "http.lowSpeedLimit=100",
            "-c",
            &format!("http.lowSpeedTime={}", TIMEOUT.as_secs()),
        ]);
        if let Some(credentials) = &self.credentials {
            // Other users can read a command line, and git would repeat the header to any host that it is sent to.
            command.env(HEADER_VARIABLE, format!("Authorization: {}", credentials.header()));
            command.args([
                &format!("--config-env=http.extraHeader={HEADER_VARIABLE}"),
                "-c",
                "http.followRedirects=false",
            ]);
        }
        command.args(arguments).stdin(Stdio::null());
        command
    }

    fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.command(arguments).output().map_err(cannot_run)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(format!(
            "git says: {}",
            said.lines().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("; ")
        ))
    }

    fn files_of(&self, tree: &str) -> Result<Artifact, String> {
        let mut command = self.command(&["archive", "--format=tar", tree]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(cannot_run)?;
        let (mut artifact, mut output) =
            (Artifact::default(), child.stdout.take().ok_or("git has no output")?);
        // Git fails if the padding after the last file is not read.
        let unpacked = unpack(&mut output, &mut artifact)
            .inspect(|_| drop(std::io::copy(&mut output, &mut std::io::sink())));
        drop(output);
        let status = child.wait().map_err(cannot_run)?;
        artifact.add_links(&unpacked?)?;
        if status.success() { Ok(artifact) } else { Err(format!("`git archive` ended with {status}")) }
    }
}

fn cannot_run(why: std::io::Error) -> String {
    format!("cannot run git: {why}")
}
