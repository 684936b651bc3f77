//! DSH boots after every apply, prune and restore, and offers what the doctor says that it will.

use serde_json::{Value, json};

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Supervise, dsh};
use crate::support::{EXPLORE, Home};

const PATCH: &str = ".dsh/profiles/headless/cordis.patch.yml";
const TASK: &str = "Find the light.";
const GRANT: &str = "[agents.scouts]\nmatch = ['scout']\ntools.add = ['mcp__codegraph__codegraph_explore']\n";

fn scout(filter: &str) -> String {
    format!(
        "- insert:\n    - id: scout\n      name: '@deepseek-ai/dsh-tool-subagent'\n      config: {{provider: spawn, toolName: scout{filter}}}\n"
    )
}

/// Has DSH create its profile.
fn project(home: &Home) -> Project<'_> {
    let project = Project::new(home);
    project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
    project
}

/// Whether the session and its subagent are offered the tool. None if DSH does not start.
fn offered(project: &Project) -> Option<[bool; 2]> {
    let model = Model::new(|request| match !request.asks(TASK) && request.results().is_empty() {
        true => dsh::delegate("scout", TASK),
        false => Reply::text("Done."),
    });
    dsh::headless(project, &model, &[], "Hello.").run();
    let requests = model.requests();
    let child = requests.iter().find(|request| request.asks(TASK));
    Some([requests.first()?.offers(EXPLORE), child.is_some_and(|child| child.offers(EXPLORE))])
}

#[test]
#[ignore = "needs DSH and CodeGraph: tests/real/run.sh"]
fn the_tool_comes_with_apply_and_dsh_still_starts_after_prune_and_restore() {
    let home = Home::new();
    let project = project(&home).indexed();
    let starter = home.read(PATCH);
    home.write(".dsh/cordis.patch.yml", scout(", toolFilter: {allow: [read]}"));
    let policy = format!("extends = ['builtin:dsh-codegraph']\n{GRANT}");
    assert_eq!(offered(&project), Some([false, false]));

    home.policy(&policy).apply();
    assert_eq!(offered(&project), Some([true, true]));

    home.policy("").apply();
    assert_eq!((offered(&project), home.read(PATCH)), (Some([false, false]), starter.clone()));

    home.policy(&policy).apply();
    home.restore();
    assert_eq!((offered(&project), home.read(PATCH)), (Some([false, false]), starter));
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn awkward_values_and_references_reach_the_server_as_meant() {
    let home = Home::new();
    let project = project(&home);
    let odd = "a: 'b' \"c\" #d \\ $E %F& ^\n\tü";
    let env = format!(
        "{{ ODD = {}, ONE = 1, NO = 'no', REF = '${{GIVEN}}', MIX = '\"${{GIVEN}}: ${{UNSET}}#' }}",
        json!(odd)
    );
    home.policy(&format!(
        "[mcp.echo]\ncommand = 'node'\nargs = [{}, 'show']\nenv = {env}",
        json!(ECHO_SERVER)
    ))
    .apply();
    let model = Model::scripted([Reply::call("mcp__echo__show", json!({})), Reply::text("Done.")]);

    dsh::headless(&project, &model, &[], "Hello.").env("GIVEN", "x y").run().exits(0);

    let seen: Value = serde_json::from_str(&model.last().results()[0]).unwrap();
    let values = ["ODD", "ONE", "NO", "REF", "MIX"].map(|name| seen[name].as_str().unwrap());
    assert_eq!(values, [odd, "1", "no", "x y", "\"x y: #"]);
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn a_shipped_subagent_can_be_denied_every_tool_that_we_know_of() {
    let home = Home::new();
    let project = project(&home);
    home.policy("[agents.a]\nmatch = ['subagent']\ntools.remove = ['[!g]*', 'g[!r]*']").apply();
    let model = Model::new(|request| match !request.asks(TASK) && request.results().is_empty() {
        true => dsh::delegate("subagent", TASK),
        false => Reply::text("Done."),
    });

    dsh::headless(&project, &model, &[], "Hello.").run().exits(0);

    assert_eq!(model.find(|request| request.asks(TASK)).tools(), ["grep"]);
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn the_doctor_agrees_with_dsh() {
    let config = format!(
        "serverName: codegraph, transport: stdio, command: node, args: [{}, codegraph_explore]",
        json!(ECHO_SERVER)
    );
    let server = format!(
        "- insert:\n    - id: graph\n      name: '@deepseek-ai/dsh-mcp-client'\n      config: {{{config}}}\n"
    );
    let listed = scout(&format!(", toolFilter: {{allow: [read, {EXPLORE}]}}"));
    let cases = [
        ("listed", format!("{server}{listed}"), "[]"),
        ("inherited", format!("{server}{}", scout("")), "[]"),
        ("unlisted", format!("{server}{}", scout(", toolFilter: {allow: [read]}")), "[]"),
        ("denied", format!("{server}{}", scout(&format!(", toolFilter: {{deny: [{EXPLORE}]}}"))), "[]"),
        (
            "a glob in the filter",
            format!("{server}{}", scout(&format!(", toolFilter: {{allow: ['re*', {EXPLORE}]}}"))),
            "[]",
        ),
        ("an unknown name in deny", format!("{server}{}", scout(", toolFilter: {deny: [Bash]}")), "[]"),
        ("no server", scout(""), "[]"),
        ("disabled: no", format!("{server}      disabled: no\n{}", scout("")), "[]"),
        ("disabled by the home", format!("{server}{listed}"), "- {id: graph, disabled: true}"),
        ("skipped for its name", format!("{server}{listed}"), "- {id: graph, name: other, disabled: true}"),
        ("partial override", format!("{server}{listed}"), "- {id: graph, config: {env: {A: b}}}"),
        ("the id twice", format!("{server}{listed}"), &server),
        ("empty home patch", format!("{server}{listed}"), "# nothing"),
        (
            "no such program",
            format!("{}{}", server.replace("command: node", "command: absent"), scout("")),
            "[]",
        ),
    ];
    let home = Home::new();
    let project = project(&home);
    home.policy(&format!("{GRANT}[mcp.codegraph]\nexpose.codegraph_explore = 'direct'"));
    let mut seen = Vec::new();
    for (name, patch, home_patch) in cases {
        home.write(PATCH, patch).write(".dsh/cordis.patch.yml", home_patch);
        let report = project.reconcile(&["doctor", "--format", "json"]).json();
        let verdict = |agent: Value| {
            report["offers"].as_array().unwrap().iter().find(|offer| offer["agent"] == agent).unwrap()["offered"]
                == true
        };
        let real = offered(&project);
        assert_eq!(
            [verdict(Value::Null), verdict("scout".into())],
            real.unwrap_or_default(),
            "{name}: {report:#}"
        );
        assert_eq!(real.is_none(), report.to_string().contains("boot-fails"), "{name}: {report:#}");
        seen.push(real);
    }
    assert!(
        [None, Some([true, true]), Some([true, false]), Some([false, false])]
            .iter()
            .all(|kind| seen.contains(kind))
    );
}
