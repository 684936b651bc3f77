//! Makes a fixed set of edits to whatever text libFuzzer invents. An editor may refuse; it may not
//! panic, nor change anything else, as judged by checks that it does not share.

#![no_main]

#[allow(dead_code, unused_imports, reason = "only the editors are used")]
#[path = "../../src/document/mod.rs"]
mod document;

/// The one thing that the editors take from outside their folder. Any digest does for them.
mod system {
    pub mod disk {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

        pub fn digest(bytes: &[u8]) -> String {
            format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)).repeat(4)
        }
    }
}

use std::rc::Rc;

use document::{Dialect, Document, Format, Hint, Revision, Slot, equal};
use serde_json::value::RawValue;
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    static EDITOR: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("FUZZ_EDITOR").unwrap());
    match EDITOR.as_str() {
        "tools" => tools(text),
        "header" => header(text),
        "blocks" => blocks(text),
        "json" => json(text),
        "jsonc" => jsonc(text),
        "toml" => toml(text),
        _ => patch(text),
    }
});

/// The edited document, which holds the value. Taking the edit back must not panic either, and
/// where it succeeds the slot is as it was.
fn edit(old: &Document, slot: &Slot, value: Option<&Value>) -> Option<Rc<Document>> {
    let old = Rc::new(Document::new(old.format(), Some(old.text().to_owned())));
    let (prior, hint) = (old.get(slot).ok()?, Revision::new(old.clone()).hint(slot));
    if equal(prior.as_ref(), value) {
        return None;
    }
    let new = set(old, slot, value, &Hint::default())?;
    assert!(equal(new.get(slot).unwrap().as_ref(), value), "{slot}: {:?}", new.text());
    if let Some(back) = set(new.clone(), slot, prior.as_ref(), &hint) {
        assert!(equal(back.get(slot).unwrap().as_ref(), prior.as_ref()), "{slot}: {:?}", back.text());
    }
    Some(new)
}

fn set(document: Rc<Document>, slot: &Slot, value: Option<&Value>, hint: &Hint) -> Option<Rc<Document>> {
    let mut revision = Revision::new(document);
    revision.set(slot, value, hint).ok()?;
    revision.write().ok()
}

/// Makes all the edits in one revision. That must read as they do when each is written on its own.
fn edit_together(old: &Document, edits: &[(Slot, Option<Value>)]) {
    let mut stepwise = Rc::new(Document::new(old.format(), Some(old.text().to_owned())));
    let mut revision = Revision::new(stepwise.clone());
    // The text picks the edits and their order, so that the fuzzer varies those too.
    let picks = old.text().bytes().rev().take(6).map(|byte| &edits[usize::from(byte) % edits.len()]);
    for (slot, value) in picks {
        let Some(next) = edit(&stepwise, slot, value.as_ref()) else { continue };
        if revision.set(slot, value.as_ref(), &Hint::default()).is_err() {
            return;
        }
        assert!(equal(revision.get(slot).unwrap().as_ref(), value.as_ref()), "{slot}: {:?}", next.text());
        stepwise = next;
    }
    let Ok(together) = revision.write() else { return };
    for (slot, _) in edits {
        let (Ok(found), Ok(expected)) = (together.get(slot), stepwise.get(slot)) else { continue };
        assert!(
            equal(found.as_ref(), expected.as_ref()),
            "{slot}: {:?} {:?}",
            together.text(),
            stepwise.text()
        );
    }
}

/// Whether `short` is `long` with some items left out.
fn is_within<T: PartialEq>(short: impl IntoIterator<Item = T>, long: impl IntoIterator<Item = T>) -> bool {
    let mut long = long.into_iter();
    short.into_iter().all(|item| long.any(|other| other == item))
}

fn tools(text: &str) {
    let old = Document::new(Format::Markdown, Some(text.to_owned()));
    let words = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<Vec<_>>();
    let body = |text: &str| text[document::front_matter::body_start(text)..].to_owned();
    for dialect in [Dialect::ByLine, Dialect::Yaml, Dialect::Sequence] {
        let names =
            |document: &Document| document.get(&Slot::ToolList { list: "tools".into(), dialect }).ok()?;
        for (name, present) in
            [("new", true), ("Bash(x y:*)", true), ("a", false), ("b", false), ("\"*\": false", false)]
        {
            let slot = Slot::Tool { list: "tools".into(), dialect, name: name.into() };
            let Some(new) = edit(&old, &slot, present.then_some(&json!(true))) else { continue };
            let others = |document| {
                names(document)
                    .iter()
                    .flat_map(|names| names.as_array().unwrap().clone())
                    .filter(|other| other != name)
                    .collect::<Vec<_>>()
            };
            assert_eq!((body(text), others(&old)), (body(new.text()), others(&new)));
            let was_blank = others(&old).is_empty();
            assert!(
                if present {
                    was_blank || is_within(text.chars(), new.text().chars())
                } else {
                    is_within(words(new.text()), words(text))
                },
                "{:?}",
                new.text()
            );
        }
    }
}

/// Keys of a front matter, and the ranked keys inside one. The others keep their values and their order.
fn header(text: &str) {
    let old = Document::new(Format::Markdown, Some(text.to_owned()));
    let body = |text: &str| text[document::front_matter::body_start(text)..].to_owned();
    let whole = |document: &Document, key: &str| document.get(&Slot::key(&[key])).ok().flatten();
    let model = Slot::Header { key: "model".into() };
    for (slot, value) in [
        (Slot::ranked(&["permission", "bash"]), Some(json!("deny"))),
        (Slot::ranked(&["permission", "s_*"]), Some(json!("allow"))),
        (Slot::ranked(&["permission", "*"]), None),
        (model.clone(), Some(json!("a: #b"))),
        (model, None),
    ] {
        let Some(new) = edit(&old, &slot, value.as_ref()) else { continue };
        assert_eq!(body(text), body(new.text()), "{:?}", new.text());
        assert_eq!(whole(&old, "name"), whole(&new, "name"), "{:?}", new.text());
        let key = slot.key_path().map_or("", |path| &path[1]);
        let others = |document| without(whole(document, "permission").unwrap_or(json!({})), key);
        if others(&old).is_object() && others(&old) != json!({}) {
            assert_eq!(others(&old).to_string(), others(&new).to_string(), "{:?}", new.text());
        }
    }
}

fn blocks(text: &str) {
    let old = Document::new(Format::Markdown, Some(text.to_owned()));
    let lines = |text: &str| {
        // To the editors, one kind of space is as good as another.
        text.replace('\u{feff}', "")
            .replace(|c: char| c.is_whitespace() && !matches!(c, '\n' | '\r'), " ")
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let (start, end) = ("<!-- a-x -->", "<!-- /a -->");
    let block = Slot::Block { start: start.into(), end: end.into() };
    // Whatever no opener and closer could enclose must survive.
    let all = lines(text);
    let first = all.iter().position(|line| line == start).unwrap_or(all.len());
    let last =
        all.iter().rposition(|line| line == end).filter(|last| *last > first).map_or(first, |last| last + 1);
    for content in [None, Some(json!("one\n\ntwo"))] {
        let Some(new) = edit(&old, &block, content.as_ref()) else { continue };
        assert!(is_within(all[..first].iter().chain(&all[last..]), &lines(new.text())), "{:?}", new.text());
        assert!(content.is_some() || is_within(lines(new.text()), lines(text)));
    }
    for becomes in [None, Some("- new")] {
        let line = Slot::Line { starts_with: "- old".into(), becomes: becomes.map(Into::into) };
        let exists = matches!(old.get(&line), Ok(Some(_)));
        let Some(new) = exists.then(|| edit(&old, &line, becomes.map(Value::from).as_ref())).flatten() else {
            continue;
        };
        let rest = |text: &str| {
            lines(text)
                .into_iter()
                .filter(|line| !line.starts_with("- old") && line != "- new")
                .collect::<Vec<_>>()
        };
        assert_eq!(rest(text), rest(new.text()));
    }
}

/// Edits of `a.b` and the like below `base`.
fn tree_edits(base: &[&str]) -> Vec<(Slot, Option<Value>)> {
    let at = |keys: &[&'static str]| [base, keys].concat();
    vec![
        (Slot::key(&at(&["a"])), None),
        (Slot::key(&at(&["a", "b"])), None),
        (Slot::key(&at(&["a", "b"])), Some(json!("1: #\n"))),
        (Slot::key(&at(&["a", "new"])), Some(json!({"x": [1, {"y": null}]}))),
        (Slot::key(&at(&["l"])), Some(json!(["m", "z"]))),
        (Slot::member(&at(&["l"]), "new"), Some(json!(true))),
        (Slot::member(&at(&["l"]), "m"), None),
    ]
}

/// A value without the key that an edit is for.
fn without(mut value: Value, key: &str) -> Value {
    value.as_object_mut().map(|pairs| pairs.shift_remove(key));
    value
}

fn json(text: &str) {
    let old = Document::new(Format::Json, Some(text.to_owned()));
    let parse = |text: &str| serde_json::from_str::<Value>(text.strip_prefix('\u{feff}').unwrap_or(text));
    let content = text.strip_prefix('\u{feff}').unwrap_or(text).trim_matches([' ', '\t', '\r', '\n']);
    let is_object = content.starts_with('{') && serde_json::from_str::<&RawValue>(content).is_ok();
    assert_eq!(old.value(&[""; 0]).is_ok(), is_object || content.is_empty());
    edit_together(&old, &tree_edits(&[]));
    for (slot, value) in tree_edits(&[]) {
        let (Some(new), Ok(before)) = (edit(&old, &slot, value.as_ref()), parse(text)) else { continue };
        let after = parse(new.text()).unwrap();
        let (Slot::Key { path } | Slot::Member { path, .. }) = &slot else { unreachable!() };
        if let [outer, inner] = &path[..] {
            assert!(
                before[outer].is_null()
                    || without(before[outer].clone(), inner) == without(after[outer].clone(), inner)
            );
        }
        assert_eq!(without(before, &path[0]), without(after, &path[0]));
    }
}

/// The strict JSON of a text, its comments, and how many trailing commas it has.
fn without_extras(text: &str) -> Option<(String, Vec<&str>, usize)> {
    let (mut strict, mut comments, mut commas) = (String::new(), Vec::new(), 0);
    let mut rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    while let Some(c) = rest.chars().next() {
        let length = match c {
            '/' if rest.starts_with("//") => rest.find(['\r', '\n']).unwrap_or(rest.len()),
            '/' => rest.strip_prefix("/*")?.find("*/")? + 4,
            '"' => serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>().next()?.ok()?.get().len(),
            _ => c.len_utf8(),
        };
        let before_comma = strict.trim_end_matches([' ', '\t', '\r', '\n']).strip_suffix(',');
        if let ('}' | ']', Some(before)) = (c, before_comma)
            && !before.trim_end().ends_with(['{', '[', ','])
        {
            strict.truncate(before.len());
            commas += 1;
        }
        if c == '/' {
            comments.push(&rest[..length]);
        }
        strict += if c == '/' { " " } else { &rest[..length] };
        rest = &rest[length..];
    }
    Some((strict, comments, commas))
}

/// Each edit must mean what it means in the same text as strict JSON.
fn jsonc(text: &str) {
    let old = Document::new(Format::Jsonc, Some(text.to_owned()));
    let as_strict = |text: &str| Document::new(Format::Json, Some(format!(" {text}")));
    let Some((strict, comments, commas)) = without_extras(text) else {
        return assert!(old.content().is_err());
    };
    let strict = as_strict(&strict);
    assert_eq!(old.value(&[""; 0]).is_ok(), strict.value(&[""; 0]).is_ok());
    edit_together(&old, &tree_edits(&[]));
    for (slot, value) in tree_edits(&[]) {
        let (new, expected) = (edit(&old, &slot, value.as_ref()), edit(&strict, &slot, value.as_ref()));
        assert_eq!(new.is_some(), expected.is_some(), "{slot}");
        let (Some(new), Some(expected)) = (new, expected) else { continue };
        let (found, new_comments, new_commas) = without_extras(new.text()).unwrap();
        assert_eq!(as_strict(&found).content().ok(), expected.content().ok(), "{:?}", new.text());
        assert!(is_within(&new_comments, &comments) && new_commas <= commas, "{:?}", new.text());
        assert_eq!(new.text().starts_with('\u{feff}'), text.starts_with('\u{feff}'));
        // Only a key that was there can take comments along.
        if matches!(slot, Slot::Member { .. }) || !old.has(&slot) {
            assert_eq!(new_comments, comments, "{:?}", new.text());
        }
    }
}

fn toml(text: &str) {
    let old = Document::new(Format::Toml, Some(text.to_owned()));
    let parse = |text: &str| toml::from_str::<toml::Table>(text);
    let (Ok(_), Ok(before)) = (old.value(&[""; 0]), parse(text)) else { return };
    let mut edits = tree_edits(&[]);
    edits.extend([
        (Slot::key(&["a", "new"]), Some(json!({"x": [1, {"y": "\u{7f}"}]}))),
        (Slot::key(&["a", "c"]), Some(json!({"d": {"e": 1}}))),
        (Slot::member(&["l"], json!({"m": 2})), Some(json!(true))),
        (Slot::member(&["l"], json!({"m": 1})), None),
    ]);
    edit_together(&old, &edits);
    for (slot, value) in edits {
        let Some(new) = edit(&old, &slot, value.as_ref()) else { continue };
        let (Slot::Key { path } | Slot::Member { path, .. }) = &slot else { unreachable!() };
        // As text, because `nan` equals nothing.
        let rest = |mut table: toml::Table| {
            let inner = table.remove(&path[0]).filter(|_| path.len() == 2);
            let mut inner = inner.and_then(|inner| inner.as_table().cloned()).unwrap_or_default();
            inner.remove(&path[path.len() - 1]);
            [table, inner].map(|table| serde_json::to_value(table).map(|value| document::canonical(&value)).ok())
        };
        assert_eq!(rest(before.clone()), rest(parse(new.text()).unwrap()), "{:?}", new.text());
        if matches!(old.get(&slot), Ok(None)) {
            assert!(is_within(text.chars(), new.text().chars()), "{:?}", new.text());
        }
    }
}

fn patch(text: &str) {
    let old = Document::new(Format::Patch, Some(text.to_owned()));
    let Ok(before) = old.entries().map(Option::unwrap_or_default) else { return };
    let mut edits = [tree_edits(&["row a", "config"]), tree_edits(&["override a", "config"])].concat();
    edits.extend([
        (Slot::key(&["row a"]), None),
        (Slot::key(&["override a"]), None),
        (Slot::key(&["row new"]), Some(json!({"name": "n"}))),
    ]);
    edit_together(&old, &edits);
    let is_other = |entry: &&Value| {
        !entry.to_string().contains("\"id\":\"a\"") && !entry.to_string().contains("\"id\":\"new\"")
    };
    for (slot, value) in edits {
        let Some(new) = edit(&old, &slot, value.as_ref()) else { continue };
        let after = new.entries().unwrap().expect("a patch without a list stops DSH");
        assert!(
            is_within(before.iter().filter(is_other), after) && after.len().abs_diff(before.len()) <= 1,
            "{:?}",
            new.text()
        );
        if matches!((&slot, &value), (Slot::Member { .. }, Some(_))) {
            assert!(new.text().matches('#').count() >= text.matches('#').count(), "{:?}", new.text());
        }
    }
}
