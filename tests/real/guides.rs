//! The guides once more, with the steps that need chezmoi, stow, CodeGraph or a harness.

use serde_json::json;

use crate::drivers::{Supervise, command};
use crate::npm::PACKED;
use crate::support::guide::{self, Reader, Suite};
use crate::support::{Home, STATE};

// These two need something installed before they start.
const MIGRATION: &str = "migrate.md";
const UPGRADE: &str = "upgrade.md";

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
    for name in guide::names().iter().filter(|name| guide::has_real_steps(name)) {
        if name != MIGRATION && name != UPGRADE {
            reader().follow(name);
        }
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

#[test]
#[ignore = "needs npm: tests/real/run.sh"]
fn the_npm_package_is_upgraded_and_uninstalled_without_a_trace() {
    let mut reader = reader();
    let home = reader.home();
    // The command then lands in ~/bin, ahead of the built one on PATH.
    home.write(".npmrc", format!("prefix={}\nupdate-notifier=false\n", home.root)).folder("Downloads");
    for tarball in PACKED.read_dir_utf8().unwrap().map(Result::unwrap) {
        std::fs::copy(tarball.path(), home.path("Downloads").join(tarball.file_name())).unwrap();
    }
    command(home, "sh").args(["-c", "npm install --global --offline ./Downloads/*.tgz"]).run().exits(0);
    assert!(home.exists("bin/reconcile"));

    reader.follow(UPGRADE);
    for path in ["bin/reconcile", STATE, ".claude/CLAUDE.md", ".pi/agent/extensions"] {
        assert!(!reader.home().exists(path), "{path} is left");
    }
    assert!(!reader.home().read(".claude/settings.json").contains("reconcile"));
}
