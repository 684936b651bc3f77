//! What pasting from a web page, a chat or a word processor leaves in a text.

use std::borrow::Cow;

use super::text;

/// A space that looks like the plain one, such as the no-break space.
pub fn is_odd_space(c: char) -> bool {
    matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}')
}

fn plain_chars(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| if is_odd_space(c) { ' ' } else { c })
}

/// With plain spaces only.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { plain_chars(text).collect() }
}

/// Any kind of space matches any other.
pub fn starts_with(text: &str, start: &str) -> bool {
    let mut text = plain_chars(text);
    plain_chars(start).all(|c| text.next() == Some(c))
}

/// Advice on a syntax error whose cause is hard to see. YAML notices some only a line later.
pub fn remedy(text: &str, at: usize) -> Option<String> {
    let line_start = |at: usize| text::line_start(text, at.clamp(text::start(text), text.len()));
    let start = line_start(at);
    let before = line_start(start.saturating_sub(1));
    [start, before].into_iter().filter_map(|start| text::lines(text, start).next()).find_map(|line| {
        let number = text::line_number(text.as_bytes(), line.start);
        if line.text.starts_with("```") {
            return Some(format!("delete the Markdown code fence in line {number}"));
        }
        syntax_of(line.text).find_map(|c| {
            let (verb, name, ending) = match c {
                '\u{a0}' | '\u{202f}' => ("replace", "no-break space", " with a plain one"),
                c if is_odd_space(c) => ("replace", "typographic space", " with a plain one"),
                '‘'..='‟' => ("replace", "curly quote", " with a straight one"),
                '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("delete", "invisible character", ""),
                _ => return None,
            };
            Some(format!("{verb} the {name} (U+{:04X}) in line {number}{ending}", u32::from(c)))
        })
    })
}

/// The characters of a line outside its strings and its comment.
fn syntax_of(line: &str) -> impl Iterator<Item = char> {
    let mut chars = line.chars();
    std::iter::from_fn(move || {
        let c = chars.next().filter(|&c| c != '#')?;
        if matches!(c, '"' | '\'') {
            while let Some(inner) = chars.next().filter(|&inner| inner != c) {
                if (c, inner) == ('"', '\\') {
                    chars.next();
                }
            }
        }
        Some(c)
    })
}
