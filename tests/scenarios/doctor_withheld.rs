//! `reconcile doctor` on what the policy removes or hides, and on reconcile's own hooks.

#![cfg(unix)]

use serde_json::{Value, json};

use crate::doctor::{MCP, doctor, script};
use crate::support::{Home, Run};

const IN_PI: &str = ".pi/agent/agents/scout.md";
const IN_CLAUDE: &str = ".claude/agents/scout.md";

fn scout(keys: &str) -> String {
    format!("---\nname: scout\ndescription: Scouts.\n{keys}\n---\nWalk the coast.\n")
}

/// Each row as its agent, its tool and whether that is still offered.
#[track_caller]
fn rows(run: &Run) -> Vec<String> {
    let row = |row: &Value| {
        let offered = if row["offered"] == true { "yes" } else { "no" };
        let verdict = if row["certain"] == true { offered } else { "unknown" };
        format!("{} {} {verdict}", row["agent"].as_str().unwrap_or("main"), row["tool"].as_str().unwrap())
    };
    run.json()["withheld"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_removed_built_in_tool_fails_the_doctor_until_it_is_gone() {
    let row = "- insert:\n    - id: scout\n      name: '@deepseek-ai/dsh-tool-subagent'\n      config:\n        \
               provider: spawn\n        toolName: scout\n";
    let home = crate::dsh::home(row);
    home.write(IN_PI, scout("tools: read, bash")).write(IN_CLAUDE, scout(""));
    home.policy("[agents.a]\ntools.remove = ['bash']\nclaude.tools.remove = ['Bash']");

    let before = doctor(&home, &[]).exits(1);
    assert_eq!(rows(&before), ["scout bash yes", "scout bash yes", "scout Bash yes"]);
    for row in before.json()["withheld"].as_array().unwrap() {
        assert_eq!(row["cause"]["code"], "still-offered");
        assert_eq!(row["cause"]["help"], "run `reconcile --apply`");
    }

    home.apply();
    assert_eq!(
        rows(&doctor(&home, &["--strict"]).exits(0)),
        ["scout bash no", "scout bash no", "scout Bash no"]
    );
}

#[test]
fn an_exact_list_has_rows_for_the_writing_tools_and_for_the_rest() {
    let home = Home::new();
    home.write(IN_CLAUDE, scout("tools: Read, Edit, WebFetch"));
    home.policy("[agents.a]\ntools.exactly = ['Read', 'Bash(git log:*)']");
    let expected = "
HARNESS  AGENT  WITHHELD TOOL         STILL OFFERED
claude   scout  * (but for 2 grants)  yes [1]
claude   scout  Edit                  yes [2]
claude   scout  Write                 no
";
    home.run(&["doctor"]).exits(1).says(expected).says("1 of 3 withheld tools out of reach.");
    home.apply();
    assert_eq!(
        doctor(&home, &[]).exits(0).json()["withheld"][0]["except"],
        json!(["Read", "Bash(git log:*)"])
    );
}

#[test]
fn a_hidden_tool_has_a_row_for_the_main_session() {
    let home = Home::new();
    let servers = json!({"mcpServers": {"notes": {"command": "notes"}}}).to_string();
    script(&home, "notes", "");
    home.write(MCP, &servers).write(".claude.json", &servers).folder(".claude");
    home.policy("[mcp.notes]\nexpose.drop = 'hidden'");
    assert_eq!(rows(&doctor(&home, &[]).exits(1)), ["main mcp__notes__drop yes"; 2]);
    home.apply();
    assert_eq!(rows(&doctor(&home, &[]).exits(0)), ["main mcp__notes__drop no"; 2]);

    home.write(IN_CLAUDE, scout("mcpServers: [notes]"));
    assert_eq!(rows(&doctor(&home, &[]).exits(1))[2], "scout mcp__notes__drop yes");
}

#[test]
fn a_projects_agent_or_a_plugins_that_keeps_the_tool_is_not_mended_by_an_apply() {
    let home = Home::new();
    home.write(IN_CLAUDE, scout("tools: Read")).write(&format!("work/{IN_CLAUDE}"), scout("tools: Bash"));
    home.write(".claude/skills/kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    home.write(".claude/skills/kit/agents/scout.md", scout(""));
    home.policy("[agents.a]\ntools.remove = ['Bash', 'mcp__absent']");

    let run = doctor(&home, &["--project", "work"]).exits(1).never_says("--apply");

    let expected =
        ["kit:scout Bash yes", "kit:scout mcp__absent no", "scout Bash yes", "scout mcp__absent no"];
    assert_eq!(rows(&run), expected);
}

#[test]
fn a_tool_that_only_an_extension_could_have_is_unknown() {
    let home = Home::pi();
    home.write(IN_PI, scout("tools: read, web_*")).policy("[agents.a]\ntools.remove = ['web_search']");
    assert_eq!(rows(&doctor(&home, &[]).exits(0)), ["scout web_search no"]);
    home.write(".pi/agent/extensions/web.js", "");
    assert_eq!(rows(&doctor(&home, &[]).exits(0)), ["scout web_search unknown"]);
    doctor(&home, &["--strict"]).exits(1);
}

#[test]
fn hooks_that_are_missing_or_void_are_said() {
    let home = crate::dsh::home("[]\n");
    script(&home, "reconcile", "");
    home.folder(".pi/agent").folder(".claude").policy("[session]");
    assert_eq!(doctor(&home, &[]).exits(0).codes(), ["hooks-missing"; 3]);
    home.apply();
    assert!(doctor(&home, &[]).exits(0).codes().is_empty());

    home.edit(".claude/settings.json", "{", r#"{"model": 5,"#).write(".pi/agent/extensions/index.js", "");
    assert_eq!(doctor(&home, &[]).exits(0).codes(), ["settings-void", "hooks-off"]);
}

#[test]
fn a_wider_grant_is_no_exception_to_a_removal() {
    let home = Home::new();
    home.write(IN_CLAUDE, scout("tools: Read, mcp__notes__*"));
    home.write(".claude.json", r#"{"mcpServers": {"notes": {"command": "sh"}}}"#);
    home.policy("[agents.a]\ntools.add = ['mcp__notes__*']\n[agents.b]\ntools.remove = ['mcp__notes__drop']");
    assert_eq!(rows(&doctor(&home, &[])), ["scout mcp__notes__drop yes"]);
    home.apply();
    assert_eq!(rows(&doctor(&home, &[])), ["scout mcp__notes__drop no"]);
}

#[test]
fn a_delivered_agent_that_is_missing_keeps_its_row() {
    let home = Home::new();
    home.write(".claude/settings.json", "{}").write(".config/reconcile/scout.md", scout("tools: Read"));
    home.policy("[agents.a]\nsource = 'scout.md'\ntools.add = ['mcp__notes__find']");
    doctor(&home, &[]).exits(1).says("the file of scout is missing");
}
