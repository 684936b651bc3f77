//! What names and values of secrets look like.

use crate::rules::values::is_variable_name;

/// These count anywhere in a name.
const WORDS: &[&str] = &[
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
/// These count as the last word of a name.
const ENDINGS: &[&str] = &["key", "keys", "auth", "pass", "pwd", "pat", "dsn", "sig", "jwt"];
/// With one of these endings, a name says where a secret comes from, as `apiKeyHelper` does.
const SOURCES: &[&str] = &["helper", "command", "cmd", "export", "refresh", "file", "path", "dir", "stdin"];
/// Variables with these endings decide what a command runs, as `NODE_OPTIONS` and `LD_PRELOAD` do.
const STEERING: &[&str] = &[
    "PATH",
    "_OPTIONS",
    "_OPTS",
    "_PRELOAD",
    "_LIBRARIES",
    "_ENV",
    "_COMMAND",
    "SHELL",
    "STARTUP",
    "_REGISTRY",
];
const PREFIXES: &[&str] = &[
    "sk-",
    "sk_",
    "pk_",
    "rk_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "eyJ",
    "hf_",
];
const HARMLESS: &[&str] = &[
    "true", "false", "null", "Bearer", "direct", "deferred", "codemode", "hidden", "stdio", "http", "command",
];

/// Whether a policy's value at this path of keys is masked whole.
pub fn is_secret_path(path: &[&str]) -> bool {
    let is_table = |key: &str| matches!(key, "env" | "headers");
    match path {
        // The name of a hook is the user's choice, and may well be `secrets`.
        ["hooks", _, "event" | "matcher" | "timeout" | "state"] => false,
        [] | [.., "command" | "args" | "url"] => false,
        [.., "env", name] if STEERING.iter().any(|ending| name.ends_with(ending)) => false,
        [.., table, _] if is_table(table) || matches!(*table, "auth" | "credentials" | "secrets") => true,
        [.., name] => is_table(name) || is_secret_name(name),
    }
}

pub fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let is_about_models = lower.contains("tokeni") || (lower.contains("max") && lower.ends_with("tokens"));
    if is_about_models || SOURCES.iter().any(|ending| lower.ends_with(ending)) {
        return false;
    }
    let ends_with = |ending: &str| match lower.strip_suffix(ending).map(str::len) {
        // A bare `key` is a policy's path of keys.
        Some(0) => !ending.starts_with("key"),
        Some(start) => {
            name[..start].ends_with(['_', '-', '.'])
                || (name[start..].starts_with(char::is_uppercase)
                    && name[..start].ends_with(char::is_lowercase))
                || name[start..].starts_with('K')
        }
        None => false,
    };
    WORDS.iter().any(|word| lower.contains(word)) || ENDINGS.iter().copied().any(ends_with)
}

pub fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-')
        && !word.starts_with("--no-")
        && word.chars().all(is_in_word)
        && is_secret_name(word)
}

/// A flag that takes `user:password`.
pub fn is_login_flag(word: &str) -> bool {
    matches!(word, "-u" | "-U" | "--user" | "--proxy-user")
}

pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// The shape of a well-known issuer's token. Short ordinary words after the prefix are a package's name.
pub fn is_token(word: &str) -> bool {
    let is_name = word.split(['-', '_', '.']).all(|part| part.len() < 12 && is_ordinary(part));
    word.len() >= 12 && !is_name && PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

pub fn is_random(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| {
        run.len() >= 20
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    })
}

/// Letters as people write them, in words joined by punctuation: no digits, few capitals.
pub fn is_ordinary(text: &str) -> bool {
    let is_word = |word: &str| {
        let capitals = word.chars().filter(|c| c.is_uppercase()).count();
        word.chars().all(char::is_alphabetic) && (capitals <= 1 || (capitals == 2 && word.len() > 5))
    };
    text.split(|c: char| c.is_ascii_punctuation()).all(is_word)
}

/// One word or path of ordinary letters, such as `dark` or `/usr/bin/npx`.
pub fn is_plain(text: &str) -> bool {
    text.chars().all(|c| is_in_word(c) || matches!(c, '/' | '~')) && is_ordinary(text)
}

/// Whether someone else's argument could be a secret, as opposed to a word, a path or a package.
pub fn is_doubtful(word: &str) -> bool {
    let is_version = |tail: &str| {
        matches!(tail, "latest" | "next")
            || (tail.contains('.') && tail.starts_with(|c: char| c.is_ascii_digit() || c == '^'))
    };
    let is_extension = |tail: &str| {
        tail.len() <= 4 && tail.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    let is_name = word.starts_with(['-', '/', '.', '~', '@', '$', '!'])
        || word.ends_with(':')
        || matches!(word.get(1..3), Some(":\\" | ":/"))
        || word.rsplit_once('@').is_some_and(|(name, tail)| !name.contains(':') && is_version(tail))
        || (!word.contains('@') && word.rsplit_once('.').is_some_and(|(_, tail)| is_extension(tail)));
    word.len() >= 6 && !is_name && (!is_ordinary(word) || word.contains('@') || is_secret_name(word))
}

/// Switches, exposures and references to variables say nothing that is worth hiding.
pub fn is_harmless(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let reference = if let Some(code) = value.strip_prefix("process.env.") {
        Some(code.trim_end_matches(" ?? ''"))
    } else if let Some(rest) = value.strip_prefix("${") {
        rest.strip_suffix('}')
    } else {
        value.strip_prefix('$').filter(|name| !name.contains(char::is_lowercase))
    };
    value.len() <= 1 || HARMLESS.contains(&value) || reference.is_some_and(is_variable_name)
}

/// A command inside a value is never masked, or `--token "$(…)"` would hide what runs. Pi runs a
/// value that starts with `!`.
pub fn may_hide(value: &str) -> bool {
    let runs = value.contains("$(") || value.matches('`').count() > 1;
    !(is_harmless(value) || runs || (value.starts_with('!') && value.contains([' ', '/'])))
}
