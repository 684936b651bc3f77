//! What a child must say: its limits before it starts, and DONE or ABORT when it ends.

use std::collections::BTreeSet;

use super::language::{Brief, joined};
use crate::report::json::spelled;

/// Each line of the echo as its start and its value.
fn fields(brief: &Brief, is_recorded: bool) -> Vec<(&'static str, String)> {
    let or_none = |list: String| if list.is_empty() { "none".to_owned() } else { list };
    let mut fields = vec![
        ("allowed_files=", or_none(joined(&brief.allowed_files))),
        ("shell=", brief.shell.to_string()),
        ("gate_owner=", spelled(brief.gate_owner)),
        ("write_policy=", spelled(brief.write_policy)),
        ("git_status_checked=", is_recorded.to_string()),
    ];
    if let Some(metric) = &brief.metric {
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let excludes = brief.metric_excludes.as_deref().unwrap_or_default().join(", ");
        fields.extend([("Measured: ", one_line(metric)), ("Excludes: ", or_none(one_line(&excludes)))]);
    }
    fields
}

pub fn lines(brief: &Brief, is_recorded: bool) -> String {
    fields(brief, is_recorded).into_iter().map(|(key, value)| format!("{key}{value}\n")).collect()
}

/// The lines that the child's replies have not echoed. Layout, order and Markdown do not matter.
pub fn missing(brief: &Brief, said: &[String]) -> Vec<String> {
    let bare = |text: &str| text.replace(['`', '*', '"', '\'', '[', ']'], "");
    let items = |list: &str| -> BTreeSet<String> {
        let items = list.split([',', ';', ' ', '\t']).map(|item| item.trim_end_matches('.'));
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    };
    let (fields, said) = (fields(brief, true), bare(&said.join("\n")));
    let name = |key: &'static str| key.trim_end_matches(['=', ':', ' ']);
    // Each place where a key is followed by a value: where the key starts, and where the value does.
    let places = |text: &str, key: &'static str| -> Vec<(usize, usize)> {
        let value = |(start, key): (usize, &str)| {
            let rest = text[start + key.len()..].trim_start().strip_prefix(['=', ':'])?;
            Some((start, text.len() - rest.len()))
        };
        text.match_indices(name(key)).filter_map(value).collect()
    };
    let is_echoed = |key, wanted: &str| {
        said.lines().any(|line| {
            places(line, key).into_iter().any(|(_, start)| {
                let rest = &line[start..];
                let next = fields.iter().flat_map(|(key, _)| places(rest, key)).map(|(start, _)| start).min();
                [rest, &rest[..next.unwrap_or(rest.len())]]
                    .into_iter()
                    .any(|value| items(value) == items(&bare(wanted)))
            })
        })
    };
    fields
        .iter()
        .filter(|(key, value)| !is_echoed(key, value))
        .map(|(key, value)| format!("{key}{value}"))
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    Abort,
}

/// The last line that starts with one of the two words decides.
pub fn ending(reply: &str) -> Option<Ending> {
    reply.lines().rev().find_map(|line| {
        match line.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty())? {
            "DONE" => Some(Ending::Done),
            "ABORT" => Some(Ending::Abort),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_may_be_echoed_in_any_order() {
        let text = "task = 't'\nallowed_files = ['a', 'b c']\ngate_command = 'true'\ngate_owner = 'parent'";
        let brief = toml::from_str(text).unwrap();
        assert_eq!(missing(&brief, &[lines(&brief, true).replace("a, b c", "b c, a")]), [""; 0]);
    }

    #[test]
    fn only_a_line_that_starts_with_the_word_ends_the_work() {
        assert_eq!(ending("Fixed.\n\n**DONE**"), Some(Ending::Done));
        assert_eq!(ending("DONE with part one\nABORT: no such function"), Some(Ending::Abort));
        assert_eq!(ending("I am not DONE"), None);
    }
}
