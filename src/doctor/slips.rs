//! Faults in a server's rule that no row shows, because each row is right as far as it goes.

use std::collections::BTreeSet;

use super::probe::Probes;
use crate::harness::HarnessName;
use crate::harness::offers::Server;
use crate::rules::mcp::Exposure;
use crate::rules::names::plain;
use crate::rules::pattern::wildcard;
use crate::rules::values::Part;
use crate::run::Run;
use crate::system::finding::{Code, Finding};

/// The hidden names that their server does not list. Such a name is out of reach, and the one meant is not.
pub fn hidden_in_vain(run: &Run, servers: &[(HarnessName, Server)], probes: &Probes) -> Vec<Finding> {
    let (mut findings, mut said) = (Vec::new(), BTreeSet::new());
    for (harness, rules) in run.governed() {
        for (_, server) in servers.iter().filter(|(name, _)| *name == harness.name()) {
            let Ok(Some(listing)) = probes.listing(server) else { continue };
            let listed: Vec<_> = listing.tools.iter().map(|tool| tool.name.as_str()).collect();
            for rule in rules.for_server(&server.name) {
                for hidden in rule.exposed(Exposure::Hidden) {
                    let is_meant = |tool: &&str| wildcard(hidden, tool) || plain(hidden) == plain(tool);
                    if !listed.iter().any(is_meant) && said.insert((&rule.id, hidden)) {
                        let message = format!(
                            "{} hides {hidden}, but the {} server has no such tool",
                            rule.id, server.name
                        );
                        let help = crate::policy::toml_file::nearest(hidden, &listed);
                        findings.push(Finding::warning(Code::ToolCase, message).rule(&rule.id).help(help));
                    }
                }
            }
        }
    }
    findings
}

/// Most servers list their tools without their token, and fail only when one is called.
pub fn unset_variables(run: &Run) -> Vec<Finding> {
    let mut unset = BTreeSet::new();
    for rule in run.governed().flat_map(|(_, rules)| &rules.mcp) {
        let values = rule.env.values().chain(rule.headers.values()).filter_map(|value| value.0.as_ref());
        for part in values.flat_map(|template| template.parts()) {
            if let Part::Reference(name) = part
                && std::env::var_os(name).is_none_or(|value| value.is_empty())
            {
                unset.insert((rule.server(), name));
            }
        }
    }
    let finding = |(server, name): (&str, &String)| {
        let message = format!("the {server} server refers to {name}, which is not set here");
        Finding::note(Code::VariableUnset, message).server(server).help("set it where the harness is started")
    };
    unset.into_iter().map(finding).collect()
}
