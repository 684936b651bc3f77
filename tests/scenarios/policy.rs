//! Choosing, layering and checking policies.

use serde_json::{Value, json};

use crate::round_trip::{AGENT, MCP, SETTINGS, agent, round_trip};
use crate::support::{EXPLORE, Home, POLICY, Run};

const BASE: &str = ".config/reconcile/base.toml";

fn with_agent() -> Home {
    let home = Home::pi();
    home.write(AGENT, agent("tools: read"));
    home
}

fn layered(base: &str, over: &str) -> Home {
    let home = with_agent();
    home.write(BASE, format!("version = 1\n{base}")).policy(&format!("extends = ['base.toml']\n{over}"));
    home
}

/// An apply that must stop before it writes anything.
#[track_caller]
fn refused(home: &Home) -> Run {
    let before = home.stamps();
    let run = home.run(&["--apply"]).exits(2);
    assert_eq!(home.stamps(), before);
    run
}

#[test]
fn layers_merge_by_key_and_arrays_are_replaced_whole() {
    let base = "[agents.r]\nmatch = ['a']\ntools.add = ['X', 'Y']\n";
    for (over, tools) in [
        ("", "read, X, Y"),
        ("agents.r.tools.add = ['Z']", "read, Z"),
        ("agents.r.tools.remove = ['read']", "X, Y"),
        ("agents.r.tools.exactly = ['Z']", "Z"),
        ("agents.s.tools.add = ['Z']", "read, X, Y, Z"),
        ("agents.r.enabled = false", "read"),
        ("agents.r.harness = ['claude']", "read"),
        ("agents.r.pi.enabled = false", "read"),
        ("agents.r.pi.tools.add = ['Z']", "read, Z"),
        ("agents.r.dsh.tools.add = ['Z']", "read, X, Y"),
    ] {
        let codes: &[&str] = if over.starts_with("agents.r.tools.add") { &["list-replaced"] } else { &[] };
        round_trip(&layered(base, over), &[])
            .leaves(AGENT, &agent(&format!("tools: {tools}")))
            .ends(0, codes);
    }
}

#[test]
fn tables_inside_a_rule_merge_and_rival_keys_give_way() {
    let base = "[mcp.s]\ncommand = 'c'\nenv = { A = 'a', B = 'b' }\npi.env.C = 'c'\n";
    for (over, server) in [
        ("mcp.s.env = { A = 'z', B = false }", json!({"command": "c", "env": {"A": "z", "C": "c"}})),
        ("mcp.s.pi.url = 'http://localhost/'", json!({"url": "http://localhost/"})),
        ("mcp.s.url = 'http://localhost/'", json!({"url": "http://localhost/"})),
    ] {
        assert_eq!(round_trip(&layered(base, over), &[]).ends(0, &[]).json(MCP)["mcpServers"]["s"], server);
    }
}

#[test]
fn a_policy_reached_twice_does_not_undo_the_layer_between() {
    let home = layered("settings.r = { key = ['k'], value = 'base' }", "");
    home.write(
        "team/one.toml",
        "version = 1\nextends = ['~/.config/reconcile/base.toml']\nsettings.r.value = 'one'",
    );
    home.write("team/two.toml", "version = 1\nextends = ['../.config/reconcile/base.toml']");
    home.policy("extends = ['../../team/one.toml', '../../team/two.toml']");
    assert_eq!(round_trip(&home, &[]).json(SETTINGS), json!({"k": "one"}));
}

#[test]
fn a_cycle_is_refused_with_its_members() {
    refused(&layered("extends = ['./policy.toml']", ""))
        .says("policy.toml → ~/.config/reconcile/base.toml → ~/.config/reconcile/policy.toml");
    refused(with_agent().policy("extends = ['policy.toml']")).says("cycle");
}

#[test]
fn an_error_has_a_place_a_cause_and_a_remedy() {
    for (rules, line, cause, remedy) in [
        ("[agent.r]", 2, "unknown key `agent`", "did you mean `agents`?"),
        ("[agents.r]\n\ntools.ad = ['X']", 4, "unknown key `ad`", "did you mean `add`?"),
        ("[mcp.s]\npi.comand = 'c'", 3, "unknown key `comand`", "did you mean `command`?"),
        ("[mcp.s]\nenabled = false\nzzz = 1", 4, "unknown key `zzz`", "use one of `server`"),
        ("[requires.p]\n\nverison = '1'", 4, "unknown key `verison`", "did you mean `version`?"),
        ("[agents.r]\nharness = ['claud']", 3, "unknown value `claud`", "did you mean `claude`?"),
        ("[agents.r]\nmatch = 'a'", 3, "expected an array", "schema"),
        ("[agents.r]\nmatch = ['[a']", 3, "not a glob", "schema"),
        ("[agents.r]\ntools.add = ['a, b']", 3, "not one tool's name", "schema"),
        ("[agents.r]\ntools = { add = ['a'], remove = ['*'] }", 3, "both adds and removes a", "keep one"),
        ("[agents.r]\npi.dsh.match = []", 3, "cannot stand inside", "move it up"),
        ("[agents.r", 2, "unclosed table", "syntax"),
        ("[blocks.r]\nin = ['agents']\nend = 'e'", 2, "has no `start`", "add it"),
        ("[lines.r]\nstarts_with = 'a'", 2, "neither `replace` nor", "add one"),
        ("[mcp.s]\nurl = 'ftp://a'", 3, "not an HTTP address", "https://"),
        ("[mcp.s]\n\npi.url = 'ftp://a'", 4, "not an HTTP address", "https://"),
        ("[mcp.s]\nenv.A = '${1}'", 3, "is written ${NAME}", "schema"),
        ("[skills.r]\nsource = 'nowhere'", 3, "cannot read the skill", "check the path"),
        ("requires.p = 'new'", 2, "not a version requirement", "schema"),
        ("backup.beside = '.md'", 2, "no harness loads", ".bak"),
        ("extends = ['builtin:codegrap']", 2, "no built-in policy", "did you mean `codegraph`?"),
        ("extends = ['gone.toml']", 2, "gone.toml: cannot read", "check the path"),
    ] {
        let home = with_agent();
        refused(home.policy(rules)).says(&format!("policy.toml:{line}:")).says(cause).says(remedy);
        let finding = &home.run(&["--format", "json"]).exits(2).json()["findings"][0];
        assert_eq!((&finding["path"], &finding["line"]), (&json!(format!("$HOME/{POLICY}")), &json!(line)));
    }
}

#[test]
fn an_error_in_a_base_points_into_the_base() {
    refused(&layered("[agents.r]\nmach = []", "")).says("base.toml:3:1").says("did you mean `match`?");
}

#[test]
fn the_version_is_required_and_checked_before_the_keys() {
    refused(with_agent().write(POLICY, "version = 2\n[future]"))
        .says("upgrade reconcile")
        .never_says("unknown");
    refused(with_agent().write(POLICY, "")).says("version = 1");
}

#[test]
fn a_contradiction_shows_both_rules_and_stops_everything() {
    let block = "in = ['agents'], start = '<a>', end = '</a>'";
    let line = "starts_with = 'Body'";
    for (section, one, two) in [
        ("agents", "tools.add = ['X']", "tools.remove = ['X']"),
        ("agents", "tools.add = ['X']", "tools.exactly = ['read']"),
        ("blocks", &format!("{block}, content = 'a'"), &format!("{block}, state = 'absent'")),
        ("lines", &format!("{line}, replace = 'Body 1'"), &format!("{line}, replace = 'Body 2'")),
        ("lines", &format!("{line}, replace = 'One'"), &format!("{line}, replace = 'Two'")),
        ("lines", &format!("{line}, replace = 'One'"), &format!("{line}, state = 'absent'")),
        ("settings", "key = ['k'], value = 1", "key = ['k'], value = 2"),
        (
            "settings",
            "key = ['k'], value = 1, existing = 'keep'",
            "key = ['k'], value = 2, existing = 'keep'",
        ),
        ("settings", "key = ['k'], add = [1]", "key = ['k'], remove = [1]"),
        ("settings", "key = ['k'], value = {}", "key = ['k', 'l'], value = 1"),
        ("settings", "key = ['k'], value = 1", "key = ['k', 'l'], value = 1"),
        ("settings", "key = ['k'], add = [1]", "key = ['k', 'l'], value = 1"),
        ("settings", "key = ['k'], add = [1]", "key = ['k'], value = 1"),
        ("mcp", "server = 's', command = 'a'", "server = 's', url = 'http://localhost/'"),
    ] {
        let home = layered(
            &format!("{section}.one = {{ {one} }}"),
            &format!("{section}.two = {{ {two} }}\nsettings.fine = {{ key = ['z'], value = 1 }}"),
        );
        refused(&home).says("contradict each other").says("base.toml:2:").says("policy.toml:3:");
    }
}

#[test]
fn rules_that_agree_or_never_meet_are_no_contradiction() {
    let rules = "agents.one.tools.add = ['X']\nagents.two.tools.add = ['X']\n\
                 agents.three = { except = ['a'], optional = true, tools.remove = ['X'] }";
    round_trip(with_agent().policy(rules), &[]).leaves(AGENT, &agent("tools: read, X")).ends(0, &[]);
}

#[test]
fn a_rule_that_matches_nothing_is_a_warning_unless_optional() {
    for rule in [
        "[agents.r]\ntools.add = ['X']",
        "[blocks.r]\nin = ['agents']\nstart = '<a>'\nend = '</a>'\nstate = 'absent'",
        "[lines.r]\nstarts_with = 'a'\nstate = 'absent'",
    ] {
        let home = with_agent();
        round_trip(home.policy(&format!("{rule}\nmatch = ['b']")), &[])
            .ends(0, &["rule-unmatched"])
            .points_at(POLICY, 2);
        round_trip(home.policy(&format!("{rule}\nmatch = ['b']\noptional = true")), &[]).ends(0, &[]);
    }
}

#[test]
fn turning_off_a_misspelt_rule_is_a_warning() {
    let home = layered("agents.explorers.tools.add = ['X']", "agents.explorer.enabled = false");
    round_trip(&home, &[]).ends(0, &["rule-unmatched"]).says("did you mean `explorers`?");
}

#[test]
fn a_missing_program_is_a_warning_with_its_install_hint() {
    let base = "[requires.tool]\nversion = '>=1'\ninstall = 'get tool'";
    for over in ["", "requires.tool = '>=2'"] {
        layered(base, over).apply().says("warning: tool is not on PATH").says("get tool");
    }
    layered(base, "requires.tool = false").apply().never_says("warning");
    #[cfg(unix)]
    {
        let home = layered(base, "");
        home.write("bin/tool", "#!/bin/sh\necho 1.0.0\n");
        std::fs::set_permissions(home.path("bin/tool"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
        home.apply().never_says("warning");
    }
}

#[test]
fn the_policy_is_the_first_of_option_variable_last_applied_usual_place_and_default() {
    let home = Home::pi();
    for name in ["given.toml", "variable.toml", "applied.toml"] {
        home.write(name, "version = 1");
    }
    let chosen = |arguments: &[&str], variable: &str| {
        let run = home.finish(home.command(arguments).env("RECONCILE_POLICY", variable)).exits(0);
        run.stdout.lines().find(|line| line.starts_with("Policy: ")).unwrap().to_owned()
    };
    assert_eq!(chosen(&[], ""), "Policy: builtin:codegraph (default)");
    home.policy("");
    chosen(&["--plan", "--policy", "given.toml"], "");
    chosen(&["--apply"], "variable.toml");
    assert_eq!(chosen(&[], ""), "Policy: ~/.config/reconcile/policy.toml");
    chosen(&["--apply", "--policy", "applied.toml"], "");
    assert_eq!(chosen(&[], ""), "Policy: ~/applied.toml (last applied with --policy)");
    assert_eq!(chosen(&[], "variable.toml"), "Policy: ~/variable.toml (from RECONCILE_POLICY)");
    assert_eq!(chosen(&["--policy", "given.toml"], "variable.toml"), "Policy: ~/given.toml");
    std::fs::remove_file(home.path("applied.toml")).unwrap();
    refused(&home).says("last applied with --policy");
}

#[test]
fn a_policy_with_every_kind_of_rule_loads_and_applies() {
    let (home, explorer) = (Home::pi(), ".pi/agent/agents/gentle-ai-explore.md");
    home.copy("tests/sample-home").write(POLICY, include_str!("every-rule.toml"));
    home.write(".config/team/base.toml", "version = 1");
    home.write(".config/reconcile/skills/codegraph-workflow/SKILL.md", "Mine.\n");
    let applied = round_trip(&home, &[]).leaves(".pi/agent/skills/codegraph-workflow/SKILL.md", "Mine.\n");
    assert!(applied.files[explorer].contains(EXPLORE) && applied.files[explorer].contains("\n- ...\n"));
    assert_eq!(applied.json(MCP)["mcpServers"]["codegraph"]["env"]["DO_NOT_TRACK"], Value::Null);
    assert!(!applied.files.get(SETTINGS).is_some_and(|text| text.contains("Read(.env)")));
    applied.run.exits(0);
}
