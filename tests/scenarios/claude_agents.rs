//! `agents`, `blocks` and `lines` rules on Claude Code's subagent files.

use crate::support::{EXPLORE, Home};

const SCOUT: &str = ".claude/agents/scout.md";
const ADD: &str = "tools.add = ['mcp__s__x']";

fn agent(keys: &str) -> String {
    format!("---\nname: scout\ndescription: Scouts.\n{keys}---\nWalk the coast.\n")
}

fn home(rule: &str, file: &str) -> Home {
    let home = Home::new();
    home.policy(&format!("[agents.a]\n{rule}\n")).write(SCOUT, file);
    home
}

/// The edit converges, and a restore gives the bytes back.
#[track_caller]
fn edits(rule: &str, before: &str, after: &str) {
    let home = home(rule, &agent(before));
    home.apply();
    assert_eq!(home.read(SCOUT), agent(after));
    home.run(&["--check", "--strict"]).exits(0);
    home.restore();
    assert_eq!(home.read(SCOUT), agent(before));
}

#[track_caller]
fn refuses(rule: &str, keys: &str, code: &str) {
    let home = home(rule, &agent(keys));
    let codes = home.run(&["--apply", "--format", "json"]).exits(1).codes();
    assert!(codes.iter().any(|found| found == code), "{codes:?}");
    assert_eq!(home.read(SCOUT), agent(keys));
}

#[test]
fn a_tool_is_added_in_the_style_of_the_list() {
    for (before, after) in [
        ("tools: Read, Grep\n", "tools: Read, Grep, mcp__s__x\n"),
        ("tools: Read Grep\n", "tools: Read Grep mcp__s__x\n"),
        ("tools: \"Read, Grep\"\n", "tools: \"Read, Grep, mcp__s__x\"\n"),
        ("tools: [Read, \"Grep\"]\n", "tools: [Read, \"Grep\", mcp__s__x]\n"),
        ("tools:\n    - Read\n", "tools:\n    - Read\n    - mcp__s__x\n"),
        ("tools:\n\t- Read\n", "tools:\n\t- Read\n\t- mcp__s__x\n"),
        ("tools: Read # note\n", "tools: Read, mcp__s__x # note\n"),
        ("tools: []\n", "tools: [mcp__s__x]\n"),
        ("tools:\n", "tools: mcp__s__x\n"),
        ("tools: null\n", "tools: mcp__s__x\n"),
        ("tools: Read, mcp__*, mcp__s__x*\n", "tools: Read, mcp__*, mcp__s__x*, mcp__s__x\n"),
    ] {
        edits(ADD, before, after);
    }
}

#[test]
fn an_agent_that_has_the_tool_already_is_unchanged() {
    for keys in ["", "tools: *\n", "tools: Read, *\n", "tools: Read, mcp__s__*\n", "tools: mcp__s\n"] {
        edits(ADD, keys, keys);
    }
}

#[test]
fn an_argument_with_commas_and_spaces_is_part_of_one_entry() {
    let list = "tools: Read, Agent(a, b), Bash(git add:*)\n";
    edits("tools.remove = ['Agent*']", list, "tools: Read, Bash(git add:*)\n");
    edits("tools.remove = ['b)', 'add:*']", list, list);
}

#[test]
fn what_no_entry_spells_out_is_removed_through_disallowed_tools() {
    edits("tools.remove = ['Bash']", "", "disallowedTools: Bash\n");
    edits("tools.remove = ['Bash']", "disallowedTools: [Write]\n", "disallowedTools: [Write, Bash]\n");
    edits("tools.remove = ['Bash']", "tools: Bash(ls)\n", "tools: Bash(ls)\ndisallowedTools: Bash\n");
    edits("tools.remove = ['Web*', 'mcp']", "", "disallowedTools: WebFetch, WebSearch\n");
    edits("tools.remove = ['mcp__s__x']", "tools: mcp__s\n", "tools: mcp__s\ndisallowedTools: mcp__s__x\n");
    edits("tools.remove = ['mcp__s__x']", "disallowedTools: mcp__*\n", "disallowedTools: mcp__*\n");
    edits("tools.remove = ['Bash', 'mcp__s__x*']", "tools: Read\n", "tools: Read\n");
}

#[test]
fn a_removal_that_disallowed_tools_would_widen_or_ignore_is_unmet() {
    refuses("tools.remove = ['Bash(rm:*)']", "", "unsupported");
    refuses("tools.remove = ['mcp__s__x*']", "tools: Read, mcp__s\n", "unsupported");
    refuses("tools.remove = ['mcp__s']\ntools.add = ['mcp__s__x']", "", "unsupported");
}

#[test]
fn removing_the_last_entry_leaves_an_empty_list_and_never_no_list() {
    edits("tools.remove = ['Bash']", "tools: Bash\n", "tools: []\n");
    edits("tools.remove = ['Bash']", "tools:\n  - Bash\n", "tools: []\n");
}

#[test]
fn a_list_is_never_left_with_only_entries_that_match_nothing() {
    refuses("tools.remove = ['Bash']", "tools: Bash, read, LS\n", "last-tool");
    refuses("tools.add = ['Reed']", "tools: []\n", "last-tool");
    refuses("tools.exactly = ['read', 'grep']", "", "last-tool");
    refuses("tools.exactly = ['read', 'grep']", "tools: Read\n", "last-tool");
}

#[test]
fn a_name_that_claude_code_cannot_match_is_not_written() {
    for tool in ["read", "codegraph_explore", "mcp__*", "mcp__s__pre*"] {
        refuses(&format!("tools.add = ['{tool}']"), "tools: Read\n", "unknown-tool");
    }
}

#[test]
fn only_exactly_creates_a_list() {
    edits("tools.exactly = ['Read', 'Grep']", "", "tools: Read, Grep\n");
    edits("tools.exactly = []", "", "tools: []\n");
    edits("tools.exactly = ['Read']", "tools: [\"*\", Bash]\n", "tools: [Read]\n");
}

#[test]
fn someone_elses_disallowed_tools_stand_and_the_grant_is_unmet() {
    for entry in ["mcp__s__x", "mcp__s", "mcp__s__*", "mcp__*"] {
        refuses(ADD, &format!("disallowedTools: {entry}\n"), "tool-disallowed");
    }
}

#[test]
fn our_own_disallowed_tool_is_pruned_when_the_rule_turns_to_granting_it() {
    let home = home("tools.remove = ['Bash']", &agent(""));
    home.apply();
    home.policy("[agents.a]\ntools.add = ['Bash']\n").apply();
    assert_eq!(home.read(SCOUT), agent(""));
}

#[test]
fn a_list_that_took_tools_away_outlasts_its_rule() {
    let remove = "[agents.b]\ntools.remove = ['Bash']\n";
    let home = home(&format!("tools.exactly = ['Read']\n{remove}"), &agent(""));
    home.apply();
    home.policy(remove).apply().says("stays away: list tools");
    assert_eq!(home.read(SCOUT), agent("tools: Read\n"));
    home.restore();
    assert_eq!(home.read(SCOUT), agent(""));
}

#[test]
fn a_header_that_loads_only_after_repair_is_edited() {
    let file = "\u{feff}---\r\nname: scout\r\ndescription: Use when: é\\n<example>\r\ntools: Read\r\n---\r\ntools: x";
    let home = home(ADD, file);
    home.apply();
    assert_eq!(home.read(SCOUT), file.replace("Read", "Read, mcp__s__x"));
}

#[test]
fn a_file_that_claude_code_skips_is_left_alone_with_the_reason() {
    for (file, reason) in [
        ("---\ndescription: d\ntools: Read\n---\n", "no `name`"),
        ("---\nname: scout\ntools: Read\n---\n", "no `description`"),
        ("---\nname: a:b\ndescription: d\ntools: Read\n---\n", "a colon"),
        ("---\nname: scout\ndescription: d\n<example>\ntools: Read\n---\n", "not YAML"),
        ("---\nname: scout\ndescription: \"a \"b\" c\"\ntools: Read\n---\n", "not YAML"),
        ("---\nname: scout\ndescription: d\ntools:Read\n---\n", "not YAML"),
        ("\n---\nname: scout\ndescription: d\ntools: Read\n---\n", "first line"),
        ("---\nname: scout\ndescription: d\ntools: Read\n", "never closed"),
    ] {
        let home = home(ADD, file);
        home.apply().says(reason);
        assert_eq!(home.read(SCOUT), file);
    }
}

#[test]
fn a_list_that_claude_code_never_reaches_is_not_edited() {
    refuses("tools.remove = ['Bash']", "color: a --- b\ntools: Read, Bash\n", "header-cut");
}

#[test]
fn a_repeated_list_is_an_error_that_spares_the_other_agents() {
    let twice = agent("tools: Read\ntools: Grep\n");
    let home = home(ADD, &twice);
    home.write(".claude/agents/other.md", agent("tools: Read\n"));
    home.run(&["--apply"]).exits(2).says("given twice");
    assert_eq!(home.read(SCOUT), twice);
    assert!(home.read(".claude/agents/other.md").contains("mcp__s__x"));
}

#[test]
#[cfg(unix)]
fn agents_are_found_by_name_through_nested_hidden_and_linked_folders() {
    let (scout, stranger) = (agent("tools: Read\n"), agent("tools: Read\n").replace("scout", "stranger"));
    let home = home(&format!("match = ['scout']\n{ADD}"), &stranger);
    let found = [".claude/agents/a/b/one.md", ".claude/agents/.hidden/two.md", "dotfiles/three.md"];
    for path in found.into_iter().chain([".claude/agents/four.MD"]) {
        home.write(path, &scout);
    }
    home.write(".claude/agents/README.md", "tools: Read\n");
    for (link, target) in
        [("linked", "dotfiles"), ("again", "dotfiles"), ("a/up", ".claude/agents"), ("gone", "no")]
    {
        std::os::unix::fs::symlink(home.path(target), home.path(".claude/agents").join(link)).unwrap();
    }
    let before = home.tree();

    home.apply().says("3 files changed");

    found.iter().for_each(|path| assert_eq!(home.read(path), agent("tools: Read, mcp__s__x\n")));
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn blocks_and_lines_act_on_the_body() {
    let home = Home::new();
    home.write(SCOUT, agent("")).policy(
        "[lines.l]\nstarts_with = 'Walk'\nreplace = 'Sail.'\n\
         [blocks.b]\nin = ['agents']\nstart = '<!-- a -->'\nend = '<!-- z -->'\ncontent = 'Hi.'\n",
    );
    home.apply();
    assert!(home.read(SCOUT).ends_with("---\nSail.\n\n<!-- a -->\nHi.\n<!-- z -->\n"));
}

#[test]
fn the_built_in_policy_picks_the_agents_that_search_and_are_no_reviewers() {
    let home = Home::new();
    let agents = [
        ("finder", "tools: Read, Grep\n", true),
        ("lister", "tools: [Glob]\n", true),
        ("writer", "tools: Write\n", false),
        ("heir", "", false),
        ("review-risk", "tools: Grep\n", false),
    ];
    for (name, keys, _) in agents {
        home.write(&format!(".claude/agents/{name}.md"), agent(keys).replace("scout", name));
    }
    home.run(&["--apply", "--policy", "builtin:claude-codegraph"]).exits(0);
    for (name, _, granted) in agents {
        assert_eq!(home.read(&format!(".claude/agents/{name}.md")).contains(EXPLORE), granted, "{name}");
    }
}
