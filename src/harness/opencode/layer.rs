//! One file of OpenCode's configuration: JSON, or the page of an agent or a command.

use std::rc::Rc;

use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::defects;
use super::permissions::{self, PERMISSION, TOOLS};
use crate::document::front_matter::Header;
use crate::document::patch::header::strict;
use crate::engine::File;
use crate::harness::members;
use crate::system::finding::{Code, Finding};

pub const AGENT: &str = "agent";
pub const SERVERS: &str = "mcp";
/// The key inside [`SERVERS`] under which OpenCode 2 and `codegraph install` put them.
pub const NESTED: &str = "servers";

pub struct Layer {
    pub file: Rc<File>,
    /// For a page, the name of its agent or command.
    pub page: Option<String>,
    /// A page's keys stand where JSON would have them.
    pub content: Value,
    /// Why nothing of the file is read. A page then counts as one without a header.
    pub fault: Option<Finding>,
}

impl Layer {
    pub fn json(file: Rc<File>) -> Self {
        match file.document.content() {
            Ok(content) => Self { file, page: None, content, fault: None },
            Err(fault) => Self { fault: Some(file.finding(fault)), file, page: None, content: json!({}) },
        }
    }

    /// `section` is the key of the JSON that has such things, and `folder` the one that has their pages.
    pub fn page(file: Rc<File>, section: &str, folder: &Utf8Path) -> Self {
        let keys = header(file.text());
        let fault = keys.is_none().then(|| {
            let message =
                "the header is not valid YAML, so OpenCode ignores it and gives the agent every tool";
            let help = "correct it; a key such as \"*\" needs quotes, and none may be given twice";
            Finding::warning(Code::AgentNotLoaded, message).at(&file.path).help(help)
        });
        let keys = keys.filter(Value::is_object).unwrap_or_else(|| json!({}));
        let below = file.path.strip_prefix(folder).unwrap_or(&file.path).with_extension("");
        let name = keys["name"].as_str().map_or_else(|| Vec::from_iter(&below).join("/"), str::to_owned);
        Self { file, content: json!({ section: { &name: keys } }), page: Some(name), fault }
    }

    /// Whether the file has its servers in the newer form.
    pub fn nests_servers(&self) -> bool {
        let nested = &self.content[SERVERS][NESTED];
        let is_a_server =
            ["type", "enabled"].iter().any(|key| nested.get(key).is_some_and(|it| !it.is_object()));
        nested.is_object() && !is_a_server
    }

    /// The paths of the server's entries, the one that counts first.
    pub fn places_of<'a>(&self, server: &'a str) -> Vec<Vec<&'a str>> {
        let is_flat =
            self.content[SERVERS].get(server).is_some() && !(server == NESTED && self.nests_servers());
        let is_nested = self.nests_servers() && self.content[SERVERS][NESTED].get(server).is_some();
        let flat = is_flat.then(|| vec![SERVERS, server]);
        flat.into_iter().chain(is_nested.then(|| vec![SERVERS, NESTED, server])).collect()
    }

    /// Each entry that counts, with whether a fault in it is only logged.
    pub fn servers(&self) -> Vec<(&str, &Value, bool)> {
        let all = &self.content[SERVERS];
        let is_timeout = |entry: &Value| members(entry).all(|(_, value)| value.is_number());
        let mut servers = Vec::new();
        for (name, entry) in members(all) {
            if !(name == NESTED && self.nests_servers() || name == "timeout" && is_timeout(entry)) {
                servers.push((name.as_str(), entry, false));
            }
        }
        if self.nests_servers() {
            let nested = members(&all[NESTED]).filter(|(name, _)| self.places_of(name).len() == 1);
            servers.extend(nested.map(|(name, entry)| (name.as_str(), entry, true)));
        }
        servers
    }

    /// What is merged with the other files: each thing in its one form, and no entry that is passed over.
    pub fn lowered(&self) -> Value {
        let mut content = self.content.clone();
        let mut servers = Map::new();
        for (name, entry, is_nested) in self.servers() {
            servers.extend(lowered_server(entry, is_nested).map(|entry| (name.to_owned(), entry)));
        }
        content[SERVERS] = servers.into();
        if content[PERMISSION].is_string() {
            content[PERMISSION] = permissions::spelled_out(&content[PERMISSION]);
        }
        let agents = content.get_mut(AGENT).and_then(Value::as_object_mut);
        for keys in agents.into_iter().flat_map(Map::values_mut).filter(|keys| keys.is_object()) {
            keys[PERMISSION] = permissions::table(&keys[TOOLS], &keys[PERMISSION]);
        }
        content
    }
}

fn lowered_server(entry: &Value, is_nested: bool) -> Option<Value> {
    let switch = entry.get("enabled").filter(|enabled| enabled.is_boolean());
    if defects::of_server(entry, is_nested).is_some() {
        return Some(json!({ "enabled": switch? }));
    }
    let mut entry = entry.clone();
    if switch.is_none() && (is_nested || entry.get("disabled").is_some()) {
        entry["enabled"] = (entry["disabled"] != true).into();
    }
    Some(entry)
}

/// None if the page has a header that OpenCode cannot read.
fn header(text: &str) -> Option<Value> {
    let Some(header) = Header::parse(text) else { return Some(Value::Null) };
    let yaml = &text[header.inner];
    strict(yaml).or_else(|| strict(&yaml.lines().map(with_colons_as_text).collect::<Vec<_>>().join("\n")))
}

/// On its second attempt OpenCode takes any unquoted value with a colon in it for text.
fn with_colons_as_text(line: &str) -> String {
    let Some((key, value)) = line.split_once(':') else { return line.to_owned() };
    let (key, value) = (key.trim_end(), value.trim());
    if crate::rules::values::is_variable_name(key) && value.contains(':') && !value.starts_with(['"', '\'']) {
        return format!("{key}: {}", Value::from(value));
    }
    line.to_owned()
}
