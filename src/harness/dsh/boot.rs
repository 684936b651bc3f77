//! What stops DSH from starting. Its own `--dump-config` notices none of this.

use std::collections::HashSet;

use serde_json::Value;

use super::profile::{Layer, MCP_CLIENT, Profile, Row, SUBAGENT, Switch};
use crate::document::patch::as_code;
use crate::engine::File;
use crate::rules::values::is_identifier;
use crate::system::finding::{Code, Finding};

#[derive(PartialEq)]
pub enum Defect<'a> {
    NoList,
    IdTwice(&'a str),
    ServerTwice(&'a str),
    /// The row's label, and what is wrong with its config.
    Config(&'a str, &'static str),
}

impl Defect<'_> {
    /// What happens, and the remedy.
    pub fn explain(&self, profile: &Profile) -> (String, &'static str) {
        let (cause, remedy) = match self {
            Self::NoList => ("a patch file holds no list".to_owned(), "put [] into it"),
            Self::IdTwice(id) => (format!("the id {id} is inserted twice"), "delete one of the two rows"),
            Self::ServerTwice(name) => {
                (format!("two rows have the serverName {name}"), "delete or disable one of them")
            }
            Self::Config(row, problem) => (
                format!("the row {row} {problem}"),
                "correct the row; an override must restate the whole `config`",
            ),
        };
        (format!("DSH does not start the profile {}: {cause}", profile.name), remedy)
    }
}

pub fn findings(profile: &Profile) -> impl Iterator<Item = Finding> {
    defects(profile).into_iter().map(|(defect, file)| {
        let (message, remedy) = defect.explain(profile);
        Finding::warning(Code::BootFails, message).at(&file.path).help(remedy)
    })
}

/// Each with the file that holds it.
pub fn defects(profile: &Profile) -> Vec<(Defect<'_>, &File)> {
    let mut defects = Vec::new();
    for file in [&*profile.patch, &*profile.home_patch] {
        if file.document.exists() && matches!(file.document.entries(), Ok(None)) {
            defects.push((Defect::NoList, file));
        }
    }
    let (mut ids, mut servers) = (HashSet::new(), HashSet::new());
    for row in &profile.rows {
        let in_preset = row.inserted.layer == Layer::Preset;
        if let Some(id) = row.id.as_deref().filter(|id| !in_preset && !ids.insert(*id)) {
            defects.push((Defect::IdTwice(id), &row.inserted.file));
        }
        if row.switch() != Switch::On {
            continue;
        }
        // Presets are mounted one at a time, so they clash only with the patches.
        if let Some(server) = row.server().filter(|_| row.package == MCP_CLIENT)
            && if in_preset { servers.contains(server) } else { !servers.insert(server) }
        {
            defects.push((Defect::ServerTwice(server), &row.config_from.file));
        }
        if let Some(problem) = invalid_config(row).filter(|_| !in_preset) {
            defects.push((Defect::Config(row.label(), problem), &row.config_from.file));
        }
    }
    defects
}

fn invalid_config(row: &Row) -> Option<&'static str> {
    let config = &row.config;
    let is_text = |value: &Value| value.is_string() || as_code(value).is_some();
    let all_text = |value: &Value| match value {
        _ if as_code(value).is_some() => true,
        Value::Array(items) => items.iter().all(is_text),
        Value::Object(pairs) => pairs.values().all(is_text),
        other => other.is_null(),
    };
    let is_name = |name: &str| name.len() <= 32 && is_identifier(name);
    let filter = &config["toolFilter"];
    let checks: &[(bool, _)] = match (row.package.as_str(), config["transport"].as_str()) {
        _ if as_code(config).is_some() => &[],
        (MCP_CLIENT, _) if !is_text(&config["serverName"]) || !row.server().is_none_or(is_name) => {
            &[(false, "has no `serverName` of 1 to 32 letters, digits, _ and -")]
        }
        (MCP_CLIENT, Some("stdio")) => &[
            (is_text(&config["command"]), "has no `command`"),
            (
                all_text(&config["args"]) && all_text(&config["env"]),
                "has a value in `args` or `env` that is not text (put numbers in quotes)",
            ),
        ],
        (MCP_CLIENT, Some("streamable-http")) => &[
            (is_text(&config["url"]), "has no `url`"),
            (all_text(&config["headers"]), "has a header that is not text (put numbers in quotes)"),
        ],
        (MCP_CLIENT, _) => {
            &[(as_code(&config["transport"]).is_some(), "has no `transport` of stdio or streamable-http")]
        }
        (SUBAGENT, _) => &[
            (is_text(&config["provider"]), "has no `provider`"),
            (
                filter.is_null()
                    || as_code(filter).is_some()
                    || filter.get("allow").or(filter.get("deny")).is_some(),
                "has a `toolFilter` with neither `allow` nor `deny`",
            ),
            (
                all_text(&filter["allow"]) && all_text(&filter["deny"]),
                "has a `toolFilter` that is not lists of names",
            ),
        ],
        _ => &[],
    };
    checks.iter().find(|(holds, _)| !holds).map(|(_, problem)| *problem)
}
