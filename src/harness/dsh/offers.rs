//! Which MCP tools reach a profile's sessions and subagents.

use super::agents::{self, Filter};
use super::profile::{Layer, Profile, Row};
use super::tools::{self, Known};
use super::{boot, mcp, spelling};
use crate::harness::offers::{Offer, Server};
use crate::rules::Rules;
use crate::rules::names::split_tool;
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding};

pub fn of_profile(name: &str, profile: &Result<Profile, Finding>, rules: &Rules) -> Vec<Offer> {
    let defect = profile.as_ref().ok().and_then(|profile| boot::findings(profile).next());
    let booted = || defect.clone().map_or_else(|| profile.as_ref().map_err(Finding::clone), Err);
    let offer = |agent: Option<(&str, &Row)>, tool: &str| {
        let server = booted().and_then(|profile| judge(profile, agent, tool));
        Offer { profile: Some(name.to_owned()), ..Offer::new(agent.map(|(name, _)| name), tool, server) }
    };
    let is_meant = |tool: &&String| {
        let (server, _) = split_tool(tool).unwrap_or_default();
        rules.for_server(server).any(|rule| rule.is_for_profile(name) && rule.exposures().next().is_some())
    };
    let mut offers: Vec<_> =
        rules.session_tools().iter().filter(is_meant).map(|tool| offer(None, tool)).collect();
    for (agent, row) in profile.iter().flat_map(agents::rows) {
        let selected = ToolRules::select(&rules.agents, agent, &Filter::of(&row.config).listed());
        let granted: indexmap::IndexSet<_> =
            selected.grants().map(|(tool, _)| tool).filter(|tool| split_tool(tool).is_some()).collect();
        offers.extend(granted.into_iter().map(|tool| offer(Some((agent, row)), tool)));
    }
    offers
}

/// The rules' servers that the profile would start.
pub fn servers(profile: &Profile, rules: &Rules) -> Vec<Server> {
    let named = rules.mcp.iter().filter(|rule| rule.is_for_profile(&profile.name));
    named.filter_map(|rule| judge(profile, None, rule.server()).ok()).collect()
}

fn judge(profile: &Profile, agent: Option<(&str, &Row)>, tool: &str) -> Result<Server, Finding> {
    let name = split_tool(tool).map_or(tool, |(server, _)| server);
    let server = mcp::server(profile, name)?;
    let file = &server.config_from.file.path;
    if server.inserted.layer == Layer::Preset && agent.is_none_or(|(_, row)| row.inserted.file.path != *file)
    {
        let message = format!(
            "the {name} server is declared in an agent preset, so only that preset's sessions have it"
        );
        let help = "move the row into the profile's cordis.patch.yml";
        return Err(Finding::warning(Code::ServerInPreset, message).at(file).help(help));
    }
    if let Some((agent, row)) = agent {
        passes(profile, agent, row, tool)?;
    }
    Ok(spelling::start(name, server))
}

/// Whether the subagent's filter lets the tool through.
fn passes(profile: &Profile, agent: &str, row: &Row, tool: &str) -> Result<(), Finding> {
    if let Some(failure) = failing_filter(profile, agent, row) {
        return Err(failure);
    }
    let (filter, file) = (Filter::of(&row.config), &row.config_from.file.path);
    if filter.deny.contains(&tool) {
        let message = format!("the `deny` list of {agent} holds {tool}");
        return Err(Finding::warning(Code::ToolDenied, message).at(file).help("take it out of the list"));
    }
    if filter.allow.is_some_and(|allow| !allow.contains(&tool)) {
        let message = format!("the `allow` list of {agent} does not hold {tool}");
        return Err(Finding::warning(Code::ToolUnlisted, message).at(file).help("add it to the list"));
    }
    Ok(())
}

pub fn failing_filter(profile: &Profile, agent: &str, row: &Row) -> Option<Finding> {
    if row.inserted.layer == Layer::Preset {
        return None;
    }
    let filter = Filter::of(&row.config);
    for name in filter.allow.iter().flatten().chain(&filter.deny) {
        if let Known::No(why) = tools::known(profile, name) {
            let message =
                format!("every delegation to {agent} fails, because its `toolFilter` names {name}: {why}");
            let finding = Finding::warning(Code::DelegationFails, message).at(&row.config_from.file.path);
            return Some(finding.help("take the name out of the filter"));
        }
    }
    None
}
