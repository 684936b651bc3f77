//! DSH: `agents` rules on the `toolFilter` of subagent rows.

use crate::dsh::{PATCH, add_bundle, converges, home};
use crate::support::EXPLORE;

const SERVER: &str = "- insert:\n  - {id: graph, name: '@deepseek-ai/dsh-mcp-client', config: {serverName: codegraph, transport: stdio, command: codegraph}}\n";

fn scout(filter: &str) -> String {
    format!(
        "- insert:\n    - id: scout\n      name: '@deepseek-ai/dsh-tool-subagent'\n      config:\n        provider: spawn\n        toolName: scout\n{filter}"
    )
}

fn rule(tools: &str) -> String {
    format!("[agents.a]\nmatch = ['scout']\ntools.{tools}\n")
}

#[test]
fn a_filter_changes_in_its_own_style() {
    let add = format!("add = ['{EXPLORE}']");
    for (tools, before, after) in [
        (&*add, "        toolFilter: {allow: [read]}\n", "        toolFilter: {allow: [read, X]}\n"),
        (
            &add,
            "        toolFilter:\n          allow:\n          - read # one\n",
            "        toolFilter:\n          allow:\n          - read # one\n          - X\n",
        ),
        (&add, "        toolFilter:\n          allow: []\n", "        toolFilter:\n          allow: [X]\n"),
        (&add, "        toolFilter: {deny: [bash, X]}\n", "        toolFilter: {deny: [bash]}\n"),
        (&add, "", ""),
        (
            "remove = ['gr*']",
            "        toolFilter: {allow: ['grep', read]}\n",
            "        toolFilter: {allow: [read]}\n",
        ),
        (
            "remove = ['write', 'job_k*', 'Bash']",
            "",
            "        toolFilter:\n          deny: [write, job_kill]\n",
        ),
        ("exactly = ['read', 'grep']", "", "        toolFilter:\n          allow: [read, grep]\n"),
        (
            "exactly = ['read']",
            "        toolFilter: {allow: [bash]}\n",
            "        toolFilter: {allow: [read]}\n",
        ),
    ] {
        let patch = |filter: &str| format!("{SERVER}{}", scout(&filter.replace('X', EXPLORE)));
        converges(home(&patch(before)).policy(&rule(tools)), PATCH, &patch(after));
    }
}

#[test]
fn the_last_entry_of_a_block_list_leaves_an_empty_one() {
    let home = home(&scout("        toolFilter:\n          allow:\n          - read\n"));
    home.policy(&rule("remove = ['read']")).apply();
    assert_eq!(home.read(PATCH), scout("        toolFilter:\n          allow: []\n"));
}

#[test]
fn a_name_that_would_fail_the_delegation_is_never_written() {
    let listed = scout("        toolFilter: {allow: [read]}\n");
    for (patch, tools) in [
        (listed.clone(), format!("add = ['{EXPLORE}']")),
        (listed.clone(), "add = ['Grep']".to_owned()),
        (format!("{SERVER}{listed}"), "add = ['mcp__codegraph__*']".to_owned()),
        (format!("{SERVER}{}", scout("")), "remove = ['mcp__codegraph__*']".to_owned()),
    ] {
        let home = home(&patch);
        home.policy(&rule(&tools)).run(&["--apply"]).exits(1).says("makes every delegation fail");
        assert_eq!(home.read(PATCH), patch);
    }
}

#[test]
fn a_tool_comes_and_goes_with_its_server() {
    let before = scout("        toolFilter: {allow: [read]}\n");
    let home = home(&before);
    let add = rule(&format!("add = ['{EXPLORE}']"));
    home.policy(&format!("{add}[mcp.codegraph]\ncommand = 'codegraph'")).apply();
    assert!(home.read(PATCH).contains(EXPLORE));
    home.policy(&add).run(&["--apply"]).exits(1).says("no enabled server named codegraph");
    assert_eq!(home.read(PATCH), before);
}

#[test]
fn a_bundles_subagent_is_overridden_whole() {
    let home = home(SERVER);
    add_bundle(&home, &scout("        toolFilter: {allow: [read, bash]}\n"));
    home.policy(&rule(&format!("add = ['{EXPLORE}']\ntools.remove = ['bash']")));
    let expected = format!(
        "{SERVER}- id: scout\n  config:\n    provider: spawn\n    toolName: scout\n    toolFilter:\n      allow: [read, {EXPLORE}]\n"
    );
    converges(&home, PATCH, &expected);
}

#[test]
fn a_row_that_a_preset_owns_is_unmet() {
    let presets = "- insert: [{id: agent-presets, name: '@deepseek-ai/dsh-agent-presets'}]\n";
    let set_aside = home("[]\n");
    add_bundle(&set_aside, &format!("{presets}{}- id: scout\n  disabled: true\n", scout("")));
    let in_preset = home("[]\n");
    add_bundle(&in_preset, presets);
    in_preset.write(
        ".dsh/.agent-presets/mine/agent.cordis.yml",
        "- {name: '@deepseek-ai/dsh-tool-subagent', config: {provider: spawn, toolName: scout}}",
    );
    for home in [set_aside, in_preset] {
        let before = home.tree();
        home.policy(&rule("remove = ['write']")).run(&["--apply"]).exits(1).says("an agent preset owns it");
        assert_eq!(home.tree(), before);
    }
}
