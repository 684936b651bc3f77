//! Hooks that outlast a replaced file or a compaction, and speak only where it is true.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::drivers::{Model, Project, Reply, Request, Supervise, claude, dsh, pi};
use crate::hooks::{NOTICE, count, set_up};
use crate::support::{EXPLORE, Home, POLICY};

const SETTINGS: &str = ".claude/settings.json";

/// With a whole index and no work in the background.
fn at_rest(home: &Home) -> Project<'_> {
    let project = set_up(home).indexed();
    home.write(POLICY, home.read(POLICY) + "\n[index]\nsync = false\nwarm = false\ndsh.warm = false\n");
    project.apply(&[]);
    project
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn claude_code_gets_its_hooks_back_after_a_switcher_and_nothing_is_said_twice() {
    let home = Home::new();
    let project = Project::new(&home);
    home.folder(".claude").policy("[session]\n[requires]\nabsent = { install = 'get absent' }");
    project.apply(&[]);
    let start = || {
        let options = ["--output-format", "stream-json", "--verbose"];
        let run = claude::headless(&project, &Model::agreeable(), &options, "Hello.").run().exits(0);
        let responses = run.stdout.lines().filter(|line| line.contains(r#""hook_response""#));
        responses.map(|line| line.contains("absent is not on PATH")).collect::<Vec<_>>()
    };

    home.write(SETTINGS, r#"{"env": {"PROVIDER": "other"}}"#);
    assert_eq!(start(), [true]);
    assert!(home.read(SETTINGS).contains("hook claude start") && home.read(SETTINGS).contains("PROVIDER"));

    let both = start();
    assert!(both == [true, false] || both == [false, true], "{both:?}");
    home.restore();
    assert_eq!(start(), [false; 0]);
}

#[test]
#[ignore = "needs Claude Code and CodeGraph: tests/real/run.sh"]
fn claude_code_is_told_again_after_a_compaction() {
    let home = Home::new();
    let project = at_rest(&home);
    let model = Model::agreeable();
    claude::headless(&project, &model, &[], "First.").run().exits(0);
    for prompt in ["/compact", "Second."] {
        claude::headless(&project, &model, &["--continue"], prompt).run().exits(0);
    }
    assert!(model.last().asks("Second.") && !model.last().asks("First."));
    assert_eq!(count(&model.last(), NOTICE), 1);
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn pi_is_told_again_after_a_compaction() {
    let home = Home::new();
    let project = at_rest(&home);
    home.write(".pi/agent/settings.json", r#"{"compaction": {"keepRecentTokens": 1}}"#);
    let model = Model::agreeable();
    let mut session =
        pi::command(&project, &model).args(["--mode", "rpc", "--no-session"]).stdin(Stdio::piped()).start();
    for prompt in ["First.", "Second.", "Third."] {
        if prompt == "Third." {
            session.send(json!({"type": "compact"}));
            session.wait_for(r#""command":"compact""#);
        }
        session.send(json!({"type": "prompt", "message": prompt, "streamingBehavior": "followUp"}));
        model.wait_for(|request| request.asks(prompt));
        session.wait_for("agent_settled");
    }
    session.finish();
    assert!(!model.last().asks("First."));
    assert_eq!(count(&model.last(), NOTICE), 1);
}

#[test]
#[ignore = "needs Pi and CodeGraph: tests/real/run.sh"]
fn pi_gets_the_notice_exactly_when_it_gets_the_tool() {
    let home = Home::new();
    let project = at_rest(&home);
    for (options, holds) in [
        (["--no-tools"].as_slice(), false),
        (&["--exclude-tools", "mcp__codegraph__*"], false),
        (&["--tools", "read"], false),
        (&["--tools", "+grep"], true),
    ] {
        let model = Model::agreeable();
        pi::headless(&project, &model, options, "Hello.").env("GENTLE_PI_AGENTS_CHILD", "1").run().exits(0);
        let request = model.first();
        assert_eq!((request.offers(EXPLORE), count(&request, NOTICE) > 0), (holds, holds), "{options:?}");
    }
}

#[test]
#[ignore = "needs Pi, DSH and CodeGraph: tests/real/run.sh"]
fn the_models_of_dsh_and_pi_hear_that_a_clones_index_is_being_built() {
    let home = Home::new();
    let project = set_up(&home);
    project.apply(&[]);
    project.write(".codegraph/.gitignore", "*\n!.gitignore\n");
    // The build lasts until the test lets it go on.
    let real = project.pinned("codegraph").get_program().to_string_lossy().into_owned();
    let wait = "[ \"$1\" != init ] || timeout 100 sh -c 'until [ -e ~/go ]; do sleep 0.2; done'";
    home.write("bin/codegraph", format!("#!/bin/sh\n{wait}\nexec '{real}' \"$@\"\n"));
    std::fs::set_permissions(home.path("bin/codegraph"), std::fs::Permissions::from_mode(0o755)).unwrap();

    let heard = [dsh::headless, pi::headless].map(|headless| {
        let model = Model::agreeable();
        headless(&project, &model, &[], "Hello.").run().exits(0).never_says("plugin API");
        (count(&model.first(), "building this project's index"), count(&model.first(), NOTICE))
    });
    home.write("go", "");
    assert_eq!(heard, [(1, 0); 2]);
}

#[test]
#[ignore = "needs DSH and CodeGraph: tests/real/run.sh"]
fn the_dsh_hook_works_on_each_plugin_api_and_says_when_it_knows_none() {
    let home = Home::new();
    let project = at_rest(&home);
    let fake = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/fake-dsh.mjs");
    let plugin = home.path(".dsh/profiles/headless/reconcile-hook.mjs");
    let run = |api| project.pinned("node").args([fake, plugin.as_str(), api]).run().exits(0);
    for (api, kind) in
        [("0.1.1", "plugin"), ("0.1.2", "plugin"), ("0.1.6", "plugin"), ("0.1.7", "plugin:reconcile")]
    {
        home.write(".dsh/AGENTS.md", "<!-- CODEGRAPH_START -->\nOld.\n<!-- CODEGRAPH_END -->\n");
        let run = run(api).never_says("plugin API");
        assert_eq!(run.json(), json!(["user", kind, "user"]), "{api}");
        assert_eq!(run.stderr.matches("repaired").count(), 1, "{api}");
    }
    for api in ["no-log", "no-version", "no-tools", "no-pre-step"] {
        let run = run(api);
        assert_eq!(run.json(), json!(["user", "user"]), "{api}");
        assert_eq!(run.stderr.matches("does not know this DSH's plugin API").count(), 1, "{api}");
    }
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn old_locks_that_name_another_program_do_not_stop_the_index() {
    let home = Home::new();
    let project = Project::new(&home).indexed();
    home.folder(".claude").policy("[index]");
    let mut stranger = project.command("sleep").arg("120").spawn().unwrap();
    let pid = stranger.id();
    let server = json!({"pid": pid, "mode": "daemon", "startedAt": 1}).to_string();
    for (name, record) in [("codegraph.lock", pid.to_string()), ("writer.pid", server)] {
        let path = project.root.join(".codegraph").join(name);
        std::fs::write(&path, record).unwrap();
        let yesterday = SystemTime::now() - Duration::from_secs(86_400);
        std::fs::File::open(path).unwrap().set_modified(yesterday).unwrap();
    }

    let run = project.reconcile(&["--apply", "--wait"]);

    let survived = stranger.try_wait().unwrap().is_none();
    stranger.kill().and_then(|()| stranger.wait()).unwrap();
    run.exits(0).says("index repaired");
    assert!(survived);
    project.reconcile(&["index", "ask", Project::SYMBOL]).says(Project::BODY);
}

/// The same command in a mount namespace of its own, where `/etc` holds only the home's `etc`.
fn under_management(project: &Project, command: &Command) -> Command {
    let mut managed = project.command("unshare");
    managed.args(["--mount", "sh", "-c", r#"mount --bind "$HOME/etc" /etc && exec "$@""#, "sh"]);
    managed.arg(command.get_program()).args(command.get_args());
    managed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    managed
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_doctor_warns_exactly_where_claude_code_ignores_hooks_or_deny_rules() {
    const MANAGED: &str = "etc/claude-code/managed-settings.json";
    let home = Home::new();
    let project = Project::new(&home);
    let deny = "[settings.no-write]\nharness = ['claude']\nkey = ['permissions', 'deny']\nadd = ['Write']";
    home.folder(".claude").policy(&format!("[session]\n{deny}"));
    project.apply(&[]);
    for (file, settings, hooks_run, denies) in [
        (MANAGED, json!({"allowManagedHooksOnly": true}), false, true),
        (MANAGED, json!({"strictPluginOnlyCustomization": ["hooks"]}), false, true),
        (MANAGED, json!({"allowManagedPermissionRulesOnly": true}), true, false),
        ("project/.claude/settings.json", json!({"disableAllHooks": true}), false, true),
    ] {
        home.write(MANAGED, "{}").write(file, settings.to_string());
        let model = Model::agreeable();
        let options = ["--output-format", "stream-json", "--verbose"];
        let session = claude::headless(&project, &model, &options, "Hello.");
        let responses = under_management(&project, &session).run().exits(0).stdout;
        let ran = responses.matches(r#""hook_response""#).count();
        assert_eq!((ran == 2, !model.first().offers("Write")), (hooks_run, denies), "{settings}: {ran}");

        let mut doctor = project.command(crate::support::BINARY);
        doctor.args(["doctor", "--format=json"]);
        let codes = under_management(&project, &doctor).run().codes();
        let warns = |code: &str| codes.iter().any(|found| found == code);
        assert_eq!((warns("hooks-off"), warns("permissions-off")), (!hooks_run, !denies), "{settings}");
    }
}

#[test]
#[ignore = "needs Pi and pi-subagents: tests/real/run.sh"]
fn a_child_of_pi_subagents_is_told_what_is_meant_for_it_and_not_for_the_main_session() {
    const TASK: &str = "Count the boats.";
    let home = Home::new();
    let project = Project::new(&home);
    let programs = std::env::var("RECONCILE_PROGRAMS").unwrap();
    let package = format!("{programs}/pi-subagents/node_modules/pi-subagents");
    home.write(".pi/agent/settings.json", json!({"packages": [package]}).to_string());
    let agent = "---\nname: counter\ndescription: Counts.\ntools: read\ninheritSkills: true\n---\nCount.\n";
    home.write(".pi/agent/agents/counter.md", agent);
    let mut policy = "[session]\n".to_owned();
    for (name, readers) in [("main", "remind = true"), ("child", "remind_agents = ['counter']")] {
        home.write(&format!("{name}/SKILL.md"), format!("---\nname: {name}\ndescription: A skill.\n---\n"));
        policy += &format!("[skills.{name}]\nsource = '~/{name}'\n{readers}\n");
    }
    home.policy(&policy);
    project.apply(&[]);
    let model = Model::new(|request| {
        if request.offers("subagent") && request.results().is_empty() {
            return Reply::call("subagent", json!({"agent": "counter", "task": TASK, "async": true}));
        }
        Reply::text("Done.")
    });

    pi::headless(&project, &model, &[], "Hello.").run().exits(0);

    let child = model.wait_for(|request| request.asks(TASK) && !request.offers("subagent"));
    let reminders = |request: &Request| ["[skill:main]", "[skill:child]"].map(|tag| count(request, tag));
    assert_eq!((reminders(&model.first()), reminders(&child)), ([1, 0], [0, 1]));
}
