//! Finds what may be a secret in JSON, YAML, TOML or prose, whether or not the text parses.
//!
//! Every value of `env` and `headers` counts. Elsewhere a value counts by the key or flag before it,
//! by its place in a URL, or by its looks.

use std::ops::Range;

use crate::document::text;

const SECRET_WORDS: [&str; 9] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "authorization",
    "cookie",
    "apikey",
];
const SECRET_ENDINGS: [&str; 8] = ["key", "auth", "pass", "pwd", "pat", "dsn", "sig", "jwt"];
const SECRET_PREFIXES: [&str; 15] = [
    "sk-",
    "sk_",
    "pk_",
    "rk_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "eyJ",
    "hf_",
];
/// How far before a piece of text its key may stand.
const CONTEXT: usize = 64 * 1024;

/// The ranges of a text to hide, sorted and disjoint.
#[derive(Default)]
pub struct Secrets(Vec<Range<usize>>);

impl Secrets {
    /// Looks only around `shown`, since the text can be very large.
    pub fn find(text: &str, shown: Range<usize>) -> Self {
        let window = text.floor_char_boundary(shown.start.saturating_sub(CONTEXT))
            ..text.ceil_char_boundary(shown.end + CONTEXT / 16);
        let mut found = Vec::new();
        let mut scanner = Scanner { text: &text[window], found: &mut found, scanned: 0 };
        scanner.scan();
        let mut ranges: Vec<_> = found
            .into_iter()
            .filter(|value| !is_harmless(value))
            .map(|value| text::range_of(text, value))
            .collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self(ranges)
    }

    /// A piece of the text, with each secret in it replaced by what `cover` makes of it.
    pub fn hide(&self, text: &str, piece: Range<usize>, cover: impl Fn(&str) -> String) -> String {
        let (mut shown, mut at) = (String::new(), piece.start);
        let first = self.0.partition_point(|secret| secret.end <= piece.start);
        for secret in self.0[first..].iter().take_while(|secret| secret.start < piece.end) {
            let (start, end) = (secret.start.max(at), secret.end.min(piece.end));
            shown.extend([&text[at..start], &cover(&text[start..end])]);
            at = end;
        }
        shown + &text[at..piece.end]
    }
}

pub fn stars(_: &str) -> String {
    "***".to_owned()
}

pub fn masked(text: &str) -> String {
    Secrets::find(text, 0..text.len()).hide(text, 0..text.len(), stars)
}

struct Scanner<'a, 'f> {
    text: &'a str,
    found: &'f mut Vec<&'a str>,
    /// The end of the last table or list that was taken as a whole.
    scanned: usize,
}

impl<'a> Scanner<'a, '_> {
    fn scan(&mut self) {
        for word in self
            .text
            .split(|c: char| c.is_whitespace() || "\"'`,;[]{}()<>\\".contains(c))
            .filter(|word| !word.is_empty())
        {
            let end = text::range_of(self.text, word).end;
            if word.contains("://") {
                self.url(word);
                continue;
            }
            let key = word.split([':', '=']).next().unwrap_or(word);
            let after =
                self.text[end - word.len() + key.len()..].trim_start_matches(['"', '\'', '\\', ' ', '\t']);
            let value =
                after.strip_prefix([':', '=']).filter(|_| !self.text[..end - word.len()].ends_with("${"));
            let mut parts = key.rsplit('.');
            let is_table = |name: &str| matches!(name, "env" | "headers" | "environment");
            match (parts.next().unwrap_or(key), value) {
                (name, Some(value)) if is_table(name) => self.table(end, value),
                (name, None) if is_table(name) && after.starts_with(']') => {
                    self.values(end, after[1..].split("\n[").next().unwrap_or_default());
                }
                ("args", Some(value)) => self.arguments(end, value),
                (_, Some(value)) if is_secret_name(key) || parts.any(is_table) => {
                    self.found.push(scalar(value))
                }
                (_, None)
                    if (key.starts_with('-') && is_secret_name(key)) || matches!(key, "Bearer" | "Basic") =>
                {
                    self.found.push(next_argument(&self.text[end..]));
                }
                _ => {}
            }
            self.found.extend(word.split([':', '=', '@']).filter(|part| looks_random(part)));
        }
    }

    fn url(&mut self, word: &'a str) {
        let rest = word.split_once("://").map_or(word, |(_, rest)| rest);
        let (location, query) = rest.split_once(['?', '#']).unwrap_or((rest, &rest[rest.len()..]));
        let (user, place) = location
            .rsplit_once('@')
            .filter(|(user, _)| user.contains(':') || !user.contains('/'))
            .unwrap_or((&location[..0], location));
        self.found.push(user);
        self.found.extend(
            place
                .split('/')
                .skip(1)
                .filter(|part| looks_random(part) || (part.len() >= 12 && is_unusual(part))),
        );
        self.found.extend(
            query.split(['&', '#']).map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value)),
        );
    }

    /// What follows the key that ends at `key`: brackets, or the lines indented below it.
    fn nested(&mut self, key: usize, value: &'a str) -> Option<&'a str> {
        if key < self.scanned {
            return None;
        }
        let body = value.trim_start();
        let nested = if body.starts_with(['{', '[']) {
            bracketed(body)
        } else {
            let depth = text::indent(self.text, key - 1).len();
            let deeper = |line: &text::Line| {
                let indent = text::indent(self.text, line.start).len();
                line.is_blank()
                    || indent > depth
                    || (indent == depth && line.text[indent..].starts_with(['-', '#']))
            };
            let below = text::line_end(self.text, key);
            let end = text::lines(self.text, below).take_while(deeper).last().map_or(below, |line| line.end);
            &self.text[text::range_of(self.text, value).start.min(end)..end]
        };
        self.scanned = text::range_of(self.text, nested).end;
        Some(nested)
    }

    fn table(&mut self, key: usize, value: &'a str) {
        if let Some(table) = self.nested(key, value) {
            self.scanned = key;
            self.values(key, table);
        }
    }

    /// Everything in a table but its keys.
    fn values(&mut self, key: usize, table: &'a str) {
        if key < self.scanned {
            return;
        }
        self.scanned = text::range_of(self.text, table).end;
        let mut rest = table;
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "{}[],".contains(c));
            if rest.is_empty() {
                return;
            }
            let name = if rest.starts_with(['"', '\'']) {
                scalar(rest)
            } else {
                rest.split([':', '=', ' ', '\n']).next().unwrap_or(rest)
            };
            let after = rest[text::range_of(rest, name).end..].trim_start_matches(['"', '\'', ' ', '\t']);
            // A line with no key continues the value above it.
            let value = scalar(after.strip_prefix([':', '=']).unwrap_or(rest));
            self.found.push(value);
            let end = text::range_of(rest, value).end.max(rest.ceil_char_boundary(1));
            rest = rest[end..].strip_prefix(['"', '\'']).unwrap_or(&rest[end..]);
        }
    }

    fn arguments(&mut self, key: usize, value: &'a str) {
        let words = self
            .nested(key, value)
            .unwrap_or_default()
            .split(|c: char| c.is_whitespace() || "\"',[]".contains(c));
        let values = words
            .filter(|word| !word.contains("://"))
            .map(|word| word.split_once('=').map_or(word, |(_, value)| value));
        let is_name = |word: &str| {
            word.starts_with(['-', '/', '.', '~', '@', '$', '!'])
                || word.contains('@')
                || word.contains(":\\")
        };
        self.found.extend(values.filter(|word| word.len() >= 6 && !is_name(word) && is_unusual(word)));
    }
}

/// The value at the start of a text: the inside of a string, else the rest of the line.
fn scalar(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t']);
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let line = text.split(['\n', '\r']).next().unwrap_or(text);
        let end = [", ", ",\"", "\",", "\"]", " }"].iter().filter_map(|stop| line.find(stop)).min();
        let value = line[..end.unwrap_or(line.len())].trim_end_matches([',', ' ', '"']);
        return if value.starts_with(['{', '[']) { &text[..0] } else { value };
    };
    let triple = text.get(..3).filter(|start| start.chars().all(|c| c == quote));
    if let Some(triple) = triple {
        return text[3..].split(triple).next().unwrap_or(&text[3..]);
    }
    let mut escaped = false;
    let end = text[1..].find(|c: char| {
        let ends = c == '\n' || (c == quote && !escaped);
        escaped = c == '\\' && !escaped && quote == '"';
        ends
    });
    &text[1..end.map_or(text.len(), |end| end + 1)]
}

/// The word or string after a flag, in a command line, an array or a YAML list.
fn next_argument(after: &str) -> &str {
    let rest = after
        .strip_prefix(['"', '\''])
        .unwrap_or(after)
        .trim_start_matches(|c: char| c == ',' || c.is_whitespace());
    let rest = rest.strip_prefix("- ").unwrap_or(rest);
    match rest.starts_with(['"', '\'']) {
        true => scalar(rest),
        false => rest
            .split(|c: char| c.is_whitespace() || "\"',]`".contains(c))
            .next()
            .filter(|word| !word.starts_with("--"))
            .unwrap_or(&rest[..0]),
    }
}

/// From an opening bracket to its partner, or to the end.
fn bracketed(text: &str) -> &str {
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(c) = text[at..].chars().next() {
        at += c.len_utf8();
        match c {
            '"' | '\'' => at = text.ceil_char_boundary(text::range_of(text, scalar(&text[at - 1..])).end + 1),
            '{' | '[' => depth += 1,
            '}' | ']' if depth <= 1 => break,
            '}' | ']' => depth -= 1,
            _ => {}
        }
    }
    &text[..at]
}

fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase().replace("tokens", "");
    let ends_a_word = |ending: &&str| {
        let Some(start) = name
            .len()
            .checked_sub(ending.len())
            .filter(|&start| name.get(start..).is_some_and(|end| end.eq_ignore_ascii_case(ending)))
        else {
            return false;
        };
        // A bare `key` is a policy's path of keys.
        (start == 0 && *ending != "key")
            || name[..start].ends_with(['_', '-', '.'])
            || (start > 0 && name[start..].starts_with(char::is_uppercase))
    };
    SECRET_WORDS.iter().any(|word| lower.contains(word)) || SECRET_ENDINGS.iter().any(ends_a_word)
}

/// Names are mostly in lower case and without digits.
fn is_unusual(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()) || is_secret_name(word)
}

fn looks_random(word: &str) -> bool {
    let mixed = |run: &str| {
        run.len() >= 20
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    };
    let prefixed = word.len() >= 12 && SECRET_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    prefixed
        || (!word.starts_with(['/', '~', '.']) && word.split(|c: char| !c.is_ascii_alphanumeric()).any(mixed))
}

/// Switches and references to variables say nothing that is worth hiding.
fn is_harmless(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let reference = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let reference = reference
        .or_else(|| value.strip_prefix("!!js process.env.").map(|name| name.trim_end_matches(" ?? ''")));
    value.len() <= 1
        || matches!(value, "true" | "false" | "null" | "Bearer")
        || reference.is_some_and(crate::policy::values::is_variable_name)
}
