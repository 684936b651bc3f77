//! Adds and removes a member beside comments, each of which stays with its line.
//!
//! A splice here spans the gaps around the member, so that an edit of a neighbour waits for it.

use std::ops::Range;

use super::{Container, Json, Layout};
use crate::document::{Splice, text};

impl Json<'_> {
    /// None where an insertion as in strict JSON does as well.
    pub(super) fn insert_beside_extras(
        &self,
        container: &Container,
        index: usize,
        layout: &Layout,
        member: &str,
    ) -> Option<Splice> {
        let gap = gap_before(container, index);
        if self.is_bare(&gap) {
            return None;
        }
        if container.members.is_empty() {
            return self.insert_below_comments(&gap, layout, member);
        }
        if index == 0 {
            return None;
        }
        let (newline, line_end) = (layout.newline.as_ref()?, self.first_line_end(&gap)?);
        let rest_of_line = &self.source[gap.start..line_end];
        let new = match self.comma(&gap) {
            None => format!(",{rest_of_line}{newline}{member}"),
            Some(comma) if comma < line_end => format!("{rest_of_line}{newline}{member},"),
            Some(_) => return None,
        };
        Some(Splice::new(gap.start..gap.end, new + &self.source[line_end..gap.end]))
    }

    fn insert_below_comments(&self, inside: &Range<usize>, layout: &Layout, member: &str) -> Option<Splice> {
        let last = self.extras.comments_in(inside).last()?;
        let lead = if !self.source[last.end..inside.end].contains(['\r', '\n']) {
            " ".to_owned()
        } else if let Some(newline) = &layout.newline {
            newline.clone()
        } else {
            format!("{}{}", text::eol(self.source, last.end), text::indent(self.source, last.start))
        };
        Some(Splice::new(last.end..last.end, lead + member))
    }

    /// None where a removal as in strict JSON does as well.
    pub(super) fn remove_beside_extras(&self, container: &Container, index: usize) -> Option<Splice> {
        let (before, after) = (gap_before(container, index), gap_before(container, index + 1));
        let starts_line = self.source[before.clone()].trim_end_matches([' ', '\t']).ends_with('\n');
        let line_end = self.first_line_end(&after).filter(|_| starts_line);
        let has_remark = line_end.is_some_and(|end| !self.extras.comments_in(&(after.start..end)).is_empty());
        let is_plain = match (index, container.members.len()) {
            (0, 1) => self.is_bare(&before) && self.is_bare(&after),
            (0, _) => self.is_bare(&after),
            _ => self.is_bare(&before) && !has_remark,
        };
        if is_plain {
            return None;
        }
        let (mut head, mut tail) =
            (self.source[before.clone()].to_owned(), self.source[after.clone()].to_owned());
        if let Some(comma) = self.comma(&after) {
            tail.remove(comma - after.start);
        } else if let Some(comma) = self.comma(&before) {
            head.remove(comma - before.start);
        }
        let (short_head, short_tail) =
            (head.trim_end_matches([' ', '\t']), tail.trim_start_matches([' ', '\t']));
        let next_line = short_tail.strip_prefix("\r\n").or_else(|| short_tail.strip_prefix('\n'));
        let kept = match (starts_line, next_line) {
            (true, Some(next_line)) => [short_head, next_line],
            (true, None) => [&head, short_tail],
            (false, _) => [short_head, &tail],
        };
        Some(Splice::new(before.start..after.end, kept.concat()))
    }

    /// Whether a gap has neither a comment nor a trailing comma.
    fn is_bare(&self, gap: &Range<usize>) -> bool {
        self.source[gap.clone()] == self.text[gap.clone()]
    }

    fn comma(&self, gap: &Range<usize>) -> Option<usize> {
        self.outside_comments(gap, &[','])
    }

    fn first_line_end(&self, gap: &Range<usize>) -> Option<usize> {
        self.outside_comments(gap, &['\r', '\n'])
    }

    fn outside_comments(&self, gap: &Range<usize>, wanted: &[char]) -> Option<usize> {
        let mut from = gap.start;
        for comment in self.extras.comments_in(gap) {
            if let Some(at) = self.source[from..comment.start].find(wanted) {
                return Some(from + at);
            }
            from = comment.end;
        }
        self.source[from..gap.end].find(wanted).map(|at| from + at)
    }
}

/// What lies between a member, or the closing bracket, and the member or bracket before it.
fn gap_before(container: &Container, index: usize) -> Range<usize> {
    let start = match index.checked_sub(1) {
        Some(previous) => container.members[previous].value.end,
        None => container.range.start + 1,
    };
    start..container.members.get(index).map_or(container.range.end - 1, |member| member.start)
}
