//! How Pi starts a server: what it fills in before it uses the values of an entry.

use std::cell::RefCell;

use serde_json::Value;

use super::servers::Server;
use super::{Pi, values};
use crate::harness::offers::{self, Transport};
use crate::rules::values::Part;
use crate::system::environment;
use crate::system::finding::{Code, Finding};

pub fn read(pi: &Pi, server: &Server) -> Result<offers::Server, Finding> {
    let unset = RefCell::new(None);
    let transport = Transport::read(&server.config, |key, value: &Value| {
        let text = value.as_str()?;
        match key {
            "url" => Some(text.to_owned()),
            _ if values::expands(key) => {
                expand(values::read(key, value)?).map_err(|name| unset.replace(Some(name))).ok()
            }
            _ if text == "~" => Some(pi.home.to_string()),
            _ => Some(text.strip_prefix("~/").map_or(text.to_owned(), |rest| pi.home.join(rest).into())),
        }
    });
    let name = server.name.clone();
    match unset.into_inner() {
        None => Ok(offers::Server { name, file: server.file.clone(), transport }),
        Some(variable) => {
            let message = format!(
                "Pi does not start the {name} server, because it refers to {variable}, which is not set"
            );
            let help = format!("set {variable} in the environment that Pi starts in");
            Err(Finding::warning(Code::VariableUnset, message).at(&server.file).help(help))
        }
    }
}

/// Fills in the variables, or names the first that is unset or empty.
fn expand(parts: Vec<Part>) -> Result<String, String> {
    let fill = |part| match part {
        Part::Text(text) => Ok(text),
        Part::Reference(name) => environment::value_of(&name).ok_or(name),
    };
    parts.into_iter().map(fill).collect()
}
