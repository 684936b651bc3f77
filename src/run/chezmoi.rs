//! Keeps a run out of a chezmoi source in which files do not have the names that a harness reads.
//! There, `private_settings.json` is `settings.json`, and a file with that plain name would be its rival.

use camino::Utf8Path;
use walkdir::WalkDir;

use crate::engine::plan::Plan;
use crate::harness::HarnessName;
use crate::policy::{Choice, Why};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};
use crate::system::process::quoted;

const PREFIXES: [&str; 14] = [
    "create_",
    "dot_",
    "empty_",
    "encrypted_",
    "exact_",
    "executable_",
    "external_",
    "literal_",
    "modify_",
    "private_",
    "readonly_",
    "remove_",
    "run_",
    "symlink_",
];
const SUFFIXES: [&str; 2] = [".tmpl", ".literal"];

/// Fails if an option names a folder that holds one of chezmoi's own names.
pub fn require_plain_names(environment: &Environment, choice: &Choice) -> Result<(), Finding> {
    for (source, folder) in source_folders(environment) {
        for entry in WalkDir::new(folder).min_depth(1).into_iter().flatten() {
            if let Some(path) = Utf8Path::from_path(entry.path())
                && path.file_name().is_some_and(is_encoded)
            {
                return Err(refusal(choice, source, path, "chezmoi installs this under another name"));
            }
        }
    }
    if let Some(home) = &environment.given.home {
        for entry in home.read_dir_utf8().into_iter().flatten().flatten() {
            let Some(name) = hidden_name(entry.file_name()) else { continue };
            if is_a_harness(name) && !home.join(format!(".{name}")).exists() {
                return Err(refusal(choice, home, entry.path(), "chezmoi installs this under another name"));
            }
        }
    }
    Ok(())
}

/// Fails if the plan has a file there that chezmoi would skip or rename, such as `.claude.json`.
pub fn require_plain_plan(environment: &Environment, choice: &Choice, plan: &Plan) -> Result<(), Finding> {
    for (source, folder) in source_folders(environment) {
        for change in &plan.changes {
            let Ok(inside) = change.file.path.strip_prefix(folder) else { continue };
            if change.document.exists() && inside.iter().any(|name| name.starts_with('.') || is_encoded(name))
            {
                let cause = "chezmoi would not install this under its name";
                return Err(refusal(choice, source, &change.file.path, cause));
            }
        }
    }
    Ok(())
}

/// Each folder that an option names inside a chezmoi source, after that source.
fn source_folders(environment: &Environment) -> Vec<(&Utf8Path, &Utf8Path)> {
    let given = &environment.given;
    let mut found = Vec::new();
    for folder in given.harnesses.iter().filter_map(|place| place.folder.as_ref()) {
        let is_hidden = |above: &&Utf8Path| above.file_name().and_then(hidden_name).is_some();
        // Further up, `dot_files` is more likely to be what someone called a repository.
        if let Some(source) = folder.ancestors().take(2).find(is_hidden).and_then(Utf8Path::parent) {
            found.push((source, folder.as_path()));
        }
    }
    found.retain(|(source, folder)| is_source(source, folder));
    found
}

/// A source has the harness's usual folder, or one of chezmoi's own files.
fn is_source(source: &Utf8Path, folder: &Utf8Path) -> bool {
    let mut entries = source.read_dir_utf8().into_iter().flatten().flatten();
    folder.iter().filter_map(hidden_name).any(is_a_harness)
        || entries.any(|entry| entry.file_name().starts_with(".chezmoi"))
}

/// Whether a home has a harness's files under this name, with a dot before it.
fn is_a_harness(name: &str) -> bool {
    let hidden = format!(".{name}");
    HarnessName::ALL.iter().any(|harness| Utf8Path::new(harness.spec().default_folder).starts_with(&hidden))
}

/// `claude` for `private_dot_claude`.
fn hidden_name(name: &str) -> Option<&str> {
    let (attributes, rest) = name.split_once("dot_")?;
    attributes.split_inclusive('_').all(|attribute| PREFIXES.contains(&attribute)).then_some(rest)
}

fn is_encoded(name: &str) -> bool {
    PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || SUFFIXES.iter().any(|end| name.ends_with(end))
}

fn refusal(choice: &Choice, source: &Utf8Path, file: &Utf8Path, cause: &str) -> Finding {
    let source = quoted(source.as_str());
    let named = format!(" --policy {}", quoted(&choice.source.to_string()));
    // Under `--home` the user's own policy is not found unless it is named.
    let for_check = if choice.why == Why::Default { "" } else { &named };
    let for_apply = if choice.why == Why::Given { &named } else { "" };
    Finding::error(Code::ChezmoiSource, format!("{cause}, so its source cannot stand in for a harness's folder"))
        .at(file)
        .help(format!(
            "check what it would install: `dir=$(mktemp -d) && chezmoi archive --source {source} --format tar | tar -xC \"$dir\" \
             && reconcile --check --home \"$dir\"{for_check}`; to change it, run `reconcile --apply{for_apply}`, \
             then `chezmoi re-add`; new files need `chezmoi add`"
        ))
}
