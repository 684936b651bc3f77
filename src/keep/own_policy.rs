//! The policy file that `keep` writes to, and edits of it that leave its comments alone.

use std::rc::Rc;

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::proposals::Setting;
use crate::document::{Document, Format, Slot, text};
use crate::engine::ledger::{Holdings, Memory, Record};
use crate::engine::plan::{Action, BackupPlace, Change, Edit, Reason};
use crate::engine::{File, Files};
use crate::policy::git::{Cached, Repositories, Repository};
use crate::policy::toml_file::inline;
use crate::policy::{Policy, Source, Why};
use crate::run::Run;
use crate::system::disk::{self, MEGABYTE};
use crate::system::durable::Access;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding, RuleId};

pub struct OwnPolicy {
    file: Rc<File>,
    /// With the overrides so far.
    pub text: String,
}

impl OwnPolicy {
    /// A policy that was only applied once may be a team's, so it is extended and not edited.
    pub fn find(run: &Run) -> Result<Self, Finding> {
        let (choice, usual) = (&run.choice, run.environment.user_policy());
        let is_own = |path: &&camino::Utf8Path| {
            choice.why != Why::Remembered || disk::canonical(path) == disk::canonical(&usual)
        };
        if let Some(path) = choice.source.path().filter(is_own) {
            let file = Files::default().read(path, Format::Whole)?;
            if file.read_only {
                let finding = Finding::error(Code::ReadOnly, "the policy needs an override but is read-only");
                return Err(finding.at(path).help("make it writable, or extend it in a policy of your own"));
            }
            return Ok(Self { text: file.text().to_owned(), file });
        }
        let file = Files::default().read(&usual, Format::Whole)?;
        let has_pins = run.policy.sources().any(|source| matches!(source, Source::Git(_)));
        if file.document.exists() || has_pins || choice.why == Why::Variable {
            let message = format!("the policy in force is {choice}, and {usual} cannot take its place");
            let help = "name the file that is to hold the override with --policy";
            return Err(Finding::unmet(Code::NotKept, message).help(help));
        }
        let base = choice.source.path().and_then(|path| path.strip_prefix(&run.environment.home).ok());
        let base = base.map_or_else(|| choice.source.to_string(), |inside| format!("~/{inside}"));
        Ok(Self { file, text: format!("version = 1\nextends = [{}]\n", inline(&base.into())) })
    }

    pub fn is_new(&self) -> bool {
        !self.file.document.exists()
    }

    pub fn is_saved(&self) -> bool {
        disk::read_text(&self.file.real, 16 * MEGABYTE).is_some_and(|text| text == self.text)
    }

    /// Makes later runs and hooks choose a new policy in place of the one that it extends.
    pub fn take_over(&self, run: &Run, memory: &mut Memory) {
        let extended = run.choice.source.to_string();
        if self.is_new() && memory.policy.as_ref().is_none_or(|policy| *policy == extended) {
            (memory.policy, memory.found) = (None, Some(self.file.path.to_string()));
        }
    }

    /// The text with these settings. None if TOML cannot say them there.
    pub fn with(&self, settings: &[Setting]) -> Option<String> {
        let (mark, body) = self.text.split_at(text::start(&self.text));
        let mut document: DocumentMut = body.parse().ok()?;
        for Setting { keys, value } in settings {
            set(document.as_table_mut(), keys, value)?;
        }
        Some(format!("{mark}{}", text::with_line_ends_of(body, &document.to_string())))
    }

    /// The policy as it would load with this text.
    pub fn load(&self, text: &str, environment: &Environment) -> Result<Policy, Finding> {
        let source = Source::File(self.file.path.clone());
        let unsaved = Unsaved { source: &source, text, cached: Cached::new(&source, environment) };
        Policy::load_from(&source, environment, &unsaved)
    }

    pub fn change(&self, rules: Vec<RuleId>) -> Change {
        let action = if self.is_new() { Action::Add } else { Action::Change };
        let edit =
            |rule| Edit { action, slot: Slot::File, rule, reason: Reason::Rule, is_glue: false, line: 1 };
        Change {
            file: self.file.clone(),
            document: Rc::new(Document::new(Format::Whole, Some(self.text.clone()))),
            harness: String::new(),
            edits: rules.into_iter().map(edit).collect(),
            // A file that exists keeps its mode. This keeps its lines, which may hold secrets, out of diffs.
            access: if self.is_new() { Access::Plain } else { Access::Private },
            backup: (!self.is_new()).then_some(BackupPlace::State),
            record: Record::of_write(&self.file, Holdings::default(), Holdings::default()),
        }
    }
}

/// A rule gets a table of its own, and dotted keys inside it.
fn set(mut table: &mut dyn TableLike, keys: &[String], value: &Value) -> Option<()> {
    let (last, above) = keys.split_last()?;
    for (depth, key) in above.iter().enumerate() {
        let mut new = Table::new();
        new.set_implicit(depth == 0);
        new.set_dotted(depth > 1);
        if !table.contains_key(key) {
            table.insert(key, Item::Table(new));
        }
        table = table.get_mut(key)?.as_table_like_mut()?;
    }
    let mut value: toml_edit::Value = inline(value).parse().ok()?;
    match table.get_mut(last) {
        Some(Item::Value(old)) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        _ => drop(table.insert(last, Item::Value(value))),
    }
    Some(())
}

struct Unsaved<'a> {
    source: &'a Source,
    text: &'a str,
    cached: Cached<'a>,
}

impl Repositories for Unsaved<'_> {
    fn commit(&self, repository: &Repository) -> Result<String, Finding> {
        self.cached.commit(repository)
    }

    fn object(&self, repository: &Repository, commit: &str, id: &str) -> Result<Vec<u8>, Finding> {
        self.cached.object(repository, commit, id)
    }

    fn unsaved(&self, source: &Source) -> Option<&str> {
        (source == self.source).then_some(self.text)
    }
}
