//! The doctor's rows for what the rules remove or hide, judged from a profile as it is.

use super::agents::{self, Filter};
use super::profile::{Profile, Row, Switch};
use super::{NAME, mcp, offers, removals, tools};
use crate::harness::offers::Answer;
use crate::harness::withheld::{Removal, Withheld};
use crate::rules::Rules;
use crate::rules::names::{self, split_tool};
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding};

pub fn of_profile(profile: &Profile, rules: &Rules) -> Vec<Withheld> {
    let mut rows = hidden(profile, rules);
    for (agent, row) in agents::rows(profile) {
        let selected = ToolRules::select(&rules.agents, agent, &Filter::of(&row.config).listed());
        for removal in Removal::all(&selected, NAME.spec().writing_tools) {
            let answer = answer(profile, agent, row, &removal);
            rows.push(removal.row(agent, answer));
        }
    }
    for row in &mut rows {
        row.profile = Some(profile.name.clone());
    }
    rows
}

fn hidden(profile: &Profile, rules: &Rules) -> Vec<Withheld> {
    let mut rows = Vec::new();
    for rule in rules.mcp.iter().filter(|rule| rule.is_for_profile(&profile.name)) {
        for tools in rule.hidden() {
            let cause = mcp::server(profile, rule.server()).ok().map(|row| {
                let message = format!("DSH offers every tool of a server, {} too", rule.full_name(tools));
                let finding = Finding::unmet(Code::StillOffered, message).at(&row.config_from.file.path);
                finding.help("disable the server's row, or leave DSH out of the rule")
            });
            rows.push(Withheld::hidden(rule, tools, None, cause));
        }
    }
    rows
}

fn answer(profile: &Profile, agent: &str, row: &Row, removal: &Removal) -> Answer {
    if offers::failing_filter(profile, agent, row).is_some() {
        return Answer::Met;
    }
    let (filter, file) = (Filter::of(&row.config), &row.config_from.file.path);
    let kept = if filter.allow.is_some() {
        let mut listed = filter.listed().into_iter();
        let entry =
            listed.find(|entry| !removal.spares(entry) && removals::means(profile, &removal.pattern, entry));
        entry.map(|entry| format!("its `allow` list holds {entry}"))
    } else {
        inherited(profile, &filter, removal).map(|tool| format!("it inherits {tool}"))
    };
    if let Some(how) = kept {
        let cause = removal.still_offered(format!("{agent} keeps {}: {how}", removal.what()));
        return Answer::Unmet(cause.at(file).help("give the subagent an `allow` list without it"));
    }
    let text = removal.pattern.as_str();
    let is_settled = filter.allow.is_some() || filter.deny.contains(&text) || split_tool(text).is_some();
    if is_settled || !tools::has_plugins(profile) {
        return Answer::Met;
    }
    let message =
        format!("{agent} inherits the tools of plugins, whose names are not known, so it may keep {text}");
    Answer::Unknown(Finding::warning(Code::MaybeOffered, message).at(file).rule(removal.rule))
}

/// A tool, or a server's tools, that the removal means and a subagent without `allow` has.
fn inherited(profile: &Profile, filter: &Filter, removal: &Removal) -> Option<String> {
    let is_kept =
        |tool: &&str| removal.pattern.matches(tool) && !filter.deny.contains(tool) && !removal.spares(tool);
    if let Some(tool) = tools::plain_names(profile).into_iter().find(is_kept) {
        return Some(tool.to_owned());
    }
    if filter.deny.contains(&removal.pattern.as_str()) {
        return None;
    }
    let servers = profile.rows.iter().filter(|row| row.switch() != Switch::Off).filter_map(Row::server);
    servers.map(|server| format!("mcp__{server}__*")).find(|tools| names::may_mean(&removal.pattern, tools))
}
