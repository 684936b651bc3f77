//! `mcp` rules on Pi's mcp.json, and what is said when a tool will not reach the model.

use serde_json::{Value, json};

use crate::round_trip::{Applied, MCP, SETTINGS, round_trip, round_trip_of};
use crate::support::Home;

const REPLACE: &str = "[mcp.s]\nexpose.tool = 'direct'\n";
const KEEP: &str = "[mcp.s]\nexpose.tool = 'direct'\nexisting = 'keep'\n";

fn file(entry: &Value) -> String {
    format!("{:#}\n", json!({"mcpServers": {"s": entry}}))
}

/// A file whose server has a command and these keys.
fn server(keys: &Value) -> String {
    let mut entry = json!({"command": "c"});
    entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    file(&entry)
}

#[track_caller]
fn becomes(rules: &str, before: Value, after: Value) -> Applied {
    round_trip_of(MCP, &server(&before), rules).leaves(MCP, &server(&after))
}

#[track_caller]
fn stays(rules: &str, keys: Value) -> Applied {
    becomes(rules, keys.clone(), keys)
}

#[test]
fn a_tool_gets_an_exact_key_and_the_server_keeps_its_exposure() {
    for rules in [KEEP, REPLACE] {
        becomes(rules, json!({}), json!({"toolExposure": {"tool": "direct"}})).ends(0, &[]);
        for exposure in ["codemode", "deferred", "direct"] {
            let after = json!({"exposure": exposure, "toolExposure": {"z*": "hidden", "tool": "direct"}});
            becomes(rules, json!({"exposure": exposure, "toolExposure": {"z*": "hidden"}}), after)
                .ends(0, &[]);
        }
    }
}

#[test]
fn the_exact_key_decides_then_the_first_pattern_then_the_server() {
    stays(KEEP, json!({"toolExposure": {"*": "hidden", "tool": "direct"}})).ends(0, &[]);
    stays(KEEP, json!({"toolExposure": {"t*": "direct", "*": "hidden"}})).ends(0, &[]);
    stays(KEEP, json!({"exposure": "direct", "toolExposure": {"*l": "hidden", "t*": "direct"}}))
        .ends(0, &["tool-not-direct"])
        .says("the pattern \"*l\"");
    stays(KEEP, json!({"toolExposure": {"*": "direct", "tool": "deferred"}}))
        .ends(0, &["tool-not-direct", "kept"])
        .says("sets it to deferred");
}

#[test]
fn a_pattern_of_ours_behind_one_of_theirs_is_reported() {
    let after = json!({"toolExposure": {"*": "hidden", "t*": "direct"}});
    becomes("[mcp.s]\nexpose.'t*' = 'direct'", json!({"toolExposure": {"*": "hidden"}}), after)
        .ends(0, &["tool-not-direct"])
        .says("the pattern \"*\"");
}

#[test]
fn a_kept_server_that_gives_no_tool_is_reported_with_the_cause() {
    stays(KEEP, json!({"enabled": false})).ends(0, &["server-disabled"]).says("\"enabled\": false");
    stays(KEEP, json!({"exposure": "hidden"})).ends(0, &["server-hidden"]);
    stays(KEEP, json!({"exposure": "hidden", "toolExposure": {"tool": "direct"}}))
        .ends(0, &["hidden-but-direct"]);
    stays(KEEP, json!({"toolExposure": {"tool": "direct", "x": "loud"}})).ends(0, &["server-invalid"]);
}

#[test]
fn by_default_the_policy_overrules_what_it_finds() {
    let direct = json!({"tool": "direct"});
    becomes(REPLACE, json!({"enabled": false}), json!({"enabled": true, "toolExposure": direct}))
        .ends(0, &[]);
    becomes(REPLACE, json!({"toolExposure": {"tool": "hidden"}}), json!({"toolExposure": direct}))
        .ends(0, &[]);
    let after = json!({"toolExposure": {"*": "hidden", "tool": "direct"}});
    becomes(REPLACE, json!({"toolExposure": {"*": "hidden"}}), after).ends(0, &[]);
}

#[test]
fn a_rule_without_a_command_never_creates_the_server() {
    round_trip_of(MCP, "{}", REPLACE).leaves(MCP, "{}").ends(0, &["server-missing"]);
    assert!(
        !round_trip(Home::pi().policy(REPLACE), &[]).ends(0, &["server-missing"]).files.contains_key(MCP)
    );
}

#[test]
fn a_declared_server_replaces_or_keeps_the_way_it_is_started() {
    let rules = "[mcp.s]\ncommand = 'ours'\nargs = ['serve']\n";
    let ours = json!({"command": "ours", "args": ["serve"]});
    assert_eq!(round_trip(Home::pi().policy(rules), &[]).ends(0, &[]).json(MCP)["mcpServers"]["s"], ours);
    assert_eq!(
        round_trip_of(MCP, &server(&json!({})), rules).ends(0, &[]).json(MCP)["mcpServers"]["s"],
        ours
    );
    stays(&format!("{rules}existing = 'keep'"), json!({})).ends(0, &["kept"]);
    let remote = file(&json!({"type": "http", "url": "http://localhost/mcp"}));
    round_trip_of(MCP, &remote, &format!("{rules}existing = 'keep'")).leaves(MCP, &remote).ends(0, &["kept"]);
    let replaced = round_trip_of(MCP, &remote, rules).ends(0, &[]).json(MCP);
    assert_eq!(replaced["mcpServers"]["s"], json!({"type": "stdio", "command": "ours", "args": ["serve"]}));
}

#[test]
fn variables_are_spelled_so_that_pi_expands_only_references() {
    for (policy, written) in [
        ("1", "1"),
        ("'a ${NAME}b'", "a ${NAME}b"),
        ("'$NAME'", "$$NAME"),
        ("'$${NAME}'", "$${NAME}"),
        ("'!run me!'", "$!run me!"),
        ("'5$ or $5'", "5$ or $5"),
        ("'a$$b$!'", "a$$$$b$$!"),
    ] {
        becomes(&format!("[mcp.s]\nenv.V = {policy}"), json!({}), json!({"env": {"V": written}}))
            .ends(0, if policy == "'$NAME'" { &["bare-variable"] } else { &[] });
    }
    becomes("[mcp.s]\nenv.V = false", json!({"env": {"V": "1", "W": "2"}}), json!({"env": {"W": "2"}}))
        .ends(0, &[]);
}

#[test]
fn a_reference_where_pi_expands_none_is_unmet() {
    stays("[mcp.s]\nargs = ['${NAME}']", json!({})).ends(1, &["unsupported"]).says("`env` and `headers`");
}

#[test]
fn whatever_turns_mcp_off_is_named() {
    for (settings, cause) in [
        (json!({"extensions": ["-builtin:mcp"]}), "-builtin:mcp"),
        (json!({"packages": [{"source": "npm:pi-mcp-adapter@2"}]}), "pi-mcp-adapter"),
    ] {
        let home = Home::pi();
        home.policy(KEEP).write(MCP, server(&json!({}))).write(SETTINGS, settings.to_string());
        round_trip(&home, &[]).ends(0, &["mcp-off"]).says(cause);
    }
}

/// A project with its own entry, below `work`. `trust` holds decisions by folder.
#[track_caller]
fn in_project(entry: Value, trust: &[(&str, Value)], default: &str) -> Applied {
    let (home, path) = (Home::pi(), "work/app/.pi/mcp.json");
    let trust: Value =
        trust.iter().map(|(folder, said)| (home.path(folder).to_string(), said.clone())).collect();
    home.policy(KEEP).write(MCP, server(&json!({}))).write(path, file(&entry));
    home.write(".pi/agent/trust.json", trust.to_string());
    home.write(SETTINGS, json!({"defaultProjectTrust": default}).to_string());
    round_trip(&home, &["--project", "work/app"]).leaves(path, &file(&entry))
}

#[test]
fn a_project_counts_only_if_pi_trusts_it() {
    for (trust, default, trusted) in [
        (&[][..], "ask", false),
        (&[], "always", true),
        (&[("work", json!(true))], "never", true),
        (&[("work", json!(true)), ("work/app", json!(null))], "ask", true),
        (&[("work", json!(true)), ("work/app", json!(false))], "always", false),
    ] {
        let codes: &[&str] = if trusted { &["server-disabled"] } else { &[] };
        in_project(json!({"enabled": false}), trust, default).ends(0, codes);
    }
}

#[test]
fn a_trusted_project_is_reported_when_it_changes_the_server() {
    let lost = ["server-overridden", "tool-not-direct"];
    in_project(json!({"command": "other"}), &[], "always").ends(0, &lost);
    in_project(json!({"toolExposure": {"other": "direct"}}), &[], "always").ends(0, &lost);
    in_project(json!({"toolExposure": {"tool": "direct"}}), &[], "always").ends(0, &[]);
    // Pi ignores an override that holds any other key.
    in_project(json!({"enabled": false, "timeout": 5}), &[], "always").ends(0, &[]);
}
