//! What the real harnesses offer once a rule has removed or hidden a tool.

#[path = "../support/removals.rs"]
mod oracle;

use serde_json::json;

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Request, Supervise, claude, dsh, pi};
use crate::support::Home;
use oracle::Harness;

fn task(agent: &str) -> String {
    format!("Work as <{agent}>.")
}

fn tools(request: &Request) -> Vec<String> {
    request.tools().into_iter().map(str::to_owned).collect()
}

/// The tools of each agent, from one session that delegates to them in turn.
#[track_caller]
fn claude_offers(project: &Project, agents: &[impl AsRef<str>]) -> Vec<Vec<String>> {
    let agents: Vec<_> = agents.iter().map(|agent| agent.as_ref().to_owned()).collect();
    let waiting = agents.clone();
    let model = Model::new(move |request| match waiting.get(request.results().len()) {
        Some(agent) if request.asks("Hello.") => claude::delegate(agent, &task(agent)),
        _ => Reply::text("Done."),
    });
    claude::headless(project, &model, &[], "Hello.").env("ENABLE_TOOL_SEARCH", "false").run().exits(0);
    agents.iter().map(|agent| tools(&model.find(|request| request.asks(&task(agent))))).collect()
}

#[track_caller]
fn pi_offers(project: &Project, agent: &str) -> Vec<String> {
    let model = Model::agreeable();
    if project.home.read(&Harness::Pi.agent_file(agent)).contains("\ntools:") {
        pi::subagent(project, &model, agent, "Work.").exits(0);
    } else {
        pi::headless(project, &model, &[], "Work.").run().exits(0);
    }
    tools(&model.first())
}

fn claude_agent(home: &Home, path: &str, name: &str, keys: &str) {
    home.write(path, format!("---\nname: {name}\ndescription: Works.\n{keys}\n---\nWork.\n"));
}

/// The harness must agree with the oracle, and offer nothing that a passing rule removes.
fn judge_sample(harness: Harness, count: usize) {
    let (home, cases) = (harness.home(ECHO_SERVER), oracle::sample(harness, count));
    let passes = oracle::settle(&home, &cases);
    let project = Project::new(&home);
    let agents: Vec<_> = (0..count).map(|n| format!("a{n}")).collect();
    let offered = match harness {
        Harness::Pi => agents.iter().map(|agent| pi_offers(&project, agent)).collect(),
        Harness::Claude => claude_offers(&project, &agents),
    };
    for (n, offered) in offered.iter().enumerate() {
        let file = home.read(&harness.agent_file(&agents[n]));
        let known = harness.tools().into_iter().map(|tool| tool.name);
        let seen: Vec<_> = known.filter(|tool| offered.contains(tool)).collect();
        assert_eq!(seen, harness.offered(&file), "the oracle is wrong about:\n{file}");
        assert!(!passes[n] || cases[n].forbidden(offered).is_empty(), "{:?}:\n{file}", cases[n]);
    }
    assert!(passes.contains(&true) && passes.contains(&false), "{passes:?}");
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn pi_offers_no_tool_that_a_passing_rule_removes() {
    judge_sample(Harness::Pi, 8);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn claude_code_offers_no_tool_that_a_passing_rule_removes() {
    judge_sample(Harness::Claude, 40);
}

#[test]
#[ignore = "needs Pi: tests/real/run.sh"]
fn pi_offers_a_tool_through_a_wildcard_until_it_is_hidden() {
    let home = Harness::Pi.home(ECHO_SERVER);
    home.write(".pi/agent/agents/all.md", "---\ntools: \"*\"\n---\nWork.\n");
    home.write(".pi/agent/agents/clerk.md", "---\ntools: read, mcp__notes__*\n---\nWork.\n");
    let project = Project::new(&home);
    let clerk = "[agents.clerk]\nmatch = ['clerk']\ntools.remove = ['mcp__notes__drop']\n";
    home.policy(&format!("{clerk}[agents.all]\nmatch = ['all']\ntools.remove = ['bash']\n"));
    home.run(&["--apply"]).exits(1).says("bash through the entry *").says("the entry mcp__notes__*");
    assert!(pi_offers(&project, "all").contains(&"bash".to_owned()));
    assert!(pi_offers(&project, "clerk").contains(&"mcp__notes__drop".to_owned()));

    home.edit(".pi/agent/mcp.json", "\"exposure\"", "\"toolExposure\":{\"drop\":\"direct\"},\"exposure\"");
    home.policy(&format!("{clerk}[mcp.notes]\nexpose = {{ 'd*' = 'hidden', 'files.delete' = 'hidden' }}\n"))
        .apply();
    assert_eq!(pi_offers(&project, "clerk"), ["read", "mcp__notes__keep"]);
}

/// The tools with which pi-subagents starts the agent `clerk`.
#[track_caller]
fn pi_subagents_offers(project: &Project) -> Vec<String> {
    let is_child = |request: &Request| request.system().contains("Mind the shop.");
    let model = Model::new(move |request| {
        if is_child(request) || !request.results().is_empty() {
            return Reply::text("Done.");
        }
        Reply::call("subagent", json!({"agent": "clerk", "task": "Work.", "async": false}))
    });
    pi::headless(project, &model, &["--exclude-tools", "subagents_enable"], "Delegate.").run().exits(0);
    tools(&model.find(is_child))
}

#[test]
#[ignore = "needs Pi and pi-subagents: tests/real/run.sh"]
fn pi_subagents_gives_tools_beside_the_list_until_they_are_excluded() {
    for (tools, kept) in
        [(json!(["ls", "bash"]), &["bash", "read"][..]), (json!("inherit"), &["bash", "read", "subagent"])]
    {
        let removed = ["bash", "read", "subagent"];
        let home = Home::pi();
        let overrides = json!({"agentOverrides": {"clerk": {"tools": tools}}});
        let settings = json!({"packages": [pi::package("pi-subagents")], "subagents": overrides});
        home.write(".pi/agent/settings.json", settings.to_string());
        home.write(".pi/agent/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy.\n");
        let file = Harness::Pi.agent_file("clerk");
        let keys = "tools: ls\nskills: tidy\nallowNestedSubagents: true";
        home.write(&file, format!("---\nname: clerk\ndescription: Works.\n{keys}\n---\nMind the shop.\n"));
        home.policy(&format!("[agents.clerk]\ntools.remove = {}\n", json!(removed)));
        let project = Project::new(&home);
        let still_offered = || {
            let offered = pi_subagents_offers(&project);
            removed.into_iter().filter(|tool| offered.contains(&tool.to_string())).collect::<Vec<_>>()
        };

        assert_eq!(still_offered(), kept);
        for tool in kept {
            home.run(&["--check"]).exits(1).says(&format!("clerk keeps {tool}"));
        }

        home.edit(&file, "tools: ls", &format!("tools: ls\nexcludeTools: {}", removed.join(", ")));
        home.run(&["--check"]).exits(0);
        assert_eq!(still_offered(), [""; 0]);
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn claude_code_honours_removals_from_an_agents_own_server_and_odd_names() {
    let home = Harness::Claude.home(ECHO_SERVER);
    let agents = ["own", "exact", "dotted"];
    for (name, keys) in
        agents.into_iter().zip(["mcpServers: [notes]", "mcpServers: [notes]\nmemory: user", ""])
    {
        claude_agent(&home, &Harness::Claude.agent_file(name), name, &format!("tools: Read\n{keys}"));
    }
    home.policy(&format!(
        "[agents.own]\nmatch = ['own']\ntools.remove = ['mcp__notes__drop', 'mcp__notes__files.delete']\n\
         [agents.exact]\nmatch = ['exact']\ntools.exactly = ['Read']\n\
         [agents.dotted]\nmatch = ['dotted']\ntools.add = ['mcp__s__files.find']\n\
         [mcp.notes]\nexpose.'files.delete' = 'hidden'\n\
         [mcp.s]\ncommand = 'node'\nargs = ['{ECHO_SERVER}', 'files.find']\nexposure = 'direct'\n"
    ))
    .apply();

    assert_eq!(
        claude_offers(&Project::new(&home), &agents),
        [&["Read", "mcp__notes__keep"][..], &["Read"], &["Read", "mcp__s__files_find"]]
    );
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn claude_code_hides_a_tool_from_all_but_an_agent_that_has_the_server_as_its_own() {
    let home = Harness::Claude.home(ECHO_SERVER);
    let keys = ["tools: Read, mcp__notes, mcp__my-db", "tools: Read\nmcpServers: [notes, my-db]"];
    let agents = ["listed", "own"];
    for (name, keys) in agents.into_iter().zip(keys) {
        claude_agent(&home, &Harness::Claude.agent_file(name), name, keys);
    }
    home.policy("[mcp.notes]\nexpose.'files.delete' = 'hidden'\n[mcp.my-db]\nexposure = 'hidden'\n");

    home.run(&["--apply"])
        .exits(1)
        .says("hides mcp__notes__files_delete, but own still gets it")
        .says("hides mcp__my-db__*, but own still gets it");

    let offered = claude_offers(&Project::new(&home), &agents);
    assert_eq!(offered[0], ["Read", "mcp__notes__drop", "mcp__notes__keep"]);
    for tool in ["mcp__notes__files_delete", "mcp__my-db__drop"] {
        assert!(offered[1].contains(&tool.to_owned()), "no {tool} in {offered:?}");
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn a_plugins_agent_is_named_as_claude_code_knows_it() {
    let home = Home::new();
    let shop =
        json!({"name": "shop", "owner": {"name": "Shop"}, "plugins": [{"name": "kit", "source": "./kit"}]});
    home.write("shop/.claude-plugin/marketplace.json", shop.to_string());
    for (folder, name) in [("shop/kit", "kit"), (".claude/skills/own", "mine")] {
        home.write(&format!("{folder}/.claude-plugin/plugin.json"), json!({"name": name}).to_string());
        claude_agent(&home, &format!("{folder}/agents/team/risk.md"), "review-risk", "tools: Read, Bash");
    }
    let (project, model) = (Project::new(&home), Model::agreeable());
    claude::command(&project, &model)
        .args(["plugin", "marketplace", "add", home.path("shop").as_str()])
        .run()
        .exits(0);
    claude::command(&project, &model).args(["plugin", "install", "kit@shop"]).run().exits(0);
    let agents = ["kit:team:review-risk", "mine:team:review-risk"];
    assert_eq!(claude_offers(&project, &agents), [["Read", "Bash"], ["Read", "Bash"]]);

    claude_agent(&home, &Harness::Claude.agent_file("own"), "review-own", "tools: Read");
    home.policy("[agents.a]\nmatch = ['review-*']\ntools.remove = ['Bash']\n");

    for agent in agents {
        home.run(&["--check", "--strict"]).exits(1).says(&format!("{agent} keeps Bash"));
    }
}

#[test]
#[ignore = "needs Pi, DSH and Claude Code: tests/real/run.sh"]
fn a_new_command_starts_without_the_old_ones_arguments() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::pi();
    // The server has one tool for each argument, so an old one would show.
    home.write("bin/notes-mcp", format!("#!/bin/sh\nexec node '{ECHO_SERVER}' keep \"$@\"\n"));
    std::fs::set_permissions(home.path("bin/notes-mcp"), PermissionsExt::from_mode(0o755)).unwrap();
    let servers = json!({"mcpServers": {"notes": {"command": "npx", "args": ["stale"]}}}).to_string();
    home.folder(".claude").write(".claude.json", &servers).write(".pi/agent/mcp.json", &servers);
    let project = Project::new(&home);
    project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
    home.write(
        ".dsh/cordis.patch.yml",
        "- insert:\n  - {id: notes, name: '@deepseek-ai/dsh-mcp-client', config: {serverName: notes, transport: stdio, command: npx, args: [stale]}}\n",
    );

    home.policy("[mcp.notes]\ncommand = 'notes-mcp'\nexposure = 'direct'\n").apply();

    for headless in [pi::headless, dsh::headless, claude::headless] {
        let model = Model::agreeable();
        headless(&project, &model, &[], "Hello.").run().exits(0);
        let mut offered = tools(&model.first());
        offered.retain(|tool| tool.starts_with("mcp__"));
        assert_eq!(offered, ["mcp__notes__keep"]);
    }
}
