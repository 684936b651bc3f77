//! A policy, with its files beside it, that rebuilds the user's set-up on an empty machine.

mod carried;
mod copies;
pub mod destination;
mod draft;
mod folder;
mod hooks;
mod picks;
mod servers;
mod settings;
mod trial;
mod walk;

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use crate::engine::Files;
use crate::engine::ledger::Ledger;
use crate::harness::{Harness, HarnessName};
use crate::init::SCHEMA;
use crate::policy::{Choice, Policy};
use crate::rules::SourceFile;
use crate::system::environment::Environment;
use crate::system::finding::{self, Code, Finding, RuleId};
use draft::Draft;
use folder::Folder;

pub const POLICY: &str = "policy.toml";

pub struct Scene<'a> {
    pub environment: &'a Environment,
    pub ledger: &'a Ledger,
    /// All that a run of the policy would govern, even if only some are exported.
    pub harnesses: &'a [Box<dyn Harness>],
    pub exported: &'a [HarnessName],
    /// Files and folders that the user wants, whatever they look like.
    pub included: &'a [Utf8PathBuf],
}

pub struct Export {
    pub policy: String,
    /// By their paths from the export's folder. The policy comes last, so that an interrupted export has none.
    pub files: Vec<SourceFile>,
    pub rules: Vec<RuleId>,
    /// The environment variables that another machine needs.
    pub variables: BTreeSet<String>,
    pub findings: Vec<Finding>,
}

impl Scene<'_> {
    /// Writes nothing but a temporary folder.
    pub fn export(&self, schema: String) -> Result<Export, Finding> {
        let files = Files::default();
        let inventories =
            self.harnesses.iter().filter_map(|harness| Some((harness.name(), harness.inventory(&files)?)));
        let inventories: Vec<_> = inventories.collect();
        let barred = folder::barred(self.environment, &inventories);
        let mut folders = Vec::new();
        for (harness, inventory) in inventories.iter().filter(|(harness, _)| self.exported.contains(harness))
        {
            folders.push(Folder::open(self, *harness, inventory, &files)?);
        }
        folder::require_includable(self.included, &folders, &barred)?;

        let (mut draft, in_force) = (Draft::default(), self.in_force());
        draft.found = self.harnesses.iter().map(|harness| harness.name()).collect();
        let mut bundles = Vec::new();
        for folder in &folders {
            bundles.extend(copies::bundles(
                folder.harness,
                folder.inventory,
                folder.read(&barred, &mut draft.findings),
            ));
        }
        copies::add(&mut draft, bundles, &in_force);
        for folder in &folders {
            if let Some(file) = &folder.inventory.settings {
                settings::add(&mut draft, folder.harness, file, folder.settings.clone());
                hooks::add_from_own_file(&mut draft, folder.harness, file, &folder.hooks);
            }
        }
        let live: Vec<_> = folders.iter().map(|folder| (folder.harness, &folder.inventory.live)).collect();
        servers::add(&mut draft, &live);
        trial::settle(self, &mut draft, &in_force)?;
        Ok(finished(draft, schema))
    }

    /// The policy that made the edits in the ledger. Empty if there are none, or if it does not load.
    fn in_force(&self) -> Policy {
        if self.ledger.claims().next().is_none() {
            return Policy::default();
        }
        let choice = Choice::new(self.environment, None, self.ledger.memory.policy.as_deref());
        Policy::load(&choice.source, self.environment).unwrap_or_default()
    }
}

fn finished(draft: Draft, schema: String) -> Export {
    let plain = |path: &str, text: String| SourceFile {
        path: path.into(),
        bytes: text.into_bytes(),
        ..SourceFile::default()
    };
    let policy = draft.text();
    let mut files: Vec<_> = draft.files().cloned().collect();
    files.extend([plain(SCHEMA, schema), plain(POLICY, policy.clone())]);
    let variables = &draft.variables() | &draft.withheld;
    let mut findings = draft.findings;
    if draft.rules.is_empty() {
        let finding =
            Finding::warning(Code::NoRules, "the policy has no rules, because nothing is set up here");
        findings
            .push(finding.help(format!("name other folders with --home, {}", crate::run::folder_options())));
    }
    finding::sort(&mut findings);
    Export {
        policy,
        files,
        rules: draft.rules.into_iter().map(|rule| rule.id).collect(),
        variables,
        findings,
    }
}
