//! The extension that gives Pi a policy's roles, unless another extension has its names.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::Pi;
use super::extensions::{self, Extension};
use crate::document::Format;
use crate::engine::script;
use crate::harness::glue::{self, SUBAGENT_TOOL};
use crate::rules::Survey;
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding, RuleId};

pub const EXTENSION: &str = "extensions/reconcile-subagents.js";
const FLAG: &str = "attach-subagent";
const QUOTES: [char; 3] = ['"', '\'', '`'];
/// Of one extension.
const MAX_FILES: usize = 2000;

pub fn want(pi: &Pi, survey: &mut Survey) {
    let rules = survey.rules;
    let Some(first) = rules.roles.first() else {
        return;
    };
    let mut is_free = true;
    for Extension { name, entries, .. } in extensions::installed(&pi.folder, &pi.home, survey.files) {
        if let Some((file, what)) = clash(entries) {
            let message = format!(
                "{name} registers {what}, and Pi cannot have two, so the policy's roles are not installed"
            );
            let help = "remove it or turn it off with `pi config`, or take the roles out of the policy";
            survey
                .report(Finding::unmet(Code::SubagentConflict, message).at(&file).rule(&first.id).help(help));
            is_free = false;
        }
    }
    let path = pi.folder.join(EXTENSION);
    if let Some(file) = is_free.then(|| survey.read(&path, Format::Whole)).flatten() {
        glue::want_subagents(survey, &file, &RuleId::new(&["roles"]));
    }
}

/// Reads an extension's files, and those that they import, without running them. What this misses,
/// the glue notices when a session starts.
fn clash(mut pending: Vec<Utf8PathBuf>) -> Option<(Utf8PathBuf, String)> {
    let (mut seen, mut registers, mut defines) = (HashSet::new(), false, None);
    while let Some(path) = pending.pop().filter(|_| seen.len() < MAX_FILES) {
        let Some(real) = disk::resolve(&path).ok().filter(|real| seen.insert(real.clone())) else {
            continue;
        };
        let bytes = disk::read(&real, 16 * MEGABYTE).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        if script::is_ours(&text) {
            continue;
        }
        if text.contains("registerFlag") && quoted(&text, FLAG).next().is_some() {
            return Some((path, format!("the flag --{FLAG}")));
        }
        registers |= text.contains("registerTool");
        if text.contains("execute") && names_the_tool(&text) {
            defines = Some(path);
        }
        pending.extend(imports(&text, &real));
    }
    defines.filter(|_| registers).map(|path| (path, format!("a tool named {SUBAGENT_TOOL}")))
}

/// The code before each string that is exactly this word, outside comments.
fn quoted<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = &'a str> {
    text.match_indices(word).filter_map(move |(at, _)| {
        let before =
            text[..at].strip_suffix(QUOTES).filter(|_| text[at + word.len()..].starts_with(QUOTES))?;
        let line = before.rsplit('\n').next()?.trim_start();
        (!["//", "/*", "*"].iter().any(|comment| line.starts_with(comment))).then(|| before.trim_end())
    })
}

/// `name: "subagent"`, or the same through a constant.
fn names_the_tool(text: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let last_word = |code: &str| {
        code.trim_end().trim_end_matches(QUOTES).rsplit(|c| !is_word(c)).next().map(str::to_owned)
    };
    let follows_key =
        |code: &str| code.trim_end().strip_suffix(':').and_then(last_word).is_some_and(|key| key == "name");
    quoted(text, SUBAGENT_TOOL).any(|before| {
        let constant = before.strip_suffix('=').and_then(last_word).filter(|name| !name.is_empty());
        let is_used = |name: String| {
            text.match_indices(&name)
                .any(|(at, _)| follows_key(&text[..at]) && !text[at + name.len()..].starts_with(is_word))
        };
        follows_key(before) || constant.is_some_and(is_used)
    })
}

/// The files that relative imports name. TypeScript spells `x.ts` as `x.js` or `x` too.
fn imports(text: &str, file: &Utf8Path) -> Vec<Utf8PathBuf> {
    let named =
        ["\".", "'."].into_iter().flat_map(|opening| text.match_indices(opening)).filter_map(|(at, _)| {
            let before = text[..at].trim_end().trim_end_matches('(');
            let is_import = ["from", "import", "require"].iter().any(|keyword| before.ends_with(keyword));
            is_import.then(|| text[at + 1..].split(QUOTES).next())?
        });
    let resolve = |name: &str| {
        let path = file.parent()?.join(name);
        let suffixed =
            [".ts", ".js", "/index.ts", "/index.js"].map(|suffix| format!("{path}{suffix}").into());
        let typed = path.with_extension("ts");
        [path, typed].into_iter().chain(suffixed).find(|path| path.is_file())
    };
    named.filter_map(resolve).collect()
}
