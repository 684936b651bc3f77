//! Where whole lines and sections go into a TOML file, and which lines go when one is removed.

use std::ops::Range;

use super::Toml;
use super::parse::Statement;
use crate::document::{Splice, text};

impl Toml<'_> {
    /// `new` has no last line end. A file that lacks its own goes on lacking it.
    pub(super) fn add_lines(&self, at: usize, new: &str) -> Splice {
        let eol = text::eol(self.text, at);
        let new = new.replace("\r\n", "\n").replace('\n', eol);
        let is_open = at > text::start(self.text) && !self.text[..at].ends_with('\n');
        Splice::new(at..at, if is_open { format!("{eol}{new}") } else { format!("{new}{eol}") })
    }

    /// After the section in which a statement stands, or with none at the end of the file.
    pub(super) fn add_sections(&self, after: Option<&Statement>, new: &str) -> Splice {
        let at = after.map_or(self.text.len(), |statement| self.past_comments(self.section_end(statement)));
        let is_first = at == text::start(self.text);
        self.add_lines(at, &if is_first { new.to_owned() } else { format!("\n{new}") })
    }

    /// The place for the first key of the file: above the first header and the comments that lead up to it.
    pub(super) fn top(&self) -> usize {
        let Some(first) = self.parsed.statements.first() else { return self.text.len() };
        let mut at = first.lines.start;
        // Editors find a `#:schema` line only at the very top.
        while let Some(line) = self.line_before(at)
            && self.text[line.clone()].trim_start().starts_with('#')
            && !self.text[line.clone()].starts_with("#:")
        {
            at = line.start;
        }
        at
    }

    /// The lines of these statements, a header's with all down to the last key below it. Neighbours are joined.
    pub(super) fn extents(&self, statements: &[Statement]) -> Vec<Range<usize>> {
        let mut extents: Vec<Range<usize>> = Vec::new();
        for statement in statements {
            let end = if statement.is_header { self.section_end(statement) } else { statement.lines.end };
            match extents.last_mut() {
                Some(last) if end <= last.end => {}
                Some(last) if self.text[last.end..statement.lines.start].trim().is_empty() => last.end = end,
                _ => extents.push(statement.lines.start..end),
            }
        }
        extents
    }

    /// Removes the statements. `stand_in` takes the place of the first, and has no last line end.
    pub(super) fn cut(&self, statements: &[Statement], mut stand_in: Option<String>) -> Vec<Splice> {
        let mut splices: Vec<Splice> = Vec::new();
        for extent in self.extents(statements) {
            if let Some(new) = stand_in.take() {
                let length = self.text[extent.clone()].trim_end_matches(['\r', '\n']).len();
                let new = new.replace("\r\n", "\n").replace('\n', text::eol(self.text, extent.start));
                splices.push(Splice::new(extent.start..extent.start + length, new));
                continue;
            }
            let done = splices.last().map_or(0, |last| last.at + last.len);
            let gone = self.with_separator(extent);
            splices.push(Splice::new(gone.start.max(done)..gone.end, ""));
        }
        splices
    }

    /// Widens lines by what [`Self::add_lines`] and [`Self::add_sections`] put around them.
    fn with_separator(&self, mut lines: Range<usize>) -> Range<usize> {
        let text = self.text;
        if text[lines.clone()].trim_start().starts_with('[') {
            match self.line_before(lines.start) {
                Some(line) if text[line.clone()].trim().is_empty() => lines.start = line.start,
                Some(_) => {}
                None => {
                    let next = text::lines(text, lines.end).next().filter(text::Line::is_blank);
                    lines.end = next.map_or(lines.end, |line| line.end);
                }
            }
        }
        if !text[..lines.end].ends_with('\n')
            && let Some(before) = text[..lines.start].strip_suffix('\n')
        {
            lines.start = before.strip_suffix('\r').unwrap_or(before).len();
        }
        lines
    }

    fn line_before(&self, at: usize) -> Option<Range<usize>> {
        (at > text::start(self.text)).then(|| text::line_start(self.text, at - 1)..at)
    }

    /// The end of the last statement before the next header.
    fn section_end(&self, statement: &Statement) -> usize {
        let all = &self.parsed.statements;
        let later = &all[all.partition_point(|other| other.lines.start <= statement.lines.start)..];
        later.iter().take_while(|other| !other.is_header).last().unwrap_or(statement).lines.end
    }

    /// Comments that follow a section at once are its own, unless a header follows them at once.
    fn past_comments(&self, at: usize) -> usize {
        match text::lines(self.text, at).find(|line| !line.text.trim_start().starts_with('#')) {
            Some(line) if line.is_blank() => line.start,
            Some(_) => at,
            None => self.text.len(),
        }
    }
}
