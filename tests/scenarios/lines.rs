//! Single lines of an agent's body.

use crate::round_trip::{AGENT, Applied, round_trip_of, with_body};
use crate::support::Home;

const REPLACE: &str = "[lines.r]\nstarts_with = '- Ask'\nreplace = '- Tell.'\n";
const ABSENT: &str = "[lines.r]\nstarts_with = '- Ask'\nstate = 'absent'\n";

#[track_caller]
fn becomes(rules: &str, before: &str, after: &str) -> Applied {
    round_trip_of(AGENT, &with_body(before), rules).leaves(AGENT, &with_body(after))
}

#[test]
fn a_line_is_replaced_and_keeps_its_line_end() {
    becomes(REPLACE, "a\n- Ask me.\r\nb\n", "a\n- Tell.\r\nb\n").ends(0, &[]);
    becomes(REPLACE, "é\n- Ask me.", "é\n- Tell.").ends(0, &[]);
    becomes(&REPLACE.replace("Tell", "Ask them"), "- Ask me.\n", "- Ask them.\n").ends(0, &[]);
}

#[test]
fn a_line_is_removed_with_its_line_end() {
    becomes(ABSENT, "a\r\n- Ask me.\r\nb\r\n", "a\r\nb\r\n").ends(0, &[]);
    becomes(ABSENT, "a\n- Ask me.", "a\n").ends(0, &[]);
}

#[test]
fn a_line_that_is_not_there_is_not_added() {
    for body in ["a\n", "```\n- Ask me.\n```\n", "a - Ask me.\n"] {
        becomes(REPLACE, body, body).ends(0, &["rule-unmatched"]);
    }
    becomes("[lines.r]\nstarts_with = 'tools'\nstate = 'absent'", "a\n", "a\n").ends(0, &[]);
}

#[test]
fn an_ambiguous_start_changes_nothing() {
    let body = "- Ask me.\n- Ask them.\n";
    for rules in [REPLACE, ABSENT] {
        becomes(rules, body, body).ends(1, &["unsafe-edit"]).points_at(AGENT, 5);
    }
}

#[test]
fn an_agent_is_never_left_without_a_body() {
    becomes(ABSENT, "\n- Ask me.\n", "\n- Ask me.\n").ends(1, &["unsafe-edit"]);
}

#[test]
fn a_changed_replacement_takes_the_place_of_the_old_one() {
    let home = Home::pi();
    home.write(AGENT, with_body("- Ask me.\n")).policy(REPLACE).apply();
    home.policy(&REPLACE.replace("Tell", "Show")).apply();
    assert_eq!(home.read(AGENT), with_body("- Show.\n"));
    home.restore();
    assert_eq!(home.read(AGENT), with_body("- Ask me.\n"));
}
