//! `reconcile init`: where the policy goes, and what it starts as.

mod from_live;
mod property;

use serde_json::json;

use crate::support::{Home, POLICY};

const SCHEMA: &str = ".config/reconcile/reconcile.schema.json";

/// The policy in force changes nothing, meets every rule, and each of its rules matches.
#[track_caller]
fn assert_idle(home: &Home) {
    let run = home.run(&["--format", "json"]).exits(0);
    let report = run.json();
    let is_met =
        |finding: &serde_json::Value| finding["level"] != "unmet" && finding["code"] != "rule-unmatched";
    let is_idle = report["changes"] == json!([]) && report["findings"].as_array().unwrap().iter().all(is_met);
    assert!(is_idle, "{run}\n{}", home.read(POLICY));
}

#[test]
fn the_first_policy_plans_what_the_default_did_and_its_schema_line_resolves() {
    let home = Home::new();
    let before = home.copy("tests/sample-home").run(&["--format", "json"]).json();
    home.run(&["init"]).exits(0).says("Wrote ~/.config/reconcile/policy.toml").never_says("later runs");
    assert_eq!(home.run(&["--format", "json"]).exits(0).json()["changes"], before["changes"]);
    let policy = home.read(POLICY);
    let schema = policy.lines().next().unwrap().strip_prefix("#:schema ").unwrap();
    assert_eq!(home.read(&format!(".config/reconcile/{schema}")), home.run(&["schema"]).stdout);
    assert!(policy.contains("for Pi.") && !policy.contains("laude") && !policy.contains("dsh"), "{policy}");
}

#[test]
fn the_commented_rules_work_in_every_harness() {
    let home = crate::dsh::home("[]\n");
    home.folder(".pi/agent").folder(".claude").run(&["init"]).exits(0);
    let policy = home.read(POLICY);
    let is_rule = |line: &&str| line.starts_with('[') || line.contains(" = ");
    let lines: Vec<_> =
        policy.lines().map(|line| line.strip_prefix("# ").filter(is_rule).unwrap_or(line)).collect();
    home.write(POLICY, lines.join("\n")).apply();
    for file in [".pi/agent/mcp.json", ".claude.json", crate::dsh::PATCH] {
        assert!(home.read(file).contains("TRACKER_TOKEN"), "{file}");
    }
    assert!(home.read(".claude/settings.json").contains("Read(.env)"));
}

#[test]
fn no_file_is_overwritten() {
    let home = Home::pi();
    home.write(SCHEMA, "mine").run(&["init"]).exits(0).says("not the schema of this release");
    assert_eq!(home.read(SCHEMA), "mine");
    let stamps = home.stamps();
    home.run(&["init"]).exits(2).says("overwrites none");
    home.run(&["init", "--from-live"]).exits(2).says("overwrites none");
    home.run(&["init", "--policy", "builtin:codegraph"]).exits(2).says("give --policy a path");
    let printed = home.run(&["init", "--stdout"]).exits(0).never_says("#:schema").stdout;
    assert!(home.read(POLICY).ends_with(&printed));
    assert_eq!(home.stamps(), stamps);
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("nowhere", home.path("link.toml")).unwrap();
        home.run(&["init", "--policy", "link.toml"]).exits(2).says("overwrites none");
    }
}

#[test]
fn a_policy_that_later_runs_would_not_choose_is_said_to_be_one() {
    let home = Home::pi();
    home.run(&["init", "--policy", "team/base.toml"]).exits(0).says("still use builtin:codegraph");
    assert!(home.exists("team/reconcile.schema.json"));
    home.run(&["--apply", "--policy", "team/base.toml"]).exits(0);
    home.run(&["init"])
        .exits(0)
        .says("warning: later runs still use ~/team/base.toml (last applied with --policy)");
    let mut command = home.command(&["init", "--policy", "other.toml"]);
    home.finish(command.env("RECONCILE_POLICY", "team/base.toml")).exits(0).says("unset RECONCILE_POLICY");
}

#[test]
fn without_a_harness_there_is_a_start_but_nothing_to_describe() {
    let home = Home::new();
    assert_eq!(home.run(&["init", "--from-live", "--format", "json"]).exits(2).codes(), ["no-harness"]);
    assert!(!home.exists(".config"));
    let run = home.run(&["init", "--format", "json"]).exits(0);
    assert_eq!(run.codes(), ["no-harness"]);
    assert_eq!(run.json()["path"], format!("$HOME/{POLICY}"));
}
