//! Servers as `mcp` rules, without their secrets.

use serde_json::Value;

use super::draft::{Entry, Form, Section};
use super::extra::Extra;
use super::{secrecy, spell};
use crate::harness::HarnessName;
use crate::harness::declaration::Declaration;
use crate::harness::live::{Live, LiveServer};
use crate::policy::toml_file::dotted;
use crate::report::secrets;
use crate::rules::spelling::Field;
use crate::rules::values::{Part, is_http_address, is_identifier};

const SECRET: &str = "may hold a secret";
const INEXPRESSIBLE: &str = "is not something that a policy can say";
/// All that may stand beside a reference in a value that is kept.
const SCHEMES: [&str; 4] = ["", "bearer", "basic", "token"];

/// The profiles in which a server is the same share an entry.
pub fn entries(harness: HarnessName, live: &Live) -> Vec<Entry> {
    let mut groups: Vec<(Entry, Vec<String>)> = Vec::new();
    for server in &live.servers {
        let entry = entry(harness, server);
        let profile = server.profile.as_deref().map(spell::glob);
        let is_same = |other: &Entry| {
            (&other.name, &other.forms, &other.own) == (&entry.name, &entry.forms, &entry.own)
        };
        match groups.iter_mut().find(|(other, _)| is_same(other)) {
            Some((other, profiles)) => {
                other.files.extend(entry.files);
                profiles.extend(profile);
            }
            None => groups.push((entry, profile.into_iter().collect())),
        }
    }
    let narrow = |(mut entry, profiles): (Entry, Vec<String>)| {
        entry.own.extend((profiles.len() < live.profiles).then(|| spell::pair(&["profiles"], profiles)));
        entry
    };
    groups.into_iter().map(narrow).collect()
}

fn entry(harness: HarnessName, server: &LiveServer) -> Entry {
    let mut entry =
        Entry::new(Section::Mcp, harness, &server.declared.name, vec![server.declared.file.clone()]);
    entry.own = server.own.iter().map(|(path, value)| spell::pair(path, value.clone())).collect();
    let extra = Extra::of(&server.other_keys);
    entry.own.extend(extra.lines);
    let left_out =
        extra.left_out.iter().map(|(key, why)| spell::comment(&format!("{key} is left out: {why}")));
    match form(&server.declared).map(|form| form.into_iter().chain(left_out).collect::<Form>()) {
        Ok(mut form) if !server.enabled => {
            form.push("enabled = false # the server is not switched on today".to_owned());
            entry.forms = vec![form];
        }
        Ok(form) => {
            let keep = "existing = \"keep\" # today's entry spells a value in another way".to_owned();
            entry.forms = vec![form.clone(), [form, vec![keep]].concat()];
        }
        Err(why) => entry.excuse = why,
    }
    entry
}

fn form(server: &Declaration) -> Result<Form, &'static str> {
    if !is_identifier(&server.name) {
        return Err("a policy takes only letters, digits, _ and - in a server's name");
    }
    if !server.has_known_transport() {
        return Err("a policy knows only stdio and streamable HTTP servers");
    }
    let (fields, table): (&[Field], _) = match (server.get(Field::Command), server.get(Field::Url)) {
        (Some(_), None) => (&[Field::Command, Field::Args, Field::Cwd], Field::Env),
        (None, Some(_)) => (&[Field::Url], Field::Headers),
        _ => return Err("it does not have exactly one of `command` and `url`"),
    };
    let line = |path: &[&str], value: Result<Value, &str>| match value {
        Ok(value) => spell::pair(path, value),
        Err(why) => spell::comment(&format!("{} is left out: it {why}", dotted(path))),
    };
    let mut form = Form::new();
    for &field in fields {
        form.extend(server.get(field).map(|value| line(&[field.key()], launch(server, field, &value))));
    }
    for (name, value) in server.get(table).iter().filter_map(Value::as_object).flatten() {
        form.push(line(&[table.key(), name], variable(server, table, value)));
    }
    Ok(form)
}

fn launch(server: &Declaration, field: Field, value: &Value) -> Result<Value, &'static str> {
    let is_list = field == Field::Args;
    let values = if is_list { value.as_array().ok_or(INEXPRESSIBLE)? } else { std::slice::from_ref(value) };
    let read = values.iter().map(|value| server.spelling.read_text(field, value));
    let read: Vec<_> = read.collect::<Option<_>>().ok_or(INEXPRESSIBLE)?;
    // One letter is too short to be taken for a secret, so a reference does not hide its neighbours.
    let bare = |parts: &Vec<Part>| -> String {
        parts.iter().map(|part| if let Part::Text(text) = part { text } else { "x" }).collect()
    };
    let words: Vec<_> = read.iter().map(bare).collect();
    let has_secret =
        |word: &String| secrets::masked(word) != *word || (is_list && secrecy::is_in_argument(word));
    if words.iter().any(has_secret) || secrets::masked_arguments(&words) != words {
        return Err(SECRET);
    }
    let texts: Vec<_> =
        read.iter().map(|parts| spell::template(parts)).collect::<Option<_>>().ok_or(INEXPRESSIBLE)?;
    let is_address = |url: &str| is_http_address(url) || url.starts_with("${");
    match (field, texts.concat()) {
        (Field::Args, _) => Ok(texts.into()),
        (_, text) if text.trim().is_empty() || (field == Field::Url && !is_address(&text)) => {
            Err(INEXPRESSIBLE)
        }
        (_, text) => Ok(text.into()),
    }
}

/// No look tells a password from a setting, so only references are kept.
fn variable(server: &Declaration, table: Field, value: &Value) -> Result<Value, &'static str> {
    let parts = server.spelling.read_text(table, value).ok_or(INEXPRESSIBLE)?;
    let is_reference = |part: &Part| matches!(part, Part::Reference(_));
    let is_scheme =
        |part: &Part| matches!(part, Part::Text(text) if SCHEMES.contains(&&*text.trim().to_lowercase()));
    if !parts.iter().any(is_reference) || !parts.iter().all(|part| is_reference(part) || is_scheme(part)) {
        return Err(SECRET);
    }
    spell::template(&parts).map(Value::from).ok_or(INEXPRESSIBLE)
}
