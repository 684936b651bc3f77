//! What decides where Claude Code sends its requests, and whether a command line can overrule it.

use std::collections::BTreeSet;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::NAME;
use super::paths::MANAGED;
use super::session::Session;
use crate::document::text;
use crate::harness::driver::{self, LOOPBACK, NO_PROXY};
use crate::harness::members;
use crate::system::disk::{self, MEGABYTE};
use crate::system::environment::value_of;
use crate::system::finding::Finding;
use crate::system::process;

const ADDRESSES: [&str; 4] = [
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_API_BASE_URL",
    "CLAUDE_CODE_RUNNER_MODEL_SOCKET",
];
/// Every provider has a switch with this prefix, so one that is new counts too.
const SWITCH: &str = "CLAUDE_CODE_USE_";
const PROVIDERS: [&str; 7] =
    ["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "GATEWAY", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"];
const OTHER_SWITCHES: [&str; 3] = ["POWERSHELL_TOOL", "NATIVE_FILE_SEARCH", "COWORK_PLUGINS"];
const MOVED_SETTINGS: &str = "CLAUDE_CODE_MANAGED_SETTINGS_PATH";
const PREFERENCES: &str = "/Library/Managed Preferences";
const PROPERTY_LIST: &str = "com.anthropic.claudecode.plist";
const WINDOWS_FROM_WSL: &str = "/mnt/c/Program Files/ClaudeCode";
const REGISTRY_KEYS: [&str; 2] = [r"HKLM\SOFTWARE\Policies\ClaudeCode", r"HKCU\SOFTWARE\Policies\ClaudeCode"];
const REGISTRY_LIMIT: Duration = Duration::from_secs(10);

fn routes_requests(variable: &str) -> bool {
    // Windows does not tell the cases apart.
    let variable = variable.to_uppercase();
    match variable.strip_prefix(SWITCH) {
        Some(switch) => !OTHER_SWITCHES.contains(&switch),
        None => ADDRESSES.contains(&variable.as_str()),
    }
}

/// Each variable that could send requests elsewhere: the known ones, and their like wherever they are set.
pub fn routing_variables(session: &Session) -> BTreeSet<String> {
    let mut names: BTreeSet<_> =
        std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    let tables = session.values(&["env"]).into_iter().map(|(.., table)| table);
    for table in tables.chain(session.files.peek(&session.around.user.servers, &["env"])) {
        names.extend(members(&table).map(|(name, _)| name.clone()));
    }
    names.extend(ADDRESSES.map(str::to_owned));
    names.extend(PROVIDERS.map(|provider| format!("{SWITCH}{provider}")));
    names.retain(|name| routes_requests(name));
    names
}

/// Fails unless it is certain that Claude Code will take the address that it is given.
pub fn require_movable(session: &Session) -> Result<(), Finding> {
    let refuse = |cause: &str| {
        driver::refusal(NAME.title(), &format!("its requests might reach a real provider: {cause}"))
    };
    if value_of(MOVED_SETTINGS).is_some() {
        return Err(refuse(&format!("{MOVED_SETTINGS} moves the managed settings")));
    }
    if let Some(place) = unreadable_management() {
        return Err(refuse(&format!("reconcile cannot read the managed settings in {place}")));
    }
    for path in managed_files(session) {
        let cause = match disk::optional(disk::read(&path, 16 * MEGABYTE)) {
            Ok(None) => None,
            Ok(Some(bytes)) => pinned_by(&String::from_utf8_lossy(&bytes)),
            Err(_) => Some("the managed settings cannot be read".to_owned()),
        };
        if let Some(cause) = cause {
            return Err(refuse(&cause).at(&path));
        }
    }
    if let Some((_, path, _)) = session.values(&["forceLoginGatewayUrl"]).first() {
        return Err(refuse("the settings name a gateway to sign in to").at(path));
    }
    Ok(())
}

/// This machine's, even with `--home`: Claude Code reads them all the same.
fn managed_files(session: &Session) -> Vec<Utf8PathBuf> {
    let mut paths = vec![session.around.user.folder.join("remote-settings.json")];
    for folder in [MANAGED, WINDOWS_FROM_WSL].map(Utf8Path::new) {
        paths.push(folder.join("managed-settings.json"));
        let parts = folder.join("managed-settings.d");
        let names = session.files.list(&parts).unwrap_or_default().into_iter().map(|(name, _)| name);
        paths.extend(names.filter(|name| name.ends_with(".json")).map(|name| parts.join(name)));
    }
    paths
}

/// What in a file of managed settings has the last word on the provider.
fn pinned_by(content: &str) -> Option<String> {
    let content = text::without_bom(content);
    if content.trim().is_empty() {
        return None;
    }
    let Ok(settings) = serde_json::from_str::<Value>(content) else {
        return Some("the managed settings are not JSON".to_owned());
    };
    for (name, value) in members(&settings["env"]) {
        let spares_loopback =
            value.as_str().is_some_and(|hosts| hosts.split([',', ' ']).any(|host| host == LOOPBACK));
        if routes_requests(name) || (NO_PROXY.contains(&name.as_str()) && !spares_loopback) {
            return Some(format!("the managed settings set {name}"));
        }
    }
    for key in ["policyHelper", "policyHelpers", "forceLoginGatewayUrl"] {
        if settings.get(key).is_some() {
            return Some(format!("the managed settings have `{key}`"));
        }
    }
    (settings["forceLoginMethod"] == "gateway").then(|| "the managed settings demand a gateway".to_owned())
}

/// Where device management keeps settings that are not in a JSON file.
fn unreadable_management() -> Option<String> {
    let preferences = Utf8Path::new(PREFERENCES);
    let users = preferences.read_dir_utf8().into_iter().flatten().flatten().map(|entry| entry.into_path());
    let mut lists = users.chain([preferences.to_owned()]).map(|folder| folder.join(PROPERTY_LIST));
    if let Some(list) = lists.find(|list| list.exists()) {
        return Some(list.into_string());
    }
    // Found on Windows, and under WSL.
    let registry = process::find("reg.exe")?;
    let may_exist = |key: &&str| {
        let answer = process::run(process::command(&registry).args(["query", key]), REGISTRY_LIMIT);
        answer.map_or(true, |answer| answer.status.is_none_or(|status| status.success()))
    };
    REGISTRY_KEYS.into_iter().find(may_exist).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn managed_settings_pin_the_provider_only_through_what_routes_requests() {
        for pinning in [
            r#"{"env": {"ANTHROPIC_BASE_URL": "x"}}"#,
            r#"{"env": {"CLAUDE_CODE_USE_A_NEW_CLOUD": 1}}"#,
            r#"{"env": {"no_proxy": "corp.invalid"}}"#,
            r#"{"policyHelper": {"path": "/bin/true"}}"#,
            r#"{"forceLoginMethod": "gateway"}"#,
            "{",
        ] {
            assert!(pinned_by(pinning).is_some(), "{pinning}");
        }
        for harmless in [
            "",
            "\u{feff}{}",
            r#"{"permissions": {"deny": ["Bash"]}, "env": {"CLAUDE_CODE_USE_POWERSHELL_TOOL": "1"}}"#,
            r#"{"env": {"NO_PROXY": "localhost, 127.0.0.1"}}"#,
        ] {
            assert_eq!(pinned_by(harmless), None, "{harmless}");
        }
    }
}
