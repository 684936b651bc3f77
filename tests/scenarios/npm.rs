//! The npm package: what installing it in a harness consents to, and the link that hooks follow.

use serde_json::json;

use crate::hooks::hook;
use crate::support::{EXPLORE, Home, Run};

const PI_SETTINGS: &str = ".pi/agent/settings.json";
const PI_HOOK: &str = ".pi/agent/extensions/reconcile.js";
const PI_AGENT: &str = ".pi/agent/agents/gentle-ai-explore.md";
const DRIFTED: &str = "---\nname: gentle-ai-explore\ntools: read\n---\nExplore.\n";
const WITH_PACKAGE: &str = r#"{"packages": ["npm:agent-reconcile@0.1.0"]}"#;

/// No policy, three harnesses, and the package in Pi.
fn home() -> Home {
    let home = Home::new();
    home.write(PI_SETTINGS, WITH_PACKAGE).write(PI_AGENT, DRIFTED).write(".claude/settings.json", "{}");
    home.write(".dsh/profiles/main/package.json", "{}").write(".dsh/profiles/main/cordis.patch.yml", "[]\n");
    home
}

fn start(home: &Home, harness: &str, package: bool) -> Run {
    hook(home, harness, "start", json!({"source": "startup", "package": package}))
}

fn outside_pi(home: &Home) -> Vec<(String, String)> {
    home.tree().into_iter().filter(|(path, _)| !path.starts_with(".pi")).collect()
}

#[test]
fn the_package_applies_the_default_policy_to_its_own_harness_and_then_writes_nothing() {
    let home = home();
    let others = outside_pi(&home);
    start(&home, "pi", true).says("repaired");
    assert!(home.read(PI_AGENT).contains(EXPLORE) && !home.exists(PI_HOOK));
    assert_eq!(outside_pi(&home), others);

    let stamps = home.stamps();
    start(&home, "pi", true).never_says("repaired");
    home.run(&["--check", "--harness", "pi"]).exits(0);
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn the_package_is_no_consent_to_hooks_that_arrive_with_dotfiles() {
    let home = home();
    home.write(".claude/settings.json", include_str!("released/settings.json"));
    start(&home, "pi", true).says("repaired");
    let stamps = home.stamps();
    start(&home, "claude", false).says("no policy has been applied");
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn no_other_hook_carries_on_for_a_package_that_was_removed() {
    let home = home();
    start(&home, "pi", true).says("repaired");
    home.run(&["--apply", "--harness", "claude"]).exits(0);
    start(home.write(PI_SETTINGS, "{}").write(PI_AGENT, DRIFTED), "claude", false);
    assert!(home.read(PI_AGENT) == DRIFTED && !home.exists(PI_HOOK));

    home.apply();
    start(home.write(PI_AGENT, DRIFTED), "claude", false).says("repaired");
}

#[test]
fn a_package_that_only_a_project_lists_does_no_more_than_the_users_hook() {
    let home = home();
    home.write(PI_SETTINGS, "{}").write("clone/.pi/settings.json", WITH_PACKAGE);
    let (stamps, input) =
        (home.stamps(), json!({"package": true, "trusted": true, "cwd": home.path("clone")}));
    hook(&home, "pi", "start", &input).says("is not among your own packages in Pi");
    assert_eq!(home.stamps(), stamps);

    home.apply();
    hook(home.write(PI_AGENT, DRIFTED), "pi", "start", &input).says("repaired");
}

#[test]
fn after_a_restore_the_package_says_why_it_rests() {
    let home = home();
    start(&home, "pi", true);
    home.restore();
    start(&home, "pi", true).says("Pi was restored").says("--apply --harness pi");
    assert_eq!(home.read(PI_AGENT), DRIFTED);
}

#[test]
fn only_a_typed_apply_adds_hooks_to_the_profiles_that_lack_the_package() {
    let home = home();
    let has_hook = |profile: &str| home.exists(&format!(".dsh/profiles/{profile}/reconcile-hook.mjs"));
    home.write(".dsh/profiles/web/package.json", r#"{"dsh": {"profile": {"bundles": ["agent-reconcile"]}}}"#);
    home.folder(".dsh/profiles/web/node_modules/agent-reconcile");
    start(&home, "dsh", true).says("repaired");
    assert!(home.read(".dsh/profiles/main/cordis.patch.yml").contains("codegraph"));
    assert_eq!(["main", "web"].map(has_hook), [false, false]);
    home.apply();
    start(&home, "dsh", true).never_says("repaired");
    assert_eq!(["main", "web"].map(has_hook), [true, false]);
}

#[test]
fn the_package_also_repairs_what_the_user_has_applied_to() {
    let home = home();
    home.apply();
    start(home.write(".claude/settings.json", "{}"), "pi", true).says("repaired ~/.claude/settings.json");
}

#[test]
fn a_package_that_is_listed_but_gone_is_named_and_counts_as_no_hook() {
    let home = home();
    home.write(PI_SETTINGS, r#"{"packages": ["../../gone/agent-reconcile"]}"#);
    home.run(&["--check", "--harness", "pi"]).exits(1);
    home.apply().says("gone/agent-reconcile is listed, but its folder is gone");
    assert!(home.exists(PI_HOOK));

    home.write(
        ".dsh/profiles/main/package.json",
        r#"{"dsh": {"profile": {"bundles": ["agent-reconcile"]}}}"#,
    );
    for command in ["--check", "doctor"] {
        home.run(&[command])
            .exits(1)
            .says("DSH does not start")
            .says("--profile main remove agent-reconcile");
    }
    // A checkout holds no packages.
    home.run(&["--check", "--home", "."]).exits(0);
}

#[test]
fn a_restore_names_the_package_and_the_hooks_that_came_with_copied_files() {
    let home = home();
    home.apply();
    home.run(&["--restore", "--rule", "session"])
        .exits(0)
        .says("stays installed in Pi, and goes on repairing");
    home.restore().says("stays installed in Pi").never_says("a hook of reconcile stays");

    let folders = [".codex", ".gemini", ".config/opencode"];
    let home = folders.iter().fold(&home, |home, folder| home.folder(folder)).write(PI_SETTINGS, "{}");
    home.policy("harnesses = ['pi', 'dsh', 'claude', 'codex', 'gemini', 'opencode']\n[session]").apply();
    std::fs::remove_dir_all(home.path(crate::support::STATE)).unwrap();
    let codes = home.run(&["--restore", "--format", "json"]).exits(0).codes();
    // Claude Code has two files.
    assert_eq!(codes, ["hooks-left"; 7]);
}

#[test]
fn the_manifest_has_the_version_of_the_crate_and_no_script() {
    let manifest: serde_json::Value = serde_json::from_str(include_str!("../../npm/package.json")).unwrap();
    let platforms = manifest["optionalDependencies"].as_object().unwrap().values();
    assert!(platforms.chain([&manifest["version"]]).all(|version| version == env!("CARGO_PKG_VERSION")));
    assert!(manifest["scripts"].is_null() && manifest["dependencies"].is_null());
}

#[cfg(unix)]
mod link {
    use std::fs;

    use super::*;
    use crate::hooks::feed;
    use crate::support::BINARY;

    const LINK: &str = ".local/state/reconcile/bin";

    /// Puts the binary where npm would, and returns its path.
    fn install(home: &Home, root: &str) -> String {
        let folder = format!("{root}/node_modules/agent-reconcile-linux-x64/bin");
        let binary = home.folder(&folder).path(&folder).join("reconcile");
        // Another process copies it: a file that a thread of ours holds open for writing cannot be run.
        assert!(std::process::Command::new("cp").args([BINARY, binary.as_str()]).status().unwrap().success());
        binary.into_string()
    }

    fn linked(home: &Home) -> Option<String> {
        Some(home.path(LINK).read_link_utf8().ok()?.join("reconcile").into_string())
    }

    #[test]
    fn it_follows_the_last_typed_apply_and_a_hook_only_replaces_a_dead_one() {
        let home = Home::pi();
        home.policy("[session]");
        let [old, new] = ["old", "new/.pi/npm"].map(|root| install(&home, root));
        let run = |binary: &str, arguments: &[&str]| feed(&home, home.program(binary).args(arguments), "{}");
        run(&old, &["--apply", "--home", "."]);
        run(&old, &["--apply", "--project", "old"]);
        run(&new, &["--apply", "--project", "new"]);
        assert_eq!(linked(&home), None);

        run(&old, &["--apply"]).never_says("not on PATH");
        let modified = || home.path(LINK).symlink_metadata().unwrap().modified().unwrap();
        let before = modified();
        run(&old, &["--apply"]);
        run(&new, &["hook", "pi", "start"]);
        assert_eq!((linked(&home), modified()), (Some(old), before));

        fs::remove_dir_all(home.path("old")).unwrap();
        run(&new, &["hook", "pi", "start"]);
        assert_eq!(linked(&home).as_ref(), Some(&new));
        home.apply();
        assert!(!home.exists(LINK));

        home.write(&format!("{LINK}/mine"), "Mine.");
        run(&new, &["--apply"]).says("cannot renew the link");
        assert_eq!(home.read(&format!("{LINK}/mine")), "Mine.");
    }
}
