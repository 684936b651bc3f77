//! Walks a text word by word, and collects the values that the words around them give away.

use super::looks::{self, is_secret_name, is_table};
use super::syntax::{self, QUOTES, after, until};
use crate::document::text;

pub fn scan(text: &str) -> Vec<&str> {
    let mut scanner = Scanner { text, found: Vec::new(), read: [0; 5], setting: Setting::Plain };
    let words = text.split(|c: char| c.is_whitespace() || "\"'`,;[]{}()<>\\".contains(c));
    words.filter(|word| !word.is_empty()).for_each(|word| scanner.word(word));
    scanner.found
}

/// The ways to read on from a word.
#[derive(Clone, Copy)]
enum Reading {
    Scalar,
    Table,
    Arguments,
    Url,
    KeyPath,
}

/// What the last `key = [...]` of a policy makes of the `value` that follows it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    Plain,
    Secret,
}

struct Scanner<'a> {
    text: &'a str,
    found: Vec<&'a str>,
    /// How far each [`Reading`] has got. None goes over the same text twice, so the scan is linear.
    read: [usize; 5],
    setting: Setting,
}

impl<'a> Scanner<'a> {
    /// What `take` makes of the text from `from` on, unless that has been read this way already.
    fn read(&mut self, reading: Reading, from: &'a str, take: impl Fn(&'a str) -> &'a str) -> &'a str {
        if self.offset(from) < self.read[reading as usize] {
            return &from[..0];
        }
        let taken = take(from);
        self.read[reading as usize] = text::range_of(self.text, taken).end;
        taken
    }

    fn offset(&self, part: &str) -> usize {
        text::range_of(self.text, part).start
    }

    fn take(&mut self, from: &'a str, take: impl Fn(&'a str) -> &'a str) {
        let value = self.read(Reading::Scalar, from, take);
        self.found.push(value);
    }

    fn word(&mut self, word: &'a str) {
        let before = &self.text[..self.offset(word)];
        match word.find("://") {
            Some(at) => self.url(after(self.text, &word[..at + 3])),
            None if after(self.text, word).starts_with("\\/\\/") => self.url(&after(self.text, word)[4..]),
            None => self.found.extend(
                word.split([':', '=', '@'])
                    .map(|part| part.trim_end_matches('.'))
                    .filter(|part| looks::is_random(part)),
            ),
        }
        let key = until(word, |c| matches!(c, ':' | '='));
        let mut rest = after(self.text, key);
        let name = key.rsplit('.').next().unwrap_or(key);
        let in_table = key.rsplit('.').skip(1).any(is_table);
        if in_table && name.is_empty() && rest.starts_with(QUOTES) {
            rest = after(self.text, syntax::scalar(rest));
        }
        let next = rest.trim_start_matches(['"', '\'', '\\', ' ', '\t', '*']);
        match next.strip_prefix([':', '=']).filter(|_| !before.ends_with("${")) {
            Some(value) if name == "args" => self.arguments(value),
            Some(value) if key == "key" => self.key_path(value),
            Some(value) if is_table(name) || in_table || is_secret_name(key.trim_matches('*')) => {
                self.value(before, key, value);
            }
            Some(value) if matches!(key, "value" | "add" | "remove") && self.setting == Setting::Secret => {
                self.value(before, key, value);
            }
            Some(_) => {}
            None if is_table(name) && next.starts_with(']') && (name != key || !before.ends_with(QUOTES)) => {
                let to_next_header = |rest: &'a str| rest.split("\n[").next().unwrap_or(rest);
                let table = self.read(Reading::Table, &next[1..], to_next_header);
                self.values(table);
            }
            // TOML that lacks its `=`.
            None if in_table && rest.trim_start_matches(' ').starts_with(QUOTES) && rest.starts_with(' ') => {
                self.take(rest, syntax::scalar);
            }
            None if key.starts_with('-') && is_secret_name(key) => {
                let argument = self.read(Reading::Scalar, rest, syntax::next_argument);
                let is_prose = matches!(argument, "to" | "is" | "or" | "and" | "for" | "flag" | "option");
                self.found.extend((!is_prose).then_some(argument));
            }
            // MySQL's clients take the password glued to its flag.
            None if key
                .strip_prefix("-p")
                .is_some_and(|rest| rest.len() > 3 && !looks::is_ordinary(rest)) =>
            {
                self.found.push(&key[2..])
            }
            None if matches!(key, "-u" | "-U" | "--user" | "--proxy-user") => {
                let argument = self.read(Reading::Scalar, rest, syntax::next_argument);
                self.found.extend(argument.split_once(':').map(|(_, password)| password));
            }
            None if matches!(key, "Bearer" | "Basic") && rest.starts_with(' ') => {
                let credential = syntax::word(&rest[1..]);
                self.found.extend(
                    (credential.len() >= 16 || !looks::is_ordinary(credential)).then_some(credential),
                );
            }
            None => {}
        }
    }

    /// What follows the `:` or `=` of a key that counts.
    fn value(&mut self, before: &str, key: &'a str, value: &'a str) {
        let body = value.trim_start_matches([' ', '\t']);
        let is_label =
            after(self.text, key).trim_start_matches('*').starts_with(':') && !before.ends_with(QUOTES);
        let in_sentence =
            before.strip_suffix(' ').is_some_and(|before| before.ends_with(char::is_alphabetic));
        let is_heading =
            key.starts_with('*') || (key.starts_with(char::is_uppercase) && looks::is_ordinary(key));
        if is_label
            && (in_sentence || is_heading)
            && (in_sentence || value.starts_with([' ', '*']))
            && !body.starts_with(['"', '\'', '{'])
        {
            return self.prose(value);
        }
        let is_count =
            key.to_ascii_lowercase().ends_with("tokens") && body.starts_with(|c: char| c.is_ascii_digit());
        let name = key.rsplit('.').next().unwrap_or(key);
        if body.starts_with(['{', '[']) || syntax::continues_below(value) {
            // An object with a name like `secret-santa` is more likely a server than a secret.
            let is_collection =
                is_table(name) || name.ends_with('s') || matches!(name, "auth" | "value") || name != key;
            if is_collection || !body.starts_with('{') {
                let table = self.nested(Reading::Table, value);
                self.values(table);
            }
        } else if is_table(name) {
            let scalar = self.read(Reading::Scalar, value, syntax::scalar);
            self.found.extend(scalar.contains([':', '=', '!']).then_some(scalar));
        } else if after(self.text, key).starts_with('=')
            && !before.ends_with(QUOTES)
            && !value.starts_with([' ', '"', '\''])
        {
            self.take(value, |value| until(value, |c| c.is_whitespace() || "\"'`".contains(c)));
        } else if !is_count {
            self.take(value, syntax::scalar);
        }
    }

    /// After a colon in a sentence, a secret is one word on its own, or unlike the words around it.
    fn prose(&mut self, value: &'a str) {
        let first = until(value.trim_start_matches([' ', '*']), char::is_whitespace);
        let second = until(after(self.text, first).trim_start_matches(' '), char::is_whitespace);
        self.found.extend(
            [first, second]
                .into_iter()
                .filter(|word| second.is_empty() || first == "Bearer" || !looks::is_ordinary(word)),
        );
    }

    /// What follows a key: the inside of brackets, else the rest of the line and those below it.
    fn nested(&mut self, reading: Reading, value: &'a str) -> &'a str {
        let (text, at) = (self.text, self.offset(value));
        self.read(reading, value, |value| match value.trim_start() {
            body if body.starts_with(['{', '[']) => syntax::bracketed(body),
            _ if syntax::continues_below(value) => syntax::with_lines_below(text, at),
            _ => syntax::scalar(value),
        })
    }

    /// Everything in a table but its keys.
    fn values(&mut self, table: &'a str) {
        if table.trim_start_matches(' ').starts_with(['|', '>']) {
            return self.found.extend(table.lines().skip(1).map(str::trim));
        }
        let mut rest = table;
        loop {
            rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "{}[],".contains(c));
            rest = rest.strip_prefix("- ").unwrap_or(rest).trim_start();
            if rest.is_empty() {
                return;
            }
            let name = match rest.starts_with(QUOTES) {
                true => syntax::scalar(rest),
                false => until(rest, |c| ":= \n,\"".contains(c)),
            };
            let value = after(rest, name).trim_start_matches(['"', '\'', ' ', '\t']).strip_prefix([':', '=']);
            // What has no key is a list's member, or continues the value above it.
            let taken = match value {
                Some(value)
                    if syntax::continues_below(value) && value.trim_start().starts_with(['|', '>']) =>
                {
                    let block = syntax::with_lines_below(table, text::range_of(table, value).start);
                    self.found.extend(block.lines().skip(1).map(str::trim));
                    block
                }
                _ => {
                    let scalar = syntax::scalar(value.unwrap_or(rest));
                    self.found.push(scalar);
                    scalar
                }
            };
            rest = &rest[text::range_of(rest, taken).end.max(rest.ceil_char_boundary(1))..];
            rest = rest.strip_prefix(QUOTES).unwrap_or(rest);
        }
    }

    fn arguments(&mut self, value: &'a str) {
        let words =
            self.nested(Reading::Arguments, value).split(|c: char| c.is_whitespace() || "\"',[]".contains(c));
        for word in words.filter(|word| !word.contains("://")) {
            let (name, value) = word.split_once('=').unwrap_or(("", word));
            let sets_a_variable = name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase);
            // The `=` may be the padding of base64.
            self.found.extend(Some(name).filter(|name| !sets_a_variable && looks::is_odd_argument(name)));
            self.found.extend(Some(value).filter(|value| sets_a_variable || looks::is_odd_argument(value)));
        }
    }

    fn key_path(&mut self, value: &'a str) {
        let path = self.nested(Reading::KeyPath, value);
        let keys: Vec<_> = path.split(['"', '\'', ',', ' ']).filter(|key| !key.is_empty()).collect();
        self.setting = if looks::is_secret_path(&keys) { Setting::Secret } else { Setting::Plain };
    }

    /// What follows the `://` of an address.
    fn url(&mut self, rest: &'a str) {
        let rest =
            self.read(Reading::Url, rest, |rest| until(rest, |c| c.is_whitespace() || "\"'`<>".contains(c)));
        // A password may hold anything, so it is told from a port by the `@` after it.
        let is_login = |user: &str| match user.split_once(':') {
            Some((name, _)) => !name.contains(['/', '?']),
            None => !user.contains(['/', '?']),
        };
        let (user, rest) =
            rest.rsplit_once('@').filter(|(user, _)| is_login(user)).unwrap_or((&rest[..0], rest));
        self.found.push(user);
        let rest = rest.trim_end_matches(['.', ',', ')', ']', '}', '\\']);
        let place = until(rest, |c| matches!(c, '?' | '#'));
        let is_odd =
            |part: &&str| looks::is_random(part) || (part.len() >= 12 && looks::is_odd_argument(part));
        self.found.extend(place.split('/').skip(1).filter(is_odd));
        for pair in after(rest, place).split(['?', '&', '#']) {
            self.found.extend(
                pair.split_once('=').map(|(_, value)| value).or((!looks::is_ordinary(pair)).then_some(pair)),
            );
        }
    }
}
