//! Spells out the characters that could steer a terminal, or make a text read as something that it is not.

/// Controls, marks of direction, and what Unicode draws as nothing or as a blank.
fn is_invisible(c: char) -> bool {
    let is_odd_space = c.is_whitespace() && !c.is_ascii();
    let is_format = matches!(
        u32::from(c),
        0xAD | 0x34F | 0x61C | 0x115F..=0x1160 | 0x17B4..=0x17B5 | 0x180B..=0x180F | 0x200B..=0x200F
            | 0x202A..=0x202E | 0x2060..=0x206F | 0x2800 | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF | 0xFFA0
            | 0xFFF0..=0xFFFB | 0x13430..=0x1343F | 0x1BCA0..=0x1BCA3 | 0x1D173..=0x1D17A | 0xE0000..=0xE0FFF
    );
    c.is_control() || is_odd_space || is_format
}

/// One line for a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // Emoji and some scripts need a joiner or a selector. An escape ends in ASCII, so a run shows.
        let joins = matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0f}')
            && shown.ends_with(|last: char| !last.is_ascii() && !is_invisible(last));
        if is_invisible(c) && c != '\t' && !joins { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// JSON that means the same. It allows these characters as they are, but people read it too.
pub fn in_json(json: &str) -> String {
    in_strings(json, |c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect())
}

/// TOML that means the same, given that its strings are in double quotes.
pub fn in_toml(toml: &str) -> String {
    in_strings(toml, |c| match u32::from(c) {
        code @ ..=0xFFFF => format!("\\u{code:04X}"),
        code => format!("\\U{code:08X}"),
    })
}

/// The writers of both formats have escaped what lies below a space. What is left of that is layout.
fn in_strings(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c > '~' && is_invisible(c) { shown += &escape(c) } else { shown.push(c) }
    }
    shown
}
