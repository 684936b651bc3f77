//! The doctor's verdict beside what Claude Code offers the main session and a subagent.

use serde_json::{Value, json};

use crate::drivers::{ECHO_SERVER, Model, Project, Reply, Supervise, claude};
use crate::support::Home;

const TOOL: &str = "mcp__echo__ping";
const TASK: &str = "Find the light.";
const SETTINGS: &str = ".claude/settings.json";
const LISTED: &str = "tools: Read, mcp__echo__ping";

/// Whether the main session and the subagent `scout` are offered a tool.
pub fn offered(project: &Project, tool: &str) -> [bool; 2] {
    let model = Model::new(|request| match request.asks(TASK) || !request.results().is_empty() {
        true => Reply::text("Done."),
        false => claude::delegate("scout", TASK),
    });
    claude::headless(project, &model, &[], "Hello.").run();
    let requests = model.requests();
    [false, true].map(|scout| requests.iter().find(|r| r.asks(TASK) == scout).is_some_and(|r| r.offers(tool)))
}

fn echo(always_load: Option<bool>) -> Value {
    let mut server = json!({"command": "node", "args": [ECHO_SERVER, "ping"]});
    always_load.into_iter().for_each(|value| server["alwaysLoad"] = value.into());
    server
}

fn servers(server: Value) -> Value {
    json!({"mcpServers": {"echo": server}})
}

fn scout(keys: &str) -> String {
    format!("---\nname: scout\ndescription: Scouts.\n{keys}\n---\nWalk the coast.\n")
}

/// A working configuration, for a test to break.
struct Case {
    home: Home,
    /// Where in the home the session starts.
    start: &'static str,
}

impl Case {
    fn new() -> Self {
        let home = Home::new();
        home.policy(&format!("[mcp.echo]\nexpose.ping = 'direct'\n[agents.a]\ntools.add = ['{TOOL}']\n"));
        Project::new(&home);
        Self { home, start: "project" }.file(".claude.json", servers(echo(Some(true)))).agent(LISTED)
    }

    fn file(self, path: &str, content: impl ToString) -> Self {
        self.home.write(path, content.to_string());
        self
    }

    fn agent(self, keys: &str) -> Self {
        self.file(".claude/agents/team/first.md", scout(keys))
    }

    fn deferred(self) -> Self {
        self.file(".claude.json", servers(echo(None)))
    }

    fn deny(self, path: &str, rule: &str) -> Self {
        self.file(path, json!({"permissions": {"deny": [rule]}}))
    }

    /// Sets the project's entry in .claude.json.
    fn local(self, entry: Value) -> Self {
        let mut state = self.home.json(".claude.json");
        state["projects"] = json!({self.home.path("project").as_str(): entry});
        self.file(".claude.json", state)
    }

    fn project(&self) -> Project<'_> {
        self.home.folder(self.start);
        Project { home: &self.home, root: self.home.path(self.start) }
    }

    /// For the main session and the subagent: the doctor's cause, or "" for none.
    fn causes(&self) -> [String; 2] {
        let report = self.project().reconcile(&["doctor", "--format", "json"]).json();
        [Value::Null, json!("scout")].map(|agent| {
            let offer =
                report["offers"].as_array().unwrap().iter().find(|offer| offer["agent"] == agent).unwrap();
            assert_eq!(offer["offered"], offer["cause"].is_null());
            offer["cause"]["code"].as_str().unwrap_or_default().to_owned()
        })
    }

    #[track_caller]
    fn is(self, causes: [&str; 2]) {
        assert_eq!(self.causes(), causes, "the doctor");
        assert_eq!(offered(&self.project(), TOOL), causes.map(str::is_empty), "Claude Code");
    }
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_doctor_agrees_on_tool_lists() {
    Case::new().is(["", ""]);
    Case::new().agent("").is(["", ""]);
    Case::new().agent("tools:\n\t- mcp__echo").is(["", ""]);
    Case::new().agent("tools: Read\nmcpServers: [echo]").is(["", ""]);
    Case::new().agent("color: a --- b\ntools: Read").is(["", ""]);
    Case::new().agent("tools: Read, mcp__*, mcp__echo__pi*").is(["", "tool-unlisted"]);
    Case::new().agent("tools:").is(["", "tool-unlisted"]);
    Case::new().agent("disallowedTools: mcp__*").is(["", "tool-disallowed"]);
    Case::new().file(SETTINGS, json!({"agent": "scout"})).agent("tools: Agent").is(["tool-unlisted"; 2]);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_doctor_agrees_on_which_agent_file_counts() {
    let (near, far) = ("project/src/.claude/agents/x.md", "project/.claude/agents/x.md");
    let below = || Case { start: "project/src", ..Case::new() };
    Case::new().agent(&format!("<example>\n{LISTED}")).is(["", "agent-not-loaded"]);
    Case::new().agent(&format!("color: Use when: x\n{LISTED}")).is(["", ""]);
    below().file(far, scout("tools: Read")).is(["", "agent-shadowed"]);
    below().file(far, scout("tools: Read")).file(near, scout(LISTED)).is(["", ""]);
    below().file(far, scout("<example>\ntools: Read")).is(["", ""]);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_doctor_agrees_on_deferral() {
    let deferred = || Case::new().file(".claude.json", servers(echo(Some(false))));
    deferred().is(["tool-deferred", ""]);
    Case::new().deferred().agent("").is(["tool-deferred"; 2]);
    deferred().agent(&format!("{LISTED}, ToolSearch")).is(["tool-deferred"; 2]);
    Case::new().deferred().file(SETTINGS, json!({"env": {"ENABLE_TOOL_SEARCH": "false"}})).is(["", ""]);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_doctor_agrees_on_settings() {
    Case::new().deny(SETTINGS, "mcp__*").is(["tool-denied"; 2]);
    Case::new().deny("project/.claude/settings.json", "mcp__echo__pi*").is(["tool-denied"; 2]);
    let below = || Case { start: "project/src", ..Case::new() };
    below().deny("project/.claude/settings.json", "mcp__echo").is(["", ""]);
    below().deny("project/.claude/settings.local.json", "mcp__echo").is(["tool-denied"; 2]);
    Case::new().deny(SETTINGS, "Agent(scout)").is(["", "agent-denied"]);
    Case::new()
        .file(SETTINGS, json!({"deniedMcpServers": [{"serverName": "echo"}]}))
        .is(["server-denied"; 2]);
    Case::new().file(SETTINGS, json!({"model": 5, "permissions": {"deny": [TOOL]}})).is(["", ""]);
    let void = json!({"model": 5, "env": {"ENABLE_TOOL_SEARCH": "false"}});
    Case::new().deferred().file(SETTINGS, void).is(["settings-void", ""]);
}

#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_doctor_agrees_on_which_server_entry_counts() {
    let shared = || Case::new().file("project/.mcp.json", servers(echo(Some(false))));
    Case::new().file(".claude.json", "{}").is(["server-missing"; 2]);
    Case::new().file(".claude.json", "{,}").is(["malformed-file"; 2]);
    Case::new()
        .file(".claude.json", servers(json!({"command": "node", "env": {"A": 1}})))
        .is(["server-invalid"; 2]);
    Case::new().local(json!({"disabledMcpServers": ["echo"]})).is(["server-disabled"; 2]);
    Case::new().local(servers(echo(Some(false)))).is(["tool-deferred", ""]);
    shared().is(["tool-deferred", ""]);
    shared().local(servers(echo(Some(true)))).is(["", ""]);
    shared().file(SETTINGS, json!({"disabledMcpjsonServers": ["echo"]})).is(["", ""]);

    let case = Case::new().local(json!({"disabledMcpServers": ["echo"]}));
    case.project().git(&["worktree", "add", "../branch"]);
    Case { start: "branch", ..case }.is(["server-disabled"; 2]);
}

/// A headless run skips the question, so here the judge is Claude Code's own list of servers.
#[test]
#[ignore = "needs Claude Code: tests/real/run.sh"]
fn the_doctor_agrees_on_whether_a_projects_server_is_approved() {
    let shared =
        || Case::new().file(".claude.json", "{}").file("project/.mcp.json", servers(echo(Some(true))));
    let approval = json!({"enabledMcpjsonServers": ["echo"]});
    let by_itself = || shared().file("project/.claude/settings.json", &approval);
    for (case, cause, status) in [
        (shared(), "server-unapproved", "Pending approval"),
        (by_itself(), "server-unapproved", "Pending approval"),
        (by_itself().local(json!({"hasTrustDialogAccepted": true})), "", "Connected"),
        (shared().file(SETTINGS, &approval), "", "Connected"),
    ] {
        assert_eq!(case.causes(), [cause; 2]);
        claude::command(&case.project(), &Model::agreeable()).args(["mcp", "list"]).run().says(status);
    }
}
