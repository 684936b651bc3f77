//! Marker blocks, in agent files and instruction files.

use crate::round_trip::{AGENT, Applied, round_trip, round_trip_of, with_body};
use crate::support::Home;

const ABSENT: &str = "state = 'absent'";
const PRESENT: &str = "content = 'new'";
const AGENTS_MD: &str = ".pi/agent/AGENTS.md";

/// In these cases `(a` and `(b` stand for two openers, and `)` for the closer that they share.
fn marked(text: &str) -> String {
    text.replace("(a", "<!-- x-a -->").replace("(b", "<!-- x-b -->").replace(')', "<!-- /x -->")
}

fn rule(name: &str, place: &str, wish: &str) -> String {
    marked(&format!("[blocks.{name}]\nin = ['{place}']\nstart = '({name}'\nend = ')'\n{wish}\n"))
}

fn both_absent() -> String {
    rule("a", "agents", ABSENT) + &rule("b", "agents", ABSENT)
}

#[track_caller]
fn becomes(rules: &str, before: &str, after: &str) -> Applied {
    round_trip_of(AGENT, &with_body(&marked(before)), rules).leaves(AGENT, &with_body(&marked(after)))
}

#[test]
fn each_block_ends_at_its_own_next_closer() {
    let body = "one\n\n(a\nA\n)\n\ntwo\n\n(b\nB\n)\n\nthree\n";
    becomes(&both_absent(), body, "one\n\ntwo\n\nthree\n").ends(0, &[]);
    becomes(&rule("a", "agents", ABSENT), body, "one\n\ntwo\n\n(b\nB\n)\n\nthree\n").ends(0, &[]);
    becomes(&rule("b", "agents", ABSENT), body, "one\n\n(a\nA\n)\n\ntwo\n\nthree\n").ends(0, &[]);
}

#[test]
fn an_unclosed_block_is_an_error_and_no_prose_is_deleted() {
    for body in ["one\n(a\nprose\n", "one\n(a\nprose\n(b\nB\n)\n", "one\n(a\nprose\n(a\nA\n)\n"] {
        for rules in [both_absent(), rule("a", "agents", ABSENT), rule("a", "agents", PRESENT)] {
            becomes(&rules, body, body).ends(2, &["malformed-file"]).points_at(AGENT, 5).says("not closed");
        }
    }
}

#[test]
fn a_stray_closer_is_a_warning_and_the_block_is_written_once() {
    becomes(&rule("a", "agents", PRESENT), "one\n)\n", "one\n)\n\n(a\nnew\n)\n")
        .ends(0, &["stray-marker"])
        .points_at(AGENT, 5);
}

#[test]
fn markers_in_code_or_within_a_line_are_text() {
    for body in
        ["```\n(a\nA\n)\n```\n", "~~~~md\n~~~\n(a\n~~~~\n", "see (a\nA\n) here\n", "x\n\n    (a\n    )\n"]
    {
        becomes(&both_absent(), body, body).ends(0, &[]);
        becomes(&rule("a", "agents", PRESENT), body, &format!("{body}\n(a\nnew\n)\n")).ends(0, &[]);
    }
    becomes(&both_absent(), "one\n\n(a\n```\n)\n```\n)\n", "one\n").ends(0, &[]);
}

#[test]
fn removal_leaves_one_blank_line_between_paragraphs_and_one_newline_at_the_end() {
    for (before, after) in [
        ("one\n\n\n(a\nA\n)\n\n(b\nB\n)\n", "one\n"),
        ("one\n\n(a\nA\n)", "one\n"),
        ("one\n\n(a\nA\n)\n\n\n", "one\n"),
        ("one\n\n\n(a\nA\n)\n\n\ntwo\n", "one\n\ntwo\n"),
        ("one\n(a\nA\n)\ntwo\n", "one\ntwo\n"),
        ("\n(a\nA\n)\n\none\n\n(a\nagain\n)\n", "\none\n"),
        ("one\r\n\r\n(a\r\nA\r\n)\r\n\r\ntwo\r\n", "one\r\n\r\ntwo\r\n"),
    ] {
        becomes(&both_absent(), before, after).ends(0, &[]);
    }
}

#[test]
fn a_managed_block_is_updated_in_place_or_appended() {
    for (before, after) in [
        ("(a\nold\n)\none\n", "(a\nnew\n)\none\n"),
        ("one", "one\n\n(a\nnew\n)\n"),
        ("one\r\n", "one\r\n\r\n(a\r\nnew\r\n)\r\n"),
        ("(a\r\nnew\r\n)\r\n", "(a\r\nnew\r\n)\r\n"),
        ("(a\nold\n)\none\n\n(a\nnew\n)\n", "(a\nnew\n)\none\n"),
    ] {
        becomes(&rule("a", "agents", PRESENT), before, after).ends(0, &[]);
    }
}

#[test]
fn an_agent_is_never_left_without_a_body() {
    becomes(&both_absent(), "(a\nA\n)\n", "(a\nA\n)\n").ends(1, &["unsafe-edit"]);
}

#[test]
fn a_block_is_not_written_into_an_open_fence() {
    becomes(&rule("a", "agents", PRESENT), "```\n", "```\n").ends(1, &["unsafe-edit"]).says("fence");
}

#[test]
fn an_open_fence_that_hides_a_block_or_a_line_is_named_with_its_line() {
    let line_rule = "[lines.old]\nstarts_with = '- old'\nstate = 'absent'\noptional = true\n".to_owned();
    for (rules, hidden) in [(both_absent(), "(a\nA\n)\n"), (line_rule, "- old advice\n")] {
        let home = Home::pi();
        let text = marked(&format!("---\nname: a\n---\none\n```sh\nls\n{hidden}"));
        home.policy(&rules).write(AGENT, &text);
        let run = home.run(&["--check", "--strict", "--format", "json"]).exits(1);
        assert_eq!(run.codes(), ["open-fence"]);
        assert_eq!(run.json()["findings"][0]["line"], 5);
        home.write(AGENT, marked(&format!("---\nname: a\n---\none\n```sh\nls\n{hidden}```\n")));
        home.run(&["--check", "--strict"]).exits(0);
    }
}

#[test]
fn a_block_that_cannot_be_written_does_not_keep_a_tool_in_the_file() {
    for (body, content) in [("one\n```\n", "new"), ("one\n", "<!-- /x -->"), ("one\n", "```")] {
        let home = Home::pi();
        let block = format!(
            "[blocks.a]\nin = ['agents']\nstart = '<!-- x -->'\nend = '<!-- /x -->'\ncontent = '{content}'"
        );
        home.policy(&format!("[agents.a]\ntools.remove = ['bash']\n{block}"));
        home.write(AGENT, format!("---\nname: a\ntools: read, bash\n---\n{body}"));
        let run = home.run(&["--apply", "--format", "json"]).exits(1);
        assert_eq!(run.codes(), ["unsafe-edit"]);
        assert_eq!(run.json()["findings"][0]["rule"], "blocks.a");
        assert_eq!(home.read(AGENT), format!("---\nname: a\ntools: read\n---\n{body}"));
    }
}

#[test]
fn a_block_goes_into_the_instruction_file_that_pi_loads() {
    for (present, chosen) in [
        (&[][..], "AGENTS.md"),
        (&["CLAUDE.md"], "CLAUDE.md"),
        (&["AGENTS.md", "CLAUDE.md", "APPEND_SYSTEM.md"], "AGENTS.md"),
        (&["AGENTS.md", "AGENTS.override.md"], "AGENTS.override.md"),
    ] {
        let home = Home::pi();
        home.policy(&rule("a", "instructions", PRESENT)).write(AGENT, with_body("one\n"));
        for name in present {
            home.write(&format!(".pi/agent/{name}"), "");
        }
        let (path, block) = (format!(".pi/agent/{chosen}"), marked("(a\nnew\n)\n"));
        let applied = round_trip(&home, &[]).leaves(&path, &block).ends(0, &[]);
        assert_eq!(applied.files.values().filter(|text| text.contains(&block)).count(), 1);
    }
}

#[test]
fn a_block_is_updated_in_the_instruction_file_that_holds_it() {
    let path = ".pi/agent/APPEND_SYSTEM.md";
    let applied = round_trip_of(path, &marked("(a\nold\n)\n"), &rule("a", "instructions", PRESENT));
    assert!(!applied.leaves(path, &marked("(a\nnew\n)\n")).files.contains_key(AGENTS_MD));
}

#[test]
fn a_block_leaves_every_instruction_file_that_pi_loads() {
    let (appended, unloaded) = (".pi/agent/APPEND_SYSTEM.md", ".pi/agent/CLAUDE.md");
    let (home, text) = (Home::pi(), marked("(a\nA\n)\n\none\n"));
    home.policy(&rule("a", "instructions", ABSENT));
    home.write(AGENTS_MD, &text).write(appended, &text).write(unloaded, &text);
    round_trip(&home, &[])
        .leaves(AGENTS_MD, "one\n")
        .leaves(appended, "one\n")
        .leaves(unloaded, &text)
        .ends(0, &[]);
}

#[test]
fn removing_a_block_creates_no_file() {
    let home = Home::pi();
    assert_eq!(
        round_trip(home.policy(&rule("a", "instructions", ABSENT)), &[]).ends(0, &[]).files,
        home.tree()
    );
}
