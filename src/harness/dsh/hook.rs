//! The session hook: a plugin file in each profile's folder, and a row that loads it.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::profile::{Layer, Profile};
use crate::document::{Slot, patch};
use crate::engine::{Files, Goal};
use crate::harness::{glue, strings};
use crate::rules::Survey;
use crate::system::finding::{Code, Finding};
use crate::system::npm;

pub const PLUGIN: &str = "./reconcile-hook.mjs";
/// What the row of the npm package's bundle loads.
pub const PACKAGED: &str = "agent-reconcile/dsh";
const ID: &str = "reconcile";

pub fn has_package(profile: &Utf8Path, files: &Files) -> bool {
    let bundles = files.peek(&profile.join("package.json"), &["dsh", "profile", "bundles"]);
    strings(&bundles.unwrap_or_default()).any(|bundle| bundle == npm::PACKAGE)
}

pub fn lost_package(profile: &Utf8Path, files: &Files) -> Option<Finding> {
    let is_in = |folder: &Utf8Path| folder.join("node_modules").join(npm::PACKAGE).exists();
    if !has_package(profile, files) || profile.ancestors().any(is_in) {
        return None;
    }
    let message = format!(
        "the bundle {} is listed but not installed, so DSH does not start with this profile",
        npm::PACKAGE
    );
    let command = format!("dsh plugin --profile {}", profile.file_name()?);
    let help = format!("run `{command} install`, or `{command} remove {}`", npm::PACKAGE);
    let finding = Finding::unmet(Code::HookUnreachable, message).at(&profile.join("package.json"));
    Some(finding.harness(super::NAME.key()).help(help))
}

pub fn script(profile: &Utf8Path) -> Utf8PathBuf {
    profile.join(PLUGIN.trim_start_matches("./"))
}

pub fn want(survey: &mut Survey, profile: &Profile, by_package: bool) {
    let Some(rule) = &survey.rules.session else {
        return;
    };
    let script = script(&profile.folder);
    // The package adds no hook to other profiles either, where it would be left without a program to call.
    if !glue::is_installed(survey, &script) && (by_package || has_package(&profile.folder, survey.files)) {
        return;
    }
    let elsewhere =
        |row: &&super::profile::Row| row.inserted.layer != Layer::Profile || row.package != PLUGIN;
    if let Some(rival) = profile.rows.iter().filter(elsewhere).find(|row| row.id.as_deref() == Some(ID)) {
        let finding = Finding::unmet(
            Code::RowConflict,
            format!("the session hook needs the id {ID}, which another row has"),
        );
        return survey
            .report(finding.at(&rival.inserted.file.path).rule(&rule.id).help("give that row another id"));
    }
    glue::want(survey, &script, glue::DSH);
    // A row whose file is missing would stop the boot, as on a machine that has only the patch.
    let missing = format!("!process.getBuiltinModule('fs').existsSync(new URL('{PLUGIN}', baseUrl))");
    let key = patch::row_key(&json!({ "id": ID })).unwrap_or_default();
    let row = json!({ "name": PLUGIN, "disabled": patch::code(&missing) });
    survey.want_glue(&profile.patch, &rule.id, Slot::key(&[key]), Goal::Exists(row));
}
