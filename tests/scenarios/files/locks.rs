//! The locks of Pi and gentle-pi.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use super::{AFTER, AGENT, BEFORE, GREP, SETTINGS, THEME, home};
use crate::support::{Home, STATE};

const MCP: &str = ".pi/agent/mcp.json";
const SERVER: &str = "[mcp.docs]\ncommand = 'docs'\n";
const SETTINGS_LOCK: &str = ".pi/agent/settings.json.lock";
const MCP_LOCK: &str = ".pi/agent/.mcp.json.lock";
const ASSETS_LOCK: &str = ".pi/agent/gentle-ai/managed-assets.lock";

fn hold(home: &Home, lock: &str) {
    match lock {
        SETTINGS_LOCK => home.folder(lock),
        MCP_LOCK => home.write(lock, format!("{}:theirs", std::process::id())),
        _ => {
            home.write(".pi/agent/gentle-ai/managed-assets.json", r#"{"schemaVersion":1,"assets":{}}"#).write(
                lock,
                json!({"schemaVersion": 1, "token": "theirs", "pid": std::process::id()}).to_string(),
            )
        }
    };
}

#[cfg(unix)]
fn age(home: &Home, lock: &str) {
    let earlier = std::time::SystemTime::now() - Duration::from_secs(60);
    fs::File::open(home.path(lock)).unwrap().set_modified(earlier).unwrap();
}

/// Applies while the lock's holder replaces the file, and returns what becomes of it.
fn apply_while_held(rules: &str, lock: &str, path: &str, [old, new]: [&str; 2]) -> Home {
    let home = Home::pi();
    hold(home.write(path, old).policy(rules), lock);
    let mut run = home.command(&["--apply"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The claim is the last thing written before the lock is needed.
    while !home.exists(&format!("{STATE}/ledger.json")) && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(Duration::from_millis(100));
    let meanwhile = home.read(path);
    home.write(path, new);
    let released = fs::remove_dir(home.path(lock)).or_else(|_| fs::remove_file(home.path(lock)));
    home.outcome(run.wait_with_output().unwrap()).exits(0);
    assert_eq!(meanwhile, old);
    assert!(released.is_ok() && !home.exists(lock));
    home
}

#[test]
fn pis_lock_on_its_settings_is_waited_for_and_its_write_kept() {
    let home = apply_while_held(THEME, SETTINGS_LOCK, SETTINGS, ["{}", r#"{"model": "m"}"#]);
    assert_eq!(home.json(SETTINGS), json!({"model": "m", "theme": "dark"}));
    home.restore();
    assert_eq!(home.read(SETTINGS), r#"{"model": "m"}"#);
}

#[test]
fn gentle_shells_lock_on_the_servers_is_waited_for_and_its_write_kept() {
    let home = apply_while_held(SERVER, MCP_LOCK, MCP, ["{}", r#"{"mcpServers": {"a": {"command": "a"}}}"#]);
    assert_eq!(home.json(MCP), json!({"mcpServers": {"a": {"command": "a"}, "docs": {"command": "docs"}}}));
}

#[test]
fn gentle_pis_lock_on_its_agents_is_waited_for_and_its_write_kept() {
    let home = apply_while_held(GREP, ASSETS_LOCK, AGENT, [BEFORE, &format!("{BEFORE}More.\n")]);
    assert_eq!(home.read(AGENT), format!("{AFTER}More.\n"));
}

#[cfg(unix)]
#[test]
fn stale_locks_are_taken_over_and_released() {
    let home = Home::pi();
    for lock in [SETTINGS_LOCK, MCP_LOCK] {
        hold(&home, lock);
        age(&home, lock);
    }
    home.policy(&format!("{THEME}{SERVER}")).apply().says("2 files changed");
    assert!(!home.exists(SETTINGS_LOCK) && !home.exists(MCP_LOCK));
}

#[test]
fn gentle_pis_lock_never_goes_stale_and_stops_only_the_agents() {
    let home = home();
    home.write(".pi/agent/agents/second.md", BEFORE).policy(&format!("{GREP}{THEME}"));
    hold(&home, ASSETS_LOCK);
    #[cfg(unix)]
    age(&home, ASSETS_LOCK);
    let mut expected = home.tree();
    home.run(&["--apply"]).exits(2).says("managed-assets.lock").says("another program holds this lock");
    assert_eq!(home.json(SETTINGS), json!({"theme": "dark"}));
    expected.insert(SETTINGS.into(), home.read(SETTINGS));
    assert_eq!(home.tree(), expected);
}

#[test]
fn a_converged_apply_needs_no_lock() {
    let home = home();
    home.policy(&format!("{GREP}{THEME}{SERVER}")).apply();
    [SETTINGS_LOCK, MCP_LOCK, ASSETS_LOCK].into_iter().for_each(|lock| hold(&home, lock));
    let ours = fs::File::options().write(true).open(home.path(&format!("{STATE}/lock"))).unwrap();
    let before = home.stamps();
    ours.lock().unwrap();
    home.apply();
    ours.unlock().unwrap();
    assert_eq!(home.stamps(), before);
}
