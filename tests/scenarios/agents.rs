//! Tool lists in gentle-shell's agent files.

use crate::round_trip::{AGENT, Applied, agent, round_trip, round_trip_of};
use crate::support::Home;

const ADD: &str = "[agents.r]\ntools.add = ['X']\n";
const REMOVE: &str = "[agents.r]\ntools.remove = ['mcp', '\"*\": false']\n";
const EXACTLY: &str = "[agents.r]\ntools.exactly = ['read', 'X']\n";
const OTHER: &str = ".pi/agent/agents/b.md";

#[track_caller]
fn becomes(rules: &str, cases: &[(&str, &str)]) {
    for (before, after) in cases {
        round_trip_of(AGENT, &agent(before), rules).leaves(AGENT, &agent(after)).ends(0, &[]);
    }
}

#[track_caller]
fn stays(rules: &str, header: &str) -> Applied {
    round_trip_of(AGENT, &agent(header), rules).leaves(AGENT, &agent(header))
}

#[test]
fn a_tool_is_appended_in_the_style_of_the_list() {
    becomes(
        ADD,
        &[
            ("tools: a", "tools: a, X"),
            ("tools: a, b", "tools: a, b, X"),
            ("tools: a,b", "tools: a,b,X"),
            ("tools:a, b  ", "tools:a, b, X  "),
            ("tools: a, b,", "tools: a, b, X,"),
            ("tools: \"a, b\"", "tools: \"a, b, X\""),
            ("tools: 'a'", "tools: 'a, X'"),
            ("tools: [a, \"b\"]", "tools: [a, \"b\", X]"),
            ("tools: [ 'a', 'b' ]", "tools: [ 'a', 'b', 'X' ]"),
            ("tools:\n- a\nmodel: m", "tools:\n- a\n- X\nmodel: m"),
            ("tools:\n  - a\n  - b", "tools:\n  - a\n  - b\n  - X"),
            ("tools:\n\t-   \"a\"", "tools:\n\t-   \"a\"\n\t-   \"X\""),
            ("tools:\n  - a\n\n# why\n  - b\n# end", "tools:\n  - a\n\n# why\n  - b\n  - X\n# end"),
        ],
    );
}

#[test]
fn a_tool_is_removed_with_its_separator() {
    becomes(
        REMOVE,
        &[
            ("tools: mcp, a", "tools: a"),
            ("tools: a, mcp, b, mcp", "tools: a, b"),
            ("tools: mcp2, mcp", "tools: mcp2"),
            ("tools: \"a, mcp\"", "tools: \"a\""),
            ("tools: [\"mcp\", a]", "tools: [a]"),
            ("tools:\n  - mcp\n  # why\n  - a", "tools:\n  # why\n  - a"),
        ],
    );
}

#[test]
fn the_star_entry_goes_in_every_spelling() {
    becomes(
        REMOVE,
        &[
            ("tools:\n  - \"*\": false\n  - read", "tools:\n  - read"),
            ("tools:\n  - read\n  - '*': false", "tools:\n  - read"),
            ("tools: *\": false, read, mcp", "tools: read"),
            ("tools: \"*\": false, read", "tools: read"),
            ("tools: read, *\": false, grep", "tools: read, grep"),
            ("tools: [\"*\": false, read]", "tools: [read]"),
        ],
    );
}

#[test]
fn removal_takes_globs() {
    let rules = "[agents.r]\ntools.remove = ['mcp__old__*', 'web_{fetch,search}']";
    becomes(rules, &[("tools: mcp__old__a, read, web_fetch, mcp__old__b, web", "tools: read, web")]);
}

#[test]
fn a_tool_that_is_granted_already_is_not_added() {
    stays(ADD, "tools: X, a").ends(0, &[]);
    stays(ADD, "tools: [\"X\"]").ends(0, &[]);
    stays("[agents.r]\ntools.add = ['mcp__s__t']", "tools: a, mcp__s__*").ends(0, &[]);
    becomes(ADD, &[("tools: x", "tools: x, X")]);
}

#[test]
fn adding_never_narrows_an_agent_that_has_the_default_tools() {
    for header in ["name: a", "tools: []", "tools:", "tools: \"\""] {
        stays(ADD, header).ends(1, &["no-tool-list"]).says("default tools");
    }
    stays(ADD, "tools:\n  read: true").ends(1, &["unsafe-edit"]).says("map");
}

#[test]
fn a_default_tool_cannot_be_removed_without_a_list() {
    stays("[agents.r]\ntools.remove = ['bash']", "name: a").ends(1, &["no-tool-list"]);
    stays(REMOVE, "name: a").ends(0, &[]);
}

#[test]
fn a_list_is_never_emptied() {
    for header in ["tools: mcp", "tools: [mcp, mcp]", "tools:\n  - \"*\": false\n  - mcp"] {
        stays(REMOVE, header).ends(1, &["last-tool"]).says("read, bash, edit, write");
    }
    stays("[agents.r]\ntools.exactly = []", "tools: read").ends(1, &["last-tool"]);
}

#[test]
fn the_only_tool_can_be_swapped_for_another() {
    becomes(
        &format!("{REMOVE}tools.add = ['X']"),
        &[("tools: mcp", "tools: X"), ("tools: [mcp]", "tools: [X]")],
    );
}

#[test]
fn a_byte_order_mark_is_kept_with_a_warning() {
    let with_mark = |header| format!("\u{feff}{}", agent(header));
    round_trip_of(AGENT, &with_mark("tools: a"), ADD)
        .leaves(AGENT, &with_mark("tools: a, X"))
        .ends(0, &["byte-order-mark"]);
}

#[test]
fn a_header_that_is_not_yaml_is_edited() {
    let header = "description: Use when: x\n<example>\nuser: \"hi\n</example>\ntools: a";
    becomes(ADD, &[(header, &format!("{header}, X")), ("tools: a\n<example>", "tools: a, X\n<example>")]);
}

#[test]
fn only_the_first_header_of_an_agent_is_touched() {
    let body = "\ntools: b\n\n---\ntools: c\n---\n";
    let others = ["README.md", "a.txt", "deep/c.md"].map(|name| format!(".pi/agent/agents/{name}"));
    let home = Home::pi();
    home.policy(ADD).write(AGENT, agent("tools: a") + body).write(&others[0], body);
    home.write(&others[1], agent("tools: a")).write(&others[2], agent("tools: a"));
    round_trip(&home, &[])
        .leaves(AGENT, &(agent("tools: a, X") + body))
        .leaves(&others[0], body)
        .leaves(&others[1], &agent("tools: a"))
        .leaves(&others[2], &agent("tools: a"))
        .ends(0, &[]);
}

#[test]
fn a_repeated_list_is_an_error_that_spares_the_other_files() {
    let (home, broken) = (Home::pi(), agent("tools: a\ntools: b"));
    home.policy(ADD).write(AGENT, &broken).write(OTHER, agent("tools: a"));
    round_trip(&home, &[])
        .leaves(AGENT, &broken)
        .leaves(OTHER, &agent("tools: a, X"))
        .ends(2, &["malformed-file"])
        .points_at(AGENT, 3)
        .says("twice");
}

#[test]
fn line_ends_and_other_scripts_are_kept() {
    for (before, after) in [
        ("---\r\ntools: a\r\n---\r\nBody.\r\n", "---\r\ntools: a, X\r\n---\r\nBody.\r\n"),
        ("---\r\ntools:\r\n- a\r\n---\r\nBody.", "---\r\ntools:\r\n- a\r\n- X\r\n---\r\nBody."),
        ("---\ntools:\n- a\r\n---\nBody.\r\n", "---\ntools:\n- a\r\n- X\r\n---\nBody.\r\n"),
        ("---\nnote: é 日本 🦀\ntools: [ñ]\n---\nü", "---\nnote: é 日本 🦀\ntools: [ñ, X]\n---\nü"),
    ] {
        round_trip_of(AGENT, before, ADD).leaves(AGENT, after).ends(0, &[]);
    }
}

#[test]
fn a_trailing_comment_never_becomes_part_of_a_new_name() {
    becomes(ADD, &[("tools: a, b # why", "tools: a, X, b # why")]);
    stays(ADD, "tools: a, X # why").ends(1, &["tool-misread"]);
    stays(REMOVE, "tools: a, mcp # why").ends(1, &["unsafe-edit"]);
}

#[test]
fn a_list_that_gentle_shell_misreads_is_left_alone() {
    for header in ["tools: [a] # why", "tools: [a,\n  b]", "tools: # why\n  - a", "\"tools\": a"] {
        stays(ADD, header).ends(1, &["unsafe-edit"]).points_at(AGENT, 2);
    }
}

#[test]
fn exactly_sets_or_creates_the_whole_list() {
    becomes(
        EXACTLY,
        &[
            ("tools: [bash, read]", "tools: [read, X]"),
            ("tools:\n  - bash", "tools:\n  - read\n  - X"),
            ("tools: X, read", "tools: X, read"),
            ("name: a", "name: a\ntools: read, X"),
            ("tools: []\nname: a", "tools: read, X\nname: a"),
        ],
    );
}

#[test]
fn holds_selects_agents_by_their_tools() {
    let rules = "[agents.r]\nholds = ['gr*']\ntools.add = ['X']\n";
    becomes(rules, &[("tools: grep", "tools: grep, X")]);
    stays(rules, "tools: read").ends(0, &["rule-unmatched"]);
    becomes(&format!("{rules}[agents.s]\ntools.add = ['grep']"), &[("tools: a", "tools: a, grep, X")]);
}

#[test]
fn a_rule_that_removes_what_it_holds_keeps_what_it_added() {
    let rules = "[agents.r]\nholds = ['old']\ntools.remove = ['old']\ntools.add = ['X']";
    becomes(rules, &[("tools: a, old", "tools: a, X")]);
}

#[test]
fn agents_are_selected_by_name_or_else_by_file_in_both_folders() {
    let cases = [
        ("agents/jd-a.md", "tools: a", true),
        ("agents/x.md", "name: \"jd-b\"\ntools: a", true),
        ("subagents/jd-c.md", "tools: a", true),
        ("agents/jd-d.md", "name: other\ntools: a", false),
        ("agents/jd-review.md", "tools: a", false),
    ];
    let home = Home::pi();
    home.policy(&format!("{ADD}match = ['jd-*']\nexcept = ['*-review']"));
    for (path, header, _) in cases {
        home.write(&format!(".pi/agent/{path}"), agent(header));
    }
    let applied = round_trip(&home, &[]).ends(0, &[]);
    for (path, _, selected) in cases {
        assert_eq!(applied.files[&format!(".pi/agent/{path}")].contains("a, X"), selected, "{path}");
    }
}

#[test]
fn an_mcp_tool_is_spelled_as_pi_names_it() {
    let (home, file) = (crate::support::Home::pi(), ".pi/agent/agents/a.md");
    home.write(file, "---\ntools: read, mcp__old_docs__a\n---\nBody\n");
    home.policy("[agents.a]\ntools.add = ['mcp__my-docs__find.all']\ntools.remove = ['mcp__old-docs__*']")
        .apply();
    assert_eq!(home.read(file), "---\ntools: read, mcp__my_docs__find_all\n---\nBody\n");
}

#[test]
fn a_rule_with_nothing_left_to_remove_passes_a_check() {
    let home = crate::support::Home::pi();
    home.write(".pi/agent/agents/a.md", "---\ntools: read\n---\nBody\n")
        .policy("[agents.a]\ntools.remove = ['bash']");
    home.run(&["--check"]).exits(0).says("1 file already right");
}

/// From 200 on they are read ahead, in batches and on several threads.
#[test]
fn each_of_many_agents_keeps_its_own_text_beside_an_unreadable_one() {
    let home = Home::volatile();
    let path = |number: usize| format!(".pi/agent/agents/{number}.md");
    let text = |number: usize, tools: &str| format!("---\ntools: {tools}\n---\nAgent {number}\n");
    for number in 0..250 {
        home.write(&path(number), text(number, "read"));
    }
    home.write(".pi/agent/agents/150-wide.md", "\0-").policy(ADD);
    let before = home.tree();

    home.run(&["--apply"]).exits(2).says("150-wide.md");
    for number in 0..250 {
        assert_eq!(home.read(&path(number)), text(number, "read, X"));
    }
    home.restore();
    assert_eq!(home.tree(), before);
}
