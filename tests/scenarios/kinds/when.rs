//! `when`, and an optional `extends`.

use super::{CLAUDE, claude, in_shop, refused, settle};
use crate::support::Home;

const RULE: &str = "[settings.a]\nkey = ['model']\nvalue = 'opus'\n";

#[test]
fn all_conditions_must_hold_and_a_list_takes_any() {
    let home = claude();
    home.folder("work").write(".config/reconcile/beside", "");
    for (when, holds) in [
        ("{ os = 'macos' }", true),
        ("{ os = ['linux', 'windows'] }", false),
        ("{ host = 'corp-*' }", true),
        ("{ host = ['home', 'CORP-7'] }", true),
        ("{ host = '*.example.com' }", true),
        ("{ host = 'corp' }", false),
        ("{ exists = ['~/play', '~/work'] }", true),
        ("{ exists = 'beside' }", true),
        ("{ os = 'macos', host = 'corp-*', exists = '~/play' }", false),
    ] {
        home.policy(&format!("{RULE}claude.when = {when}"));
        let run = home.run(&["--check", "--os", "macos", "--host", "Corp-7.example.com"]);
        assert_eq!(run.status, Some(holds.into()), "{when}:\n{run}");
    }
    let here = format!("{{ os = '{}', host = {:?} }}", std::env::consts::OS, hostname::get().unwrap());
    home.policy(&format!("{RULE}when = {here}")).run(&["--check"]).exits(1);
}

#[test]
fn a_rule_of_any_kind_counts_as_deleted_once_its_condition_fails() {
    let home = claude();
    home.write("work/skill/SKILL.md", "Work.").write("work/s.json", r#"{"verbose": true}"#);
    let rules = [
        RULE,
        "[settings.b]\nmerge = '~/work/s.json'\n",
        "[mcp.a]\ncommand = 'a'\n",
        "[hooks.a]\nevent = 'Stop'\ncommand = 'a'\n",
        "[skills.a]\nsource = '~/work/skill'\n",
        "[blocks.a]\nin = ['instructions']\nstart = '<a>'\nend = '</a>'\ncontent = 'x'\n",
        "[session]\n",
    ];
    settle(home.policy(&rules.map(|rule| format!("{rule}when.exists = '~/work'\n")).concat()));
    assert!(home.exists(".claude/skills/a/SKILL.md") && home.json(CLAUDE)["verbose"] == true);
    std::fs::remove_dir_all(home.path("work")).unwrap();
    settle(&home);
    assert_eq!(home.tree(), claude().tree());
}

#[test]
fn only_a_plan_or_a_check_stands_in_for_another_machine() {
    let home = claude();
    let stamps = home.policy(RULE).stamps();
    for other in [&["--apply"][..], &["--restore"], &["update"], &["hook", "claude", "start"]] {
        home.run(&[&["--os", "macos"], other].concat()).exits(2);
        home.run(&[&["--host", "a"], other].concat()).exits(2);
    }
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn mistakes_show_on_every_machine() {
    let home = claude();
    refused(&home, &format!("{RULE}when.os = 'darwin'"), 5).says("macos");
    refused(&home, &format!("{RULE}when.env = 'CI'"), 5).says("unknown key `env`");
    refused(&home, &format!("{RULE}when.host = []"), 5).says("empty list");
    refused(&home, &format!("{RULE}when.host = '!corp-*'"), 5).says("list the machines");
    refused(&home, &format!("{RULE}when.host = ['a', '$HOSTNAME']"), 5).says("without variables");
    for path in ["$HOME/work", "~/work/*", "%USERPROFILE%/work", "!~/work", "~me/work"] {
        refused(&home, &format!("{RULE}when.exists = '{path}'"), 5).says("takes a plain path");
    }
    refused(&home, "[agents.a]\nmodel = 'opus'", 3).says("`header.set.model`");
    refused(&home, &format!("{RULE}when.exists = ''"), 5).says("no path");
    refused(&home, "[hooks.a]\nevent = 'Stopp'\ncommand = 'a'\nwhen.exists = '~/no'", 3).says("Stop");
    home.write("team.toml", format!("version = 1\n{RULE}locked = true"));
    refused(&home, "extends = ['~/team.toml']\nsettings.a.when.exists = '~/no'", 3).says("locks");
}

#[test]
fn a_condition_that_comes_true_does_not_end_a_trust() {
    let home = claude();
    home.policy("").write("shop/skill/SKILL.md", "Work.");
    home.write(
        "shop/reconcile.toml",
        "version = 1\n[skills.a]\nsource = 'skill'\nwhen.exists = 'Cargo.toml'",
    );
    in_shop(&home, &["trust"]).exits(0);
    home.write("shop/Cargo.toml", "");
    in_shop(&home, &["--apply"]).exits(0);
    assert!(home.exists("shop/.claude/skills/a/SKILL.md"));
}

#[test]
fn a_check_passes_where_no_rule_expects_a_file() {
    let home = Home::pi();
    for rules in [
        "[hooks.a]\nevent = 'Stop'\ncommand = 'a'\noptional = true",
        "[mcp.a]\nstate = 'absent'",
        &format!("{RULE}when.exists = '~/no'"),
    ] {
        home.policy(rules).run(&["--check", "--strict"]).exits(0);
    }
    for rules in ["", "[agents.a]\ntools.add = ['read']\noptional = true"] {
        home.policy(rules).run(&["--check"]).exits(2).says("nothing was checked");
    }
}

#[test]
fn an_optional_policy_counts_where_it_exists() {
    let home = claude();
    settle(home.policy(&format!("extends = [{{ path = 'local.toml', optional = true }}]\n{RULE}")));
    settle(home.write(".config/reconcile/local.toml", "version = 1\nsettings.b.merge.verbose = true"));
    assert_eq!(home.json(CLAUDE)["verbose"], true);
    home.write(".config/reconcile/local.toml", "version = 1\nextends = ['gone.toml']").run(&[]).exits(2);
    refused(&home, "extends = [{ path = 'gone.toml' }]", 2).says("gone.toml");
    refused(&home, "extends = [{ git = '~/team', optional = true }]", 2).says("is for files");
}
