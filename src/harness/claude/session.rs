//! The settings that a session in the project gets, from every scope.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::paths::Surroundings;
use super::{settings, tool_names};
use crate::document::Format;
use crate::engine::{File, Files};
use crate::harness::strings;
use crate::system::finding::{Code, Finding};

pub const MANAGED_PERMISSIONS_ONLY: &str = "allowManagedPermissionRulesOnly";
pub const PLUGINS_ONLY: &str = "strictPluginOnlyCustomization";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Managed,
    /// The checkout's files, which a clone can bring along.
    Project,
    User,
}

#[derive(Clone)]
pub struct Session<'a> {
    pub around: &'a Surroundings,
    pub files: &'a Files,
    /// The project's name in .claude.json.
    pub key: String,
    /// The files that count, the one that wins first.
    layers: Vec<(Scope, Rc<File>)>,
    /// The files that Claude Code ignores, each with the reason.
    void: Vec<(Scope, Rc<File>, Finding)>,
    /// The permission lists read so far, each rule with its file. Every server asks about them.
    permissions: RefCell<HashMap<&'static str, Vec<(String, Utf8PathBuf)>>>,
}

impl<'a> Session<'a> {
    pub fn new(around: &'a Surroundings, files: &'a Files) -> Self {
        let mut paths = Vec::new();
        if let Some(managed) = &around.managed {
            let folder = managed.join("managed-settings.d");
            let parts = files.list(&folder).unwrap_or_default().into_iter().rev();
            let parts = parts.filter(|(name, _)| name.ends_with(".json") && !name.starts_with('.'));
            paths.extend(parts.map(|(name, _)| (Scope::Managed, folder.join(name))));
            paths.push((Scope::Managed, managed.join("managed-settings.json")));
        }
        paths.extend([
            (Scope::Project, around.root().join(".claude/settings.local.json")),
            (Scope::Project, around.project.join(".claude/settings.local.json")),
            (Scope::Project, around.project.join(".claude/settings.json")),
            (Scope::User, around.user.settings.clone()),
        ]);
        let (key, permissions) = (around.key(), RefCell::default());
        let mut session = Self { around, files, key, layers: Vec::new(), void: Vec::new(), permissions };
        for (scope, path) in paths {
            let Some(file) = files.read(&path, Format::Json).ok().filter(|file| file.document.exists())
            else {
                continue;
            };
            // A mistake in the administrator's file does not lift its restrictions.
            match settings::loads(&file) {
                Err(finding) if scope != Scope::Managed => session.void.push((scope, file, finding)),
                _ => session.layers.push((scope, file)),
            }
        }
        session
    }

    /// For each ignored file: why it is ignored, and the session that there would be with it.
    pub fn if_mended(&self) -> impl Iterator<Item = (&Finding, Self)> {
        self.void.iter().map(|(scope, file, finding)| {
            let mut mended = Self { permissions: RefCell::default(), ..self.clone() };
            mended.layers.push((*scope, file.clone()));
            (finding, mended)
        })
    }

    /// A key's value in each file that sets it.
    pub fn values(&self, key: &[&str]) -> Vec<(Scope, &Utf8Path, Value)> {
        let layers = self.layers.iter();
        layers.filter_map(|(scope, file)| Some((*scope, &*file.path, file.value(key).ok()??))).collect()
    }

    /// A key of the project's entry in .claude.json.
    pub fn local(&self, key: &[&str]) -> Option<Value> {
        self.files.peek(&self.around.user.servers, &[&["projects", &self.key], key].concat())
    }

    /// The administrator's file that turns a key on. In any other file such a key means nothing.
    pub fn managed_switch(&self, key: &str) -> Option<&Utf8Path> {
        let (scope, path, value) = self.values(&[key]).into_iter().next()?;
        (scope == Scope::Managed && value == true).then_some(path)
    }

    /// The administrator's file that lets only plugins, and the administrator, supply a part such as `mcp`.
    /// With no part: whether any is so restricted.
    pub fn plugins_only(&self, part: Option<&str>) -> Option<&Utf8Path> {
        let (scope, path, value) = self.values(&[PLUGINS_ONLY]).into_iter().next()?;
        let is_named = strings(&value).any(|named| part.is_none_or(|part| named == part));
        (scope == Scope::Managed && (value == true || is_named)).then_some(path)
    }

    /// The first rule of a permission list that fits, and its file.
    pub fn permission(
        &self,
        list: &'static str,
        fits: impl Fn(&str) -> bool,
    ) -> Option<(String, Utf8PathBuf)> {
        let mut known = self.permissions.borrow_mut();
        let rules = known.entry(list).or_insert_with(|| self.read_permissions(list));
        rules.iter().find(|(rule, _)| fits(rule)).cloned()
    }

    /// The lists of all scopes add up, unless the administrator allows only their own.
    fn read_permissions(&self, list: &str) -> Vec<(String, Utf8PathBuf)> {
        let is_managed_only = self.managed_switch(MANAGED_PERMISSIONS_ONLY).is_some();
        let mut found = Vec::new();
        for (scope, path, rules) in self.values(&["permissions", list]) {
            if scope == Scope::Managed || !is_managed_only {
                let rules = rules.as_array().into_iter().flatten().filter_map(Value::as_str);
                found.extend(rules.map(|rule| (rule.to_owned(), path.to_owned())));
            }
        }
        found
    }

    /// A deny rule keeps a tool out of the model's requests.
    pub fn permits(&self, tool: &str) -> Result<(), Finding> {
        self.permission("deny", |rule| tool_names::rule_covers(rule, tool)).map_or(Ok(()), |(rule, path)| {
            let message = format!("the deny rule {rule} hides {tool} from every agent");
            Err(Finding::warning(Code::ToolDenied, message)
                .at(&path)
                .help(format!("take {rule} out of `permissions.deny`")))
        })
    }

    /// The deny rule that keeps an agent from starting, and its file.
    pub fn bars(&self, agent: &str) -> Option<(String, Utf8PathBuf)> {
        self.permission("deny", |rule| {
            let argument = rule.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')'));
            let names_it = argument.is_some_and(|argument| argument == agent || argument == "*");
            tool_names::rule_covers(rule, "Agent") || (tool_names::base(rule) == "Agent" && names_it)
        })
    }

    /// A variable as Claude Code would see it if it were started from here.
    pub fn variable(&self, name: &str, heeds_project: bool) -> Option<String> {
        let mut values = self.values(&["env", name]).into_iter();
        let set = values.find(|(scope, ..)| heeds_project || *scope != Scope::Project);
        set.map(|(_, _, value)| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            .or_else(|| std::env::var(name).ok())
    }

    /// Whether a variable that is a switch is on.
    pub fn is_on(&self, name: &str) -> bool {
        let value = self.variable(name, true).unwrap_or_default();
        matches!(value.trim().to_lowercase().as_str(), "1" | "true" | "yes" | "on")
    }

    /// Whether MCP tools wait behind `ToolSearch`. With "auto" only a very large set of them does.
    pub fn searches_tools(&self) -> bool {
        let off = |value: String| {
            value.starts_with("auto") || matches!(value.to_lowercase().as_str(), "false" | "0" | "no" | "off")
        };
        !self.variable("ENABLE_TOOL_SEARCH", true).is_some_and(off)
            && !self.is_on("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS")
            && self.permits("ToolSearch").is_ok()
    }
}
