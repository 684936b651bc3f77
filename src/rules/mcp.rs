//! `mcp` rules: servers, and how their tools reach the model.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::require;
use super::pattern::Pattern;
use super::values::{Template, Variable, is_http_address, is_identifier};
use super::{Abilities, Existing, Kind, Problem, Rule, Survey};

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

impl Rule<McpRule> {
    pub fn server(&self) -> &str {
        self.body.server.as_deref().unwrap_or(&self.name)
    }

    /// Whether the rule creates the server, as opposed to adjusting one that exists.
    pub fn declares(&self) -> bool {
        self.command.is_some() || self.url.is_some()
    }
}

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
        let stdio = self.command.is_some()
            || self.args.is_some()
            || self.cwd.is_some()
            || self.env.values().any(|value| value.0.is_some());
        let http = self.url.is_some() || self.headers.values().any(|value| value.0.is_some());
        let remedy = "a server has either `command`, `args`, `cwd` and `env`, or `url` and `headers`";
        require(!(stdio && http), "", "mixes the keys of a stdio and an HTTP server", remedy)?;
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
        &[("command", &["url", "headers"]), ("url", &["command", "args", "cwd", "env"])]
    }

    /// A server is declared before other rules adjust it.
    fn sort(rules: &mut [Rule<Self>]) {
        rules.sort_by_key(|rule| !rule.declares());
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        if let Err(why) = harness.want_servers(survey) {
            survey.refuse(&survey.rules.mcp, "the server", why);
        }
    }
}
