//! A place in a TOML file, drawn by miette: the line and its neighbours, with their secrets hidden.

use std::fmt;

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};

use super::secrets::Secrets;
use crate::document::text;
use crate::finding::Snippet;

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
    // One star per byte keeps the span in place.
    let secrets = if mask { Secrets::find(whole, shown.clone()) } else { Secrets::default() };
    let stars = |secret: &str| secret.bytes().map(|byte| if byte == b'\n' { '\n' } else { '*' }).collect();
    let lines = blank_controls(&secrets.hide(whole, shown, stars));
    let skipped = text::line_number(whole.as_bytes(), above) - 1;
    let end = snippet.span.end.min(whole[..line.end].trim_end().len());
    let span = (skipped + at - above, end.saturating_sub(at));
    let source =
        NamedSource::new(name, "\n".repeat(skipped) + &lines + if lines.ends_with('\n') { "" } else { " " });
    let place = Place { source, label: LabeledSpan::new(Some(snippet.label.clone()), span.0, span.1) };
    let mut drawn = String::new();
    let handler =
        GraphicalReportHandler::new_themed(GraphicalTheme::unicode()).with_context_lines(1).with_links(false);
    handler.render_report(&mut drawn, &place).ok();
    // The lines before the frame are for a message, which has been printed already.
    drawn.lines().skip_while(|line| !line.contains('╭')).flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// A file must not steer the terminal. One space per byte keeps the span in place.
fn blank_controls(text: &str) -> String {
    let mut blanked = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' { blanked += &" ".repeat(c.len_utf8()) } else { blanked.push(c) }
    }
    blanked
}
