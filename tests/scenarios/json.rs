//! JSON files, through `settings` rules.

use serde_json::json;

use crate::round_trip::{AGENT, Applied, MCP, SETTINGS, agent, round_trip, round_trip_of};
use crate::support::Home;

const SET: &str = "[settings.r]\nkey = ['k']\nvalue = 1\n";
const ADD: &str = "[settings.r]\nkey = ['a', 'list']\nadd = ['x']\n";

#[track_caller]
fn becomes(rules: &str, before: &str, after: &str) -> Applied {
    round_trip_of(SETTINGS, before, rules).leaves(SETTINGS, after)
}

#[test]
fn every_spelling_around_the_edit_is_kept() {
    let members =
        "\t\"z\": 1.0,\r\n\t\"big\": 12345678901234567890123,\r\n\t\"\\u00e9\": [\"\\ud800\", 1E999]";
    let before = format!("\u{feff}{{\r\n{members}\r\n}}");
    becomes(SET, &before, &format!("\u{feff}{{\r\n{members},\r\n\t\"k\": 1\r\n}}")).ends(0, &[]);
    let inside = |list| format!(r#"{{"a":{{"n":1.0,"list":["\ud800",12345678901234567890{list}]}}}}"#);
    becomes(ADD, &inside(""), &inside(",\"x\"")).ends(0, &[]);
}

#[test]
fn new_text_follows_the_layout_of_its_neighbours() {
    for (before, after) in [
        (r#"{"b":2}"#, r#"{"b":2,"a":{"list":["x"]}}"#),
        (r#"{ "a": { "list": ["w"] } }"#, r#"{ "a": { "list": ["w", "x"] } }"#),
        ("{\n    \"a\": {}\n}\n", "{\n    \"a\": {\n        \"list\": [\"x\"]\n    }\n}\n"),
        ("{\"a\": {\"list\": [\n\t\"w\"\n]}}", "{\"a\": {\"list\": [\n\t\"w\",\n\t\"x\"\n]}}"),
    ] {
        becomes(ADD, before, after).ends(0, &[]);
    }
}

#[test]
fn invalid_json_is_an_error_that_spares_the_other_files() {
    for (broken, line, cause) in [
        ("{\n\"a\": 1,\n\n}", 2, "trailing comma"),
        ("{\n\"a\": [1,\n]}", 2, "trailing comma"),
        ("{\n\"a\": 1,,\n\"b\": 2}", 2, "doubled comma"),
        ("{\n'a': 1}", 2, "single quotes"),
        ("{\n\"a\": \"b,\n\"c\": 1}", 2, "closing quote"),
        ("{\n# why\n\"a\": 1}", 2, "comment"),
        ("{\n// why\n\"a\": 1}", 2, "comment"),
        ("// why\n{}", 1, "comment"),
        ("{\n\"a\": [1", 2, "ends too early"),
        ("{}\n{}", 2, "trailing characters"),
    ] {
        let home = Home::pi();
        home.policy(&format!("{SET}[agents.r]\ntools.add = ['X']"));
        round_trip(home.write(SETTINGS, broken).write(AGENT, agent("tools: a")), &[])
            .leaves(SETTINGS, broken)
            .leaves(AGENT, &agent("tools: a, X"))
            .ends(2, &["malformed-file"])
            .points_at(SETTINGS, line)
            .says(cause)
            .says("the harness cannot read it either");
    }
}

#[test]
fn an_empty_or_missing_file_is_an_empty_object() {
    let written = "{\n  \"k\": 1\n}\n";
    for empty in ["", " \n", "{}\n"] {
        becomes(SET, empty, written).ends(0, &[]);
    }
    round_trip(Home::pi().policy(SET), &[]).leaves(SETTINGS, written).ends(0, &[]);
}

#[test]
fn a_wrong_type_or_a_repeated_key_on_the_path_is_an_error() {
    for (broken, cause) in [
        (r#"{"mcpServers": []}"#, "`mcpServers` is an array"),
        (r#"{"mcpServers": {"s": null}}"#, "`mcpServers.s` is null"),
        (r#"{"mcpServers": {}, "mcpServers": {}}"#, "repeated"),
        (r#"{"mcpServers": {"s": {"command": "a", "\u0063ommand": "b"}}}"#, "repeated"),
        ("[]", "the file is an array"),
    ] {
        round_trip_of(MCP, broken, "[mcp.s]\ncommand = 'c'")
            .leaves(MCP, broken)
            .ends(2, &["malformed-file"])
            .points_at(MCP, 1)
            .says(cause);
    }
    let text = r#"{"a": {"list": "x"}}"#;
    becomes(ADD, text, text).ends(2, &["malformed-file"]).says("not an array");
}

#[test]
fn a_repeated_key_elsewhere_is_kept() {
    becomes(SET, r#"{"b":1,"b":2}"#, r#"{"b":1,"b":2,"k":1}"#).ends(0, &[]);
}

#[test]
fn a_hook_joins_those_of_another_tool_once() {
    let rules = "[settings.r]\nkey = ['hooks', 'Start']\nadd = [{ hooks = [{ command = 'ours' }] }]";
    let hook = |command| json!({"hooks": [{"command": command}]});
    let before = format!("{:#}", json!({"hooks": {"Start": [hook("theirs")]}}));
    let after = format!("{:#}", json!({"hooks": {"Start": [hook("theirs"), hook("ours")]}}));
    becomes(rules, &before, &after).ends(0, &[]);
}

#[test]
fn the_order_of_keys_and_the_spelling_of_values_are_no_drift() {
    let home = Home::pi();
    home.policy("[settings.r]\nkey = ['k']\nvalue = { a = 1, b = 'é' }\n[settings.s]\nkey = ['l']\nadd = [{ a = 1, b = 2 }]");
    home.write(SETTINGS, r#"{"l": [{"b": 2, "a": 1}], "k": {"b": "\u00e9", "a": 1.0}}"#);
    home.run(&["--check", "--strict"]).exits(0);
}

#[test]
fn a_member_is_removed_wherever_it_stands() {
    let rules = "[settings.r]\nkey = ['l']\nremove = ['x']";
    becomes(rules, r#"{"l": ["x", "a", "x", "b", "x"]}"#, r#"{"l": ["a", "b"]}"#).ends(0, &[]);
    becomes(rules, r#"{"l": ["x"]}"#, r#"{"l": []}"#).ends(0, &[]);
    becomes(rules, "{}", "{}").ends(0, &[]);
}

#[test]
fn someone_elses_value_is_replaced_unless_the_rule_keeps_it() {
    becomes(SET, r#"{"k": [2.50], "z": 0}"#, r#"{"k": 1, "z": 0}"#).ends(0, &[]);
    becomes(&format!("{SET}existing = 'keep'"), r#"{"k": 2}"#, r#"{"k": 2}"#).ends(0, &["kept"]);
}

#[test]
fn special_characters_stay_text() {
    let rules = r#"settings.r = { key = ["a.b \"c\""], value = "$x %y & ^ \\ \" \n" }"#;
    assert_eq!(
        round_trip_of(SETTINGS, "{}", rules).json(SETTINGS),
        json!({"a.b \"c\"": "$x %y & ^ \\ \" \n"})
    );
}
