//! Pi's reading of mcp.json against ours: which tools are exposed, and what `env` values mean.

use serde_json::{Value, json};

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Supervise, pi};
use crate::support::Home;

const MCP: &str = ".pi/agent/mcp.json";
const TOOL: &str = "find_symbol";

/// A server's exposure settings, whether Pi then offers the tool, and the warning that says so.
type Case = (Value, bool, Option<&'static str>);

fn echo_server(mut settings: Value) -> Value {
    settings["command"] = json!("node");
    settings["args"] = json!([ECHO_SERVER, TOOL]);
    settings
}

/// Each case is a server of its own, so one session of Pi judges them all.
fn home_with(cases: &[Case], existing: &str) -> Home {
    let home = Home::pi();
    let (mut servers, mut rules) = (json!({}), String::new());
    for (index, (settings, ..)) in cases.iter().enumerate() {
        servers[format!("s{index}")] = echo_server(settings.clone());
        rules += &format!("[mcp.s{index}]\nexisting = \"{existing}\"\nexpose.{TOOL} = \"direct\"\n");
    }
    home.write(MCP, json!({"mcpServers": servers}).to_string()).policy(&rules);
    home
}

/// Applies the policy, then holds both Pi and the report to each case.
#[track_caller]
fn judge(project: &Project, cases: &[Case]) {
    let report = project.reconcile(&["--apply", "--format", "json"]).exits(0).json();
    let model = Model::agreeable();
    pi::headless(project, &model, &[], "Hello.").run().exits(0);

    for (index, (settings, offered, warning)) in cases.iter().enumerate() {
        let is_offered = model.first().offers(&format!("mcp__s{index}__{TOOL}"));
        assert_eq!(is_offered, *offered, "Pi, given {settings}");
        let rule = format!("mcp.s{index}");
        let findings = report["findings"].as_array().unwrap().iter();
        let warnings = findings.filter(|finding| finding["level"] == "warning" && finding["rule"] == rule);
        let codes: Vec<_> = warnings.map(|finding| finding["code"].as_str().unwrap()).collect();
        assert_eq!(codes, warning.as_slice(), "reconcile, given {settings}: {report:#}");
    }
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn an_exact_key_outranks_the_first_pattern_which_outranks_the_server() {
    let not_direct = Some("tool-not-direct");
    let cases = [
        (json!({"toolExposure": {"find_*": "hidden", TOOL: "direct"}}), true, None),
        (json!({"toolExposure": {"find_*": "direct", TOOL: "deferred"}}), false, not_direct),
        (json!({"toolExposure": {"*": "direct", "find_*": "hidden"}}), true, None),
        (json!({"toolExposure": {"*": "hidden", "find_*": "direct"}}), false, not_direct),
        (json!({"toolExposure": {"list_*": "hidden", "*_sym*": "direct"}}), true, None),
        (json!({"exposure": "direct", "toolExposure": {"find_*": "codemode"}}), false, not_direct),
        (json!({"exposure": "deferred", "toolExposure": {"find_*": "direct"}}), true, None),
        (json!({"toolExposure": {"find_symbo?": "hidden", "*": "direct"}}), true, None),
    ];
    let home = home_with(&cases, "keep");
    let before = home.read(MCP);

    judge(&Project::new(&home), &cases);

    assert_eq!(home.read(MCP), before, "the user has chosen in every case");
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_hidden_server_offers_only_its_direct_exceptions() {
    let cases = [
        (json!({"exposure": "hidden"}), false, Some("server-hidden")),
        (json!({"exposure": "hidden", "toolExposure": {"other": "direct"}}), false, Some("server-hidden")),
        (json!({"exposure": "hidden", "toolExposure": {TOOL: "direct"}}), true, Some("hidden-but-direct")),
        (
            json!({"exposure": "hidden", "toolExposure": {"find_*": "direct"}}),
            true,
            Some("hidden-but-direct"),
        ),
    ];
    let home = home_with(&cases, "keep");
    judge(&Project::new(&home), &cases);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_disabled_or_invalid_server_offers_nothing() {
    let cases = [
        (json!({"exposure": "direct", "enabled": false}), false, Some("server-disabled")),
        (json!({"exposure": "direct", "disabled": true}), true, None),
        (json!({"exposure": "direct", "toolExposure": {"other": "shown"}}), false, Some("server-invalid")),
        (json!({"exposure": "direct", "env": {"PORT": 80}}), false, Some("server-invalid")),
    ];
    let home = home_with(&cases, "keep");
    judge(&Project::new(&home), &cases);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_rule_that_replaces_gets_its_tool_offered_whatever_was_set() {
    let cases = [
        (json!({}), true, None),
        (json!({"enabled": false}), true, None),
        (json!({"toolExposure": {TOOL: "hidden"}}), true, None),
        (json!({"toolExposure": {"*": "hidden"}}), true, None),
        (json!({"exposure": "hidden"}), true, Some("hidden-but-direct")),
    ];
    let home = home_with(&cases, "replace");
    judge(&Project::new(&home), &cases);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn a_projects_entry_counts_only_once_the_project_is_trusted() {
    let untouched = [(json!({}), true, None)];
    let home = home_with(&untouched, "keep");
    let project = Project::new(&home);
    project.write(".pi/mcp.json", json!({"mcpServers": {"s0": {"enabled": false}}}).to_string());
    judge(&project, &untouched);

    home.write(".pi/agent/trust.json", json!({project.root.as_str(): true}).to_string());
    judge(&project, &[(json!({}), false, Some("server-disabled"))]);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn env_values_reach_the_server_as_the_policy_meant_them() {
    let literals = [
        "plain",
        "",
        "$",
        "$$",
        "$$$",
        "5$",
        "$5",
        "$ $",
        "$WORD",
        "a$WORD",
        "$_",
        "$$WORD",
        "$é",
        "!",
        "!!",
        "!echo ran",
        "a!b",
        "$!",
        "!$WORD",
        "$(echo ran)",
        "\\$WORD",
        "{WORD}",
    ];
    let templates = [
        ("${WORD}", "tide"),
        ("a${WORD}b${WORD}${WORD}", "atidebtidetide"),
        ("!${WORD}", "!tide"),
        ("${WORD}!", "tide!"),
        ("${WORD}$", "tide$"),
        ("${WORD}$WORD", "tide$WORD"),
        ("${TRICKY}", "!echo $WORD"),
        ("$${WORD}", "${WORD}"),
        ("$$${WORD}", "$${WORD}"),
        ("$${", "${"),
        ("$${not a name} ${WORD}", "${not a name} tide"),
    ];
    let cases: Vec<_> = literals.into_iter().map(|text| (text, text)).chain(templates).collect();
    let mut rule = format!("[mcp.echo]\ncommand = 'node'\nargs = {}\n", json!([ECHO_SERVER, TOOL]));
    rule += "exposure = 'direct'\n";
    for (index, (written, _)) in cases.iter().enumerate() {
        rule += &format!("env.V{index} = '{written}'\n");
    }
    let home = Home::pi();
    let project = Project::new(&home);
    home.policy(&rule).apply();

    let model = Model::scripted([Reply::call(&format!("mcp__echo__{TOOL}"), json!({}))]);
    let mut pi = pi::headless(&project, &model, &[], "Hello.");
    pi.env("WORD", "tide").env("TRICKY", "!echo $WORD").run().exits(0);

    let answer = &model.last().results()[0];
    let seen: Value = serde_json::from_str(answer).unwrap_or_else(|_| panic!("{answer}\n{}", home.read(MCP)));
    for (index, (written, meant)) in cases.iter().enumerate() {
        assert_eq!(seen[format!("V{index}")], *meant, "the policy says {written:?}");
    }
}
