//! What a harness makes of a server's answer: whether it comes in time, and has the granted tool.

use super::client::{Listing, STATELESS};
use crate::harness::HarnessName;
use crate::harness::offers::{ListedTool, Server, Sieve, Wait, unmodelled};
use crate::rules::names::{self, plain};
use crate::rules::pattern::wildcard;
use crate::system::finding::{Code, Finding};

const TOOLS_SHOWN: usize = 8;
/// A start takes a little more or less each time. Within this share of a limit, it could go either way.
const MARGIN: f64 = 0.2;

/// One server's answer, as one harness would get it.
pub struct Listed<'a> {
    pub harness: HarnessName,
    pub server: &'a Server,
    pub listing: &'a Listing,
}

impl Listed<'_> {
    /// Whether some tool that the grant means reaches the model.
    pub fn gives(&self, granted: &str, sieve: Option<&Sieve>) -> Result<(), Finding> {
        self.connects()?;
        let mut first_cause = None;
        for tool in self.listing.tools.iter().filter(|tool| self.is_meant(tool, granted)) {
            match self.takes(tool).and_then(|()| sieve.map_or(Ok(()), |sieve| sieve(tool))) {
                Ok(()) => return Ok(()),
                Err(cause) => first_cause = first_cause.or(Some(cause)),
            }
        }
        Err(first_cause.unwrap_or_else(|| self.no_such_tool(granted)))
    }

    /// The finding that there is no such tool, in any harness's spelling.
    pub fn lacks(&self, granted: &str) -> Option<Finding> {
        let is_like = |tool: &ListedTool| {
            let name = plain(&format!("mcp__{}__{}", self.server.name, tool.name));
            self.is_meant(tool, granted) || wildcard(&names::as_wildcard(&plain(granted)), &name)
        };
        (!self.listing.tools.iter().any(is_like)).then(|| self.no_such_tool(granted))
    }

    /// Why the harness may fare worse than the probe did.
    pub fn doubt(&self) -> Option<Finding> {
        let (Server { name, file, wait, .. }, title) = (self.server, self.harness.title());
        if self.listing.was_retried && !self.harness.spec().client.retries {
            let what =
                format!("the {name} server was busy at first, and {title} does not wait for a second try");
            return Some(unmodelled(&what, Some(file)));
        }
        let (Wait::UpTo(limit) | Wait::Incidental(limit)) = wait else {
            return None;
        };
        (self.listing.took > limit.mul_f64(1.0 - MARGIN)).then(|| self.late("may miss", limit.as_secs_f64()))
    }

    fn connects(&self) -> Result<(), Finding> {
        let (Server { name, file, wait, .. }, title) = (self.server, self.harness.title());
        if self.listing.is_stateless && !self.harness.spec().client.speaks_stateless {
            let message = format!("the {name} server speaks only MCP {STATELESS}, which {title} does not");
            let finding = Finding::warning(Code::ServerFailed, message).at(file).server(name);
            return Err(finding.help("use a release of the server that also answers `initialize`"));
        }
        match wait {
            Wait::UpTo(limit) if self.listing.took > limit.mul_f64(1.0 + MARGIN) => {
                Err(self.late("misses", limit.as_secs_f64()))
            }
            _ => Ok(()),
        }
    }

    fn late(&self, verb: &str, limit: f64) -> Finding {
        let (name, title, took) = (&self.server.name, self.harness.title(), self.listing.took.as_secs_f64());
        let message = format!(
            "the {name} server took {took:.1} s to list its tools, so it {verb} the first request: {title} waits {limit} s"
        );
        let finding = Finding::warning(Code::ServerLate, message).at(&self.server.file).server(name);
        finding.help("make it start sooner, for instance by installing what it would fetch")
    }

    /// A policy names a tool as its server does, or as the harness does.
    fn is_meant(&self, tool: &ListedTool, granted: &str) -> bool {
        let (spec, server) = (self.harness.spec(), &self.server.name);
        let granted = if granted.strip_prefix("mcp__") == Some(server) {
            format!("{granted}__*")
        } else {
            names::as_wildcard(granted.split('(').next().unwrap_or(granted))
        };
        let respelled = names::spelled(&granted, spec.conventions.kept_in_tool_names.unwrap_or("-"));
        let known_as = (spec.client.name_tool)(server, &tool.name, &self.listing.tools);
        // Where the harness has to tell two such names apart, neither is the one that was granted.
        let own = format!("mcp__{server}__{}", tool.name);
        let has_a_twin = self
            .listing
            .tools
            .iter()
            .any(|other| other.name != tool.name && plain(&other.name) == plain(&tool.name));
        wildcard(&respelled, &known_as) || (wildcard(&granted, &own) && !has_a_twin)
    }

    fn takes(&self, tool: &ListedTool) -> Result<(), Finding> {
        let Some(parameter) =
            tool.odd_parameter.as_ref().filter(|_| !self.harness.spec().client.takes_odd_parameters)
        else {
            return Ok(());
        };
        let (name, title) = (&tool.name, self.harness.title());
        let message = format!(
            "{title} does not offer {name}, because models reject the name of its parameter {parameter}"
        );
        let finding = Finding::warning(Code::ToolDropped, message).at(&self.server.file);
        Err(finding.help("ask the server's authors to rename the parameter"))
    }

    fn no_such_tool(&self, granted: &str) -> Finding {
        let tools: Vec<_> = self.listing.tools.iter().map(|tool| tool.name.as_str()).collect();
        let has = match tools.len() {
            0 => "it lists none".to_owned(),
            1..=TOOLS_SHOWN => format!("it lists {}", tools.join(", ")),
            all => format!("it lists {} and {} more", tools[..TOOLS_SHOWN].join(", "), all - TOOLS_SHOWN),
        };
        let message = format!("the {} server has no tool for {granted}: {has}", self.server.name);
        let finding = Finding::warning(Code::NoSuchTool, message).at(&self.server.file);
        finding.help("correct the name in the policy, or use a server that has the tool")
    }
}
