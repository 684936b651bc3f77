//! What is recorded, how much of it, and how `log` and `explain` show it.

use super::*;

fn history_size(home: &Home) -> u64 {
    home.path(HISTORY).read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum()
}

/// The home of `tests/fixtures/history-v1`, after its two runs.
fn reverted() -> Home {
    let home = applied(&[MODEL, NO_BASH]);
    start(home.edit(SETTINGS, "opus", "haiku").edit(SCOUT, "Read", "Read, Bash"));
    home
}

#[test]
fn the_commands_print_what_the_snapshot_holds() {
    let home = reverted();
    let commands = [
        "log",
        "log --patch --last 1",
        "log .claude/settings.json --patch -n 1 --format json",
        "explain .claude/agents/scout.md",
        "explain .claude/settings.json --format json",
        "undo --plan",
        "undo",
        "--check",
        "keep .claude/agents/scout.md --plan",
        "keep .claude/settings.json",
        "pause",
        "undo 9",
    ];
    let mut transcript = String::new();
    for command in commands {
        let run = home.run(&command.split(' ').collect::<Vec<_>>());
        transcript += &format!("$ reconcile {command}\n{run}\n");
    }
    for run in runs(&home) {
        transcript = transcript.replace(run["time"].as_str().unwrap(), "TIME");
    }
    insta::with_settings!({snapshot_path => "../../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("history", transcript);
    });
}

#[test]
fn only_a_run_that_changes_a_file_is_recorded() {
    let home = home();
    home.policy(MODEL).run(&["log"]).exits(0).says("No run is recorded");
    home.run(&["undo"]).exits(0).says("Nothing to undo");
    assert!(!home.exists(STATE));
    home.apply();
    // A run that read the history would stumble over this.
    let stamps = home.write(&format!("{HISTORY}/2.json"), "{").stamps();
    home.apply().never_says("history");
    assert_eq!(start(&home).stdout, "");
    assert_eq!(home.stamps(), stamps);
    home.run(&["log"]).exits(0).says("the record of run 2 is damaged").says("Run 1,");
    home.run(&["undo"]).exits(2).says("the record of run 2 is damaged");
    home.write(&format!("{HISTORY}/2.json"), r#"{"version": 2}"#);
    home.run(&["undo"]).exits(2).says("upgrade reconcile");
}

#[test]
fn a_file_that_could_not_be_written_is_not_in_the_record() {
    let home = home();
    home.write(&format!("{STATE}/backups"), "").write(&format!("{STATE}/replaced"), "");
    home.policy(MODEL).run(&["--apply"]).exits(2);
    assert!(runs(&home).is_empty());
}

#[test]
fn a_history_that_cannot_be_written_costs_only_a_warning() {
    let home = home();
    home.write(HISTORY, "").policy(MODEL).apply().says("cannot record this run");
    assert_eq!(model(&home), "opus");
}

#[test]
fn the_last_fifty_runs_stay() {
    let home = applied(&[MODEL]);
    for _ in 0..52 {
        home.edit(SETTINGS, "opus", "haiku").apply();
    }
    let runs = runs(&home);
    assert_eq!((runs.len(), &runs[0]["id"], &runs[49]["id"]), (50, &json!("53"), &json!("4")));
    home.run(&["undo", "3"]).exits(2).says("the history has no run 3");
}

#[test]
fn updates_of_a_large_asset_stay_within_the_limit_and_the_last_can_be_undone() {
    const ASSET: &str = ".claude/skills/kit/asset.txt";
    let home = home();
    home.write("kit/SKILL.md", "Kit.\n").policy("[skills.kit]\nsource = '../../kit'");
    for version in ["a", "b", "c", "d", "e", "f"] {
        home.write("kit/asset.txt", version.repeat(2 << 20)).apply();
        assert!(history_size(&home) <= 16 << 20 && home.read(&format!("{STATE}/ledger.json")).len() < 2000);
    }
    undo(&home);
    assert!(home.read(ASSET) == "e".repeat(2 << 20));

    home.write("kit/asset.txt", "g".repeat(15 << 20)).write("kit/SKILL.md", "New.\n").apply();
    assert!(history_size(&home) <= 16 << 20);
    home.run(&["undo"]).exits(1).says("too large for the history");
    assert_eq!(home.read(".claude/skills/kit/SKILL.md"), "Kit.\n");
}

#[test]
fn of_a_large_state_file_only_the_edited_slots_are_kept() {
    let home = home();
    let state = json!({"projects": "x".repeat(300_000), "mcpServers": {"docs": {"command": "old"}}});
    home.write(".claude.json", state.to_string()).policy(DOCS).apply();
    assert!(history_size(&home) < 3000);
    home.run(&["log", "--patch"]).exits(0).says(r#""command": "docs""#).says("an excerpt");
    undo(&home);
    assert_eq!(home.json(".claude.json"), state);
}

#[test]
fn the_record_is_private_and_masked() {
    let home = home();
    home.write(SETTINGS, r#"{"env": {"API_TOKEN": "hunter2-theirs", "OTHER": "hunter2-beside"}}"#);
    home.policy("[settings.token]\nkey = ['env', 'API_TOKEN']\nvalue = 'hunter2-ours'").apply();
    for format in ["text", "json"] {
        for command in [&["log", "--patch"][..], &["undo", "--plan"], &["explain", SETTINGS]] {
            home.run(&[command, &["--format", format]].concat()).says("API_TOKEN").never_says("hunter2");
        }
    }
    undo(&home);
    home.run(&["log", "--patch"]).never_says("hunter2");
    home.run(&["log", "--patch", "--show-secrets"]).says("hunter2-theirs");
    #[cfg(unix)]
    for (path, mode) in [(HISTORY.to_owned(), 0o700), (format!("{HISTORY}/1.json"), 0o600)] {
        let found = home.path(&path).metadata().unwrap();
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&found) & 0o777, mode);
    }
}

#[test]
fn a_run_records_its_pin() {
    let home = home();
    home.write("team/policy.toml", format!("version = 1\n{MODEL}"));
    let path = std::env::var_os("PATH").unwrap();
    let git = |arguments: &[&str]| {
        let mut git = home.program("git");
        git.env("PATH", &path).args(["-C", "team", "-c", "user.name=A", "-c", "user.email=a@example.com"]);
        home.finish(git.args(arguments)).exits(0).stdout
    };
    git(&["init"]);
    git(&["add", "."]);
    git(&["commit", "-m", "Start"]);
    home.policy("extends = [{ git = '../../team' }]");
    home.finish(home.command(&["update"]).env("PATH", &path)).exits(0);
    home.apply();
    let pins = runs(&home)[0]["pins"].as_object().unwrap().clone();
    assert_eq!(pins.values().collect::<Vec<_>>(), [git(&["rev-parse", "HEAD"]).trim()]);
    home.run(&["explain", SETTINGS]).exits(0).says("settings.model, from policy.toml (");

    home.edit(SETTINGS, "opus", "haiku").run(&["keep", SETTINGS]).exits(0);
    home.run(&["--check", "--strict"]).exits(0);
}

#[test]
fn explain_tells_a_deleted_rule_a_changed_slot_and_a_mistyped_path() {
    let home = applied(&[MODEL, NO_BASH]);
    home.policy(MODEL).edit(SETTINGS, "opus", "haiku");
    home.run(&["explain", SCOUT]).exits(0).says("agents.no-bash, which is not in force");
    home.run(&["explain", SETTINGS]).exits(0).says("key model (changed)");
    home.run(&["explain", POLICY]).exits(0).says("Nothing here is reconcile's");
    home.run(&["explain", ".claude/setings.json"]).exits(2).says("check the path");
    home.run(&["log", ".claude/setings.json"]).exits(0).says("check the path");
}

#[test]
fn records_of_version_1_are_shown_and_undone() {
    let home = reverted();
    let current = runs(&home);
    for name in ["1.json", "2.json"] {
        let fixture = format!("{}/tests/fixtures/history-v1/{name}", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(fixture).unwrap().replace("$HOME", home.root.as_str());
        home.write(&format!("{HISTORY}/{name}"), text);
    }
    for (old, new) in runs(&home).iter().zip(&current) {
        assert_eq!((&old["trigger"], &old["changes"]), (&new["trigger"], &new["changes"]));
    }
    undo(&home);
    assert_eq!((model(&home), home.read(SCOUT)), (json!("haiku"), agent("scout", "Read, Bash")));
    home.run(&["undo", "1"]).exits(1);
    assert_eq!(home.read(JUDGE), agent("judge", "Read, Bash"));
}

#[test]
fn a_notice_names_what_fits_in_a_line() {
    let many: Vec<_> = (0..30).map(|number| format!("Read(secret-{number})")).collect();
    let home = applied(&[MODEL, &format!("[settings.deny]\nkey = ['permissions', 'deny']\nadd = {many:?}")]);
    start(home.edit(SETTINGS, "opus", "haiku")).says("; reset key model (see `reconcile log --patch`)");
    let run =
        start(home.write(SETTINGS, "{}")).says("added key model, added Read(secret-0) in permissions.deny");
    assert!(run.says(" and 28 more").json()["systemMessage"].as_str().unwrap().len() < 350);
}
