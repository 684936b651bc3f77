//! A repository's rules on what git ignores. Work is judged by the rules from before it, so that a
//! new rule hides no new file.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{git, record};
use crate::document::text::without_bom;
use crate::system::disk;
use crate::system::environment::value_of;
use crate::system::finding::{Code, Finding};

/// Folders that tools make with a `.gitignore` of their own. Most others say so in a `CACHEDIR.TAG`.
const TOOLS_FOLDERS: [&str; 6] = [".codegraph", ".hypothesis", ".nox", ".tox", ".venv", "htmlcov"];
/// What gentle-pi writes wherever Pi starts.
const GENTLE_FILES: [&str; 3] =
    [".atl/skill-registry.md", ".atl/.skill-registry.cache.json", ".atl/.gitignore"];
/// What it appends to the `.gitignore` there. Its installer words the comment in the second way.
const GENTLE_LINES: [&str; 3] =
    ["# Local Pi runtime state\n.atl/\n", "# Local AI runtime state\n.atl/\n", ".atl/\n"];

/// All rules as one file at the top of the checkout would have them, the weakest first.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules(Vec<String>);

impl Rules {
    /// `listed` are the files that git lists, among which are those with rules.
    pub fn read<'a>(folder: &Path, listed: impl Iterator<Item = &'a [u8]>) -> Self {
        let exclude = git::value(folder, &["rev-parse", "--git-path", "info/exclude"]).map(PathBuf::from);
        let mut rules = Vec::new();
        for path in users_file(folder).into_iter().chain(exclude) {
            rules.extend(rules_in(&folder.join(path), ""));
        }
        let mut homes: Vec<_> = listed.filter_map(|name| name.strip_suffix(b".gitignore")).collect();
        homes.retain(|home| home.is_empty() || home.ends_with(b"/"));
        // A folder sorts before those inside it, whose rules outrank its own.
        homes.sort();
        for home in homes {
            rules.extend(rules_in(&folder.join(git::path(home)).join(".gitignore"), &git::name(home)));
        }
        Self(rules)
    }

    /// The untracked files that these rules do not ignore, as an answer to `-z`.
    pub fn untracked(&self, folder: &Path) -> Result<Vec<u8>, Finding> {
        let write = || -> std::io::Result<_> {
            let mut file = NamedTempFile::new()?;
            writeln!(file, "{}", self.0.join("\n"))?;
            Ok(file)
        };
        let file = write().map_err(|error| {
            Finding::error(Code::Io, format!("cannot write a temporary file: {error}")).help("check TMPDIR")
        })?;
        git::ask(folder, &["ls-files", "-z", "--others", "--exclude-from", &file.path().to_string_lossy()])
    }
}

fn users_file(folder: &Path) -> Option<PathBuf> {
    if let Some(chosen) = git::value(folder, &["config", "--path", "core.excludesFile"]) {
        return Some(chosen.into());
    }
    let settings = match value_of("XDG_CONFIG_HOME") {
        Some(settings) => PathBuf::from(settings),
        None => std::env::home_dir()?.join(".config"),
    };
    Some(settings.join("git/ignore"))
}

/// `home` is the folder that the file's rules are about: empty, or with a final `/`.
fn rules_in(path: &Path, home: &str) -> Vec<String> {
    let Ok(path) = path.try_into() else { return Vec::new() };
    let bytes = disk::read(path, 4 * disk::MEGABYTE).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = without_bom(&text).lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    lines.map(|line| from_the_top(line, home)).collect()
}

fn from_the_top(rule: &str, home: &str) -> String {
    if home.is_empty() {
        return rule.to_owned();
    }
    let (sign, pattern) = rule.strip_prefix('!').map_or(("", rule), |pattern| ("!", pattern));
    let mut literal = String::new();
    for c in home.chars() {
        if "\\*?[".contains(c) {
            literal.push('\\');
        }
        literal.push(if c == '\n' { '?' } else { c });
    }
    let is_anchored = pattern.trim_end().trim_end_matches('/').contains('/');
    let depth = if is_anchored { "" } else { "**/" };
    format!("{sign}/{literal}{depth}{}", pattern.trim_start_matches('/'))
}

/// Whether a file that only a new rule ignores is a tool's, as pytest's cache is.
pub fn is_a_tools(folder: &Path, file: &Path) -> bool {
    if GENTLE_FILES.iter().any(|name| file.ends_with(name)) {
        return true;
    }
    let mut above = file.ancestors().skip(1).filter(|above| above.file_name().is_some());
    above.any(|above| {
        let holds = |name| folder.join(above).join(name).is_file();
        let is_known = TOOLS_FOLDERS.iter().any(|name| above.ends_with(name));
        holds(".gitignore") && (is_known || holds("CACHEDIR.TAG") || holds("pyvenv.cfg"))
    })
}

/// Whether gentle-pi's lines are all that a `.gitignore` gained. `digest` is that of the old file.
pub fn gained_only_gentle_lines(path: &camino::Utf8Path, digest: Option<&str>) -> bool {
    if path.file_name() != Some(".gitignore") {
        return false;
    }
    let text = record::text(path).unwrap_or_default();
    let Some(rest) = GENTLE_LINES.iter().find_map(|lines| text.strip_suffix(lines)) else { return false };
    let Some(digest) = digest else { return rest.is_empty() };
    if !rest.is_empty() && !rest.ends_with('\n') {
        return false;
    }
    // It first ends a last line that had no end.
    let candidates = [rest, rest.strip_suffix('\n').unwrap_or(rest)];
    candidates.iter().any(|old| disk::digest(old.as_bytes()).starts_with(digest))
}
