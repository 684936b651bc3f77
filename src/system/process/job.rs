//! The process tree on Windows: a job object, which every descendant joins by itself.

use std::io;
use std::process::Command;

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject};

use super::Pipes;

pub struct Tree {
    pub child: Box<dyn ChildWrapper>,
}

impl Tree {
    /// Uses the command up, since the wrapper has to own it.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, Pipes)> {
        let command = std::mem::replace(command, Command::new(command.get_program()));
        let mut child = CommandWrap::from(command).wrap(JobObject).spawn()?;
        let pipes = (child.stdin().take(), child.stdout().take(), child.stderr().take());
        Ok((Self { child }, pipes))
    }

    pub fn survey(&mut self) {}

    /// Windows has no gentle way to end a program without a window.
    pub fn terminate(&mut self) {
        self.kill();
    }

    pub fn has_survivors(&mut self) -> bool {
        false
    }

    pub fn kill(&mut self) {
        self.child.start_kill().ok();
    }
}
