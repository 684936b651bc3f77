//! gentle-shell's agent files. An agent with no tool list, or an empty one, gets Pi's default tools,
//! so a list is never emptied and only `tools.exactly` creates one.

use std::rc::Rc;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use super::gentle::Gentle;
use crate::document::front_matter::Header;
use crate::document::tool_list::ToolList;
use crate::document::{Dialect, Format, Slot, text};
use crate::finding::Finding;
use crate::harness::markdown::{self, Body};
use crate::harness::tools::ToolRules;
use crate::harness::{Certainty, File, Files, Goal, Survey};
use crate::policy::pattern::wildcard;

const DEFAULT_TOOLS: [&str; 4] = ["read", "bash", "edit", "write"];

pub struct Agent {
    pub name: String,
    pub file: Rc<File>,
}

/// The agents below a folder, in the order in which a later one of a name wins. A file without a
/// header, such as a README, is none.
pub fn read(folder: &Utf8Path, files: &Files) -> Vec<Result<Agent, Finding>> {
    let mut agents = Vec::new();
    for listed in paths(folder, files) {
        let paths = listed.map_err(|finding| agents.push(Err(finding))).unwrap_or_default();
        files.preload(&paths, Format::Markdown);
        for path in &paths {
            let agent = markdown::read_agent(files, path).map(|file| {
                let name = Header::parse(file.text())?.scalar("name").or(file.path.file_stem())?.to_owned();
                Some(Agent { name, file })
            });
            agents.extend(agent.transpose());
        }
    }
    agents
}

/// The files that could be agents, for each of the two folders that hold them.
pub fn paths(base: &Utf8Path, files: &Files) -> [Result<Vec<Utf8PathBuf>, Finding>; 2] {
    ["agents", "subagents"].map(|name| {
        let folder = base.join(name);
        let entries = files.list(&folder)?.into_iter();
        let names = entries.filter(|(name, is_folder)| !is_folder && markdown::is_agent_file_name(name));
        Ok(names.map(|(name, _)| folder.join(name)).collect())
    })
}

pub fn want(gentle: &Gentle, survey: &mut Survey) {
    if !survey.rules.concern_agents() {
        return;
    }
    let manifest = gentle.manifest(survey.files);
    let overlay_path = gentle.overlay(survey.files);
    let overlay = overlay_path.as_ref().and_then(|path| survey.read(path, Format::Json));
    let mut tools = Tools { gentle, overlay, unread: false };
    survey.enter(&[&gentle.home]);
    let agents = markdown::readable(survey, read(&gentle.home, survey.files), &mut tools.unread);
    let winners: std::collections::HashMap<_, _> = agents
        .iter()
        .map(|agent| (&agent.name, &agent.file.path))
        .filter(|_| overlay_path.is_some())
        .collect();
    for agent in &agents {
        let body = if overlay_path.is_some()
            && manifest.manages(&agent.file)
            && !markdown::edits_managed(survey.rules, &agent.file, &agent.name)
        {
            Body::Managed
        } else {
            Body::Editable
        };
        // An overlay goes by name, so it follows the file that gentle-shell uses.
        let shadowed = winners.get(&agent.name).is_some_and(|&winner| *winner != agent.file.path);
        if !shadowed && (overlay_path.is_none() || tools.overlay.is_some()) {
            tools.want(survey, agent, body);
        } else {
            survey.doubt(&agent.file, Certainty::Partial);
        }
        markdown::want_agent_body(survey, &agent.file, &agent.name, body);
        if let Some(lock) = manifest.lock() {
            survey.lock(&agent.file, lock);
        }
        if agent.file.text().starts_with(text::BOM) {
            let message = "gentle-shell does not see a header after a byte order mark, so the agent gets bash, edit and write";
            survey.report(
                Finding::warning("byte-order-mark", message)
                    .at(&agent.file.path)
                    .help("save the file as UTF-8 without BOM"),
            );
        }
    }
    if let (Some(overlay), true) = (&tools.overlay, tools.unread) {
        survey.doubt(overlay, Certainty::Partial);
    }
}

struct Tools<'a> {
    gentle: &'a Gentle,
    overlay: Option<Rc<File>>,
    /// Whether some agent's list is unknown, and with it what the overlay should hold.
    unread: bool,
}

impl Tools<'_> {
    fn want(&mut self, survey: &mut Survey, agent: &Agent, body: Body) {
        let file = &agent.file;
        if !survey.rules.agents.iter().any(|rule| rule.names(&agent.name)) {
            return;
        }
        let list =
            ToolList::parse(file.text(), "tools", Dialect::Gentle).map_err(|fault| file.finding(fault));
        let Some(list) = survey.check(file, list) else {
            self.unread = true;
            return;
        };
        let listed: Vec<_> = list.iter().flat_map(ToolList::names).collect();
        let rules = ToolRules::select(&survey.rules.agents, &agent.name, &listed);
        if rules.is_empty() || !rules.agree(survey, &agent.name) {
            return;
        }
        survey.cover(file);
        let exactly = rules.exactly().filter(|(tools, _)| !tools.is_empty());
        if listed.is_empty() && exactly.is_none() {
            return report_default_tools(survey, agent, list.as_ref(), &rules);
        }
        // An overlay can only add to a list and take from it, so a whole list goes into the file if it may.
        let overlaid = self.overlay.is_some() && (exactly.is_none() || body == Body::Managed);
        if let Some((tools, rule)) = exactly.filter(|_| !overlaid) {
            let slot = Slot::ToolList { list: "tools".into(), dialect: Dialect::Gentle };
            survey.want(file, rule, slot, Goal::Exists(tools.into()));
        }
        let revoked = rules.revoked(if overlaid && listed.is_empty() { &DEFAULT_TOOLS } else { &listed });
        for (tool, rule) in rules.grants() {
            let covers = |entry: &&str| wildcard(entry, tool) && rules.revoker(entry).is_none();
            match (overlaid, listed.iter().any(covers)) {
                (_, true) => survey.want(file, rule, slot(tool), Goal::AsIs),
                (false, false) => survey.want(file, rule, slot(tool), Goal::Is(true.into())),
                (true, false) => {
                    self.want_in_overlay(survey, agent, rule, "add", tool, Goal::Is(true.into()))
                }
            }
            if list.iter().flat_map(ToolList::misread).any(|name| name == tool) {
                survey.report(misread(tool, &agent.name).at(&file.path).rule(rule));
            }
        }
        for (tool, rule) in rules.settled() {
            survey.want(file, rule, slot(tool), Goal::AsIs);
            self.want_in_overlay(survey, agent, rule, "add", tool, Goal::AsIs);
        }
        let empties = revoked.len() == listed.len();
        if let (Some((_, rule)), true) = (revoked.first(), empties && rules.grants().next().is_none()) {
            let message = format!(
                "{rule} would empty the tool list of {}, and an empty list grants bash, edit and write",
                agent.name
            );
            let finding = Finding::unmet("last-tool", message).at(&file.path).rule(rule);
            return survey.report(finding.help("list the tools that the agent should have"));
        }
        for (tool, rule) in revoked {
            // A file that gentle-pi no longer updates can be rid of the entry at no cost.
            match overlaid && (body == Body::Managed || empties) {
                true => self.want_in_overlay(survey, agent, rule, "remove", tool, Goal::Is(true.into())),
                false => survey.want(file, rule, slot(tool), Goal::Absent),
            }
        }
    }

    fn want_in_overlay(
        &self,
        survey: &mut Survey,
        agent: &Agent,
        rule: &Arc<str>,
        list: &str,
        tool: &str,
        goal: Goal,
    ) {
        if let Some(overlay) = &self.overlay {
            survey.enter(&[&self.gentle.home, &self.gentle.config]);
            survey.want(overlay, rule, Slot::member(&[&agent.name, list], tool), goal);
            survey.enter(&[&self.gentle.home]);
        }
    }
}

/// What the plan and the doctor both say of a name with a comment stuck to it.
pub fn misread(tool: &str, agent: &str) -> Finding {
    let message = format!(
        "gentle-shell takes the comment after {tool} for part of its name, so {agent} does not get it"
    );
    Finding::unmet("tool-misread", message).help("move the comment to a line of its own")
}

fn slot(tool: &str) -> Slot {
    Slot::Tool { list: "tools".into(), dialect: Dialect::Gentle, name: tool.to_owned() }
}

/// Reports the rules that an agent with no usable list cannot meet.
fn report_default_tools(survey: &mut Survey, agent: &Agent, list: Option<&ToolList>, rules: &ToolRules) {
    let name = &agent.name;
    let granted = rules.grants().map(|(tool, rule)| {
        (rule, format!("{name} does not get {tool}: it has no tool list, and a list would take its default tools away"))
    });
    let revoked = rules.revoked(&DEFAULT_TOOLS).into_iter().map(|(tool, rule)| {
        (rule, format!("{name} keeps {tool}: it has no tool list, so it gets Pi's default tools"))
    });
    for (rule, message) in granted.chain(revoked) {
        let finding = match list.map(ToolList::editable) {
            Some(Err(fault)) => agent.file.finding(fault),
            _ => Finding::unmet("no-tool-list", message)
                .at(&agent.file.path)
                .help("give the agent a `tools:` list, or use `tools.exactly`"),
        };
        survey.report(finding.rule(rule));
    }
}
