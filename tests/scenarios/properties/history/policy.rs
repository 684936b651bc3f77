//! The policy of a history, and its spelling.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::kind::Kind;
use crate::support::Home;

/// How each value of a policy starts.
pub const SECRET: &str = "secret";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wish {
    Grant,
    Remove,
}

#[derive(Clone, Default)]
pub struct Policy {
    /// The end of every rule's name.
    pub suffix: String,
    pub powers: BTreeMap<(Kind, &'static str), Wish>,
    pub values: BTreeMap<Kind, String>,
}

impl Policy {
    pub fn save(&self, home: &Home) {
        let mut text = String::new();
        let mut rule = |kind: Kind, table: &str, name: String, keys: String| {
            let (suffix, harness) = (&self.suffix, kind.harness());
            let suffix = if kind == Kind::Skill { "" } else { suffix };
            let agent = kind.agent().map_or(String::new(), |agent| format!("match = ['{agent}*']\n"));
            writeln!(text, "[{table}.{name}{suffix}]\nharness = ['{harness}']\n{agent}{keys}").unwrap();
        };
        for (&(kind, power), &wish) in &self.powers {
            let (table, keys) = power_rule(kind, power, wish);
            let letters: String = power.chars().filter(char::is_ascii_alphabetic).collect();
            rule(kind, table, format!("{kind:?}-{letters}"), keys);
        }
        for (&kind, value) in &self.values {
            let (table, keys) = value_rule(kind, value);
            rule(kind, table, if kind == Kind::Skill { "kit".into() } else { format!("{kind:?}") }, keys);
        }
        if let Some(skill) = self.values.get(&Kind::Skill) {
            home.write(".config/reconcile/kit/SKILL.md", skill);
        }
        home.policy(&text);
    }
}

fn power_rule(kind: Kind, power: &str, wish: Wish) -> (&'static str, String) {
    let (verb, value) = if wish == Wish::Grant { ("add", "'on'") } else { ("remove", "false") };
    match kind {
        Kind::Permissions => ("settings", format!("key = ['permissions', 'allow']\n{verb} = ['{power}']")),
        Kind::Server => ("mcp", format!("server = 'docs'\nenv.{power} = {value}")),
        _ => ("agents", format!("tools.{verb} = ['{power}']")),
    }
}

fn value_rule(kind: Kind, value: &str) -> (&'static str, String) {
    let markers = "in = ['agents']\nstart = '<!-- hint -->'\nend = '<!-- /hint -->'";
    match kind {
        Kind::Permissions => ("settings", format!("key = ['theme']\nvalue = '{value}'")),
        Kind::Server => ("mcp", format!("server = 'docs'\nenv.TOKEN = '{value}'")),
        Kind::Skill => ("skills", "source = 'kit'".into()),
        _ => ("blocks", format!("{markers}\ncontent = '{value}'")),
    }
}
