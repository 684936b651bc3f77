//! Finds what may be a secret in JSON, YAML, TOML or prose, whether or not the text parses.
//!
//! Every value of `env` and `headers` counts. Elsewhere a value counts by the key or flag before it,
//! by its place in a URL, or by its looks.

mod looks;
mod rule;
mod scan;
mod syntax;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::document::text;
pub use looks::is_secret_path;
pub use rule::masked_rule;

/// How far before a piece of text its key may stand.
const CONTEXT: usize = 64 * 1024;

/// The ranges of a text to hide, sorted and disjoint.
#[derive(Default)]
pub struct Secrets(Vec<Range<usize>>);

impl Secrets {
    /// Looks only around `shown`, since the text can be very large.
    pub fn find(text: &str, shown: Range<usize>) -> Self {
        let window = text.floor_char_boundary(shown.start.saturating_sub(CONTEXT))
            ..text.ceil_char_boundary(shown.end + CONTEXT / 16);
        let mut ranges: Vec<_> = scan::scan(&text[window])
            .into_iter()
            .filter(|value| !looks::is_harmless(value))
            .map(|value| text::range_of(text, value))
            .collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        Self(ranges)
    }

    /// A piece of the text, with each secret in it replaced by what `cover` makes of it.
    pub fn hide(&self, text: &str, piece: Range<usize>, cover: impl Fn(&str) -> String) -> String {
        let (mut shown, mut at) = (String::new(), piece.start);
        let first = self.0.partition_point(|secret| secret.end <= piece.start);
        for secret in
            self.0[first..].iter().take_while(|secret| secret.start < piece.end && !piece.is_empty())
        {
            let (start, end) = (secret.start.max(at), secret.end.min(piece.end));
            shown.extend([&text[at..start], &cover(&text[start..end])]);
            at = end;
        }
        shown + &text[at..piece.end]
    }
}

pub fn stars(_: &str) -> String {
    "***".to_owned()
}

pub fn masked(text: &str) -> String {
    Secrets::find(text, 0..text.len()).hide(text, 0..text.len(), stars)
}
