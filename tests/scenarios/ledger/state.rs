//! Backups, the remembered policy, and a ledger that is missing or damaged.

use super::*;

#[cfg(unix)]
#[test]
fn a_file_is_backed_up_once_and_the_backup_never_overwritten() {
    let home = home();
    let backup = format!("{STATE}/backups{}", home.path(AGENT));
    converge(&home, &[GREP]);
    converge(&home, &[GREP, NO_BASH]);
    home.write(AGENT, agent("ls")).apply();
    home.restore();
    home.apply();
    assert_eq!(home.read(&backup), agent("read, bash"));
    assert!(!home.exists(&format!("{STATE}/backups{}", home.path(SETTINGS))));
}

#[test]
fn a_backup_goes_beside_the_file_if_the_policy_says_so() {
    let home = home();
    home.write(&format!("{SETTINGS}.bak"), "older");
    converge(&home, &[GREP, SERVER, &theme("dark"), "[backup]\nbeside = '.bak'\n"]);
    converge(&home, &[NO_BASH, "[backup]\nbeside = '.bak'\n"]);
    assert_eq!(home.read(&format!("{AGENT}.bak")), agent("read, bash"));
    assert_eq!(home.read(&format!("{SETTINGS}.bak")), "older");
    assert!(!home.exists(&format!("{MCP}.bak")) && !home.exists(&format!("{STATE}/backups")));
}

#[test]
fn a_file_of_ours_is_backed_up_once_it_holds_someone_elses_text() {
    let home = home();
    converge(&home, &[KIT, "[backup]\nbeside = '.bak'\n"]);
    home.write(SKILL, "Mine.\n").apply();
    assert_eq!([home.read(SKILL), home.read(&format!("{SKILL}.bak"))], ["One.\n", "Mine.\n"]);
}

#[test]
fn a_file_that_cannot_be_backed_up_is_not_changed() {
    let home = home();
    home.write(&format!("{STATE}/backups"), "").write(&format!("{STATE}/replaced"), "").policy(GREP);
    home.run(&["--apply"]).exits(2).says("cannot back the file up");
    assert_eq!(home.read(AGENT), agent("read, bash"));
}

fn home_with_a_team_policy() -> Home {
    let home = home();
    home.policy(&theme("dark")).write("team.toml", format!("version = 1\n{GREP}"));
    home
}

#[test]
fn only_an_applied_policy_is_remembered_and_from_any_directory() {
    let home = home_with_a_team_policy();
    home.run(&["--plan", "--policy", "team.toml"]).exits(0);
    home.run(&["--apply", "--policy", "gone.toml"]).exits(2);
    home.run(&[]).never_says("last applied");
    home.run(&["--apply", "--policy", "team.toml"]).exits(0);
    home.write(AGENT, agent("ls"));
    home.finish(home.command(&["--apply"]).current_dir(home.path("kit")))
        .exits(0)
        .says("last applied with --policy");
    assert_eq!([home.read(AGENT), home.read(SETTINGS)], [&agent("ls, grep"), r#"{"theme": "light"}"#]);
}

#[test]
fn a_policy_is_remembered_even_if_it_had_nothing_to_change() {
    let home = home_with_a_team_policy();
    home.write(AGENT, agent("grep")).run(&["--apply", "--policy", "team.toml"]).exits(0);
    home.apply().says("team.toml (last applied with --policy)");
}

#[test]
fn the_variable_outranks_the_remembered_policy_and_is_not_remembered() {
    let home = home_with_a_team_policy();
    home.write("once.toml", format!("version = 1\n{DENY}"))
        .run(&["--apply", "--policy", "team.toml"])
        .exits(0);
    home.finish(home.command(&["--apply"]).env("RECONCILE_POLICY", "once.toml")).exits(0).says("once.toml");
    home.run(&[]).says("team.toml (last applied with --policy)");
}

#[test]
fn switching_the_policy_prunes_the_previous_ones_edits() {
    let home = home_with_a_team_policy();
    home.apply();
    home.run(&["--apply", "--policy", "team.toml"]).exits(0);
    assert_eq!(
        [home.read(AGENT), home.read(SETTINGS)],
        [&agent("read, bash, grep"), r#"{"theme": "light"}"#]
    );
}

#[test]
fn a_remembered_policy_that_is_gone_is_an_error_until_a_restore_forgets_it() {
    let home = home_with_a_team_policy();
    home.run(&["--apply", "--policy", "team.toml"]).exits(0);
    std::fs::remove_file(home.path("team.toml")).unwrap();
    let before = home.stamps();
    home.run(&["--apply"]).exits(2).says("choose another with --apply --policy");
    assert_eq!(home.stamps(), before);
    home.restore();
    home.apply().never_says("team.toml");
}

#[test]
fn without_a_ledger_earlier_edits_are_the_users() {
    let home = home();
    converge(&home, &[GREP]);
    std::fs::remove_file(home.path(LEDGER)).unwrap();
    converge(&home, &[NO_BASH]);
    home.restore();
    assert_eq!(home.read(AGENT), agent("read, bash, grep"));
}

#[test]
fn a_damaged_or_newer_ledger_stops_every_mode() {
    let home = home();
    converge(&home, &[GREP]);
    let whole = home.policy(NO_BASH).read(LEDGER);
    for (ledger, remedy) in [
        ("", "move it away"),
        (&whole[..whole.len() / 2], "move it away"),
        ("[]", "move it away"),
        (r#"{"version": 1, "files": 3}"#, "move it away"),
        (r#"{"version": 2, "files": 3}"#, "move it away"),
        (r#"{"version": 3, "files": {}}"#, "upgrade reconcile"),
        (r#"{"version": 99, "other": []}"#, "upgrade reconcile"),
    ] {
        let before = home.write(LEDGER, ledger).stamps();
        for mode in ["--plan", "--check", "--apply", "--restore"] {
            home.run(&[mode]).exits(2).says("ledger.json").says(remedy);
        }
        assert_eq!(home.stamps(), before);
    }
}

#[test]
fn a_ledger_that_is_cut_at_any_length_stops_the_run() {
    const OTHER: &str = ".pi/agent/agents/other.md";
    let home = Home::volatile();
    home.write(AGENT, agent("read")).write(OTHER, "---\ntools: grep, bash\n---\n");
    converge(&home, &[GREP, NO_BASH]);
    let (whole, files) = (home.read(LEDGER), home.tree());
    for length in (0..whole.len()).rev().step_by(7) {
        let cut = &whole.as_bytes()[..length];
        home.write(LEDGER, cut).run(&["--apply"]).exits(2).says("the ledger is damaged");
        assert_eq!(std::fs::read(home.path(LEDGER)).unwrap(), cut);
    }
    assert_eq!(home.tree(), files);
}
