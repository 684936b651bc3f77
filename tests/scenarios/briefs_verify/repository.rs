//! Changes to the repository itself: refs, configuration and the rules on what git ignores.

use super::*;

/// With a stash, a side branch, a tag, a note and a second worktree.
fn busy() -> Repo {
    let repo = Repo::new();
    for text in ["older\n", "newer\n"] {
        repo.write("notes.md", text).git("stash");
    }
    repo.git("branch side").git("tag v1").git("notes add -m Seen").git("worktree add ../second");
    repo.brief(GIT);
    repo
}

/// A program that leaves a trace, and passes its input through no further.
fn tracer(repo: &Repo) -> String {
    let path = repo.home.path("bin/trace");
    repo.home.write("bin/trace", format!("#!/bin/sh\n: > '{}'\n", repo.home.path("ran")));
    fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path.into()
}

#[test]
fn refs_stashes_and_worktrees_are_not_the_childs_to_change() {
    let repo = busy();
    let cases: [(&[&str], &str); 13] = [
        (&["stash drop stash@{1}"], "a stash was dropped, which `git stash store "),
        (&["stash clear"], "a stash was dropped"),
        (&["switch side", "commit --allow-empty -m Aside", "switch main"], "the branch side was moved"),
        (&["replace side main"], "the replacement of"),
        (&["branch -D side"], "the branch side was deleted; it was at "),
        (&["branch extra"], "the branch extra was created"),
        (&["tag -d v1"], "the tag v1 was deleted"),
        (&["update-ref refs/remotes/origin/main main", "tag v2"], "the tag v2 was created"),
        (&["notes remove"], "the notes ref commits was moved"),
        (&["worktree remove ../second"], "second was removed"),
        (&["worktree add --detach ../third"], "third was added"),
        (&["update-index --skip-worktree notes.md"], "skip-worktree was changed for notes.md"),
        (&["update-index --assume-unchanged src/b.js"], "skip-worktree was changed for src/b.js"),
    ];
    for (commands, said) in cases {
        repo.checked();
        for command in commands {
            repo.git(command);
        }
        repo.verify().exits(1).says(said);
    }
    repo.checked().write("src/a.js", "// aside\n").git("stash").verify().exits(1).says("was made");
}

#[test]
fn what_editors_fetches_and_other_worktrees_do_meanwhile_is_accepted() {
    let repo = busy();
    repo.git("clone . ../upstream").git("remote add origin ../upstream").checked();
    repo.git("-C ../upstream -c user.name=a -c user.email=a@example.invalid commit --allow-empty -m New");
    repo.git("-C ../upstream tag v2").git("fetch origin").git("rev-parse v2").git("gc");
    repo.git("config branch.main.vscode-merge-base origin/main").git("config remote.origin.gh-resolved base");
    repo.git("config --global alias.s status");
    repo.write("src/a.js", "function alpha() {}\n")
        .git("commit -am Work")
        .verify()
        .exits(0)
        .never_says("warning");
    repo.git("-C ../second commit --allow-empty -m Mine").git("update-ref refs/checkpoints/1 main");
    assert_eq!(repo.run(&format!("verify {BRIEF} --format json")).exits(0).codes(), ["ref-changed"; 2]);
}

#[test]
fn a_changed_configuration_is_rejected_before_git_or_the_gate_can_run_what_it_names() {
    let repo = Repo::new();
    let program = tracer(&repo);
    repo.write(".gitattributes", "* filter=x\n").write(".git/more", "").git("init inner");
    repo.git("config include.path more").git("config extensions.worktreeConfig true");
    repo.brief("gate_command = 'git diff'");
    for (config, key) in [
        ("config", "filter.x.clean"),
        ("config", "core.fsmonitor"),
        ("config", "include.path"),
        ("config --file .git/more", "filter.x.process"),
        ("config --worktree", "diff.external"),
        ("config --global", "filter.x.clean"),
        ("-C inner config", "filter.x.clean"),
    ] {
        let value = if key == "include.path" { "../../elsewhere" } else { &program };
        repo.checked().write("src/a.js", "export function gamma() {}\n");
        repo.git(&format!("{config} --add {key} {value}"));
        repo.verify().exits(1).says(key).says(".git/config");
        assert!(!repo.home.path("ran").exists(), "{config} {key}");
        repo.git(&format!("{config} --unset {key} {value}"));
    }
    repo.checked().git("config url.https://me:hunter2@example.invalid/.insteadOf x");
    repo.verify().exits(1).says("url.*.insteadof").never_says("hunter2");
}

#[test]
fn a_filter_that_was_there_before_is_not_run_either() {
    for name in ["x", "a=b"] {
        let repo = Repo::new();
        repo.write(".gitattributes", &format!("* filter={name}\n"));
        repo.git(&format!("config filter.{name}.clean {}", tracer(&repo)));
        repo.git(&format!("config filter.{name}.required true")).checked();
        repo.write("src/a.js", "export function alpha() {;\n").verify().exits(0);
        assert!(!repo.home.path("ran").exists());
    }
}

#[test]
fn the_files_that_steer_git_are_in_scope_in_every_repository() {
    let repo = Repo::new();
    repo.git("init inner").git("config core.hooksPath .husky/_").write(".husky/_/.gitignore", "*\n");
    repo.checked();
    let names = [
        ".git/info/attributes",
        ".git/info/sparse-checkout",
        ".git/hooks/pre-push",
        ".git/BISECT_START",
        ".husky/_/pre-commit",
        "inner/.git/hooks/pre-commit",
    ];
    for name in names {
        repo.write(name, &format!("# {name}\n"));
    }
    fs::remove_dir_all(repo.path("inner/.git/info")).unwrap();
    let run = repo.git("init fresh").verify().exits(1).says("the repository fresh/ was created");
    names.iter().fold(run, |run, name| run.says(&format!("{name} was created")));
    fs::remove_dir_all(repo.checked().path("inner/.git")).unwrap();
    repo.verify().exits(1).says("the repository inner/ was removed");
}

#[test]
fn no_new_rule_hides_a_new_file() {
    for (rules, text, hidden) in [
        ("repo/lib/.gitignore", "*\n", "lib/new.js"),
        ("repo/src/.gitignore", ".gitignore\nnew.js\n", "src/new.js"),
        ("repo/.gitignore", "*.log\n!keep.log\nlib/\n", "lib/new.js"),
        ("repo/.gitignore", "*.log\n", "keep.log"),
        (".config/git/ignore", "new.js\n", "new.js"),
    ] {
        let repo = Repo::new();
        repo.write(".gitignore", "*.log\n!keep.log\n").brief("allowed_files = ['.gitignore']").checked();
        repo.home.write(rules, text);
        repo.write(hidden, "x").verify().exits(1).says(&format!("{hidden} was created"));
    }
}

#[test]
fn old_rules_and_the_caches_of_tools_still_hold_beside_a_new_rule() {
    let repo = Repo::new();
    repo.write("a[1]/.gitignore", "*.o\n/top\nout/\n!keep.o\n").write(".git/info/exclude", "*.tmp\n");
    repo.home.write(".config/git/ignore", "*.swp\n");
    repo.checked().write(".pytest_cache/.gitignore", "*\n").write(".pytest_cache/CACHEDIR.TAG", "");
    for name in [".env", "x.tmp", "x.swp", "a[1]/b/x.o", "a[1]/top", "a[1]/b/out/x", ".pytest_cache/v/x"] {
        repo.write(name, "x");
    }
    assert_eq!(repo.run(&format!("verify {BRIEF} --format json")).exits(0).codes(), ["ignored-changed"]);
}

#[test]
fn what_gentle_pi_writes_at_start_is_accepted_and_nothing_more() {
    const LINES: &str = "# Local Pi runtime state\n.atl/\n";
    for (old, kept) in [(None, ""), (Some(".env\n"), ".env\n"), (Some(".env"), ".env\n")] {
        let repo = Repo::empty();
        if let Some(old) = old {
            repo.write(".gitignore", old);
        }
        repo.write("src/a.js", "").checked().write(".gitignore", &format!("{kept}{LINES}"));
        repo.write(".atl/skill-registry.md", "a").write(".atl/.skill-registry.cache.json", "b");
        repo.verify().exits(0);
        repo.write(".atl/skills/new.md", "c").verify().exits(1).says(".atl/skills/new.md was created");
        repo.write(".gitignore", &format!("{kept}more\n{LINES}")).verify().exits(1).says(".gitignore was");
    }
}

#[test]
fn a_record_that_holds_the_configuration_as_a_file_still_judges() {
    let repo = Repo::new();
    repo.write(".gitattributes", "* filter=x\n").write(".git/info/attributes", "");
    // A copy gives the entry that release 0.1.0 stored for the file.
    fs::copy(repo.path(".git/config"), repo.path("copy")).unwrap();
    let mut records = repo.checked().home.path(STATE).join("briefs").read_dir().unwrap();
    let path = records.next().unwrap().unwrap().path();
    let mut record: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let snapshot = record["snapshot"].as_object_mut().unwrap();
    snapshot.remove("repositories").unwrap();
    let files = snapshot["files"].as_object_mut().unwrap();
    files.remove(".git/info/attributes").unwrap();
    files.insert(".git/config".to_owned(), files["copy"].clone());
    fs::write(&path, record.to_string()).unwrap();

    repo.write("src/a.js", "export function alpha() {;\n").verify().exits(0);
    repo.git(&format!("config filter.x.clean {}", tracer(&repo))).verify().exits(1).says(".git/config");
    assert!(!repo.home.path("ran").exists());
}
