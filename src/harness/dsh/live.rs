//! DSH's servers and tool filters as they are today, profile by profile.

use super::agents::{self, Filter};
use super::profile::{self, Layer, MCP_CLIENT, Profile, Switch};
use super::tools::{self, Known};
use super::{Dsh, spelling};
use crate::engine::Files;
use crate::harness::live::{Agent, Live, LiveServer};
use crate::rules::names::split_tool;
use crate::rules::values::is_identifier;

pub fn describe(dsh: &Dsh, files: &Files) -> Live {
    let mut live = Live::default();
    live.profiles = live.keep(profile::names(&dsh.home, files)).map_or(0, |names| names.len());
    for (_, profile) in dsh.profiles(files) {
        if let Some(profile) = live.keep(profile) {
            live.servers.extend(servers(&profile));
            live.agents.extend(filters(&profile));
        }
    }
    live
}

/// Without those that are just as a bundle ships them.
pub fn own_servers(dsh: &Dsh, files: &Files) -> Live {
    let mut live = describe(dsh, files);
    live.agents.clear();
    live.servers.retain(|server| server.declared.file.iter().all(|part| part != "node_modules"));
    live
}

fn servers(profile: &Profile) -> Vec<LiveServer> {
    let rows =
        profile.rows.iter().filter(|row| row.package == MCP_CLIENT && row.inserted.layer != Layer::Preset);
    let mut rows: Vec<_> = rows.filter_map(|row| Some((row.server()?, row))).collect();
    // Of two rows for one name, a rule takes the one that is switched on.
    rows.sort_by_key(|(name, row)| (*name, row.switch()));
    rows.dedup_by_key(|(name, _)| *name);
    let mut servers = Vec::new();
    for (name, row) in rows {
        let mut server =
            LiveServer::new(spelling::declaration(name, row), row.switch() == Switch::On, &["serverName"]);
        server.profile = Some(profile.name.clone());
        if let Some(id) = row.id.as_deref().filter(|id| is_identifier(id) && *id != format!("mcp-{name}")) {
            server.set(&["id"], id);
        }
        servers.push(server);
    }
    servers
}

fn filters(profile: &Profile) -> impl Iterator<Item = Agent> {
    agents::rows(profile).map(|(name, row)| {
        let filter = Filter::of(&row.config);
        let is_grantable = |tool: &str| {
            !filter.deny.contains(&tool)
                && (split_tool(tool).is_none() || matches!(tools::known(profile, tool), Known::Yes))
        };
        let denied = filter.deny.iter().filter(|_| filter.allow.is_none()).map(|&tool| tool.to_owned());
        Agent {
            denied: denied.collect(),
            ..Agent::new(name, &row.config_from.file.path, filter.allow.as_deref(), is_grantable)
        }
    })
}
