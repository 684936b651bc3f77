//! Just enough of the shell's grammar to tell one plain command from anything more.

/// Ends a listed command that takes further arguments.
const OPEN_END: &str = " ...";

/// The words of one plain command, or what makes the line more than that.
pub fn words(line: &str) -> Result<Vec<String>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut rest = line.chars().peekable();
    while let Some(c) = rest.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => word.get_or_insert_default().push(c),
            (_, '$' | '`') => return Err("a substitution"),
            (_, '\\') => {
                let escaped = rest.next_if(|&next| quote.is_none() || "$`\"\\\n".contains(next));
                match escaped {
                    Some('\n') => return Err("a continued line"),
                    escaped => word.get_or_insert_default().push(escaped.unwrap_or(c)),
                }
            }
            (Some(_), _) => word.get_or_insert_default().push(c),
            (None, '\'' | '"') => (quote, word) = (Some(c), word.or(Some(String::new()))),
            (None, ' ' | '\t') => words.extend(word.take()),
            (None, ';' | '&' | '|' | '\n' | '(' | ')') => return Err("chaining"),
            (None, '<' | '>') => return Err("a redirection"),
            (None, '*' | '?' | '[' | '{') => return Err("a glob"),
            (None, '~' | '#') if word.is_none() => return Err("an expansion or a comment"),
            (None, _) => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    if quote.is_some() { Err("an unclosed quote") } else { Ok(words) }
}

/// The fixed start of a listed command that takes further arguments.
pub fn open_ended(listed: &str) -> Option<&str> {
    listed.trim().strip_suffix(OPEN_END)
}

pub fn program(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    name.strip_suffix(".exe").unwrap_or(name)
}

/// Each command of a line, from its program on. This is a rough split, good enough to notice that
/// a brief contradicts itself; the guard never relies on it.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    let rough = |part: &str| part.split_whitespace().map(str::to_owned).collect();
    let split = || line.split([';', '&', '|', '\n', '(', '`']).map(rough).collect();
    let mut commands: Vec<Vec<String>> = words(line).map_or_else(|_| split(), |words| vec![words]);
    for words in &mut commands {
        let is_prelude =
            |word: &&String| word.contains('=') || ["env", "sudo", "exec"].contains(&word.as_str());
        words.drain(..words.iter().take_while(is_prelude).count());
    }
    commands.retain(|words| !words.is_empty());
    commands
}

/// For an interpreter, the letters of the options that take a program as their value.
pub fn interpreter(word: &str) -> Option<&'static str> {
    match program(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "sh" | "bash" | "dash" | "zsh" | "ksh" | "fish" | "python" | "pypy" | "pwsh" => Some("c"),
        "node" | "nodejs" | "bun" | "deno" | "tsx" => Some("ep"),
        "perl" | "ruby" | "lua" | "Rscript" => Some("eE"),
        "php" => Some("r"),
        _ => None,
    }
}

/// Whether a command hands an interpreter its program on the command line.
pub fn runs_inline_code(words: &[String]) -> bool {
    words.iter().enumerate().any(|(place, word)| {
        let Some(letters) = interpreter(word) else { return false };
        // What follows `python -m` is the module's to read.
        words[place + 1..].iter().take_while(|word| *word != "-m").any(|word| match word.strip_prefix('-') {
            Some(long) if long.starts_with('-') => {
                matches!(long.split('=').next(), Some("-eval" | "-print" | "-command"))
            }
            Some(short) => short.chars().take_while(char::is_ascii_alphanumeric).any(|c| letters.contains(c)),
            None => word == "eval",
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_make_one_word_of_anything() {
        let line = r#"git  commit -m 'a; $b' "c \"d\" \x" e\ f '' HEAD~1"#;
        assert_eq!(
            words(line).unwrap(),
            ["git", "commit", "-m", "a; $b", r#"c "d" \x"#, "e f", "", "HEAD~1"]
        );
        for text in ["it's", "", "a b", "$(x)"] {
            assert_eq!(words(&crate::system::process::quoted(text)).unwrap(), [text]);
        }
    }
}
