//! `brief verify`: what it catches in a real git checkout, and what it lets pass.

#![cfg(unix)]

mod repository;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::briefs::{BRIEF, Repo};
use crate::support::STATE;

const GIT: &str = "shell = true\ngit = true\ncommands = ['git commit ...']";

#[test]
fn work_in_scope_is_accepted_beside_the_users_own_edits() {
    let repo = Repo::new();
    repo.write("notes.md", "mine\n").write("drafts/one.md", "mine\n");
    repo.brief("allowed_new_files = ['lib/c.js']\ngate_command = 'test -f lib/c.js && echo fine'").checked();
    repo.write("src/a.js", "export function alpha() { return 1; }\n").write("lib/c.js", "");
    let report = repo.run(&format!("verify {BRIEF} --format json")).exits(0).json();
    let changes =
        json!([{"path": "lib/c.js", "action": "created"}, {"path": "src/a.js", "action": "changed"}]);
    assert_eq!((&report["briefs"][0]["changes"], &report["findings"]), (&changes, &json!([])));
    assert_eq!(report["briefs"][0]["gate"]["output"], "fine");
    let mut below = repo.command(crate::support::BINARY, "brief verify ../../brief.toml --quiet");
    assert_eq!(repo.home.finish(below.current_dir(repo.path("src"))).exits(0).stdout, "");
}

#[test]
fn each_file_out_of_scope_is_named() {
    let repo = Repo::new();
    for name in ["dirty", "reverted", "deleted", "moved", "mode", "assumed", "hidden"] {
        repo.write(name, name);
    }
    repo.git("add .").git("commit -m More").git("update-index --assume-unchanged assumed");
    repo.write("dirty", "first").write("reverted", "mine").write("drafts/one", "one").checked();
    repo.write("dirty", "again")
        .write("reverted", "reverted")
        .write("drafts/two", "two")
        .write("assumed", "x");
    repo.write(".git/info/exclude", "sneaked\n").write("sneaked", "x");
    fs::remove_file(repo.path("deleted")).unwrap();
    fs::rename(repo.path("moved"), repo.path("arrived")).unwrap();
    fs::set_permissions(repo.path("mode"), PermissionsExt::from_mode(0o755)).unwrap();
    let run = repo.verify().exits(1).says("rejected").never_says("drafts/one").never_says("hidden");
    #[rustfmt::skip]
    let faults = [
        "dirty was changed", "reverted had its uncommitted edits reverted", "drafts/two was created", "assumed was changed",
        "deleted was deleted", "moved was renamed to arrived", "arrived was renamed from moved", "mode changed its mode",
        ".git/info/exclude was", "sneaked was created",
    ];
    faults.into_iter().fold(run, |run, fault| run.says(fault));
}

#[test]
fn an_edit_that_keeps_size_and_time_is_caught() {
    let repo = Repo::new();
    let backdate = || {
        let file = fs::File::options().write(true).open(repo.path("notes.md")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30)).unwrap();
    };
    backdate();
    repo.checked().write("notes.md", "NOTES\n");
    backdate();
    repo.verify().exits(1).says("notes.md was changed");
}

#[test]
fn only_edit_only_forbids_deletion_and_no_policy_allows_a_link() {
    for (policy, status) in [("no_new_files", 0), ("edit_only", 1)] {
        let repo = Repo::new();
        repo.brief(&format!("write_policy = '{policy}'")).checked();
        fs::remove_file(repo.path("src/a.js")).unwrap();
        repo.verify().exits(status).says("- src/a.js");
        symlink("b.js", repo.path("src/a.js")).unwrap();
        repo.verify().exits(1).says("is now a link");
    }
}

#[test]
fn without_git_neither_index_nor_history_may_change() {
    let repo = Repo::new();
    repo.checked().write("src/a.js", "// alpha\n").git("add src/a.js");
    repo.verify().exits(1).says("index was changed for src/a.js");
    repo.git("commit -m Work").verify().exits(1).says("(src/a.js) was made, and git is off");
    repo.checked().git("switch -c other").verify().exits(1).says("went from main to other");
}

#[test]
fn with_git_a_commit_holds_only_the_briefs_files() {
    let repo = Repo::new();
    repo.write("notes.md", "mine\n").brief(GIT).checked();
    repo.write("src/a.js", "// one\n").git("commit -m Work src/a.js").verify().exits(0);
    repo.git("commit -am Sweep").verify().exits(1).says("from outside its brief: notes.md");
    repo.checked().git("commit --amend -m Other").verify().exits(1).says("history was rewritten");
}

#[test]
fn a_listed_file_counts_even_if_git_ignores_it_and_other_ignored_files_warn() {
    let repo = Repo::new();
    repo.write(".env", "A=1\n").write("build/old", "").write("build/listed", "");
    repo.brief("allowed_files = ['build/listed', '.gitignore']").checked();
    repo.write("build/listed", "x")
        .write("build/new", "")
        .verify()
        .exits(0)
        .says("~ build/listed")
        .never_says("warning");
    repo.write(".env", "A=22\n").verify().exits(0).says("git ignores have changed: .env");
    repo.write(".gitignore", "notes.md\n").verify().exits(0);
}

#[test]
fn a_folder_that_held_only_ignored_files_hides_no_new_one() {
    let repo = Repo::new();
    repo.write("config/.env", "").write("out/build/old", "").checked();
    repo.write("config/new.js", "1").write("out/new.js", "2");
    repo.verify()
        .exits(1)
        .says("config/new.js was created")
        .says("out/new.js was created")
        .never_says("warning");
}

#[test]
fn nested_repositories_and_one_without_commits_are_covered() {
    let inner = Repo::new();
    let repo = Repo::empty();
    repo.write("src/a.js", "").write("plain/x", "").git("init plain");
    repo.git(&format!("clone --separate-git-dir=../module.git {} module", inner.path("")))
        .git("add module")
        .checked();
    repo.verify().exits(0);
    repo.write("plain/x", "x").write("module/notes.md", "x").write("module/new", "y");
    repo.verify()
        .exits(1)
        .says("plain/x was changed")
        .says("module/notes.md was changed")
        .says("module/new was created");
}

#[test]
#[cfg(target_os = "linux")]
fn odd_names_and_a_state_folder_inside_the_checkout_do_no_harm() {
    use std::os::unix::ffi::OsStrExt;
    let repo = Repo::new();
    let odd = repo.path("").as_std_path().join(std::ffi::OsStr::from_bytes(b"caf\xe9\n"));
    fs::write(&odd, "one").unwrap();
    repo.write("state/other", "").run(&format!("check {BRIEF} --state-dir state")).exits(0);
    let verify = format!("verify {BRIEF} --state-dir state");
    repo.run(&verify).exits(0).never_says("warning");
    fs::write(&odd, "two").unwrap();
    repo.run(&verify).exits(1).says(r"caf\xe9\n was changed");
}

#[test]
fn a_failing_or_endless_gate_rejects_the_work() {
    let repo = Repo::new();
    repo.brief("gate_command = 'echo 2 tests failed >&2; exit 3'").checked();
    repo.verify().exits(1).says("failed (exit 3)").says("| 2 tests failed");
    repo.brief("gate_command = 'echo begun; sleep 600'\ngate_timeout = 1").checked();
    repo.verify().exits(1).says("was stopped after 1 s");
    repo.brief("gate_command = 'echo > report.txt'")
        .checked()
        .verify()
        .exits(0)
        .says("gate itself changed report.txt");
}

#[test]
fn a_brief_cannot_be_widened_or_its_gate_weakened_unnoticed() {
    let repo = Repo::new();
    let report = repo.brief("gate_command = 'false'").run(&format!("check {BRIEF} --format json")).json();
    let pinned =
        format!("verify {BRIEF} --format json --record {}", report["briefs"][0]["record"].as_str().unwrap());
    repo.brief("allowed_files = ['src/a.js', 'notes.md']").write("notes.md", "x");
    assert_eq!(repo.run(&pinned).exits(1).codes(), ["brief-changed", "gate-failed", "out-of-scope"]);
    assert_eq!(repo.checked().run(&pinned).exits(1).codes(), ["record-replaced"]);
}

#[test]
fn a_damaged_or_newer_record_is_an_error() {
    let repo = Repo::new();
    let mut records = repo.checked().home.path(STATE).join("briefs").read_dir().unwrap();
    let record = records.next().unwrap().unwrap().path();
    for (content, said) in [("{", "damaged"), (r#"{"version":2}"#, "upgrade reconcile")] {
        fs::write(&record, content).unwrap();
        repo.verify().exits(2).says(said);
    }
    repo.checked().verify().exits(0);
}

#[test]
fn losses_inside_the_scope_are_warnings() {
    let repo = Repo::new();
    repo.write(
        "src/a.js",
        &format!("export function alpha() {{}}\nfunction unused() {{}}\n{}", "//\n".repeat(20)),
    );
    repo.checked().write("src/a.js", "export function beta() {}\n");
    let run = repo.verify().exits(0).says("lost 21 of its 22 lines").never_says("unused");
    run.says("no longer defines alpha, which is still named in src/b.js:1");
    repo.git("restore src/a.js").verify().exits(0).says("its uncommitted edits are gone");
}

#[test]
fn lanes_that_were_checked_together_are_verified_by_their_union() {
    let repo = Repo::new();
    repo.brief(GIT).lane("second.toml", &format!("allowed_files = ['src/b.js']\n{GIT}"));
    repo.run(&format!("check {BRIEF} ../second.toml")).exits(0);
    repo.write("src/a.js", "// one\n").write("src/b.js", "// two\n");
    repo.verify().exits(0).says("~ src/a.js").never_says("src/b.js");
    repo.git("commit -am Both").verify().exits(1).says("from outside its brief");
}

#[test]
fn uncommitted_lines_that_are_overwritten_are_a_warning() {
    let repo = Repo::new();
    repo.write("src/a.js", "export function alpha() {}\n// mine\n").checked();
    repo.write("src/a.js", "export function alpha() {}\n// mine\n// new\n")
        .verify()
        .exits(0)
        .never_says("uncommitted");
    repo.write("src/a.js", "export function alpha() {}\n// new\n")
        .verify()
        .exits(0)
        .says("none of its uncommitted lines");
}

#[test]
fn a_second_check_says_what_it_hides_and_gits_configuration_is_in_scope() {
    let repo = Repo::new();
    repo.checked()
        .write("notes.md", "changed\n")
        .check()
        .exits(0)
        .says("changes to notes.md since then will not be judged");
    repo.git("config core.hooksPath elsewhere").verify().exits(1).says(".git/config");
}
