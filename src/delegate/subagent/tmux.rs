//! A subagent's tmux server. Each has its own, because a pane inherits the environment in which its
//! server started: that way the caller's API keys reach it through no argument and no file.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::process::{self, Outcome};
use crate::system::{durable, wait};

const SESSION: &str = "subagent";
const PANE: &str = "=subagent:0.0";
const SOCKET: &str = "reconcile.tmux";
/// A socket's address holds 104 bytes on macOS.
const LONGEST_SOCKET: usize = 100;
const LIMIT: Duration = Duration::from_secs(30);
/// How long Pi gets to close its session and its MCP servers.
const GRACE: Duration = Duration::from_secs(5);
/// The dead pane keeps Pi's last words. Pi wants the keys; a tmux that lacks them says nothing (`-q`).
const OPTIONS: [[&str; 3]; 5] = [
    ["-g", "remain-on-exit", "on"],
    ["-sq", "extended-keys", "on"],
    ["-sq", "extended-keys-format", "csi-u"],
    ["-g", "status-left", ""],
    ["-g", "status-right", "Ctrl-B D detaches "],
];

pub struct Tmux(PathBuf);

impl Tmux {
    pub fn find() -> Result<Self, Finding> {
        if cfg!(windows) {
            let finding =
                Finding::error(Code::ProgramMissing, "subagents need tmux, which Windows does not have");
            return Err(finding.help("run Pi and reconcile in WSL"));
        }
        process::find("tmux").map(Self).ok_or_else(|| {
            Finding::error(Code::ProgramMissing, "subagents need tmux, which is not on PATH")
                .help("install tmux 3 or later")
        })
    }

    pub fn server<'a>(&'a self, socket: &'a Utf8Path) -> Server<'a> {
        Server { tmux: self, socket }
    }

    /// For the server that `TMUX` names: the user's own.
    pub fn command(&self) -> Command {
        Command::new(&self.0)
    }
}

/// Not in the state folder, whose path may be too long for a socket.
pub fn socket_for(id: &str, environment: &Environment) -> Utf8PathBuf {
    let within = |folder: Utf8PathBuf| folder.join(socket_in_folder(id));
    let folders = ["XDG_RUNTIME_DIR", "TMPDIR"].into_iter().filter_map(|name| environment.folder_from(name));
    let mut sockets = folders.filter(|folder| folder.is_dir()).map(within);
    sockets.find(|socket| socket.as_str().len() <= LONGEST_SOCKET).unwrap_or_else(|| within("/tmp".into()))
}

/// Keeps a damaged record from ending some other server.
pub fn is_socket_for(socket: &Utf8Path, id: &str) -> bool {
    socket.ends_with(socket_in_folder(id))
}

fn socket_in_folder(id: &str) -> String {
    format!("subagent-{}/{SOCKET}", id.rsplit('-').next().unwrap_or_default())
}

pub struct Server<'a> {
    pub tmux: &'a Tmux,
    socket: &'a Utf8Path,
}

pub struct Pane {
    pub is_dead: bool,
    pub screen: String,
}

impl Server<'_> {
    /// Runs a program, with its folder and its environment, in the server's only pane.
    pub fn start(&self, title: &str, program: &Command) -> Result<(), Finding> {
        // Fails if it exists: in a shared /tmp it would be someone else's.
        let folder = self.socket.parent().unwrap_or(self.socket);
        let created = durable::folder_builder(0o700).create(folder);
        created.map_err(|error| Finding::io("make a folder for tmux's socket", folder, &error))?;
        let mut command = self.command();
        command.args(["-f", "/dev/null", "start-server", ";"]);
        for option in OPTIONS {
            command.arg("set-option").args(option).arg(";");
        }
        command.args(["new-session", "-d", "-s", SESSION, "-n", title, "-x", "120", "-y", "40", "--"]);
        command.args([program.get_program()].into_iter().chain(program.get_args()).map(literal));
        // tmux would expand a # in the argument of -c.
        if let Some(folder) = program.get_current_dir() {
            command.current_dir(folder).env("PWD", folder);
        }
        for (name, value) in program.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let cause = match process::run(&mut command, LIMIT) {
            Ok(outcome) if outcome.succeeded() && outcome.stderr.trim().is_empty() => return Ok(()),
            Ok(Outcome { status: None, .. }) => "it does not answer".to_owned(),
            Ok(outcome) => outcome.stderr.trim().to_owned(),
            Err(error) => error.to_string(),
        };
        let finding = Finding::error(Code::Tmux, format!("tmux could not start the subagent: {cause}"));
        Err(finding.help("check that `tmux -V` says 3 or later, and that `tmux` starts"))
    }

    /// None if the pane or the server is gone.
    pub fn look(&self) -> Option<Pane> {
        let dead = ["display-message", "-p", "-t", PANE, "#{pane_dead}"];
        let answer =
            self.ask(&[&dead[..], &[";", "capture-pane", "-p", "-J", "-S", "-40", "-t", PANE]].concat())?;
        let (dead, screen) = answer.split_once('\n')?;
        Some(Pane { is_dead: dead == "1", screen: screen.to_owned() })
    }

    /// Ends the server, and waits for its program to go.
    pub fn end(&self) {
        let pid = self.ask(&["display-message", "-p", "-t", PANE, "#{?pane_dead,,#{pane_pid}}"]);
        // A server without sessions exits by itself, and its clients do not count that as a failure.
        if self.ask(&["kill-session", "-a", "-t", PANE, ";", "kill-session", "-t", PANE]).is_none() {
            self.ask(&["kill-server"]);
        }
        let Some(pid) = pid.and_then(|pid| pid.trim().parse::<u32>().ok()) else {
            return;
        };
        wait::until(GRACE, || !process::is_alive(pid));
        #[cfg(unix)]
        if process::is_alive(pid) {
            use rustix::process::{Pid, Signal, kill_process_group};
            pid.try_into().ok().and_then(Pid::from_raw).map(|pid| kill_process_group(pid, Signal::KILL));
        }
    }

    /// The program and the arguments that show the pane in a terminal.
    pub fn viewer(&self) -> [&OsStr; 6] {
        let [s, attach, t, session] = ["-S", "attach-session", "-t", SESSION].map(OsStr::new);
        [self.tmux.0.as_os_str(), s, self.socket.as_os_str(), attach, t, session]
    }

    /// Shows the pane in this terminal, until it ends or the user detaches.
    pub fn attach(&self) -> Result<(), Finding> {
        let inside = std::env::var("TMUX").unwrap_or_default();
        let inside = Utf8Path::new(inside.rsplitn(3, ',').last().unwrap_or_default());
        let failed =
            |cause: &str| Finding::error(Code::Tmux, format!("cannot attach to the subagent: {cause}"));
        let mut command = self.tmux.command();
        if inside == self.socket {
            command.args(["switch-client", "-t", SESSION]);
        } else if inside.file_name() == Some(SOCKET) {
            // From one subagent to another, the client moves over instead of nesting.
            let quoted = self.viewer().map(|word| process::quoted(&word.to_string_lossy()));
            command.args(["detach-client", "-E", &format!("exec {}", quoted.join(" "))]);
        } else if std::io::stdin().is_terminal() {
            command.env_remove("TMUX").args(&self.viewer()[1..]);
        } else {
            return Err(failed("this is no terminal").help("run the command in one"));
        }
        match command.status() {
            // A server that was killed is the end of the subagent, not a failure to attach.
            Ok(status) if status.success() || self.look().is_none() => Ok(()),
            Ok(status) => Err(failed(&format!("tmux ended with {status}")).help("see what tmux said above")),
            Err(error) => Err(failed(&error.to_string()).help("install tmux again")),
        }
    }

    fn command(&self) -> Command {
        let mut command = self.tmux.command();
        command.env_remove("TMUX").env_remove("TMUX_PANE").args(["-u", "-S", self.socket.as_str()]);
        command
    }

    fn ask(&self, arguments: &[&str]) -> Option<String> {
        process::run(self.command().args(arguments), LIMIT)
            .ok()
            .filter(Outcome::succeeded)
            .map(|outcome| outcome.stdout)
    }
}

/// To tmux, a `;` at the end of any argument ends the command.
pub fn literal(argument: &OsStr) -> OsString {
    let escaped = argument.to_str().and_then(|text| text.strip_suffix(';')).map(|rest| format!("{rest}\\;"));
    escaped.map_or_else(|| argument.to_owned(), Into::into)
}
