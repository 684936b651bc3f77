//! `agents` rules, on the `toolFilter` and the model of subagent rows. Without `allow`, a subagent inherits every tool.

use serde_json::Value;

use super::config;
use super::profile::{Profile, Row, Switch};
use super::tools::{self, Known};
use crate::document::Slot;
use crate::engine::{Goal, OnDelete, Want};
use crate::rules::Survey;
use crate::rules::names::{self, split_tool};
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding, RuleId};

pub struct Filter<'a> {
    pub allow: Option<Vec<&'a str>>,
    pub deny: Vec<&'a str>,
}

impl<'a> Filter<'a> {
    pub fn of(config: &'a Value) -> Self {
        let names = |key: &str| {
            Some(config["toolFilter"][key].as_array()?.iter().filter_map(Value::as_str).collect())
        };
        Self { allow: names("allow"), deny: names("deny").unwrap_or_default() }
    }

    pub fn listed(&self) -> Vec<&'a str> {
        self.allow.iter().flatten().copied().filter(|tool| !self.deny.contains(tool)).collect()
    }
}

/// The subagents that a session of the profile can call, with their names.
pub fn rows(profile: &Profile) -> impl Iterator<Item = (&str, &Row)> {
    let callable = profile.rows.iter().filter(|row| row.switch() != Switch::Off || profile.preset_owns(row));
    callable.filter_map(|row| Some((row.agent()?, row)))
}

/// `all` the profiles share the rows of the home's patch. The `delivered` agents have been seen to.
pub fn want(survey: &mut Survey, profile: &Profile, all: &[Profile], delivered: &[&str]) {
    let rules = survey.rules;
    for (name, row) in rows(profile).filter(|(name, _)| !delivered.contains(name)) {
        let selected = ToolRules::select(&rules.agents, name, &Filter::of(&row.config).listed());
        if selected.is_empty() || !selected.agree(survey, name) {
            continue;
        }
        survey.cover(&profile.patch);
        let shared = row.config_from.file.path == profile.home_patch.path;
        let profiles = if shared { all } else { std::slice::from_ref(profile) };
        let agent = Agent { name, row, profile, profiles };
        agent.report(survey, &selected);
        config::want(survey, profile, row, true, |survey, config| agent.wishes(survey, config).wishes);
    }
}

/// What the rules want of the config of a row that is yet to be written.
pub fn wishes_for(survey: &mut Survey, profile: &Profile, name: &str, row: &Row) -> Vec<Want> {
    let selected = ToolRules::select(&survey.rules.agents, name, &Filter::of(&row.config).listed());
    if !selected.agree(survey, name) {
        return Vec::new();
    }
    let agent = Agent { name, row, profile, profiles: std::slice::from_ref(profile) };
    agent.report(survey, &selected);
    agent.wishes(survey, &row.config).wishes
}

struct Agent<'a> {
    name: &'a str,
    row: &'a Row,
    profile: &'a Profile,
    /// The profiles in which a name must be known.
    profiles: &'a [Profile],
}

struct Wishes<'s, 'a> {
    survey: &'s Survey<'a>,
    wishes: Vec<Want>,
    findings: Vec<Finding>,
}

impl Wishes<'_, '_> {
    fn push(&mut self, rule: &RuleId, list: &str, tool: Option<&str>, goal: Goal) {
        let path = ["toolFilter", list];
        let slot = tool.map_or_else(|| Slot::key(&path), |tool| Slot::member(&path, tool));
        // A `deny` entry goes with its rule: once its tool is gone, the name would fail every call.
        let stays = matches!(goal, Goal::Absent | Goal::Exists(_));
        let on_delete = if stays { OnDelete::Leave } else { OnDelete::TakeBack };
        self.wishes.push(Want { on_delete, ..self.survey.new_want(rule, slot, goal) });
    }
}

impl Agent<'_> {
    fn report(&self, survey: &mut Survey, rules: &ToolRules) {
        self.wishes(survey, &self.row.config).findings.into_iter().for_each(|finding| survey.report(finding));
        for edit in rules.header_edits() {
            if edit.key != "model" && !edit.is_met_by(None) {
                survey.refuse(
                    [edit.rule],
                    &format!("`{}`", edit.key),
                    "of a header's keys, its rows have only `model`",
                );
            }
        }
    }

    fn wishes<'s, 'a>(&self, survey: &'s Survey<'a>, config: &Value) -> Wishes<'s, 'a> {
        let filter = Filter::of(config);
        let rules = ToolRules::select(&survey.rules.agents, self.name, &filter.listed());
        let mut out = Wishes { survey, wishes: Vec::new(), findings: Vec::new() };
        let exactly = rules.exactly();
        if let Some((tools, rule)) = &exactly {
            let usable: Vec<_> = tools.iter().copied().filter(|tool| self.doubt(tool).is_none()).collect();
            out.push(rule, "allow", None, Goal::Exists(usable.into()));
        }
        let has_list = filter.allow.is_some() || exactly.is_some();
        for (tool, rule) in rules.grants() {
            out.push(rule, "deny", Some(tool), Goal::Absent);
            match self.doubt(tool).filter(|_| has_list) {
                // A name that someone else listed is theirs to answer for; ours is pruned.
                Some(_) if filter.listed().contains(&tool) && split_tool(tool).is_none() => {
                    out.push(rule, "allow", Some(tool), Goal::AsIs)
                }
                Some(why) => out.findings.push(self.unmet(rule, &format!("does not get {tool}"), &why)),
                None if has_list => out.push(rule, "allow", Some(tool), Goal::Is(true.into())),
                None => {}
            }
        }
        for (tool, rule) in rules.settled() {
            out.push(rule, "allow", Some(tool), Goal::AsIs);
        }
        for (tool, rule) in rules.revoked(filter.allow.as_deref().unwrap_or_default()) {
            out.push(rule, "allow", Some(tool), Goal::Absent);
        }
        if !has_list {
            self.deny(&rules, &filter, &mut out);
        }
        for edit in rules.header_edits().into_iter().filter(|edit| edit.key == "model") {
            out.wishes.push(survey.new_want(&edit.rule.id, Slot::key(&["agentOptions", "model"]), edit.goal));
        }
        out
    }

    /// Takes tools from a subagent that inherits them all.
    fn deny(&self, rules: &ToolRules, filter: &Filter, out: &mut Wishes) {
        let plain = tools::plain_names(self.profile);
        let named =
            rules.removals().map(|(pattern, _)| pattern.as_str()).filter(|name| split_tool(name).is_some());
        let candidates: Vec<_> =
            plain.iter().copied().chain(named).filter(|tool| self.doubt(tool).is_none()).collect();
        for (tool, rule) in rules.revoked(&candidates) {
            out.push(rule, "deny", Some(tool), Goal::Is(true.into()));
        }
        let running = self.profile.rows.iter().filter(|row| row.switch() != Switch::Off);
        let servers: Vec<_> = running.filter_map(Row::server).collect();
        for (pattern, rule) in
            rules.removals().filter(|(pattern, _)| !filter.deny.contains(&pattern.as_str()))
        {
            let text = pattern.as_str();
            let reaches = |server: &&str| names::may_mean(pattern, &format!("mcp__{server}__*"));
            let why = match tools::known(self.profile, text) {
                Known::No(_) if servers.iter().any(reaches) => {
                    "a filter takes exact names only, and a server's tools are not known before it runs"
                        .to_owned()
                }
                Known::No(_) => continue,
                _ => match self.doubt(text) {
                    Some(why) => why,
                    None => continue,
                },
            };
            out.findings.push(self.unmet(rule, &format!("may keep {text}"), &why));
        }
    }

    /// Why the name is not safe to write.
    fn doubt(&self, tool: &str) -> Option<String> {
        self.profiles.iter().find_map(|profile| match tools::known(profile, tool) {
            Known::Yes => None,
            Known::No(why) => Some(why),
            Known::Perhaps => Some(match profile.unseen.first() {
                Some(bundle) => format!("the bundle {bundle} is not installed, so its tools are not known"),
                None => "it is none of DSH's own tools".to_owned(),
            }),
        })
    }

    fn unmet(&self, rule: &RuleId, what: &str, why: &str) -> Finding {
        let name = self.name;
        let message =
            format!("{name} {what}: {why}, and an unknown name in a filter makes every delegation fail");
        let finding = Finding::unmet(Code::UnknownTool, message);
        let file = if self.row.shipped.is_some() { &self.profile.patch } else { &self.row.config_from.file };
        finding.at(&file.path).rule(rule).help(
            "declare the tool's server, give DSH's exact name under `dsh.tools`, or edit the filter by hand",
        )
    }
}
