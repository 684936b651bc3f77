//! The preflight of a brief, its prompt, and `builtin:lean-ctx`.

#![cfg(unix)]

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{BINARY, Home, Run};

pub const BRIEF: &str = "../brief.toml";
const SHELL: &str = "shell = true\ncommands = ['make test']";

/// `~/repo`, committed, in a home whose `PATH` has git and no lean-ctx.
pub struct Repo {
    pub home: Home,
}

impl Repo {
    pub fn new() -> Self {
        let repo = Self::empty();
        repo.write("src/a.js", "export function alpha() {}\n").write("src/b.js", "alpha();\n");
        repo.write("notes.md", "notes\n").write(".gitignore", ".env\nbuild/\n");
        repo.git("add .").git("commit -m Start");
        repo
    }

    pub fn empty() -> Self {
        let repo = Self { home: Home::volatile() };
        repo.home.folder("bin").folder("repo");
        for program in ["git", "sleep"] {
            symlink(which::which(program).unwrap(), repo.home.path("bin").join(program)).unwrap();
        }
        repo.git("init -b main").git("config user.name test").git("config user.email test@example.invalid");
        repo.brief("");
        repo
    }

    /// Writes the brief. The lines replace or add to the four keys that it needs.
    pub fn brief(&self, lines: &str) -> &Self {
        self.lane("brief.toml", lines)
    }

    pub fn lane(&self, name: &str, lines: &str) -> &Self {
        let needed = [
            "task = 'Rename alpha.'",
            "allowed_files = ['src/a.js']",
            "gate_command = 'true'",
            "gate_owner = 'parent'",
        ];
        let is_given =
            |line: &&str| lines.lines().any(|given| given.split(' ').next() == line.split(' ').next());
        let kept: String =
            needed.into_iter().filter(|line| !is_given(line)).map(|line| format!("{line}\n")).collect();
        self.home.write(name, format!("{kept}{lines}\n"));
        self
    }

    pub fn write(&self, path: &str, content: &str) -> &Self {
        self.home.write(&format!("repo/{path}"), content);
        self
    }

    pub fn path(&self, path: &str) -> camino::Utf8PathBuf {
        self.home.path("repo").join(path)
    }

    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = self.home.program(program);
        command.args(line.split(' ')).current_dir(self.path("")).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> &Self {
        self.home.finish(&mut self.command("git", line)).exits(0);
        self
    }

    pub fn run(&self, line: &str) -> Run {
        self.home.finish(&mut self.command(BINARY, &format!("brief {line}")))
    }

    pub fn check(&self) -> Run {
        self.run(&format!("check {BRIEF}"))
    }

    #[track_caller]
    pub fn checked(&self) -> &Self {
        self.check().exits(0);
        self
    }

    pub fn verify(&self) -> Run {
        self.run(&format!("verify {BRIEF}"))
    }

    fn render(&self) -> Run {
        self.run(&format!("render {BRIEF}")).exits(0)
    }

    /// Only the version matters to the prompt, and the real program has just one.
    fn lean_ctx(&self, version: &str) -> &Self {
        self.home.write("bin/lean-ctx", format!("#!/bin/sh\necho 'lean-ctx {version} (official)'\n"));
        std::fs::set_permissions(self.home.path("bin/lean-ctx"), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }
}

#[test]
fn new_files_in_the_write_policy_are_pointed_to_their_key() {
    let repo = Repo::new();
    for value in ["'allowed_new_files:a.rs'", "'allowed_new_files'", "{ allowed_new_files = ['a.rs'] }"] {
        let run = repo.brief(&format!("write_policy = {value}")).check().exits(2);
        run.says("takes no list of files").says("`allowed_new_files = [");
    }
}

#[test]
fn four_keys_make_a_brief_and_its_check_leaves_the_checkout_untouched() {
    let repo = Repo::new();
    repo.write("notes.md", "staged\n").git("add notes.md").write("src/b.js", "dirty\n").write("new.txt", "");
    let inside =
        || repo.home.stamps().into_iter().filter(|(path, _)| path.starts_with("repo")).collect::<Vec<_>>();
    let before = inside();
    repo.check().exits(0).says("brief.toml: ready");
    repo.verify().exits(0).says("brief.toml: accepted");
    assert_eq!(inside(), before);
}

#[test]
fn an_unfit_brief_is_rejected_and_nothing_is_recorded() {
    let repo = Repo::new();
    symlink("src/a.js", repo.path("alias.js")).unwrap();
    symlink("..", repo.path("up")).unwrap();
    let cases = [
        ("task = ' '", "the task is empty"),
        ("gate_command = ''", "the gate is empty"),
        ("allowed_files = []", "names no file"),
        ("gate_owner = 'child'", "without a shell cannot run the gate"),
        ("shell = true", "no command is listed"),
        ("commands = ['make']", "the shell is off"),
        ("git = true", "cannot use git"),
        ("tools = ['read', 'bash']", "disagree about bash"),
        ("shell = true\ncommands = ['make && git push']", "`git` is off"),
        ("shell = true\ncommands = ['curl ...']", "`network` is off"),
        ("shell = true\ncommands = ['make; rm ...']", "cannot take further arguments"),
        ("shell = true\ncommands = ['lean-ctx session task x']", "is not for a child"),
        ("metric = 'junit.xml'", "what it leaves out"),
        ("gate_timeout = 0", "no time"),
        ("model = 'a b'", "is not a model"),
        ("allowed_files = ['src/gone.js']", "cannot read src/gone.js"),
        ("allowed_files = ['src/*.js']", "globs are not expanded"),
        ("allowed_files = ['src']", "is not a file"),
        ("allowed_files = ['../brief.toml']", "not a path inside the repository"),
        ("allowed_files = ['/notes.md']", "not a path inside the repository"),
        ("allowed_files = ['.git/config']", "git's own files"),
        ("allowed_files = ['alias.js']", "list src/a.js instead"),
        ("allowed_new_files = ['up/x']", "leads out of the repository"),
        ("allowed_new_files = ['notes.md']", "listed as new, but it exists"),
        ("vetted_paths = ['src/b.js']", "not among the allowed files"),
        ("after = ['brief.toml']", "waiting for itself"),
        ("after = ['nothing.toml']", "there is no brief"),
    ];
    for (lines, said) in cases {
        repo.brief(lines).check().exits(1).says(said).says("help: ");
    }
    repo.verify().exits(2).says("has no record");
    repo.run(&format!("render {BRIEF}")).exits(1).never_says("## Task");
    repo.run(&format!("run {BRIEF}")).exits(1).says("there is no brief");
}

#[test]
fn a_brief_that_cannot_be_read_is_an_error_with_its_place() {
    let repo = Repo::new();
    repo.brief("alowed_new_files = []").check().exits(2).says("brief.toml:5").says("`allowed_new_files`?");
    repo.brief("gate_owner = 'parnet'").check().exits(2).says("did you mean `parent`?");
    repo.brief("version = 2\nfuture = 1").check().exits(2).says("upgrade reconcile");
    repo.home.write("brief.toml", "task = 'x'\n");
    repo.check().exits(2).says("allowed_files").says("reconcile schema brief");
    assert_eq!(repo.run("check nothing.toml --format json").exits(2).codes(), ["io"]);
    repo.brief("").home.run(&["brief", "check", "brief.toml"]).exits(2).says("needs a git checkout");
    repo.run(&format!("run {BRIEF}")).exits(2).says("pi is not on PATH");
}

#[test]
fn a_child_gets_no_say_over_its_own_brief_or_gate() {
    let repo = Repo::new();
    repo.lane("repo/own.toml", "allowed_files = ['own.toml']")
        .run("check own.toml")
        .exits(1)
        .says("is a brief");
    repo.brief("gate_command = 'node ./src/a.js'").check().exits(0).says("which the child may rewrite");
    let mut in_child = repo.command(BINARY, &format!("brief check {BRIEF}"));
    repo.home.finish(in_child.env("RECONCILE_CHILD", "1")).exits(2).says("a child cannot check");
}

#[test]
fn lanes_share_a_file_only_if_one_waits_for_the_other() {
    let repo = Repo::new();
    let both = format!("check {BRIEF} ../second.toml");
    repo.lane("second.toml", "allowed_files = ['./src/a.js']")
        .run(&both)
        .exits(1)
        .says("may write src/a.js too");
    repo.brief("allowed_new_files = ['c.js']");
    repo.lane("second.toml", "allowed_files = ['src/a.js', 'c.js']\nafter = ['brief.toml']")
        .run(&both)
        .exits(0);
}

#[test]
fn the_prompt_holds_the_whole_brief() {
    let repo = Repo::new();
    repo.lean_ctx("3.12.0").brief(
        "allowed_files = ['src/a.js', 'src/b.js']\nvetted_paths = ['src/a.js']\nsearch_hint = 'alpha in src/'\n\
         allowed_new_files = ['src/c.js']\nwrite_policy = 'edit_only'\nshell = true\ngit = true\nagent = 'coder'\n\
         commands = ['make test', 'git commit ...']\ngate_command = 'make test'\ngate_owner = 'child'\n\
         metric = 'junit.xml'\nmetric_excludes = ['skipped tests']\nside_effects.'push the branch' = 'parent'",
    );
    let report = repo.checked().run(&format!("render {BRIEF} --format json")).exits(0).json();
    let [prompt, id] = ["prompt", "agent_id"].map(|key| report["briefs"][0][key].as_str().unwrap());
    assert!(id.starts_with("pi-coder-") && id.len() == "pi-coder-".len() + 6, "{id}");
    repo.render().never_says(id);
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("brief_prompt", prompt.replace(id, "ID"));
    });
}

#[test]
fn the_prompt_says_whether_this_text_was_checked() {
    let repo = Repo::new();
    let run = repo.render().says("git_status_checked=false");
    assert!(run.stderr.contains("has not been checked") && run.stdout.starts_with("# Brief for pi-worker-"));
    repo.checked().render().says("git_status_checked=true").never_says("warning");
    repo.brief("network = true").render().says("git_status_checked=false");
}

#[test]
fn lean_ctx_lines_follow_what_is_installed() {
    let repo = Repo::new();
    repo.brief(SHELL).render().never_says("lean-ctx").says("files them in its wiki");
    repo.lean_ctx("3.10.9").render().says("lean-ctx read").never_says("lean-ctx agent");
    repo.lean_ctx("3.11.0").render().says("--role coder --owner test@example.invalid");
    repo.brief("").render().never_says("lean-ctx read").never_says("lean-ctx agent");
}

#[test]
fn the_policy_gives_lean_ctx_to_the_parent_only_and_can_be_taken_back() {
    let home = Home::pi();
    let agent = |tools: &str| format!("---\nname: worker\ndescription: Works\ntools: {tools}\n---\nWork.\n");
    home.write(".pi/agent/agents/worker.md", agent("read, ctx_read, mcp__lean_ctx__ctx_shell, edit"));
    home.write(".claude/agents/worker.md", agent("Read, mcp__lean-ctx__ctx_read, mcp__lean-ctx"));
    let before = home.tree();
    home.run(&["--apply", "--policy", "builtin:lean-ctx"]).exits(0).says("cargo install lean-ctx");
    assert_eq!(home.read(".pi/agent/agents/worker.md"), agent("read, edit"));
    assert_eq!(home.read(".claude/agents/worker.md"), agent("Read"));
    for file in [".pi/agent/mcp.json", ".claude.json"] {
        assert_eq!(home.json(file)["mcpServers"]["lean-ctx"]["args"][0], "mcp");
    }
    let skill = home.read(".pi/agent/skills/dispatch-brief/SKILL.md");
    home.run(&["--check"]).exits(0);
    home.restore();
    assert_eq!(home.tree(), before);

    let repo = Repo::new();
    repo.write("src/config.py", "").write("tests/test_config.py", "");
    repo.home.write("brief.toml", skill.split("```").nth(1).unwrap().strip_prefix("toml").unwrap());
    repo.check().exits(0).never_says("warning");
}
