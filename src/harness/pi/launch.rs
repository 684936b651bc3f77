//! How Pi starts a server: what it fills in before it uses the values of an entry.

use std::cell::RefCell;

use serde_json::Value;

use super::Pi;
use super::servers::Server;
use crate::environment;
use crate::finding::Finding;
use crate::harness::offers::{self, Transport};
use crate::policy::values::is_variable_name;

pub fn read(pi: &Pi, server: &Server) -> Result<offers::Server, Finding> {
    let unset = RefCell::new(None);
    let transport = Transport::read(&server.config, |key, value: &Value| {
        let text = value.as_str()?;
        match key {
            "url" => Some(text.to_owned()),
            // Pi runs the rest as a shell command.
            "env" | "headers" if text.starts_with('!') => None,
            "env" | "headers" => expand(text).map_err(|name| unset.replace(Some(name))).ok(),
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
            Err(Finding::warning("variable-unset", message).at(&server.file).help(help))
        }
    }
}

/// Fills in `$NAME` and `${NAME}`, or names the first variable that is unset or empty.
fn expand(mut rest: &str) -> Result<String, String> {
    let value = |name: &str| environment::value_of(name).ok_or_else(|| name.to_owned());
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let bare = after
            .split_at(after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len()));
        let (piece, next) = match braced {
            _ if after.starts_with(['$', '!']) => (after[..1].to_owned(), &after[1..]),
            Some((name, next)) if is_variable_name(name) => (value(name)?, next),
            Some((other, next)) => (format!("${{{other}}}"), next),
            None if is_variable_name(bare.0) => (value(bare.0)?, bare.1),
            None => ("$".to_owned(), after),
        };
        text.extend([before, &piece]);
        rest = next;
    }
    Ok(text + rest)
}
