//! A removed thing goes back only into the list or file that it came out of. This tells when
//! someone has put another in its place, and lets those claims go.

use super::draft::Draft;
use crate::document::{Slot, equal};
use crate::engine::ledger::{Claim, company, is_same_list, is_same_text};

/// Whether someone has put a new text in place of ours.
pub fn file_was_replaced(draft: &Draft) -> bool {
    let is_reverted = |claim: &Claim| {
        let earlier = draft.way_back.earlier.get(&claim.slot).map(|earlier| &earlier.value);
        let live = draft.revision.get(&claim.slot);
        live.is_ok_and(|live| match live {
            None => !claim.replaced,
            Some(live) => claim.is_removal() || equal(Some(&live), earlier),
        })
    };
    // A key that only made room stands for as long as it is away, whatever else comes back.
    let survives = |claim: &Claim| !claim.is_removal() && draft.stands(claim);
    let claims = || draft.claims.values();
    !draft.file.document.exists() || (!claims().any(survives) && claims().any(is_reverted))
}

/// What we took away in a list or a text that is no longer the one that we left.
pub fn in_replaced_lists(draft: &Draft) -> Vec<Slot> {
    let (before, document) = (&draft.way_back.company, &draft.file.document);
    let is_new_text = before.get(&Slot::File).is_some_and(|lines| !is_same_text(lines, document));
    let mut replaced = company(document, draft.claims.values());
    replaced.retain(|list, now| before.get(list).is_some_and(|old| !is_same_list(old, now)));
    let is_lost = |claim: &&Claim| {
        (is_new_text && claim.took_away())
            || claim.narrowed_list().is_some_and(|list| replaced.contains_key(&list))
    };
    draft.claims.values().filter(is_lost).map(|claim| claim.slot.clone()).collect()
}
