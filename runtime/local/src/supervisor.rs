//! Runs programs in a private folder so that neither outlives this process, however it ends.
//!
//! Two small shells outlive us just long enough, and each acts when its pipe is closed:
//! - the *killer* leads the programs' process group, and kills that group once we are gone;
//! - the *cleaner* removes our files once we and all the programs are gone.
//!
//! Neither is in our process group, so Ctrl-C at a terminal reaches only us.

use std::fs::{File, Permissions};
use std::io::{self, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::Error;

const KILLER: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
const CLEANER: &str = r#"trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$@""#;
const POLL: Duration = Duration::from_millis(100);
const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 12;

/// Files outside the private folder that are removed with it, and the lock that is kept until then.
pub struct LockedFiles {
    pub files: Vec<PathBuf>,
    pub lock: File,
}

/// A private folder and the programs that run in it. Dropping it ends and removes them all.
pub struct Supervisor {
    // Fields drop in this order: nothing is removed while a program could still write.
    programs: Mutex<Vec<Program>>,
    killer: Shell,
    cleaner: Shell,
    folder: TempDir,
}

/// A program that has ended.
pub struct Exit {
    pub program: String,
    pub status: ExitStatus,
    pub log: String,
}

impl From<Exit> for Error {
    fn from(Exit { program, status, log }: Exit) -> Self {
        Self::Exited { program, status: status.to_string(), log }
    }
}

impl Supervisor {
    /// Makes a folder in `parent` that only this user can enter.
    pub fn new(parent: &Path, locked: Option<LockedFiles>) -> Result<Self, Error> {
        let folder = tempfile::Builder::new()
            .prefix("orkestra-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .map_err(Error::at("make a folder in", parent))?;
        let mut cleaner = Shell::command(CLEANER, "orkestra-cleaner");
        cleaner.arg(folder.path());
        if let Some(locked) = locked {
            cleaner.args(locked.files).stdout(locked.lock);
        }
        Ok(Self {
            programs: Mutex::default(),
            cleaner: Shell::spawn(cleaner)?,
            killer: Shell::spawn(Shell::command(KILLER, "orkestra-killer"))?,
            folder,
        })
    }

    /// The private folder, which is also each program's working directory.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Starts a program, with its output going to a log called `name`.
    pub fn spawn(&self, name: &str, mut command: Command) -> Result<(), Error> {
        let mut spawn = || {
            let log = File::create(self.log_path(name))?;
            command
                .current_dir(self.folder())
                .process_group(self.killer.child.id().cast_signed())
                // Never read: holding it is what makes the cleaner wait for this program.
                .stdin(self.cleaner.trigger.try_clone()?)
                .stdout(log.try_clone()?)
                .stderr(log)
                .spawn()
        };
        let child = spawn().map_err(Error::at("run", Path::new(command.get_program())))?;
        self.programs.lock().push(Program { name: name.to_owned(), child });
        Ok(())
    }

    /// Resolves once any program has ended.
    pub async fn exit(&self) -> Exit {
        loop {
            let ended = self.programs.lock().iter_mut().find_map(|program| {
                let status = program.child.try_wait().ok()??;
                Some((program.name.clone(), status))
            });
            if let Some((program, status)) = ended {
                return Exit { log: self.log_tail(&program), program, status };
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Ends the program called `name` and stops watching it.
    pub fn stop(&self, name: &str) {
        self.programs.lock().retain(|program| program.name != name);
    }

    /// The last lines that the program called `name` wrote.
    pub fn log_tail(&self, name: &str) -> String {
        tail(&self.log_path(name)).unwrap_or_else(|cause| format!("(unreadable: {cause})"))
    }

    fn log_path(&self, name: &str) -> PathBuf {
        self.folder().join(format!("{name}.log"))
    }
}

fn tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.lines().collect();
    Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
}

struct Program {
    name: String,
    child: Child,
}

impl Drop for Program {
    fn drop(&mut self) {
        // Its state is thrown away, so a graceful shutdown would only be slower.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A shell that waits for a line on a pipe, or for the pipe's end.
struct Shell {
    child: Child,
    trigger: PipeWriter,
}

impl Shell {
    fn command(script: &str, name: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script, name]).process_group(0);
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn spawn(mut command: Command) -> Result<Self, Error> {
        let (reader, trigger) = io::pipe().map_err(Error::doing("make a pipe"))?;
        let child = command.stdin(reader).spawn().map_err(Error::doing("run /bin/sh"))?;
        Ok(Self { child, trigger })
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.trigger.write_all(b"\n");
        let _ = self.child.wait();
    }
}
