//! The files of `policies/`, embedded in the binary.

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../policies/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "claude-codegraph.toml",
    "codegraph.toml",
    "dsh-codegraph.toml",
    "gentle-shell.toml",
    "lean-ctx.toml",
    "skills/dispatch-brief/SKILL.md",
    "skills/codegraph-workflow/SKILL.md",
    "subagents.toml"
];

/// The policy of a user who has chosen none.
pub const DEFAULT: &str = "codegraph";

pub fn names() -> impl Iterator<Item = &'static str> {
    FILES.iter().filter_map(|(path, _)| path.strip_suffix(".toml"))
}

pub fn policy(name: &str) -> Option<&'static str> {
    FILES.iter().find(|(path, _)| path.strip_suffix(".toml") == Some(name)).map(|(_, text)| *text)
}

/// The files below a folder, with their paths in it.
pub fn folder(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(name)?.strip_prefix('/')?, *text)))
}

pub fn holds(content: &[u8]) -> bool {
    FILES.iter().any(|(_, text)| text.as_bytes() == content)
}
