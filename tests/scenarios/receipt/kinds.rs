//! Delivered files and headers, changed in a clone that did not write them.

use super::*;

#[test]
fn delivered_files_are_renewed_and_pruned() {
    const SOURCE: &str = ".config/reconcile/commands/ship.md";
    let first = checkout(
        "[files.commands]\nsource = 'commands'\nclaude.to = 'commands'\nexisting = 'keep'\n\
         [agents.model]\nheader.set.model = 'opus'\n",
    );
    let agent = "---\nname: scout\ndescription: Looks.\n---\nLook.\n";
    first.write(".claude/agents/scout.md", agent).write(SOURCE, "Ship.\n").apply();
    let home = clone_of(first.commit(""), "");
    home.write(SOURCE, "Test, then ship.\n").apply();
    assert_eq!(home.read(".claude/commands/ship.md"), "Test, then ship.\n");
    let next = clone_of(home.policy(BASE).commit(""), "");
    check(&next).exits(1);
    next.apply();
    assert_eq!(
        (next.exists(".claude/commands"), next.read(".claude/agents/scout.md")),
        (false, agent.to_owned())
    );
}
