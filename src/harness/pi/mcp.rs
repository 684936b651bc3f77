//! `mcp` rules, on Pi's mcp.json.

use serde_json::Value;

use super::Pi;
use super::servers::{Decider, exposure};
use crate::document::{Format, Slot};
use crate::harness::servers::{self, Setting};
use crate::harness::{Goal, Lock, Survey};
use crate::policy::Rule;
use crate::policy::language::{Existing, Exposure, McpRule};
use crate::policy::values::{Part, Template};

pub fn want(pi: &Pi, survey: &mut Survey, rule: &Rule<McpRule>) {
    survey.matched(&rule.id);
    let Some(file) = survey.read(&pi.mcp_file(), Format::Json) else {
        return;
    };
    // Pi takes no lock on this file, but gentle-shell does.
    survey.lock(&file, Lock::TokenFile(pi.folder.join(".mcp.json.lock")));
    let base = ["mcpServers", rule.server()];
    let Some(live) = survey.check(&file, file.value(&base)) else {
        return;
    };
    let Some(mut settings) = survey.check(&file, servers::launch(survey, rule, spell)) else {
        return;
    };
    if rule.allow {
        survey.note_unsupported(rule, "`allow`", "it has no list of approved tools, and does not ask");
    }
    let server = live.as_ref().unwrap_or(&Value::Null);
    let keep = rule.existing == Existing::Keep;
    if keep && server["enabled"] == false {
        return survey.want(&file, &rule.id, Slot::key(&base), Goal::AsIs);
    }
    if server["enabled"].is_boolean() {
        settings.push(Setting::new(rule, &["enabled"], true));
    }
    if let Some(kind) = server["type"].as_str().filter(|_| rule.declares()) {
        let right = if rule.command.is_some() {
            "stdio"
        } else if kind == "streamable-http" {
            kind
        } else {
            "http"
        };
        settings.push(Setting::new(rule, &["type"], right));
    }
    settings.extend(rule.exposure.map(|exposure| Setting::new(rule, &["exposure"], exposure.key())));
    for (tool, wanted) in &rule.expose {
        // An exact key outranks a pattern and a hidden server, so adding one would overrule the user.
        let overrules = match exposure(server, tool) {
            (_, Decider::Pattern(pattern)) => !rule.expose.contains_key(pattern),
            (live, Decider::Server) => live == "hidden" && rule.exposure != Some(Exposure::Hidden),
            (_, Decider::Key) => false,
        };
        if !(keep && overrules) {
            settings.push(Setting::new(rule, &["toolExposure", tool], wanted.key()));
        }
    }
    servers::want_entry(survey, &file, rule, live.is_some(), settings);
}

/// In `env` and `headers` Pi expands `$NAME` and `${NAME}`, and runs a value that starts with `!`.
/// A `$` before either character makes it literal. Elsewhere it expands nothing.
fn spell(key: &str, template: &Template) -> Result<Value, &'static str> {
    if !matches!(key, "env" | "headers") {
        return template.literal().map(Value::from).ok_or("it expands variables only in `env` and `headers`");
    }
    let mut spelled = String::new();
    for (index, part) in template.parts().iter().enumerate() {
        match part {
            Part::Reference(name) => spelled.extend(["${", name, "}"]),
            Part::Text(text) => {
                let reference_follows = index + 1 < template.parts().len();
                for (at, c) in text.char_indices() {
                    let next = text[at + c.len_utf8()..].chars().next();
                    let opens = next.map_or(reference_follows, |next| {
                        next.is_ascii_alphabetic() || "_${!".contains(next)
                    });
                    if (c == '$' && opens) || (c == '!' && spelled.is_empty()) {
                        spelled.push('$');
                    }
                    spelled.push(c);
                }
            }
        }
    }
    Ok(spelled.into())
}
