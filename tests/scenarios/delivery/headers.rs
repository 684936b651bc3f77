//! `header.set` and `header.remove`, on other people's agents.

use serde_json::json;

use super::{codes, home, refused, settle};
use crate::gentle_shell::shipped;

const CLAUDE: &str = ".claude/agents/scout.md";
const PI: &str = ".pi/agent/agents/scout.md";
const SETTINGS: &str = ".pi/agent/settings.json";
const MODEL: &str = "[agents.a]\nmatch = ['scout']\nheader.set.model = 'big'\n";

fn scout(keys: &str) -> String {
    format!("---\nname: scout\n{keys}description: Looks.\n---\nmodel: in the body\n")
}

#[test]
fn only_the_key_changes_and_it_comes_back_as_it_was() {
    for (rule, before, after) in [
        ("set.model = 'opus'", "model:   haiku  # cheap\n", "model:   opus  # cheap\n"),
        ("set.model = 'opus'", "model: 'haiku'\n", "model: 'opus'\n"),
        ("set.model = 'opus'", "model: \"opus\"\n", "model: \"opus\"\n"),
        ("set.model = 'opus'", "model: >\n  haiku\n# next\n", "model: opus\n# next\n"),
        ("set.model = 'opus'", "model:\n", "model: opus\n"),
        ("set.note = 'a: \"b\" #c'", "note: x\n", "note: 'a: \"b\" #c'\n"),
        ("set.note = \"a\\nb: 1\"", "note: x\n", "note: \"a\\nb: 1\"\n"),
        ("set.note = '5'", "note: 5\n", "note: \"5\"\n"),
        ("set.maxTurns = 5", "maxTurns: 9\n", "maxTurns: 5\n"),
        ("set.skills = ['a', 'b']", "skills: [a]\n", "skills:\n  - a\n  - b\n"),
        ("set.hooks.Stop = []", "hooks:\n  A: 1\n", "hooks: {\"Stop\":[]}\n"),
        ("remove = ['color', 'skills']", "color: red\nskills:\n- a\ncolors: 2\n", "colors: 2\n"),
    ] {
        for eol in ["\n", "\r\n"] {
            let [before, after] = [before, after].map(|keys| scout(keys).replace('\n', eol));
            let home = home();
            settle(home.write(CLAUDE, &before).policy(&format!("[agents.a]\nheader.{rule}")));
            assert_eq!(home.read(CLAUDE), after);
            home.write(CLAUDE, after + "More.").restore();
            assert_eq!(home.read(CLAUDE), before + "More.");
        }
    }
}

#[test]
fn a_deleted_rule_takes_back_what_it_set_but_not_what_it_removed() {
    let home = home();
    home.write(CLAUDE, scout("color: red\n")).policy(&format!("{MODEL}header.remove = ['color']"));
    home.run(&[]).says("+model: big").says("-color: red");
    settle(&home);
    assert_eq!(home.read(CLAUDE), scout("").replace("Looks.\n", "Looks.\nmodel: big\n"));
    settle(home.policy("")).says("stays away: header key color");
    assert_eq!(home.read(CLAUDE), scout(""));
}

#[test]
fn a_header_that_cannot_hold_the_value_is_unmet() {
    for keys in ["model: a\nmodel: b\n", "model: big # why\n"] {
        let home = home();
        home.write(PI, scout(keys)).policy(MODEL).run(&["--apply"]);
        assert_eq!(codes(&home), ["unsafe-edit"]);
        assert_eq!(home.read(PI), scout(keys));
    }
}

#[test]
fn keys_and_values_that_would_break_an_agent_are_refused() {
    let home = home();
    for (rule, words) in [
        ("set.name = 'a'", "rename it"),
        ("remove = ['tools']", "tools.exactly"),
        ("set.'a b' = 1", "letters"),
        ("set.a = 'x --- y'", "three dashes"),
        ("set.a = 1\nheader.remove = ['a']", "both sets and removes"),
    ] {
        refused(home.policy(&format!("[agents.a]\nheader.{rule}")), "policy").says(words);
    }
    home.write(CLAUDE, scout("")).policy(&format!("{MODEL}[agents.b]\nheader.set.model = 'small'"));
    refused(&home, "contradiction");
}

#[test]
fn a_shipped_file_keeps_its_updates_through_the_runners_override() {
    let home = shipped("4.9.0", PI, &scout(""));
    let before = home.tree();
    settle(home.policy(MODEL)).never_says("warning");
    assert_eq!(home.json(".pi/agent/subagents.json"), json!({"model_profiles": {"scout": {"model": "big"}}}));
    assert_eq!(home.read(PI), scout(""));

    home.policy(&format!("{MODEL}header.set.mode = 'task'\n"));
    assert_eq!(codes(&home), ["managed-file"]);
    settle(home.policy(&format!("{MODEL}header.set.mode = 'task'\nedit_managed = true")))
        .says("future updates");
    assert!(home.read(PI).contains("model: big\nmode: task\n") && !home.exists(".pi/agent/subagents.json"));
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn pi_subagents_takes_the_model_of_a_shipped_or_packaged_agent_in_the_settings() {
    let packaged = home();
    packaged.write(".pi/agent/npm/node_modules/pi-subagents/agents/scout.md", scout(""));
    packaged.write(".pi/agent/npm/node_modules/pi-subagents/package.json", r#"{"name": "pi-subagents"}"#);
    for home in [shipped("2.2.0", PI, &scout("")), packaged] {
        let before = home.write(SETTINGS, r#"{"packages": ["npm:pi-subagents"]}"#).tree();
        settle(home.policy(MODEL)).never_says("warning").says("1 file changed");
        assert_eq!(home.json(SETTINGS)["subagents"], json!({"agentOverrides": {"scout": {"model": "big"}}}));
        settle(home.policy(""));
        assert_eq!(home.tree(), before);
    }
}

#[test]
fn an_override_of_someone_elses_is_named() {
    let home = home();
    let overrides = json!({"agentOverrides": {"scout": {"model": "small"}}});
    home.write(SETTINGS, json!({"packages": ["npm:pi-subagents"], "subagents": overrides}).to_string());
    assert_eq!(codes(home.write(PI, scout("")).policy(MODEL)), ["header-outranked"]);
}
