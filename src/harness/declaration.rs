//! A server as a harness's file has it, read through that harness's spelling.

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use serde_json::Value;

use super::offers::{Server, Transport, Wait};
use crate::rules::spelling::{Field, Spelling};
use crate::system::finding::{Code, Finding};

#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    /// The file that has the last word on it.
    pub file: Utf8PathBuf,
    /// As the harness spells it, secrets included.
    pub config: Value,
    pub spelling: &'static dyn Spelling,
}

impl Declaration {
    pub fn new(name: &str, file: &Utf8Path, config: Value, spelling: &'static dyn Spelling) -> Self {
        Self { name: name.to_owned(), file: file.to_owned(), config, spelling }
    }

    pub fn get(&self, field: Field) -> Option<Value> {
        self.spelling.get(&self.config, field)
    }

    /// Whether it names no transport, or one that a policy knows.
    pub fn has_known_transport(&self) -> bool {
        let names = self.spelling.transports();
        let is_known = |named: &Value| named == names.stdio || names.http.iter().any(|name| named == name);
        self.config.get(names.key).is_none_or(is_known)
    }

    pub fn names_http(&self) -> bool {
        let names = self.spelling.transports();
        names.http.iter().any(|name| self.config[names.key] == *name)
    }

    /// Whether `Args`, `Env` or `Headers` is absent, or the right container with only strings in it.
    pub fn holds_strings(&self, field: Field) -> bool {
        match self.get(field) {
            Some(Value::Array(items)) => field == Field::Args && items.iter().all(Value::is_string),
            Some(Value::Object(members)) => field != Field::Args && members.values().all(Value::is_string),
            other => other.is_none(),
        }
    }

    pub fn dropped(&self, harness: &str, defect: &str) -> Finding {
        let message = format!("{harness} drops the server {}, because {defect}", self.name);
        Finding::warning(Code::ServerInvalid, message).at(&self.file).help("correct the entry")
    }

    /// The server as it would be started. `expand` fills in one text, if anyone but the harness can.
    pub fn start(&self, expand: impl Fn(Field, &Value) -> Option<String>) -> Server {
        let transport = self.transport(expand).unwrap_or(Transport::Opaque);
        Server { name: self.name.clone(), file: self.file.clone(), transport, wait: Wait::Long }
    }

    fn transport(&self, expand: impl Fn(Field, &Value) -> Option<String>) -> Option<Transport> {
        let one = |field| expand(field, &self.get(field)?);
        let table = |field| -> Option<IndexMap<_, _>> {
            let table = self.get(field).unwrap_or_default();
            let members = table.as_object().into_iter().flatten();
            members.map(|(name, value)| Some((name.clone(), expand(field, value)?))).collect()
        };
        if self.get(Field::Command).is_none() || self.names_http() {
            return Some(Transport::Http { url: one(Field::Url)?, headers: table(Field::Headers)? });
        }
        let args = self.get(Field::Args).unwrap_or_default();
        let args = args
            .as_array()
            .into_iter()
            .flatten()
            .map(|arg| expand(Field::Args, arg))
            .collect::<Option<_>>()?;
        Some(Transport::Stdio {
            command: one(Field::Command)?,
            args,
            env: table(Field::Env)?,
            cwd: one(Field::Cwd),
        })
    }
}
