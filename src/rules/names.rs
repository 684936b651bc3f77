//! The names of tools. Compares what a rule removes with what an entry of a tool list gives. Either
//! may stand for many tools, and a server's are not known before it runs, so patterns meet patterns.

use super::pattern::{Pattern, wildcard};
use crate::system::disk;

/// A glob with more alternatives than this is taken to mean any name.
const MAX_SHAPES: usize = 256;
/// The longest name that models accept for a tool.
const LONGEST_NAME: usize = 64;

/// The server and the tool in `mcp__server__tool`. A name for a whole server has no tool.
pub fn split_tool(name: &str) -> Option<(&str, Option<&str>)> {
    let rest = name.strip_prefix("mcp__")?;
    let (server, tool) = rest.split_once("__").unwrap_or((rest, "*"));
    Some((server, (tool != "*").then_some(tool)))
}

/// A name or a wildcard with `_` for every character but letters, digits and those in `kept`.
pub fn spelled(name: &str, kept: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '*' && !kept.contains(c), "_")
}

/// With `_` for every character that some harness replaces.
pub fn plain(name: &str) -> String {
    spelled(name, "")
}

pub fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '[', '{'])
}

/// The server of `mcp__server` or `mcp__server__*`. Only the second form can have `__` in its name.
pub fn whole_server(name: &str) -> Option<&str> {
    let rest = name.strip_prefix("mcp__")?;
    let server = match rest.strip_suffix("__*") {
        Some(server) => server,
        None if rest.contains("__") => return None,
        None => rest,
    };
    (!is_glob(server)).then_some(server)
}

/// The name as a wildcard: a whole server becomes `mcp__server__*`.
pub fn as_wildcard(name: &str) -> String {
    whole_server(name).map_or_else(|| name.to_owned(), |server| format!("mcp__{server}__*"))
}

/// Whether the pattern means every tool that the entry stands for.
pub fn covers(pattern: &Pattern, entry: &str) -> bool {
    let entry = as_wildcard(entry);
    // A `?` must not pass for the entry's `*`, so the star is also tried as a longer text.
    pattern.matches(&entry) && pattern.matches(&entry.replace('*', "**"))
}

/// Whether the pattern means some tool that the name or wildcard stands for.
pub fn may_mean(pattern: &Pattern, reach: &str) -> bool {
    if !reach.contains('*') && whole_server(pattern.as_str()).is_none() {
        return pattern.matches(reach);
    }
    shapes(pattern).iter().any(|shape| overlap(shape, reach))
}

/// The wildcards that hold what the pattern has in common with `reach`, in the spelling of a harness
/// that turns into `_` all but letters, digits and the characters in `kept`.
pub fn spelled_shapes(pattern: &Pattern, reach: &str, kept: &str) -> Vec<String> {
    let mut found = Vec::new();
    for shape in shapes(pattern) {
        let spelled = spelled(&shape, &format!("{kept}?"));
        // A shape is wider than its glob, which can itself be asked about a single name.
        let is_ruled_out = spelled == shape && !may_mean(pattern, reach);
        if overlap(&spelled, reach) && !is_ruled_out {
            found.push(spelled.replace('?', "*"));
        }
    }
    found
}

/// Patterns of only `*` and `?` that together mean at least what the glob does.
fn shapes(pattern: &Pattern) -> Vec<String> {
    let mut text = String::new();
    let mut rest = pattern.as_str();
    while let Some((before, after)) = rest.split_once('[') {
        text.extend([before, "?"]);
        rest = after.split_once(']').map_or("", |(_, after)| after);
    }
    text.push_str(rest);

    let mut starts = vec![String::new()];
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once('{') {
        let (choices, after) = after.split_once('}').unwrap_or((after, ""));
        let mut longer = Vec::new();
        for choice in choices.split(',') {
            longer.extend(starts.iter().map(|start| format!("{start}{before}{choice}")));
        }
        if choices.contains('{') || longer.len() > MAX_SHAPES {
            return vec!["*".to_owned()];
        }
        (starts, rest) = (longer, after);
    }
    starts.into_iter().map(|start| as_wildcard(&(start + rest))).collect()
}

/// Whether some name may fit both patterns of `*` and `?`. In doubt, it may.
pub fn overlap(first: &str, second: &str) -> bool {
    for (name, pattern) in [(first, second), (second, first)] {
        if !name.contains(['*', '?']) && !pattern.contains('?') {
            return wildcard(pattern, name);
        }
        if !name.contains('*') && name.chars().count() < pattern.chars().filter(|c| *c != '*').count() {
            return false;
        }
    }
    agree(first.chars().zip(second.chars())) && agree(first.chars().rev().zip(second.chars().rev()))
}

/// Whether the characters fit each other, up to the first `*`.
fn agree(pairs: impl Iterator<Item = (char, char)>) -> bool {
    pairs.take_while(|&(a, b)| a != '*' && b != '*').all(|(a, b)| a == b || a == '?' || b == '?')
}

/// A tool's name cut to size and ended with a hash of `digits` digits, as Pi and DSH both make it.
/// `spelled` is the full name in ASCII; `server` and `tool` are as the server has them.
pub fn hashed(spelled: &str, server: &str, tool: &str, digits: usize) -> String {
    let hash = disk::digest(format!("{server}\0{tool}").as_bytes());
    let start: String = spelled.chars().take(LONGEST_NAME - digits - 1).collect();
    format!("{start}_{}", &hash[..digits])
}

pub fn is_too_long(name: &str) -> bool {
    name.len() > LONGEST_NAME
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_meets_a_wildcard_only_if_some_name_fits_both() {
        for (glob, reach, meets) in [
            ("mcp__notes__drop", "mcp__notes__*", true),
            ("mcp__notes", "mcp__notes__drop", true),
            ("mcp__notes", "mcp__notes2__*", false),
            ("*drop", "mcp__notes__*", true),
            ("*drop", "mcp__*__keep", false),
            ("mcp__*__dr?p", "mcp__notes__*", true),
            ("{Bash,Write}", "mcp__*", false),
            ("{Bash,mcp__a}", "mcp__a__*", true),
            ("[Bb]ash", "mcp__*", false),
            ("[Bb]ash", "b*", true),
            ("Web*", "mcp__*", false),
        ] {
            let pattern = Pattern::try_from(glob.to_owned()).unwrap();
            assert_eq!(may_mean(&pattern, reach), meets, "{glob} and {reach}");
        }
    }
}
