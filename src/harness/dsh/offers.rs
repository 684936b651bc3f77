//! Which MCP tools reach a profile's sessions and subagents.

use semver::Version;

use super::agents::{self, Filter};
use super::doubts::Doubts;
use super::profile::{Layer, Profile, Row, Switch};
use super::removals::HASH_DIGITS;
use super::tools::{self, Known};
use super::{boot, mcp, spelling};
use crate::harness::offers::{Client, ListedTool, Offer, Server};
use crate::rules::Rules;
use crate::rules::names::{self, split_tool};
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding};

pub const CLIENT: Client = Client {
    tested: Version::new(0, 1, 0),
    name_tool,
    speaks_stateless: false,
    retries: false,
    takes_odd_parameters: true,
};

fn name_tool(server: &str, tool: &str, _: &[ListedTool]) -> String {
    let name = format!("mcp__{server}__{tool}");
    let spelled = names::spelled(&name, "-");
    if spelled == name && !names::is_too_long(&name) {
        return name;
    }
    names::hashed(&spelled, server, tool, HASH_DIGITS)
}

pub fn of_profile(
    name: &str,
    profile: &Result<Profile, Finding>,
    rules: &Rules,
    doubts: &Doubts,
) -> Vec<Offer> {
    let defect = profile.as_ref().ok().and_then(|profile| boot::findings(profile).next());
    let booted = || defect.clone().map_or_else(|| profile.as_ref().map_err(Finding::clone), Err);
    let offer = |agent: Option<(&str, &Row)>, tool: &str| {
        let server = booted().and_then(|profile| judge(profile, agent, tool));
        let mut offer = Offer::new(agent.map(|(name, _)| name), tool, server);
        offer.profile = Some(name.to_owned());
        if let Ok(profile) = booted() {
            let row = agent.map(|(_, row)| row);
            offer.doubt = doubts.about(profile, &offer.server, row);
            offer.prerequisites = row.map(|row| prerequisites(profile, row, tool)).unwrap_or_default();
        }
        offer
    };
    let is_meant = |tool: &&String| {
        let mut exposing =
            rules.mcp.iter().filter(|rule| rule.is_for_profile(name) && rule.exposures().next().is_some());
        exposing.any(|rule| tool.starts_with(&rule.full_name("")))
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
    let name = server_of(profile, tool);
    let server = mcp::server(profile, name)?;
    is_in_running_groups(profile, server, Code::ServerDisabled)?;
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
        is_in_running_groups(profile, row, Code::AgentNotLoaded)?;
        passes(profile, agent, row, tool)?;
    }
    Ok(spelling::start(name, server))
}

/// A server's own name may hold `__`.
fn server_of<'a>(profile: &'a Profile, tool: &'a str) -> &'a str {
    let owners = profile
        .rows
        .iter()
        .filter_map(Row::server)
        .filter(|name| tool.starts_with(&format!("mcp__{name}__")));
    owners
        .max_by_key(|name| name.len())
        .unwrap_or_else(|| split_tool(tool).map_or(tool, |(server, _)| server))
}

fn is_in_running_groups(profile: &Profile, row: &Row, code: Code) -> Result<(), Finding> {
    for group in
        profile.groups(row).filter(|group| group.switch() == Switch::Off && !profile.preset_owns(group))
    {
        if let Some((_, place)) = &group.disabled {
            let message =
                format!("the row {} is in the group {}, which is disabled", row.label(), group.label());
            return Err(Finding::warning(code, message)
                .at(&place.file.path)
                .help("enable the group, or move the row"));
        }
    }
    Ok(())
}

/// The other MCP tools in a subagent's filter. If one of them is missing, every delegation fails.
fn prerequisites(profile: &Profile, row: &Row, granted: &str) -> Vec<(Server, String)> {
    let filter = Filter::of(&row.config);
    let mut found = Vec::new();
    for tool in filter.allow.iter().flatten().chain(&filter.deny) {
        if *tool != granted && split_tool(tool).is_some() {
            found.extend(judge(profile, None, tool).ok().map(|server| (server, (*tool).to_owned())));
        }
    }
    found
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
