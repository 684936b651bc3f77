//! What stops DSH from starting. Its own `--dump-config` notices none of this.

use std::collections::HashMap;

use serde_json::Value;

use super::profile::{Layer, MCP_CLIENT, Profile, Row, SUBAGENT, Switch};
use crate::document::patch::as_code;
use crate::rules::values::is_identifier;
use crate::system::finding::{Code, Finding};

pub fn defects(profile: &Profile) -> Vec<Finding> {
    let mut defects = Vec::new();
    let mut report = |file: &crate::engine::File, cause: String, remedy: &str| {
        let message = format!("DSH does not start the profile {}: {cause}", profile.name);
        defects.push(Finding::warning(Code::BootFails, message).at(&file.path).help(remedy));
    };
    for file in [&profile.patch, &profile.home_patch] {
        if file.document.exists() && matches!(file.document.entries(), Ok(None)) {
            report(file, "a patch file holds no list".into(), "put [] into it");
        }
    }
    let (mut ids, mut servers) = (HashMap::new(), HashMap::new());
    for row in &profile.rows {
        let in_preset = row.inserted.layer == Layer::Preset;
        if let Some(id) = row.id.as_ref().filter(|id| !in_preset && ids.insert(id.as_str(), ()).is_some()) {
            report(
                &row.inserted.file,
                format!("the id {id} is inserted twice"),
                "delete one of the two rows",
            );
        }
        if row.switch() != Switch::On {
            continue;
        }
        // Presets are mounted one at a time, so they clash only with the patches.
        if let Some(server) = row.server().filter(|_| row.package == MCP_CLIENT) {
            let taken =
                if in_preset { servers.contains_key(server) } else { servers.insert(server, ()).is_some() };
            if taken {
                report(
                    &row.config_from.file,
                    format!("two rows have the serverName {server}"),
                    "delete or disable one of them",
                );
            }
        }
        if let Some(problem) = invalid_config(row).filter(|_| !in_preset) {
            let remedy = "correct the row; an override must restate the whole `config`";
            report(&row.config_from.file, format!("the row {} {problem}", row.label()), remedy);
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
