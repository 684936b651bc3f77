//! Skips JSON that nobody asks for, and checks its syntax on the way.
//!
//! Every session's start goes through all of `.claude.json`, which is mostly indentation and long
//! strings. Taking those sixteen bytes at a time is several times faster than serde_json, against
//! which the tests hold this. Each function takes an offset and returns the one after what it
//! skipped, or None if that is not valid.

const CHUNK: usize = 16;

/// Any value, however deep. As in JavaScript, a string may hold a lone surrogate.
pub fn value(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut closers = Vec::new();
    loop {
        at = match *bytes.get(at)? {
            b'"' => string(bytes, at)?,
            opener @ (b'{' | b'[') => {
                let (closer, inside) = (closer_of(opener), space(bytes, at + 1));
                if *bytes.get(inside)? != closer {
                    closers.push(closer);
                    at = member(bytes, inside, closer)?;
                    continue;
                }
                inside + 1
            }
            b'-' | b'0'..=b'9' => number(bytes, at)?,
            _ => {
                at + ["true", "false", "null"]
                    .iter()
                    .find(|word| bytes[at..].starts_with(word.as_bytes()))?
                    .len()
            }
        };
        loop {
            let Some(&closer) = closers.last() else { return Some(at) };
            at = space(bytes, at);
            match *bytes.get(at)? {
                b',' => break at = member(bytes, space(bytes, at + 1), closer)?,
                found if found == closer => at += 1,
                _ => return None,
            }
            closers.pop();
        }
    }
}

pub fn closer_of(opener: u8) -> u8 {
    if opener == b'{' { b'}' } else { b']' }
}

/// What comes before the value in a member: nothing in an array.
#[inline(always)]
fn member(bytes: &[u8], at: usize, closer: u8) -> Option<usize> {
    if closer == b']' { Some(at) } else { colon(bytes, string(bytes, at)?) }
}

/// With the space around it.
#[inline(always)]
pub fn colon(bytes: &[u8], at: usize) -> Option<usize> {
    let at = space(bytes, at);
    (*bytes.get(at)? == b':').then(|| space(bytes, at + 1))
}

#[inline(always)]
pub fn space(bytes: &[u8], mut at: usize) -> usize {
    loop {
        at = match bytes.get(at) {
            Some(b'\n') => until(bytes, at + 1, |byte| byte != b' '),
            Some(b' ' | b'\t' | b'\r') => at + 1,
            _ => return at,
        };
    }
}

#[inline(always)]
pub fn string(bytes: &[u8], mut at: usize) -> Option<usize> {
    if *bytes.get(at)? != b'"' {
        return None;
    }
    loop {
        at = until(bytes, at + 1, |byte| (byte == b'"') | (byte == b'\\') | (byte < b' '));
        at += match bytes[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 1,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 5,
            _ => return None,
        };
    }
}

fn number(bytes: &[u8], mut at: usize) -> Option<usize> {
    let digits = |at: usize| Some(until(bytes, at, |byte| !byte.is_ascii_digit())).filter(|&end| end > at);
    at += usize::from(bytes.get(at) == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    match bytes[at..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(at + 2),
        [b'e' | b'E', ..] => digits(at + 1),
        _ => Some(at),
    }
}

/// The first byte that stops, or the end. The compiler turns the test of a chunk into vector instructions.
#[inline(always)]
fn until(bytes: &[u8], mut at: usize, stops: impl Fn(u8) -> bool) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk::<CHUNK>() {
        let mut marks = [0; CHUNK];
        for (mark, &byte) in marks.iter_mut().zip(chunk) {
            *mark = if stops(byte) { 0xff } else { 0 };
        }
        match u128::from_le_bytes(marks) {
            0 => at += CHUNK,
            marks => return at + marks.trailing_zeros() as usize / 8,
        }
    }
    at + bytes[at..].iter().take_while(|&&byte| !stops(byte)).count()
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    const SAMPLE: &str = "{\n                  \"a key of more than sixteen bytes\": [-0.5e+10, 10E2, 0, true, false, null, [], {}],\r\n\t\
                          \"é\\u00e9\\ud800\\\"\\\\\\/\\b\\f\\n\\r\\t\" : {\"b\":[[\"\"] , { } ]}}";
    const PIECES: [&str; 30] = [
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "\"",
        "\"a\"",
        "\\",
        "\\u",
        "00e9",
        "x",
        "0",
        "1",
        "-",
        "+",
        ".",
        "e",
        "true",
        "nul",
        "null",
        " ",
        "\n",
        "\t",
        "\u{1}",
        "\u{c}",
        "\u{7f}",
        "\u{a0}",
        "                 ",
        "",
    ];

    fn agree(text: &str) {
        let bytes = text.as_bytes();
        let ours = value(bytes, space(bytes, 0)).is_some_and(|end| space(bytes, end) == bytes.len());
        assert_eq!(ours, serde_json::from_str::<&RawValue>(text).is_ok(), "{text:?}");
    }

    #[test]
    fn serde_json_agrees_on_every_small_change_to_a_text() {
        assert_eq!(value(SAMPLE.as_bytes(), 0), Some(SAMPLE.len()));
        for (at, found) in SAMPLE.char_indices() {
            let (before, after) = SAMPLE.split_at(at);
            agree(before);
            agree(after);
            for piece in PIECES {
                agree(&format!("{before}{piece}{after}"));
                agree(&format!("{before}{piece}{}", &after[found.len_utf8()..]));
            }
        }
    }

    #[test]
    fn serde_json_agrees_on_every_short_text() {
        for [a, b, c] in
            PIECES.iter().flat_map(|a| PIECES.iter().flat_map(move |b| PIECES.map(|c| [a, b, c])))
        {
            for (open, close) in [("", ""), ("[", "]"), ("\"", "\""), ("{\"a\"", "}")] {
                agree(&format!("{open}{a}{b}{c}{close}"));
            }
        }
    }
}
