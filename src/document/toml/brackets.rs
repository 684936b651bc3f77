//! Adds and removes the items of an inline array or table, and leaves the comments of the others.

use std::ops::Range;

use super::parse::Node;
use crate::document::{Splice, text};

pub(super) struct Brackets<'a> {
    text: &'a str,
    inside: Range<usize>,
    /// Each a value, with its key if it has one.
    pub items: Vec<Range<usize>>,
}

impl<'a> Brackets<'a> {
    pub fn of(text: &'a str, node: &Node) -> Self {
        let inside = node.range.start + 1..node.range.end - 1;
        let mut items = Vec::new();
        let mut at = inside.start;
        for end in node.item_ends() {
            items.push(skip_trivia(text, at)..end);
            at = comma_after(text, end).map_or(end, |comma| comma + 1);
        }
        Self { text, inside, items }
    }

    pub fn insert(&self, index: usize, item: &str) -> Vec<Splice> {
        let text = self.text;
        let at = |offset: usize, new: String| Splice::new(offset..offset, new);
        let own_line = |like: usize| format!("{}{}", text::eol(text, like), text::indent(text, like));
        let Some(first) = self.items.first() else {
            let is_table = self.inside.is_empty() && text[..self.inside.start].ends_with('{');
            return vec![at(self.inside.start, if is_table { format!(" {item} ") } else { item.to_owned() })];
        };
        let Some(previous) = index.checked_sub(1).and_then(|index| self.items.get(index)) else {
            let is_on_its_line = text::starts_its_line(text, first.start);
            let gap = if is_on_its_line { own_line(first.start) } else { " ".to_owned() };
            return vec![at(first.start, format!("{item},{gap}"))];
        };
        let gap = own_line(previous.start);
        match (self.end_of_own_line(previous), comma_after(text, previous.end)) {
            (Some(end), Some(comma)) if comma < end => vec![at(end, format!("{gap}{item},"))],
            (Some(end), None) => vec![at(previous.end, ",".to_owned()), at(end, format!("{gap}{item}"))],
            _ => vec![at(previous.end, format!(", {item}"))],
        }
    }

    pub fn remove(&self, index: usize) -> Vec<Splice> {
        let (text, item) = (self.text, &self.items[index]);
        let previous = index.checked_sub(1).map(|index| &self.items[index]);
        let cut = |range: Range<usize>| Splice::new(range, "");
        let is_bare = |range: Range<usize>| !text[range].contains(['#', '\n']);
        if self.items.len() == 1
            && is_bare(self.inside.start..item.start)
            && is_bare(item.end..self.inside.end)
        {
            return vec![cut(self.inside.clone())];
        }
        if let Some(previous) = previous.filter(|previous| is_bare(previous.end..item.start)) {
            return vec![cut(previous.end..item.end)];
        }
        let comma = comma_after(text, item.end).or_else(|| comma_after(text, previous?.end));
        let gone = match (self.end_of_own_line(item), comma) {
            (Some(_), _) => text::whole_lines(text, item),
            (None, Some(comma)) if comma >= item.end && is_bare(item.end..comma) => {
                item.start..text.len() - text[comma + 1..].trim_start_matches([' ', '\t']).len()
            }
            (None, _) => item.clone(),
        };
        let comma = comma.filter(|comma| !gone.contains(comma)).map(|comma| comma..comma + 1);
        comma.into_iter().chain([gone]).map(cut).collect()
    }

    /// Where the item's last line ends, if it shares its lines with nothing but its comma and a comment.
    fn end_of_own_line(&self, item: &Range<usize>) -> Option<usize> {
        let rest = text::lines(self.text, item.end).next()?.text;
        let other = rest.trim_start_matches([' ', '\t', ',']);
        let is_alone = other.is_empty() || other.starts_with('#');
        (is_alone && text::starts_its_line(self.text, item.start)).then_some(item.end + rest.len())
    }
}

/// The offset after any white space and comments.
fn skip_trivia(text: &str, mut at: usize) -> usize {
    loop {
        at = text.len() - text[at..].trim_start_matches([' ', '\t', '\r', '\n']).len();
        if !text[at..].starts_with('#') {
            return at;
        }
        at = text::line_end(text, at);
    }
}

fn comma_after(text: &str, end: usize) -> Option<usize> {
    Some(skip_trivia(text, end)).filter(|&at| text[at..].starts_with(','))
}
