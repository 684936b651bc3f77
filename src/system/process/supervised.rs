//! A program that runs under a time limit and leaves no process behind.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::tree::Tree;
use crate::system::disk::MEGABYTE;
use crate::system::wait;

/// How long a program gets to go by itself, and again once it has been told to.
const GRACE: Duration = Duration::from_secs(1);
/// How long the pipes of a program that has ended may stay silent. Its children may hold them open.
const LINGER: Duration = Duration::from_millis(200);
const SURVEY_INTERVAL: Duration = Duration::from_millis(250);
const MAX_OUTPUT: u64 = 64 * MEGABYTE;
const STDERR_TAIL: usize = 16 * 1024;

/// Dropping it ends the program and all that it started. No method waits beyond the time limit.
pub struct Supervised {
    tree: Tree,
    deadline: Instant,
    input: Option<Sender<Vec<u8>>>,
    lines: Receiver<String>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_reader: JoinHandle<()>,
}

/// Why no more lines come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    Ended,
    TimedOut,
}

pub struct Outcome {
    /// None if the time ran out.
    pub status: Option<ExitStatus>,
    /// What has not been taken line by line.
    pub stdout: String,
    /// The last part only.
    pub stderr: String,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }
}

/// Runs a program to its end, with no input.
pub fn run(command: &mut Command, limit: Duration) -> io::Result<Outcome> {
    Ok(Supervised::start(command, limit)?.finish())
}

impl Supervised {
    pub fn start(command: &mut Command, limit: Duration) -> io::Result<Self> {
        let deadline = Instant::now().checked_add(limit).ok_or(io::ErrorKind::InvalidInput)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (tree, (Some(mut stdin), Some(stdout), Some(mut errors))) = Tree::spawn(command)? else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        // Each pipe has a thread, since any of them can block for as long as the program likes.
        let (input, pending) = mpsc::channel::<Vec<u8>>();
        thread::spawn(move || pending.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
        let (sender, lines) = mpsc::sync_channel(256);
        thread::spawn(move || {
            let (mut stdout, mut line) = (BufReader::new(stdout.take(MAX_OUTPUT)), Vec::new());
            while stdout.read_until(b'\n', &mut line).is_ok_and(|size| size > 0)
                && sender.send(String::from_utf8_lossy(&line).into_owned()).is_ok()
            {
                line.clear();
            }
        });
        let stderr = Arc::new(Mutex::new(Vec::new()));
        let tail = stderr.clone();
        let stderr_reader = thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let (Ok(size @ 1..), Ok(mut tail)) = (errors.read(&mut chunk), tail.lock()) {
                tail.extend(&chunk[..size]);
                let excess = tail.len().saturating_sub(STDERR_TAIL);
                tail.drain(..excess);
            }
        });
        Ok(Self { tree, deadline, input: Some(input), lines, stderr, stderr_reader })
    }

    /// A program that has stopped reading is no error here: its output or its status will tell.
    pub fn send(&self, bytes: impl Into<Vec<u8>>) {
        self.input.as_ref().map(|input| input.send(bytes.into()));
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// The next line of standard output, with its line end.
    pub fn line(&mut self) -> Result<String, Silence> {
        loop {
            let left = self.deadline.checked_duration_since(Instant::now()).ok_or(Silence::TimedOut)?;
            let had_ended = self.has_ended();
            match self.lines.recv_timeout(left.min(LINGER)) {
                Ok(line) => return Ok(line),
                Err(RecvTimeoutError::Timeout) if !had_ended => {}
                Err(_) => return Err(Silence::Ended),
            }
        }
    }

    /// Closes the input and waits for the end.
    pub fn finish(mut self) -> Outcome {
        self.close_input();
        let stdout = std::iter::from_fn(|| self.line().ok()).collect();
        wait::until(self.deadline.saturating_duration_since(Instant::now()), || self.has_ended());
        self.outcome(stdout)
    }

    /// The same, but stops waiting once the answer is yes. The status is then None.
    pub fn finish_when(mut self, mut is_done: impl FnMut() -> bool) -> Outcome {
        self.close_input();
        let mut stdout = String::new();
        let mut surveyed = Instant::now();
        wait::until(self.deadline.saturating_duration_since(surveyed), || {
            // Once the program has ended, nothing leads to the daemons that it started.
            if surveyed.elapsed() > SURVEY_INTERVAL {
                self.tree.survey();
                surveyed = Instant::now();
            }
            stdout.extend(self.lines.try_iter());
            is_done() || self.has_ended()
        });
        if self.has_ended() {
            stdout.extend(std::iter::from_fn(|| self.line().ok()));
        }
        self.outcome(stdout)
    }

    fn outcome(&mut self, stdout: String) -> Outcome {
        let status = self.tree.child.try_wait().ok().flatten();
        wait::until(LINGER, || status.is_none() || self.stderr_reader.is_finished());
        let stderr = self.stderr.lock().map(|tail| String::from_utf8_lossy(&tail).into_owned());
        Outcome { status, stdout, stderr: stderr.unwrap_or_default() }
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.tree.child.try_wait(), Ok(None))
    }
}

impl Drop for Supervised {
    /// Gently first, so that a server can release its locks.
    fn drop(&mut self) {
        if !self.has_ended() {
            self.tree.survey();
            if self.input.take().is_some() && Instant::now() < self.deadline {
                wait::until(GRACE, || self.has_ended());
            }
        }
        self.tree.terminate();
        wait::until(GRACE, || self.has_ended() && !self.tree.has_survivors());
        self.tree.kill();
        self.tree.child.kill().ok();
        self.tree.child.wait().ok();
    }
}
