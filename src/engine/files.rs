//! The live files of one run, each read once.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use crate::document::{Document, Fault, FaultKind, Format};
use crate::system::disk::{self, Links, MEGABYTE};
use crate::system::finding::{Code, Finding};

/// A harness's state file has been seen at 238 MB. Nothing else comes near the smaller limit.
const MAX_JSON: u64 = 512 * MEGABYTE;
const MAX_OTHER: u64 = 16 * MEGABYTE;

#[derive(Clone, Debug)]
pub struct File {
    /// The path by which the harness knows it.
    pub path: Utf8PathBuf,
    /// The same without links: the file's identity, and what a write replaces.
    pub real: Utf8PathBuf,
    pub document: Rc<Document>,
    pub read_only: bool,
    /// Always true where files have no such mode.
    pub executable: bool,
    /// Whether `path` itself is a symbolic link.
    pub linked: bool,
    pub hard_linked: bool,
}

impl File {
    pub fn text(&self) -> &str {
        self.document.text()
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.document.line_of(offset)
    }

    /// A fault in this file, as the user is told of it.
    pub fn finding(&self, fault: Fault) -> Finding {
        let finding = match fault.kind {
            FaultKind::Malformed => Finding::error(Code::MalformedFile, fault.cause),
            FaultKind::Unsafe => Finding::unmet(Code::UnsafeEdit, fault.cause),
        };
        finding.at(&self.path).line(fault.at.map(|at| self.line_of(at))).help(fault.remedy)
    }

    pub fn value(&self, path: &[&str]) -> Result<Option<Value>, Finding> {
        self.document.value(path).map_err(|fault| self.finding(fault))
    }
}

/// What the system has at a path.
struct Found {
    /// Where it leads, if it is a link.
    target: Option<Utf8PathBuf>,
    document: Result<Document, Fault>,
    read_only: bool,
    executable: bool,
    hard_linked: bool,
}

impl Found {
    fn at(path: &Utf8Path, format: Format) -> io::Result<Self> {
        let (target, opened) = match disk::optional(disk::open(path, Links::Refuse)) {
            Ok(opened) => (None, opened),
            Err(_) => (Some(disk::resolve(path)?), Some(disk::open(path, Links::Follow)?)),
        };
        let limit = if format == Format::Json { MAX_JSON } else { MAX_OTHER };
        let (bytes, metadata) = opened.map(|file| disk::read_open(file, limit)).transpose()?.unzip();
        Ok(Self {
            target,
            document: bytes
                .map_or(Ok(Document::new(format, None)), |bytes| Document::from_bytes(format, bytes)),
            read_only: metadata.as_ref().is_some_and(|metadata| metadata.permissions().readonly()),
            executable: cfg!(not(unix)) || metadata.as_ref().is_some_and(disk::is_executable),
            hard_linked: metadata.as_ref().is_some_and(disk::has_other_names),
        })
    }
}

#[derive(Debug, Default)]
pub struct Files {
    files: RefCell<HashMap<String, Result<Rc<File>, Finding>>>,
    /// Resolved folders, so that each file in one costs no more than opening it.
    folders: RefCell<HashMap<String, Utf8PathBuf>>,
    /// By real path, what a survey has wanted whole. The rest of the survey reads this instead.
    foreseen: RefCell<HashMap<String, Rc<Document>>>,
    /// The files that are foreseen or planned, and that no folder holds yet.
    unborn: RefCell<BTreeSet<Utf8PathBuf>>,
}

impl Files {
    /// A file that does not exist reads as an empty document.
    pub fn read(&self, path: &Utf8Path, format: Format) -> Result<Rc<File>, Finding> {
        let file = self.read_live(path, format)?;
        match self.foreseen.borrow().get(file.real.as_str()) {
            Some(document) => Ok(Rc::new(File { document: document.clone(), ..File::clone(&file) })),
            None => Ok(file),
        }
    }

    /// Whatever is foreseen for it.
    pub fn read_live(&self, path: &Utf8Path, format: Format) -> Result<Rc<File>, Finding> {
        if let Some(known) = self.files.borrow().get(path.as_str()) {
            return known.clone();
        }
        let file = self.load(path, Found::at(path, format)).map(Rc::new);
        self.files.borrow_mut().insert(path.to_string(), file.clone());
        file
    }

    pub(super) fn foresee(&self, live: &File, document: Document) {
        if !live.document.exists() && document.exists() {
            self.unborn.borrow_mut().insert(live.path.clone());
        }
        self.foreseen.borrow_mut().insert(live.real.to_string(), Rc::new(document));
    }

    pub(super) fn forget_foresight(&self) {
        self.foreseen.take();
        self.unborn.take();
    }

    /// Whether the file exists, or is foreseen to. It is not read.
    pub fn will_exist(&self, path: &Utf8Path) -> bool {
        let is_known = self.files.borrow().contains_key(path.as_str());
        let known = is_known.then(|| self.read(path, Format::Whole).ok()).flatten();
        let foreseen = known.and_then(|file| Some(self.foreseen.borrow().get(file.real.as_str())?.exists()));
        foreseen.unwrap_or_else(|| path.exists())
    }

    /// The files below a folder that can be read here, though a walk of the disk does not find them.
    pub fn unborn_below(&self, folder: &Utf8Path) -> Vec<Utf8PathBuf> {
        let unborn = self.unborn.borrow();
        unborn.range(folder.to_owned()..).take_while(|path| path.starts_with(folder)).cloned().collect()
    }

    /// A value in a JSON file that is only consulted. One that cannot be read holds nothing, which
    /// is how the harnesses see it too.
    pub fn peek(&self, path: &Utf8Path, keys: &[&str]) -> Option<Value> {
        self.read(path, Format::Json).ok()?.value(keys).ok()?
    }

    /// The entries of a folder, sorted, each with whether it is a folder itself.
    pub fn list(&self, folder: &Utf8Path) -> Result<Vec<(String, bool)>, Finding> {
        let list = || -> io::Result<_> {
            let mut entries = Vec::new();
            for entry in disk::optional(std::fs::read_dir(folder))?.into_iter().flatten() {
                let entry = entry?;
                let kind = entry.file_type()?;
                let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
                // A name that is not UTF-8 turns into one that is not found, and is reported so.
                entries.push((entry.file_name().to_string_lossy().into_owned(), is_folder));
            }
            for path in self.unborn_below(folder) {
                let mut names = path.iter().skip(folder.iter().count());
                entries.extend(names.next().map(|name| (name.to_owned(), names.next().is_some())));
            }
            entries.sort_unstable();
            entries.dedup();
            Ok(entries)
        };
        self.resolve_folder(folder)
            .and_then(|_| list())
            .map_err(|error| Finding::io("list the folder", folder, &error))
    }

    /// The same files as they will be once documents have replaced those at their real paths.
    pub fn with(&self, planned: &HashMap<&str, &Rc<Document>>) -> Self {
        let mut files = self.files.borrow().clone();
        let (mut foreseen, mut unborn) = (self.foreseen.borrow().clone(), self.unborn.borrow().clone());
        foreseen.retain(|real, _| !planned.contains_key(real.as_str()));
        for file in files.values_mut().flatten() {
            if let Some(&document) = planned.get(file.real.as_str()) {
                if !file.document.exists() && document.exists() {
                    unborn.insert(file.path.clone());
                }
                *file = Rc::new(File { document: document.clone(), ..File::clone(file) });
            }
        }
        Self {
            files: files.into(),
            folders: self.folders.clone(),
            foreseen: foreseen.into(),
            unborn: unborn.into(),
        }
    }

    fn resolve_folder(&self, folder: &Utf8Path) -> io::Result<Utf8PathBuf> {
        if let Some(real) = self.folders.borrow().get(folder.as_str()) {
            return Ok(real.clone());
        }
        // Elsewhere, resolving also corrects the case of a name.
        let is_plain = || {
            let is_no_link =
                |error: io::Error| matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound);
            cfg!(target_os = "linux") && folder.is_absolute() && folder.read_link().is_err_and(is_no_link)
        };
        let real = match folder.parent().zip(folder.file_name()).filter(|_| is_plain()) {
            Some((parent, name)) => self.resolve_folder(parent)?.join(name),
            None => disk::resolve(folder)?,
        };
        self.folders.borrow_mut().insert(folder.to_string(), real.clone());
        Ok(real)
    }

    fn load(&self, path: &Utf8Path, found: io::Result<Found>) -> Result<File, Finding> {
        let unread = |error: io::Error| Finding::io("read the file", path, &error);
        let (folder, name) =
            path.parent().zip(path.file_name()).ok_or_else(|| unread(ErrorKind::InvalidInput.into()))?;
        let Found { target, document, read_only, executable, hard_linked } = found.map_err(unread)?;
        let linked = target.is_some();
        let real = match target {
            Some(target) => target,
            None => self.resolve_folder(folder).map_err(unread)?.join(name),
        };
        let document = document
            .map_err(|fault| Finding::error(Code::MalformedFile, fault.cause).at(path).help(fault.remedy))?;
        Ok(File {
            path: path.to_owned(),
            real,
            document: Rc::new(document),
            read_only,
            executable,
            linked,
            hard_linked,
        })
    }
}
