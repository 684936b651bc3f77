//! The npm package: installed globally, and as a plugin by Pi and by DSH. No `PATH` here has Rust.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};

use crate::drivers::{Model, Process, Project, Request, Supervise, claude, command, dsh, pi, pinned};
use crate::hooks::count;
use crate::support::{BINARY, Home, Run};

const NAME: &str = "agent-reconcile";
const LINKED: &str = ".local/state/reconcile/bin/reconcile";
const PI_HOOK: &str = ".pi/agent/extensions/reconcile.js";
const DSH_HOOK: &str = ".dsh/profiles/headless/reconcile-hook.mjs";
const INSTRUCTIONS: [&str; 3] = [".pi/agent/AGENTS.md", ".dsh/AGENTS.md", ".claude/CLAUDE.md"];
const DRIFTED: &str = "Be brief.\n";
const RULE: &str = "Mind the gap.";
const REMINDER: &str = "[skill:tips]";

type Headless = fn(&Project, &Model, &[&str], &str) -> Command;

/// The folder with the tarballs.
pub static PACKED: LazyLock<Utf8PathBuf> = LazyLock::new(|| {
    let (home, folder) = (Home::new(), Utf8Path::new(env!("CARGO_TARGET_TMPDIR")).join("npm"));
    fs::remove_dir_all(&folder).ok();
    // Compressing the debugging symbols would take longer than the tests.
    command(&home, "strip").args(["-o", "stripped", BINARY]).run().exits(0);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/npm-pack");
    command(&home, script).args([folder.as_str(), "stripped"]).run().exits(0);
    folder
});

/// Three harnesses that have drifted from a policy, and a `~/bin` that is all of `PATH`.
fn machine(home: &Home) -> Project<'_> {
    home.folder("bin");
    let npm = pinned("node").canonicalize_utf8().unwrap().with_file_name("npm");
    for program in [pinned("node"), pinned("pnpm"), npm] {
        symlink(&program, home.path("bin").join(program.file_name().unwrap())).unwrap();
    }
    for name in ["sh", "bash", "git"] {
        symlink(which::which(name).unwrap(), home.path("bin").join(name)).unwrap();
    }
    for file in INSTRUCTIONS {
        home.write(file, DRIFTED);
    }
    home.write(".config/reconcile/tips/SKILL.md", "---\nname: tips\ndescription: Tips.\n---\nTips.\n");
    let block = format!("[blocks.rule]\nin = ['instructions']\ncontent = '{RULE}'");
    home.policy(&format!("[session]\n{block}\n[skills.tips]\nsource = 'tips'\nremind = true\n"));
    Project::new(home)
}

fn run(project: &Project, program: &str, arguments: &[&str]) -> Run {
    project
        .command(program)
        .args(arguments)
        .env("PATH", project.home.path("bin"))
        .env_remove("PI_OFFLINE")
        .run()
}

/// Installs the tarballs as the global packages of one version of Node, and returns the command.
fn install_globally(project: &Project, prefix: &str) -> String {
    let prefix = project.home.path(prefix);
    let tarballs: Vec<_> = PACKED.read_dir_utf8().unwrap().map(|entry| entry.unwrap().into_path()).collect();
    let mut arguments =
        vec!["install", "--global", "--offline", "--ignore-scripts", "--prefix", prefix.as_str()];
    arguments.extend(tarballs.iter().map(|path| path.as_str()));
    run(project, "npm", &arguments).exits(0);
    prefix.join("bin/reconcile").into_string()
}

fn registry(home: &Home) -> Process {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/drivers/registry.mjs");
    let mut registry =
        command(home, pinned("node").as_str()).args([script, PACKED.as_str(), "address"]).start();
    registry.wait_for("listening");
    home.write(".npmrc", format!("registry={}/\naudit=false\nupdate-notifier=false\n", home.read("address")));
    registry
}

#[track_caller]
fn session(project: &Project, headless: Headless) -> (Run, Request) {
    let model = Model::agreeable();
    let run = headless(project, &model, &[], "Hello.").env("PATH", project.home.path("bin")).run().exits(0);
    (run, model.first())
}

/// Which of Pi, DSH and Claude Code have the policy's text.
fn repaired(home: &Home) -> [bool; 3] {
    INSTRUCTIONS.map(|file| home.read(file).contains(RULE))
}

#[test]
#[ignore = "needs the harnesses and npm: tests/real/run.sh"]
fn the_tarballs_do_the_main_job_and_their_hooks_need_neither_node_nor_the_path() {
    let home = Home::named("a user's home");
    let project = machine(&home);
    home.write(".dsh/profiles/main/package.json", "{}");
    let old = install_globally(&project, "node-22");
    assert!(home.read("node-22/share/man/man1/reconcile.1").contains(".SH"));
    run(&project, &old, &["--check"]).exits(1);
    run(&project, &old, &["--plan"]).exits(0).says(RULE).never_says("not on PATH");
    assert!(!home.exists(".local"));
    run(&project, &old, &["--apply"]).exits(0);
    run(&project, &old, &["--check", "--strict"]).exits(0);
    for file in [".claude/settings.json", PI_HOOK] {
        assert!(!home.read(file).contains("node-22") && !home.read(file).contains("user's home"), "{file}");
    }

    // As after a switch of Node's version, the command is not on PATH.
    home.write(INSTRUCTIONS[0], DRIFTED);
    session(&project, pi::headless)
        .0
        .says("repaired ~/.pi/agent/AGENTS.md")
        .says(&format!("`~/{LINKED} log"));

    let new = install_globally(&project, "node-24");
    run(&project, &new, &["--apply"]).exits(0).says("Nothing to change");
    fs::remove_dir_all(home.path("node-22")).unwrap();
    fs::rename(home.path("bin/node"), home.path("node")).unwrap();
    home.write(INSTRUCTIONS[2], DRIFTED);
    session(&project, claude::headless);
    assert_eq!(repaired(&home), [true; 3]);

    fs::rename(home.path("node"), home.path("bin/node")).unwrap();
    run(&project, &new, &["--restore"]).exits(0);
    assert_eq!(INSTRUCTIONS.map(|file| home.read(file)), [DRIFTED; 3]);

    let carrier = home.path(LINKED).canonicalize_utf8().unwrap();
    fs::remove_dir_all(carrier.ancestors().nth(2).unwrap()).unwrap();
    run(&project, &new, &["--check"]).exits(2).says("is missing; install agent-reconcile again");
}

/// `own` is the harness's place in `INSTRUCTIONS`, and `manage` installs the package or removes it.
fn as_a_plugin(own: usize, hook: &str, headless: Headless, manage: impl Fn(&Project, bool) -> Run) {
    let home = Home::new();
    let (project, _registry) = (machine(&home), registry(&home));
    manage(&project, true).exits(0);
    assert_eq!(repaired(&home), [false; 3]);
    session(&project, headless).0.says("reconcile: repaired").says(&format!("`~/{LINKED} log --patch`"));
    assert_eq!(repaired(&home), [0, 1, 2].map(|index| index == own));
    assert!(!home.exists(hook));
    let (linked, key) = (home.path(LINKED), ["pi", "dsh"][own]);
    run(&project, linked.as_str(), &["--check", "--strict", "--harness", key]).exits(0);

    manage(&project, false).exits(0);
    let (without, request) = session(&project, headless);
    without.never_says("reconcile");
    assert_eq!((count(&request, RULE), count(&request, REMINDER)), (1, 0));

    // Beside a hook that another installation has applied, and that can reach its program.
    symlink(BINARY, home.path("bin/reconcile")).unwrap();
    run(&project, "reconcile", &["--apply"]).exits(0);
    manage(&project, true).exits(0);
    home.write(INSTRUCTIONS[own], DRIFTED);
    let (beside, request) = session(&project, headless);
    assert_eq!((beside.stderr.matches("reconcile: ").count(), count(&request, REMINDER)), (1, 1), "{beside}");
    assert!(repaired(&home)[own] && home.exists(hook));

    manage(&project, false).exits(0);
    home.write(INSTRUCTIONS[own], DRIFTED);
    session(&project, headless).0.says("reconcile: repaired");
}

#[test]
#[ignore = "needs the harnesses and npm: tests/real/run.sh"]
fn pi_installs_the_package_and_repairs_itself_alone() {
    as_a_plugin(0, PI_HOOK, pi::headless, |project, adds| {
        run(
            project,
            pinned("pi").as_str(),
            &[if adds { "install" } else { "remove" }, &format!("npm:{NAME}")],
        )
    });
}

#[test]
#[ignore = "needs the harnesses and npm: tests/real/run.sh"]
fn dsh_adds_the_package_and_repairs_itself_alone() {
    as_a_plugin(1, DSH_HOOK, dsh::headless, |project, adds| {
        let verb = if adds { "add" } else { "remove" };
        run(project, pinned("dsh").as_str(), &["plugin", "--profile", "headless", verb, NAME])
    });
}
