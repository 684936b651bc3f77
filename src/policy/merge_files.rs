//! The files that `merge` names. Each is put into its layer as a table, so that layers, locks and `trust`
//! see what it holds.

use serde_json::Value;

use super::Source;
use super::git::Repositories;
use super::layers::Table;
use crate::document::{pasted, text};
use crate::harness::HarnessName;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

const KEY: &str = "merge";
const MAX_SIZE: u64 = 4 * MEGABYTE;

/// Returns the tables that it put in. A name whose file cannot be read stays, and is an error only where
/// its rule is in force.
pub fn inline(
    tree: &mut Table,
    by: &Source,
    environment: &Environment,
    from: &dyn Repositories,
) -> Vec<Value> {
    let mut tables = Vec::new();
    let mut inline_one = |rule: &mut Value| {
        if let Some(table) = rule[KEY].as_str().and_then(|name| read(name, by, environment, from).ok()) {
            rule[KEY] = table.clone();
            tables.push(table);
        }
    };
    for (_, rule) in tree.get_mut("settings").and_then(Value::as_object_mut).into_iter().flatten() {
        inline_one(rule);
        for harness in HarnessName::ALL {
            rule.get_mut(harness.key()).into_iter().for_each(&mut inline_one);
        }
    }
    tables
}

pub fn read(
    name: &str,
    by: &Source,
    environment: &Environment,
    from: &dyn Repositories,
) -> Result<Value, Finding> {
    let source = by.relative(name, environment, from)?;
    let bytes = match source.path() {
        Some(path) => {
            disk::read(path, MAX_SIZE).map_err(|error| Finding::io("read the file to merge", path, &error))?
        }
        None => source.read(from)?,
    };
    let malformed = |cause: &str| Finding::error(Code::Policy, format!("{source} cannot be merged: {cause}"));
    let text = text::decode(bytes).map_err(|fault| malformed(&fault.cause).help(fault.remedy))?;
    let text = text::without_bom(&text);
    match serde_json::from_str(text) {
        Ok(table @ Value::Object(_)) => Ok(table),
        Ok(_) => Err(malformed("it holds no object").help("make it an object: { ... }")),
        Err(error) => {
            let line =
                text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum::<usize>();
            let remedy =
                pasted::remedy(text, text.floor_char_boundary(line + error.column().saturating_sub(1)));
            let strict = "correct the syntax; JSON has no comments and no trailing commas";
            Err(malformed(&error.to_string()).help(remedy.as_deref().unwrap_or(strict)))
        }
    }
}
