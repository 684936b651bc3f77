//! Where a policy's text and the files that it names come from.

use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};

use super::git::{GitPath, Repositories};
use super::toml_file::nearest;
use super::{builtin, fence, folder};
use crate::rules::SourceFile;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

const MAX_POLICY: u64 = 4 * MEGABYTE;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Builtin(String),
    /// An absolute path.
    File(Utf8PathBuf),
    Git(Box<GitPath>),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin:{name}"),
            Self::File(path) => write!(f, "{path}"),
            Self::Git(file) => write!(f, "{file}"),
        }
    }
}

impl Source {
    /// Reads the value of `--policy`.
    pub fn named(name: &str, environment: &Environment) -> Self {
        match name.strip_prefix("builtin:") {
            Some(name) => Self::Builtin(name.to_owned()),
            None => Self::File(environment.expand(name)),
        }
    }

    pub fn path(&self) -> Option<&Utf8Path> {
        match self {
            Self::Builtin(_) | Self::Git(_) => None,
            Self::File(path) => Some(path),
        }
    }

    /// The same policy under its one true name, so that a cycle through a link is seen.
    pub(super) fn identity(&self) -> Self {
        self.path().and_then(|path| disk::resolve(path).ok()).map_or_else(|| self.clone(), Self::File)
    }

    /// `NAME.ENDING` for `NAME.toml`, beside the target of a link. Only a file has such a neighbour.
    pub fn beside(&self, ending: &str) -> Option<Utf8PathBuf> {
        let policy = self.identity().path()?.to_owned();
        Some(match policy.extension() {
            Some("toml") => policy.with_extension(ending),
            _ => format!("{policy}.{ending}").into(),
        })
    }

    /// What this policy means by a name or a path. A linked policy looks beside its target, where
    /// a dotfiles repository keeps the rest.
    pub(super) fn relative(
        &self,
        name: &str,
        environment: &Environment,
        from: &dyn Repositories,
    ) -> Result<Self, Finding> {
        let source = match self.identity() {
            Self::Git(file) if !name.starts_with("builtin:") => Self::Git(file.beside(name, from)?.into()),
            Self::File(path) if !name.starts_with("builtin:") && !name.starts_with('~') => {
                Self::File(environment.expand(path.with_file_name("").join(name).as_str()))
            }
            Self::Builtin(_) if !name.starts_with("builtin:") => Self::Builtin(name.to_owned()),
            _ => Self::named(name, environment),
        };
        if let Some(path) = source.path() {
            fence::admit(path, environment)?;
        }
        Ok(source)
    }

    pub(super) fn read(&self, from: &dyn Repositories) -> Result<Vec<u8>, Finding> {
        if let Some(text) = from.unsaved(self) {
            return Ok(text.into());
        }
        match self {
            Self::Git(file) => match file.read(from)? {
                bytes if bytes.len() as u64 <= MAX_POLICY => Ok(bytes),
                _ => {
                    let message = format!("{file} is larger than the limit of {} MB", MAX_POLICY / MEGABYTE);
                    Err(Finding::error(Code::Limit, message).help("check the path"))
                }
            },
            Self::File(path) => {
                disk::read(path, MAX_POLICY).map_err(|error| Finding::io("read the policy", path, &error))
            }
            Self::Builtin(name) => {
                builtin::policy(name).map(|text| text.as_bytes().to_vec()).ok_or_else(|| {
                    let names: Vec<_> = builtin::names().collect();
                    Finding::error(Code::Policy, format!("there is no built-in policy named {name}"))
                        .help(nearest(name, &names))
                })
            }
        }
    }

    /// The files that this source names, for a rule in this section of the policy `by`.
    pub(super) fn files(
        &self,
        by: &Self,
        section: &str,
        from: &dyn Repositories,
    ) -> Result<Vec<SourceFile>, Finding> {
        match self {
            Self::Builtin(folder) => {
                let file = |(path, text): (&str, &str)| SourceFile {
                    path: path.into(),
                    bytes: text.into(),
                    ..SourceFile::default()
                };
                Ok(builtin::folder(folder).map(file).collect())
            }
            Self::Git(path) => path.files(from),
            Self::File(path) => folder::read(path, by.identity().path().unwrap_or(path), section == "skills"),
        }
    }
}
