//! Files as users really have them: linked, locked, private, broken, and in unusual places.

#[cfg(unix)]
mod links;
mod locks;
mod places;
#[cfg(unix)]
mod relinked;
mod replaced;
mod skills;

use crate::support::{Home, STATE};

const AGENT: &str = ".pi/agent/agents/scout.md";
const SETTINGS: &str = ".pi/agent/settings.json";
const BEFORE: &str = "---\nname: scout\ntools: read\n---\nLook around.\n";
const AFTER: &str = "---\nname: scout\ntools: read, grep\n---\nLook around.\n";
const GREP: &str = "[agents.search]\ntools.add = ['grep']\n";
const THEME: &str = "[settings.theme]\nkey = ['theme']\nvalue = 'dark'\n";

/// One agent that lacks `grep`, and a policy that grants it.
fn home() -> Home {
    let home = Home::pi();
    home.write(AGENT, BEFORE).policy(GREP);
    home
}

fn sample_home() -> Home {
    let home = Home::new();
    home.copy("tests/sample-home");
    home
}

#[test]
fn plan_check_and_a_previewed_restore_write_nothing() {
    let home = sample_home();
    for drift in [1, 0] {
        let before = home.stamps();
        home.run(&[]).exits(0);
        home.run(&["--plan", "--policy", "builtin:codegraph"]).exits(0);
        home.run(&["--check"]).exits(drift);
        home.run(&["--restore", "--plan"]).exits(0);
        assert_eq!(home.stamps(), before);
        home.apply();
    }
}

#[test]
fn a_converged_apply_writes_nothing_state_included() {
    let home = sample_home();
    home.run(&["--apply", "--policy", "builtin:codegraph"]).exits(0);
    let before = home.stamps();
    home.apply().says("Nothing to change");
    home.run(&["--apply", "--policy", "builtin:codegraph"]).exits(0);
    assert_eq!(home.stamps(), before);
}

#[test]
fn a_home_that_is_right_already_gets_no_state_folder() {
    let home = home();
    let before = home.write(AGENT, AFTER).stamps();
    home.apply();
    home.restore().says("Nothing to restore");
    assert_eq!(home.stamps(), before);
}

#[test]
fn a_file_in_another_encoding_is_an_error_that_stops_no_other_file() {
    let utf16: Vec<u8> = format!("\u{feff}{BEFORE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in
        [(&b"---\ntools: read\n---\ncaf\xe9\n"[..], "line 4 is not valid UTF-8"), (&utf16, "UTF-16")]
    {
        let home = home();
        home.write(".pi/agent/agents/broken.md", bytes);
        home.run(&["--apply"]).exits(2).says("broken.md").says(cause);
        assert_eq!(std::fs::read(home.path(".pi/agent/agents/broken.md")).unwrap(), bytes);
        assert_eq!(home.read(AGENT), AFTER);
    }
}

#[test]
fn broken_json_or_a_folder_in_its_place_stops_no_other_file() {
    let home = home();
    home.policy(&format!("{GREP}{THEME}[mcp.docs]\ncommand = 'docs'\n"));
    home.write(SETTINGS, "{\"a\": 1,").folder(".pi/agent/mcp.json");
    home.run(&["--apply"]).exits(2).says("settings.json:1").says("mcp.json").says("not a regular file");
    assert_eq!(home.read(SETTINGS), "{\"a\": 1,");
    assert_eq!(home.read(AGENT), AFTER);
}

#[test]
fn sixteen_runs_at_once_give_the_result_of_one() {
    let (alone, crowd) = (sample_home(), sample_home());
    let original = crowd.tree();
    let backups = |home: &Home| {
        let folder = format!("{STATE}/backups{}", home.root);
        let files = walkdir::WalkDir::new(home.path(&folder)).sort_by_file_name().into_iter();
        files.filter_map(|entry| std::fs::read_to_string(entry.ok()?.path()).ok()).collect::<Vec<_>>()
    };
    let all_at_once = |mode| {
        std::thread::scope(|scope| (0..16).for_each(|_| drop(scope.spawn(|| crowd.run(&[mode]).exits(0)))))
    };
    alone.apply();
    all_at_once("--apply");
    assert_eq!(crowd.tree(), alone.tree());
    assert!(!backups(&alone).is_empty());
    assert_eq!(backups(&crowd), backups(&alone));
    all_at_once("--restore");
    assert_eq!(crowd.tree(), original);
}

#[test]
fn an_installers_new_text_is_edited_again_and_is_what_a_restore_leaves() {
    let home = home();
    home.apply();
    home.write(AGENT, "---\nname: scout\ntools:\n  - ls\n---\nVersion two.\n").apply();
    assert_eq!(home.read(AGENT), "---\nname: scout\ntools:\n  - ls\n  - grep\n---\nVersion two.\n");
    home.restore();
    assert_eq!(home.read(AGENT), "---\nname: scout\ntools:\n  - ls\n---\nVersion two.\n");
}

#[test]
fn a_harness_dropped_from_a_rule_is_pruned() {
    let home = home();
    home.policy(&format!("{GREP}harness = ['pi', 'claude']\n")).apply();
    assert_eq!(home.read(AGENT), AFTER);
    home.policy(&format!("{GREP}harness = ['claude']\n")).apply().says("no longer wanted");
    assert_eq!(home.read(AGENT), BEFORE);
}

#[cfg(unix)]
#[test]
fn odd_characters_in_paths_and_values_stay_text() {
    use serde_json::json;

    const ODD: &str = "a b 'c' \"d\" $e %f% &g ^h \\i\nj é";
    let home = Home::named(ODD);
    let agent = format!(".pi/agent/agents/{ODD}.md");
    let quoted = json!(ODD);
    home.write(&agent, BEFORE).write(SETTINGS, "{}").policy(&format!(
        "{GREP}[settings.odd]\nkey = [{quoted}]\nvalue = {quoted}\n[mcp.odd]\ncommand = {quoted}\nargs = [{quoted}]\n"
    ));
    let before = home.tree();
    let report = home.run(&["--apply", "--format", "json"]).exits(0).json();
    assert_eq!(report["changes"][0]["path"], home.path(&agent).as_str());
    assert_eq!(home.read(&agent), AFTER);
    assert_eq!(home.json(SETTINGS), json!({ ODD: ODD }));
    assert_eq!(home.json(".pi/agent/mcp.json")["mcpServers"]["odd"], json!({"command": ODD, "args": [ODD]}));
    home.restore();
    assert_eq!(home.tree(), before);
}
