//! The values of a header: read as YAML and, failing that, once more with the awkward ones in quotes.
//! Claude Code does the same.

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

/// Deeper than any key that is looked at.
const MAX_DEPTH: usize = 32;

/// None if neither attempt succeeds.
pub fn read(yaml: &str) -> Option<Value> {
    parse(yaml).or_else(|| parse(&yaml.lines().map(repaired).collect::<Vec<_>>().join("\n")))
}

fn repaired(line: &str) -> String {
    let is_key =
        |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
    let Some((key, value)) = line.split_once(": ").filter(|(key, _)| is_key(key)) else {
        let rest = line.trim_start_matches('\t');
        return "  ".repeat(line.len() - rest.len()) + rest;
    };
    let value = value.trim();
    let quoted = ['"', '\''].iter().any(|&quote| value.starts_with(quote) && value.ends_with(quote));
    let list = value.starts_with('[') && parse(value).is_some_and(|list| list.is_array());
    let block = value.starts_with(['|', '>']) && value[1..].chars().all(|c| "+-123456789".contains(c));
    let awkward = value.contains(": ") || value.contains(|c| "{}[]*&#!|>%@`".contains(c));
    if awkward && !quoted && !list && !block {
        format!("{key}: {}", Value::from(value))
    } else {
        line.to_owned()
    }
}

fn parse(yaml: &str) -> Option<Value> {
    let mut open = vec![Vec::new()];
    for event in Parser::new_from_str(yaml) {
        let value = match event.ok()?.0 {
            Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() > MAX_DEPTH => {
                return None;
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd { .. } => Value::Array(open.pop()?),
            Event::MappingEnd { .. } => {
                let mut items = open.pop()?.into_iter();
                let pairs = std::iter::from_fn(|| items.next().zip(items.next()));
                pairs.map(|(key, value)| (key.as_str().unwrap_or_default().to_owned(), value)).collect()
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => match &*value {
                "" | "~" => Value::Null,
                plain => serde_json::from_str(plain).unwrap_or_else(|_| plain.into()),
            },
            Event::Scalar { value, .. } => value.into(),
            Event::Alias { .. } => Value::Null,
            _ => continue,
        };
        open.last_mut()?.push(value);
    }
    Some(open.pop()?.pop().unwrap_or_default())
}
