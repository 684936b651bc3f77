//! The state of a checkout at one moment.
//!
//! Git only lists the files; their content is hashed here. `git status` misses a dirty file that is
//! edited again, and `git add` into a copy of the index misses assume-unchanged files, fails on a
//! nested repository without commits, and leaves objects behind.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use camino::Utf8Path;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::config::Config;
use super::git;
use super::ignores::{self, Rules};
use super::repository::{self, Repository};
use crate::system::disk;
use crate::system::finding::Finding;

/// A file this fresh could change again within the same tick of its file system's clock.
const FRESH: Duration = Duration::from_secs(3);
const READERS: usize = 8;
const CONFIG: &str = ".git/config";

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub files: BTreeMap<String, Entry>,
    /// What git ignores: files with their stamps, and whole folders, which end in `/`.
    pub ignored: BTreeMap<String, String>,
    /// Each path's entries in git's index.
    pub staged: BTreeMap<String, String>,
    /// By the folder of the repository, which is "" for the outermost.
    pub heads: BTreeMap<String, Head>,
    pub dirty: BTreeSet<String>,
    /// By the same folders. A record of release 0.1.0 has none.
    #[serde(default)]
    pub repositories: BTreeMap<String, Repository>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub commit: Option<String>,
    pub branch: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub digest: String,
    /// While this stays the same, the file need not be read again.
    stamp: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Executable,
    Link,
    Other,
}

impl Snapshot {
    /// Also covers the `listed` files and those of an `earlier` snapshot, even if git ignores them.
    /// The `state` folder is left out, for a checkout that holds it.
    pub fn take<'a>(
        root: &Utf8Path,
        state: &Utf8Path,
        listed: impl Iterator<Item = &'a str>,
        earlier: &'a Self,
    ) -> Result<Self, Finding> {
        let mut this = Self { dirty: git::dirty(root)?, ..Self::default() };
        let names = listed.chain(earlier.files.keys().map(String::as_str));
        let mut paths: BTreeMap<_, _> = names.map(|name| (name.to_owned(), root.join(name).into())).collect();
        this.list(root.as_std_path(), "", earlier, &mut paths)?;
        if earlier.lacks_repositories() {
            paths.extend(earlier.first_steering_files(root));
        }
        let state = disk::resolve(state).ok().filter(|state| !root.starts_with(state));
        let is_ours = |name: &str| state.as_ref().is_some_and(|state| root.join(name).starts_with(state));
        this.ignored.retain(|name, _| !is_ours(name) && !paths.contains_key(name));
        let paths: Vec<_> = paths.into_iter().filter(|(name, _)| !is_ours(name)).collect();
        let entries = disk::in_parallel(&paths, READERS, |(name, path)| entry(path, earlier.files.get(name)));
        this.files =
            paths.into_iter().zip(entries).filter_map(|((name, _), entry)| Some((name, entry?))).collect();
        Ok(this)
    }

    /// Lists one repository, and those inside it: submodules and plain clones alike.
    fn list(
        &mut self,
        folder: &Path,
        prefix: &str,
        earlier: &Self,
        paths: &mut BTreeMap<String, PathBuf>,
    ) -> Result<(), Finding> {
        let commit = git::value(folder, &["rev-parse", "--verify", "--quiet", "HEAD"]);
        let branch = git::value(folder, &["symbolic-ref", "--quiet", "--short", "HEAD"]);
        self.heads.insert(prefix.to_owned(), Head { commit, branch });
        let name = |bytes: &[u8]| format!("{prefix}{}", git::name(bytes));
        let listing = |options: &[&str]| git::ask(folder, &[&["ls-files", "-z"], options].concat());

        let (staged, untracked) = (listing(&["--stage"])?, listing(&["--others", "--exclude-standard"])?);
        let mut found: BTreeSet<_> = git::entries(&untracked).collect();
        for entry in git::entries(&staged) {
            let Some(tab) = memchr::memchr(b'\t', entry) else { continue };
            *self.staged.entry(name(&entry[tab + 1..])).or_default() += &git::name(&entry[..tab]);
            found.insert(&entry[tab + 1..]);
        }
        let ignored = listing(&["--others", "--ignored", "--exclude-standard", "--directory"])?;
        let rules = Rules::read(folder, found.iter().copied().chain(git::entries(&ignored)));
        let by_old_rules = match earlier.repositories.get(prefix) {
            Some(old) if old.ignores != rules => old.ignores.untracked(folder)?,
            _ => Vec::new(),
        };
        let unexcused = |entry: &&[u8]| !ignores::is_a_tools(folder, &git::path(entry));
        found.extend(git::entries(&by_old_rules).filter(unexcused));
        if !earlier.lacks_repositories() {
            self.repositories.insert(prefix.to_owned(), Repository::read(folder, rules)?);
            for (name, path) in repository::steering_files(folder)? {
                paths.insert(format!("{prefix}{name}"), path);
            }
        }
        for entry in found {
            let entry = entry.strip_suffix(b"/").unwrap_or(entry);
            let path = folder.join(git::path(entry));
            if path.join(".git").exists() && !path.is_symlink() {
                self.list(&path, &format!("{}/", name(entry)), earlier, paths)?;
            } else {
                paths.insert(name(entry), path);
            }
        }
        let mut ignored = git::entries(&ignored).collect::<BTreeSet<_>>().into_iter().peekable();
        while let Some(entry) = ignored.next() {
            // Git also lists a folder that merely holds nothing else, and then what is in it.
            if entry.ends_with(b"/") && ignored.peek().is_some_and(|next| next.starts_with(entry)) {
                continue;
            }
            let metadata = folder.join(git::path(entry)).symlink_metadata().ok();
            let stamp = metadata.filter(|metadata| !metadata.is_dir()).map(|metadata| stamp(&metadata));
            self.ignored.insert(name(entry), stamp.unwrap_or_default());
        }
        Ok(())
    }

    fn lacks_repositories(&self) -> bool {
        self.repositories.is_empty() && !self.heads.is_empty()
    }

    /// The few steering files that a record of release 0.1.0 knows. Others would count as new.
    fn first_steering_files(&self, root: &Utf8Path) -> BTreeMap<String, PathBuf> {
        let Some(common) = git::value(root, &["rev-parse", "--git-common-dir"]) else {
            return BTreeMap::new();
        };
        let common = root.as_std_path().join(common);
        let mut files = BTreeMap::from_iter(repository::hooks(".git/hooks", &common.join("hooks")));
        files.insert(".git/info/exclude".to_owned(), common.join("info/exclude"));
        if self.files.contains_key(CONFIG) {
            files.insert(CONFIG.to_owned(), common.join("config"));
        }
        files
    }

    /// What has changed in git's configuration since, by the `.git/config` that it bears on. Git reads
    /// none of the checkout's files for this.
    pub fn reconfigured(&self, root: &Utf8Path) -> Result<BTreeMap<String, BTreeSet<String>>, Finding> {
        let mut changed = BTreeMap::new();
        // Release 0.1.0 recorded the file as a whole, so no key can be named.
        if let Some(old) = self.files.get(CONFIG) {
            let now = self.first_steering_files(root).get(CONFIG).and_then(|path| entry(path, None));
            if now.is_none_or(|now| now.digest != old.digest) {
                changed.insert(CONFIG.to_owned(), BTreeSet::new());
            }
        }
        for (prefix, repository) in &self.repositories {
            let folder = root.join(prefix);
            if !folder.join(".git").exists() {
                continue;
            }
            let keys = repository.config.differences(&Config::read(folder.as_std_path())?);
            if !keys.is_empty() {
                changed.insert(format!("{prefix}{CONFIG}"), keys);
            }
        }
        Ok(changed)
    }

    pub fn digest(&self, name: &str) -> Option<&str> {
        Some(&self.files.get(name)?.digest)
    }

    /// Whether git ignored this file, which was there already as far as anyone can tell.
    pub fn ignores(&self, name: &str) -> bool {
        let mut folders = name.match_indices('/').map(|(end, _)| &name[..=end]);
        self.ignored.contains_key(name) || folders.any(|folder| self.ignored.contains_key(folder))
    }
}

/// None if there is no file. One that cannot be read is known by its stamp alone.
fn entry(path: &Path, earlier: Option<&Entry>) -> Option<Entry> {
    let metadata = path.symlink_metadata().ok().filter(|metadata| !metadata.is_dir())?;
    let stamp = stamp(&metadata);
    if let Some(earlier) = earlier.filter(|earlier| earlier.stamp.as_ref() == Some(&stamp)) {
        return Some(earlier.clone());
    }
    let (kind, digest) = match metadata.file_type() {
        kind if kind.is_symlink() => {
            let target = fs::read_link(path).ok();
            (Kind::Link, target.map(|target| disk::digest(target.as_os_str().as_encoded_bytes())))
        }
        kind if !kind.is_file() => (Kind::Other, Some(String::new())),
        _ if disk::is_executable(&metadata) => (Kind::Executable, digest(path).ok()),
        _ => (Kind::File, digest(path).ok()),
    };
    // Only Unix has a time that no program can set back.
    let is_settled =
        cfg!(unix) && metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > FRESH));
    Some(Entry { kind, digest: digest.unwrap_or_else(|| stamp.clone()), stamp: is_settled.then_some(stamp) })
}

fn digest(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), [0; 32 * 1024]);
    while let size @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..size]);
    }
    Ok(disk::hexadecimal(&hasher.finalize()[..16]))
}

fn stamp(metadata: &Metadata) -> String {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    let stamp = format!("{} {}", metadata.len(), modified.unwrap_or_default().as_nanos());
    #[cfg(unix)]
    let stamp = {
        use std::os::unix::fs::MetadataExt;
        let changed = format!("{}.{}", metadata.ctime(), metadata.ctime_nsec());
        format!("{stamp} {} {} {changed}", metadata.mode(), metadata.ino())
    };
    stamp
}
