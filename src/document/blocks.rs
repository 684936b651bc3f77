//! Blocks of Markdown between two marker lines. A marker stands alone on its line, in the body,
//! outside fenced code.

use std::ops::Range;

use serde_json::Value;

use super::front_matter::body_start;
use super::{Edited, Fault, Hint, lines, pasted, text};

/// Each removal scans the text again.
const MAX_BLOCKS: usize = 100;

#[derive(Clone, Debug)]
pub struct Block {
    /// From the start of the opening line to the end of the closing one.
    whole: Range<usize>,
    inner: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Scan {
    pub blocks: Vec<Block>,
    /// The offsets of closers that no opener precedes.
    pub strays: Vec<usize>,
}

/// Finds the blocks that one of `starts` opens.
///
/// Several openers can share a closer, and a policy may know only some of them. So any marker that
/// continues the closer's name (`<!-- x-tool -->` for `<!-- /x -->`) counts as an opener too:
/// otherwise an unclosed block would swallow the prose up to its neighbour's closer.
pub fn scan(text: &str, starts: &[&str], end: &str) -> Result<Scan, Fault> {
    let mut scan = Scan::default();
    if !starts.iter().chain([&end]).any(|marker| may_hold(text, marker)) {
        return Ok(scan);
    }
    let (starts, end): (Vec<_>, _) =
        (starts.iter().map(|it| pasted::plain(it)).collect(), pasted::plain(end));
    let family = end.strip_prefix("<!-- /").and_then(|name| name.strip_suffix(" -->"));
    let is_relative = |marker: &str| {
        let name = marker.strip_prefix("<!-- ").and_then(|name| name.strip_suffix(" -->"));
        let own_closer =
            |name: &str| Some(name) != family && pasted::plain(text).contains(&format!("<!-- /{name} -->"));
        name.zip(family).is_some_and(|(name, family)| name.starts_with(family) && !own_closer(name))
    };
    let unclosed = |line: text::Line, before: &str| {
        let cause = format!("the block opened by {} is not closed {before}", line.text.trim());
        Fault::malformed(
            line.start,
            cause,
            format!("add the line {end} where the block ends, or delete the opener"),
        )
    };
    let mut open: Option<(text::Line, bool)> = None;
    let mut markers = 0;
    for line in text::prose(text, body_start(text)) {
        if line.text.starts_with("    ") || line.text.starts_with('\t') {
            continue;
        }
        let marker = pasted::plain(line.text.trim());
        markers += usize::from(
            marker == end
                || starts.contains(&marker)
                || family.is_some_and(|family| {
                    marker.strip_prefix("<!-- ").is_some_and(|name| name.starts_with(family))
                }),
        );
        if markers > 2 * MAX_BLOCKS {
            return Err(Fault::malformed(
                line.start,
                format!("the file has more than the limit of {MAX_BLOCKS} blocks for {end}"),
                "delete the repeated blocks",
            ));
        }
        if marker == end {
            match open.take() {
                Some((opener, true)) => {
                    scan.blocks.push(Block { whole: opener.start..line.end, inner: opener.end..line.start });
                }
                Some(_) => {}
                None => scan.strays.push(line.start),
            }
        } else if starts.contains(&marker) || is_relative(&marker) {
            if let Some((opener, true)) = open {
                return Err(unclosed(opener, "before the next one opens"));
            }
            open = Some((line, starts.contains(&marker)));
        }
    }
    match open {
        Some((opener, true)) => Err(unclosed(opener, "before the file ends")),
        _ => Ok(scan),
    }
}

/// Spares most files the reading by lines. It goes word by word, since the spaces may be of another kind.
fn may_hold(text: &str, marker: &str) -> bool {
    marker.split_whitespace().all(|word| text.contains(word))
}

/// Content as a slot holds it: with `\n` line ends and none at the end.
pub fn normalise(content: &str) -> String {
    content.replace("\r\n", "\n").trim_end_matches('\n').to_owned()
}

/// The content of the block, or an array of contents if the block is repeated.
pub(super) fn get(text: &str, start: &str, end: &str) -> Result<Option<Value>, Fault> {
    let blocks = scan(text, &[start], end)?.blocks;
    let mut contents: Vec<Value> =
        blocks.into_iter().map(|block| normalise(&text[block.inner]).into()).collect();
    Ok(if contents.len() > 1 { Some(contents.into()) } else { contents.pop() })
}

pub(super) fn hint(text: &str, start: &str, end: &str) -> Option<Hint> {
    let first = scan(text, &[start], end).ok()?.blocks.into_iter().next()?;
    Some(lines::hint_for(text, with_blank_lines(text, &first.whole)))
}

pub(super) fn set(text: &str, start: &str, end: &str, value: Option<&Value>, hint: &Hint) -> Edited {
    let contents: Vec<&str> = match value {
        Some(Value::Array(all)) => all.iter().filter_map(Value::as_str).collect(),
        one => one.and_then(Value::as_str).into_iter().collect(),
    };
    let blocks = scan(text, &[start], end)?.blocks;
    let mut edited = text.to_owned();
    for _ in contents.len()..blocks.len() {
        let last = scan(&edited, &[start], end)?.blocks.pop().ok_or_else(Fault::unverified)?;
        edited = cut(&edited, &last.whole);
    }
    for (index, content) in contents.iter().enumerate() {
        let found = scan(&edited, &[start], end)?.blocks;
        edited = match (found.get(index), &hint.raw) {
            (Some(block), _) => {
                let eol = text::eol(&edited, block.inner.start);
                text::replace(&edited, block.inner.clone(), &spell(content, eol))
            }
            (None, Some(raw)) if index == 0 => put_back(&edited, raw, hint)?,
            (None, _) => append(&edited, start, content, end)?,
        };
    }
    let reads_back = get(&edited, start, end).is_ok_and(|found| found.as_ref() == value);
    if !reads_back || outside(text, start, end)? != outside(&edited, start, end)? {
        let cause =
            "the block would not read back as written: its content holds a marker or an open code fence";
        let fault = Fault::unsafe_edit(0, cause, "take the marker out of the content, or close its fence");
        return Err(Fault { at: None, ..fault });
    }
    if value.is_none() { lines::keeps_a_body(edited, "block") } else { Ok(edited) }
}

/// The lines that are neither blank nor part of the block.
fn outside<'a>(text: &'a str, start: &str, end: &str) -> Result<Vec<&'a str>, Fault> {
    let blocks = scan(text, &[start], end)?.blocks;
    let inside = |at: usize| {
        blocks
            .get(blocks.partition_point(|block| block.whole.end <= at))
            .is_some_and(|block| block.whole.start <= at)
    };
    let kept = text::lines(text, text::start(text)).filter(|line| !line.is_blank() && !inside(line.start));
    Ok(kept.map(|line| line.text).collect())
}

fn spell(content: &str, eol: &str) -> String {
    content.lines().flat_map(|line| [line, eol]).collect()
}

fn append(text: &str, start: &str, content: &str, end: &str) -> Edited {
    if let Some(fence) = text::open_fence(text, body_start(text)) {
        let cause = "this code fence never closes, so a block at the end of the file would be code";
        return Err(Fault::unsafe_edit(fence, cause, "close the fence"));
    }
    let eol = text::eol(text, text.len());
    let gap = match text::lines(text, text::start(text)).last() {
        None => 0,
        Some(last) => usize::from(!text.ends_with('\n')) + usize::from(!last.is_blank()),
    };
    Ok(format!("{text}{}{start}{eol}{}{end}{eol}", eol.repeat(gap), spell(content, eol)))
}

fn with_blank_lines(text: &str, block: &Range<usize>) -> Range<usize> {
    let above = text::lines(&text[..block.start], text::start(text)).filter(|line| !line.is_blank()).last();
    above.map_or(text::start(text), |line| line.end)..blank_lines(text, block.end).end
}

fn blank_lines(text: &str, from: usize) -> Range<usize> {
    from..text::lines(text, from).take_while(text::Line::is_blank).last().map_or(from, |line| line.end)
}

/// Removes a block. One blank line stays between paragraphs, and none at either end of the file.
fn cut(text: &str, block: &Range<usize>) -> String {
    let region = with_blank_lines(text, block);
    let between = region.start > text::start(text) && region.end < text.len();
    let kept = if between && region != *block { text::eol(text, region.start) } else { "" };
    text::replace(text, region, kept)
}

/// Reverses [`cut`], given the region that it replaced.
fn put_back(text: &str, raw: &str, hint: &Hint) -> Edited {
    let gap = blank_lines(text, lines::place(text, hint)?);
    let ends_blank = text::lines(raw, 0).last().is_some_and(|line| line.is_blank());
    let left_by_cut = hint.before.is_some() && (ends_blank || raw.starts_with(['\r', '\n']));
    let end = if left_by_cut { text::line_end(text, gap.start).min(gap.end) } else { gap.start };
    Ok(lines::insert(text, gap.start..end, raw))
}
