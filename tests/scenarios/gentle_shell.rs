//! The built-in policies on Pi, and living with gentle-pi's updates.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::round_trip::{AGENT, MCP, agent, round_trip};
use crate::support::{EXPLORE, Home, POLICY};

const GENTLE_SHELL: &[&str] = &["--policy", "builtin:gentle-shell"];
pub const SERVER: &str = r#"{"mcpServers":{"codegraph":{"command":"mine"}}}"#;
pub const OVERLAY: &str = ".pi/gentle-ai/agent-overlays.d/reconcile.json";
const SWAP: &str = "[agents.r]\ntools.add = ['X']\ntools.remove = ['mcp']\n";
pub const EXPLORER: &str = ".pi/agent/agents/gentle-ai-explore.md";
const STALE: &str = "

<!-- gentle-ai:pi-codegraph-tool -->
Use the proxy.
<!-- /gentle-ai:pi-codegraph -->

<!-- gentle-ai:pi-codegraph-guidance -->
Really, use it.
<!-- /gentle-ai:pi-codegraph -->
";
pub const EXPLORER_LINES: &str = "\
- For structural questions, turn to the `codegraph` tool.
- `codegraph` may create or update its index.
- Other than the explicit `.codegraph/` index exception, touch nothing.
- Be brief.
";

/// A home in which this release of gentle-pi has just written the file.
pub fn shipped(version: &str, path: &str, text: &str) -> Home {
    let digest: String = Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect();
    let manifest = json!({"schemaVersion": 1, "assets": {path.trim_start_matches(".pi/agent/"): digest}});
    let home = Home::pi();
    home.write(path, text).write(".pi/agent/gentle-ai/managed-assets.json", manifest.to_string());
    home.write(".pi/agent/npm/node_modules/gentle-pi/package.json", json!({"version": version}).to_string());
    home
}

#[test]
fn every_agent_is_cleaned_and_six_get_the_tool() {
    let six = [
        "gentle-ai-explore",
        "gentle-ai-verify",
        "gentle-ai-worker",
        "jd-fix-agent",
        "jd-judge-a",
        "jd-judge-b",
    ];
    for folder in ["agents", "subagents"] {
        let names = || six.into_iter().chain(["review-risk", "jd-other", "mine"]);
        let path = |name| format!(".pi/agent/{folder}/{name}.md");
        let home = Home::pi();
        for name in names() {
            home.write(&path(name), agent("tools: *\": false, read, bash, mcp") + STALE);
        }
        names().fold(round_trip(&home, GENTLE_SHELL).ends(0, &["server-missing"]), |applied, name| {
            let added = if six.contains(&name) { format!(", {EXPLORE}") } else { String::new() };
            applied.leaves(&path(name), &agent(&format!("tools: read, bash{added}")))
        });
    }
}

#[test]
fn only_the_explorer_trades_its_own_tool_and_instructions() {
    let (home, text) = (Home::pi(), agent("tools:\n  - read\n  - codegraph") + EXPLORER_LINES);
    home.write(MCP, SERVER);
    let applied =
        round_trip(home.write(EXPLORER, &text).write(AGENT, &text), GENTLE_SHELL).leaves(AGENT, &text);
    let lines =
        applied.files[EXPLORER].strip_prefix(&agent(&format!("tools:\n  - read\n  - {EXPLORE}"))).unwrap();
    let [hint, read_only, "- Be brief."] = lines.lines().collect::<Vec<_>>()[..] else { panic!("{lines}") };
    assert!(hint.starts_with("- For structural questions") && hint.contains(EXPLORE), "{hint}");
    assert!(read_only.starts_with("- Only read") && !lines.contains("`codegraph`"), "{lines}");
}

#[test]
fn gentle_shell_exposes_the_tool_and_installs_the_skill() {
    let home = Home::pi();
    home.write(MCP, r#"{"mcpServers":{"codegraph":{"command":"mine"}}}"#);
    let exposed =
        r#"{"mcpServers":{"codegraph":{"command":"mine","toolExposure":{"codegraph_explore":"direct"}}}}"#;
    let applied = round_trip(&home, GENTLE_SHELL).leaves(MCP, exposed).ends(0, &[]);
    assert!(
        applied.files[".pi/agent/skills/codegraph-workflow/SKILL.md"].contains("name: codegraph-workflow")
    );
}

#[test]
fn both_policies_keep_the_users_explicit_choices() {
    for policy in ["builtin:gentle-shell", "builtin:codegraph"] {
        for (choice, code) in [
            (r#""toolExposure": {"codegraph_*": "hidden"}"#, "tool-not-direct"),
            (r#""toolExposure": {"codegraph_explore": "deferred"}"#, "tool-not-direct"),
            (r#""exposure": "hidden""#, "server-hidden"),
            (r#""enabled": false"#, "server-disabled"),
        ] {
            let text = format!(r#"{{"mcpServers": {{"codegraph": {{"command": "mine", {choice}}}}}}}"#);
            let applied = round_trip(Home::pi().write(MCP, &text), &["--policy", policy]).leaves(MCP, &text);
            applied.run.exits(0).says(code);
        }
    }
}

#[test]
fn only_the_codegraph_policy_creates_the_server() {
    let home = Home::pi();
    home.write(EXPLORER, agent("tools: read"));
    assert!(!round_trip(&home, GENTLE_SHELL).ends(0, &["server-missing"]).files.contains_key(MCP));
    let applied = round_trip(&home, &["--policy", "builtin:codegraph"]);
    let server = &applied.json(MCP)["mcpServers"]["codegraph"];
    assert_eq!((&server["command"], &server["args"]), (&json!("codegraph"), &json!(["serve", "--mcp"])));
    assert_eq!(server["toolExposure"], json!({"codegraph_explore": "direct"}));
    applied
        .leaves(EXPLORER, &agent(&format!("tools: read, {EXPLORE}")))
        .run
        .exits(0)
        .never_says("server-missing");
}

#[test]
fn with_overlays_a_pristine_file_is_left_alone() {
    let text = agent("tools: read, mcp");
    for version in ["4.9.0", "4.10.2", "5.0.0-rc.1"] {
        let applied = round_trip(shipped(version, AGENT, &text).policy(SWAP), &[]).leaves(AGENT, &text);
        assert_eq!(applied.ends(0, &[]).json(OVERLAY), json!({"a": {"add": ["X"], "remove": ["mcp"]}}));
    }
}

#[test]
fn without_overlays_the_plan_says_what_the_edit_costs() {
    let home = shipped("4.8.9", AGENT, &agent("tools: read, mcp"));
    home.policy(SWAP).run(&["--plan"]).exits(0).says("gentle-pi stops updating").says("a.md");
    let applied = round_trip(&home, &[]).leaves(AGENT, &agent("tools: read, X")).ends(0, &["updates-frozen"]);
    assert!(!applied.files.contains_key(OVERLAY));
    round_trip(home.edit(AGENT, "Body", "Mine"), &[]).ends(0, &[]);
}

#[test]
fn a_file_that_is_frozen_already_is_cleaned_in_place() {
    let home = shipped("4.9.0", EXPLORER, &agent("tools: read, grep"));
    home.write(EXPLORER, agent("tools: read, mcp") + STALE);
    let applied = round_trip(&home, GENTLE_SHELL).leaves(EXPLORER, &agent("tools: read"));
    assert_eq!(applied.json(OVERLAY), json!({"gentle-ai-explore": {"add": [EXPLORE]}}));
}

#[test]
fn a_pristine_body_is_edited_only_on_request() {
    let text = agent(&format!("tools: read, codegraph, {EXPLORE}")) + EXPLORER_LINES;
    let home = shipped("4.9.0", EXPLORER, &text);
    let applied =
        round_trip(home.write(MCP, SERVER), GENTLE_SHELL).leaves(EXPLORER, &text).ends(0, &["managed-file"]);
    assert!(!applied.files.contains_key(OVERLAY), "the tool went, and the text still names it");
    let rule = "[lines.r]\nstarts_with = '- Be'\nstate = 'absent'\n";
    round_trip(home.policy(rule), &[]).leaves(EXPLORER, &text).ends(1, &["managed-file"]);
    round_trip(home.policy(&format!("{rule}edit_managed = true")), &[])
        .leaves(EXPLORER, &text.replace("- Be brief.\n", ""))
        .ends(0, &["updates-frozen"]);
}

#[test]
fn editing_a_pristine_body_settles_its_tools_in_the_same_run() {
    let home = shipped("4.9.0", AGENT, &(agent("tools: read, mcp") + "- Be brief.\n"));
    home.policy(&format!("{SWAP}[lines.r]\nstarts_with = '- Be'\nstate = 'absent'\nedit_managed = true"));
    round_trip(&home, &[]).leaves(AGENT, &agent("tools: read")).ends(0, &["updates-frozen"]);
}

#[test]
fn an_overlay_neither_empties_a_list_nor_narrows_the_default_tools() {
    for (header, rules, codes) in [
        ("tools: mcp", "[agents.r]\ntools.remove = ['mcp']", &["last-tool"][..]),
        ("name: a", SWAP, &["no-tool-list"]),
    ] {
        let applied = round_trip(shipped("4.9.0", AGENT, &agent(header)).policy(rules), &[]).ends(1, codes);
        assert!(!applied.files.contains_key(OVERLAY));
    }
}

#[test]
fn exactly_needs_an_overlay_only_for_a_pristine_file() {
    let home = shipped("4.9.0", AGENT, &agent("tools: read, bash"));
    home.policy("[agents.r]\ntools.exactly = ['read', 'X']");
    assert_eq!(round_trip(&home, &[]).json(OVERLAY), json!({"a": {"add": ["X"], "remove": ["bash"]}}));
    let listless = shipped("4.9.0", AGENT, &agent("name: a"));
    let overlay = round_trip(listless.write(POLICY, home.read(POLICY)), &[]).json(OVERLAY);
    assert_eq!(overlay, json!({"a": {"add": ["read", "X"], "remove": ["bash", "edit", "write"]}}));
    round_trip(home.write(AGENT, agent("name: a")), &[])
        .leaves(AGENT, &agent("name: a\ntools: read, X"))
        .ends(0, &[]);
}

#[test]
fn an_upgrade_to_overlays_keeps_the_tool_granted() {
    let home = shipped("4.8.0", AGENT, &agent("tools: read"));
    home.policy(SWAP).apply();
    home.edit(".pi/agent/npm/node_modules/gentle-pi/package.json", "4.8", "4.9").apply();
    let overlay = if home.exists(OVERLAY) { home.json(OVERLAY) } else { Value::Null };
    assert!(home.read(AGENT).contains("read, X") || overlay["a"]["add"] == json!(["X"]));
    home.run(&["--check"]).exits(0);
}

#[test]
fn a_clean_up_that_gives_back_the_shipped_text_is_restored_like_any_other() {
    let (path, clean) =
        (".pi/agent/agents/review-a.md", "---\nname: review-a\ntools: read, bash\n---\nReview.\n");
    let home = shipped("4.8.0", path, clean);
    let before = home.write(path, clean.replace("bash", "bash, mcp")).tree();
    home.apply();
    assert_eq!(home.read(path), clean);
    home.restore();
    assert_eq!(home.tree(), before);
}
