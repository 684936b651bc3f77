//! The extensions that the user's Pi loads: from `extensions/`, from its settings and from packages.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::Pi;
use crate::harness::Files;
use crate::policy::pattern::wildcard;

pub struct Extension {
    /// How the user knows it.
    pub name: String,
    /// The files that Pi imports.
    pub entries: Vec<Utf8PathBuf>,
}

/// A project's own are left out: what is written for the user must not depend on the working directory.
pub fn installed(pi: &Pi, files: &Files) -> Vec<Extension> {
    let setting = |key| files.peek(&pi.settings_file(), &[key]).unwrap_or_default();
    let (listed, packages) = (setting("extensions"), setting("packages"));
    let (overrides, paths): (Vec<_>, Vec<_>) =
        strings(&listed).into_iter().partition(|entry| is_override(entry));
    let places = paths.iter().map(|path| local(pi, path)).chain([pi.folder.join("extensions")]);
    let loose =
        places.flat_map(|place| entries(&place, files)).filter(|file| passes(&overrides, &pi.folder, file));
    let loose = loose.map(|file| Extension { name: "this extension".to_owned(), entries: vec![file] });
    let packaged = packages.as_array().into_iter().flatten().filter_map(|entry| package(pi, entry, files));
    loose.chain(packaged).collect()
}

fn package(pi: &Pi, entry: &Value, files: &Files) -> Option<Extension> {
    let source = entry.get("source").unwrap_or(entry).as_str()?;
    let root = installed_at(pi, source);
    let mut found = match declared(&root, files) {
        Some(declared) => declared,
        None if root.join("extensions").is_dir() => entries(&root.join("extensions"), files),
        None => entries(&root, files),
    };
    let filter = strings(&entry["extensions"]);
    let is_off = filter.is_empty() && (entry["extensions"].is_array() || entry["autoload"] == false);
    found.retain(|file| !is_off && passes(&filter, &root, file));
    Some(Extension { name: format!("the package {source}"), entries: found })
}

fn installed_at(pi: &Pi, source: &str) -> Utf8PathBuf {
    // A scope starts with @, and so does a version or a ref.
    let unpinned = |name: &str| {
        let end = name.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
        name[..end.unwrap_or(name.len())].to_owned()
    };
    if let Some(name) = source.strip_prefix("npm:") {
        return pi.folder.join("npm/node_modules").join(unpinned(name.trim()));
    }
    let Some(address) = source.split_once("://").map(|(_, rest)| rest).or(source.strip_prefix("git:")) else {
        return local(pi, source);
    };
    let address =
        address.split_once('@').filter(|(user, _)| !user.contains('/')).map_or(address, |(_, rest)| rest);
    let address = unpinned(address.split('#').next().unwrap_or_default()).replacen(':', "/", 1);
    pi.folder.join("git").join(address.trim_end_matches('/').trim_end_matches(".git"))
}

fn local(pi: &Pi, path: &str) -> Utf8PathBuf {
    path.strip_prefix("~/").map_or_else(|| pi.folder.join(path), |rest| pi.home.join(rest))
}

/// What the manifest in a folder names, if there is one.
fn declared(folder: &Utf8Path, files: &Files) -> Option<Vec<Utf8PathBuf>> {
    let manifest = files.peek(&folder.join("package.json"), &["pi"])?;
    let (overrides, paths): (Vec<_>, Vec<_>) =
        strings(&manifest["extensions"]).into_iter().partition(|entry| is_override(entry));
    let expand = |path: &str| match path.split_once('*') {
        Some((start, _)) => {
            let above = folder.join(start.rsplit_once('/').map_or("", |(above, _)| above));
            let walk = walkdir::WalkDir::new(above).sort_by_file_name().into_iter();
            let found = walk.filter_entry(|entry| entry.file_name() != "node_modules").flatten();
            let found = found.filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok());
            found.filter(|file| is_script(file) && passes(&[path], folder, file)).collect()
        }
        None => scripts(&folder.join(path), files, index),
    };
    Some(paths.into_iter().flat_map(expand).filter(|file| passes(&overrides, folder, file)).collect())
}

fn entries(path: &Utf8Path, files: &Files) -> Vec<Utf8PathBuf> {
    scripts(path, files, |folder, files| {
        declared(folder, files).filter(|found| !found.is_empty()).or_else(|| index(folder, files))
    })
}

/// A file itself; a folder's `own` entries; else its scripts and its subfolders' own entries.
fn scripts(
    path: &Utf8Path,
    files: &Files,
    own: fn(&Utf8Path, &Files) -> Option<Vec<Utf8PathBuf>>,
) -> Vec<Utf8PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    own(path, files).unwrap_or_else(|| {
        let listed = files.list(path).unwrap_or_default().into_iter();
        let visible = listed.filter(|(name, _)| !name.starts_with('.') && name != "node_modules");
        let inside = |(name, is_folder): (String, bool)| match path.join(name) {
            folder if is_folder => own(&folder, files),
            file => is_script(&file).then(|| vec![file]),
        };
        visible.filter_map(inside).flatten().collect()
    })
}

fn index(folder: &Utf8Path, _: &Files) -> Option<Vec<Utf8PathBuf>> {
    ["index.ts", "index.js"]
        .iter()
        .map(|name| folder.join(name))
        .find(|file| file.is_file())
        .map(|file| vec![file])
}

fn is_script(file: &Utf8Path) -> bool {
    matches!(file.extension(), Some("ts" | "js"))
}

fn is_override(entry: &str) -> bool {
    entry.starts_with(['!', '+', '-'])
}

/// Pi's filters, from the weakest: plain globs select, `!glob` drops, `+path` keeps, `-path` drops.
fn passes(filter: &[&str], base: &Utf8Path, file: &Utf8Path) -> bool {
    let relative = file.strip_prefix(base).unwrap_or(file).components().map(|part| part.as_str());
    let relative = relative.filter(|part| *part != ".").collect::<Vec<_>>().join("/");
    let fits = |pattern: &str| {
        let pattern = pattern.trim_start_matches("./").replace("**/", "*");
        [&relative, file.as_str(), file.file_name().unwrap_or_default()]
            .iter()
            .any(|name| wildcard(&pattern, name))
    };
    let marked = |mark: char| filter.iter().filter_map(|entry| entry.strip_prefix(mark)).any(fits);
    let mut plain = filter.iter().filter(|entry| !is_override(entry)).peekable();
    let selected = plain.peek().is_none() || plain.any(|pattern| fits(pattern));
    !marked('-') && (marked('+') || (selected && !marked('!')))
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}
