//! The values of a server's entry. In `env` and `headers` Pi expands `$NAME` and `${NAME}`, and runs a
//! value that starts with `!`. A `$` before either character makes it literal. Elsewhere it expands nothing.

use serde_json::Value;

use crate::harness::live::reference;
use crate::rules::values::{Part, Template};

pub fn expands(key: &str) -> bool {
    matches!(key, "env" | "headers")
}

pub fn spell(key: &str, template: &Template) -> Result<Value, &'static str> {
    if !expands(key) {
        return template.literal().map(Value::from).ok_or("it expands variables only in `env` and `headers`");
    }
    let mut spelled = String::new();
    for (index, part) in template.parts().iter().enumerate() {
        match part {
            Part::Reference(name) => spelled.extend(["${", name, "}"]),
            Part::Text(text) => {
                let reference_follows = index + 1 < template.parts().len();
                for (at, c) in text.char_indices() {
                    let next = text[at + c.len_utf8()..].chars().next();
                    let opens = next.map_or(reference_follows, |next| {
                        next.is_ascii_alphabetic() || "_${!".contains(next)
                    });
                    if (c == '$' && opens) || (c == '!' && spelled.is_empty()) {
                        spelled.push('$');
                    }
                    spelled.push(c);
                }
            }
        }
    }
    Ok(spelled.into())
}

/// None for a command, and for what is no text.
pub fn read(key: &str, value: &Value) -> Option<Vec<Part>> {
    let text = |text: &str| Part::Text(text.to_owned());
    let (mut rest, mut parts) = (value.as_str()?, Vec::new());
    if expands(key) && rest.starts_with('!') {
        return None;
    }
    while let Some((before, after)) = rest.split_once('$').filter(|_| expands(key)) {
        let (bare, past_bare) = after
            .split_at(after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len()));
        let (part, next) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some((name, next)) => (reference(name).unwrap_or_else(|| text(&format!("${{{name}}}"))), next),
            None if after.starts_with(['$', '!']) => (text(&after[..1]), &after[1..]),
            None => reference(bare).map_or_else(|| (text("$"), after), |reference| (reference, past_bare)),
        };
        parts.extend([text(before), part]);
        rest = next;
    }
    parts.push(text(rest));
    Some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_as_pi_reads_it() {
        let show = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Reference(name) => format!("<{name}>"),
        };
        for (key, written, meant) in [
            ("env", "a $B-${C}d", Some("a <B>-<C>d")),
            ("env", "$!a $$B $1 $", Some("!a $B $1 $")),
            ("headers", "${a$B} ${open $C", Some("${a$B} ${open <C>")),
            ("env", "!pass show", None),
            ("args", "!$A", Some("!$A")),
        ] {
            let read = read(key, &written.into()).map(|parts| parts.iter().map(show).collect::<String>());
            assert_eq!(read.as_deref(), meant, "{written}");
        }
    }
}
