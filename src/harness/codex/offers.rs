//! Which MCP tools are in the first request of Codex's sessions and agents.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use semver::Version;
use serde_json::Value;

use super::Codex;
use super::agents::{self, Agent};
use super::config::{self, Config};
use super::mcp::{self, DIRECT, GRACE, OMITTED};
use super::spelling::SERVERS;
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::offers::{Answer, Client, Offer, Server, Transport, Wait, unmodelled};
use crate::harness::withheld::{Removal, Withheld};
use crate::harness::{members, strings};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::names::{self, plain, split_tool};
use crate::rules::tools::ToolRules;
use crate::rules::values::Part;
use crate::rules::{Rule, Rules};
use crate::system::finding::{Code, Finding};
use crate::system::{environment, process};

const DEFAULT_GRACE_MS: u64 = 1000;

pub const CLIENT: Client = Client {
    tested: Version::new(0, 177, 3),
    name_tool: |server, tool, _| plain(&format!("mcp__{server}__{tool}")),
    speaks_stateless: false,
    retries: false,
    takes_odd_parameters: true,
};

pub fn offers(codex: &Codex, rules: &Rules, files: &Files) -> Vec<Offer> {
    let config = Config::load(codex, files);
    let starts = config.starts(files).and_then(|()| required_servers_start(codex, &config));
    let offer = |agent: Option<&Agent>, tool: &str| {
        let reached = starts.clone().and_then(|()| agent.map_or(Ok(()), Agent::loads));
        let reached = reached.and_then(|()| reaches(&config, tool));
        let doubt = doubt(&config, agent, &reached);
        let server = reached.map(|declared| start(&config, &declared));
        Offer { doubt, ..Offer::new(agent.map(|agent| agent.name.as_str()), tool, server) }
    };
    let mut offers: Vec<_> = rules.session_tools().iter().map(|tool| offer(None, tool)).collect();
    for agent in everyone(codex, &config, rules, files) {
        let selected = ToolRules::select(&rules.agents, &agent.name, &[]);
        let granted: IndexSet<_> = selected.grants().map(|(tool, _)| tool).collect();
        let served = granted.into_iter().filter(|tool| split_tool(tool).is_some());
        offers.extend(served.map(|tool| offer(Some(&agent), tool)));
    }
    offers
}

/// Codex ends if a server with `required = true` fails, so one server can take the tools of all.
fn required_servers_start(codex: &Codex, config: &Config) -> Result<(), Finding> {
    let required = members(&config.merged[SERVERS]).filter(|(_, entry)| entry["required"] == true);
    for declared in required.filter_map(|(name, _)| config.server(name).ok()) {
        let Transport::Stdio { command, env, cwd, .. } = start(config, &declared).transport else { continue };
        let path = env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let folder = codex.start.join(cwd.unwrap_or_default());
        if process::find_in(&command, path, folder.as_std_path()).is_none() {
            let message = format!(
                "Codex does not start, because the program of the required server {} is missing",
                declared.name
            );
            let finding = Finding::warning(Code::BootFails, message).at(&declared.file);
            return Err(finding.help("install it, or remove the server's `required = true`"));
        }
    }
    Ok(())
}

/// The agents of the governed folder, each as the definition that a session uses for its name.
fn everyone(codex: &Codex, config: &Config, rules: &Rules, files: &Files) -> Vec<Agent> {
    let mut used = IndexMap::new();
    if rules.agents.is_empty() {
        return Vec::new();
    }
    for layer in config.layers.iter().skip_while(|layer| layer.folder != codex.folder) {
        for agent in agents::of_layer(layer, files).0 {
            if layer.folder == codex.folder || used.contains_key(&agent.name) {
                used.insert(agent.name.clone(), agent);
            }
        }
    }
    used.into_values().collect()
}

/// The tool's server, if the files put the tool into the first request.
pub fn reaches(config: &Config, tool: &str) -> Result<Declaration, Finding> {
    let (name, bare) = owner(config, tool);
    let declared = config.server(&name)?;
    if !lets_through(&declared.config, bare.as_deref()) {
        let message = format!("`enabled_tools` or `disabled_tools` of the server {name} keeps {tool} out");
        return Err(Finding::warning(Code::ToolDenied, message).at(&declared.file).help("change that list"));
    }
    if !is_listed_as_direct(config, &name) && strings(&declared.config[OMITTED]).all(|it| it != "deferred") {
        let message = format!("Codex gives the model {tool} only after it has searched for it");
        let help = format!("set exposure = \"direct\" in the rule that declares the server {name}");
        return Err(Finding::warning(Code::ToolDeferred, message).at(&declared.file).help(help));
    }
    Ok(declared)
}

pub fn is_listed_as_direct(config: &Config, server: &str) -> bool {
    let listed = DIRECT.iter().fold(&config.merged, |value, key| &value[key]);
    strings(listed).any(|namespace| namespace == mcp::namespace(server))
}

/// The server as its table names it, and the tool without its prefix.
fn owner(config: &Config, tool: &str) -> (String, Option<String>) {
    let whole = plain(&names::as_wildcard(tool));
    let owners = members(&config.merged[SERVERS]).filter_map(|(name, _)| {
        let bare = whole.strip_prefix(&(mcp::namespace(name) + "__"))?;
        Some((name.clone(), (bare != "*").then(|| bare.to_owned())))
    });
    let written = || (split_tool(tool).map_or(tool, |(server, _)| server).to_owned(), None);
    owners.max_by_key(|(name, _)| name.len()).unwrap_or_else(written)
}

/// With no tool, whether any may get through.
fn lets_through(entry: &Value, tool: Option<&str>) -> bool {
    let is_it = |listed: &str| tool.is_none_or(|tool| plain(listed) == plain(tool));
    let is_disabled = tool.is_some() && strings(&entry["disabled_tools"]).any(is_it);
    !is_disabled && entry.get("enabled_tools").is_none_or(|enabled| strings(enabled).any(is_it))
}

fn wait(config: &Config, declared: &Declaration) -> Wait {
    match config.merged[GRACE].as_u64().unwrap_or(DEFAULT_GRACE_MS) {
        grace if grace == 0 || declared.config["required"] == true => Wait::Long,
        grace => Wait::UpTo(Duration::from_millis(grace)),
    }
}

pub fn start(config: &Config, declared: &Declaration) -> Server {
    let expand = |field, value: &Value| {
        let parts = declared.spelling.read_text(field, value)?;
        Part::fill(parts, environment::value_of).ok()
    };
    Server { wait: wait(config, declared), ..declared.start(expand) }
}

fn doubt(config: &Config, agent: Option<&Agent>, reached: &Result<Declaration, Finding>) -> Option<Finding> {
    if let Some(file) = config::managed_file() {
        return Some(unmodelled("an administrator configures Codex too", Some(file)));
    }
    let declared = match reached {
        Ok(declared) => declared,
        Err(cause) => {
            let model = agent.and_then(|agent| agent.keys.get("model")).or(config.merged.get("model"));
            let depends = cause.code == Code::ToolDeferred && model.is_some();
            return depends.then(|| unmodelled("Codex defers tools only for some models", None));
        }
    };
    if let Some(agent) =
        agent.filter(|agent| agent.file.is_none() || agents::unknown_key(&agent.keys).is_some())
    {
        let what = format!("{} is defined in a way that Codex may not load", agent.name);
        return Some(unmodelled(&what, Some(&agent.path)));
    }
    if strings(&declared.config[OMITTED]).any(|place| place == "direct") {
        return Some(unmodelled("the server's tools are omitted from the direct ones", Some(&declared.file)));
    }
    let what = format!("the first request does not wait long for the server, unless `{GRACE}` is 0");
    (wait(config, declared) != Wait::Long).then(|| unmodelled(&what, Some(&declared.file)))
}

/// For one of the names that a rule hides, of a server that starts.
pub fn still_offered(declared: &Declaration, rule: &Rule<McpRule>, tools: &str) -> Option<Finding> {
    let entry = &declared.config;
    let is_offered = match entry.get("enabled_tools") {
        _ if !names::is_glob(tools) => lets_through(entry, Some(tools)),
        None => true,
        Some(enabled) => strings(enabled).any(|tool| {
            let is_spared = rule.expose.get(tool).is_some_and(|exposure| *exposure != Exposure::Hidden);
            names::overlap(tools, tool) && !is_spared && lets_through(entry, Some(tool))
        }),
    };
    let message = format!("{} hides {}, but Codex still offers it", rule.id, rule.full_name(tools));
    let help = "name each tool in `disabled_tools` of this entry";
    is_offered.then(|| Finding::unmet(Code::StillOffered, message).at(&declared.file).help(help))
}

pub fn withheld(codex: &Codex, rules: &Rules, files: &Files) -> Vec<Withheld> {
    let config = Config::load(codex, files);
    let mut rows = Vec::new();
    for rule in &rules.mcp {
        let declared = config.server(rule.server()).ok();
        for tools in rule.hidden() {
            let cause = declared.as_ref().and_then(|declared| still_offered(declared, rule, tools));
            rows.push(Withheld::hidden(rule, tools, None, cause));
        }
    }
    for agent in everyone(codex, &config, rules, files) {
        let selected = ToolRules::select(&rules.agents, &agent.name, &[]);
        for removal in Removal::all(&selected, &[]) {
            let what = format!("{} has all the tools of its parent, under Codex's own names", agent.name);
            let answer = match removal.is_the_rest {
                true => Answer::Unmet(removal.still_offered(what).at(&agent.path)),
                false => Answer::Unknown(unmodelled(&what, Some(&agent.path))),
            };
            rows.push(removal.row(&agent.name, answer));
        }
    }
    rows
}
