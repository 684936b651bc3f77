//! Whether briefs agree with themselves, with the files on disk and with each other.

use camino::{Utf8Component, Utf8Path};

use super::language::{Lane, Owner, Tool};
use super::{lean_ctx, shell};
use crate::delegate::pi::Model;
use crate::rules::values::is_identifier;
use crate::system::disk::{self, Links};
use crate::system::finding::{Code, Finding, Level};

const NETWORK_PROGRAMS: [&str; 6] = ["curl", "wget", "ssh", "scp", "sftp", "nc"];

/// What is wrong with one of the lanes that are given together.
pub fn inspect(lane: &Lane, lanes: &[&Lane], root: &Utf8Path) -> Vec<Finding> {
    let mut inspection = Inspection { lane, findings: Vec::new() };
    inspection.keys();
    inspection.commands();
    inspection.paths(lanes, root);
    inspection.neighbours(lanes);
    inspection.findings
}

struct Inspection<'a> {
    lane: &'a Lane,
    findings: Vec<Finding>,
}

impl Inspection<'_> {
    fn reject(&mut self, key: &str, code: Code, message: String, help: &str) {
        self.findings.push(self.lane.at(key, Level::Unmet, code, message).help(help));
    }

    fn warn(&mut self, key: &str, code: Code, message: String, help: &str) {
        self.findings.push(self.lane.at(key, Level::Warning, code, message).help(help));
    }

    fn inconsistent(&mut self, is_so: bool, key: &str, message: &str, help: &str) {
        if is_so {
            self.reject(key, Code::BriefInconsistent, message.to_owned(), help);
        }
    }

    fn keys(&mut self) {
        let brief = &self.lane.brief;
        let (tools, is_blank) = (brief.tools(), |text: &str| text.trim().is_empty());
        let turn_on = "set `shell = true`, or remove this";
        #[rustfmt::skip]
        let faults = [
            (is_blank(&brief.task), "task", "the task is empty", "say what the child is to do"),
            (is_blank(&brief.gate_command), "gate_command", "the gate is empty", "give the command that proves the task done"),
            (brief.files().next().is_none(), "allowed_files", "the brief names no file", "list the files that the task is about"),
            (!brief.shell && brief.gate_owner == Owner::Child, "gate_owner", "a child without a shell cannot run the gate",
                "write `gate_owner = \"parent\"`, or set `shell = true` and list the commands"),
            (brief.shell && brief.commands.is_empty(), "shell", "the shell is on, but no command is listed",
                "list what the child may run in `commands`"),
            (!brief.shell && !brief.commands.is_empty(), "commands", "commands are listed, but the shell is off", turn_on),
            (!brief.shell && brief.git, "git", "a child without a shell cannot use git", turn_on),
            (brief.shell != tools.contains(&Tool::Bash), "tools", "`tools` and `shell` disagree about bash",
                "list bash if, and only if, `shell = true`"),
            (tools.is_empty(), "tools", "the child has no tools", "list some, or remove the key"),
            (!brief.shell && !brief.allowed_new_files.is_empty() && !tools.contains(&Tool::Write), "tools",
                "the child has no tool to create the new files with", "add \"write\""),
            (brief.metric.as_deref().is_some_and(is_blank), "metric", "the metric is empty", "name the evidence for the count"),
            (brief.metric.is_some() && brief.metric_excludes.is_none(), "metric", "the metric does not say what it leaves out",
                "add `metric_excludes`, which may be []"),
            (brief.metric.is_none() && brief.metric_excludes.is_some(), "metric_excludes", "there is no metric to exclude from",
                "add `metric`, or remove this"),
            (!brief.agent.as_deref().is_none_or(is_identifier), "agent", "this name cannot be part of an id", "use letters, digits, - and _"),
            (brief.timeout == 0, "timeout", "the child has no time", "give a number of seconds above 0"),
            (brief.gate_timeout == 0, "gate_timeout", "the gate has no time", "give a number of seconds above 0"),
        ];
        for (is_so, key, message, help) in faults {
            self.inconsistent(is_so, key, message, help);
        }
        if let Some(Err(message)) = brief.model.as_deref().map(str::parse::<Model>) {
            self.inconsistent(true, "model", &message, "`pi --list-models` shows them");
        }
        if brief.vetted_paths.len() > 4 {
            let message = format!("{} vetted paths are no place to start", brief.vetted_paths.len());
            self.warn("vetted_paths", Code::BriefUnfocused, message, "keep the two to four that matter most");
        }
    }

    fn commands(&mut self) {
        let brief = &self.lane.brief;
        let listed = brief.commands.iter().map(|line| ("commands", line.as_str()));
        for (key, line) in listed.chain(brief.own_gate().map(|gate| ("gate_command", gate))) {
            let is_empty = key == "commands" && ["", "..."].contains(&line.trim());
            self.inconsistent(is_empty, key, "a listed command names no program", "remove it");
            if let Some(Err(what)) = shell::open_ended(line).filter(|_| key == "commands").map(shell::words) {
                let message = format!("`{line}` holds {what}, so it cannot take further arguments");
                self.inconsistent(true, key, &message, "spell the whole command out");
            }
            for words in shell::commands(line) {
                let program = shell::program(&words[0]);
                let needs = |what: &str| format!("the child is to run {program}, but `{what}` is off");
                let help = |what: &str| format!("set `{what} = true`, or leave that command to the parent");
                self.inconsistent(program == "git" && !brief.git, key, &needs("git"), &help("git"));
                let is_offline = NETWORK_PROGRAMS.contains(&program) && !brief.network;
                self.inconsistent(is_offline, key, &needs("network"), &help("network"));
                let message = format!("`{line}` is not for a child: it spoils the parent's lean-ctx state");
                self.inconsistent(lean_ctx::is_the_parents(&words), key, &message, "remove it");
            }
        }
        for words in shell::commands(&brief.gate_command) {
            let script = words.get(usize::from(shell::interpreter(&words[0]).is_some()));
            if let Some(script) = script.filter(|script| brief.owns(script.trim_start_matches("./"))) {
                let message = format!("the gate runs {script}, which the child may rewrite");
                let help = "keep the gate out of the child's files";
                self.warn("gate_command", Code::GateEditable, message, help);
            }
        }
    }

    fn paths(&mut self, lanes: &[&Lane], root: &Utf8Path) {
        let (brief, awaited) = (&self.lane.brief, self.lane.awaited(lanes));
        let existing = brief.allowed_files.iter().map(|name| ("allowed_files", &**name));
        let new = brief.allowed_new_files.iter().map(|name| ("allowed_new_files", &**name));
        for (key, name) in existing.chain(new) {
            let path = root.join(name);
            if let Err((fault, help)) = place(name, root, lanes) {
                self.reject(key, Code::BriefPath, format!("`{name}` {fault}"), &help);
            } else if key == "allowed_new_files" {
                let message = format!("{name} is listed as new, but it exists");
                self.inconsistent(path.exists(), key, &message, "move it to `allowed_files`");
            } else if let Err(error) = disk::open(&path, Links::Follow)
                && !awaited.iter().any(|lane| lane.brief.may_create(name))
            {
                let cause = Finding::io(&format!("read {name}"), &path, &error).message.clone();
                let help = match name.contains(['*', '?']) {
                    true => "name each file: globs are not expanded",
                    false => {
                        "paths start at the repository's root; a new file belongs in `allowed_new_files`"
                    }
                };
                self.reject(key, Code::BriefTargetMissing, cause, help);
            }
        }
        for vetted in brief.vetted_paths.iter().filter(|path| !brief.allowed_files.contains(path)) {
            let message = format!("the vetted path {} is not among the allowed files", &**vetted);
            self.reject("vetted_paths", Code::BriefPath, message, "add it to `allowed_files`, or remove it");
        }
    }

    fn neighbours(&mut self, lanes: &[&Lane]) {
        let lane = self.lane;
        let waits = |lane: &Lane, other: &Lane| lane.awaited(lanes).iter().any(|it| it.path == other.path);
        let help = "remove one of the entries";
        self.inconsistent(waits(lane, lane), "after", "this brief ends up waiting for itself", help);
        for path in lane.prerequisites().filter(|path| lanes.iter().all(|other| other.path != *path)) {
            if path.is_file() {
                let message = format!("{path} is not given with this brief, so it is taken as done");
                self.findings.push(lane.at("after", Level::Note, Code::LaneAssumed, message));
            } else {
                let (message, help) = (format!("there is no brief {path}"), "name it relative to this file");
                self.reject("after", Code::BriefTargetMissing, message, help);
            }
        }
        for other in lanes.iter().filter(|other| other.path != lane.path) {
            let shared: Vec<_> = lane.brief.files().filter(|file| other.brief.owns(file)).collect();
            if !shared.is_empty() && !waits(lane, other) && !waits(other, lane) {
                let message = format!("{} may write {} too", other.name(), shared.join(", "));
                let help = "give each file to one brief, or put them in order with `after`";
                self.reject("allowed_files", Code::LanesOverlap, message, help);
            }
        }
    }
}

/// Why a path cannot be given to a child, and the remedy.
fn place(name: &str, root: &Utf8Path, lanes: &[&Lane]) -> Result<(), (String, String)> {
    let refuse = |fault: &str, help: &str| Err((fault.to_owned(), help.to_owned()));
    let (path, mut parts) = (root.join(name), Utf8Path::new(name).components());
    if name.is_empty() || !parts.clone().all(|part| matches!(part, Utf8Component::Normal(_))) {
        return refuse("is not a path inside the repository", "start at its root, and do not use `..`");
    }
    if name.contains(char::is_control) {
        return refuse("holds a control character", "rename the file");
    }
    if parts.any(|part| part.as_str().eq_ignore_ascii_case(".git")) {
        return refuse("is one of git's own files", "remove it");
    }
    if lanes.iter().any(|lane| lane.path == path) {
        return refuse("is a brief, which no child may change", "remove it");
    }
    match disk::resolve(&path) {
        Ok(real) if real != path => match real.strip_prefix(root) {
            Ok(inside) => refuse("leads through a link", &format!("list {inside} instead")),
            Err(_) => refuse("leads out of the repository through a link", "remove it"),
        },
        Ok(_) if path.exists() && !path.is_file() => refuse("is not a file", "name each file in it"),
        Ok(_) => Ok(()),
        Err(error) => refuse(&Finding::io("be followed", &path, &error).message, "check the path"),
    }
}
