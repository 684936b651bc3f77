//! The user's own `git`, fetching one commit into a temporary bare repository. Nothing is checked out, so
//! no filter, attribute or submodule has a say.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use crate::policy::git::{LONG_ID, MAX_OBJECT, Repository, is_id, short};
use crate::system::disk::MEGABYTE;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::process::{self, Outcome};
use crate::system::wait;

const TIMEOUT_VARIABLE: &str = "RECONCILE_GIT_TIMEOUT";
const TIMEOUT: Duration = Duration::from_secs(120);
const FETCHED: &str = "refs/fetched";
/// How far back the commit of an earlier pin is looked for.
const HISTORY: usize = 50;

const SETTINGS: [&str; 4] =
    ["core.hooksPath=/dev/null", "protocol.ext.allow=never", "gc.auto=0", "maintenance.auto=false"];
/// How git says that the other side lacks a revision, or will not hand out a commit by its id.
const REFUSALS: [&str; 4] =
    ["couldn't find remote ref", "not our ref", "unadvertised object", "invalid refspec"];

pub struct Download {
    pub commit: String,
    /// `git cat-file --batch`
    reader: Child,
    objects: BufReader<ChildStdout>,
    folder: TempDir,
}

/// The commits that a pin moves over.
#[derive(Clone, Debug, Default)]
pub struct News {
    /// The id and the subject of each, newest first.
    pub commits: Vec<(String, String)>,
    /// False if the earlier commit is not among their ancestors, as far as those were fetched.
    pub is_complete: bool,
}

enum Failure {
    Io(io::Error),
    TimedOut,
    NoRevision,
    Said(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Download {
    pub fn new(repository: &Repository, rev: &str, environment: &Environment) -> Result<Self, Finding> {
        let limit = timeout()?;
        let attempt = |hash: &str| {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            let builder = builder.prefix("reconcile-");
            let folder =
                builder.tempdir().or_else(|error| builder.tempdir_in(environment.cache()).or(Err(error)));
            let folder =
                folder.map_err(|error| Failure::Said(format!("there is no temporary folder: {error}")))?;
            let git = Git { folder: folder.path(), limit };
            git.run(
                git.command()
                    .args(["init", "--quiet", "--bare", "--template="])
                    .env("GIT_DEFAULT_HASH", hash),
            )?;
            let commit = git.fetch(&repository.address, rev, 1)?;
            let mut reader = git.command();
            reader
                .args(["cat-file", "--batch"])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let mut reader = reader.spawn()?;
            let objects = BufReader::new(reader.stdout.take().ok_or(io::Error::from(ErrorKind::BrokenPipe))?);
            Ok(Self { commit, reader, objects, folder })
        };
        let download = match attempt(if rev.len() == LONG_ID && is_id(rev) { "sha256" } else { "sha1" }) {
            Err(Failure::Said(said)) if said.contains("mismatched algorithms") => attempt("sha256"),
            other => other,
        };
        download.map_err(|failure| explain(failure, repository, rev, limit))
    }

    /// Fetches some history. None if that fails, which is no reason to stop an update.
    pub fn news_since(&self, repository: &Repository, old: &str) -> Option<News> {
        let git = Git { folder: self.folder.path(), limit: timeout().ok()? };
        git.fetch(&repository.address, &repository.rev, HISTORY + 1).ok()?;
        let is_complete =
            git.run(git.command().args(["merge-base", "--is-ancestor", old, &self.commit])).is_ok();
        let mut log = git.command();
        log.args(["rev-list", "--format=%H %s", "--encoding=UTF-8", &self.commit]);
        if is_complete {
            log.arg(format!("^{old}"));
        } else {
            log.arg(format!("--max-count={HISTORY}"));
        }
        let log = git.run(&mut log).ok()?;
        let lines = log.lines().filter_map(|line| line.split_once(' ')).filter(|(id, _)| is_id(id));
        let commits = lines.map(|(id, subject)| (id.to_owned(), subject.to_owned())).collect();
        Some(News { commits, is_complete })
    }

    /// An object as git hashes it.
    pub fn object(&mut self, repository: &Repository, id: &str) -> Result<Vec<u8>, Finding> {
        let mut read = || {
            writeln!(self.reader.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?, "{id}")?;
            let mut line = String::new();
            self.objects.read_line(&mut line)?;
            let header = line.trim_end().split_once(' ').map_or("", |(_, header)| header);
            let size = header.split_once(' ').and_then(|(_, size)| size.parse::<u64>().ok());
            let size = size.ok_or_else(|| io::Error::other("git does not have it"))?;
            if size > MAX_OBJECT {
                io::copy(&mut self.objects.by_ref().take(size + 1), &mut io::sink())?;
                return Err(ErrorKind::FileTooLarge.into());
            }
            let mut content = vec![0; size as usize + 1];
            self.objects.read_exact(&mut content)?;
            Ok([header.as_bytes(), b"\0", &content[..size as usize]].concat())
        };
        read().map_err(|error: io::Error| match error.kind() {
            ErrorKind::FileTooLarge => {
                let message = format!(
                    "a file in {} is larger than the limit of {} MB",
                    repository.name,
                    MAX_OBJECT / MEGABYTE
                );
                Finding::error(Code::Limit, message).help("keep it out of the policy and its skills")
            }
            _ => Finding::error(
                Code::Git,
                format!("cannot read {} of {}: {error}", short(id), repository.name),
            )
            .help("check the repository with `git fsck`"),
        })
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.reader.kill().ok();
        self.reader.wait().ok();
    }
}

struct Git<'a> {
    folder: &'a Path,
    limit: Duration,
}

impl Git<'_> {
    fn command(&self) -> Command {
        let mut command = crate::system::git::command();
        // Its messages are matched in English.
        command
            .env("LANGUAGE", "en")
            .env("LC_ALL", "C")
            .current_dir(self.folder)
            .arg("--git-dir")
            .arg(self.folder);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command
    }

    /// That many commits where the server allows that, else all the history.
    fn fetch(&self, address: &str, rev: &str, depth: usize) -> Result<String, Failure> {
        let fetch = |depth: &[&str], refspecs: &[&str]| {
            let mut command = self.command();
            command.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]).args(depth);
            command.args(["--", address]).args(refspecs);
            match std::io::stdin().is_terminal() || File::open("/dev/tty").is_ok() {
                true => checked(self.at_the_terminal(&mut command)?),
                false => self.run(command.env("GIT_TERMINAL_PROMPT", "0")),
            }
        };
        let refspec = format!("+{rev}:{FETCHED}");
        let fetched = match fetch(&[&format!("--depth={depth}")], &[&refspec]) {
            Err(Failure::Said(said)) if said.contains("support shallow") => fetch(&[], &[&refspec]),
            other => other,
        };
        let name = match fetched {
            Ok(_) => FETCHED,
            Err(Failure::Said(said)) if REFUSALS.iter().any(|refusal| said.contains(refusal)) => {
                if rev.len() < 4 || !rev.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                    return Err(Failure::NoRevision);
                }
                fetch(&[], &["+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"])?;
                rev
            }
            Err(failure) => return Err(failure),
        };
        match self.run(self.command().args(["rev-parse", "--verify", &format!("{name}^{{commit}}")])) {
            Ok(commit) if is_id(commit.trim()) => Ok(commit.trim().to_owned()),
            Ok(_) | Err(Failure::Said(_)) => Err(Failure::NoRevision),
            Err(failure) => Err(failure),
        }
    }

    fn run(&self, command: &mut Command) -> Result<String, Failure> {
        checked(process::run(command, self.limit)?)
    }

    /// In our own process group, since no other may ask the terminal for a password.
    fn at_the_terminal(&self, command: &mut Command) -> io::Result<Outcome> {
        let log = self.folder.join("stderr");
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()?;
        wait::try_until(self.limit, || child.try_wait().map(|status| status.is_some()))?;
        let status = child.try_wait()?;
        child.kill().ok();
        child.wait()?;
        Ok(Outcome {
            status,
            stdout: String::new(),
            stderr: String::from_utf8_lossy(&fs::read(log)?).into_owned(),
        })
    }
}

fn checked(outcome: Outcome) -> Result<String, Failure> {
    match outcome.status {
        None => Err(Failure::TimedOut),
        Some(status) if status.success() => Ok(outcome.stdout),
        Some(status) if outcome.stderr.trim().is_empty() => {
            Err(Failure::Said(format!("git ended with {status}")))
        }
        Some(_) => Err(Failure::Said(outcome.stderr)),
    }
}

fn timeout() -> Result<Duration, Finding> {
    let Some(text) = std::env::var(TIMEOUT_VARIABLE).ok().filter(|text| !text.trim().is_empty()) else {
        return Ok(TIMEOUT);
    };
    text.trim()
        .parse()
        .ok()
        .filter(|seconds| (1..=86_400).contains(seconds))
        .map(Duration::from_secs)
        .ok_or_else(|| {
            Finding::error(
                Code::Environment,
                format!("{TIMEOUT_VARIABLE} is not a number of seconds from 1 to 86400"),
            )
            .help("correct it, or unset it")
        })
}

fn explain(failure: Failure, repository: &Repository, rev: &str, limit: Duration) -> Finding {
    let name = &repository.name;
    let failed = |cause: &str| Finding::error(Code::Git, format!("cannot fetch {name} ({cause})"));
    match failure {
        Failure::Io(error) if error.kind() == ErrorKind::NotFound => {
            failed("git is not on PATH").help("install git")
        }
        Failure::Io(error) => failed(&error.to_string()).help("check that git runs"),
        Failure::TimedOut => failed(&format!("git did not finish within {} s", limit.as_secs()))
            .help(format!("check the connection, or allow more seconds with {TIMEOUT_VARIABLE}")),
        Failure::NoRevision => {
            Finding::error(Code::GitRevision, format!("{name} has no revision {}", short(rev)))
                .help("set `rev` to a branch, tag or commit that has been pushed there")
        }
        Failure::Said(said) => {
            // What follows the first fatal line is general advice.
            let said = repository.censor(&said);
            let lines: Vec<_> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            let end =
                lines.iter().position(|line| line.starts_with("fatal: ")).map_or(lines.len(), |at| at + 1);
            let cause: Vec<_> = lines[end.saturating_sub(3)..end]
                .iter()
                .map(|line| line.trim_start_matches("fatal: "))
                .collect();
            failed(&cause.join("; "))
                .help("check the address, and that `git ls-remote` can read it with your credentials")
        }
    }
}
