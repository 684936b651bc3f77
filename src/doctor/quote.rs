//! Quotes what a failing server said, without the values that it was given.

use camino::Utf8Path;

use crate::harness::offers::Transport;

const LONGEST_QUOTE: usize = 300;
/// Hiding a shorter value would garble the quote, and tell what the value is.
const SHORTEST_SECRET: usize = 6;

/// The line that most likely gives the reason. A server that rejects a key tends to repeat it, in no
/// form that marks it as one, so every value that it was given is hidden.
pub fn quote(said: &str, transport: &Transport) -> Option<String> {
    let lines = || said.lines().map(str::trim).filter(|line| !line.is_empty());
    let line =
        lines().rfind(|line| line.to_lowercase().contains("error:")).or_else(|| lines().next_back())?;
    let inherited = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_string_lossy().to_uppercase();
        let is_secret = ["KEY", "TOKEN", "SECRET", "PASS"].iter().any(|word| name.contains(word));
        value.into_string().ok().filter(|_| is_secret)
    });
    let mut values: Vec<String> = inherited.collect();
    match transport {
        Transport::Stdio { args, env, .. } => {
            let args = args.iter().map(|arg| arg.split_once('=').map_or(arg.as_str(), |(_, value)| value));
            let is_plain = |arg: &&str| arg.starts_with(['-', '/', '.']) || Utf8Path::new(arg).is_absolute();
            values.extend(args.filter(|arg| !is_plain(arg)).map(str::to_owned).chain(env.values().cloned()));
        }
        Transport::Http { url, headers } => {
            let path = url.split(['/', '?', '&', '=']).skip(3).map(str::to_owned);
            values.extend(path.chain(headers.values().cloned()));
        }
        Transport::Opaque => {}
    }
    let words = values.iter().flat_map(|value| value.split_whitespace().chain([value.as_str()]));
    let mut secrets: Vec<_> = words.filter(|word| word.len() >= SHORTEST_SECRET).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let line = secrets.iter().fold(line.to_owned(), |line, secret| line.replace(secret, "***"));
    Some(line.chars().take(LONGEST_QUOTE).collect())
}
