//! The record of runs, and the commands that read it, take a run back or keep a change.

mod holds;
mod keep;
mod record;
mod swapped;
mod undo;

use serde_json::{Value, json};

use crate::hooks::hook;
use crate::support::{Home, POLICY, Run, STATE};

const SETTINGS: &str = ".claude/settings.json";
const SCOUT: &str = ".claude/agents/scout.md";
const JUDGE: &str = ".claude/agents/judge.md";
const HISTORY: &str = ".local/state/reconcile/history";

const MODEL: &str = "[settings.model]\nkey = ['model']\nvalue = 'opus'\n";
const DENY: &str = "[settings.deny]\nkey = ['permissions', 'deny']\nadd = ['Read(.env)', 'WebFetch']\n";
const NO_BASH: &str = "[agents.no-bash]\ntools.remove = ['Bash', 'Write']\n";
const DOCS: &str = "[mcp.docs]\ncommand = 'docs'\nargs = ['serve']\nenv.LEVEL = 'info'\n";
const SESSION: &str = "[session]\n";

fn agent(name: &str, tools: &str) -> String {
    format!("---\nname: {name}\ndescription: Helps.\ntools: {tools}\n---\nHelp.\n")
}

fn home() -> Home {
    let home = Home::volatile();
    home.write(SETTINGS, "{\n  \"model\": \"sonnet\",\n  \"theme\": \"light\"\n}\n");
    home.write(SCOUT, agent("scout", "Read, Bash, Write")).write(JUDGE, agent("judge", "Read, Bash"));
    home
}

fn applied(rules: &[&str]) -> Home {
    let home = home();
    home.policy(&rules.concat()).apply();
    home
}

fn start(home: &Home) -> Run {
    hook(home, "claude", "start", json!({"source": "startup"}))
}

#[track_caller]
fn runs(home: &Home) -> Vec<Value> {
    home.run(&["log", "--patch", "--format", "json"]).exits(0).json()["runs"].as_array().unwrap().clone()
}

#[track_caller]
fn undo(home: &Home) -> Run {
    home.run(&["undo"]).exits(0)
}

fn model(home: &Home) -> Value {
    home.json(SETTINGS)["model"].clone()
}
