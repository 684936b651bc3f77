//! The guard's answers to tool calls, asked as its extension asks. `tests/real/briefs.rs` has Pi ask.

#![cfg(unix)]

use std::fs::File;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::briefs::Repo;
use crate::support::BINARY;

const ECHO: &str =
    "allowed_files=src/a.js shell=true gate_owner=child write_policy=no_new_files git_status_checked=true";

fn ask(repo: &Repo, tool: &str, input: Value, said: &str) -> Value {
    let brief = json!({
        "task": "t", "allowed_files": ["src/a.js"], "allowed_new_files": ["lib/new.js"], "shell": true,
        "commands": ["make test", "make a && make b", "pytest ...", "node ...", "env ..."],
        "gate_command": "make lint", "gate_owner": "child",
    });
    let root = repo.home.path("repo");
    let terms = json!({"brief": brief, "root": root, "id": "pi-worker-abc123", "lean_ctx": {"owner": "me"}});
    let call = json!({"terms": terms, "tool": tool, "input": input, "cwd": root, "said": [said]});
    let input = File::open(repo.home.write("call.json", call.to_string()).path("call.json")).unwrap();
    repo.home.finish(repo.command(BINARY, "brief guard").stdin(input)).exits(0).json()
}

#[track_caller]
fn answers(repo: &Repo, tool: &str, key: &str, allow: bool, values: &[&str]) {
    for value in values {
        let answer =
            ask(repo, tool, json!({key: value.replace("ROOT", repo.home.path("repo").as_str())}), ECHO);
        assert_eq!(answer["allow"], allow, "{value}: {answer}");
    }
}

#[test]
fn a_write_is_judged_by_the_file_that_pi_would_write() {
    let repo = Repo::new();
    symlink("src/a.js", repo.path("alias.js")).unwrap();
    symlink("src", repo.home.folder("repo/deep").path("repo/sources")).unwrap();
    symlink("../src", repo.path("deep/link")).unwrap();
    #[rustfmt::skip]
    answers(&repo, "write", "path", true, &[
        "src/a.js", "./src//a.js", "@src/a.js", "ROOT/src/a.js", "~/repo/src/a.js", "@~/repo/src/a.js",
        "file://ROOT/src/a.js", "nowhere/../src/a.js", "alias.js", "sources/a.js", "lib/new.js",
    ]);
    #[rustfmt::skip]
    answers(&repo, "edit", "path", false, &[
        "src/b.js", "@src/b.js", "@@src/a.js", "~/src/a.js", "~", "", "../brief.toml", "src/a.js/../b.js",
        "file://ROOT/src/b.js", "file://ROOT/src/b.js?/../a.js", "deep/link/../src/a.js", "src/a.js ", "src/new.js",
    ]);
    symlink("../../elsewhere", repo.home.folder("repo/lib").path("repo/lib/new.js")).unwrap();
    answers(&repo, "write", "path", false, &["lib/new.js"]);
}

#[test]
fn a_command_must_be_listed_and_nothing_may_be_chained_to_it() {
    let repo = Repo::new();
    #[rustfmt::skip]
    answers(&repo, "bash", "command", true, &[
        "make test", " make  'test'\n", "make lint", "make a && make b", "pytest", "pytest -k 'a; b' tests", "node x.js",
    ]);
    #[rustfmt::skip]
    answers(&repo, "bash", "command", false, &[
        "", "make", "make test all", "make a", "make test; touch x", "make test && make lint", "pytest\ntouch x",
        "pytest | tee x", "pytest > x", "pytest $(touch x)", "pytest \"`touch x`\"", "pytest *", "pytest &", "pytestx",
        "A=1 pytest", "pytest; b", "pytest && b", "pytest {b,c}", "pytest ~", "pytest 'b",
    ]);
}

#[test]
fn an_interpreter_may_run_a_script_but_no_inline_code() {
    let repo = Repo::new();
    let scripts =
        ["node --test a.js", "env python3 -m pytest -c setup.cfg", "env sh check.sh", "env grep -e x"];
    answers(&repo, "bash", "command", true, &scripts);
    let inline =
        ["node -e x", "node --eval=x", "env python3.12 -c x", "env /bin/sh -ec x", "env perl -0pi -e x"];
    answers(&repo, "bash", "command", false, &inline);
}

#[test]
fn an_echo_may_be_laid_out_in_any_way_but_must_give_the_briefs_limits() {
    let repo = Repo::new();
    let write = |said: &str| ask(&repo, "write", json!({"path": "src/a.js"}), said);
    let inline = "I have **allowed_files**: [`src/a.js`], shell = true; gate_owner=child, \
                  write_policy=\"no_new_files\", git_status_checked=true.";
    assert_eq!(write(inline)["allow"], true);
    assert_eq!(write(&ECHO.replace(' ', "\n"))["allow"], true);
    let other = write(&ECHO.replace("a.js", "a.js, z.js").replace("shell=true", "shell=false"));
    assert!(other["reason"].as_str().unwrap().ends_with("Missing: allowed_files=src/a.js; shell=true"));
}

#[test]
fn lean_ctx_runs_only_what_the_child_could_run_itself() {
    let repo = Repo::new();
    #[rustfmt::skip]
    answers(&repo, "bash", "command", true, &[
        "lean-ctx read src/a.js -m lines:1-2", "lean-ctx grep alpha src", "lean-ctx -c \"make test\"",
        "lean-ctx raw 'pytest -q'", "lean-ctx knowledge remember \"a b\" --category c --key k",
        "lean-ctx agent register --id pi-worker-abc123 --role coder --owner me",
        "lean-ctx agent suspend pi-worker-abc123 --reason stuck", "lean-ctx agent decommission pi-worker-abc123",
    ]);
    #[rustfmt::skip]
    answers(&repo, "bash", "command", false, &[
        "lean-ctx -c 'touch x'", "lean-ctx raw 'make test; touch x'", "lean-ctx session task x", "lean-ctx overview",
        "lean-ctx knowledge consolidate", "lean-ctx agent decommission pi-worker-other1", "lean-ctx",
    ]);
}

#[test]
fn before_the_echo_a_child_may_only_read_and_what_is_not_understood_is_refused() {
    let repo = Repo::new();
    let path = || json!({"path": "src/a.js"});
    assert_eq!(ask(&repo, "read", path(), "")["allow"], true);
    assert!(ask(&repo, "write", path(), "")["reason"].as_str().unwrap().contains("state your limits first"));
    assert_eq!(ask(&repo, "subagent", path(), ECHO)["allow"], false);
    assert_eq!(ask(&repo, "write", json!({"file": "src/a.js"}), ECHO)["allow"], false);
    assert_eq!(repo.run("guard").json()["allow"], false);
}
