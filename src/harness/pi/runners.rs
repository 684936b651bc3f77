//! The packages that run Pi's agent files, and what each makes of a tool list.

use std::borrow::Cow;

use crate::rules::RunnerName;
use crate::rules::names::plain;
use crate::rules::pattern::wildcard;

/// pi-mcp-adapter's one tool, through which an agent calls every server.
pub const PROXY: &str = "mcp";
/// gentle-pi ships this entry, and no runner takes it for more than a name.
const STAR: &str = "\"*\": false";
const GATEWAYS: [&str; 2] = ["codemode", "tool_search"];
const PI_TOOLS: &[&str] = &["read", "bash", "edit", "write"];

#[derive(PartialEq, Eq)]
pub struct Runner {
    pub name: RunnerName,
    /// The `name` in its package.json.
    pub package: &'static str,
    pub mcp: McpNames,
    /// Whether an entry that names no tool fails the launch.
    pub is_strict: bool,
    /// Where its agents are, in the order in which a later one of a name wins.
    pub folders: &'static [&'static str],
    pub loads_subfolders: bool,
    /// What an agent without a list gets.
    pub default_tools: &'static [&'static str],
}

/// How a runner's lists name an MCP tool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum McpNames {
    /// `mcp__SERVER__TOOL`
    Pi,
    /// `mcp:SERVER/TOOL`, or `mcp:SERVER` for all of a server's.
    Selector,
    /// Its children have no MCP client.
    None,
}

pub const GENTLE: Runner = Runner {
    name: RunnerName::GentlePi,
    package: "gentle-pi",
    mcp: McpNames::Pi,
    is_strict: false,
    folders: &["agents", "subagents"],
    loads_subfolders: false,
    default_tools: PI_TOOLS,
};

pub const PI_SUBAGENTS: Runner = Runner {
    name: RunnerName::PiSubagents,
    package: "pi-subagents",
    mcp: McpNames::Selector,
    is_strict: true,
    folders: &["agents"],
    loads_subfolders: true,
    default_tools: PI_TOOLS,
};

pub const J0K3R: Runner = Runner {
    name: RunnerName::PiSubagentsJ0k3r,
    package: "pi-subagents-j0k3r",
    mcp: McpNames::None,
    is_strict: false,
    folders: &["agents", "subagents"],
    loads_subfolders: false,
    default_tools: &["read", "memory_context", "memory_search", "memory_recall", "memory_get"],
};

/// What an entry of a tool list does for an agent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Works,
    /// It gives no tool, and does no harm.
    Idle,
    /// The runner refuses to start the agent.
    Fatal,
}

impl McpNames {
    /// The spelling of an entry that names MCP tools.
    pub fn of(entry: &str) -> Option<Self> {
        if entry.starts_with("mcp__") {
            return Some(Self::Pi);
        }
        entry.starts_with("mcp:").then_some(Self::Selector)
    }
}

impl Runner {
    /// Any name but these is taken for the tool of some extension.
    pub fn takes(&self, entry: &str, has_adapter: bool) -> bool {
        match entry {
            STAR => false,
            PROXY => has_adapter,
            _ => McpNames::of(entry).is_none_or(|names| names == self.mcp),
        }
    }
}

/// The entry through which a list reaches every server's tools. None does once the list names an MCP tool.
pub fn gateway<'a>(list: &[&'a str]) -> Option<&'a str> {
    if list.iter().any(|entry| McpNames::of(entry) == Some(McpNames::Pi)) {
        return None;
    }
    // A lone star gives the servers' tools by itself.
    let opens = |entry: &&str| *entry != "*" && GATEWAYS.iter().any(|gateway| wildcard(entry, gateway));
    list.iter().copied().find(opens)
}

/// A selector in Pi's own spelling, and any other entry as it is.
pub fn from_selector(entry: &str) -> Cow<'_, str> {
    let Some(selector) = entry.strip_prefix("mcp:") else {
        return entry.into();
    };
    let (server, tool) = selector.trim_end_matches('/').split_once('/').unwrap_or((selector, "*"));
    plain(&format!("mcp__{}__{tool}", server.trim_end_matches('/'))).into()
}
