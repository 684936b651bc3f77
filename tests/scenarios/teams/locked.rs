//! `locked = true`.

use super::*;

const BASE: &str = "version = 1
agents.r = { locked = true, tools.remove = ['a'] }
blocks.r = { locked = true, in = ['agents'], start = '<a>', end = '</a>', state = 'absent' }
lines.r = { locked = true, starts_with = 'a', state = 'absent' }
mcp.r = { locked = true, command = 'a', args = ['b'] }
roles.r = { locked = true, prompt = 'x' }
settings.r = { locked = true, key = ['a'], value = 1 }
skills.r = { locked = true, source = 'tips' }
index = { locked = true, warm = false }
session = { locked = true }
";

fn layered(rules: &str) -> Home {
    let home = Home::pi();
    home.write("team/base.toml", BASE);
    home.write("team/tips/SKILL.md", "Tips.").write(".config/reconcile/tips/SKILL.md", "Mine.");
    home.policy(&format!("extends = ['~/team/base.toml']\n{rules}"));
    home
}

#[test]
fn any_change_to_a_locked_rule_is_an_error_that_shows_both_files() {
    let rules =
        ["agents.r", "blocks.r", "lines.r", "mcp.r", "roles.r", "settings.r", "skills.r", "index", "session"];
    let changes = ["enabled = false", "locked = false", "pi.enabled = false", "harness = ['dsh']"];
    let general = rules.iter().flat_map(|rule| changes.map(|change| format!("{rule}.{change}")));
    let own = ["mcp.r.args = []", "mcp.r.env.A = 'b'", "settings.r.add = [1]", "skills.r.source = 'tips'"];
    for change in general.chain(own.map(str::to_owned)) {
        refused(&layered(&change), &["--apply"], "rule-locked")
            .says("~/.config/reconcile/policy.toml:3:")
            .says("which ~/team/base.toml locks")
            .says("locked here");
    }
}

#[test]
fn saying_the_same_again_is_no_change() {
    let same = "mcp.r = { locked = true, enabled = true, args = ['b'] }\nindex.warm = false\n[agents.r]\n";
    layered(same).run(&["--plan"]).exits(0);
    let home = layered("");
    home.write("team/again.toml", BASE);
    home.policy("extends = ['~/team/base.toml', '~/team/again.toml']").run(&["--plan"]).exits(0);
}

#[test]
fn a_layer_may_change_and_lock_what_it_inherits() {
    let home = joined("extends = ['builtin:codegraph']\nmcp.codegraph = { locked = true, allow = false }");
    update(&home);
    home.write(POLICY, home.read(POLICY) + "mcp.codegraph.allow = true");
    refused(&home, &["--plan"], "rule-locked")
        .says("changes `allow` of mcp.codegraph, which policy.toml (~/team at");
}

#[test]
fn a_lock_that_holds_nothing_is_reported() {
    layered("mcp.typo.locked = true").run(&["--plan"]).exits(0).says("no layer declares the rule mcp.typo");
    refused(&layered("mcp.b = { command = 'b', pi.locked = true }"), &["--plan"], "policy")
        .says("move it up");
}

#[test]
fn a_project_does_not_replace_a_locked_index() {
    let home = layered("");
    home.folder("shop/.pi").write("shop/reconcile.toml", "version = 1\nindex.warm = true");
    home.run(&["trust", "--project", "shop"]).exits(0);
    home.run(&["--project", "shop"])
        .exits(0)
        .says("[index] is not used, because ~/team/base.toml locks yours");
}

#[test]
fn a_contradiction_does_not_advise_turning_the_locked_rule_off() {
    let run = layered("settings.mine = { key = ['a'], value = 2 }").run(&["--plan"]);
    run.exits(2).says("settings.r is locked, so narrow settings.mine");
}
