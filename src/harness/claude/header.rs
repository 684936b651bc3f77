//! An agent's header as Claude Code reads it.

use crate::document::front_matter::Header;
pub use crate::document::yaml_header::read;

/// Where Claude Code takes the header to end: at the first `---`, even inside a value.
pub fn end(text: &str, header: &Header) -> usize {
    text[header.inner.clone()].find("---").map_or(header.inner.end, |at| header.inner.start + at)
}
