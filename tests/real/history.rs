//! A hand edit's way through a revert, `undo` and `keep`, with Claude Code running the hook.

use serde_json::json;

use crate::drivers::{Model, Project, Supervise, claude};
use crate::support::{BINARY, Home};

const SETTINGS: &str = ".claude/settings.json";

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn a_reverted_hand_edit_is_undone_survives_a_start_and_is_kept() {
    let home = Home::new();
    let project = Project::new(&home);
    let deny = "[settings.no-web]\nkey = ['permissions', 'deny']\nadd = ['Write', 'NotebookEdit']";
    home.folder(".claude").policy(&format!("{deny}\n[session]\ncommand = {}", json!(BINARY)));
    project.apply(&[]);
    let start = || {
        let model = Model::agreeable();
        claude::headless(&project, &model, &[], "Hello.").run().exits(0);
        model.first().offers("Write")
    };
    let by_hand = home.edit(SETTINGS, "Write", "WebSearch").read(SETTINGS);

    start();
    assert!(home.read(SETTINGS).contains("Write") && !start());
    project.reconcile(&["log", "--last", "1"]).exits(0).says("(hook claude)").says("Write");

    project.reconcile(&["undo"]).exits(0);
    assert!(start() && start());
    assert_eq!(home.read(SETTINGS), by_hand);
    project.reconcile(&["--check"]).exits(1);

    project.reconcile(&["keep", home.path(SETTINGS).as_str()]).exits(0);
    project.reconcile(&["--check", "--strict"]).exits(0);
    project.apply(&[]);
    assert!(start());
    assert_eq!(home.read(SETTINGS), by_hand);
}
