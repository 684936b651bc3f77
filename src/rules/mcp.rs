//! `mcp` rules: servers, and how their tools reach the model.

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::checks::require;
use super::names::plain;
use super::pattern::Pattern;
use super::spelling::Field;
use super::values::{Template, Variable, is_http_address, is_identifier};
use super::{Abilities, Conventions, Existing, Kind, Problem, Rule, Rules, State, Survey};
use crate::system::finding::{Code, Finding};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct McpRule {
    /// The server's name. Default: the rule's name.
    pub server: Option<String>,
    /// The program of a stdio server. With neither this nor `url`, an existing server is adjusted.
    pub command: Option<Template>,
    /// The program's arguments.
    pub args: Option<Vec<Template>>,
    /// The program's working directory.
    pub cwd: Option<Template>,
    /// The program's environment. false says that a variable must not be set.
    pub env: IndexMap<String, Variable>,
    /// The address of a streamable HTTP server.
    pub url: Option<Template>,
    /// HTTP headers. false says that a header must not be set.
    pub headers: IndexMap<String, Variable>,
    /// How the server's tools reach the model.
    pub exposure: Option<Exposure>,
    /// How single tools reach the model, by their names without the server's prefix.
    pub expose: IndexMap<String, Exposure>,
    /// true lets the model call the server's tools without asking, where the harness has such a list.
    pub allow: bool,
    /// Any other key of the server's entry, written as it is.
    pub extra: Map<String, Value>,
    /// "absent" removes the server.
    pub state: Option<State>,
    /// Who wins when someone else has set a value.
    pub existing: Existing,
    /// DSH only: globs on the names of profiles. Default: all profiles.
    pub profiles: Option<Vec<Pattern>>,
    /// DSH only: the id of a new row. Default: "mcp-" and the server's name.
    pub id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Exposure {
    /// Offered to the model in every request.
    Direct,
    /// Offered once the model has searched for it.
    Deferred,
    /// Reachable from Pi's scripts only.
    Codemode,
    /// Never offered.
    Hidden,
}

impl Exposure {
    pub fn key(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Deferred => "deferred",
            Self::Codemode => "codemode",
            Self::Hidden => "hidden",
        }
    }
}

impl McpRule {
    /// Whether the rule gives the field a value, or something inside it.
    pub fn sets(&self, field: Field) -> bool {
        match field {
            Field::Command => self.command.is_some(),
            Field::Args => self.args.is_some(),
            Field::Cwd => self.cwd.is_some(),
            Field::Env => self.env.values().any(|variable| variable.0.is_some()),
            Field::Url => self.url.is_some(),
            Field::Headers => self.headers.values().any(|variable| variable.0.is_some()),
        }
    }

    fn is_stdio(&self) -> bool {
        [Field::Command, Field::Args, Field::Cwd, Field::Env].into_iter().any(|field| self.sets(field))
    }

    fn is_http(&self) -> bool {
        self.sets(Field::Url) || self.sets(Field::Headers)
    }

    /// What the rule wants for the server, and for each of its tools.
    pub fn exposures(&self) -> impl Iterator<Item = Exposure> {
        self.exposure.iter().chain(self.expose.values()).copied()
    }

    pub fn asks(&self, exposure: Exposure) -> bool {
        self.exposures().any(|wanted| wanted == exposure)
    }

    /// The names and patterns in `expose` that have this exposure.
    pub fn exposed(&self, exposure: Exposure) -> impl Iterator<Item = &str> {
        self.expose.iter().filter(move |(_, wanted)| **wanted == exposure).map(|(tool, _)| tool.as_str())
    }

    /// The names and patterns of the tools that the rule hides, without the server's prefix.
    pub fn hidden(&self) -> Vec<&str> {
        let whole = (self.exposure == Some(Exposure::Hidden)).then_some("*");
        whole.into_iter().chain(self.exposed(Exposure::Hidden)).collect()
    }

    /// Whether the rule does nothing but take away, so that it holds where the server does not run.
    pub fn only_withholds(&self) -> bool {
        let shows = self.exposures().any(|wanted| wanted != Exposure::Hidden);
        let gives = shows || self.allow || self.is_stdio() || self.is_http() || !self.extra.is_empty();
        let unsets = !self.env.is_empty() || !self.headers.is_empty();
        let takes = self.asks(Exposure::Hidden) || unsets || self.only_removes();
        takes && !gives
    }
}

impl Rule<McpRule> {
    pub fn server(&self) -> &str {
        self.body.server.as_deref().unwrap_or(&self.name)
    }

    /// Whether the rule creates the server, as opposed to adjusting one that exists.
    pub fn declares(&self) -> bool {
        self.command.is_some() || self.url.is_some()
    }

    /// The name of one of the server's tools in a tool list.
    pub fn full_name(&self, tool: &str) -> String {
        format!("mcp__{}__{tool}", self.server())
    }

    /// Why the server will not run, unless the rule has no use for it or the survey has said why it
    /// could not be declared.
    pub fn misses(&self, cause: Finding) -> Option<Finding> {
        let is_reported = cause.code == Code::ServerMissing && self.declares();
        (!is_reported && !self.only_withholds()).then(|| cause.rule(&self.id))
    }
}

impl Rules {
    pub fn for_server<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a Rule<McpRule>> {
        self.mcp.iter().filter(move |rule| rule.server() == server)
    }

    /// The tools that the main session is meant to have: those that a rule exposes directly.
    pub fn session_tools(&self) -> IndexSet<String> {
        let mut tools = IndexSet::new();
        for rule in &self.mcp {
            let mut names: Vec<_> = rule.exposed(Exposure::Direct).collect();
            if names.is_empty() && rule.exposure == Some(Exposure::Direct) {
                names.push("*");
            }
            tools.extend(names.into_iter().map(|tool| rule.full_name(tool)));
        }
        tools
    }
}

/// The keys of an entry that a rule has a key of its own for.
const OWN_KEYS: [&str; 7] = ["command", "args", "cwd", "env", "url", "headers", "serverName"];

impl Kind for McpRule {
    fn validate(&self, name: &str) -> Result<(), Problem> {
        const SIMPLE: &str = "use letters, digits, _ and -";
        require(
            is_identifier(self.server.as_deref().unwrap_or(name)),
            "server",
            "names a server that the harnesses reject",
            SIMPLE,
        )?;
        require(
            self.id.as_deref().is_none_or(is_identifier),
            "id",
            "has an `id` with odd characters",
            SIMPLE,
        )?;
        require(
            !(self.only_removes() && (self.command.is_some() || self.url.is_some())),
            "state",
            "has state = \"absent\" beside a `command` or a `url`",
            "keep one of the two",
        )?;
        if let Some(key) = OWN_KEYS.iter().find(|key| self.extra.contains_key(**key)) {
            return Err(Problem("extra", format!("has `{key}` in `extra`"), "use the rule's own key for it"));
        }
        let remedy = "a server has either `command`, `args`, `cwd` and `env`, or `url` and `headers`";
        require(
            !(self.is_stdio() && self.is_http()),
            "",
            "mixes the keys of a stdio and an HTTP server",
            remedy,
        )?;
        let command = self.command.as_ref().and_then(|command| command.literal());
        require(
            command.is_none_or(|command| !command.trim().is_empty()),
            "command",
            "has an empty `command`",
            "name the program",
        )?;
        let url = self.url.as_ref().and_then(|url| url.literal());
        require(
            url.is_none_or(is_http_address),
            "url",
            "has a `url` that is not an HTTP address",
            "start it with http:// or https://",
        )
    }

    fn excludes() -> super::Excludes {
        &[
            ("command", &["url", "headers", "state"]),
            ("url", &["command", "args", "cwd", "env", "state"]),
            ("state", &["command", "url"]),
        ]
    }

    fn only_removes(&self) -> bool {
        self.state == Some(State::Absent)
    }

    /// Takes the server's prefix off the keys of `expose`. Of two keys for one tool, the one that hides wins.
    fn adapt(&mut self, name: &str, _: &Conventions) -> Result<(), Problem> {
        if self.only_removes() {
            // A member's overrides of a server must not stand in the way of the team's retiring it.
            let Self { server, state, profiles, id, .. } = std::mem::take(self);
            *self = Self { server, state, profiles, id, ..Self::default() };
        }
        let server = self.server.as_deref().unwrap_or(name);
        for (key, exposure) in std::mem::take(&mut self.expose) {
            let chosen = self.expose.entry(without_prefix(server, &key).to_owned()).or_insert(exposure);
            if *chosen != Exposure::Hidden {
                *chosen = exposure;
            }
        }
        Ok(())
    }

    /// A server is declared before other rules adjust it.
    fn sort(rules: &mut [Rule<Self>]) {
        rules.sort_by_key(|rule| !rule.declares());
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        survey.rules.mcp.iter().for_each(|rule| report_foreign_prefixes(survey, rule));
        if let Err(why) = harness.want_servers(survey) {
            survey.refuse(&survey.rules.mcp, "the server", why);
        }
    }
}

/// How tool lists start the name of an MCP tool, and what they put between the server and the tool.
const PREFIXES: [(&str, &str); 2] = [("mcp__", "__"), ("mcp:", "/")];

fn without_prefix<'a>(server: &str, key: &'a str) -> &'a str {
    for (start, separator) in PREFIXES {
        if let Some((named, rest)) =
            key.strip_prefix(start).and_then(|rest| rest.split_at_checked(server.len()))
            && plain(named) == plain(server)
        {
            return if rest.is_empty() || rest == separator {
                "*"
            } else {
                rest.strip_prefix(separator).unwrap_or(key)
            };
        }
    }
    key
}

/// Only a warning, because a server that stands in for others may have tools of such names.
fn report_foreign_prefixes(survey: &mut Survey, rule: &Rule<McpRule>) {
    for key in rule.expose.keys().filter(|key| PREFIXES.iter().any(|(start, _)| key.starts_with(start))) {
        let message = format!("{key} in `expose` is taken for the tool {}", rule.full_name(key));
        let finding = Finding::warning(Code::ToolMisspelled, message).rule(&rule.id);
        let finding = finding.help("put the key into the rule for its own server, and leave the prefix out");
        survey.report(survey.policy.point_at_rule(finding, &rule.id, "this rule"));
    }
}
