//! Which MCP tools reach a profile's sessions and subagents.

use serde_json::Value;

use super::agents::{self, Filter};
use super::profile::{Layer, Profile, Row};
use super::tools::{self, Known};
use super::{boot, mcp};
use crate::document::patch::as_code;
use crate::harness::offers::{Offer, Server, Transport, split_tool};
use crate::rules::Rules;
use crate::rules::tools::ToolRules;
use crate::rules::values::is_variable_name;
use crate::system::finding::{Code, Finding};

pub fn of_profile(name: &str, profile: &Result<Profile, Finding>, rules: &Rules) -> Vec<Offer> {
    let defect = profile.as_ref().ok().and_then(|profile| boot::defects(profile).into_iter().next());
    let booted = || defect.clone().map_or_else(|| profile.as_ref().map_err(Finding::clone), Err);
    let offer = |agent: Option<(&str, &Row)>, tool: &str| Offer {
        profile: Some(name.to_owned()),
        agent: agent.map(|(name, _)| name.to_owned()),
        tool: tool.to_owned(),
        server: booted().and_then(|profile| judge(profile, agent, tool)),
    };
    let is_meant = |tool: &&String| {
        rules.mcp.iter().any(|rule| {
            rule.is_for_profile(name)
                && (rule.exposure.is_some() || !rule.expose.is_empty())
                && split_tool(tool).is_some_and(|(server, _)| server == rule.server())
        })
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
pub fn servers(name: &str, profile: &Result<Profile, Finding>, rules: &Rules) -> Vec<Server> {
    let named = rules.mcp.iter().filter(|rule| rule.is_for_profile(name));
    named.filter_map(|rule| judge(profile.as_ref().ok()?, None, rule.server()).ok()).collect()
}

fn judge(profile: &Profile, agent: Option<(&str, &Row)>, tool: &str) -> Result<Server, Finding> {
    let name = split_tool(tool).map_or(tool, |(server, _)| server);
    let server = mcp::server(profile, name)?;
    let file = &server.config_from.file.path;
    if server.inserted.layer == Layer::Preset && agent.is_none_or(|(_, row)| row.inserted.file.path != *file)
    {
        let finding = Finding::warning(
            Code::ServerInPreset,
            format!(
                "the {name} server is declared in an agent preset, so only that preset's sessions have it"
            ),
        );
        return Err(finding.at(file).help("move the row into the profile's cordis.patch.yml"));
    }
    if let Some((agent, row)) = agent {
        if let Some(failure) = failing_filter(profile, agent, row) {
            return Err(failure);
        }
        let filter = Filter::of(&row.config);
        let cause = match &filter.allow {
            _ if filter.deny.contains(&tool) => Some((
                Code::ToolDenied,
                format!("the `deny` list of {agent} holds {tool}"),
                "take it out of the list",
            )),
            Some(allow) if !allow.contains(&tool) => Some((
                Code::ToolUnlisted,
                format!("the `allow` list of {agent} does not hold {tool}"),
                "add it to the list",
            )),
            _ => None,
        };
        if let Some((code, message, help)) = cause {
            return Err(Finding::warning(code, message).at(&row.config_from.file.path).help(help));
        }
    }
    Ok(Server {
        name: name.to_owned(),
        file: file.clone(),
        transport: Transport::read(&server.config, |_, value| text(value)),
    })
}

pub fn failing_filter(profile: &Profile, agent: &str, row: &Row) -> Option<Finding> {
    let filter = Filter::of(&row.config);
    let mut names =
        filter.allow.iter().flatten().chain(&filter.deny).filter(|_| row.inserted.layer != Layer::Preset);
    names.find_map(|name| match tools::known(profile, name) {
        Known::No(why) => {
            let message =
                format!("every delegation to {agent} fails, because its `toolFilter` names {name}: {why}");
            Some(
                Finding::warning(Code::DelegationFails, message)
                    .at(&row.config_from.file.path)
                    .help("take the name out of the filter"),
            )
        }
        _ => None,
    })
}

/// Of code, only text and variables joined by `+` are understood.
fn text(value: &Value) -> Option<String> {
    let term = |term: &str| {
        let variable = term.trim_matches(['(', ')']).trim_end_matches(" ?? ''").strip_prefix("process.env.");
        match variable.filter(|name| is_variable_name(name)) {
            Some(name) => Some(std::env::var(name).unwrap_or_default()),
            None => serde_json::from_str::<String>(term).ok(),
        }
    };
    as_code(value)
        .map_or_else(|| value.as_str().map(str::to_owned), |code| code.split(" + ").map(term).collect())
}
