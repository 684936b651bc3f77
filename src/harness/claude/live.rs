//! Claude Code's servers and tool lists as they are today.

use serde_json::Value;

use super::agent_file::{self, DISALLOWED, TOOLS};
use super::spelling::{ClaudeSpelling, SERVERS};
use super::{Paths, tool_names};
use crate::document::Format;
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::live::{Agent, Live, LiveServer};

pub fn servers(paths: &Paths, files: &Files) -> Live {
    let mut live = Live::default();
    let servers = files.read(&paths.servers, Format::Json).and_then(|file| file.value(&[SERVERS]));
    let allowed = files.peek(&paths.settings, &["permissions", "allow"]).unwrap_or_default();
    for (name, config) in live.keep(servers).flatten().iter().filter_map(Value::as_object).flatten() {
        let declared = Declaration::new(name, &paths.servers, config.clone(), &ClaudeSpelling);
        let mut server = LiveServer::new(declared, true, &["alwaysLoad"]);
        if let Some(always) = config["alwaysLoad"].as_bool() {
            server.set(&["exposure"], if always { "direct" } else { "deferred" });
        }
        let whole = [format!("mcp__{name}"), format!("mcp__{name}__*")].map(Value::from);
        if allowed.as_array().into_iter().flatten().any(|rule| whole.contains(rule)) {
            server.set(&["allow"], true);
        }
        live.servers.push(server);
    }
    live
}

pub fn describe(paths: &Paths, files: &Files) -> Live {
    let mut live = servers(paths, files);
    for agent in agent_file::read(&paths.agents, files) {
        let Some(agent) = live.keep(agent).filter(|agent| agent.loads().is_ok()) else { continue };
        let [list, denials] = [TOOLS, DISALLOWED].map(|key| live.keep(agent.list(key)).flatten());
        let is_grantable = |tool: &str| tool_names::is_well_formed(tool) && agent.allows(tool).is_ok();
        // To remove a listed tool would be an edit.
        let is_unlisted =
            |tool: &&str| !list.iter().flatten().any(|listed| tool_names::disallows(tool, listed));
        live.agents.push(Agent {
            denied: denials.into_iter().flatten().filter(is_unlisted).map(str::to_owned).collect(),
            ..Agent::new(&agent.name, &agent.file.path, list.as_deref(), is_grantable)
        });
    }
    live
}
