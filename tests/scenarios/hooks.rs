//! Session hooks: how they are installed, and what `reconcile hook` does with an event.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Home, POLICY, Run, STATE};

const AGENT: &str = ".pi/agent/agents/scout.md";
const CLAUDE_AGENT: &str = ".claude/agents/scout.md";
const SETTINGS: &str = ".claude/settings.json";
const DRIFTED: &str = "---\nname: scout\ndescription: Scouts.\ntools: Read, junk\n---\nScout.\n";
const RULES: &str = "[session]\n[agents.clean]\noptional = true\ntools.remove = ['junk']\n";

fn home() -> Home {
    let home = Home::new();
    home.write(AGENT, DRIFTED).write(CLAUDE_AGENT, DRIFTED).policy(RULES);
    home.write(".dsh/profiles/main/package.json", "{}").write(".dsh/profiles/main/cordis.patch.yml", "[]\n");
    home
}

pub fn feed(home: &Home, command: &mut Command, input: impl ToString) -> Run {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).ok();
    home.outcome(child.wait_with_output().unwrap()).exits(0)
}

pub fn hook(home: &Home, harness: &str, event: &str, input: impl ToString) -> Run {
    feed(home, &mut home.command(&["hook", harness, event]), input)
}

fn start(home: &Home, harness: &str) -> Run {
    hook(home, harness, "start", json!({"source": "startup"}))
}

#[test]
fn hooks_are_installed_once_beside_others_and_go_with_a_prune_or_a_restore() {
    let home = home();
    home.write(
        SETTINGS,
        r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "other"}]}]}}"#,
    );
    home.policy("[session]");
    let before = home.tree();
    home.apply();
    home.apply().says("Nothing to change");
    let groups = home.json(SETTINGS)["hooks"]["SessionStart"].as_array().unwrap().clone();
    assert_eq!((groups.len(), &groups[0]["hooks"][0]["command"]), (2, &json!("other")));
    assert!(
        home.exists(".pi/agent/extensions/reconcile.js")
            && home.exists(".dsh/profiles/main/reconcile-hook.mjs")
    );
    assert!(home.tree().values().all(|content| !content.contains(home.root.as_str())));
    home.policy("").apply();
    assert_eq!(home.tree(), before);
    home.policy("[session]").apply();
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn a_start_repairs_drift_and_says_when_the_harness_sees_that() {
    let home = home();
    home.apply();
    home.write(AGENT, DRIFTED);
    start(&home, "pi").says(r#"{"notice":"reconcile: repaired ~/.pi/agent/agents/scout.md; removed tool junk (see `reconcile log --patch`)","level":"info"}"#);
    home.write(CLAUDE_AGENT, DRIFTED);
    start(&home, "claude")
        .says("repaired ~/.claude/agents/scout.md, which Claude Code picks up at its next start");
    assert!(!home.read(AGENT).contains("junk") && !home.read(CLAUDE_AGENT).contains("junk"));
}

#[test]
fn a_converged_start_is_silent_and_writes_nothing() {
    let home = home();
    home.apply();
    let stamps = home.stamps();
    assert_eq!(
        ["pi", "dsh", "claude"].map(|harness| start(&home, harness).stdout),
        ["{\"ready\":true}\n", "{\"ready\":true}\n", ""]
    );
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn reloads_and_children_do_nothing() {
    let home = home();
    home.apply();
    home.write(AGENT, DRIFTED);
    hook(&home, "pi", "start", json!({"source": "reload"}));
    hook(&home, "claude", "start", json!({"source": "compact"}));
    hook(&home, "dsh", "start", json!({"source": "startup", "child": true}));
    feed(
        &home,
        home.command(&["hook", "pi", "start"]).env("GENTLE_PI_AGENTS_CHILD", "1"),
        json!({"source": "startup"}),
    );
    assert_eq!(home.read(AGENT), DRIFTED);
    for source in ["new", "resume", "fork"] {
        hook(home.write(AGENT, DRIFTED), "pi", "start", json!({"source": source})).says("repaired");
    }
}

#[test]
fn a_hook_keeps_to_the_policy_and_the_harnesses_that_were_applied() {
    let home = home();
    home.write("team.toml", format!("version = 1\n{RULES}")).policy("");
    home.run(&["--apply", "--policy", "team.toml", "--harness", "pi,dsh"]).exits(0);
    start(home.write(AGENT, DRIFTED), "dsh").says("repaired ~/.pi/");
    assert_eq!(home.read(CLAUDE_AGENT), DRIFTED);
}

#[test]
fn a_session_that_outlives_a_restore_does_not_apply_again() {
    let home = home();
    home.apply();
    home.restore();
    let stamps = home.stamps();
    start(&home, "claude");
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn findings_come_as_one_line_without_secrets() {
    let home = home();
    home.apply();
    home.write(POLICY, "version = 1\n[mcp.a]\nenv.TOKEN = hunter2\n");
    let notice =
        start(&home, "claude").never_says("hunter2").json()["systemMessage"].as_str().unwrap().to_owned();
    assert!(
        notice.starts_with("reconcile: ~/.config/reconcile/policy.toml:3: ") && !notice.contains('\n'),
        "{notice}"
    );
    home.policy(&format!("{RULES}[mcp.a]\n[requires]\nabsent = {{ install = 'get absent' }}"));
    start(&home, "pi").says("absent is not on PATH (install it: get absent); run `reconcile` for 1 more");
    hook(&home, "pi", "start", json!({"servers": ["a"]})).never_says("more");
}

#[test]
fn nothing_makes_a_hook_fail() {
    let home = home();
    home.apply();
    for input in
        ["", "{", "[]", "null", r#"{"cwd": 5}"#, r#"{"cwd": "/no/such/folder"}"#, r#"{"tool_input": 1}"#]
    {
        for event in ["start", "prompt", "subagent", "task", "unknown"] {
            assert_eq!(hook(&home, "claude", event, input).stdout, "", "{event} {input}");
        }
    }
    home.write(&format!("{STATE}/ledger.json"), "{");
    start(&home, "claude").says("the ledger is damaged");
}

#[test]
fn a_held_lock_is_not_waited_out() {
    let home = home();
    home.apply();
    let lock = std::fs::File::open(home.path(&format!("{STATE}/lock"))).unwrap();
    lock.lock().unwrap();
    start(home.write(AGENT, DRIFTED), "pi").says("another reconcile is still at work").says("ready");
}

#[cfg(unix)]
#[test]
fn claude_codes_commands_survive_any_program_name_and_its_absence() {
    let home = home();
    let program = "it's $a & b/reconcile";
    home.policy(&format!("[index]\n[session]\ncommand = \"~/{program}\"")).apply().says("not on PATH");
    let run = |event: &str| {
        let command =
            home.json(SETTINGS)["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap().to_owned();
        feed(&home, home.program("/bin/sh").args(["-c", &command]), "{}")
    };
    assert!(run("SessionStart").json()["systemMessage"].as_str().unwrap().contains("could not be started"));
    assert_eq!(
        ["UserPromptSubmit", "SubagentStart", "PreToolUse"].map(|event| run(event).to_string().len()),
        [30; 3]
    );
    home.folder("it's $a & b");
    std::os::unix::fs::symlink(crate::support::BINARY, home.path(program)).unwrap();
    assert_eq!(run("SessionStart").stdout, "");
}

#[test]
fn only_the_policys_own_skill_is_recommended_once_to_those_it_names() {
    let home = Home::pi();
    let worker = "---\nname: gentle-ai-worker\ntools: read\n---\nDo the work.\n";
    home.write(".pi/agent/agents/w.md", worker).write("theirs.md", "another skill").apply();
    let ours = json!([["codegraph-workflow", home.path(".pi/agent/skills/codegraph-workflow/SKILL.md")]]);
    let prompt = |input: Value| hook(&home, "pi", "prompt", input).stdout;
    let child = |instructions: &str| json!({"skills": ours, "child": true, "argv": ["--append-system-prompt", instructions]});
    let said: Value = serde_json::from_str(&prompt(json!({"skills": ours}))).unwrap();
    assert!(
        said["context"].as_str().unwrap().starts_with("[skill:codegraph-workflow]")
            && said["visible"] == true
    );
    assert!(prompt(child("Do the work.")).contains("\"visible\":false"));
    assert!(
        prompt(child("/tmp/gentle-pi-subagent-gentle-ai-worker-Ab3xYz/instructions.md")).contains("[skill:")
    );
    for silent in [
        json!({"skills": ours, "said": [said["context"]]}),
        json!({"skills": [["codegraph-workflow", home.path("theirs.md")]]}),
        json!({"skills": []}),
        child("/tmp/gentle-pi-subagent-jd-judge-a-Ab3xYz/instructions.md"),
    ] {
        assert_eq!(prompt(silent), "");
    }
}

#[test]
fn a_hook_that_the_user_tuned_is_not_added_again_and_rests_after_a_restore() {
    let home = home();
    home.apply();
    home.edit(SETTINGS, "\"timeout\": 15", "\"timeout\": 30").apply().says("Nothing to change");
    home.restore();
    let stamps = home.stamps();
    assert_eq!((start(&home, "claude").stdout, home.stamps()), (String::new(), stamps));
    home.apply();
    start(home.write(CLAUDE_AGENT, DRIFTED), "claude").says("repaired");
}

#[test]
fn a_hook_without_the_shells_variables_keeps_to_the_applied_policy() {
    for (variable, value) in [("XDG_CONFIG_HOME", "xdg"), ("RECONCILE_POLICY", "xdg/reconcile/policy.toml")] {
        let home = home();
        let rule = "[settings.a]\nharness = ['claude']\nkey = ['permissions', 'deny']\nadd = ['Read(.env)']";
        home.write("xdg/reconcile/policy.toml", format!("version = 1\n{RULES}{rule}"));
        home.finish(home.command(&["--apply"]).env(variable, home.path(value))).exits(0);
        assert_eq!(start(&home, "claude").stdout, "");
        home.write("xdg/reconcile/policy.toml", format!("version = 1\n{RULES}"));
        start(&home, "claude").says("took back 1 edit that the policy no longer wants");
    }
}

#[cfg(unix)]
#[test]
fn a_restore_follows_an_installer_that_replaced_a_link_with_its_own_spelling() {
    let home = home();
    home.write("dotfiles/settings.json", "{\"a\": 1}");
    std::os::unix::fs::symlink("../dotfiles/settings.json", home.path(SETTINGS)).unwrap();
    home.apply();
    let respelled = home.json(SETTINGS).to_string();
    std::fs::remove_file(home.path(SETTINGS)).unwrap();
    home.write(SETTINGS, respelled).apply();
    home.restore();
    assert_eq!(
        (home.read(SETTINGS), home.read("dotfiles/settings.json")),
        ("{\"a\":1}".into(), "{\"a\": 1}".into())
    );
}

#[test]
fn a_hook_prunes_nothing_when_the_policy_has_gone_missing() {
    let home = home();
    home.apply();
    std::fs::remove_dir_all(home.path(".config")).unwrap();
    let stamps = home.stamps();
    start(&home, "claude").says("cannot read the policy").says("put it back");
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn mending_a_checkout_does_not_change_the_policy_of_the_home() {
    let home = home();
    home.apply();
    home.write("repo/pi/agents/scout.md", DRIFTED)
        .write("repo/policy.toml", "version = 1\n[agents.a]\ntools.add = ['grep']");
    home.run(&["--apply", "--pi-dir", "repo/pi", "--harness", "pi", "--policy", "repo/policy.toml"])
        .exits(0)
        .says("not remembered");
    assert_eq!(start(&home, "claude").stdout, "");
}

#[test]
fn an_edited_script_of_ours_is_repaired_and_still_goes_with_a_restore() {
    let (home, script) = (home(), ".pi/agent/extensions/reconcile.js");
    home.apply();
    home.write(script, home.read(script) + "// mine\n").apply();
    home.restore();
    assert!(!home.exists(script));
}
