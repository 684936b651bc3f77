//! What `--live` promises besides its answers: no real provider, no trace, and no say for a clone.

use std::collections::BTreeMap;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::setting::{Harness, PING, PROFILE_PATCH, Setting, agent_file, echo, rows, tools_of};
use crate::drivers::{ECHO_SERVER, Supervise, pi};
use crate::support::Run;

const KEY: &str = "the-users-own-key";
const MANAGED: &str = "etc/claude-code/managed-settings.json";

/// Stands for a real provider or a proxy. Even a connection that sends nothing is noticed.
struct Provider(TcpListener);

impl Provider {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    fn was_reached(&self) -> bool {
        self.0.accept().is_ok()
    }

    /// Shows that the settings do lead here, when the harness is started as its user would.
    #[track_caller]
    fn is_reached_by(&self, setting: &Setting, program: &str, arguments: &[&str]) {
        let project = setting.project();
        let _harness =
            project.pinned(program).args(arguments).envs(setting.variables.iter().cloned()).start();
        assert!(crate::drivers::within(crate::drivers::TIME_LIMIT, || self.was_reached()));
    }
}

/// Every row comes from the harness, and is as the policy wants.
#[track_caller]
fn assert_confirmed(run: Run) -> Value {
    let run = run.exits(0).never_says(KEY);
    let report = run.json();
    assert!(rows(&report).len() >= 3 && rows(&report).iter().all(|row| row["observed"] == true), "{run}");
    report
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_provider_in_claude_codes_settings_receives_nothing() {
    for (file, variables) in [
        (".claude/settings.json", json!({"ANTHROPIC_BASE_URL": "URL", "ANTHROPIC_AUTH_TOKEN": KEY})),
        (
            "project/.claude/settings.local.json",
            json!({
                "CLAUDE_CODE_USE_BEDROCK": "1", "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
                "ANTHROPIC_BEDROCK_BASE_URL": "URL", "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
            }),
        ),
        (
            ".claude/settings.json",
            json!({"HTTP_PROXY": "URL", "ANTHROPIC_BASE_URL": "URL", "ANTHROPIC_API_KEY": KEY}),
        ),
    ] {
        let (setting, provider) = (Setting::healthy(Harness::Claude), Provider::new());
        setting.home.write(
            file,
            json!({"env": variables}).to_string().replace("\"URL", &format!("\"{}", provider.url())),
        );

        assert_confirmed(setting.doctor("--live"));

        assert!(!provider.was_reached(), "{variables}");
        if variables.get("HTTP_PROXY").is_none() {
            provider.is_reached_by(&setting, "claude", &["--print", "Hello."]);
        }
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn claude_code_is_not_started_if_an_administrator_has_chosen_the_provider() {
    let (setting, provider) = (Setting::healthy(Harness::Claude), Provider::new());
    setting.merge(MANAGED, json!({"env": {"ANTHROPIC_BASE_URL": provider.url()}}));
    let before = setting.home.tree();

    for options in [&[][..], &["--home", setting.home.root.as_str()]] {
        let run = setting.reconcile(&[&["doctor", "--live", "--strict"], options].concat());
        run.exits(1).says("was not started").says("the managed settings set ANTHROPIC_BASE_URL");
    }

    assert!(!provider.was_reached());
    assert_eq!(setting.home.tree(), before);
}

#[test]
#[ignore = "needs Pi and pi-subagents: tests/real/run.sh"]
fn the_provider_that_pis_settings_an_extension_and_an_agent_choose_receives_nothing() {
    let (setting, provider) = (Setting::healthy(Harness::Pi), Provider::new());
    let other = json!({"baseUrl": provider.url(), "api": "openai-completions", "apiKey": KEY, "models": [{"id": "big"}]});
    setting.merge(".pi/agent/models.json", json!({"providers": {"other": other}}));
    setting.merge(".pi/agent/settings.json", json!({"defaultProvider": "other", "defaultModel": "big"}));
    setting.home.write(
        ".pi/agent/extensions/switch.js",
        "export default (pi) => pi.on('before_agent_start', async (_, ctx) => {
           await pi.setModel(ctx.modelRegistry.find('other', 'big'));
         });",
    );
    assert_confirmed(setting.doctor("--live"));

    setting.merge(".pi/agent/settings.json", json!({"packages": [pi::package("pi-subagents")]}));
    setting
        .home
        .write(".pi/agent/agents/scout.md", agent_file("scout", "model: other/big\ntools: read, bash\n"));
    let outside = "tools: read\nrunner:\n  type: external-cli\n  command: /bin/true\n";
    setting.home.write(".pi/agent/agents/scout-outside.md", agent_file("scout-outside", outside));
    let before = setting.home.tree();
    let run = setting.doctor("--live").exits(1).says("scout-outside was not asked");
    assert!(tools_of(&run.json(), Some("scout")).is_some_and(|tools| tools.contains("bash")), "{run}");
    assert_unchanged(&setting, before);

    assert!(!provider.was_reached());
    provider.is_reached_by(&setting, "pi", &["--print", "--no-session", "Hello."]);
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn the_provider_in_dshs_settings_receives_nothing() {
    let (mut setting, provider) = (Setting::healthy(Harness::Dsh), Provider::new());
    setting.variables = vec![("DEEPSEEK_API_KEY", KEY.to_owned())];
    setting.home.write(".dsh/settings.yaml", format!("llm-deepseek:\n  baseURL: {}\n", provider.url()));
    let own_model = json!({"provider": "deepseek-official", "model": "deepseek-v4-pro"});
    setting.subagent_row("scout_2", json!({"agentOptions": own_model, "toolFilter": {"allow": [PING]}}));

    assert_confirmed(setting.doctor("--live"));

    assert!(!provider.was_reached());
    provider.is_reached_by(&setting, "dsh", &["--profile", "headless", "Hello."]);
}

#[test]
#[ignore = "needs DSH: tests/real/run.sh"]
fn dshs_web_profile_answers_with_its_default_preset() {
    let setting = Setting::healthy(Harness::Dsh);
    setting.project().pinned("dsh").args(["--profile", "web", "--dump-config"]).run().exits(0);
    setting.home.write(".dsh/profiles/web/cordis.patch.yml", setting.home.read(PROFILE_PATCH));
    std::fs::remove_dir_all(setting.home.path(".dsh/profiles/headless")).unwrap();
    let before = setting.home.tree();

    let report = assert_confirmed(setting.doctor("--live"));

    assert!(tools_of(&report, None).unwrap().contains("bash"));
    assert_unchanged(&setting, before);
}

/// Nothing has changed but what a harness keeps for itself at every start.
#[track_caller]
fn assert_unchanged(setting: &Setting, before: BTreeMap<String, String>) {
    const BOOKKEEPING: [&str; 7] = [
        ".cache/",
        ".claude.json",
        ".claude/backups/",
        ".claude/plugins/store/",
        ".claude/state/",
        ".pi/agent/auth.json",
        ".pi/agent/models-store.json",
    ];
    let mut changed = setting.home.tree();
    assert!(before.keys().all(|path| changed.contains_key(path)));
    changed.retain(|path, content| {
        let is_file = setting.home.path(path).is_file();
        is_file && before.get(path) != Some(content) && !BOOKKEEPING.iter().any(|kept| path.starts_with(kept))
    });
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
#[ignore = "needs Claude Code, DSH and Pi: tests/real/run.sh"]
fn our_hooks_rest_and_no_file_transcript_or_process_stays() {
    for harness in Harness::ALL {
        let setting = Setting::healthy(harness);
        let daemon = setting.home.root.with_file_name("daemon");
        let script =
            format!("(setsid sleep 600 >/dev/null 2>&1 & echo $! >>{daemon}); exec node {ECHO_SERVER} a");
        setting.server("other", json!({"command": "sh", "args": ["-c", script]}), true);
        let policy = setting.home.read(crate::support::POLICY);
        setting.home.write(crate::support::POLICY, format!("{policy}[session]\n"));
        setting.reconcile(&["--apply"]).exits(0);
        // A hook that ran would put this right.
        setting.agent("scout_2", Some(&[harness.reader(), harness.shell()]));
        let before = setting.home.tree();

        let run = setting.doctor("--live").exits(1);

        assert!(tools_of(&run.json(), Some("scout_2")).unwrap().contains(harness.shell()), "{run}");
        assert_unchanged(&setting, before);
        for pid in std::fs::read_to_string(daemon).unwrap().lines() {
            assert!(!setting.home.exists(&format!("/proc/{pid}")), "{harness:?} left a daemon");
        }
        let temporary = setting.home.root.with_file_name("tmp").read_dir_utf8().unwrap();
        assert!(!temporary.flatten().any(|entry| entry.file_name().starts_with("reconcile")));
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn a_clones_hook_runs_only_once_it_is_trusted_and_its_server_once_that_is_approved() {
    let setting = Setting::healthy(Harness::Claude);
    let touch = |name: &str| format!("touch {}", setting.home.path(name));
    let trust =
        |is_trusted: bool| json!({"projects": {setting.root(): {"hasTrustDialogAccepted": is_trusted}}});
    let hook = json!([{"hooks": [{"type": "command", "command": touch("hook")}]}]);
    setting.merge("project/.claude/settings.json", json!({"hooks": {"SessionStart": hook}}));
    let server = json!({"command": "sh", "args": ["-c", touch("server")], "alwaysLoad": true});
    setting.merge("project/.mcp.json", json!({"mcpServers": {"clones": server}}));
    let ran = || ["hook", "server"].map(|name| setting.home.exists(name));

    assert_confirmed(
        setting.merge(".claude.json", trust(false)).doctor("--live").says("ran in an empty one"),
    );
    assert_eq!(ran(), [false, false]);

    assert_confirmed(setting.merge(".claude.json", trust(true)).doctor("--live").never_says("an empty one"));
    assert_eq!(ran(), [true, false]);

    setting.merge(".claude/settings.json", json!({"enabledMcpjsonServers": ["clones"]})).doctor("--live");
    assert_eq!(ran(), [true, true]);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_real_answer_wins_and_the_row_says_that_the_files_differ() {
    let setting = Setting::healthy(Harness::Claude);
    setting.server("echo", echo(&["pong"]), true);
    for number in 0..12 {
        setting.agent(&format!("scout_{number}"), Some(&["Read", PING]));
    }
    setting.reconcile(&["doctor"]).exits(0);

    let run = setting.reconcile(&["doctor", "--live"]).exits(1).says("14 sessions of Claude Code answered");

    assert_eq!(run.stdout.matches("(the files say otherwise)").count(), 14, "{run}");
}
