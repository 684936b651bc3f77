//! Files and folders of a commit. Paths and links are followed through git's objects and never on the
//! disk, so none of them can lead out of the repository.

use std::fmt;
use std::sync::Arc;

use camino::Utf8Path;

use super::{Repositories, Repository, is_id, short};
use crate::policy::folder::{Gathered, IGNORE_FILE, MAX_FILES};
use crate::policy::toml_file::guess;
use crate::rules::SourceFile;
use crate::system::disk::hexadecimal;
use crate::system::finding::{Code, Finding};

const MAX_LINKS: usize = 32;
const MAX_DEPTH: usize = 64;

/// A file or folder that a commit holds.
#[derive(Clone, Debug)]
pub struct GitPath {
    pub repository: Arc<Repository>,
    pub commit: String,
    /// From the top of the repository, without links.
    pub path: String,
    entry: Entry,
}

#[derive(Clone, Debug)]
struct Entry {
    name: String,
    kind: Kind,
    id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Folder,
    File,
    Program,
    Link,
    Submodule,
}

/// A commit is the same under whichever address and revision it was reached.
impl PartialEq for GitPath {
    fn eq(&self, other: &Self) -> bool {
        (&self.commit, &self.path) == (&other.commit, &other.path)
    }
}

impl Eq for GitPath {}

impl fmt::Display for GitPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "." } else { &self.path };
        write!(f, "{path} ({} at {})", self.repository.name, short(&self.commit))
    }
}

impl GitPath {
    pub fn open(repository: Repository, path: &str, from: &dyn Repositories) -> Result<Self, Finding> {
        let commit = from.commit(&repository)?;
        let entry = Entry { name: String::new(), kind: Kind::Folder, id: String::new() };
        Self { repository: repository.into(), commit, path: String::new(), entry }.locate("", path, from)
    }

    /// What this file means by a path.
    pub fn beside(&self, path: &str, from: &dyn Repositories) -> Result<Self, Finding> {
        self.locate(self.path.rsplit_once('/').map_or("", |(folder, _)| folder), path, from)
    }

    pub fn read(&self, from: &dyn Repositories) -> Result<Vec<u8>, Finding> {
        if self.entry.kind == Kind::Folder {
            return Err(
                Finding::error(Code::Policy, format!("{self} is a folder")).help("name the policy's file")
            );
        }
        self.content("blob", &self.entry.id, from)
    }

    /// This file, or the files of this folder.
    pub fn files(&self, from: &dyn Repositories) -> Result<Vec<SourceFile>, Finding> {
        if self.entry.kind != Kind::Folder {
            return Ok(vec![SourceFile { is_alone: true, ..self.file(&self.entry.name, from)? }]);
        }
        let (mut gathered, mut entered) = (Gathered::default(), 0);
        let mut folders = vec![(self.clone(), String::new())];
        while let Some((folder, prefix)) = folders.pop() {
            entered += 1;
            if entered > MAX_FILES || prefix.matches('/').count() > MAX_DEPTH {
                let message = format!("the source {self} has too many folders, or links that form a loop");
                return Err(Finding::error(Code::Limit, message).help("point `source` at a smaller folder"));
            }
            let entries = folder.entries(&folder.entry.id, from)?;
            if let Some(entry) = entries.iter().find(|it| it.name == IGNORE_FILE && it.kind == Kind::File) {
                gathered.heed(prefix.as_str().into(), &self.content("blob", &entry.id, from)?)?;
            }
            for entry in entries {
                if matches!(entry.name.as_str(), "" | "." | "..") || entry.name.contains(['/', '\\', ':']) {
                    let message =
                        format!("{folder} holds {:?}, which is not a file's name everywhere", entry.name);
                    return Err(Finding::error(Code::Policy, message).help("rename it"));
                }
                let path = format!("{prefix}{}", entry.name);
                if gathered.leaves_behind(path.as_str().into(), entry.kind == Kind::Folder) {
                    continue;
                }
                let found = match entry.kind {
                    Kind::Link | Kind::Submodule => {
                        folder.locate(&folder.path, &format!("./{}", entry.name), from)?
                    }
                    _ => {
                        let path =
                            format!("{}/{}", folder.path, entry.name).trim_start_matches('/').to_owned();
                        Self { path, entry, ..folder.clone() }
                    }
                };
                match found.entry.kind {
                    Kind::Folder => folders.push((found, path + "/")),
                    _ => gathered.add(found.file(&path, from)?)?,
                }
            }
        }
        Ok(gathered.sorted())
    }

    fn file(&self, name: &str, from: &dyn Repositories) -> Result<SourceFile, Finding> {
        let executable = self.entry.kind == Kind::Program;
        Ok(SourceFile { path: name.into(), bytes: self.read(from)?, executable, ..SourceFile::default() })
    }

    fn locate(&self, folder: &str, path: &str, from: &dyn Repositories) -> Result<Self, Finding> {
        let place = format!("{} at {}", self.repository.name, short(&self.commit));
        let outside = || {
            Finding::error(Code::OutsideRepository, format!("{path} leads out of the repository {place}"))
                .help("a fetched policy can use only the files of its own repository, by relative paths")
        };
        let is_absolute = |path: &str| path.starts_with(['/', '\\']) || Utf8Path::new(path).is_absolute();
        if is_absolute(path) || path.starts_with('~') {
            return Err(outside());
        }
        let top = self.top(from)?;
        let mut ahead: Vec<_> = format!("{folder}/{path}").rsplit('/').map(str::to_owned).collect();
        let (mut trail, mut links) = (Vec::<Entry>::new(), 0);
        while let Some(name) = ahead.pop() {
            match name.as_str() {
                "" | "." => continue,
                ".." => {
                    trail.pop().ok_or_else(outside)?;
                    continue;
                }
                _ => {}
            }
            let here = trail.last().unwrap_or(&top);
            let entries = if here.kind == Kind::Folder { self.entries(&here.id, from)? } else { Vec::new() };
            let missing = |help: String| {
                Finding::error(Code::Policy, format!("there is no {path} in {place}")).help(help)
            };
            let Some(entry) = entries.iter().find(|entry| entry.name == name) else {
                let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
                let advice =
                    guess(&name, &names).unwrap_or("check the path, and that the file is committed".into());
                return Err(missing(advice));
            };
            match entry.kind {
                Kind::Submodule => {
                    return Err(missing(format!(
                        "{name} is a submodule; extend its repository with `git` instead"
                    )));
                }
                Kind::Link if links == MAX_LINKS => {
                    return Err(missing("its links form a loop; remove one".into()));
                }
                Kind::Link => {
                    let target =
                        String::from_utf8_lossy(&self.content("blob", &entry.id, from)?).into_owned();
                    if is_absolute(&target) || target.len() > 4096 {
                        return Err(outside());
                    }
                    ahead.extend(target.rsplit('/').map(str::to_owned));
                    links += 1;
                }
                _ => trail.push(entry.clone()),
            }
        }
        let path = trail.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join("/");
        Ok(Self { path, entry: trail.pop().unwrap_or(top), ..self.clone() })
    }

    fn top(&self, from: &dyn Repositories) -> Result<Entry, Finding> {
        let commit = self.content("commit", &self.commit, from)?;
        let commit = String::from_utf8_lossy(&commit);
        let id = commit.lines().next().and_then(|line| line.strip_prefix("tree ")).filter(|id| is_id(id));
        let id = id.ok_or_else(|| self.malformed("commit", &self.commit))?;
        Ok(Entry { name: String::new(), kind: Kind::Folder, id: id.to_owned() })
    }

    /// A tree is a run of: a mode, a space, a name, a zero byte and an id in binary.
    fn entries(&self, tree: &str, from: &dyn Repositories) -> Result<Vec<Entry>, Finding> {
        let content = self.content("tree", tree, from)?;
        let (mut rest, mut entries) = (&content[..], Vec::new());
        while !rest.is_empty() {
            let next = || {
                let (label, rest) = rest.split_at(memchr::memchr(0, rest)?);
                let (id, rest) = rest[1..].split_at_checked(tree.len() / 2)?;
                let label = String::from_utf8_lossy(label);
                let (mode, name) = label.split_once(' ')?;
                let kind = match mode.trim_start_matches('0') {
                    "40000" => Kind::Folder,
                    "100755" => Kind::Program,
                    "120000" => Kind::Link,
                    "160000" => Kind::Submodule,
                    _ => Kind::File,
                };
                Some((Entry { name: name.to_owned(), kind, id: hexadecimal(id) }, rest))
            };
            let (entry, after) = next().ok_or_else(|| self.malformed("tree", tree))?;
            entries.push(entry);
            rest = after;
        }
        Ok(entries)
    }

    fn content(&self, kind: &str, id: &str, from: &dyn Repositories) -> Result<Vec<u8>, Finding> {
        let mut object = from.object(&self.repository, &self.commit, id)?;
        let header = memchr::memchr(0, &object).filter(|_| object.starts_with(kind.as_bytes()));
        Ok(object.split_off(header.ok_or_else(|| self.malformed(kind, id))? + 1))
    }

    fn malformed(&self, kind: &str, id: &str) -> Finding {
        Finding::error(Code::Git, format!("{} in {} is not a {kind}", short(id), self.repository.name))
            .help("check the repository with `git fsck`, then run `reconcile update`")
    }
}
