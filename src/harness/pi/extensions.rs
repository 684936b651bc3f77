//! The extensions that one of Pi's folders loads: from `extensions/`, from its settings and from packages.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::engine::Files;
use crate::harness::strings;
use crate::rules::pattern::wildcard;
use crate::system::npm;

/// The major and the minor number of a version.
pub type Release = (u64, u64);

pub struct Extension {
    /// How the user knows it.
    pub name: String,
    /// The files that Pi imports.
    pub entries: Vec<Utf8PathBuf>,
    /// The name of the package that it is, without a scope, however that was installed.
    pub package: String,
    pub release: Option<Release>,
    /// False if a filter leaves nothing of it.
    pub is_loaded: bool,
    /// The file that brings it in.
    pub origin: Utf8PathBuf,
    pub root: Utf8PathBuf,
    filter: Vec<String>,
}

impl Extension {
    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).is_file()
    }

    pub fn is_ours(&self) -> bool {
        self.package == npm::PACKAGE
            || matches!(self.origin.file_name(), Some("reconcile.js" | "reconcile-subagents.js"))
    }

    /// Whether the filters let this file of the package load.
    pub fn admits(&self, path: &str) -> bool {
        let filter: Vec<_> = self.filter.iter().map(String::as_str).collect();
        self.is_loaded && passes(&filter, &self.root, &self.root.join(path))
    }
}

/// `folder` is the user's, or a project's `.pi`.
pub fn installed(folder: &Utf8Path, home: &Utf8Path, files: &Files) -> Vec<Extension> {
    let settings = folder.join("settings.json");
    let setting = |key| files.peek(&settings, &[key]).unwrap_or_default();
    let (listed, packages) = (setting("extensions"), setting("packages"));
    let (overrides, paths): (Vec<_>, Vec<_>) = strings(&listed).partition(|entry| is_override(entry));
    let places = paths.iter().map(|path| local(folder, home, path)).chain([folder.join("extensions")]);
    let found = places.flat_map(|place| entries(&place, files));
    let found = found.filter(|file| passes(&overrides, folder, file)).map(|file| loose(file, folder, files));
    let packages = packages.as_array().into_iter().flatten();
    found.chain(packages.filter_map(|entry| package(folder, home, entry, files))).collect()
}

/// The entry of `extensions` that turns one of Pi's built-in extensions on or off.
pub fn switch(settings: &Utf8Path, built_in: &str, files: &Files) -> Option<String> {
    let listed = files.peek(settings, &["extensions"])?;
    let listed: Vec<_> = strings(&listed).collect();
    let exact = |mark: char| listed.iter().find(|entry| entry.strip_prefix(mark) == Some(built_in));
    let excludes = |entry: &&&str| entry.strip_prefix('!').is_some_and(|glob| wildcard(glob, built_in));
    exact('-').or(exact('+')).or(listed.iter().find(excludes)).map(|entry| (*entry).to_owned())
}

pub fn release_of(version: &str) -> Option<Release> {
    let mut numbers = version.trim_start_matches(['v', '^', '~', '=']).split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next().map_or(Some(0), |minor| minor.parse().ok())?))
}

pub fn release_at(root: &Utf8Path, files: &Files) -> Option<Release> {
    release_of(files.peek(&root.join("package.json"), &["version"])?.as_str()?)
}

fn name_at(root: &Utf8Path, files: &Files) -> Option<String> {
    let name = files.peek(&root.join("package.json"), &["name"])?;
    name.as_str()?.rsplit('/').next().map(str::to_owned)
}

/// A clone or a link in `extensions/`, or a path in the settings, may be a package all the same.
fn loose(file: Utf8PathBuf, folder: &Utf8Path, files: &Files) -> Extension {
    let mut above = file.ancestors().skip(1).take_while(|above| !folder.starts_with(above));
    let root = above.find(|above| above.join("package.json").is_file()).or(file.parent()).unwrap_or(folder);
    Extension {
        name: "this extension".to_owned(),
        package: name_at(root, files).unwrap_or_default(),
        release: release_at(root, files),
        is_loaded: true,
        origin: file.clone(),
        root: root.to_owned(),
        filter: Vec::new(),
        entries: vec![file],
    }
}

fn package(folder: &Utf8Path, home: &Utf8Path, entry: &Value, files: &Files) -> Option<Extension> {
    let source = entry.get("source").unwrap_or(entry).as_str()?;
    let root = installed_at(folder, home, source);
    let mut found = match declared(&root, files) {
        Some(declared) => declared,
        None if root.join("extensions").is_dir() => entries(&root.join("extensions"), files),
        None => entries(&root, files),
    };
    let filter: Vec<_> = strings(&entry["extensions"]).collect();
    let is_off = filter.is_empty() && (entry["extensions"].is_array() || entry["autoload"] == false);
    // Pi installs a missing package when it starts.
    let is_missing = found.is_empty();
    found.retain(|file| !is_off && passes(&filter, &root, file));
    let pinned = || release_of(source.rsplit_once('@')?.1);
    Some(Extension {
        name: format!("the package {source}"),
        package: name_at(&root, files).unwrap_or_else(|| root.file_name().unwrap_or_default().to_owned()),
        release: release_at(&root, files).or_else(pinned),
        is_loaded: !is_off && (is_missing || !found.is_empty()),
        origin: folder.join("settings.json"),
        filter: filter.into_iter().map(str::to_owned).collect(),
        entries: found,
        root,
    })
}

pub fn installed_at(folder: &Utf8Path, home: &Utf8Path, source: &str) -> Utf8PathBuf {
    // A scope starts with @, and so does a version or a ref.
    let unpinned = |name: &str| {
        let end = name.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
        name[..end.unwrap_or(name.len())].to_owned()
    };
    if let Some(name) = source.strip_prefix("npm:") {
        return folder.join("npm/node_modules").join(unpinned(name.trim()));
    }
    let Some(address) = source.split_once("://").map(|(_, rest)| rest).or(source.strip_prefix("git:")) else {
        return local(folder, home, source);
    };
    let address =
        address.split_once('@').filter(|(user, _)| !user.contains('/')).map_or(address, |(_, rest)| rest);
    let address = unpinned(address.split('#').next().unwrap_or_default()).replacen(':', "/", 1);
    folder.join("git").join(address.trim_end_matches('/').trim_end_matches(".git"))
}

pub fn local(folder: &Utf8Path, home: &Utf8Path, path: &str) -> Utf8PathBuf {
    path.strip_prefix("~/").map_or_else(|| folder.join(path), |rest| home.join(rest))
}

/// What the manifest in a folder names, if there is one.
fn declared(folder: &Utf8Path, files: &Files) -> Option<Vec<Utf8PathBuf>> {
    let manifest = files.peek(&folder.join("package.json"), &["pi"])?;
    let (overrides, paths): (Vec<_>, Vec<_>) =
        strings(&manifest["extensions"]).partition(|entry| is_override(entry));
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
    let files = ["index.ts", "index.js"].map(|name| folder.join(name));
    files.into_iter().find(|file| file.is_file()).map(|file| vec![file])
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
