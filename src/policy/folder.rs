//! Gathers what a rule's `source` holds, and reads one that lies on this machine.

use std::ffi::OsStr;
use std::io::Error;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use walkdir::WalkDir;

use crate::document::text::without_bom;
use crate::rules::SourceFile;
use crate::system::disk::{self, MEGABYTE};
use crate::system::finding::{Code, Finding};
use crate::system::git;

const MAX_SIZE: u64 = 16 * MEGABYTE;
pub(super) const MAX_FILES: usize = 1000;
pub const IGNORE_FILE: &str = ".gitignore";
const CLUTTER: [&str; 7] =
    [".git", ".DS_Store", "Thumbs.db", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"];

/// Whether a file or folder of this name is no part of a source. `.#name` is an editor's lock.
pub fn is_skipped(name: &OsStr) -> bool {
    CLUTTER.iter().any(|clutter| name.eq_ignore_ascii_case(clutter))
        || name.as_encoded_bytes().starts_with(b".#")
}

/// Whether one source may hold all these files.
pub fn fits(files: &[SourceFile]) -> bool {
    files.len() <= MAX_FILES && files.iter().map(|file| file.bytes.len() as u64).sum::<u64>() <= MAX_SIZE
}

#[derive(Default)]
pub struct Gathered {
    files: Vec<SourceFile>,
    size: u64,
    /// Each with its folder, the outer before the inner.
    ignores: Vec<(Utf8PathBuf, Gitignore)>,
}

impl Gathered {
    pub fn add(&mut self, file: SourceFile) -> Result<(), Finding> {
        self.size += file.bytes.len() as u64;
        if self.size > MAX_SIZE || self.files.len() == MAX_FILES {
            let message =
                format!("a source may have at most {MAX_FILES} files and {} MB", MAX_SIZE / MEGABYTE);
            let help = "name what should stay behind in its .gitignore, or give each part a rule of its own";
            return Err(Finding::error(Code::Limit, message).help(help));
        }
        self.files.push(file);
        Ok(())
    }

    /// Takes note of a folder's `.gitignore`. Like git, it passes over a line that is no pattern.
    pub fn heed(&mut self, folder: &Utf8Path, ignore_file: &[u8]) -> Result<(), Finding> {
        let mut patterns = GitignoreBuilder::new(".");
        for line in without_bom(&String::from_utf8_lossy(ignore_file)).lines() {
            patterns.add_line(None, line).ok();
        }
        let patterns = patterns.build().map_err(|error| {
            let message = format!("{} cannot be used: {error}", folder.join(IGNORE_FILE));
            Finding::error(Code::Limit, message).help("shorten it")
        })?;
        self.ignores.push((folder.to_owned(), patterns));
        Ok(())
    }

    pub fn leaves_behind(&self, path: &Utf8Path, is_folder: bool) -> bool {
        if path.file_name().is_some_and(|name| is_skipped(name.as_ref())) {
            return true;
        }
        for (folder, patterns) in self.ignores.iter().rev() {
            let Ok(inside) = path.strip_prefix(folder) else { continue };
            let verdict = patterns.matched(inside, is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        false
    }

    pub fn sorted(mut self) -> Vec<SourceFile> {
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self.files
    }
}

/// The file or folder that the policy at this real path names. A skill's links may lead anywhere.
pub(super) fn read(named: &Utf8Path, policy: &Utf8Path, is_skill: bool) -> Result<Vec<SourceFile>, Finding> {
    let beside = policy.parent().unwrap_or(policy);
    let mut reader = Reader {
        root: disk::canonical(named).into(),
        repository: git::top(beside).unwrap_or(beside),
        is_skill,
        gathered: Gathered::default(),
    };
    reader.check_name(named)?;
    let root = reader.root.clone();
    if root.metadata().map_err(|error| reader.failed(named, &error))?.is_dir() {
        reader.heed_folders_above()?;
        reader.walk()?;
    } else {
        let file = reader.file(&root, named.file_name().unwrap_or_default().into())?;
        reader.gathered.add(SourceFile { is_alone: true, ..file })?;
    }
    Ok(reader.gathered.sorted())
}

struct Reader<'a> {
    /// The source, without links.
    root: Rc<Utf8Path>,
    /// The policy's checkout or, where there is none, its folder.
    repository: &'a Utf8Path,
    is_skill: bool,
    gathered: Gathered,
}

impl Reader<'_> {
    /// A policy may name a place outside its repository, but a name inside must not lead there.
    fn check_name(&self, named: &Utf8Path) -> Result<(), Finding> {
        if self.is_skill || self.root.starts_with(self.repository) {
            return Ok(());
        }
        let climbs = named.iter().any(|part| part == "..");
        let folder = named.parent().unwrap_or(named);
        let is_inside = if climbs {
            named.is_symlink() && disk::canonical(folder).starts_with(self.repository)
        } else {
            named.starts_with(self.repository)
        };
        if is_inside { Err(self.stray_link(named, &self.root)) } else { Ok(()) }
    }

    /// They have no say in a source that they ignore whole: the policy names it all the same.
    fn heed_folders_above(&mut self) -> Result<(), Finding> {
        let root = self.root.clone();
        let mut way: Vec<_> = root.ancestors().take_while(|it| it.starts_with(self.repository)).collect();
        way.reverse();
        for step in way.windows(2) {
            self.heed(step[0])?;
            if self.gathered.leaves_behind(step[1], true) {
                self.gathered.ignores.clear();
            }
        }
        Ok(())
    }

    fn heed(&mut self, folder: &Utf8Path) -> Result<(), Finding> {
        let path = folder.join(IGNORE_FILE);
        match disk::optional(disk::read(&path, MEGABYTE)).map_err(|error| self.failed(&path, &error))? {
            Some(bytes) => self.gathered.heed(folder, &bytes),
            None => Ok(()),
        }
    }

    fn walk(&mut self) -> Result<(), Finding> {
        let root = self.root.clone();
        self.heed(&root)?;
        let mut walk = WalkDir::new(&*root).follow_links(true).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.pass_over(error)?;
                    continue;
                }
            };
            let not_utf8 = || self.failed(&root, &Error::other("a name in it is not UTF-8"));
            let path = Utf8Path::from_path(entry.path()).ok_or_else(not_utf8)?;
            let is_folder = entry.file_type().is_dir();
            if self.gathered.leaves_behind(path, is_folder) {
                if is_folder {
                    walk.skip_current_dir();
                }
                continue;
            }
            if entry.path_is_symlink() {
                self.check_link(path)?;
            }
            if is_folder {
                self.heed(path)?;
            } else {
                let file = self.file(path, path.strip_prefix(&*root).unwrap_or(path))?;
                self.gathered.add(file).map_err(|finding| finding.at(&root))?;
            }
        }
        Ok(())
    }

    /// What stays behind need not be readable.
    fn pass_over(&self, error: walkdir::Error) -> Result<(), Finding> {
        let path = error.path().and_then(Utf8Path::from_path).unwrap_or(&self.root).to_owned();
        if path != *self.root && self.gathered.leaves_behind(&path, path.is_dir()) {
            return Ok(());
        }
        Err(self.failed(&path, &error.into_io_error().unwrap_or(Error::other("its links form a loop"))))
    }

    fn check_link(&self, link: &Utf8Path) -> Result<(), Finding> {
        let real = disk::canonical(link);
        // `.git` is not cloned, and can hold the user's credentials.
        let lies_in = |folder: &Utf8Path| {
            real.strip_prefix(folder).is_ok_and(|rest| !rest.iter().any(|part| part == ".git"))
        };
        if self.is_skill || lies_in(self.repository) || lies_in(&self.root) {
            return Ok(());
        }
        Err(self.stray_link(link, &real))
    }

    fn file(&self, path: &Utf8Path, name: &Utf8Path) -> Result<SourceFile, Finding> {
        let read = disk::open(path, disk::Links::Follow).and_then(|file| disk::read_open(file, MAX_SIZE));
        let (bytes, metadata) = read.map_err(|error| self.failed(path, &error))?;
        Ok(SourceFile {
            path: name.to_owned(),
            bytes,
            executable: disk::is_executable(&metadata),
            private: disk::is_private(&metadata),
            is_alone: false,
            root: Some(self.root.clone()),
        })
    }

    fn stray_link(&self, link: &Utf8Path, real: &Utf8Path) -> Finding {
        let message = format!("a link leads to {real}, out of the policy's files in {}", self.repository);
        Finding::error(Code::OutsideRepository, message)
            .at(link)
            .help("keep a copy beside the policy, or name the link's target in a `source` of its own")
    }

    fn failed(&self, path: &Utf8Path, error: &Error) -> Finding {
        Finding::io(if self.is_skill { "read the skill" } else { "read the source" }, path, error)
    }
}
