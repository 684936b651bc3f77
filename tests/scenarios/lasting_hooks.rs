//! Hooks that outlast a replaced file, an upgrade of reconcile, or a change in a harness.

use serde_json::json;

use crate::hooks::hook;
use crate::support::{Home, STATE};

const SETTINGS: &str = ".claude/settings.json";
const PLUGIN: &str = ".claude/skills/reconcile-session/.claude-plugin/plugin.json";
const PI_SCRIPT: &str = ".pi/agent/extensions/reconcile.js";
const DSH_SCRIPT: &str = ".dsh/profiles/main/reconcile-hook.mjs";
const AGENT: &str = ".claude/agents/scout.md";
const DRIFTED: &str = "---\nname: scout\ndescription: Scouts.\ntools: Read, Bash\n---\nScout.\n";
const NO_BASH: &str = "[session]\n[agents.a]\nharness = ['claude']\ntools.remove = ['Bash']\n";

/// The files of release 448d3b5 under `[session]` and `[index]`, as they arrive with dotfiles.
fn released_home() -> Home {
    let home = Home::new();
    home.policy("[session]\n[index]\n").write(".dsh/profiles/main/package.json", "{}");
    home.write(".dsh/profiles/main/cordis.patch.yml", include_str!("released/cordis.patch.yml"));
    home.write(DSH_SCRIPT, include_str!("released/dsh.txt"));
    home.write(PI_SCRIPT, include_str!("released/pi.txt"));
    home.write(SETTINGS, include_str!("released/settings.json"));
    home
}

fn check(home: &Home, status: i32) -> Vec<String> {
    let arguments = ["--check", "--strict", "--format=json", "--home", home.root.as_str()];
    let mut codes = home.run(&arguments).exits(status).codes();
    codes.retain(|code| code != "hook-unreachable");
    codes
}

fn standby(home: &Home) -> String {
    hook(home, "claude", "standby", json!({"source": "startup"})).stdout
}

#[test]
fn the_hooks_of_the_last_release_are_a_note_until_the_next_apply() {
    let home = released_home();
    assert_eq!(check(&home, 0), ["glue-outdated"; 4]);
    home.apply();
    assert_eq!(check(&home, 0), [""; 0]);
    assert!(home.exists(PLUGIN) && home.read(DSH_SCRIPT).contains("snapshotEvents"));
    assert_eq!(home.json(SETTINGS)["hooks"]["SessionStart"][1]["matcher"], "compact");

    // The ledger now has claims, and a checkout brings the old files back.
    home.write(PI_SCRIPT, include_str!("released/pi.txt"));
    home.write(SETTINGS, include_str!("released/settings.json"));
    std::fs::remove_dir_all(home.path(".claude/skills")).unwrap();
    assert_eq!(check(&home, 0), ["glue-outdated"; 3]);
}

#[test]
fn an_old_script_is_known_whatever_program_the_policy_names() {
    let home = released_home();
    home.policy("[session]\nharness = ['pi']\ncommand = '~/bin/r'");
    check(&home, 1);
    home.edit(PI_SCRIPT, r#"COMMAND = "reconcile""#, r#"COMMAND = "~/bin/r""#);
    assert_eq!(check(&home, 0), ["glue-outdated"]);
}

#[test]
fn an_old_command_is_replaced_unless_the_user_has_tuned_its_entry() {
    let home = released_home();
    home.edit(SETTINGS, r#""timeout": 15"#, r#""timeout": 40"#).apply();
    home.apply().says("Nothing to change").never_says("--restore");
    let settings = home.read(SETTINGS);
    assert_eq!(settings.matches("\"reconcile hook claude").count(), 1, "{settings}");
    assert_eq!(
        ["start", "task"].map(|name| settings.matches(&format!("hook claude {name}")).count()),
        [1, 1]
    );
    assert_eq!(check(&home, 0), [""; 0]);
}

#[test]
fn the_old_extension_for_roles_is_a_note_while_it_has_the_policys_roles() {
    let home = Home::pi();
    let roles = r#"const ROLES = {"audit":"Audits"};"#;
    let script = include_str!("released/subagents.txt").replace("const ROLES = {};", roles);
    home.write(".pi/agent/extensions/reconcile-subagents.js", script);
    home.policy("[roles.audit]\ndescription = 'Audits'\nprompt = 'Audit.'");
    assert_eq!(check(&home, 0), ["glue-outdated"]);
    check(home.policy("[roles.audit]\ndescription = 'Other'\nprompt = 'Audit.'"), 1);
}

#[test]
fn hooks_that_are_missing_or_edited_are_drift() {
    for (file, content) in [(SETTINGS, "{}"), (PI_SCRIPT, ""), (PLUGIN, "{}")] {
        check(released_home().write(file, content), 1);
    }
    check(released_home().edit(DSH_SCRIPT, "step !== 1", "true"), 1);
    let home = released_home();
    std::fs::remove_file(home.path(PI_SCRIPT)).unwrap();
    check(&home, 1);
}

#[test]
fn an_old_hook_without_a_ledger_brings_itself_up_to_date() {
    for harness in ["claude", "pi", "dsh"] {
        let home = released_home();
        hook(&home, harness, "start", json!({"source": "startup"})).says("repaired");
    }
}

#[test]
fn the_plugin_acts_only_where_the_settings_have_lost_the_hook() {
    let home = Home::new();
    home.write(AGENT, DRIFTED).policy(NO_BASH).apply();
    let stamps = home.write(AGENT, DRIFTED).stamps();
    assert_eq!((standby(&home), home.stamps()), (String::new(), stamps));

    assert!(standby(home.write(SETTINGS, r#"{"model": "other"}"#)).contains("repaired 2 files"));
    assert!(home.read(SETTINGS).contains("hook claude start") && !home.read(AGENT).contains("Bash"));
    assert_eq!(home.json(SETTINGS)["model"], "other");

    std::fs::remove_dir_all(home.path(STATE)).unwrap();
    assert!(standby(home.write(SETTINGS, "{}")).contains("repaired ~/.claude/settings.json"));
}

#[test]
fn a_session_that_started_without_its_deny_rules_is_told_so() {
    const WARNING: &str = "runs without the repaired permissions";
    let rule =
        |list| format!("[session]\n[settings.a]\nkey = ['permissions', '{list}']\nadd = ['Read(.env)']");
    for (list, is_told) in [("deny", true), ("ask", true), ("allow", false)] {
        let home = Home::new();
        home.folder(".claude").policy(&rule(list)).apply();
        assert_eq!(standby(home.write(SETTINGS, "{}")).contains(WARNING), is_told, "{list}");

        home.edit(SETTINGS, "Read(.env)", "Read(other)");
        let notice = &hook(&home, "claude", "start", json!({"source": "startup"})).json()["systemMessage"];
        assert_eq!(notice.as_str().unwrap().contains(WARNING), is_told, "{list}");
    }
}

#[test]
fn the_plugin_tells_of_settings_that_claude_code_ignores() {
    let home = Home::new();
    home.folder(".claude").policy("[session]").apply();
    assert!(standby(home.edit(SETTINGS, "{", r#"{"model": 5,"#)).contains("ignores this whole file"));
}

#[cfg(unix)]
#[test]
fn a_skills_folder_that_takes_no_plugin_costs_only_a_note() {
    let home = Home::new();
    home.folder(".claude").policy("[session]");
    std::os::unix::fs::symlink("/no/such/disk", home.path(".claude/skills")).unwrap();
    home.apply();
    assert_eq!(check(&home, 0), ["no-standby"]);
}

#[test]
fn the_doctor_warns_of_the_setting_that_turns_hooks_off() {
    let home = Home::new();
    let own = "[settings.own]\nharness = ['claude']\nkey = ['hooks', 'Stop']\nadd = [{ hooks = [] }]";
    home.folder(".claude").folder("p/.git").policy(&format!("[session]\n{own}")).apply();
    let doctor = || home.run(&["doctor", "--project", "p"]);
    // Only an administrator's file can say this.
    home.write("p/.claude/settings.json", r#"{"allowManagedHooksOnly": true}"#);
    doctor().never_says("from running");
    home.write("p/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    doctor().says("p/.claude/settings.json").says("keeps the hooks of session from running");
    doctor().says("keeps the hooks of settings.own from running");
    home.write("p/.claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    doctor().never_says("from running");
}

#[cfg(unix)]
mod with_an_index {
    use super::*;
    use crate::hooks::feed;
    use crate::index::{database, run, scene};
    use crate::support::EXPLORE;

    fn indexed(script: &str) -> Home {
        let home = scene("warm = false", script);
        home.write("p/.codegraph/codegraph.db", database());
        home
    }

    #[test]
    fn a_runners_child_is_no_main_session() {
        let home = Home::pi();
        home.apply();
        let skill = ".pi/agent/skills/codegraph-workflow/SKILL.md";
        let skills = json!([["codegraph-workflow", home.path(skill)]]);
        let prompt = |agent| hook(&home, "pi", "prompt", json!({"skills": skills, "agent_type": agent}));
        prompt(None).says(r#""visible":true"#);
        prompt(Some("gentle-ai-worker")).says("[skill:").says(r#""visible":false"#);
        assert_eq!(prompt(Some("reviewer")).stdout, "");

        home.write(skill, "Drifted.");
        hook(&home, "pi", "start", json!({"source": "startup", "agent_type": "reviewer"}));
        feed(&home, home.command(&["hook", "pi", "start"]).env("PI_SUBAGENT_CHILD", "1"), "{}");
        assert_eq!(home.read(skill), "Drifted.");
    }

    #[test]
    fn a_hosted_child_does_not_hold_its_parents_tools() {
        let home = indexed("");
        home.apply();
        let is_told = |agent: Option<&str>, tools: &[&str]| {
            let input = json!({
                "cwd": home.path("p"), "servers": ["codegraph"], "argv": ["--tools", EXPLORE],
                "agent_type": agent, "tools": tools,
            });
            hook(&home, "pi", "prompt", input).stdout.contains("[codegraph-index]")
        };
        assert!(is_told(None, &["read"]) && is_told(Some("scout"), &["edit", EXPLORE]));
        assert!(!is_told(Some("scout"), &["read"]));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn an_old_record_counts_only_while_its_process_has_to_do_with_the_index() {
        use std::process::{Child, Command};
        use std::time::{Duration, SystemTime};

        /// Ends when it is dropped.
        struct Sleeper(Child);

        impl Drop for Sleeper {
            fn drop(&mut self) {
                self.0.kill().and_then(|()| self.0.wait()).ok();
            }
        }

        let home = indexed("");
        let database = || std::fs::File::open(home.path("p/.codegraph/codegraph.db")).unwrap();
        let stranger = Sleeper(Command::new("sleep").arg("60").spawn().unwrap());
        let library = Sleeper(Command::new("sleep").arg("60").stdin(database()).spawn().unwrap());
        for (Sleeper(process), is_server) in [(&stranger, false), (&library, true)] {
            let record = "p/.codegraph/writer.pid";
            home.write(record, json!({"pid": process.id(), "mode": "direct"}).to_string());
            let yesterday = SystemTime::now() - Duration::from_secs(86_400);
            std::fs::File::open(home.path(record)).unwrap().set_modified(yesterday).unwrap();

            assert_eq!(run(&home, "p", &["index", "status"]).stdout.contains("direct mode"), is_server);
            run(&home, "p", &["--apply", "--wait"]).exits(0);
            assert_eq!(home.exists(record), is_server);
        }
    }

    #[test]
    fn an_adoption_is_backed_up_and_stays_the_users() {
        let home = indexed("");
        home.folder(".claude").write("p/.mcp.json", "{\"mine\": 1}");
        run(&home, "p", &["index", "adopt"])
            .exits(0)
            .says("A teammate needs codegraph")
            .never_says("every clone");
        let adopted = home.tree();
        let is_backup = |(path, content): (&String, &String)| {
            path.starts_with(&format!("{STATE}/backups")) && content.ends_with("{\"mine\": 1}")
        };
        assert!(home.stamps().iter().any(is_backup));
        run(&home, "p", &["--restore"]).exits(0).never_says("edits remain");
        assert_eq!(home.tree(), adopted);
    }
}
