//! Agents from one source, as each harness and runner gets them.

use serde_json::json;

use super::{codes, home, settle, source};
use crate::support::Home;

const TEAM: &str = "[agents.team]\nsource = 'agents'\n";
const CLAUDE: &str = ".claude/agents/scout.md";
const PI: &str = ".pi/agent/agents/scout.md";
const PATCH: &str = ".dsh/profiles/main/cordis.patch.yml";

fn scout(keys: &str) -> String {
    format!("---\nname: scout\ndescription: Looks.\n{keys}---\n\nLook around.\n")
}

fn with_scout(keys: &str) -> Home {
    let home = home();
    home.write(&source("agents/scout.md"), scout(keys)).policy(TEAM);
    home
}

fn add_dsh(home: &Home) {
    home.write(".dsh/profiles/main/package.json", "{}").write(PATCH, "[]\n");
}

#[test]
fn claude_code_gets_the_bytes_and_the_others_a_translation() {
    let text = "\u{feff}---\r\nname: scout\r\ndescription: Use when: lost\r\ncolor: red # hue\r\n\
                tools: [Read, Glob, NotebookEdit]\r\nmodel: inherit\r\neffort: high\r\n---\r\nLook.\r\n";
    let home = home();
    add_dsh(&home);
    home.write(&source("agents/team/scout.md"), text).write(&source("agents/README.md"), "Our agents.");
    let before = home.tree();

    settle(home.policy(TEAM)).says("no counterpart in Pi: `color`, NotebookEdit");

    assert_eq!(home.read(".claude/agents/team/scout.md"), text);
    assert_eq!(
        home.read(".pi/agent/agents/team-scout.md"),
        "---\r\nname: scout\r\ndescription: \"Use when: lost\"\r\ntools: read, find\r\nthinking: high\r\n---\r\nLook.\r\n"
    );
    assert!(!home.exists(".pi/agent/agents/README.md"));
    assert_eq!(
        home.read(PATCH),
        "- insert:\n    - id: agent-scout\n      name: '@deepseek-ai/dsh-tool-subagent'\n      config:\n        \
         provider: spawn\n        toolName: scout\n        persona: Look.\n        toolFilter:\n          allow: [read, glob]\n"
    );
    home.run(&["--check", "--strict"]).exits(0);
    settle(home.policy(""));
    assert_eq!(home.tree(), before);
}

#[test]
fn a_translation_never_gives_more_than_the_source() {
    for (package, keys, tools) in [
        ("gentle-pi", "", ""),
        ("gentle-pi", "tools: '*'\n", ""),
        ("gentle-pi", "disallowedTools: Bash, Write\n", "tools: read, grep, find, edit\n"),
        ("gentle-pi", "tools: Read Bash\ndisallowedTools: Bash(rm:*)\n", "tools: read\n"),
        ("gentle-pi", "tools: Read, Bash(git diff:*), bash\n", "tools: read\n"),
        ("gentle-pi", "tools: Read, mcp__my-docs, mcp__a__b\n", "tools: read, mcp__my_docs__*, mcp__a__b\n"),
        ("gentle-pi", "tools: Read, mcp__a\ndisallowedTools: mcp__a__drop\n", "tools: read\n"),
        ("gentle-pi", "tools: Read\npermissionMode: plan\nallowNestedSubagents: true\n", "tools: read\n"),
        ("pi-subagents", "tools: Read, mcp__a__b\n", "tools: read\n"),
        ("pi-subagents-j0k3r", "tools: Read, mcp__a__b\n", "tools: read\n"),
    ] {
        let home = with_scout(keys);
        let runner =
            format!("[settings.runner]\nharness = ['pi']\nkey = ['packages']\nadd = ['npm:{package}']");
        settle(home.policy(&format!("{TEAM}{runner}")));
        assert_eq!(home.read(PI), scout(tools), "{keys}");
    }
}

#[test]
fn an_agent_that_would_gain_a_power_is_unmet_there_until_the_policy_decides() {
    let guard = "hooks:\n  PreToolUse:\n    - matcher: Bash\n";
    for (keys, decision, tools) in [
        ("tools: WebFetch\n", "tools.exactly = ['read']", "tools: read\n"),
        ("tools:\n", "tools.exactly = ['Read']", "tools: read\n"),
        ("tools: Bash\npermissionMode: plan\n", "header.remove = ['permissionMode']", "tools: bash\n"),
        (guard, "header.remove = ['hooks']", ""),
    ] {
        let home = with_scout(keys);
        home.run(&["--apply"]).says("does not deliver scout to Pi");
        assert!(codes(&home).contains(&"not-delivered".to_owned()));
        home.run(&["--check"]).exits(1);
        assert!(!home.exists(PI) && home.exists(CLAUDE));
        settle(home.policy(&format!("{TEAM}pi.{decision}")));
        assert_eq!(home.read(PI), scout(tools));
    }
}

#[test]
fn the_rule_edits_its_own_agents_and_other_rules_edit_them_too() {
    let home = with_scout("tools: Read, Bash\ncolor: red\nmodel: haiku\n");
    let other = scout("tools: Read, Bash\n").replace("scout", "other");
    home.write(".claude/agents/other.md", &other);
    add_dsh(&home);
    let before = home.tree();
    home.policy(&format!(
        "{TEAM}header.remove = ['color']\ntools.remove = ['Bash']\nclaude.header.set.model = 'opus'\n\
         dsh.header.set.model = 'chat'\n\
         [agents.more]\nmatch = ['scout']\ntools.add = ['grep']\nclaude.tools.add = ['Grep']\n\
         [lines.tone]\nharness = ['pi', 'claude']\nmatch = ['scout']\nstarts_with = 'Look'\nreplace = 'Look twice.'"
    ));

    settle(&home).never_says("color").never_says("warning").says("3 files changed");

    let edited = |keys: &str| scout(keys).replace("around", "twice");
    assert_eq!(home.read(CLAUDE), edited("tools: Read, Grep\nmodel: opus\n"));
    assert_eq!(home.read(PI), edited("tools: read, grep\nmodel: haiku\n"));
    assert!(
        home.read(PATCH).ends_with("allow: [read, grep]\n        agentOptions:\n          model: chat\n")
    );
    assert_eq!(home.read(".claude/agents/other.md"), other);

    settle(home.write(&source("agents/scout.md"), scout("tools: Glob, Bash\n")));
    assert_eq!(home.read(CLAUDE), edited("tools: Glob, Grep\nmodel: opus\n"));
    assert!(home.read(PATCH).contains("allow: [glob, grep]"));

    settle(home.policy("[agents.more]\nmatch = ['scout']\noptional = true\ntools.add = ['grep']\nclaude.tools.add = ['Grep']"));
    assert_eq!(home.tree(), before);
}

#[test]
fn the_first_plan_judges_an_agent_that_is_not_there_yet() {
    let home = with_scout("tools: Read, mcp__notes\n");
    home.write(".pi/agent/mcp.json", json!({"mcpServers": {"notes": {"command": "notes"}}}).to_string());
    home.policy(&format!("{TEAM}harness = ['pi']\ntools.remove = ['mcp__notes__drop']"));
    let first = codes(&home);
    assert!(first.contains(&"still-offered".to_owned()), "{first:?}");
    home.run(&["--apply"]);
    assert_eq!(codes(&home), first);
}

#[test]
fn dsh_gets_no_row_that_would_fail() {
    for (text, words) in [
        (scout("").replace("around", "at {{place}}"), "for a variable"),
        (scout("").replace("scout", "read"), "another tool or row of that name"),
        (scout("").replace("scout", "the scout"), "at most 64"),
    ] {
        let home = with_scout("");
        add_dsh(&home);
        home.write(&source("agents/scout.md"), text).run(&["--apply"]).says(words);
        assert_eq!(home.read(PATCH), "[]\n");
    }
}

#[test]
fn a_translation_does_not_overwrite_its_source_through_a_link() {
    let home = with_scout("tools: Read\n");
    std::os::unix::fs::symlink(home.path(&source("agents")), home.path(".pi/agent/agents")).unwrap();
    home.run(&["--apply"]).says("would write into its own source");
    assert_eq!(home.read(&source("agents/scout.md")), scout("tools: Read\n"));
}
