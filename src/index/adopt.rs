//! `index adopt`: opts a repository in, with two files for the user to commit. They are the user's
//! from then on, so the ledger does not claim them.

use std::io::{self, Write};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::due::Due;
use super::site::{Search, Site};
use crate::apply::durable::{self, Like, Staged};
use crate::document::{Document, Format, Hint, Slot};
use crate::environment::Environment;
use crate::finding::{Finding, Level};
use crate::harness::{Access, File, Files};
use crate::policy::Upkeep;
use crate::policy::language::Create;
use crate::{codegraph, disk, git, process};

const SERVER: [&str; 2] = ["mcpServers", "codegraph"];
const ATTEMPTS: usize = 10;

pub struct Adoption {
    site: Site,
    /// To be finished before [`Self::complete`].
    pub due: Due,
}

impl Adoption {
    /// Finds what would stop the adoption, before anything is written.
    pub fn prepare(environment: &Environment) -> Result<Self, Finding> {
        let site =
            Search::new(&environment.project, Some(&environment.home)).for_adoption().ok_or_else(|| {
                Finding::error("index-refused", "a home folder, and any folder above one, is never indexed")
                    .at(&environment.project)
                    .help("change to the project, or name it with --project")
            })?;
        with_server(&site)?;
        let upkeep = Upkeep { create: Create::OptIn, sync: false, warm: false, prefetch: false };
        let due = Due::at(environment, &site, upkeep, None);
        match due.findings.first().filter(|_| due.steps.is_empty()) {
            Some(obstacle) => Err(obstacle.clone().level(Level::Error)),
            None => Ok(Self { site, due }),
        }
    }

    /// The files to commit.
    pub fn files(&self) -> [Utf8PathBuf; 2] {
        [
            self.site.root.join(codegraph::folder_name(None)).join(".gitignore"),
            self.site.root.join(".mcp.json"),
        ]
    }

    /// Returns warnings.
    pub fn complete(&self) -> Result<Vec<Finding>, Finding> {
        let [sentinel, servers] = self.files();
        create_sentinel(&sentinel).map_err(|error| Finding::io("write the file", &sentinel, &error))?;
        for _ in 0..ATTEMPTS {
            let (file, merged) = with_server(&self.site)?;
            let is_done = merged.map_or(Ok(true), |merged| replace(&file, &merged));
            if is_done.map_err(|error| Finding::io("write the file", &servers, &error))? {
                return Ok(self.files().iter().filter_map(|file| self.ignored(file)).collect());
            }
        }
        Err(Finding::error("contended", "another program keeps changing the file")
            .at(&servers)
            .help("run again"))
    }

    /// Many repositories ignore `.codegraph/` as a whole, and a clone would then not opt in.
    fn ignored(&self, file: &Utf8Path) -> Option<Finding> {
        let mut command = git::command();
        command.args(["-C", self.site.root.as_str(), "check-ignore", "--quiet", "--", file.as_str()]);
        process::run(&mut command, Duration::from_secs(10)).ok()?.succeeded().then(|| {
            Finding::warning("index-ignored", "git ignores this file, so clones would not get it")
                .at(file)
                .help("commit it with `git add --force`, or change the rule that ignores it")
        })
    }
}

/// `.mcp.json`, and what it should become. A server of that name is the project's choice, and stays.
fn with_server(site: &Site) -> Result<(File, Option<Document>), Finding> {
    let file = File::clone(&*Files::default().read(&site.root.join(".mcp.json"), Format::Json)?);
    if file.value(&SERVER)?.is_some() {
        return Ok((file, None));
    }
    if !file.real.starts_with(&site.root) || file.read_only {
        let finding =
            Finding::error("index-refused", "the file is read-only, or a link that leaves the project");
        return Err(finding.at(&file.path).help("make it a plain file that you can write to"));
    }
    let set = |document: &Document, path: &[&str], value| {
        document.set(&Slot::key(path), Some(&value), &Hint::default()).map_err(|fault| file.finding(fault))
    };
    let server =
        json!({ "type": "stdio", "command": "codegraph", "args": ["serve", "--mcp"], "alwaysLoad": true });
    let merged = match file.value(&SERVER[..1])? {
        Some(_) => set(&file.document, &SERVER, server)?,
        None => set(&file.document, &SERVER[..1], json!({ SERVER[1]: server }))?,
    };
    Ok((file, Some(merged)))
}

/// False if the file has changed since it was read.
fn replace(file: &File, merged: &Document) -> io::Result<bool> {
    let exists = file.document.exists();
    let like = if exists { Like::File(&file.real) } else { Like::New(Access::Plain) };
    let temporary = file.real.with_file_name(format!(".reconcile-{}.tmp", std::process::id()));
    let staged = Staged::write(temporary, &merged.bytes(), like)?;
    if disk::optional(std::fs::read(&file.real))?.as_deref() != exists.then(|| file.text().as_bytes()) {
        return Ok(false);
    }
    staged.rename(&file.real).map(|()| true)
}

/// CodeGraph writes it, except into a folder of another name.
fn create_sentinel(path: &Utf8Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok() || path.parent().is_some_and(Utf8Path::is_symlink) {
        return Ok(());
    }
    durable::create_folders_above(path)?;
    durable::create_new(path, Access::Plain)?.write_all(b"*\n!.gitignore\n")
}
