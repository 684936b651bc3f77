//! Who runs Pi's agents, and what is written for each runner.

use serde_json::{Value, json};

use crate::gentle_shell::{EXPLORER, EXPLORER_LINES, OVERLAY, SERVER, shipped};
use crate::round_trip::{AGENT, MCP, SETTINGS, agent, round_trip};
use crate::support::{EXPLORE, Home};

const SUBAGENTS: &str = "npm:pi-subagents";
const J0K3R: &str = "npm:pi-subagents-j0k3r";
const ADAPTER: &str = "npm:pi-mcp-adapter@2.36.0";
const MANIFEST: &str = ".pi/agent/gentle-ai/managed-assets.json";
const WORKER: &str = ".pi/agent/agents/gentle-ai-worker.md";
const NOTES: &str = r#"{"mcpServers": {"my-notes": {"command": "notes"}}}"#;
const DEFAULT: &[&str] = &["--policy", "builtin:codegraph"];

fn with(packages: &[&str]) -> Home {
    let home = Home::pi();
    home.write(SETTINGS, json!({"packages": packages}).to_string()).write(MCP, SERVER);
    home
}

fn explorer(tools: &str) -> String {
    agent(&format!("tools: {tools}")) + EXPLORER_LINES
}

fn install(home: &Home, folder: &str, name: &str, version: &str) {
    let manifest = json!({"name": name, "version": version, "pi": {"extensions": ["./src/main.js"]}});
    home.write(&format!("{folder}/package.json"), manifest.to_string());
    home.write(&format!("{folder}/src/main.js"), "");
}

/// The doctor's row for the explorer.
fn verdict(home: &Home, options: &[&str]) -> Value {
    let report = home.run(&[&["doctor", "--format", "json"], options].concat()).json();
    let mut offers = report["offers"].as_array().unwrap().iter();
    offers.find(|offer| offer["agent"] == "gentle-ai-explore").unwrap().clone()
}

#[test]
fn beside_the_adapter_the_tools_that_work_stay() {
    for packages in [&[ADAPTER][..], &[ADAPTER, SUBAGENTS], &[ADAPTER, J0K3R]] {
        let (home, text) = (with(packages), explorer("read, codegraph, mcp"));
        let applied = round_trip(home.write(EXPLORER, &text), DEFAULT).leaves(EXPLORER, &text);
        applied.run.exits(0).says("runner-lacks-tool").says("lists `mcp`");
    }
}

#[test]
fn a_later_adapter_leaves_pi_its_servers_and_the_agent_its_proxy() {
    let home = with(&["npm:pi-mcp-adapter@3.1.0"]);
    let applied = round_trip(home.write(WORKER, agent("tools: read, mcp")), DEFAULT);
    applied.leaves(WORKER, &agent(&format!("tools: read, mcp, {EXPLORE}")));
}

#[test]
fn a_selector_is_removed_by_either_spelling_and_written_only_as_a_rule_has_it() {
    let home = with(&[SUBAGENTS]);
    home.write(MCP, NOTES).write(AGENT, agent("tools: read, mcp:my-notes/drop.all, mcp:other/x"));
    for (rule, list) in [
        ("tools.remove = ['mcp__my-notes__drop.all']", "read, mcp:other/x"),
        ("tools.remove = ['mcp:*']", "read"),
        (
            "holds = ['mcp__other__*']\ntools.add = ['mcp:third']",
            "read, mcp:my-notes/drop.all, mcp:other/x, mcp:third",
        ),
    ] {
        let applied = round_trip(home.policy(&format!("[agents.r]\n{rule}")), &[]);
        applied.leaves(AGENT, &agent(&format!("tools: {list}"))).ends(0, &[]);
    }
}

#[test]
fn a_grant_that_would_fail_the_launch_is_unmet_and_the_rest_is_written() {
    let home = with(&[SUBAGENTS]);
    home.write(MCP, NOTES).write(AGENT, agent("tools: read"));
    for key in ["add", "exactly"] {
        home.policy(&format!("[agents.r]\ntools.{key} = ['read', 'ls', 'mcp__my-notes__get']"));
        round_trip(&home, &[]).leaves(AGENT, &agent("tools: read, ls")).ends(1, &["runner-lacks-tool"]);
    }
}

#[test]
fn under_the_other_runners_the_explorer_keeps_its_own_tool_and_the_doctor_says_no() {
    for package in [SUBAGENTS, J0K3R] {
        let (home, text) = (with(&[package]), explorer("read, codegraph"));
        let applied = round_trip(home.write(EXPLORER, &text), DEFAULT);
        applied.leaves(EXPLORER, &text).ends(0, &["runner-lacks-tool", "kept"]);
        home.write(EXPLORER, explorer(&format!("read, {EXPLORE}"))).apply();
        let verdict = verdict(&home, &[]);
        assert!(
            verdict["offered"] == false && verdict.to_string().contains("runner-lacks-tool"),
            "{verdict}"
        );
    }
}

#[test]
fn the_explorer_keeps_its_own_tool_while_the_server_is_off() {
    let home = with(&[]);
    home.write(MCP, SERVER.replace("\"mine\"", "\"mine\",\"enabled\":false"));
    let applied = round_trip(home.write(EXPLORER, explorer("read, codegraph")), DEFAULT);
    applied.leaves(EXPLORER, &explorer(&format!("read, codegraph, {EXPLORE}")));
}

#[test]
fn a_runner_is_found_however_it_is_installed() {
    let filtered = json!({"packages": [{"source": SUBAGENTS, "extensions": ["!**/main.js"]}]});
    let npm = ".pi/agent/npm/node_modules/pi-subagents";
    for (settings, folder, is_found) in [
        (json!({"packages": ["npm:pi-subagents@0.88.1"]}), npm, true),
        (json!({"packages": ["git:example.com/me/fork@v1"]}), ".pi/agent/git/example.com/me/fork", true),
        (json!({"packages": ["https://example.com/me/pi-subagents.git"]}), "not-yet", true),
        (json!({"packages": ["../../code/runner"]}), "code/runner", true),
        (json!({"extensions": ["~/code/runner/src/main.js"]}), "code/runner", true),
        (json!({}), ".pi/agent/extensions/subagent", true),
        (json!({"extensions": ["!extensions/subagent/**"]}), ".pi/agent/extensions/subagent", false),
        (json!({"packages": [{"source": SUBAGENTS, "extensions": []}]}), npm, false),
        (filtered, npm, false),
        (json!({}), npm, false),
    ] {
        let home = with(&[]);
        install(&home, folder, "pi-subagents", "0.88.1");
        home.write(SETTINGS, settings.to_string()).write(WORKER, agent("tools: read")).apply();
        assert_eq!(home.read(WORKER).contains(EXPLORE), !is_found, "{settings}");
    }
}

#[test]
fn a_trusted_projects_packages_count_from_any_folder() {
    for (package, list) in [(SUBAGENTS, "read".to_owned()), (ADAPTER, format!("read, mcp, {EXPLORE}"))] {
        let home = with(&[]);
        home.write("work/.pi/settings.json", json!({"packages": [package]}).to_string());
        home.write(WORKER, agent("tools: read, mcp"));
        round_trip(&home, DEFAULT).leaves(WORKER, &agent(&format!("tools: read, {EXPLORE}")));
        home.write(".pi/agent/trust.json", json!({home.path("work").as_str(): true}).to_string());
        round_trip(&home, DEFAULT).leaves(WORKER, &agent(&format!("tools: {list}")));
    }
}

#[test]
fn a_project_with_another_runner_is_a_warning_there() {
    let home = with(&[]);
    home.write(SETTINGS, r#"{"defaultProjectTrust": "always"}"#).write(EXPLORER, explorer("read"));
    home.write("work/.pi/settings.json", json!({"packages": [SUBAGENTS]}).to_string()).apply();
    home.run(&["--check", "--project", "work"]).exits(0).says("in this project pi-subagents runs the agents");
    assert_eq!(verdict(&home, &["--project", "work"])["offered"], false);
}

#[test]
fn a_runner_that_the_policy_installs_counts_in_the_same_run() {
    let home = with(&[]);
    home.policy(&format!(
        "extends = ['builtin:codegraph']\n[settings.r]\nkey = ['packages']\nadd = ['{SUBAGENTS}']"
    ));
    let applied = round_trip(home.write(WORKER, agent("tools: read")), &[]);
    applied.leaves(WORKER, &agent("tools: read")).says("pi-subagents fails to start");
}

#[test]
fn a_change_of_runner_takes_back_a_fatal_grant_and_names_what_was_lost() {
    let home = with(&[]);
    home.write(EXPLORER, explorer("read, codegraph, mcp")).apply();
    let converged = home.read(EXPLORER);
    home.write(SETTINGS, json!({"packages": [J0K3R]}).to_string());
    home.run(&["--check"]).exits(0).says("an earlier run took codegraph");
    home.write(SETTINGS, json!({"packages": [SUBAGENTS]}).to_string()).apply();
    assert_eq!(home.read(EXPLORER), converged.replacen(&format!(", {EXPLORE}"), "", 1));
    home.write(SETTINGS, json!({"packages": [SUBAGENTS, ADAPTER]}).to_string());
    home.apply().says("an earlier run took mcp");
    assert!(home.read(EXPLORER).starts_with(&agent("tools: read")));
    home.restore();
    home.apply().never_says("an earlier run took");
    assert_eq!(home.read(EXPLORER), explorer("read, codegraph, mcp"));
}

#[test]
fn a_policy_selects_on_the_runner_and_the_adapter() {
    let rules = "[agents.a]\npi.only.runner = ['pi-subagents', 'pi-subagents-j0k3r']\ntools.add = ['A']\n\
                 [agents.b]\npi.only.mcp_adapter = true\ntools.add = ['mcp']\n\
                 [lines.c]\npi.only.runner = ['gentle-pi']\nstarts_with = 'Body'\nreplace = 'Gentle.'";
    for (packages, text) in [
        (&[][..], agent("tools: read").replace("Body", "Gentle")),
        (&[J0K3R], agent("tools: read, A")),
        (&[SUBAGENTS, ADAPTER], agent("tools: read, A, mcp")),
    ] {
        let home = with(packages);
        round_trip(home.write(AGENT, agent("tools: read")).policy(rules), &[])
            .leaves(AGENT, &text)
            .ends(0, &[]);
    }
}

#[test]
fn a_condition_that_cannot_hold_is_an_error() {
    for (rule, remedy) in [
        ("[agents.r]\nonly.runner = ['gentle-pi']", "pi.only"),
        ("[agents.r]\npi.only.runner = ['gentle']", "gentle-pi"),
        ("[lines.r]\npi.only.dead = ['x']\nstarts_with = 'a'\nstate = 'absent'", "for `agents` rules"),
    ] {
        Home::pi().policy(rule).run(&["--plan"]).exits(2).says(remedy);
    }
}

#[test]
fn a_removal_reaches_the_subfolders_that_the_runner_loads_and_names_other_agents() {
    let (text, rule) =
        (agent("tools: read, bash"), "[agents.r]\nmatch = ['review-*']\ntools.remove = ['bash']");
    let (nested, skipped) =
        (".pi/agent/agents/team/deep/review-a.md", ".pi/agent/agents/node_modules/review-b.md");
    let home = with(&[]);
    home.write(nested, &text).write(skipped, &text).policy(rule);
    round_trip(&home, &[]).leaves(nested, &text).ends(0, &["rule-unmatched"]);

    home.write(SETTINGS, json!({"packages": [SUBAGENTS]}).to_string());
    round_trip(&home, &[]).leaves(nested, &agent("tools: read")).leaves(skipped, &text).ends(0, &[]);
    for path in [".agents/review-c.md", ".pi/agent/npm/node_modules/pi-subagents/agents/review-d.md"] {
        round_trip(home.write(path, &text), &[]).leaves(path, &text).run.says("agent-elsewhere").says(path);
    }
}

#[test]
fn a_shipped_file_is_not_frozen_for_an_entry_that_does_no_harm() {
    let text = agent("tools:\n  - \"*\": false\n  - read");
    let clean = agent("tools:\n  - read");
    for (packages, result) in [(&[][..], &text), (&[J0K3R], &text), (&[SUBAGENTS], &clean)] {
        let home = shipped("2.2.0", AGENT, &text);
        home.write(SETTINGS, json!({"packages": packages}).to_string());
        round_trip(&home, DEFAULT).leaves(AGENT, result);
    }
    let granted = agent(&format!("tools:\n  - read\n  - {EXPLORE}"));
    round_trip(&shipped("2.2.0", WORKER, &text), DEFAULT).leaves(WORKER, &granted);
}

#[test]
fn a_restore_gives_gentle_pi_its_updates_back() {
    let home = shipped("2.2.0", WORKER, &agent("tools: read"));
    let mut manifest = home.json(MANIFEST);
    home.apply().says("costs 1 agent future updates");
    home.run(&["--check"]).exits(0);
    // As gentle-pi leaves it after a start that brought an update.
    home.write(MANIFEST, format!("{:#}", json!({"schemaVersion": 1, "assets": {"agents/new.md": "0"}})));
    home.apply();
    home.restore();
    manifest["assets"]["agents/new.md"] = "0".into();
    assert_eq!((home.json(MANIFEST), home.read(WORKER)), (manifest, agent("tools: read")));
}

#[test]
fn overlays_are_used_however_gentle_pi_is_installed() {
    let text = agent("tools: read");
    let bundled = ".gentle-shell/config/gentle-ai/agent-overlays.d/reconcile.json";
    let provisioned = |home: &Home| {
        let config = json!({"provisioned": {home.path(".pi/agent").as_str(): {"gentlePi": "4.9.1"}}});
        home.write(".gentle-shell/config.json", config.to_string());
    };
    for (source, folder) in
        [("~/code/shell", "code/shell"), ("git:example.com/g/shell", ".pi/agent/git/example.com/g/shell")]
    {
        let home = shipped("2.2.0", WORKER, &text);
        install(&home, folder, "gentle-pi", "4.9.0");
        home.write(SETTINGS, json!({"packages": [source]}).to_string());
        assert!(round_trip(&home, DEFAULT).leaves(WORKER, &text).files[OVERLAY].contains(EXPLORE));
    }
    let home = shipped("2.2.0", WORKER, &text);
    provisioned(&home);
    assert!(round_trip(&home, DEFAULT).leaves(WORKER, &text).files[OVERLAY].contains(EXPLORE));

    let (home, worker) = (Home::new(), ".gentle-shell/agent/agents/gentle-ai-worker.md");
    install(&home, ".gentle-shell/versions/v1/node_modules/gentle-pi", "gentle-pi", "4.9.0");
    home.write(".gentle-shell/current", "v1\n").write(worker, &text);
    assert!(
        round_trip(&home, &["--pi-dir", ".gentle-shell/agent"]).leaves(worker, &text).files[bundled]
            .contains(EXPLORE)
    );
}

#[test]
fn only_gentle_pis_own_runner_reads_an_overlay() {
    let home = shipped("4.9.0", AGENT, &agent("tools: read, bash"));
    home.policy("[agents.r]\ntools.remove = ['bash']");
    home.write(SETTINGS, json!({"packages": ["npm:gentle-pi", J0K3R]}).to_string());
    round_trip(&home, &[]).leaves(AGENT, &agent("tools: read"));
    home.write(SETTINGS, json!({"packages": ["npm:gentle-pi", SUBAGENTS]}).to_string());
    round_trip(&home, &[]).ends(1, &["overlay-ignored"]);
}

#[test]
fn an_overlay_that_an_earlier_release_wrote_stays_green() {
    let home = shipped("4.9.0", EXPLORER, &explorer("read, codegraph"));
    home.write(MCP, SERVER);
    let earlier =
        "extends = ['builtin:gentle-shell']\n[agents.explorer-native-tool]\npi.only.unless_text = 'never'";
    home.policy(earlier).apply();
    assert_eq!(home.json(OVERLAY)["gentle-ai-explore"]["remove"], json!(["codegraph"]));
    home.policy("extends = ['builtin:gentle-shell']")
        .run(&["--check"])
        .exits(0)
        .says("an earlier run took codegraph");
}

#[test]
fn a_list_that_could_then_reach_every_server_keeps_its_last_mcp_tool() {
    let home = with(&[]);
    home.write(AGENT, agent("tools: bash, codemode, mcp__s__t"));
    let applied = round_trip(home.policy("[agents.r]\ntools.remove = ['bash', 'mcp__*']"), &[]);
    applied.leaves(AGENT, &agent("tools: codemode, mcp__s__t")).ends(1, &["last-tool"]);
}

#[test]
fn the_advice_about_the_adapters_tool_leads_somewhere() {
    let (home, install, add) = (with(&[SUBAGENTS]), "install pi-mcp-adapter", "add `mcp` to the agent's");
    home.write(EXPLORER, explorer("read, grep, mcp, codegraph")).apply().says(install);
    assert_eq!(home.read(EXPLORER), explorer("read, grep, codegraph"));
    home.apply();

    home.write(SETTINGS, json!({"packages": [SUBAGENTS, ADAPTER]}).to_string());
    for command in ["--check", "--apply", "doctor"] {
        home.run(&[command]).says("an earlier run took mcp").says(add).never_says(install);
    }
    home.write(EXPLORER, explorer("read, grep, codegraph, mcp"));
    for command in ["--apply", "doctor"] {
        home.run(&[command]).says("reaches the server already").never_says(add).never_says("an earlier run");
    }
    assert_eq!(home.read(EXPLORER), explorer("read, grep, codegraph, mcp"));
    home.run(&["doctor"]).says("uninstall that package");

    home.policy("extends = ['builtin:codegraph']\n[agents.r]\ntools.remove = ['mcp']");
    home.apply().says("does not reach").never_says(add).never_says("reaches the server already");
}

#[test]
fn an_agent_from_elsewhere_is_judged_by_all_that_its_list_gives() {
    let home = with(&[SUBAGENTS]);
    home.write(MCP, NOTES).policy("[agents.r]\ntools.remove = ['bash', 'mcp__my-notes__drop']");
    home.write(AGENT, agent("tools: read"));
    for path in [".agents/far.md", ".pi/agent/npm/node_modules/pi-subagents/agents/far.md"] {
        for entry in ["b*", "mcp:my-notes"] {
            let run = home.write(path, agent(&format!("tools: read, {entry}"))).run(&["--check", "--strict"]);
            run.exits(1).says("from outside Pi").says(&format!("through the entry {entry}"));
        }
        home.write(path, agent("tools: read, bash\nexcludeTools: bash"));
        home.run(&["--check", "--strict"]).exits(0);
    }
}
