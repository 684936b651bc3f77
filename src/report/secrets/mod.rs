//! Keeps secrets out of output, by where a value stands and whose it is.
//!
//! A file is shown through a [`Veil`], which leaves out every value that is not [`Known`]. A format
//! takes part by having a reader in [`pieces`]. What is shown is first masked: a policy's data by
//! [`masked_value`], and text by [`masked_as`].

mod known;
mod looks;
pub mod pieces;
#[cfg(test)]
mod tests;
mod values;
mod words;

use std::ops::Range;

use serde_json::Value;

pub use known::Known;
pub use looks::{is_doubtful, is_harmless, is_ordinary, is_secret_name, is_token};
use pieces::{Piece, Reader, Role};
pub use values::{masked_arguments, masked_value};
pub use words::{found_in, masked_as};

/// Stands for a value that may be a secret.
const STARS: &str = "***";
/// Stands for what a review does not need.
pub const LEFT_OUT: &str = "…";

/// Whose text it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// It may be run, so as little as possible is hidden.
    Policy,
    /// Whatever looks random is hidden too.
    Other,
}

/// Text that may quote anyone's value, such as another program's message.
pub fn masked(text: &str) -> String {
    masked_as(text, Author::Other)
}

/// What is printed in place of parts of a text. The default hides nothing.
#[derive(Default)]
pub struct Veil {
    /// Sorted and disjoint.
    covers: Vec<(Range<usize>, Box<str>)>,
    /// Where the known values stand, sorted.
    pub known: Vec<Range<usize>>,
}

impl Veil {
    /// Only `part` of the text may be shown through it, which spares work in a large file.
    pub fn new(text: &str, part: Range<usize>, read: Reader, known: &Known) -> Self {
        let mut veil = Self::default();
        read(text, &part, &mut |piece| {
            if piece.range.start < part.end && piece.range.end > part.start {
                veil.add(text, &piece, known);
            }
        });
        veil
    }

    fn add(&mut self, text: &str, piece: &Piece, known: &Known) {
        let shown = match known.shown(piece.under, piece.text) {
            Some(shown) => {
                if piece.role == Role::Value {
                    self.known.push(piece.range.clone());
                }
                shown.to_owned()
            }
            None if looks::is_harmless(piece.text) => return,
            None => match piece.role {
                Role::Key if !looks::is_secret_name(piece.under) => masked_as(piece.text, Author::Other),
                Role::Key | Role::Value => LEFT_OUT.to_owned(),
                Role::Unparsed => STARS.to_owned(),
            },
        };
        if shown == piece.text {
            return;
        }
        let spelled = if text[..piece.range.start].ends_with('"') || shown.contains('\n') {
            let quoted = Value::from(shown).to_string();
            quoted[1..quoted.len() - 1].into()
        } else {
            shown.into()
        };
        self.covers.push((piece.range.clone(), spelled));
    }

    /// One line of the text, or a part of one.
    pub fn show(&self, text: &str, line: Range<usize>) -> String {
        if line.is_empty() {
            return String::new();
        }
        let mut shown = String::new();
        let mut at = line.start;
        let first = self.covers.partition_point(|(range, _)| range.end <= line.start);
        for (range, cover) in self.covers[first..].iter().take_while(|(range, _)| range.start < line.end) {
            if range.start >= at {
                shown.extend([&text[at..range.start], cover]);
            } else {
                let rest = &text[at..range.end.clamp(at, line.end)];
                shown.extend([&rest[..rest.len() - rest.trim_start().len()], LEFT_OUT]);
            }
            at = range.end.clamp(at, line.end);
        }
        shown + &text[at..line.end]
    }
}
