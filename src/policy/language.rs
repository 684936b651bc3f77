//! The policy language, as types. The JSON Schema is generated from them, comments included.
//!
//! Every key is optional here, because a layer may change one key of a rule that another declares.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::extends::Base;
use super::pattern::Pattern;
use super::values::{Requirement, Template, ToolName, Variable};

/// The newest policy format that this release reads.
pub const VERSION: u32 = 1;

/// A reconcile policy: the desired state of the coding agents on a machine.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a policy")]
#[schemars(title = "reconcile policy", extend("required" = ["version"]))]
pub struct PolicyFile {
    /// The version of the policy format.
    #[schemars(range(min = 1, max = VERSION))]
    pub version: Option<u32>,
    /// Policies to build on, earliest first: "builtin:NAME", a path relative to this file, or a table with `git`.
    pub extends: Vec<Base>,
    /// Rules for the tool lists of agents.
    pub agents: IndexMap<String, AgentRule>,
    /// Rules for blocks of Markdown between two marker lines.
    pub blocks: IndexMap<String, BlockRule>,
    /// Rules for single lines of an agent's body.
    pub lines: IndexMap<String, LineRule>,
    /// Rules for MCP servers. A rule's name is the server's, unless it sets `server`.
    pub mcp: IndexMap<String, McpRule>,
    /// Rules for any other key of a harness's settings.json.
    pub settings: IndexMap<String, SettingRule>,
    /// Skills to install. A rule's name is that of the skill's folder.
    pub skills: IndexMap<String, SkillRule>,
    /// Roles of forked subagents, in Pi. A rule's name is that of its slash command.
    pub roles: IndexMap<String, RoleRule>,
    /// The upkeep of the project's CodeGraph index. Without this table there is none.
    pub index: Option<IndexRule>,
    /// Hooks that apply the policy whenever a session starts. Without this table there are none.
    pub session: Option<SessionRule>,
    /// Programs that must be on PATH, by name.
    pub requires: IndexMap<String, Requirement>,
    /// Where the backup of a file goes, before its first change.
    pub backup: Backup,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum HarnessName {
    Pi,
    Dsh,
    Claude,
}

impl HarnessName {
    pub const ALL: [Self; 3] = [Self::Pi, Self::Dsh, Self::Claude];

    /// The name in policies and options.
    pub fn key(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::Dsh => "dsh",
            Self::Claude => "claude",
        }
    }

    pub fn from_key(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|name| name.key() == key)
    }

    /// The name in sentences.
    pub fn title(self) -> &'static str {
        match self {
            Self::Pi => "Pi",
            Self::Dsh => "DSH",
            Self::Claude => "Claude Code",
        }
    }
}

/// Declares a rule's type with the keys that all rules share. `#[serde(flatten)]` would do the
/// same, but loses the place of an error and cannot refuse unknown keys.
macro_rules! rule {
    ($(#[$meta:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, default, expecting = "a table of keys")]
        #[allow(dead_code, reason = "the shared keys are read from the merged tree; here they are checked")]
        pub struct $name {
            $($fields)*
            /// false turns the rule off.
            enabled: Option<bool>,
            /// true makes it an error for a later layer to change the rule.
            locked: Option<bool>,
            /// true keeps the rule quiet when it matches nothing.
            optional: Option<bool>,
            /// The harnesses that the rule is for. Default: every harness found.
            harness: Option<Vec<HarnessName>>,
            /// Keys that differ for Pi.
            pi: Option<Box<$name>>,
            /// Keys that differ for DSH.
            dsh: Option<Box<$name>>,
            /// Keys that differ for Claude Code.
            claude: Option<Box<$name>>,
        }
    };
}

rule!(AgentRule {
    /// Globs on the agent's name. Default: all agents.
    #[serde(rename = "match")]
    pub matches: Option<Vec<Pattern>>,
    /// Globs on the names of agents to leave alone.
    pub except: Vec<Pattern>,
    /// Only agents whose tool list has an entry that one of these names or globs matches.
    pub holds: Option<Vec<Pattern>>,
    /// What the tool list should be.
    pub tools: Tools,
    /// Pi only: conditions on who runs the agent, and on what it gets there.
    pub only: Only,
});

#[derive(Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table of conditions")]
pub struct Only {
    /// Only where one of these runs the agents.
    pub runner: Option<Vec<RunnerName>>,
    /// true: only where pi-mcp-adapter is loaded. false: only where it is not.
    pub mcp_adapter: Option<bool>,
    /// Edit only an agent that gets each of these tools once the policy is applied.
    pub offered: Vec<ToolName>,
    /// For `agents` rules: edit only an agent whose instructions, as the policy leaves them, lack this text.
    pub unless_text: Option<String>,
    /// For `agents` rules: entries of `tools.remove` that stay wherever they give the agent a tool.
    pub dead: Vec<String>,
}

/// A package that runs Pi's agent files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RunnerName {
    GentlePi,
    PiSubagents,
    PiSubagentsJ0k3r,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table with `add`, `remove` or `exactly`")]
pub struct Tools {
    /// Tools to add to a list that exists.
    pub add: Vec<ToolName>,
    /// Names or globs to take out of the list.
    pub remove: Vec<Pattern>,
    /// The whole list, before `add` and `remove`. Only this creates a list where there is none.
    pub exactly: Option<Vec<ToolName>>,
    /// Each granted name that the harness spells otherwise, with the name as the policy wrote it.
    #[serde(skip)]
    pub respelled: Vec<(String, String)>,
}

rule!(BlockRule {
    /// The files that the rule is for.
    #[serde(rename = "in")]
    pub places: Option<Vec<BlockPlace>>,
    /// Globs on the agent's name. Default: all agents.
    #[serde(rename = "match")]
    pub matches: Option<Vec<Pattern>>,
    /// Globs on the names of agents to leave alone.
    pub except: Vec<Pattern>,
    /// The line that opens the block.
    pub start: Option<String>,
    /// The line that closes the block.
    pub end: Option<String>,
    /// "absent" removes the block.
    pub state: Option<State>,
    /// The text to keep between the markers.
    pub content: Option<String>,
    /// true edits an agent file even though gentle-pi then stops updating it.
    pub edit_managed: bool,
    /// Pi only: conditions on who runs the agent, and on what it gets there.
    pub only: Only,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BlockPlace {
    /// Agent files.
    Agents,
    /// AGENTS.md, CLAUDE.md and APPEND_SYSTEM.md.
    Instructions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Present,
    Absent,
}

rule!(LineRule {
    /// Globs on the agent's name. Default: all agents.
    #[serde(rename = "match")]
    pub matches: Option<Vec<Pattern>>,
    /// Globs on the names of agents to leave alone.
    pub except: Vec<Pattern>,
    /// How the line starts.
    pub starts_with: Option<String>,
    /// The whole new line.
    pub replace: Option<String>,
    /// "absent" removes the line.
    pub state: Option<State>,
    /// true edits an agent file even though gentle-pi then stops updating it.
    pub edit_managed: bool,
    /// Pi only: conditions on who runs the agent, and on what it gets there.
    pub only: Only,
});

rule!(McpRule {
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
});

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Existing {
    /// The policy wins; a restore brings the other value back.
    #[default]
    Replace,
    /// The other value wins, with a note.
    Keep,
}

rule!(SettingRule {
    /// The path of keys, such as ["permissions", "deny"].
    pub key: Option<Vec<String>>,
    /// The whole value of the key.
    pub value: Option<Value>,
    /// Members to add to the array.
    pub add: Vec<Value>,
    /// Members to take out of the array.
    pub remove: Vec<Value>,
    /// Who wins when someone else has set the value.
    pub existing: Existing,
});

rule!(SkillRule {
    /// The folder that holds SKILL.md, relative to the policy file.
    pub source: Option<String>,
    /// Who wins when someone else has written one of the skill's files.
    pub existing: Existing,
    /// true has the hooks remind the main session of the skill, once.
    pub remind: bool,
    /// Globs on the names of subagents to remind likewise.
    pub remind_agents: Vec<Pattern>,
});

rule!(RoleRule {
    /// What is added to the subagent's system prompt.
    pub prompt: Option<String>,
    /// One line for the list of slash commands.
    pub description: Option<String>,
    /// The only tools that the subagent gets: names, or globs with *. Default: Pi's own choice.
    pub tools: Option<Vec<ToolName>>,
    /// "provider/id", optionally with a level of thinking such as ":high". Default: the caller's.
    pub model: Option<String>,
});

rule!(IndexRule {
    /// Where a missing index is built. Default: "manifest" on Pi, "opt-in" elsewhere.
    pub create: Option<Create>,
    /// Bring the index up to date when a session starts. Default: true.
    pub sync: Option<bool>,
    /// Start the daemon and run a first query. Default: true.
    pub warm: Option<bool>,
    /// Hand a read-only subagent CodeGraph's answer to its task. Default: true.
    pub prefetch: Option<bool>,
});

/// From the least eager to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Create {
    Never,
    /// Where .codegraph/ exists without a usable database.
    OptIn,
    /// Also in a git project with a manifest such as package.json.
    Manifest,
}

rule!(SessionRule {
    /// The program that the hooks call. Default: "reconcile", found on the harness's PATH.
    pub command: Option<String>,
});

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, expecting = "a table with `beside`")]
pub struct Backup {
    /// Keep each backup next to its file, with this suffix, instead of in the state folder.
    pub beside: Option<String>,
}
