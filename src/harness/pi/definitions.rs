//! Every file that gentle-shell could take for an agent, read as it reads them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Pi, agents};
use crate::document::front_matter::Header;
use crate::document::tool_list::ToolList;
use crate::document::{Dialect, text};
use crate::engine::{File, Files};
use crate::rules::markdown;
use crate::system::finding::{Code, Finding};

/// One file that may define an agent.
pub struct Definition {
    pub file: Rc<File>,
    /// The name under which gentle-shell loads it, if it does.
    pub loads_as: Option<String>,
    pub is_governed: bool,
    pub tools: Vec<String>,
    /// Those of `tools` that have a comment stuck to them.
    pub misread: Vec<String>,
    /// Why gentle-shell sees no list where there is a `tools` key.
    pub unseen: Option<Finding>,
    pub line: Option<usize>,
}

/// Those of the chosen agents, by the name that the header gives and in the order in which a later one wins.
pub fn read(pi: &Pi, files: &Files, is_chosen: impl Fn(&str) -> bool) -> BTreeMap<String, Vec<Definition>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    let setup = pi.session_setup(files);
    let is_guest = matches!(pi.scope, super::Scope::Guest);
    for (base, in_scope) in [(pi.gentle.home.clone(), !is_guest), (pi.project.join(".pi"), is_guest)] {
        let paths = agents::paths(&base, &setup, files).into_iter().flatten().flatten();
        for file in paths.filter_map(|path| markdown::read_agent(files, &path).ok()) {
            let header = Header::parse(file.text());
            let name = header.as_ref().and_then(|header| header.scalar("name")).or(file.path.file_stem());
            if let Some(name) = name.filter(|name| is_chosen(name)) {
                all.entry(name.to_owned()).or_default().push(Definition::read(&file, name, header, in_scope));
            }
        }
    }
    all
}

/// Of the files that define an agent, the policy's own and the one that the runner uses.
pub fn choose<'a>(agent: &str, namesakes: &'a [Definition]) -> Option<(&'a Definition, &'a Definition)> {
    // A policy governs the user's files or a project's. The others only get in their way.
    let governed = namesakes.iter().rfind(|definition| definition.is_governed)?;
    let used = namesakes.iter().rfind(|definition| definition.loads_as.as_deref() == Some(agent));
    Some((governed, used.unwrap_or(governed)))
}

impl Definition {
    pub fn read(file: &Rc<File>, name: &str, header: Option<Header>, in_scope: bool) -> Self {
        let body = &file.text()[header.as_ref().map_or(0, |header| header.body)..];
        let loads_as = match file.text().starts_with(text::BOM) {
            true => file.path.file_stem(),
            false => Some(name).filter(|_| !body.trim().is_empty()),
        };
        // Of two `tools` keys, the last counts.
        let field = header.as_ref().and_then(|header| header.fields("tools").last());
        let alone =
            field.as_ref().map(|field| format!("---\n{}---\n", &file.text()[field.line.start..field.end]));
        let list =
            alone.as_deref().and_then(|alone| ToolList::parse(alone, "tools", Dialect::ByLine).ok()?);
        let line = field.map(|field| file.line_of(field.line.start));
        Self {
            file: file.clone(),
            loads_as: loads_as.map(str::to_owned),
            is_governed: in_scope && header.is_some(),
            tools: list.iter().flat_map(ToolList::names).map(str::to_owned).collect(),
            misread: list.iter().flat_map(ToolList::misread).map(str::to_owned).collect(),
            unseen: list.and_then(|list| list.editable().err()).map(|fault| {
                Finding::unmet(Code::ToolMisread, fault.cause).at(&file.path).line(line).help(fault.remedy)
            }),
            line,
        }
    }

    pub fn cause(&self, code: Code, message: String, help: impl Into<String>) -> Finding {
        Finding::unmet(code, message).at(&self.file.path).line(self.line).help(help)
    }

    /// The entries that reach Pi's `--tools` as they are written.
    pub fn passed(&self) -> Vec<String> {
        let has_header = !self.file.text().starts_with(text::BOM);
        self.tools.iter().filter(|tool| has_header && !self.misread.contains(tool)).cloned().collect()
    }
}
