//! The live files of one run, each read once.

use std::cell::RefCell;
use std::collections::HashMap;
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
}

impl Files {
    /// A file that does not exist reads as an empty document.
    pub fn read(&self, path: &Utf8Path, format: Format) -> Result<Rc<File>, Finding> {
        if let Some(known) = self.files.borrow().get(path.as_str()) {
            return known.clone();
        }
        let file = self.load(path, Found::at(path, format)).map(Rc::new);
        self.files.borrow_mut().insert(path.to_string(), file.clone());
        file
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
            entries.sort_unstable();
            Ok(entries)
        };
        self.resolve_folder(folder)
            .and_then(|_| list())
            .map_err(|error| Finding::io("list the folder", folder, &error))
    }

    /// The same files as they will be once documents have replaced those at their real paths.
    pub fn with(&self, planned: &HashMap<&str, &Rc<Document>>) -> Self {
        let mut files = self.files.borrow().clone();
        for file in files.values_mut().flatten() {
            if let Some(&document) = planned.get(file.real.as_str()) {
                *file = Rc::new(File { document: document.clone(), ..File::clone(file) });
            }
        }
        Self { files: files.into(), folders: self.folders.clone() }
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
