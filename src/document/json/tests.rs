//! The bytes that each edit leaves beside comments and trailing commas.

use std::rc::Rc;

use serde_json::{Value, json};

use crate::document::{Document, Format, Hint, Revision, Slot};

fn document(text: &str) -> Document {
    Document::new(Format::Jsonc, Some(text.to_owned()))
}

#[track_caller]
fn set(text: &str, slot: &Slot, value: Option<&Value>, hint: &Hint) -> String {
    let mut revision = Revision::new(Rc::new(document(text)));
    revision.set(slot, value, hint).unwrap();
    revision.write().unwrap_or_else(|fault| panic!("{text:?}: {fault:?}")).text().to_owned()
}

/// With `'` for `"`.
fn variants(text: &str) -> [String; 3] {
    let text = text.replace('\'', "\"");
    [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text]
}

#[test]
fn an_addition_leaves_each_comment_on_its_line_and_goes_without_a_trace() {
    let (key, member) = (Slot::key(&["n"]), Slot::member(&["l"], "n"));
    for (old, slot, new) in [
        ("{\n  'a': 1 // é, 'b'\n}", &key, "{\n  'a': 1, // é, 'b'\n  'n': true\n}"),
        ("{\n  'a': 1, // one\n}", &key, "{\n  'a': 1, // one\n  'n': true,\n}"),
        ("{\n\t'a': 1,\n}", &key, "{\n\t'a': 1,\n\t'n': true,\n}"),
        ("{\n  'a': 1\n  // 'b': 2\n}", &key, "{\n  'a': 1,\n  'n': true\n  // 'b': 2\n}"),
        ("{\n  'a': 1 /* x\n y */\n}", &key, "{\n  'a': 1, /* x\n y */\n  'n': true\n}"),
        ("// top\n{\n  // none\n}\n// end", &key, "// top\n{\n  // none\n  'n': true\n}\n// end"),
        ("{ /* none */ }", &key, "{ /* none */ 'n': true }"),
        ("{'a': 'http://x/*',}", &key, "{'a': 'http://x/*', 'n': true,}"),
        ("{'l': ['m' /* m */]}", &member, "{'l': ['m', 'n' /* m */]}"),
        ("{'l': [ // none\n]}", &member, "{'l': [ // none\n'n'\n]}"),
    ] {
        for (old, new) in variants(old).into_iter().zip(variants(new)) {
            assert_eq!(set(&old, slot, Some(&json!(true)), &Hint::default()), new);
            assert_eq!(set(&new, slot, None, &Hint::default()), old);
        }
    }
    assert_eq!(set("// c", &key, Some(&json!(1)), &Hint::default()), "// c\n{\n  \"n\": 1\n}\n");
}

#[test]
fn a_removal_leaves_the_comments_around_it_and_no_new_trailing_comma() {
    for (old, new) in [
        ("{\n  // on n\n  'n': 1, // why\n  'z': 2\n}", "{\n  // on n\n  // why\n  'z': 2\n}"),
        ("{\n  'a': 1,\n  // on n\n  'n': 2\n}", "{\n  'a': 1\n  // on n\n}"),
        ("{\n  'a': 1,\n  'n': 2 // why\n}", "{\n  'a': 1\n  // why\n}"),
        ("{\n  'n': 1,\n}", "{\n}"),
        ("{'a': 1, // a\n'n': 2}", "{'a': 1 // a\n}"),
    ] {
        for (old, new) in variants(old).into_iter().zip(variants(new)) {
            assert_eq!(set(&old, &Slot::key(&["n"]), None, &Hint::default()), new);
        }
    }
}

#[test]
fn a_value_that_is_put_back_has_its_comments() {
    let (text, slot) = ("{\n  \"s\": {\n    // mine\n    \"a\": [1,],\n  }\n}", Slot::key(&["s"]));
    let hint = Revision::new(Rc::new(document(text))).hint(&slot);
    assert_eq!(set(&set(text, &slot, None, &Hint::default()), &slot, Some(&json!({"a": [1]})), &hint), text);
    assert!(document(text).has_comment_in(&slot));
    assert_eq!(document(text).trailing_comma(), text.find(",]"));
}

#[test]
fn edits_made_together_keep_their_order() {
    let old = "{\n  \"a\": 1, // a\n  \"b\": 2, // b\n  \"c\": 3 // c\n}";
    let mut revision = Revision::new(Rc::new(document(old)));
    for (key, value) in [("c", None), ("b", None), ("x", Some(json!(4))), ("y", Some(json!(5)))] {
        revision.set(&Slot::key(&[key]), value.as_ref(), &Hint::default()).unwrap();
    }
    let new = "{\n  \"a\": 1, // a\n  \"x\": 4,\n  \"y\": 5\n  // b\n  // c\n}";
    assert_eq!(revision.write().unwrap().text(), new);
}

#[test]
fn what_no_reader_of_comments_accepts_is_refused_with_its_place() {
    for (text, at) in [("{} /* x", 3), ("{\n# x\n}", 2), ("{,}", 1), ("{\"a\": [1,,]}", 9), ("{} / x", 3)] {
        assert_eq!(document(text).content().unwrap_err().at, Some(at), "{text}");
    }
    assert!(Document::new(Format::Json, Some("{} // x".into())).content().is_err());
}
