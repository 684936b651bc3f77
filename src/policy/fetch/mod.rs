//! Gets from git what a policy extends and the cache lacks, and writes the cache and the lock file.

mod git;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};

use super::git::pins::Pins;
use super::git::{Cached, MAX_OBJECT, Repositories, Repository, objects_folder};
use super::{Choice, Policy};
use crate::engine::apply::state;
use crate::system::disk;
use crate::system::durable::{self, Access, Like};
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, Level};
use git::Download;
pub use git::News;

/// Which commit a revision stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commits {
    Pinned,
    Newest,
}

/// What loading a policy took from git. It is in memory until it is kept, so a run needs no cache.
#[derive(Default)]
pub struct Fetched {
    /// For [`Commits::Newest`], what the lock file should say.
    pub pins: Pins,
    /// For each pin that moves, under the same key.
    pub news: BTreeMap<(String, String), News>,
    objects: BTreeMap<String, Vec<u8>>,
}

pub fn load(
    choice: &Choice,
    environment: &Environment,
    commits: Commits,
) -> Result<(Policy, Fetched), Finding> {
    let cached = Cached::new(&choice.source, environment);
    if environment.offline {
        return Ok((choice.load(environment, &cached)?, Fetched::default()));
    }
    let fetcher =
        Fetcher { environment, cached, commits, downloads: RefCell::default(), fetched: RefCell::default() };
    Ok((choice.load(environment, &fetcher)?, fetcher.fetched.take()))
}

struct Fetcher<'a> {
    environment: &'a Environment,
    cached: Cached<'a>,
    commits: Commits,
    /// By commit.
    downloads: RefCell<BTreeMap<String, Download>>,
    fetched: RefCell<Fetched>,
}

impl Fetcher<'_> {
    fn download_pinned(&self, repository: &Repository, commit: &str) -> Result<Download, Finding> {
        match Download::new(repository, commit, self.environment) {
            Err(finding) if finding.code == Code::GitRevision => Err(finding.help(format!(
                "the repository's history may have been rewritten; {} pins a commit that it has",
                self.cached.update_command()
            ))),
            download => download,
        }
    }
}

impl Repositories for Fetcher<'_> {
    fn commit(&self, repository: &Repository) -> Result<String, Finding> {
        if self.commits == Commits::Pinned {
            return self.cached.commit(repository);
        }
        let Fetched { pins, news, .. } = &mut *self.fetched.borrow_mut();
        if let Some(commit) = pins.get(repository) {
            return Ok(commit.to_owned());
        }
        let download = Download::new(repository, &repository.rev, self.environment)?;
        let commit = download.commit.clone();
        pins.set(repository, &commit);
        if let Some(old) = self.cached.commit(repository).ok().filter(|old| *old != commit) {
            let key = (repository.name.clone(), repository.rev.clone());
            news.extend(download.news_since(repository, &old).map(|found| (key, found)));
        }
        self.downloads.borrow_mut().insert(commit.clone(), download);
        Ok(commit)
    }

    fn object(&self, repository: &Repository, commit: &str, id: &str) -> Result<Vec<u8>, Finding> {
        let objects = &mut self.fetched.borrow_mut().objects;
        if let Some(object) = objects.get(id) {
            return Ok(object.clone());
        }
        let mut downloads = self.downloads.borrow_mut();
        let download = match downloads.entry(commit.to_owned()) {
            Entry::Occupied(download) => download.into_mut(),
            Entry::Vacant(place) => match self.cached.find(repository, id)? {
                Some(object) => return Ok(object),
                None => place.insert(self.download_pinned(repository, commit)?),
            },
        };
        let object = download.object(repository, id)?;
        objects.insert(id.to_owned(), object.clone());
        Ok(object)
    }
}

impl Fetched {
    /// Fills the cache. Each file appears whole and has only one right content, so runs need no lock.
    /// Failing is a warning: only the hooks depend on the cache.
    pub fn keep(&self, environment: &Environment) -> Option<Finding> {
        let folder = objects_folder(environment);
        let is_there =
            |path: &Utf8Path, object: &[u8]| disk::read(path, 2 * MAX_OBJECT).is_ok_and(|old| old == object);
        let objects = self.objects.iter().map(|(id, object)| (folder.join(id), object));
        let missing: Vec<_> = objects.filter(|(path, object)| !is_there(path, object)).collect();
        if missing.is_empty() {
            return None;
        }
        let write = |(path, object): &(Utf8PathBuf, &Vec<u8>)| {
            if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                fs::remove_dir_all(path)?;
            }
            durable::replace(path, object, Like::New(Access::Private))
        };
        let write_all =
            |()| disk::in_parallel(&missing, durable::WRITERS, write).into_iter().collect::<io::Result<()>>();
        let error = state::create_inside(&environment.cache(), &folder).and_then(write_all).err()?;
        let cause = Finding::io("keep the fetched policy, which the session hooks need", &folder, &error);
        let finding = Finding::new(Level::Warning, Code::CacheUnwritable, &cause.message).at(&folder);
        Some(finding.help("make that folder writable, or move the cache with XDG_CACHE_HOME"))
    }
}

/// Without pins there is no lock file.
pub fn write_pins(path: &Utf8Path, pins: &Pins) -> Result<(), Finding> {
    let write = |real: Utf8PathBuf| {
        let like = if real.exists() { Like::File(&real) } else { Like::New(Access::Plain) };
        durable::replace(&real, pins.text().as_bytes(), like)
            .map(|()| durable::sync_folders([real.as_path()].into_iter()))
    };
    let written = match pins.0.is_empty() {
        true => disk::optional(fs::remove_file(path)).map(drop),
        false => disk::resolve(path).and_then(write),
    };
    written.map_err(|error| Finding::io("write the lock file", path, &error))
}
