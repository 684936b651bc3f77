//! The settings by which Claude Code ignores hooks and permission rules that are rightly in place.

use camino::Utf8Path;
use serde_json::Value;

use super::session::{MANAGED_PERMISSIONS_ONLY, Scope, Session};
use crate::rules::mcp::Exposure;
use crate::rules::{Kind, Rules};
use crate::system::finding::{Code, Finding, Level, RuleId};

const DISABLE_HOOKS: &str = "disableAllHooks";

/// A setting that turns something off.
pub struct Switch<'a> {
    key: &'static str,
    scope: Scope,
    path: &'a Utf8Path,
}

/// What keeps the hooks of the user and the project from running.
pub fn hooks_switch<'a>(session: &'a Session) -> Option<Switch<'a>> {
    let managed = |key| Some(Switch { key, scope: Scope::Managed, path: session.managed_switch(key)? });
    let key = "strictPluginOnlyCustomization";
    if let Some((Scope::Managed, path, Value::Array(parts))) = session.values(&[key]).into_iter().next()
        && parts.contains(&"hooks".into())
    {
        return Some(Switch { key, scope: Scope::Managed, path });
    }
    if let Some(switch) = managed("allowManagedHooksOnly").or_else(|| managed(key)) {
        return Some(switch);
    }
    let (scope, path, off) = session.values(&[DISABLE_HOOKS]).into_iter().next()?;
    (off == true).then_some(Switch { key: DISABLE_HOOKS, scope, path })
}

pub fn hooks(session: &Session, rules: &Rules) -> Vec<Finding> {
    let Some(Switch { key, scope, path }) = hooks_switch(session) else {
        return Vec::new();
    };
    let help = match scope {
        Scope::Managed => "ask your administrator, or leave Claude Code out of the rule",
        Scope::Project => "remove it, or run `reconcile --apply` yourself in this project",
        Scope::User => "remove it, or leave Claude Code out of the rule",
    };
    let added = rules.hooks.iter().filter(|rule| !rule.only_removes()).map(|rule| &rule.id);
    let ids = rules.session.iter().map(|rule| &rule.id).chain(added).chain(settings_rules(rules, &["hooks"]));
    let finding = |id: &RuleId| {
        let message = format!("`{key}` keeps the hooks of {id} from running");
        Finding::warning(Code::HooksOff, message).at(path).rule(id).help(help)
    };
    ids.map(finding).collect()
}

/// A void allow rule costs only a question, so it is a note.
pub fn permissions(session: &Session, rules: &Rules) -> Vec<Finding> {
    let Some(path) = session.managed_switch(MANAGED_PERMISSIONS_ONLY) else {
        return Vec::new();
    };
    let mut void = Vec::new();
    for rule in &rules.mcp {
        if rule.asks(Exposure::Hidden) {
            void.push((&rule.id, "deny", Level::Warning));
        } else if rule.allow {
            void.push((&rule.id, "allow", Level::Note));
        }
    }
    for (list, level) in [("deny", Level::Warning), ("ask", Level::Warning), ("allow", Level::Note)] {
        void.extend(settings_rules(rules, &["permissions", list]).into_iter().map(|id| (id, list, level)));
    }
    let finding = |(id, list, level): (&RuleId, &str, Level)| {
        let message =
            format!("`{MANAGED_PERMISSIONS_ONLY}` makes Claude Code ignore the {list} rules of {id}");
        let help = "ask your administrator to add them to the managed settings";
        Finding::new(level, Code::PermissionsOff, message).at(path).rule(id).help(help)
    };
    void.into_iter().map(finding).collect()
}

/// The `settings` rules that put something at or below a key.
fn settings_rules<'a>(rules: &'a Rules, key: &[&str]) -> Vec<&'a RuleId> {
    let mut ids = Vec::new();
    for rule in &rules.settings {
        if key.iter().try_fold(&rule.given(), |value, part| value.get(part)).is_some() {
            ids.push(&rule.id);
        }
    }
    ids
}
