//! Which files travel with a git checkout, judged without starting git.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::portable;
use crate::system::disk::{self, MEGABYTE};
use crate::system::git;

pub struct Checkout {
    /// Without links.
    pub top: Utf8PathBuf,
    folders: RefCell<HashMap<Utf8PathBuf, Folder>>,
    /// The rules of this clone and of the user, which any `.gitignore` outranks.
    private_rules: OnceCell<Gitignore>,
    index: OnceCell<Vec<u8>>,
}

struct Folder {
    rules: Gitignore,
    is_top: bool,
}

impl Checkout {
    /// The one that holds a file, given the file's real path.
    pub fn of(real: &Utf8Path) -> Option<Self> {
        let top = git::top(real.parent()?)?.to_owned();
        Some(Self {
            top,
            folders: RefCell::default(),
            private_rules: OnceCell::new(),
            index: OnceCell::new(),
        })
    }

    /// False for a file elsewhere, in `.git`, in another repository below this one, or ignored.
    pub fn holds(&self, real: &Utf8Path) -> bool {
        let Ok(inside) = real.strip_prefix(&self.top) else { return false };
        if inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) {
            return false;
        }
        let mut folders = self.folders.borrow_mut();
        let above: Vec<_> = real.ancestors().skip(1).take(inside.iter().count()).collect();
        for &folder in &above {
            folders.entry(folder.to_owned()).or_insert_with(|| Folder {
                rules: rules(folder, &[folder.join(".gitignore").as_std_path()]),
                is_top: git::is_top(folder),
            });
        }
        if above.iter().any(|&folder| folder != self.top && folders[folder].is_top) {
            return false;
        }
        // Nothing inside an ignored folder can be taken back in, so each level has its own verdict.
        let is_ignored = |(level, path): (usize, &Utf8Path)| {
            let nearest_first = above[level..].iter().map(|&folder| &folders[folder].rules);
            let mut verdicts =
                nearest_first.chain([self.private_rules()]).map(|it| it.matched(path, level > 0));
            verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
        };
        !real.ancestors().take(above.len()).enumerate().any(is_ignored) || self.is_tracked(inside)
    }

    fn git_folder(&self) -> Utf8PathBuf {
        self.top.join(git::linked_folder(&self.top).unwrap_or_else(|| ".git".to_owned()))
    }

    fn private_rules(&self) -> &Gitignore {
        self.private_rules.get_or_init(|| {
            let folder = self.git_folder();
            let common = disk::read_text(&folder.join("commondir"), MEGABYTE).unwrap_or_default();
            let exclude = folder.join(common.trim()).join("info/exclude");
            let users = gitconfig_excludes_path().unwrap_or_default();
            rules(&self.top, &[&users, exclude.as_std_path()])
        })
    }

    /// Git ignores no file that it tracks, and dotfiles are often added by force under a rule of `*`.
    /// In the index a path stands between the low byte of its length and a zero. Version 4 abbreviates
    /// paths, so there such a file counts as ignored.
    fn is_tracked(&self, inside: &Utf8Path) -> bool {
        let read = || disk::read(&self.git_folder().join("index"), 512 * MEGABYTE).unwrap_or_default();
        let path = portable(inside);
        let entry = [&[path.len() as u8], path.as_bytes(), &[0]].concat();
        memchr::memmem::find(self.index.get_or_init(read), &entry).is_some()
    }
}

/// As in git, a file that cannot be read has no rules, and a malformed rule matches nothing.
fn rules(folder: &Utf8Path, files: &[&Path]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for file in files.iter().filter(|file| file.is_file()) {
        builder.add(file);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
