//! The ledger: what is claimed, what a deleted rule takes with it, and what a restore gives back.

mod edges;
mod fixture;
mod later;
mod prune;
mod restore;
mod size;
mod state;
mod taken;

use serde_json::json;

use crate::support::{Home, STATE};

const LEDGER: &str = ".local/state/reconcile/ledger.json";
const AGENT: &str = ".pi/agent/agents/scout.md";
const SETTINGS: &str = ".pi/agent/settings.json";
const MCP: &str = ".pi/agent/mcp.json";
const SKILL: &str = ".pi/agent/skills/kit/SKILL.md";

const GREP: &str = "[agents.search]\ntools.add = ['grep']\n";
const NO_BASH: &str = "[agents.no-bash]\ntools.remove = ['bash']\n";
const NO_BLOCK: &str =
    "[blocks.old]\nin = ['agents']\nstart = '<!-- old -->'\nend = '<!-- /old -->'\nstate = 'absent'\n";
const NOTE: &str = "[blocks.note]\nin = ['instructions']\nstart = '<!-- note -->'\nend = '<!-- /note -->'\ncontent = 'Hi.'\n";
const SERVER: &str = "[mcp.docs]\ncommand = 'docs'\nenv.LEVEL = 'info'\n";
const DENY: &str = "[settings.deny]\nkey = ['permissions', 'deny']\nadd = ['ours']\n";
const KIT: &str = "[skills.kit]\nsource = '../../kit'\n";

fn agent(tools: &str) -> String {
    format!("---\nname: scout\ntools: {tools}\n---\nLook around.\n")
}

fn theme(value: &str) -> String {
    format!("[settings.theme]\nkey = ['theme']\nvalue = '{value}'\n")
}

fn home() -> Home {
    let home = Home::pi();
    home.write(AGENT, agent("read, bash"))
        .write(SETTINGS, r#"{"theme": "light"}"#)
        .write("kit/SKILL.md", "One.\n");
    home
}

/// Applies these rules, and checks that a second run finds nothing to write.
#[track_caller]
fn converge(home: &Home, rules: &[&str]) {
    home.policy(&rules.concat()).apply();
    let before = home.stamps();
    home.apply();
    assert_eq!(home.stamps(), before, "the second run wrote");
}

#[track_caller]
fn assert_nothing_is_claimed(home: &Home) {
    assert_eq!(home.json(LEDGER)["files"], json!({}));
}

/// The contents of all blobs.
fn blobs(home: &Home) -> Vec<Vec<u8>> {
    let entries = home.path(&format!("{STATE}/blobs")).read_dir().into_iter().flatten();
    entries.map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect()
}

#[test]
fn what_is_right_already_is_not_claimed() {
    let home = home();
    converge(&home, &[&theme("light"), "[agents.a]\ntools.add = ['read', 'grep']\n"]);
    converge(&home, &[]);
    assert_eq!([home.read(AGENT), home.read(SETTINGS)], [&agent("read, bash"), r#"{"theme": "light"}"#]);
}

#[test]
fn our_outdated_value_is_rewritten_and_the_first_prior_kept() {
    let home = home();
    converge(&home, &[&theme("dark")]);
    home.edit(SETTINGS, "{", r#"{"a": 1, "#);
    converge(&home, &[&theme("blue")]);
    assert_eq!(home.json(SETTINGS)["theme"], "blue");
    home.restore();
    assert_eq!(home.read(SETTINGS), r#"{"a": 1, "theme": "light"}"#);
}

#[test]
fn someone_elses_value_becomes_the_prior() {
    let home = home();
    converge(&home, &[&theme("dark")]);
    home.edit(SETTINGS, "dark", "mine").apply();
    assert_eq!(home.json(SETTINGS)["theme"], "dark");
    home.restore();
    assert_eq!(home.json(SETTINGS)["theme"], "mine");
}

#[test]
fn an_unwanted_value_of_ours_gives_way_to_the_prior() {
    let home = home();
    converge(&home, &[&theme("dark")]);
    converge(&home, &[]);
    assert_eq!(home.read(SETTINGS), r#"{"theme": "light"}"#);
    assert_nothing_is_claimed(&home);
}

#[test]
fn an_unwanted_value_that_differs_is_only_released() {
    let home = home();
    converge(&home, &[&theme("dark")]);
    converge(home.edit(SETTINGS, "dark", "mine"), &[]);
    assert_eq!(home.json(SETTINGS)["theme"], "mine");
    home.edit(SETTINGS, "mine", "dark").restore();
    assert_eq!(home.json(SETTINGS)["theme"], "dark");
}

#[test]
fn a_file_that_is_gone_is_only_released() {
    let home = home();
    converge(&home, &[&theme("dark"), GREP, NO_BASH]);
    std::fs::remove_dir_all(home.path(".pi/agent/agents")).unwrap();
    std::fs::remove_file(home.path(SETTINGS)).unwrap();
    let before = home.tree();
    converge(&home, &[]);
    home.restore();
    assert_eq!(home.tree(), before);
    assert_nothing_is_claimed(&home);
}

#[test]
fn keeping_what_exists_still_updates_our_own_value() {
    let home = home();
    let keep = |value| theme(value) + "existing = 'keep'\n";
    home.policy(&keep("dark")).apply().says("someone else set it");
    assert_eq!(home.json(SETTINGS)["theme"], "light");
    converge(home.write(SETTINGS, "{}"), &[&keep("dark")]);
    converge(&home, &[&keep("blue")]);
    assert_eq!(home.json(SETTINGS)["theme"], "blue");
}
