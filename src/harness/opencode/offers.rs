//! Which tools are in the first request of OpenCode's sessions and agents.

use std::rc::Rc;

use indexmap::IndexSet;
use semver::Version;
use serde_json::Value;

use super::config::{self, Config};
use super::editor::Taking;
use super::names;
use super::permissions::{Origin, Permissions};
use super::{OpenCode, PLUGIN, agents, defects, mcp};
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::offers::{Answer, Client, ListedTool, Offer, Server, unmodelled};
use crate::harness::strings;
use crate::harness::withheld::{Removal, Withheld};
use crate::rules::Rules;
use crate::rules::names::{spelled, split_tool};
use crate::rules::values::Part;
use crate::system::environment;
use crate::system::finding::{Code, Finding};

pub const CLIENT: Client = Client {
    tested: Version::new(1, 19, 5),
    name_tool: |server, tool, _| spelled(&format!("mcp__{server}__{tool}"), "-"),
    speaks_stateless: false,
    retries: false,
    takes_odd_parameters: true,
};

/// Each brings configuration that is not read here, or changes how tools are offered.
const VARIABLES: [&str; 6] = [
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_CONTENT",
    "OPENCODE_CONFIG_DIR",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
    "OPENCODE_EXPERIMENTAL_CODE_MODE",
    "OPENCODE_PERMISSION",
];

pub fn offers(opencode: &OpenCode, rules: &Rules, files: &Files) -> Vec<Offer> {
    let config = Config::of_session(opencode, files);
    let (starts, doubt) = (defects::starts(opencode, &config, files), doubt(opencode, &config, files));
    let offer = |agent: Option<&str>, tool: &str| {
        let reached = starts.clone().and_then(|()| reaches(&config, agent, tool));
        let sieve = reached.as_ref().ok().map(|declared| {
            let (server, permissions) =
                (declared.name.clone(), config.permissions(agent.unwrap_or(config.main_agent())));
            let denial =
                Finding::warning(Code::ToolDenied, format!("`permission` denies each tool of {tool}"));
            Rc::new(move |listed: &ListedTool| {
                let is_offered = permissions.offers(&names::of_server(&server, &listed.name));
                if is_offered {
                    Ok(())
                } else {
                    Err(denial.clone().help("allow one, after the key that denies it"))
                }
            }) as _
        });
        let doubt = doubt.clone().filter(|_| starts.is_ok());
        Offer { doubt, sieve, ..Offer::new(agent, tool, reached.map(|declared| start(&declared))) }
    };
    let mut offers: Vec<_> = rules.session_tools().iter().map(|tool| offer(None, tool)).collect();
    let governed = Config::governed(opencode, files);
    for name in governed.agents() {
        let selected = agents::select(rules, &governed, name);
        let granted: IndexSet<_> = selected.grants().map(|(tool, _)| tool).collect();
        offers.extend(
            granted.into_iter().filter(|it| split_tool(it).is_some()).map(|it| offer(Some(name), it)),
        );
    }
    offers
}

/// The tool's server, if the files put the tool into the first request of the agent or the main session.
pub fn reaches(config: &Config, agent: Option<&str>, tool: &str) -> Result<Declaration, Finding> {
    let servers = config.server_names();
    let (server, bare) = names::split(tool, &servers).unwrap_or_else(|| (tool.to_owned(), String::new()));
    let declared = config.server(&server)?;
    permits(config, agent, &names::of_server(&server, &bare), tool).map(|()| declared)
}

/// Of a wildcard, one tool is enough. `tool` is the policy's name for the key.
pub fn permits(config: &Config, agent: Option<&str>, key: &str, tool: &str) -> Result<(), Finding> {
    let name = agent.unwrap_or(config.main_agent());
    if config.agent(name)["disable"] == true {
        let finding = Finding::warning(Code::AgentNotLoaded, format!("{name} is switched off"));
        return Err(finding.at(config.origin(&["agent", name, "disable"])).help("remove its `disable`"));
    }
    let permissions = config.permissions(name);
    let is_offered = permissions.offers(key) || permissions.leak(key, &[]).is_some();
    let Some(entry) = permissions.decisive(key).filter(|_| !is_offered) else { return Ok(()) };
    let whose = match entry.origin {
        Origin::BuiltIn => "its built-in permissions",
        Origin::Global => "the global `permission`",
        Origin::Agent => "its own `permission` or `tools`",
    };
    let who = agent.unwrap_or("the main session");
    let message =
        format!("{who} does not get {tool}: the last key that fits it is \"{}\", in {whose}", entry.key);
    let finding = Finding::warning(Code::ToolDenied, message).at(config.origin_of(name, entry));
    Err(finding.help(format!("put \"{key}\": \"allow\" after that key")))
}

pub fn start(declared: &Declaration) -> Server {
    declared.start(|field, value: &Value| {
        let parts = declared.spelling.read_text(field, value)?;
        Part::fill(parts, |name| Some(environment::value_of(name).unwrap_or_default())).ok()
    })
}

fn doubt(opencode: &OpenCode, config: &Config, files: &Files) -> Option<Finding> {
    if let Some(file) = config::managed_file() {
        return Some(unmodelled("an administrator configures OpenCode too", Some(&file)));
    }
    if let Some(name) = VARIABLES.iter().find(|name| opencode.environment.variable(name).is_some()) {
        return Some(unmodelled(&format!("{name} is set"), None));
    }
    if let Some(path) = config.unread.iter().find_map(|finding| finding.path.as_ref()) {
        return Some(unmodelled("this could not be read", Some(path)));
    }
    let what = "a plugin can change OpenCode's configuration";
    if config.merged["plugin"].get(0).is_some() || strings(&config.merged["plugins"]).next().is_some() {
        return Some(unmodelled(what, Some(config.origin(&["plugin"]))));
    }
    for folder in config.folders.iter().flat_map(|it| [it.join("plugin"), it.join("plugins")]) {
        let mut scripts =
            files.list(&folder).unwrap_or_default().into_iter().map(|(name, _)| folder.join(name));
        let foreign = scripts.find(|it| matches!(it.extension(), Some("js" | "ts")) && !it.ends_with(PLUGIN));
        if let Some(script) = foreign {
            return Some(unmodelled(what, Some(&script)));
        }
    }
    None
}

/// An agent with its permissions, which are worked out once for all the tools that are to go.
struct Holder<'a> {
    agent: &'a str,
    permissions: Permissions,
}

impl<'a> Holder<'a> {
    fn new(config: &Config, agent: &'a str) -> Self {
        Self { agent, permissions: config.permissions(agent) }
    }
}

/// How the agent still gets something that is to go. `what` is the policy's name for that.
fn still_offered(config: &Config, holder: &Holder, takings: &[Taking], what: &str) -> Option<Finding> {
    let Holder { agent, permissions } = holder;
    let (taking, entry) = takings.iter().find_map(|it| Some((it, permissions.leak(&it.key, &it.spared)?)))?;
    let cause = match config.definitions(agent).any(|layer| layer.fault.is_some()) {
        true => "its header is not valid YAML".to_owned(),
        false if entry.origin == Origin::BuiltIn => "no key of `permission` denies it".to_owned(),
        false => format!("the key \"{}\" has the last word on it", entry.key),
    };
    let finding = Finding::unmet(Code::StillOffered, format!("{agent} keeps {what}, because {cause}"));
    let help = format!("end its `permission` with \"{}\": \"deny\"", taking.key);
    Some(finding.at(config.origin_of(agent, entry)).rule(taking.rule).help(help))
}

/// A row for each hidden tool, and one more for each other agent that still gets it.
fn hidden_rows(config: &Config, rules: &Rules) -> Vec<Withheld> {
    let hiding: Vec<_> = rules.mcp.iter().filter(|rule| !rule.hidden().is_empty()).collect();
    if hiding.is_empty() {
        return Vec::new();
    }
    let main = Holder::new(config, config.main_agent());
    let others = config.agents().into_iter().filter(|agent| *agent != main.agent);
    let others: Vec<_> = others.map(|agent| Holder::new(config, agent)).collect();
    let mut rows = Vec::new();
    for rule in hiding {
        let runs = config.server(rule.server()).is_ok();
        for tools in rule.hidden() {
            let takings = if runs { mcp::hiding(rule, tools) } else { Vec::new() };
            let what = rule.full_name(tools);
            rows.push(Withheld::hidden(rule, tools, None, still_offered(config, &main, &takings, &what)));
            for other in &others {
                let cause = still_offered(config, other, &takings, &what);
                rows.extend(cause.map(|cause| Withheld::hidden(rule, tools, Some(other.agent), Some(cause))));
            }
        }
    }
    rows
}

/// What the files say of each tool that is to go.
pub fn rows(governed: &Config, config: &Config, rules: &Rules) -> Vec<Withheld> {
    let mut rows = hidden_rows(config, rules);
    let takes_any =
        rules.agents.iter().any(|rule| rule.tools.exactly.is_some() || !rule.tools.remove.is_empty());
    let (servers, started) = (config.server_names(), config.agents());
    for name in governed.agents().into_iter().filter(|name| takes_any && started.contains(name)) {
        let selected = agents::select(rules, governed, name);
        let given: Vec<_> = selected.grants().flat_map(|(tool, _)| names::keys(tool, &servers)).collect();
        let writing: Vec<_> =
            names::WRITING.into_iter().filter(|tool| !given.iter().any(|it| it == tool)).collect();
        let holder = Holder::new(config, name);
        for removal in Removal::all(&selected, &writing) {
            let takings = agents::takings(&removal, &selected, &servers);
            let cause = still_offered(config, &holder, &takings, removal.what());
            rows.push(removal.row(name, cause.map_or(Answer::Met, Answer::Unmet)));
        }
    }
    rows
}

pub fn withheld(opencode: &OpenCode, rules: &Rules, files: &Files) -> Vec<Withheld> {
    let config = Config::of_session(opencode, files);
    let mut rows = rows(&Config::governed(opencode, files), &config, rules);
    // An OpenCode that does not start offers nothing, which says nothing of the day on which it does.
    if let Some(doubt) =
        defects::starts(opencode, &config, files).err().or_else(|| doubt(opencode, &config, files))
    {
        for row in rows.iter_mut().filter(|row| row.answer.cause().is_none()) {
            row.answer = Answer::Unknown(doubt.clone());
        }
    }
    rows
}
