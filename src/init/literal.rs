//! Tells a literal secret from text that only speaks of one. Output can afford to mask whatever is
//! in doubt, but here each false alarm costs a file or a setting.

use camino::Utf8Path;
use serde_json::Value;

use crate::document::text::{line_number, range_of};
use crate::report::secrets::{self, Author, is_harmless, is_ordinary, is_secret_name, is_token};
use crate::rules::values::is_variable_name;

/// These give away a made-up value wherever they stand in it. A random one never holds so long a word.
const MARKS: &[&str] = &["example", "placeholder", "redacted", "changeme", "xxxxxx", "your-", "your_"];
/// These do so as one of its words.
const STAND_INS: &[&str] = &[
    "test", "fake", "mock", "dummy", "sample", "none", "empty", "unused", "needed", "required", "local",
    "ollama", "lmstudio", "studio", "vllm", "llama", "password", "token", "secret", "key", "string",
];
/// Whatever is assigned to a name with one of these endings is a secret, however it looks.
const CERTAIN: &[&str] = &["password", "passwd", "secret", "token", "apikey", "api_key", "api-key"];

/// The line of the first secret in a file.
pub fn in_file(path: &Utf8Path, bytes: &[u8]) -> Option<usize> {
    let text = String::from_utf8_lossy(bytes);
    let is_prose = matches!(path.extension(), Some("md" | "mdx" | "txt" | "rst"));
    for found in secrets::found_in(&text, Author::Policy) {
        let range = range_of(&text, found);
        let (before, after) = (&text[..range.start], &text[range.end..]);
        if is_made_up(found)
            || (in_a_link(before) && !is_token(found))
            || after.starts_with("...")
            || after.starts_with('…')
        {
            continue;
        }
        if (is_issued(found) && (is_token(found) || !names_an_id(before)))
            || is_chosen(found, before, is_prose)
        {
            return Some(line_number(text.as_bytes(), range.start));
        }
    }
    None
}

/// Whether any text inside a value is a secret. `path` is where the value stands.
pub fn holds_secret(path: &[&str], value: &Value) -> bool {
    match (path, value) {
        (_, Value::Object(members)) => members
            .iter()
            .any(|(key, inner)| in_text(key) || holds_secret(&[path, &[key.as_str()]].concat(), inner)),
        (_, Value::Array(items)) => {
            let words: Vec<_> = items.iter().filter_map(Value::as_str).collect();
            let is_command_line = words.iter().any(|word| word.starts_with('-'));
            (is_command_line && in_text(&words.join(" ")))
                || items.iter().any(|item| holds_secret(path, item))
        }
        ([.., "env" | "headers", name], Value::String(text)) => in_variable(name, text),
        ([.., "env" | "headers", name], Value::Number(number)) => in_variable(name, &number.to_string()),
        (_, Value::String(text)) => in_setting(path.last().unwrap_or(&""), text),
        _ => false,
    }
}

/// For a command line, or a setting's text.
pub fn in_text(text: &str) -> bool {
    let is_literal = |found: &&str| !is_made_up(found) && !found.starts_with(['$', '%', '*', '{']);
    if secrets::found_in(text, Author::Policy).iter().any(is_literal) {
        return true;
    }
    let words: Vec<_> =
        text.split_whitespace().map(|word| word.trim_matches(['"', '\'', ')', ':', '*'])).collect();
    words.windows(2).any(|pair| follows_a_flag(pair[0], pair[1]))
}

/// For one argument of a program, given the one before it.
pub fn in_argument(previous: &str, argument: &str) -> bool {
    let is_announced =
        secrets::masked_arguments(&[previous, argument]).last().is_some_and(|shown| shown != argument);
    let (name, value) = argument.split_once('=').unwrap_or(("", argument));
    let sets_a_variable = name.starts_with(char::is_uppercase) && is_variable_name(name);
    let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "-_+=".contains(c));
    is_announced
        || follows_a_flag(previous, argument)
        || (sets_a_variable && in_variable(name, value))
        || (is_word && is_issued(value))
}

/// As in `redis-cli -a hunter22`, where the flag's name says nothing.
fn follows_a_flag(flag: &str, word: &str) -> bool {
    let is_digest = matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    flag.starts_with('-')
        && word.len() >= 8
        && word.chars().all(char::is_alphanumeric)
        && is_mixed(word)
        && !is_digest
}

/// For the text at a key of the settings.
fn in_setting(key: &str, text: &str) -> bool {
    let is_about_one = ["env", "var", "vars", "url", "endpoint", "method", "type"]
        .iter()
        .any(|ending| key.to_lowercase().ends_with(ending));
    let is_a_choice = matches!(text, "oauth" | "bearer" | "basic" | "none" | "auto");
    let is_a_key_to_press = ["ctrl+", "alt+", "shift+", "cmd+"].iter().any(|start| text.starts_with(start));
    (is_secret_name(key) && !is_harmless(text) && !is_about_one && !is_a_choice && !is_a_key_to_press)
        || in_text(text)
}

/// For the value of an environment variable or a header, whose name need not say what it holds.
pub fn in_variable(name: &str, value: &str) -> bool {
    if is_harmless(value) {
        return false;
    }
    if is_secret_name(name) || secrets::masked(value) != value {
        return true;
    }
    let is_place = value.starts_with(['/', '~', '.']) || value.contains("://") || value.contains(":\\");
    let is_random = |run: &str| (run.len() >= 6 && is_mixed(run)) || is_scrambled(run);
    !is_place && !name.to_uppercase().contains("MODEL") && runs(value).any(is_random)
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

fn is_mixed(run: &str) -> bool {
    run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic())
}

/// Letters of both cases that make no words.
fn is_scrambled(run: &str) -> bool {
    let capitals = run.chars().filter(char::is_ascii_uppercase).count();
    run.len() >= 12 && capitals * 3 > run.len() && run.contains(|c: char| c.is_ascii_lowercase())
}

fn is_made_up(value: &str) -> bool {
    let lower = value.to_lowercase();
    MARKS.iter().any(|mark| lower.contains(mark))
        || value.starts_with('<')
        || value.ends_with("...")
        || lower == "abc123"
}

/// Whether a program made it up: a token of a known issuer, a private key, or a long random word.
fn is_issued(value: &str) -> bool {
    if is_token(value) {
        return value.len() >= 20 && runs(value).any(|run| run.len() >= 10 && !is_ordinary(run));
    }
    let changes = |run: &str| {
        let digits: Vec<_> = run.bytes().map(|byte| byte.is_ascii_digit()).collect();
        digits.windows(2).filter(|pair| pair[0] != pair[1]).count()
    };
    runs(value).any(|run| run.len() >= 12 && (changes(run) >= 4 || is_scrambled(run)))
}

/// Whether `before` ends inside the address of a page, where a random word names a document or an account.
/// In that of a webhook or a server, it lets the holder in.
fn in_a_link(before: &str) -> bool {
    let word = before.rsplit(|c: char| c.is_whitespace() || "\"'`".contains(c)).next().unwrap_or_default();
    let Some((_, address)) = word.rsplit_once("://") else { return false };
    let parameter = address.strip_suffix('=').and_then(|head| head.rsplit(['?', '&']).next());
    let is_labelled = parameter.is_some_and(|name| name == "key" || is_secret_name(name));
    address.contains('/')
        && !is_labelled
        && !["hook", "mcp", "telegram"].iter().any(|word| address.contains(word))
}

/// Whether the label at the end of `before` is one like `issueKey` or `nextPageToken`, which opens nothing.
fn names_an_id(before: &str) -> bool {
    let head = before.trim_end_matches(|c: char| !c.is_alphanumeric());
    let label = head.rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next().unwrap_or_default();
    let lower = label.to_lowercase();
    let opens =
        ["api", "access", "secret", "private", "license", "auth", "sign", "crypt", "master", "service"];
    (label.ends_with("Key") && !opens.iter().any(|word| lower.contains(word))) || lower.ends_with("pagetoken")
}

/// Whether it is a password such as people choose. That looks like any word, so its place has to show
/// that it is a literal, and no name in a program.
fn is_chosen(value: &str, before: &str, is_prose: bool) -> bool {
    let is_computed =
        value.starts_with(['$', '!', '%', '{', '/', '~', '^']) || value.contains([' ', '$', '{']);
    let lower = value.to_lowercase();
    if is_computed
        || names_an_id(before)
        || value.len() < 4
        || runs(&lower).any(|word| STAND_INS.contains(&word))
    {
        return false;
    }
    let has_digits = runs(value).any(|run| run.len() >= 6 && is_mixed(run));
    if before.ends_with("://") {
        return value.split_once(':').is_some_and(|(_, password)| {
            is_mixed(password) || (!is_prose && !matches!(password, "pass" | "pwd" | "p" | "pw"))
        });
    }
    match assigned_name(before) {
        Some(name) if CERTAIN.iter().any(|ending| name.to_lowercase().ends_with(ending)) => {
            let names_a_variable =
                is_variable_name(value) && value.contains('_') && value == value.to_uppercase();
            has_digits || !(is_prose || names_a_variable)
        }
        _ => false,
    }
}

/// The name before a value in `NAME=value`, `NAME="value"` or `"name": "value"`.
fn assigned_name(before: &str) -> Option<&str> {
    let last_word = |text: &'_ str| {
        text.len() - text.trim_end_matches(|c: char| c.is_alphanumeric() || "_-".contains(c)).len()
    };
    if let Some(head) = before.strip_suffix(['"', '\'']).unwrap_or(before).strip_suffix('=') {
        let name = &head[head.len() - last_word(head)..];
        return (name == name.to_uppercase()).then_some(name);
    }
    let head = before.strip_suffix('"')?.trim_end().strip_suffix("\":")?;
    Some(&head[head.len() - last_word(head)..])
}
