//! Leaves chosen slots out of a plan: they are neither filled nor taken back.

use std::collections::HashSet;

use crate::document::Slot;
use crate::engine::ledger::Record;
use crate::engine::{File, Files, Goal, Owner, Target};
use crate::system::finding::RuleId;

pub type Spares<'a> = dyn Fn(&File, &Slot, &RuleId, &Owner) -> bool + 'a;

/// What sets a plan apart from one of all the live files.
#[derive(Default)]
pub struct Terms<'a> {
    /// Some may be as another plan would leave them.
    pub files: Files,
    pub spares: Option<&'a Spares<'a>>,
}

pub fn set_aside(target: &mut Target, record: Option<&Record>, spares: &Spares) {
    let file = target.file.clone();
    let (spared, mut wants): (Vec<_>, Vec<_>) = std::mem::take(&mut target.wants)
        .into_iter()
        .partition(|want| spares(&file, &want.slot, &want.rule, &want.owner));
    // Filling what is inside a missing whole would create half of it.
    let wholes = spared.iter().filter(|want| matches!(want.goal, Goal::Exists(_))).map(|want| &want.slot);
    let missing: HashSet<_> = wholes.filter(|slot| matches!(file.document.get(slot), Ok(None))).collect();
    wants.retain(|want| missing.is_empty() || !want.slot.is_within(&missing));
    target.wants = wants;
    let claims = record.into_iter().flat_map(Record::claims);
    let claims = claims.filter(|claim| spares(&file, &claim.slot, &claim.rule, &claim.owner));
    target.spared = claims.map(|claim| claim.slot.clone()).collect();
    // Likewise, what one rule made whole is not taken back in part.
    for whole in record.into_iter().flat_map(Record::claims).filter(|claim| claim.whole) {
        if target.spared.contains(&whole.slot) && spared.iter().all(|want| want.slot != whole.slot) {
            let claims = record.into_iter().flat_map(Record::claims);
            let parts = claims.filter(|part| part.rule == whole.rule && whole.slot.contains(&part.slot));
            target.spared.extend(parts.map(|part| part.slot.clone()));
        }
    }
}
