//! New YAML text, in the style of DSH's own patches.

use serde_json::Value;

use super::as_code;

/// Where lines of block text go.
#[derive(Clone, Copy)]
pub(super) struct Margin<'a> {
    pub column: usize,
    pub eol: &'a str,
}

impl Margin<'_> {
    pub fn newline(self) -> String {
        format!("{}{}", self.eol, " ".repeat(self.column))
    }

    fn deeper(self) -> Self {
        Self { column: self.column + 2, ..self }
    }

    /// `key: value`, with the key at this margin.
    pub fn pair(self, key: &str, value: &Value) -> String {
        format!("{}:{}", string(key), self.after_colon(value))
    }

    pub fn after_colon(self, value: &Value) -> String {
        let inner = self.deeper();
        inner
            .lines(value)
            .map_or_else(|| format!(" {}", inline(value, false)), |lines| inner.newline() + &lines)
    }

    /// `- value`, with the dash at this margin.
    pub fn item(self, value: &Value) -> String {
        format!("- {}", self.deeper().lines(value).unwrap_or_else(|| inline(value, false)))
    }

    /// None for a value that stays on one line.
    fn lines(self, value: &Value) -> Option<String> {
        let lines: Vec<_> = match value {
            Value::Object(pairs) if needs_lines(value) => {
                pairs.iter().map(|(key, value)| self.pair(key, value)).collect()
            }
            Value::Array(items) if needs_lines(value) => items.iter().map(|item| self.item(item)).collect(),
            _ => return None,
        };
        Some(lines.join(&self.newline()))
    }
}

/// Code in a list gets a line of its own, where it needs no quotes.
pub(super) fn needs_lines(value: &Value) -> bool {
    match value {
        Value::Object(pairs) => !pairs.is_empty() && as_code(value).is_none(),
        Value::Array(items) => items.iter().any(|item| item.is_object() || item.is_array()),
        _ => false,
    }
}

pub(super) fn inline(value: &Value, in_brackets: bool) -> String {
    if let Some(code) = as_code(value) {
        let bare = !in_brackets
            && code.starts_with(|c: char| c.is_ascii_alphabetic() || c == '(')
            && !code.ends_with([' ', ':'])
            && !code.contains(is_unprintable)
            && !code.contains(": ")
            && !code.contains(" #");
        return format!("!!js {}", if bare { code.to_owned() } else { quoted(code) });
    }
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, true)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(pairs) => {
            let pairs = pairs.iter().map(|(key, value)| format!("{}: {}", string(key), inline(value, true)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Without quotes only what is text in every version of YAML.
pub(super) fn string(text: &str) -> String {
    const WORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let bare =
        text.strip_prefix("--").unwrap_or(text).starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
            && !WORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
    if bare { text.to_owned() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    if !text.contains(is_unprintable) && (!text.contains('\'') || text.contains(['"', '\\'])) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escape = |c: char| if is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    Value::from(text).to_string().chars().map(escape).collect()
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
