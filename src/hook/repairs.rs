//! The part of a hook's notice that says what it changed.

use super::Call;
use crate::engine::plan::{Action, Change, Edit, Reason};
use crate::report::gist;
use crate::system::finding::count;

/// The edits that are named take up no more characters than this, and one no more than half of it.
const ROOM: usize = 120;

pub fn describe(call: &Call, changes: &[Change]) -> Vec<String> {
    let mut repaired = match changes {
        [] => return Vec::new(),
        [only] => format!("repaired {}", call.voice.plain(only.file.path.as_str())),
        _ => format!("repaired {}", count(changes.len(), "file")),
    };
    let mut own = changes.iter().filter(|change| change.harness == call.harness.key());
    if own.any(|change| !(call.harness.spec().reads_after_hook)(&change.file)) {
        repaired += &format!(", which {} picks up at its next start", call.harness.title());
    }
    let mut parts = vec![repaired, format!("{} (see `reconcile log --patch`)", name_edits(call, changes))];
    let edits = changes.iter().flat_map(|change| &change.edits);
    let pruned = edits.filter(|edit| edit.reason == Reason::Prune).count();
    if pruned > 0 {
        parts.push(format!("took back {} that the policy no longer wants", count(pruned, "edit")));
    }
    parts
}

/// As many as there is room for. What overruled a person comes first, and our own hooks last.
fn name_edits(call: &Call, changes: &[Change]) -> String {
    let mut edits = Vec::new();
    for change in changes {
        let reverts = change.reverts();
        edits.extend(change.edits.iter().map(|edit| (change, edit, reverts.contains(&edit.slot))));
    }
    edits.sort_by_key(|(_, edit, reverts)| (edit.is_glue, !reverts));
    let (mut named, mut length) = (Vec::new(), 0);
    for (change, edit, _) in &edits {
        let mut words = in_words(call, edit);
        if changes.len() > 1 {
            words += &format!(" ({})", call.voice.plain(change.file.path.file_name().unwrap_or_default()));
        }
        length += words.chars().count();
        if length > ROOM && !named.is_empty() {
            break;
        }
        named.push(words);
    }
    match edits.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn in_words(call: &Call, edit: &Edit) -> String {
    let verb = match edit.action {
        Action::Add => "added",
        Action::Remove => "removed",
        Action::Change => "reset",
    };
    format!("{verb} {}", gist(&call.voice.plain(&call.voice.slot(&edit.slot)), ROOM / 2))
}
