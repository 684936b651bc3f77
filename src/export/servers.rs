//! Servers as `mcp` rules, with a variable in the place of each secret.

use std::collections::BTreeSet;

use serde_json::Value;

use super::draft::{Draft, Rule};
use crate::harness::HarnessName;
use crate::harness::declaration::Declaration;
use crate::harness::inventory::left_out;
use crate::harness::live::{Live, LiveServer};
use crate::init::extra::Extra;
use crate::init::{literal, spell};
use crate::rules::spelling::Field;
use crate::rules::values::{Part, Template, is_http_address, is_identifier, is_variable_name};
use crate::system::finding::{Code, Finding, Level, RuleId};

const KEEP: &str = "existing = \"keep\" # a value that a machine already has wins, such as a secret";

/// One server of one harness.
#[derive(PartialEq)]
struct Server {
    name: String,
    /// The lines that another harness with the same server would share.
    common: Vec<String>,
    /// Those that go below the harness's name.
    own: Vec<String>,
    variables: BTreeSet<String>,
}

pub fn add(draft: &mut Draft, harnesses: &[(HarnessName, &Live)]) {
    let mut shared: Vec<Vec<(HarnessName, Server)>> = Vec::new();
    for &(harness, live) in harnesses {
        for server in of_harness(draft, live) {
            let joins = |(other, theirs): &(HarnessName, Server)| {
                *other != harness && (&theirs.name, &theirs.common) == (&server.name, &server.common)
            };
            match shared.iter_mut().find(|group| group.iter().all(joins)) {
                Some(group) => group.push((harness, server)),
                None => shared.push(vec![(harness, server)]),
            }
        }
    }
    shared.sort_by(|a, b| a[0].1.name.cmp(&b[0].1.name));
    for group in shared {
        let (harness, first) = &group[0];
        let (mut id, mut lines) = (RuleId::new(&["mcp", &first.name]), first.common.clone());
        if draft.has(&id) {
            id = draft.free_id("mcp", &format!("{} {}", first.name, harness.key()));
            lines.insert(0, spell::pair(&["server"], first.name.as_str()));
        }
        for (harness, server) in &group {
            lines.extend(server.own.iter().map(|line| format!("{}.{line}", harness.key())));
        }
        let harnesses = group.iter().map(|(harness, _)| *harness).collect();
        draft.rules.push(Rule { variables: first.variables.clone(), ..Rule::new(id, harnesses, lines) });
    }
}

/// The profiles in which a server is the same share one.
fn of_harness(draft: &mut Draft, live: &Live) -> Vec<Server> {
    let mut servers: Vec<(Server, Vec<String>)> = Vec::new();
    for found in &live.servers {
        let declared = &found.declared;
        let mut reader = Reader { declared, variables: BTreeSet::new(), findings: Vec::new() };
        let server = match reader.server(found) {
            Ok(server) => server,
            Err(why) => {
                let finding = left_out(&format!("the server {}", declared.name), why);
                draft.findings.push(finding.level(Level::Warning).at(&declared.file));
                continue;
            }
        };
        draft.findings.extend(reader.findings.into_iter().map(|finding| finding.at(&declared.file)));
        let profile = found.profile.as_deref().map(spell::glob);
        match servers.iter_mut().find(|(other, _)| *other == server) {
            Some((_, profiles)) => profiles.extend(profile),
            None => servers.push((server, Vec::from_iter(profile))),
        }
    }
    for (server, profiles) in &mut servers {
        if profiles.len() < live.profiles {
            server.own.push(spell::pair(&["profiles"], profiles.clone()));
        }
    }
    servers.into_iter().map(|(server, _)| server).collect()
}

struct Reader<'a> {
    declared: &'a Declaration,
    variables: BTreeSet<String>,
    findings: Vec<Finding>,
}

impl Reader<'_> {
    fn server(&mut self, found: &LiveServer) -> Result<Server, &'static str> {
        let declared = self.declared;
        if !is_identifier(&declared.name) {
            return Err("a policy takes only letters, digits, _ and - in a server's name");
        }
        if ![Field::Args, Field::Env, Field::Headers].into_iter().all(|field| has_shape(declared, field)) {
            return Err("its `args`, `env` or `headers` is malformed");
        }
        let mut common = match (declared.get(Field::Command), declared.get(Field::Url)) {
            (Some(command), None) => self.program(&command)?,
            (None, Some(url)) => self.address(&url)?,
            _ => return Err("it does not have exactly one of `command` and `url`"),
        };
        let mut own: Vec<_> =
            found.own.iter().map(|(path, value)| spell::pair(path, value.clone())).collect();
        let mut other_keys = found.other_keys.clone();
        if !declared.has_known_transport() {
            let key = declared.spelling.transports().key;
            other_keys.insert(key.to_owned(), declared.config[key].clone());
        }
        other_keys.sort_keys();
        let extra = Extra::of(&other_keys);
        for (key, why) in &extra.left_out {
            let finding = left_out(&format!("{key} of the server {}", declared.name), why);
            self.findings.push(finding.level(Level::Warning));
        }
        own.extend(extra.lines);
        // Also where nothing was replaced: a rebuilt machine has only the references, and must give this policy.
        if !self.variables.is_empty() || extra.has_table {
            common.push(KEEP.to_owned());
        }
        if !found.enabled {
            common.push("enabled = false # the server is switched off today".to_owned());
            let what = format!("the server {}", declared.name);
            self.findings.push(left_out(&what, "it is switched off, so its rule has `enabled = false`"));
        }
        Ok(Server { name: declared.name.clone(), common, own, variables: self.variables.clone() })
    }

    fn program(&mut self, command: &Value) -> Result<Vec<String>, &'static str> {
        let command = self.text(Field::Command, command, "command", literal::in_text)?;
        if command.trim().is_empty() {
            return Err("its `command` is empty");
        }
        let mut lines = vec![spell::pair(&["command"], command)];
        if let Some(Value::Array(arguments)) = self.declared.get(Field::Args) {
            lines.push(spell::pair(&["args"], self.arguments(&arguments)?));
        }
        // A harness that cannot write it does not read it either.
        if let Some(folder) =
            self.declared.get(Field::Cwd).filter(|_| self.can_write(Field::Cwd, "cwd", "folder"))
        {
            lines.push(spell::pair(&["cwd"], self.text(Field::Cwd, &folder, "cwd", literal::in_text)?));
        }
        lines.extend(self.table(Field::Env)?);
        Ok(lines)
    }

    fn address(&mut self, url: &Value) -> Result<Vec<String>, &'static str> {
        let url = self.text(Field::Url, url, "url", literal::in_text)?;
        if !is_http_address(&url) && !url.starts_with("${") {
            return Err("its `url` is not an HTTP address");
        }
        Ok([vec![spell::pair(&["url"], url)], self.table(Field::Headers)?].concat())
    }

    fn arguments(&mut self, arguments: &[Value]) -> Result<Vec<String>, &'static str> {
        let mut texts = Vec::new();
        let mut previous = "";
        for (index, argument) in arguments.iter().enumerate() {
            let is_secret = |word: &str| literal::in_argument(previous, word);
            let glued = argument
                .as_str()
                .and_then(|word| word.split_once('='))
                .filter(|(flag, _)| is_identifier(flag));
            texts.push(match glued {
                Some((flag, value)) => {
                    let is_secret = |value: &str| is_secret(&format!("{flag}={value}"));
                    format!("{flag}={}", self.text(Field::Args, &value.into(), flag, is_secret)?)
                }
                None if previous.starts_with("--") => {
                    self.text(Field::Args, argument, previous, is_secret)?
                }
                None => self.text(Field::Args, argument, &format!("argument {}", index + 1), is_secret)?,
            });
            previous = argument.as_str().unwrap_or_default();
        }
        Ok(texts)
    }

    fn table(&mut self, field: Field) -> Result<Vec<String>, &'static str> {
        let mut lines = Vec::new();
        for (name, value) in self.declared.get(field).iter().filter_map(Value::as_object).flatten() {
            let value =
                if value.is_number() || value.is_boolean() { &value.to_string().into() } else { value };
            let schemes = ["Bearer ", "Basic ", "token "];
            let scheme = value.as_str().and_then(|text| {
                schemes.iter().find_map(|scheme| Some((scheme, text.strip_prefix(scheme)?)))
            });
            let takes_scheme = |scheme: &str| self.can_write(field, name, &format!("{scheme}${{TOKEN}}"));
            let text = match scheme {
                Some((scheme, rest)) if takes_scheme(scheme) => {
                    format!("{scheme}{}", self.text(field, &rest.into(), "token", |text| text.len() > 1)?)
                }
                Some(_) => self.text(field, value, name, |_| true)?,
                None => self.text(field, value, name, |text| literal::in_variable(name, text))?,
            };
            lines.push(spell::pair(&[field.key(), name], text));
        }
        Ok(lines)
    }

    /// One text as the policy spells it. `role` goes into the name of the variable that replaces a secret.
    fn text(
        &mut self,
        field: Field,
        value: &Value,
        role: &str,
        is_secret: impl Fn(&str) -> bool,
    ) -> Result<String, &'static str> {
        let parts = self.declared.spelling.read_text(field, value);
        let why = match parts.as_deref().and_then(|parts| Some((parts, spell::template(parts)?))) {
            Some((parts, _)) if is_secret(&bare(parts)) => "it may hold a secret",
            Some((parts, text)) => {
                for part in parts {
                    if let Part::Reference(name) = part {
                        self.variables.insert(name.clone());
                    }
                }
                return Ok(text);
            }
            None => "it is computed, which a policy cannot say",
        };
        // Codex hands a variable on only under its own name.
        let own_name = (field == Field::Env).then(|| role.to_owned());
        let mut names = [self.variable(field, role)].into_iter().chain(own_name);
        let Some(name) = names.find(|name| self.can_write(field, role, &format!("${{{name}}}"))) else {
            return Err("a part of it may be a secret, and its harness takes no variable there");
        };
        let reference = format!("${{{name}}}");
        let message = format!(
            "the server {} now takes a value of `{}` from {name}: {why}",
            self.declared.name,
            field.key()
        );
        self.findings.push(Finding::note(Code::LeftOut, message));
        self.variables.insert(name);
        Ok(reference)
    }

    fn can_write(&self, field: Field, name: &str, text: &str) -> bool {
        Template::try_from(text.to_owned()).is_ok_and(|text| self.declared.spelling.takes(field, name, &text))
    }

    /// A server's own variable keeps its name, unless that is so common that another server has it too.
    fn variable(&self, field: Field, role: &str) -> String {
        let is_common = matches!(
            role.to_uppercase().as_str(),
            "API_KEY" | "API_TOKEN" | "ACCESS_TOKEN" | "AUTH_TOKEN" | "DATABASE_URL"
        );
        if field == Field::Env
            && is_variable_name(role)
            && role.contains('_')
            && !is_common
            && !self.variables.contains(role)
        {
            return role.to_owned();
        }
        let spaced = format!("{} {role}", self.declared.name).to_uppercase();
        let words: Vec<_> =
            spaced.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut name = words.join("_");
        if !is_variable_name(&name) {
            name.insert_str(0, "MCP_");
        }
        while self.variables.contains(&name) {
            name.push_str("_2");
        }
        name
    }
}

fn has_shape(declared: &Declaration, field: Field) -> bool {
    match declared.get(field) {
        Some(Value::Array(items)) => {
            field == Field::Args && items.iter().all(|item| item.is_string() || item.is_object())
        }
        Some(Value::Object(members)) => field != Field::Args && !members.values().any(Value::is_null),
        other => other.is_none(),
    }
}

/// The text with one letter for each reference, which is too short to be taken for a secret.
fn bare(parts: &[Part]) -> String {
    let text: String =
        parts.iter().map(|part| if let Part::Text(text) = part { text } else { "x" }).collect();
    // DSH spells a header's scheme inside its code.
    if text == "Bearer x" { "x".to_owned() } else { text }
}
