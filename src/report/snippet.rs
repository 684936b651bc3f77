//! A place in a TOML file, drawn by miette: the line and its neighbours, with their secrets hidden.

use std::fmt;
use std::ops::Range;

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};

use super::printable;
use super::secrets::{Known, Veil, pieces};
use crate::document::text;
use crate::system::finding::Snippet;

const LONGEST: usize = 1000;

#[derive(Debug)]
struct Place {
    source: NamedSource<String>,
    label: LabeledSpan,
}

impl fmt::Display for Place {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl std::error::Error for Place {}

impl Diagnostic for Place {
    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.source)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(self.label.clone())))
    }
}

pub fn draw(snippet: &Snippet, name: &str, mask: bool) -> String {
    let whole = &*snippet.text;
    let at = whole.floor_char_boundary(snippet.span.start.min(whole.trim_end().len()));
    let line = text::line_start(whole, at)..text::line_end(whole, at);
    let above = text::line_start(whole, whole.floor_char_boundary(line.start.saturating_sub(1)));
    let shown = above..text::line_end(whole, line.end);
    if shown.len() > LONGEST || shown.is_empty() {
        return format!("  at {name}:{}\n", text::line_number(whole.as_bytes(), at));
    }
    let veil = if mask { veil(whole, shown.clone()) } else { Veil::default() };
    let show = |part: Range<usize>| printable(&veil.show(whole, part));
    // Masking and escaping change lengths, so the span is measured in what is drawn.
    let mut drawn_text = "\n".repeat(text::line_number(whole.as_bytes(), above) - 1);
    let mut span = 0..0;
    for next in text::lines(whole, above).take_while(|next| next.start < shown.end) {
        let end = next.start + next.text.len();
        if next.start == line.start {
            let start = at.clamp(next.start, end);
            let stop = whole.floor_char_boundary(snippet.span.end).clamp(start, end);
            drawn_text += &show(next.start..start);
            span.start = drawn_text.len();
            drawn_text += &show(start..stop);
            span.end = drawn_text.len();
            drawn_text += &show(stop..end);
        } else {
            drawn_text += &show(next.start..end);
        }
        drawn_text += if whole[end..next.end].is_empty() { " " } else { "\n" };
    }
    let label = LabeledSpan::new(Some(printable(&snippet.label)), span.start, span.len());
    let place = Place { source: NamedSource::new(name, drawn_text), label };
    let mut drawn = String::new();
    let handler =
        GraphicalReportHandler::new_themed(GraphicalTheme::unicode()).with_context_lines(1).with_links(false);
    handler.render_report(&mut drawn, &place).ok();
    // The lines before the frame are for a message, which has been printed already.
    drawn.lines().skip_while(|line| !line.contains('╭')).flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// The values are shown as `reconcile policy` would show them, and the comments not at all.
fn veil(text: &str, part: Range<usize>) -> Veil {
    let mut known = Known::default();
    if let Ok(policy) = toml::from_str(text) {
        known.add_value(&[], &policy);
    }
    Veil::new(text, part, pieces::toml, &known)
}
