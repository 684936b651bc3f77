//! DSH's filters, groups and modes.

use serde_json::{Value, json};

use super::{Trial, finding, odd};
use crate::support::Home;

const TOOL: &str = "mcp__odd__find";

fn server(name: &str, more: Value) -> Value {
    let mut config = odd(more);
    config["serverName"] = name.into();
    config["transport"] = "stdio".into();
    json!({"id": name, "name": "@deepseek-ai/dsh-mcp-client", "config": config})
}

fn scout(allowed: &[&str]) -> Value {
    let config = json!({"provider": "spawn", "toolName": "scout", "toolFilter": {"allow": allowed}});
    json!({"id": "scout", "name": "@deepseek-ai/dsh-tool-subagent", "config": config})
}

fn with_rows<'a>(home: &'a Home, rows: &[Value]) -> Trial<'a> {
    let trial = Trial { agent: Some("scout"), ..Trial::new(home, "dsh") };
    let rows: String = rows.iter().map(|row| format!("    - {row}\n")).collect();
    home.write(".dsh/cordis.patch.yml", format!("- insert:\n{rows}"));
    home.policy(&format!("{}[agents.a]\nmatch = ['scout']\ntools.add = ['{TOOL}']", finding(&["odd"])));
    trial
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn a_filter_fails_with_any_tool_that_it_names() {
    let (up, down) = (server("odd", json!({})), server("down", json!({"args": ["absent.mjs"]})));
    for (other, verdict) in [
        ("mcp__odd__eager", "yes"),
        ("mcp__odd__absent", "delegation-fails"),
        ("mcp__down__find", "delegation-fails"),
    ] {
        with_rows(&Home::new(), &[up.clone(), down.clone(), scout(&[TOOL, other])]).gives(&["yes", verdict]);
    }
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn a_disabled_group_takes_its_rows_along() {
    for (disabled, verdict) in [(false, "yes"), (true, "server-disabled")] {
        let rows = [server("odd", json!({}))];
        let group =
            json!({"id": "all", "name": "cordis:group", "group": true, "disabled": disabled, "config": rows});
        with_rows(&Home::new(), &[group, scout(&[TOOL])]).gives(&[verdict; 2]);
    }
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn code_mode_is_unknown() {
    let home = Home::new();
    let mut trial = with_rows(&home, &[server("odd", json!({})), scout(&[TOOL])]);
    trial.variables = vec![("DSH_TOOLS_MODE", "code")];
    trial.gives(&["?not-modelled"; 2]);
    assert!(!trial.offered()[0].iter().any(|tool| tool == TOOL));
}
