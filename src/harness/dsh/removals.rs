//! Whether a subagent keeps a tool that a rule removes, once the plan is applied. A filter has only
//! exact names, so what is left to find is another spelling, and a plugin's tools.

use super::agents::{self, Filter};
use super::profile::{Profile, Row};
use super::tools;
use crate::rules::Rules;
use crate::rules::names;
use crate::rules::pattern::Pattern;
use crate::rules::tools::ToolRules;
use crate::system::finding::{Code, Finding};

pub const HASH_DIGITS: usize = 12;

pub fn review(profile: &Profile, rules: &Rules) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (agent, row) in agents::rows(profile) {
        let filter = Filter::of(&row.config);
        let listed = filter.listed();
        let rules = ToolRules::select(&rules.agents, agent, &listed);
        for (pattern, rule) in rules.removals() {
            let text = pattern.as_str();
            let file = &row.config_from.file.path;
            // An entry that a rule names and that is still there has been reported by the survey.
            let is_unasked = |entry: &&&str| {
                rules.revoker(entry).is_none() && !rules.grants().any(|(granted, _)| granted == **entry)
            };
            for entry in listed.iter().filter(is_unasked).filter(|entry| means(profile, pattern, entry)) {
                let message = format!(
                    "{rule} removes {text}, but {agent} keeps {entry}, which is DSH's name for such a tool"
                );
                let help = format!("add {entry} to the rule's `dsh.tools.remove`");
                findings.push(Finding::unmet(Code::StillOffered, message).at(file).rule(rule).help(help));
            }
            let is_glob = names::is_glob(text) && !text.starts_with("mcp__");
            if is_glob && filter.allow.is_none() && tools::has_plugins(profile) {
                let message = format!(
                    "{agent} inherits the tools of plugins, whose names are not known, so it may keep {text}"
                );
                let help = "give the subagent an `allow` list, or use `tools.exactly`";
                findings.push(Finding::warning(Code::MaybeOffered, message).at(file).rule(rule).help(help));
            }
        }
    }
    findings
}

/// Whether the entry is a tool of the server that the pattern names, or DSH's name for an odd or long one.
pub fn means(profile: &Profile, pattern: &Pattern, entry: &str) -> bool {
    let text = pattern.as_str();
    if names::may_mean(pattern, entry) {
        return true;
    }
    for server in profile.rows.iter().filter_map(Row::server) {
        let Some(tool) = text.strip_prefix(&format!("mcp__{server}__")) else {
            continue;
        };
        if names::hashed(&names::spelled(text, "-"), server, tool, HASH_DIGITS) == entry {
            return true;
        }
    }
    // No hash can be made of a glob, so that is compared with the name before the hash.
    let Some((start, hash)) = entry.rsplit_once('_') else {
        return false;
    };
    let is_hash = hash.len() == HASH_DIGITS && hash.chars().all(|c| c.is_ascii_hexdigit());
    is_hash && names::is_glob(text) && !names::spelled_shapes(pattern, start, "_-").is_empty()
}
