//! What names and values of secrets look like.

use crate::policy::values::is_variable_name;

/// These count anywhere in a name.
const WORDS: [&str; 9] = [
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
const ENDINGS: [&str; 9] = ["key", "keys", "auth", "pass", "pwd", "pat", "dsn", "sig", "jwt"];
const PREFIXES: &str = "sk- sk_ pk_ rk_ ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xox AKIA AIza eyJ hf_";

/// A table all of whose values count.
pub fn is_table(name: &str) -> bool {
    matches!(name, "env" | "headers" | "environment")
}

/// Whether what stands at this path of keys counts.
pub fn is_secret_path(path: &[impl AsRef<str>]) -> bool {
    path.iter().any(|key| is_table(key.as_ref()))
        || path.last().is_some_and(|key| is_secret_name(key.as_ref()))
}

pub fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let holds = |word: &&str| lower.contains(word) && !lower.contains("tokeni");
    let ends_with = |ending: &&str| match lower.strip_suffix(ending).map(str::len) {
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
    WORDS.iter().any(holds) || ENDINGS.iter().any(ends_with)
}

/// Letters as people write them, in words joined by punctuation: no digits, few capitals.
pub fn is_ordinary(text: &str) -> bool {
    let is_word = |word: &str| {
        let capitals = word.chars().filter(|c| c.is_uppercase()).count();
        word.chars().all(char::is_alphabetic) && (capitals <= 1 || (capitals == 2 && word.len() > 5))
    };
    text.split(|c: char| c.is_ascii_punctuation()).all(is_word)
}

/// Whether an argument that no flag explains could be a secret, as opposed to a path or a package.
pub fn is_odd_argument(word: &str) -> bool {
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

pub fn is_random(word: &str) -> bool {
    let mixed = |run: &str| {
        run.len() >= 20
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    };
    let prefixed = word.len() >= 12 && PREFIXES.split(' ').any(|prefix| word.starts_with(prefix));
    prefixed
        || (!word.starts_with(['/', '~', '.']) && word.split(|c: char| !c.is_ascii_alphanumeric()).any(mixed))
}

/// Switches, exposures and references to variables say nothing that is worth hiding.
pub fn is_harmless(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    let reference = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let reference = reference
        .or_else(|| value.strip_prefix("!!js process.env.").map(|name| name.trim_end_matches(" ?? ''")));
    value.len() <= 1
        || matches!(
            value,
            "true" | "false" | "null" | "Bearer" | "direct" | "deferred" | "codemode" | "hidden"
        )
        || reference.is_some_and(is_variable_name)
}
