//! The keys of a server's entry that a rule has no word for, as lines of its `extra`.

use serde_json::{Map, Value};

use super::literal::holds_secret;
use super::spell::{self, fits_toml};
use crate::document::patch;
use crate::policy::toml_file::dotted;

#[derive(Default)]
pub struct Extra {
    /// To go below the harness's name.
    pub lines: Vec<String>,
    /// A table is written whole, so it would replace one that also holds a secret.
    pub has_table: bool,
    /// Dotted keys, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
}

impl Extra {
    pub fn of(keys: &Map<String, Value>) -> Self {
        let mut extra = Self::default();
        for (key, value) in keys {
            extra.add(&[key], value);
        }
        extra
    }

    fn add(&mut self, path: &[&str], value: &Value) {
        if patch::as_code(value).is_some() {
            return self.left_out.push((dotted(path), "it is code"));
        }
        match value.as_object().filter(|members| !members.is_empty()) {
            Some(members) => {
                for (key, inner) in members {
                    self.add(&[path, &[key.as_str()]].concat(), inner);
                }
            }
            None if !fits_toml(value) => self.left_out.push((dotted(path), "TOML has no such value")),
            None if holds_secret(path, value) => self.left_out.push((dotted(path), "it may hold a secret")),
            None => {
                self.has_table |= path.len() > 1;
                self.lines.push(spell::pair(&[&["extra"], path].concat(), value.clone()));
            }
        }
    }
}
