//! Masks the words of a command or a sentence that their shape, or the word before them, gives away.

use super::looks::{self, is_in_word, is_secret_name};
use super::{Author, STARS};
use crate::document::text::range_of;

/// The result has as many lines as the text.
pub fn masked_as(text: &str, author: Author) -> String {
    let mut shown = String::new();
    let mut at = 0;
    for secret in found_in(text, author) {
        let range = range_of(text, secret);
        shown += &text[at..range.start];
        shown += &vec![STARS; secret.split('\n').count()].join("\n");
        at = range.end;
    }
    shown + &text[at..]
}

/// The parts of a text that may be secrets, in order.
pub fn found_in(text: &str, author: Author) -> Vec<&str> {
    let mut scan = Scan { text, author, address_end: 0, runs_mysql: false };
    let mut found = Vec::new();
    let mut at = 0;
    for word in text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty()) {
        if range_of(text, word).start < at {
            continue;
        }
        let Some(secret) = scan.secret_by(word) else { continue };
        if looks::is_harmless(secret) || (author == Author::Policy && may_run(secret)) {
            continue;
        }
        found.push(secret);
        at = range_of(text, secret).end;
    }
    found
}

/// What looks like a quoted value may lie between two strings, as in `echo "token="; rm x; echo ""`.
fn may_run(secret: &str) -> bool {
    !looks::may_hide(secret) || (secret.contains([';', '|', '&']) && secret.contains([' ', '\t', '/']))
}

struct Scan<'a> {
    text: &'a str,
    author: Author,
    /// Where the last URL ends.
    address_end: usize,
    runs_mysql: bool,
}

impl<'a> Scan<'a> {
    /// The secret that this word is, or that it introduces.
    fn secret_by(&mut self, word: &'a str) -> Option<&'a str> {
        let range = range_of(self.text, word);
        let (before, after) = (&self.text[..range.start], &self.text[range.end..]);
        self.runs_mysql |= word.starts_with("mysql") || word.starts_with("mariadb");
        if looks::is_token(word) || (self.author == Author::Other && looks::is_random(word)) {
            return Some(word.trim_end_matches('.'));
        }
        if range.start < self.address_end {
            return self.in_address(before, word, &self.text[range.end..self.address_end.max(range.end)]);
        }
        if let Some(rest) = after.strip_prefix("://").or(after.strip_prefix(":\\/\\/")) {
            let address = until(rest, |c| c.is_whitespace() || "\"'`<>".contains(c));
            self.address_end = range_of(self.text, address).end;
            return login(address);
        }
        match word {
            "-----BEGIN" => private_key(after),
            "Bearer" | "Basic" => {
                let credential = value(after.strip_prefix(' ')?);
                (credential.len() >= 16 || !looks::is_ordinary(credential)).then_some(credential)
            }
            // MySQL's clients take the password glued to its flag.
            _ if self.runs_mysql && word.starts_with("-p") => Some(value(&self.text[range.start + 2..])),
            _ if looks::is_login_flag(word) => {
                Some(value(after.strip_prefix([' ', '='])?).split_once(':')?.1)
            }
            _ if looks::is_secret_flag(word) && after.starts_with([' ', '\t']) => {
                let argument = value(after.trim_start_matches([' ', '\t']));
                let is_prose = matches!(argument, "to" | "is" | "or" | "and" | "for" | "flag" | "option");
                (!is_prose && !argument.starts_with("--")).then_some(argument)
            }
            _ if is_label(before, word) => self.labelled(word, after),
            _ => None,
        }
    }

    /// `rest` is what follows the word in its URL.
    fn in_address(&self, before: &str, word: &'a str, rest: &'a str) -> Option<&'a str> {
        let is_secret = self.author == Author::Other || word == "key" || is_secret_name(word);
        if let Some(rest) = rest.strip_prefix('=')
            && is_secret
        {
            let value = until(rest, |c| "&#;|".contains(c));
            return Some(value.trim_end_matches(['.', ',', ')', ']', '\\']));
        }
        // A commit or a digest says which code is fetched.
        let is_digest = matches!(word.len(), 40 | 64) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_odd = self.author == Author::Other && word.len() >= 12 && looks::is_doubtful(word);
        let is_host = before.ends_with("//");
        (!is_host && !is_digest && (is_odd || looks::is_random(word))).then_some(word)
    }

    /// The value in `NAME=value`, `"name": "value"` or `**Name:** value`.
    fn labelled(&self, name: &str, after: &'a str) -> Option<&'a str> {
        // In a shell, what follows `NAME= ` is the command.
        if let Some(glued) = after.strip_prefix('=') {
            return Some(value(glued));
        }
        let rest = after.trim_start_matches(['"', '\'', '\\', '*', ' ']).strip_prefix([':', '='])?;
        let spaced = rest.trim_start_matches(['*', ' ', '\t']);
        let start = ["Bearer ", "Basic ", "token "].iter().find_map(|scheme| spaced.strip_prefix(scheme));
        let value = value(start.unwrap_or(spaced));
        let next = &self.text[range_of(self.text, value).end..];
        let is_in_sentence = start.is_none() && spaced.len() < rest.len() && next.starts_with([' ', ',']);
        if !is_in_sentence {
            return Some(value);
        }
        if self.author == Author::Other && name.to_lowercase().starts_with("pass") {
            return Some(until(spaced, |c| matches!(c, '\r' | '\n')));
        }
        (!looks::is_ordinary(value)).then_some(value)
    }
}

fn is_label(before: &str, word: &str) -> bool {
    if word.eq_ignore_ascii_case("key") {
        let previous = before.strip_suffix(' ').and_then(|before| before.rsplit(|c| !is_in_word(c)).next());
        let kind = previous.unwrap_or_default().to_lowercase();
        return matches!(&*kind, "api" | "access" | "secret" | "private" | "license");
    }
    is_secret_name(word) && !before.ends_with("${")
}

/// The inside of the quotes at the start of a text, else its first word as a shell would see it.
fn value(text: &str) -> &str {
    for quote in ["\\\"", "\"", "'", "`"] {
        let Some(rest) = text.strip_prefix(quote) else { continue };
        let is_end = |&(at, c): &(usize, char)| {
            matches!(c, '\r' | '\n') || (rest[at..].starts_with(quote) && !rest[..at].ends_with('\\'))
        };
        let inside = &rest[..rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at)];
        // Backquotes hold a command in a shell, and a value in Markdown.
        let is_command = quote == "`" && inside.contains([' ', '/', '$']);
        return if is_command { &inside[..0] } else { inside };
    }
    until(text, |c| c.is_whitespace() || "\"'`;|&<>()[".contains(c)).trim_end_matches([',', '\\'])
}

/// What stands before the `@` of a URL. A password may hold anything, so the `@` tells it from a port.
fn login(address: &str) -> Option<&str> {
    let (login, _) = address.rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!user.contains(['/', '?']) && !is_port && login != "git").then_some(login)
}

/// The base64 lines of a PEM block, given what follows its `-----BEGIN`.
fn private_key(after: &str) -> Option<&str> {
    let (title, body) = after.split_at(until(after, |c| c == '-').len());
    let body = body.trim_start_matches('-').trim_start();
    let base64 = until(body, |c| !c.is_ascii_alphanumeric() && !"+/=\r\n".contains(c));
    (title.ends_with("PRIVATE KEY") && body[base64.len()..].starts_with("-----END"))
        .then_some(base64.trim_end())
}

/// The start of a text, up to the first character that `stops`.
fn until(text: &str, stops: impl FnMut(char) -> bool) -> &str {
    &text[..text.find(stops).unwrap_or(text.len())]
}
