//! The files of each harness's folder as `files` and `skills` rules. What two harnesses have alike is copied once.

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;

use super::carried;
use super::draft::{Draft, Rule};
use crate::harness::HarnessName;
use crate::harness::inventory::{Inventory, SKILLS};
use crate::init::spell;
use crate::policy::{Policy, folder};
use crate::rules::SourceFile;
use crate::rules::values::is_identifier;
use crate::system::finding::RuleId;

/// What one rule delivers to one harness.
pub struct Bundle {
    harness: HarnessName,
    /// Below the harness's folder.
    to: Utf8PathBuf,
    /// `to` in words that do not depend on the harness.
    label: String,
    is_skill: bool,
    /// By their paths from the harness's folder.
    files: Vec<SourceFile>,
}

/// One for each entry of the folder, and for each skill.
pub fn bundles(harness: HarnessName, inventory: &Inventory, files: Vec<SourceFile>) -> Vec<Bundle> {
    let mut bundles = Vec::new();
    split(harness, inventory, files, 1, &mut bundles);
    bundles
}

fn split(
    harness: HarnessName,
    inventory: &Inventory,
    files: Vec<SourceFile>,
    depth: usize,
    bundles: &mut Vec<Bundle>,
) {
    let mut groups: IndexMap<Utf8PathBuf, Vec<SourceFile>> = IndexMap::new();
    for file in files {
        groups.entry(file.path.iter().take(depth).collect()).or_default().push(file);
    }
    for (to, files) in groups {
        let mut parts: Vec<_> = to.iter().collect();
        if let Some((_, label)) = inventory.loaded.iter().find(|(name, _)| *name == parts[0]) {
            parts[0] = label;
        }
        let is_folder = files[0].path != to;
        if is_folder && (parts == [SKILLS] || !folder::fits(&files)) {
            split(harness, inventory, files, depth + 1, bundles);
            continue;
        }
        let has_manual = files.iter().any(|file| file.path == to.join("SKILL.md"));
        let is_skill = has_manual && matches!(parts[..], [SKILLS, name] if is_identifier(name));
        bundles.push(Bundle { harness, label: parts.join("/"), to, is_skill, files });
    }
}

impl Bundle {
    fn contents(&self) -> impl Iterator<Item = (Option<&Utf8Path>, &[u8], bool)> {
        self.files
            .iter()
            .map(|file| (file.path.strip_prefix(&self.to).ok(), &file.bytes[..], file.executable))
    }

    fn joins(&self, other: &Self) -> bool {
        self.label == other.label && self.contents().eq(other.contents())
    }
}

/// `in_force` is the policy that has been applied to this machine.
pub fn add(draft: &mut Draft, bundles: Vec<Bundle>, in_force: &Policy) {
    let mut groups: Vec<Vec<Bundle>> = Vec::new();
    for bundle in bundles {
        match groups.iter_mut().find(|group| group[0].joins(&bundle)) {
            Some(group) => group.push(bundle),
            None => groups.push(vec![bundle]),
        }
    }
    groups.sort_by_key(|group| group[0].is_skill);
    for group in groups {
        let rule = rule(draft, group, in_force);
        draft.rules.push(rule);
    }
}

fn rule(draft: &Draft, mut group: Vec<Bundle>, in_force: &Policy) -> Rule {
    let harnesses: Vec<_> = group.iter().map(|bundle| bundle.harness).collect();
    let targets: Vec<_> =
        group.iter().map(|bundle| spell::pair(&[bundle.harness.key(), "to"], slashed(&bundle.to))).collect();
    let Bundle { to, label, is_skill, mut files, .. } = group.swap_remove(0);
    let owner = harnesses.iter().map(|harness| harness.key()).collect::<Vec<_>>().join("-");
    let mut lines = vec![spell::pair(&["source"], format!("{owner}/{}", slashed(&to)))];
    let name = to.file_name().unwrap_or_default();
    // A skill's rule is named after its folder, so two different skills of one name cannot both have one.
    let mut id = RuleId::new(&["skills", name]);
    if is_skill && !draft.has(&id) {
        lines.extend(carried::reminders(in_force, name));
    } else {
        id = draft.free_id("files", &format!("{owner} {label}"));
        lines.extend(targets);
        // Without names of its own for tools, a harness has agents in the format that is translated.
        if label == "agents"
            && matches!(harnesses[..], [only] if only.spec().conventions.tool_names.is_empty())
        {
            lines.push(spell::comment("To translate these for other harnesses too, make this an [agents] rule with only the `source`."));
        }
    }
    for file in &mut files {
        file.path = Utf8Path::new(&owner).join(&file.path);
    }
    Rule { files, ..Rule::new(id, harnesses, lines) }
}

/// A policy spells its paths alike on every system.
fn slashed(path: &Utf8Path) -> String {
    path.iter().collect::<Vec<_>>().join("/")
}
