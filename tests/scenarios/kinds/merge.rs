//! `merge` in `settings` rules, and `extra` in `mcp` rules.

use serde_json::json;

use super::{CLAUDE, claude, in_shop, refused, settle};
use crate::dsh;

const FILE: &str = ".config/reconcile/mine.json";

#[test]
fn objects_merge_arrays_gain_members_and_other_values_are_set() {
    let home = claude();
    let before = r#"{"model": "haiku", "env": {"A": "1"}, "permissions": {"deny": ["X"], "ask": ["Y"]}}"#;
    let file = r#"{"model": "opus", "env": {"B": "2"}, "permissions": {"deny": ["Z"], "ask": [], "allow": []}, "odd": null}"#;
    home.write(CLAUDE, before)
        .write(FILE, format!("\u{feff}{file}"))
        .policy("[settings.mine]\nmerge = 'mine.json'");
    settle(&home);
    let permissions = json!({"deny": ["X", "Z"], "ask": ["Y"], "allow": []});
    let merged =
        json!({"model": "opus", "env": {"A": "1", "B": "2"}, "permissions": permissions, "odd": null});
    assert_eq!(home.json(CLAUDE), merged);
    toml::from_str::<toml::Table>(&home.run(&["policy"]).exits(0).stdout).unwrap();

    settle(home.edit(FILE, r#""model": "opus", "#, ""));
    assert_eq!(home.json(CLAUDE)["model"], "haiku");
    home.policy("").apply();
    assert_eq!(home.read(CLAUDE), before);
}

#[test]
fn a_table_merges_at_a_key_and_can_yield() {
    let home = claude();
    home.write(CLAUDE, r#"{"env": {"A": "mine"}}"#);
    settle(home.policy("[settings.a]\nkey = ['env']\nmerge = { A = '1', B = '2' }\nexisting = 'keep'"))
        .says("is kept");
    assert_eq!(home.json(CLAUDE), json!({"env": {"A": "mine", "B": "2"}}));
}

#[test]
fn an_empty_container_makes_room_for_other_rules() {
    let home = claude();
    let (empty, hook) = ("[settings.a]\nmerge.hooks = {}\n", "[hooks.a]\nevent = 'Stop'\ncommand = 'a'\n");
    for rules in [empty, &format!("{empty}{hook}"), hook, &format!("{empty}{hook}"), empty] {
        settle(home.policy(rules));
        let events = home.json(CLAUDE)["hooks"].as_object().unwrap().len();
        assert_eq!(events, usize::from(rules.contains(hook)), "{rules}");
    }
    home.restore();
    assert!(!home.exists(CLAUDE));
}

#[test]
fn a_later_layer_overrides_single_keys_of_a_file_unless_it_is_locked() {
    let home = claude();
    home.write("team/s.json", r#"{"model": "opus", "verbose": true}"#);
    home.write("team/base.toml", "version = 1\n[settings.s]\nclaude.merge = 's.json'\n");
    settle(home.policy("extends = ['~/team/base.toml']\nsettings.s.claude.merge.model = 'haiku'"));
    assert_eq!(home.json(CLAUDE), json!({"model": "haiku", "verbose": true}));

    home.edit("team/base.toml", "claude.", "locked = true\nclaude.")
        .write(".config/reconcile/s.json", r#"{"model": "x"}"#);
    refused(&home, "extends = ['~/team/base.toml']\nsettings.s.claude.merge = 's.json'", 3).says("locks");
}

#[test]
fn a_file_that_cannot_be_merged_is_an_error_with_its_place() {
    let home = claude();
    let rule = "[settings.mine]\nmerge = 'mine.json'";
    refused(&home, rule, 3).says("mine.json");
    for (text, cause) in
        [("{\n\"a\": 1,\n}", "line 3"), ("[]", "no object"), ("", "EOF"), ("{\"é\":\u{a0}1}", "line 1")]
    {
        refused(home.write(FILE, text), rule, 3).says(cause);
    }
    refused(&home, "[settings.a]\nmerge = 5", 3).says("a JSON file, or a table");
    refused(&home, "[settings.a]\nkey = ['a']\nvalue = 1\nmerge.b = 1", 5).says("a rule of its own");
    refused(&home, "[settings.a]\nmerge.a = 1\n[settings.b]\nmerge.a.b = 1", 4).says("contradict");
    home.policy("[settings.a]\nmerge.model = 5").run(&["--apply"]).exits(1).says("ignores all its settings");
    assert!(!home.exists(CLAUDE));
}

#[test]
fn a_project_cannot_merge_a_file_of_the_users() {
    let home = claude();
    home.policy("").write("private.json", r#"{"a": "hunter2"}"#).folder("shop/.git");
    home.write("shop/reconcile.toml", "version = 1\n[settings.a]\nmerge = '../private.json'");
    in_shop(&home, &["trust", "--show-secrets"]).exits(2).says("may not read").never_says("hunter2");
}

#[test]
fn extra_keys_are_written_as_they_are_and_may_name_the_transport() {
    let home = dsh::home("[]\n");
    home.folder(".claude").folder(".pi/agent");
    let before = home.tree();
    let server = "[mcp.a]\nurl = 'https://a.invalid/'\n";
    let extra = "claude.extra = { type = 'sse', headersHelper = 'gh-token', oauth = { port = 1 } }\n\
                 pi.extra.timeout = 5\ndsh.extra.toolCallTimeoutMs = 9";
    settle(home.policy(&format!("{server}{extra}")));
    let entry = json!({"type": "sse", "url": "https://a.invalid/", "headersHelper": "gh-token", "oauth": {"port": 1}});
    assert_eq!(home.json(".claude.json")["mcpServers"]["a"], entry);
    assert_eq!(home.json(".pi/agent/mcp.json")["mcpServers"]["a"]["timeout"], 5);
    assert!(home.read(dsh::PATCH).contains("toolCallTimeoutMs: 9"));
    settle(home.policy(server));
    assert_eq!(
        home.json(".claude.json")["mcpServers"]["a"],
        json!({"type": "http", "url": "https://a.invalid/"})
    );
    home.restore();
    assert_eq!(home.tree(), before);
    refused(&home, "[mcp.a]\nextra.args = []", 3).says("`args` in `extra`");
}
