//! Reads one entry of a harness's folder, passing over what must not leave the machine.

use std::collections::BTreeMap;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::{DirEntry, WalkDir};

use crate::engine::script;
use crate::harness::inventory::left_out;
use crate::init::literal;
use crate::policy::folder::{Gathered, IGNORE_FILE, is_skipped};
use crate::rules::SourceFile;
use crate::system::disk::{self, Links, MEGABYTE};
use crate::system::finding::{Finding, Level};

const MAX_FILE: u64 = 16 * MEGABYTE;
/// A link may lead to a whole disk.
const MAX_FILES: usize = 10_000;
const MAX_BYTES: usize = 256 * MEGABYTE as usize;

const CREDENTIALS: &[&str] = &[
    ".credentials.json",
    ".env",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    "auth.json",
    "cookies.json",
    "credentials",
    "credentials.json",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "secrets.json",
    "token.json",
    "tokens.json",
];
const CREDENTIAL_ENDINGS: &[&str] = &["env", "key", "p12", "pem", "pfx"];
const RECORD_ENDINGS: &[&str] =
    &["db", "db-shm", "db-wal", "jsonl", "log", "pid", "sqlite", "sqlite3", "swp"];
const INSTALLED: &[&str] = &["node_modules", ".venv", "venv"];

const INCLUDE: &str = "to copy it all the same, name it with --include";

/// What is never copied, by whichever link it is reached.
pub struct Barred {
    /// By real path, with the reason.
    pub places: BTreeMap<Utf8PathBuf, &'static str>,
}

impl Barred {
    pub fn why(&self, path: &Utf8Path) -> Option<&'static str> {
        let real = disk::canonical(path);
        real.ancestors().find_map(|above| self.places.get(above)).copied()
    }
}

pub struct Walk<'a> {
    pub barred: &'a Barred,
    /// What the user vouches for.
    pub included: &'a [Utf8PathBuf],
    pub findings: &'a mut Vec<Finding>,
}

impl Walk<'_> {
    /// The files at or below `entry`, by their paths from `folder`.
    pub fn read(&mut self, folder: &Utf8Path, entry: &str) -> Vec<SourceFile> {
        let top = folder.join(entry);
        let (mut files, mut bytes, mut ignores) = (Vec::new(), 0, Gathered::default());
        let mut walk = WalkDir::new(&top).follow_links(true).sort_by_file_name().into_iter();
        while let Some(found) = walk.next() {
            let Some((found, path)) = self.named(found, &top) else { continue };
            let is_folder = found.file_type().is_dir();
            if !self.admits(&path, &ignores) {
                if is_folder {
                    walk.skip_current_dir();
                }
            } else if is_folder {
                if let Ok(patterns) = disk::read(&path.join(IGNORE_FILE), MEGABYTE) {
                    // One that cannot be used fails its rule when the policy is tried out.
                    ignores.heed(&path, &patterns).ok();
                }
            } else if let Some(file) = self.file(&path, folder) {
                bytes += file.bytes.len();
                files.push(file);
            }
            if files.len() > MAX_FILES || bytes > MAX_BYTES {
                self.lose(&top, "it holds more than 10000 files or 256 MB");
                return Vec::new();
            }
        }
        files
    }

    fn named(
        &mut self,
        found: Result<DirEntry, walkdir::Error>,
        top: &Utf8Path,
    ) -> Option<(DirEntry, Utf8PathBuf)> {
        let found = match found {
            Ok(found) => found,
            Err(error) => {
                let path = error.path().and_then(Utf8Path::from_path).unwrap_or(top).to_owned();
                let why = match error.io_error() {
                    Some(cause) if cause.kind() == io::ErrorKind::NotFound => {
                        "it is a link to nothing".to_owned()
                    }
                    Some(cause) => format!("it cannot be read: {}", cause.kind()),
                    None => "its links form a loop".to_owned(),
                };
                self.lose(&path, &why);
                return None;
            }
        };
        let Some(path) = Utf8Path::from_path(found.path()).map(Utf8Path::to_owned) else {
            self.lose(found.path().to_string_lossy().as_ref().into(), "its name is not UTF-8");
            return None;
        };
        Some((found, path))
    }

    fn admits(&mut self, path: &Utf8Path, ignores: &Gathered) -> bool {
        let name = path.file_name().unwrap_or_default();
        let finding = if let Some(why) = self.barred.why(path) {
            left_out("this", why)
        } else if INSTALLED.contains(&name) {
            left_out("this", "a package manager installs it")
                .help("install the dependencies on the new machine")
        } else if is_skipped(name.as_ref()) {
            return false;
        } else if ignores.leaves_behind(path, path.is_dir()) {
            left_out("this", "a .gitignore names it, so no rule would deliver it")
        } else if self.is_included(path) || path.is_dir() {
            return true;
        } else if let Some(why) = by_name(path).or_else(|| by_name(&disk::canonical(path))) {
            left_out("this file", why).help(INCLUDE)
        } else {
            return true;
        };
        self.findings.push(finding.at(path));
        false
    }

    /// To include a folder vouches for none of the files in it.
    fn is_included(&self, path: &Utf8Path) -> bool {
        self.included.iter().any(|included| included == path)
    }

    fn file(&mut self, path: &Utf8Path, folder: &Utf8Path) -> Option<SourceFile> {
        let (bytes, metadata) =
            match disk::open(path, Links::Follow).and_then(|file| disk::read_open(file, MAX_FILE)) {
                Ok(read) => read,
                Err(error) => {
                    self.lose(path, &format!("it cannot be read: {error}"));
                    return None;
                }
            };
        if std::str::from_utf8(&bytes).is_ok_and(script::is_ours) {
            self.findings.push(left_out("this", "reconcile writes it itself").at(path));
            return None;
        }
        if !self.is_included(path)
            && let Some(line) = literal::in_file(path, &bytes)
        {
            let finding = left_out("this file", "it may hold a secret").level(Level::Warning);
            let help = "move the value into a variable or, if it is no secret, name the file with --include";
            self.findings.push(finding.at(path).line(Some(line)).help(help));
            return None;
        }
        let (executable, private) = (disk::is_executable(&metadata), disk::is_private(&metadata));
        Some(SourceFile {
            path: path.strip_prefix(folder).ok()?.to_owned(),
            bytes,
            executable,
            private,
            ..SourceFile::default()
        })
    }

    fn lose(&mut self, path: &Utf8Path, why: &str) {
        self.findings.push(left_out("this", why).level(Level::Warning).at(path));
    }
}

fn by_name(path: &Utf8Path) -> Option<&'static str> {
    let (name, ending) = (path.file_name()?, path.extension().unwrap_or_default());
    let is_variant = name.starts_with(".env.") && !matches!(ending, "example" | "sample" | "template");
    if CREDENTIALS.contains(&name) || CREDENTIAL_ENDINGS.contains(&ending) || is_variant {
        return Some("files of this name hold credentials");
    }
    // A skill may bring examples or test cases in this form.
    let is_skill_data = ending == "jsonl" && path.ancestors().any(|above| above.join("SKILL.md").is_file());
    (RECORD_ENDINGS.contains(&ending) && !is_skill_data)
        .then_some("files of this name hold a program's records")
}
