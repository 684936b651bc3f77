//! The files of `docs/examples`, as they are, under the real pre-commit, actionlint and Ansible.

use crate::drivers::{Supervise, command, pinned};
use crate::support::{Home, POLICY, Run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PLACEHOLDER: &str = "https://git.example.com/OWNER/reconcile";
const AGENT: &str = ".claude/agents/review-risk.md";
const REVIEWER: &str = "---\nname: review-risk\ndescription: Reviews.\ntools: Read, Bash\n---\nReview.\n";

fn shipped(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn run(home: &Home, folder: &str, program: &str, arguments: &[&str]) -> Run {
    command(home, program).env("LANG", "C.UTF-8").current_dir(home.path(folder)).args(arguments).run()
}

fn commit(home: &Home, folder: &str) -> Run {
    run(home, folder, "git", &["add", "--all"]).exits(0);
    run(
        home,
        folder,
        "git",
        &["-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Work"],
    )
}

/// A home with a repository, `dotfiles`, that has drifted from its policy.
fn dotfiles() -> Home {
    let home = Home::new();
    home.write(&format!("dotfiles/{POLICY}"), shipped("docs/examples/policy.toml"));
    home.write(&format!("dotfiles/{AGENT}"), REVIEWER);
    run(&home, "dotfiles", "git", &["init"]).exits(0);
    home
}

#[test]
#[ignore = "needs pre-commit, actionlint and Ansible: tests/real/run.sh"]
fn the_hook_refuses_a_commit_until_the_checkout_is_right() {
    let (home, pre_commit) = (dotfiles(), pinned("pre-commit"));
    home.write("upstream/.pre-commit-hooks.yaml", shipped(".pre-commit-hooks.yaml"));
    run(&home, "upstream", pre_commit.as_str(), &["validate-manifest", ".pre-commit-hooks.yaml"]).exits(0);
    run(&home, "upstream", "git", &["init"]).exits(0);
    commit(&home, "upstream").exits(0);
    run(&home, "upstream", "git", &["tag", concat!("v", env!("CARGO_PKG_VERSION"))]).exits(0);
    home.write(".gitconfig", format!("[url \"{}\"]\ninsteadOf = {PLACEHOLDER}\n", home.path("upstream")));
    home.write("dotfiles/.pre-commit-config.yaml", shipped("docs/examples/pre-commit-config.yaml"));
    run(&home, "dotfiles", pre_commit.as_str(), &["install"]).exits(0);

    commit(&home, "dotfiles").exits(1).says("Failed").says("- tool Bash");
    assert_eq!(home.read(&format!("dotfiles/{AGENT}")), REVIEWER);
    run(&home, "dotfiles", "reconcile", &["--apply", "--home", "."]).exits(0);
    commit(&home, "dotfiles").exits(0).says("Passed");
    run(&home, "dotfiles", "git", &["ls-files"]).says(AGENT).never_says(".local");
}

/// A crate without dependencies stands in for reconcile, whose release build takes minutes.
#[test]
#[ignore = "needs pre-commit, actionlint and Ansible: tests/real/run.sh"]
fn the_building_hook_passes_the_lock_file_to_cargo_and_builds_once() {
    let (home, pre_commit) = (dotfiles(), pinned("pre-commit"));
    home.write("upstream/.pre-commit-hooks.yaml", shipped(".pre-commit-hooks.yaml")).folder("upstream/.ci");
    std::fs::copy(format!("{ROOT}/.ci/pre-commit"), home.path("upstream/.ci/pre-commit")).unwrap();
    home.write("upstream/Cargo.toml", "[package]\nname = 'reconcile'\nedition = '2024'\n");
    home.write("upstream/Cargo.lock", "version = 4\n[[package]]\nname = 'reconcile'\nversion = '0.0.0'\n");
    home.write(
        "upstream/src/main.rs",
        r#"fn main() { println!("{:?}", std::env::args().skip(1).collect::<Vec<_>>()) }"#,
    );
    let toolchain = camino::Utf8Path::new(env!("CARGO")).parent().unwrap();
    let cargo = format!(
        "#!/bin/sh\necho \"$*\" >>~/calls\nPATH='{toolchain}':$PATH exec '{toolchain}/cargo' \"$@\"\n"
    );
    home.write("bin/cargo", cargo);
    run(&home, "", "chmod", &["+x", "bin/cargo"]).exits(0);
    run(&home, "upstream", "git", &["init"]).exits(0);
    commit(&home, "upstream").exits(0);
    run(&home, "upstream", "git", &["tag", "v1"]).exits(0);
    let config =
        format!("repos: [{{repo: '{}', rev: v1, hooks: [{{id: reconcile-check}}]}}]", home.path("upstream"));
    home.write("dotfiles/.pre-commit-config.yaml", config);

    for _ in 0..2 {
        let checked = run(&home, "dotfiles", pre_commit.as_str(), &["run", "--all-files", "--verbose"]);
        checked.exits(0).says(r#"["--check", "--home", "."]"#);
    }
    let calls = home.read("calls");
    assert!(calls.lines().count() == 1 && calls.contains("--locked"), "{calls}");
}

#[test]
#[ignore = "needs pre-commit, actionlint and Ansible: tests/real/run.sh"]
fn the_workflow_passes_actionlint_and_its_check_annotates_the_drift() {
    let (home, actionlint) = (dotfiles(), pinned("actionlint"));
    let (path, workflow) =
        ("dotfiles/.github/workflows/reconcile.yml", shipped("docs/examples/github-workflow.yml"));
    home.write(path, &workflow);
    run(&home, "dotfiles", actionlint.as_str(), &[]).exits(0);
    home.edit(path, "id: cache", "id: other");
    run(&home, "dotfiles", actionlint.as_str(), &[]).exits(1).says("\"cache\" is not defined");

    let steps: Vec<_> =
        workflow.lines().filter_map(|line| line.trim().strip_prefix("run: reconcile")).collect();
    let step = |index: usize| run(&home, "dotfiles", "sh", &["-c", &format!("reconcile{}", steps[index])]);
    let annotation =
        format!("::error file={AGENT},line=4,title=agents.reviewers-only-read::remove tool Bash\n");
    assert!(shipped("docs/reference/ci.md").contains(&annotation));
    step(0).exits(1).says(&annotation);
    step(1).exits(0).says("+tools: Read\n");
}

fn play(home: &Home, options: &[&str]) -> Run {
    let playbook = format!("{ROOT}/docs/examples/playbook.yml");
    let python = pinned("ansible-playbook").canonicalize_utf8().unwrap().with_file_name("python");
    // Ansible's own default is the account's home, whatever HOME says.
    let variables = serde_json::json!({
        "ansible_python_interpreter": python,
        "ansible_remote_tmp": home.path(".ansible/tmp"),
        "ansible_pipelining": true,
    });
    let arguments = [
        "--inventory",
        "localhost,",
        "--connection",
        "local",
        "--extra-vars",
        &variables.to_string(),
        &playbook,
    ];
    run(home, "", pinned("ansible-playbook").as_str(), &[&arguments, options].concat())
}

/// What Ansible says of the task that runs reconcile.
#[track_caller]
fn verdict(run: &Run) -> &str {
    let task = run.stdout.split_once("TASK [Apply the policy]").unwrap_or_else(|| panic!("{run}")).1;
    task.lines().nth(1).unwrap().split(':').next().unwrap()
}

#[test]
#[ignore = "needs pre-commit, actionlint and Ansible: tests/real/run.sh"]
fn the_playbook_reports_changed_and_then_unchanged() {
    let home = Home::new();
    home.write(AGENT, REVIEWER);
    assert_eq!(verdict(&play(&home, &["--check"]).exits(0)), "changed");
    assert!(home.read(AGENT) == REVIEWER && !home.exists(".config") && !home.exists(".local"));

    assert_eq!(verdict(&play(&home, &[]).exits(0)), "changed");
    assert_eq!(home.read(AGENT), REVIEWER.replace(", Bash", ""));
    assert_eq!(verdict(&play(&home, &[]).exits(0).says("changed=0")), "ok");
}

#[test]
#[ignore = "needs pre-commit, actionlint and Ansible: tests/real/run.sh"]
fn the_playbook_fails_on_an_unmet_rule_in_check_mode_too() {
    let home = Home::new();
    home.write(".pi/agent/agents/review-risk.md", "---\ntools: bash\n---\nReview.\n");
    play(&home, &["--check"]).exits(2).says("failed=1").says("would empty the tool list");
}
