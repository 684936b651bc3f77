//! Cuts a large JSON document down to some of its slots.

use serde_json::json;

use crate::document::{Document, Format, Slot};

/// Holds each slot, with the whole array of a member, and those of their containers that exist.
pub fn of(document: &Document, slots: &[&Slot]) -> Option<Document> {
    if !document.exists() {
        return Some(Document::new(Format::Json, None));
    }
    let mut root = json!({});
    for slot in slots {
        let (Slot::Key { path } | Slot::Member { path, .. } | Slot::Hook { path, .. }) = slot else {
            return None;
        };
        let (key, above) = path.split_last()?;
        let found = (1..path.len()).take_while(|depth| document.has(&Slot::key(&path[..*depth]))).count();
        let mut object = root.as_object_mut()?;
        for key in &above[..found] {
            object = object.entry(key).or_insert(json!({})).as_object_mut()?;
        }
        if let Some(value) = document.value(path).ok()? {
            object.insert(key.clone(), value);
        }
    }
    Some(Document::new(Format::Json, Some(serde_json::to_string_pretty(&root).ok()? + "\n")))
}
