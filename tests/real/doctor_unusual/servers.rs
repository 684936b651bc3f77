//! Servers with unusual habits, in every harness.

use serde_json::json;

use super::{ODD_SERVER, Trial, serve};
use crate::support::Home;

/// Applies the rules in all three harnesses, and holds each to its verdicts.
#[track_caller]
fn everywhere(home: &Home, rules: &str, expected: [(&'static str, &[&str]); 3]) {
    home.folder(".pi/agent").folder(".claude").policy(rules);
    let trials = expected.map(|(harness, verdicts)| (Trial::new(home, harness), verdicts));
    home.apply();
    for (trial, verdicts) in trials {
        trial.gives(verdicts);
    }
}

#[test]
#[ignore = "needs Pi, DSH and Claude Code: tests/real/run.sh"]
fn an_http_server_that_is_busy_locked_pinging_or_stateless() {
    let home = Home::new();
    let (_server, address) = serve(&home);
    let rule = |habit| format!("[mcp.{habit}]\nurl = '{address}/{habit}'\nexpose.find = 'direct'\n");
    let rules = ["busy", "locked", "pinging", "stateless"].map(rule).concat();
    let modern: &[&str] = &["yes", "?server-not-probed", "yes", "yes"];
    let dsh = &["?not-modelled", "?server-not-probed", "yes", "server-failed"];
    everywhere(&home, &rules, [("pi", modern), ("claude", modern), ("dsh", dsh)]);
}

#[test]
#[ignore = "needs Pi, DSH and Claude Code: tests/real/run.sh"]
fn a_server_that_takes_thirteen_seconds_misses_the_first_request_of_all_but_dsh() {
    let args = json!([ODD_SERVER, "stdio", "13000"]);
    let rules = format!("[mcp.slow]\ncommand = 'node'\nargs = {args}\nexpose.find = 'direct'");
    everywhere(
        &Home::new(),
        &rules,
        [("pi", &["server-late"]), ("claude", &["server-late"]), ("dsh", &["yes"])],
    );
}

#[test]
#[ignore = "needs Pi, DSH and Claude Code: tests/real/run.sh"]
fn a_tool_with_an_odd_parameter_a_respelled_name_or_a_server_with_two_underscores() {
    let args = json!([ODD_SERVER, "stdio"]);
    let exposed = "{filter = 'direct', find = 'direct', find_it = 'direct'}";
    let rules = format!("[mcp.a__b]\ncommand = 'node'\nargs = {args}\nexpose = {exposed}");
    let expected: [(_, &[&str]); 3] = [
        ("pi", &["tool-dropped", "yes", "tool-not-direct"]),
        ("claude", &["tool-dropped", "yes", "no-such-tool"]),
        ("dsh", &["yes", "yes", "no-such-tool"]),
    ];
    everywhere(&Home::new(), &rules, expected);
}
