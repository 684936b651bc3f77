//! The guides once more, with the steps that need chezmoi, stow, CodeGraph or a harness.

use serde_json::json;

use crate::drivers::{Supervise, command};
use crate::support::Home;
use crate::support::guide::{self, Reader, Suite};

const MIGRATION: &str = "migrate.md";

fn reader() -> Reader {
    Reader::new(Suite {
        takes_real_steps: true,
        shell: |home| command(home, "bash"),
        run: |_, command| command.run(),
    })
}

#[test]
#[ignore = "needs chezmoi, stow, CodeGraph and Claude Code: tests/real/run.sh"]
fn every_guide_works_with_the_real_programs() {
    for name in guide::names().iter().filter(|name| *name != MIGRATION && guide::has_real_steps(name)) {
        reader().follow(name);
    }
}

/// Empty packages under the names of those that reconcile replaces, where each harness installs them.
fn install_stand_ins(home: &Home) {
    let install = |folder: &str, name: &str| {
        let manifest = json!({"name": name, "version": "1.0.0", "dsh": {"bundle": {"patch": "./rows.yml"}}});
        home.write(&format!("{folder}/node_modules/{name}/package.json"), manifest.to_string());
        home.write(&format!("{folder}/node_modules/{name}/rows.yml"), "[]\n");
    };
    let for_pi = ["@zhalker/gentle-shell-codegraph-subagents", "geto-subagents"];
    for name in for_pi {
        install(".pi/agent/npm", name);
    }
    let packages = for_pi.map(|name| format!("npm:{name}"));
    home.write(".pi/agent/settings.json", json!({"packages": packages}).to_string());

    let bundle = "@banbolee/dsh-codegraph-mcp";
    install("stand-in", bundle);
    let folder = home.path("stand-in/node_modules").join(bundle);
    command(home, "dsh").args(["plugin", "--profile", "web", "add", "-w", folder.as_str()]).run().exits(0);
    assert!(home.read(".dsh/profiles/web/package.json").contains(bundle));
}

#[test]
#[ignore = "needs Pi and DSH: tests/real/run.sh"]
fn the_migration_removes_the_old_packages_and_serves_both_harnesses() {
    let mut reader = reader();
    install_stand_ins(reader.home());
    reader.follow(MIGRATION);
    let home = reader.home();
    assert!(!home.read(".pi/agent/settings.json").contains("subagents"));
    assert!(!home.read(".dsh/profiles/web/package.json").contains("codegraph"));
    assert!(home.read(".dsh/profiles/web/cordis.patch.yml").contains("serverName: codegraph"));
}
