//! `settings` rules on Claude Code, which ignores the whole file over one mistyped value.

use serde_json::json;

use crate::support::Home;

const SETTINGS: &str = ".claude/settings.json";
const DENY: &str = "[settings.deny]\nkey = ['permissions', 'deny']\nadd = ['Read(.env)']\n";

fn home(policy: &str, settings: &str) -> Home {
    let home = Home::new();
    home.policy(policy).write(SETTINGS, settings);
    home
}

#[test]
fn a_mistyped_value_is_unmet_and_the_other_rules_are_still_applied() {
    for (rule, words) in [
        ("key = ['model']\nvalue = 5", "`model` is not a string"),
        ("key = ['model', 'name']\nvalue = 'x'", "`model` is not a string"),
        ("key = ['model']\nadd = ['x']", "`model` is not a string"),
        ("key = ['cleanupPeriodDays']\nvalue = 0", "an integer from 1"),
        ("key = ['feedbackSurveyRate']\nvalue = 1.5", "a number from 0 up to 1"),
        ("key = ['permissions', 'defaultMode']\nvalue = 'yes'", "\"acceptEdits\" or"),
        ("key = ['sandbox']\nvalue = { enabled = 'true' }", "`sandbox.enabled` is not a boolean"),
        ("key = ['availableModels']\nadd = [4]", "`availableModels[]` is not a string"),
        ("key = ['enabledPlugins', 'a@b']\nvalue = 'on'", "`enabledPlugins.a@b` is not"),
        ("key = ['mcpServers', 's']\nvalue = {}", "an `mcp` rule"),
    ] {
        let home = home(&format!("{DENY}[settings.bad]\n{rule}\n"), "{}");
        home.run(&["--apply"]).exits(1).says(words);
        assert_eq!(home.json(SETTINGS), json!({"permissions": {"deny": ["Read(.env)"]}}));
    }
}

#[test]
fn right_values_and_unknown_keys_are_written() {
    let home = home(
        "[settings.a]\nkey = ['model']\nvalue = 'opus'\n[settings.b]\nkey = ['later']\nvalue = 5\n",
        "{}",
    );
    home.apply();
    assert_eq!(home.json(SETTINGS), json!({"model": "opus", "later": 5}));
}

#[test]
fn neither_an_apply_nor_a_prune_leaves_half_of_an_object() {
    let command = "[settings.command]\nkey = ['statusLine', 'command']\nvalue = 'date'\n";
    let home = home(command, "{}");
    home.run(&["--apply"]).exits(2).says("`statusLine.type` is missing");
    assert_eq!(home.read(SETTINGS), "{}");

    home.policy(&format!("{command}[settings.type]\nkey = ['statusLine', 'type']\nvalue = 'command'\n"))
        .apply();
    let whole = home.read(SETTINGS);
    assert_eq!(
        home.policy(command).run(&["--apply", "--format", "json"]).exits(2).codes(),
        ["would-void-settings"]
    );
    assert_eq!(home.read(SETTINGS), whole);

    home.restore();
    assert_eq!(home.read(SETTINGS), "{}");
}

#[test]
fn a_restore_does_not_bring_back_a_value_that_voids_the_file() {
    let home = home(&format!("{DENY}[settings.model]\nkey = ['model']\nvalue = 'opus'\n"), r#"{"model": 5}"#);
    home.apply();
    home.run(&["--restore"]).exits(2).says("`model` is not a string");
    assert_eq!(home.json(SETTINGS)["model"], "opus");

    home.edit(SETTINGS, "opus", "haiku").restore();
    assert_eq!(home.json(SETTINGS), json!({"model": "haiku"}));
}

#[test]
fn a_file_that_is_void_already_is_edited_with_a_warning_and_restored() {
    let home = home(DENY, r#"{"model": 5}"#);
    home.apply().says("ignores this whole file");
    assert_eq!(home.json(SETTINGS)["permissions"]["deny"], json!(["Read(.env)"]));
    home.restore();
    assert_eq!(home.read(SETTINGS), r#"{"model": 5}"#);
}
