//! Configurations that follow from a seed: servers, lists and layers of settings. One in four also
//! has something unusual.

use serde_json::{Value, json};

use super::setting::{Harness, PING, PROFILE_PATCH, Setting, agent_file, echo, server_row};
use crate::drivers::{ECHO_SERVER, pi};

#[path = "../../scenarios/properties/history/dice.rs"]
#[allow(dead_code, reason = "the histories use more of it")]
mod dice;
use dice::Dice;

const MANAGED: &str = "etc/claude-code/managed-settings.json";
const SETTINGS: &str = ".claude/settings.json";
const LAYERS: [&str; 3] = [SETTINGS, "project/.claude/settings.json", "project/.claude/settings.local.json"];
const PI_SETTINGS: &str = ".pi/agent/settings.json";

type Oddity = (&'static str, fn(&mut Setting));

pub struct Configuration {
    pub setting: Setting,
    /// None for an ordinary one.
    pub oddity: Option<&'static str>,
}

pub fn generate(seed: u64) -> Configuration {
    let mut dice = Dice::new(seed);
    let harness = Harness::ALL[(seed % 3) as usize];
    let mut setting = Setting::new(harness);
    if seed % 4 != 3 {
        ordinary_server(&setting, &mut dice);
        ordinary_agents(&setting, &mut dice);
        ordinary_layer(&setting, &mut dice);
        return Configuration { setting, oddity: None };
    }
    // On a working base, since another fault would hide what the oddity does.
    setting.server("echo", echo(&["ping"]), true).agent("scout", Some(&[harness.reader(), PING]));
    if dice.one_in(2) {
        list(&setting, "scout_2", &mut dice);
    }
    let own = match harness {
        Harness::Claude => CLAUDE,
        Harness::Dsh => DSH,
        Harness::Pi => PI,
    };
    // In turn, so that two hundred seeds meet them all.
    let all = [own, ANYWHERE].concat();
    let (name, apply) = all[(seed / 12) as usize % all.len()];
    apply(&mut setting);
    Configuration { setting, oddity: Some(name) }
}

fn ordinary_server(setting: &Setting, dice: &mut Dice) {
    let entry = match dice.below(10) {
        0 => return,
        1 => json!({"command": "no-such-program"}),
        2 => echo(&["pong"]),
        3 => json!({"command": "sh", "args": ["-c", "exit 1"]}),
        _ => echo(&["ping", "pong"]),
    };
    setting.server("echo", entry, !dice.one_in(5));
    if dice.one_in(4) {
        setting.server("notes", echo(&["find"]), dice.one_in(2));
    }
}

fn ordinary_agents(setting: &Setting, dice: &mut Dice) {
    list(setting, "scout", dice);
    if dice.one_in(4) {
        list(setting, "scout_2", dice);
    }
}

fn list(setting: &Setting, agent: &str, dice: &mut Dice) {
    let harness = setting.harness;
    let mut tools = vec![harness.reader()];
    if dice.one_in(3) {
        tools.push(harness.shell());
    }
    match (dice.below(7), harness) {
        (0, _) => {}
        (1, Harness::Claude | Harness::Dsh) => {
            setting.agent(agent, None);
            return;
        }
        (2, Harness::Claude) => tools.push("mcp__echo"),
        (2, Harness::Pi) => tools.push("mcp__echo__*"),
        (3, Harness::Claude) => tools.extend(["ToolSearch", PING]),
        _ => tools.push(PING),
    }
    setting.agent(agent, Some(&tools));
}

fn ordinary_layer(setting: &Setting, dice: &mut Dice) {
    if dice.one_in(2) {
        return;
    }
    match setting.harness {
        Harness::Claude => {
            let settings = match dice.below(5) {
                0 => json!({"env": {"ENABLE_TOOL_SEARCH": "false"}}),
                1 => json!({"permissions": {"allow": [PING]}}),
                _ => deny(dice.pick(&[PING, "mcp__echo", "mcp__notes", "Bash", "WebFetch"])),
            };
            setting.merge(dice.pick(&LAYERS), settings);
        }
        Harness::Pi => {
            let entry = match dice.below(3) {
                0 => json!({"enabled": false}),
                _ => json!({"toolExposure": {"ping": dice.pick(&["direct", "hidden", "deferred"])}}),
            };
            setting.merge("project/.pi/mcp.json", json!({"mcpServers": {"echo": entry}}));
        }
        Harness::Dsh => {
            let entry = json!({"id": dice.pick(&["mcp-echo", "tool-web"]), "disabled": !dice.one_in(3)});
            setting.patch(dice.pick(&[PROFILE_PATCH, ".dsh/cordis.patch.yml"]), entry);
        }
    }
}

fn deny(rule: &str) -> Value {
    json!({"permissions": {"deny": [rule]}})
}

/// Changes how the server `echo` is started.
fn restart(setting: &Setting, entry: Value) {
    if setting.harness == Harness::Dsh {
        setting
            .patch(PROFILE_PATCH, json!({"id": "mcp-echo", "config": server_row("echo", entry)["config"]}));
    } else {
        setting.server("echo", entry, true);
    }
}

/// A copy of the server whose tools have this schema.
fn with_schema(setting: &Setting, schema: &str) {
    let source = std::fs::read_to_string(ECHO_SERVER).unwrap();
    setting.home.write("odd.mjs", source.replace(r#"{ type: "object", properties: {} }"#, schema));
    restart(setting, json!({"command": "node", "args": [setting.home.path("odd.mjs"), "ping"]}));
}

const ANYWHERE: &[Oddity] = &[
    ("a tool with a dash in its name", |setting| {
        restart(setting, echo(&["find-it", "ping"]));
        setting.grant("find-it", "find_it");
        setting.agent("scout_3", Some(&[setting.harness.reader(), "mcp__echo__find_it"]));
    }),
    ("a parameter named $filter", |setting| {
        with_schema(setting, r#"{ type: "object", properties: { $filter: { type: "string" } } }"#);
    }),
    ("a server that takes 13 s to start", |setting| {
        restart(
            setting,
            json!({"command": "sh", "args": ["-c", format!("sleep 13; exec node {ECHO_SERVER} ping")]}),
        );
    }),
];

const CLAUDE: &[Oddity] = &[
    ("a managed deny rule", |setting| {
        setting.merge(MANAGED, deny("mcp__echo"));
    }),
    ("managed-mcp.json", |setting| {
        setting.merge("etc/claude-code/managed-mcp.json", json!({"mcpServers": {}}));
    }),
    ("allowManagedMcpServersOnly", |setting| {
        setting.merge(SETTINGS, json!({"allowedMcpServers": [{"serverName": "echo"}]}));
        let allowed = json!([{"serverName": "notes"}]);
        setting.merge(MANAGED, json!({"allowManagedMcpServersOnly": true, "allowedMcpServers": allowed}));
    }),
    ("strictPluginOnlyCustomization", |setting| {
        setting.merge(MANAGED, json!({"strictPluginOnlyCustomization": true}));
    }),
    ("a deny under allowManagedPermissionRulesOnly", |setting| {
        setting.merge(SETTINGS, deny(PING)).merge(MANAGED, json!({"allowManagedPermissionRulesOnly": true}));
    }),
    ("a managed agent of the same name", |setting| {
        setting.home.write("etc/claude-code/.claude/agents/scout.md", agent_file("scout", "tools: Bash\n"));
    }),
    ("a deny of Agent(*)", |setting| {
        setting.merge(SETTINGS, deny("Agent(*)"));
    }),
    ("a plugin's server", |setting| {
        let mut server = echo(&["ping", "plugged"]);
        server["alwaysLoad"] = true.into();
        setting.merge(".claude/skills/kit/.claude-plugin/plugin.json", json!({"name": "kit"}));
        setting.merge(".claude/skills/kit/.mcp.json", json!({"mcpServers": {"echo": server}}));
        let tool = "mcp__plugin_kit_echo__ping";
        setting
            .agent("scout", Some(&["Read", tool]))
            .home
            .policy(&format!("[agents.a]\ntools.add = ['{tool}']"));
    }),
    ("a timeout that is text", |setting| {
        setting.merge(".claude.json", json!({"mcpServers": {"echo": {"timeout": "30"}}}));
    }),
    ("settings that a mistake voids", |setting| {
        setting.merge(SETTINGS, deny(PING)).merge(SETTINGS, json!({"model": 5}));
    }),
    ("an agent that runs in the background", |setting| {
        let keys = format!("background: true\ntools: Read, {PING}\n");
        setting.home.write(".claude/agents/scout.md", agent_file("scout", &keys));
    }),
    ("a main session that is an agent", |setting| {
        setting.agent("lead", Some(&["Agent", "Read"])).merge(SETTINGS, json!({"agent": "lead"}));
    }),
];

const DSH: &[Oddity] = &[
    ("a filter with a tool that the server lacks", |setting| {
        setting.agent("scout_3", Some(&[PING, "mcp__echo__gone"]));
    }),
    ("a filter with a tool whose server is down", |setting| {
        setting.server("notes", json!({"command": "sh", "args": ["-c", "exit 1"]}), true);
        setting.agent("scout_3", Some(&[PING, "mcp__notes__find"]));
    }),
    ("DSH_TOOLS_MODE=code", |setting| setting.variables.push(("DSH_TOOLS_MODE", "code".to_owned()))),
    ("a disabled group", |setting| {
        let rows = [server_row("echo", echo(&["ping"]))];
        let group =
            json!({"id": "kit", "name": "cordis:group", "group": true, "disabled": true, "config": rows});
        setting.home.write(PROFILE_PATCH, format!("- {}\n", json!({"insert": [group]})));
        setting.agent("scout", None);
    }),
    ("a forked subagent", |setting| {
        setting.subagent_row("scout_3", json!({"provider": "fork", "toolFilter": {"deny": ["bash"]}}));
    }),
];

const PI: &[Oddity] = &[
    ("a project's -builtin:mcp", |setting| {
        setting.merge("project/.pi/settings.json", json!({"extensions": ["-builtin:mcp"]}));
    }),
    ("!builtin:*", |setting| {
        setting.merge(PI_SETTINGS, json!({"extensions": ["!builtin:*"]}));
    }),
    ("a project's +builtin:mcp", |setting| {
        setting.merge(PI_SETTINGS, json!({"extensions": ["-builtin:mcp"]}));
        setting.merge("project/.pi/settings.json", json!({"extensions": ["+builtin:mcp"]}));
    }),
    ("a project's adapter", |setting| {
        setting.merge("project/.pi/settings.json", json!({"packages": [pi::package("pi-mcp-adapter")]}));
    }),
    ("an adapter that is filtered out", |setting| {
        let package = json!({"source": pi::package("pi-mcp-adapter"), "extensions": []});
        setting.merge(PI_SETTINGS, json!({"packages": [package]}));
    }),
    ("a timeout of 0", |setting| {
        setting.merge(".pi/agent/mcp.json", json!({"mcpServers": {"echo": {"timeout": 0}}}));
    }),
    ("an extension that turns a tool off", |setting| {
        let source = "export default (pi) => pi.on('before_provider_request', ({ payload }) =>
          ({ ...payload, tools: payload.tools.filter((tool) => !tool.function.name.endsWith('ping')) }));";
        setting.home.write(".pi/agent/extensions/strict.js", source);
    }),
];
