//! Which MCP tools are in the first request of a headless session of Gemini CLI, and of its agents.

use std::time::Duration;

use camino::Utf8PathBuf;
use indexmap::{IndexMap, IndexSet};
use semver::Version;
use serde_json::Value;

use super::agent_file::{self, Agent, GENERALIST, OWN_SERVERS};
use super::approval::Approvals;
use super::config::{self, Config};
use super::mcp::{self, LISTS};
use super::tool_names::{self, EVERYTHING};
use super::trust::Trust;
use super::{Gemini, agents, spelling};
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::offers::{Answer, Client, Offer, Server, Transport, Wait, unmodelled};
use crate::harness::withheld::{Removal, Withheld};
use crate::harness::{Standing, strings};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::names::{self, split_tool};
use crate::rules::{Rule, Rules};
use crate::system::environment;
use crate::system::finding::{Code, Finding};

pub const CLIENT: Client = Client {
    tested: Version::new(0, 72, 0),
    name_tool: |server, tool, _| tool_names::of_server(server, tool),
    speaks_stateless: false,
    retries: false,
    takes_odd_parameters: true,
};

/// What a session knows at its start.
pub struct Session<'a> {
    gemini: &'a Gemini,
    config: &'a Config,
    approvals: Approvals,
    files: &'a Files,
}

impl<'a> Session<'a> {
    pub fn new(gemini: &'a Gemini, config: &'a Config, files: &'a Files) -> Self {
        Self { gemini, config, approvals: Approvals::read(gemini, config, files), files }
    }

    /// The tool's server, if the files put the tool into the first request.
    pub fn reaches(&self, tool: &str) -> Result<Declaration, Finding> {
        let meant = tool_names::meant(tool, &self.config.server_names());
        let (server, bare) = split_tool(&meant).unwrap_or((tool, None));
        let declared = self.config.server(server)?;
        if !lets_through(&declared.config, bare) {
            let message = format!("`includeTools` or `excludeTools` of the server {server} keeps {tool} out");
            return Err(Finding::warning(Code::ToolDenied, message)
                .at(&declared.file)
                .help("change that list"));
        }
        self.approvals.offer(self.config, server, bare)?;
        Ok(declared)
    }

    /// Whether the agent can be started at all.
    pub fn starts(&self, agent: &Agent) -> Result<(), Finding> {
        agent.loads()?;
        if let Some(project) = self.project_of(agent) {
            agent.is_acknowledged(self.gemini, &project, self.files)?;
        }
        let switches =
            [&["agents", "overrides", &agent.name, "enabled"][..], &["experimental", "enableAgents"]];
        let is_off =
            |path: &&[&str]| *path.iter().fold(&self.config.merged, |value, key| &value[key]) == false;
        let Some(switch) = switches.into_iter().find(is_off) else { return Ok(()) };
        let message = format!("`{}` is false, so Gemini CLI does not start {}", switch.join("."), agent.name);
        Err(Finding::warning(Code::AgentDenied, message)
            .at(&self.config.origin(switch))
            .help("remove that key"))
    }

    fn project_of(&self, agent: &Agent) -> Option<Utf8PathBuf> {
        let folder = agent.file.path.parent()?.parent().filter(|folder| *folder != self.gemini.user)?;
        folder.parent().map(Into::into)
    }

    /// The agents of the governed folder, each as the definition that a session uses for its name.
    /// That is the first which loads, and a project's come first.
    fn agents(&self, servers: &[String]) -> IndexMap<String, Agent> {
        let read = |folder| agent_file::read(folder, servers, self.files).into_iter().flatten();
        let project = self.gemini.project_folder().filter(|_| self.config.trust == Trust::Given);
        let of_project = project.iter().flat_map(|folder| read(folder)).filter(|it| self.starts(it).is_ok());
        let mut of_project: IndexMap<_, _> = of_project.map(|agent| (agent.name.clone(), agent)).collect();
        let mut used = IndexMap::<_, Agent>::new();
        for agent in read(&self.gemini.folder) {
            if used.get(&agent.name).is_none_or(|first| first.defect().is_some()) {
                used.insert(agent.name.clone(), of_project.shift_remove(&agent.name).unwrap_or(agent));
            }
        }
        if self.gemini.is_in_hook {
            used.extend(of_project);
        }
        used
    }

    fn offer(&self, agent: Option<&Agent>, tool: &str) -> Offer {
        let reached = self.admits(agent, tool).and_then(|()| self.reaches(tool));
        let doubt = self.doubt(agent, tool, &reached);
        let name = agent.map(|agent| agent.name.as_str());
        Offer { doubt, ..Offer::new(name, tool, reached.map(|declared| start(&declared))) }
    }

    fn admits(&self, agent: Option<&Agent>, tool: &str) -> Result<(), Finding> {
        if let Some(obstacle) = self.config.obstacles().into_iter().next() {
            return Err(obstacle);
        }
        if let Some(lack) =
            self.config.trust.lack(&self.gemini.start).filter(|_| self.config.trust == Trust::Refused)
        {
            return Err(lack);
        }
        let Some(agent) = agent else { return Ok(()) };
        self.starts(agent)?;
        if agent.lists(tool) {
            return Ok(());
        }
        let message = format!("the `tools` of {} have no entry for {tool}", agent.name);
        Err(Finding::warning(Code::ToolUnlisted, message)
            .at(&agent.file.path)
            .help("run `reconcile --apply`"))
    }

    fn doubt(
        &self,
        agent: Option<&Agent>,
        tool: &str,
        reached: &Result<Declaration, Finding>,
    ) -> Option<Finding> {
        let code = reached.as_ref().err().map(|cause| cause.code);
        if matches!(code, Some(Code::BootFails | Code::AgentNotLoaded | Code::ProjectUntrusted)) {
            return None;
        }
        if let Some(file) = config::managed_file() {
            return Some(unmodelled("an administrator configures Gemini CLI too", Some(&file)));
        }
        let server = split_tool(tool).map_or(tool, |(server, _)| server);
        if let Some(agent) = agent.filter(|agent| agent.header[OWN_SERVERS].get(server).is_some()) {
            return Some(unmodelled("the agent brings a server of its own", Some(&agent.file.path)));
        }
        if let Some(file) = &self.approvals.unmodelled {
            return Some(unmodelled("a policy rule goes by more than a tool's full name", Some(file)));
        }
        let settings = &self.config.merged;
        if settings["general"]["defaultApprovalMode"] == "plan" || settings.get("adminPolicyPaths").is_some()
        {
            return Some(unmodelled("plan mode or `adminPolicyPaths` brings rules of its own", None));
        }
        if let Some(file) = self.extension_naming(server) {
            return Some(unmodelled("an extension may bring this server, or exclude its tools", Some(&file)));
        }
        self.config.trust.lack(&self.gemini.start).filter(|_| reached.is_ok() || self.has_project_settings())
    }

    fn has_project_settings(&self) -> bool {
        self.gemini.project_folder().is_some_and(|folder| folder.exists())
    }

    fn extension_naming(&self, server: &str) -> Option<Utf8PathBuf> {
        let folder = self.gemini.user.join("extensions");
        let manifests = self.files.list(&folder).ok()?.into_iter().filter(|(_, is_folder)| *is_folder);
        manifests.map(|(name, _)| folder.join(name).join("gemini-extension.json")).find(|manifest| {
            let excluded = self.files.peek(manifest, &["excludeTools"]).unwrap_or_default();
            self.files.peek(manifest, &[spelling::SERVERS, server]).is_some()
                || strings(&excluded).any(|tool| !tool_names::built_in().any(|own| tool.starts_with(own)))
        })
    }
}

pub fn offers(gemini: &Gemini, rules: &Rules, files: &Files) -> Vec<Offer> {
    let config = Config::load(gemini, files);
    let (session, servers) = (Session::new(gemini, &config, files), agents::server_names(&config, rules));
    let mut offers: Vec<_> = rules.session_tools().iter().map(|tool| session.offer(None, tool)).collect();
    if rules.agents.is_empty() {
        return offers;
    }
    for agent in session.agents(&servers).values() {
        let selected = agent.rules(rules);
        let granted: IndexSet<_> =
            selected.grants().map(|(tool, _)| tool_names::meant(tool, &servers)).collect();
        let served = granted.iter().filter(|tool| split_tool(tool).is_some_and(|(it, _)| it != EVERYTHING));
        offers.extend(served.map(|tool| session.offer(Some(agent), tool)));
    }
    offers
}

pub fn standing(gemini: &Gemini, files: &Files, agent: Option<&str>, tool: &str) -> Option<Standing> {
    let config = Config::load(gemini, files);
    let session = Session::new(gemini, &config, files);
    session.reaches(tool).ok()?;
    let Some(name) = agent.filter(|name| *name != GENERALIST) else {
        return Some(Standing { read_only: false });
    };
    let agent =
        session.agents(&config.server_names()).shift_remove(name).filter(|agent| agent.lists(tool))?;
    Some(Standing { read_only: !super::NAME.spec().writing_tools.iter().any(|tool| agent.lists(tool)) })
}

/// With no tool, whether any may get through.
fn lets_through(entry: &Value, tool: Option<&str>) -> bool {
    let is_included = |listed: &str| tool.is_none_or(|tool| listed.split('(').next() == Some(tool));
    !strings(&entry[LISTS.except]).any(|listed| Some(listed) == tool)
        && entry.get(LISTS.only).is_none_or(|included| strings(included).any(is_included))
}

pub fn start(declared: &Declaration) -> Server {
    let mut server =
        declared.start(|field, value| Some(spelling::expand(field, value.as_str()?, environment::value_of)));
    if let Transport::Stdio { env, .. } = &mut server.transport {
        env.retain(|name, _| !mcp::is_barred(name));
    }
    if declared.config["type"] == "sse" {
        server.transport = Transport::Opaque;
    }
    let limit = declared.config["timeout"].as_u64().map(Duration::from_millis);
    Server { wait: limit.map_or(Wait::Long, Wait::UpTo), ..server }
}

/// For one of the names that a rule hides, of a server that starts.
fn still_offered(declared: &Declaration, rule: &Rule<McpRule>, tools: &str) -> Option<Finding> {
    let entry = &declared.config;
    let is_offered = match entry.get(LISTS.only) {
        _ if !names::is_glob(tools) => lets_through(entry, Some(tools)),
        None => true,
        Some(included) => strings(included).any(|tool| {
            let is_spared = rule.expose.get(tool).is_some_and(|exposure| *exposure != Exposure::Hidden);
            names::overlap(tools, tool) && !is_spared && lets_through(entry, Some(tool))
        }),
    };
    let message = format!("{} hides {}, but Gemini CLI still offers it", rule.id, rule.full_name(tools));
    let help = "name each tool in `excludeTools` of this entry";
    is_offered.then(|| Finding::unmet(Code::StillOffered, message).at(&declared.file).help(help))
}

/// A tool that only lacks approval counts as offered, since an interactive session has it.
pub fn withheld(gemini: &Gemini, config: &Config, rules: &Rules, files: &Files) -> Vec<Withheld> {
    let mut rows = Vec::new();
    for rule in &rules.mcp {
        let declared = config.server(rule.server()).ok();
        for tools in rule.hidden() {
            let cause = declared.as_ref().and_then(|declared| still_offered(declared, rule, tools));
            rows.push(Withheld::hidden(rule, tools, None, cause));
        }
    }
    if rules.agents.iter().all(|rule| !rule.takes_a_power()) {
        return rows;
    }
    let (session, servers) = (Session::new(gemini, config, files), agents::server_names(config, rules));
    for agent in session.agents(&servers).values() {
        let selected = agent.rules(rules);
        let mut named = IndexSet::new();
        for removal in Removal::all(&selected, super::NAME.spec().writing_tools) {
            // A rule with a `source` holds a name in both spellings.
            if !named.insert(tool_names::spelled(removal.pattern.as_str()).into_owned()) {
                continue;
            }
            let is_granted = |tool: &str| selected.grants().any(|(entry, _)| agent_file::gives(entry, tool));
            if is_granted(removal.pattern.as_str())
                && selected.exactly().is_some_and(|(_, it)| it == removal.rule)
            {
                continue;
            }
            let keeps = |entry: &String| {
                !is_exception(&removal, entry, &is_granted) && session.gives_any(entry, &removal)
            };
            let kept = agent.held().into_iter().find(keeps).filter(|_| agent.defect().is_none());
            let answer =
                kept.map_or(Answer::Met, |entry| Answer::Unmet(kept_through(agent, &entry, &removal)));
            rows.push(removal.row(&agent.name, answer));
        }
    }
    rows
}

/// A grant makes an exception to a removal only if it is no wider than that.
fn is_exception(removal: &Removal, entry: &str, is_granted: &dyn Fn(&str) -> bool) -> bool {
    is_granted(entry) && (removal.is_the_rest || names::covers(&removal.pattern, entry))
}

impl Session<'_> {
    /// Whether an entry of a list brings a tool that the removal means.
    fn gives_any(&self, entry: &str, removal: &Removal) -> bool {
        let means =
            |name: &str| removal.pattern.matches(name) || removal.pattern.matches(&tool_names::spelled(name));
        if !entry.ends_with('*') {
            return means(entry) || names::may_mean(&removal.pattern, entry);
        }
        if entry == EVERYTHING && tool_names::built_in().any(|own| means(&tool_names::meant(own, &[]))) {
            return true;
        }
        let servers = self.config.server_names();
        let removed = tool_names::meant(removal.pattern.as_str(), &servers);
        let is_kept_out =
            !names::is_glob(&removed) && self.reaches(&removed).is_err_and(|it| it.code == Code::ToolDenied);
        let running =
            servers.iter().filter(|it| self.config.server(it).is_ok()).map(|it| format!("mcp__{it}__*"));
        let named = names::whole_server(entry).map(|_| entry.to_owned());
        let mut reaches = running.filter(|reach| agent_file::gives(entry, reach)).chain(named);
        !is_kept_out
            && reaches.any(|it| names::may_mean(&removal.pattern, &it) || agent_file::gives(&it, &removed))
    }
}

fn kept_through(agent: &Agent, entry: &str, removal: &Removal) -> Finding {
    let (name, what) = (&agent.name, removal.what());
    let message = match &agent.tools {
        None => format!("{name} keeps {what}: with no `tools`, it inherits every tool"),
        Some(_) => format!("{name} keeps {what}, through {}", tool_names::spelled(entry)),
    };
    let help = match entry.ends_with('*') {
        true => {
            "Gemini CLI cannot take single tools out of that; give the whole list, with `gemini.tools.exactly`"
        }
        false => "take it out of this file, or run `reconcile --apply`",
    };
    removal.still_offered(message).at(&agent.file.path).help(help)
}
