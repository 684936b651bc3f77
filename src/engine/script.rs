//! The scripts that reconcile itself installs. They are known by their first line, so that one that
//! someone has edited is still renewed and removed.

use crate::document::text;

pub const HEADER: &str =
    "// Written by reconcile, which undoes any change here. `reconcile --restore` removes it.\n";

pub fn is_ours(text: &str) -> bool {
    text::without_bom(text).starts_with(HEADER.trim_end())
}
