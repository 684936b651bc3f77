//! The bytes that each edit leaves, for each way to write a table.

use std::rc::Rc;

use serde_json::{Value, json};

use crate::document::{Document, Format, Hint, Revision, Slot};

fn revision(text: &str) -> Revision {
    Revision::new(Rc::new(Document::new(Format::Toml, Some(text.to_owned()))))
}

#[track_caller]
fn set(text: &str, slot: &Slot, value: Option<&Value>, hint: &Hint) -> String {
    let mut revision = revision(text);
    revision.set(slot, value, hint).unwrap();
    revision.write().unwrap_or_else(|fault| panic!("{text:?}: {fault:?}")).text().to_owned()
}

fn key(dotted: &str) -> Slot {
    Slot::key(&dotted.split('.').collect::<Vec<_>>())
}

fn variants(text: &str) -> [String; 4] {
    [text.to_owned(), text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.trim_end().to_owned()]
}

#[test]
fn an_addition_follows_its_neighbours_and_goes_without_a_trace() {
    let (member, yes) = (Slot::member(&["l"], "n"), json!(true));
    for (old, slot, value, new) in [
        ("a = 1 # one\n\n[t]\n", key("b"), json!("x\n"), "a = 1 # one\nb = \"x\\n\"\n\n[t]\n"),
        ("#:schema s\n# on t\n[t]\n", key("b"), json!(2), "#:schema s\nb = 2\n# on t\n[t]\n"),
        ("[t]\n  a = 1\n[t.u]\n", key("t.b"), json!({"c": 1}), "[t]\n  a = 1\n  b = { c = 1 }\n[t.u]\n"),
        ("t.a = 1\nz = 2\n", key("t.b c"), json!(1.5), "t.a = 1\nt.\"b c\" = 1.5\nz = 2\n"),
        ("t = { a = 1 }\n", key("t.b"), json!([]), "t = { a = 1, b = [] }\n"),
        ("t = {}\n", key("t.b"), json!(1), "t = { b = 1 }\n"),
        ("t = { u.a = 1 }\n", key("t.u.b"), json!(1), "t = { u.a = 1, u.b = 1 }\n"),
        ("a = 1\n", key("s"), json!({"x": {"k": 1}}), "a = 1\n\n[s.x]\nk = 1\n"),
        ("[s.x]\n# k = 1\n\n[z]\n", key("s.y"), json!({"k": 1}), "[s.x]\n# k = 1\n\n[s.y]\nk = 1\n\n[z]\n"),
        ("[s]\nx = { k = 1 }\n", key("s.y"), json!({"k": 1}), "[s]\nx = { k = 1 }\n\n[s.y]\nk = 1\n"),
        ("s.x.k = 1\nz = 2\n", key("s.y"), json!({"k": 1}), "s.x.k = 1\nz = 2\n\n[s.y]\nk = 1\n"),
        ("l = ['m']\n", member.clone(), yes.clone(), "l = ['m', \"n\"]\n"),
        ("l = [\n  'm', # m\n]\n", member.clone(), yes.clone(), "l = [\n  'm', # m\n  \"n\",\n]\n"),
        ("l = [\n  'm' # m\n]\n", member.clone(), yes.clone(), "l = [\n  'm', # m\n  \"n\"\n]\n"),
        (
            "[[l]]\n[l.i]\n[z]\n",
            Slot::member(&["l"], json!({"k": 1})),
            yes,
            "[[l]]\n[l.i]\n\n[[l]]\nk = 1\n[z]\n",
        ),
    ] {
        for (old, new) in variants(old).into_iter().zip(variants(new)) {
            assert_eq!(set(&old, &slot, Some(&value), &Hint::default()), new);
            assert_eq!(set(&new, &slot, None, &Hint::default()), old);
        }
    }
}

#[test]
fn a_removal_takes_all_parts_and_leaves_the_table_around_them() {
    for (old, slot, new) in [
        ("[s.x]\na = 1\n\n# z\n[z]\n\n[s.x.env]\nb = 2\n\n[s.y]\n", key("s.x"), "# z\n[z]\n\n[s.y]\n"),
        ("[s.x]\na = 1\n", key("s.x"), "[s]\n"),
        ("t.a = 1\nz = 2\nt.b = 3\n", key("t"), "z = 2\n"),
        ("t.a = 1\n", key("t.a"), "t = {}\n"),
        ("t = { u.a = 1, v = 2 }\n", key("t.u.a"), "t = { u = {}, v = 2 }\n"),
        ("l = ['m', 'n']\n", Slot::member(&["l"], "m"), "l = ['n']\n"),
        ("a = 1\n\n[[l]]\nk = 1\n", Slot::member(&["l"], json!({"k": 1})), "a = 1\nl = []\n"),
    ] {
        for (old, new) in variants(old).into_iter().zip(variants(new)) {
            assert_eq!(set(&old, &slot, None, &Hint::default()), new);
        }
    }
}

#[test]
fn what_is_put_back_has_its_spelling_and_its_type() {
    for (text, slot) in [
        ("[s.y]\n\n[s.x] # mine\n# why\na = 0x10\n\n[s.x.env]\nb = '''two\nlines'''\n", key("s.x")),
        ("a = 1\nday = 1979-05-27\n", key("day")),
    ] {
        let (value, hint) = (revision(text).get(&slot).unwrap(), revision(text).hint(&slot));
        assert_eq!(set(&set(text, &slot, None, &Hint::default()), &slot, value.as_ref(), &hint), text);
    }
    let day = revision("day = 1979-05-27").get(&key("day")).unwrap();
    assert_eq!(set("", &key("day"), day.as_ref(), &Hint::default()), "day = 1979-05-27\n");
}

#[test]
fn keys_and_tables_that_are_added_together_each_find_their_place() {
    let mut revision = revision("[s.x]\na = 1\n");
    for (slot, value) in [("s.y.a", 1), ("s.z.a", 2), ("s.x.b", 3), ("s.n", 4), ("f.g.h", 5), ("top", 6)] {
        revision.set(&key(slot), Some(&json!(value)), &Hint::default()).unwrap();
    }
    let expected = json!({"s": {"x": {"a": 1, "b": 3}, "y": {"a": 1}, "z": {"a": 2}, "n": 4}, "f": {"g": {"h": 5}}, "top": 6});
    assert_eq!(toml::from_str::<Value>(revision.write().unwrap().text()).unwrap(), expected);
}

#[test]
fn what_toml_cannot_hold_or_does_not_parse_is_refused_with_its_place() {
    let mut with_null = revision("");
    with_null.set(&key("a"), Some(&json!([null])), &Hint::default()).unwrap();
    assert_eq!(with_null.write().unwrap_err().cause, "TOML has no null");
    assert_eq!(revision("a = 1\na = 2\n").get(&key("a")).unwrap_err().at, Some(6));
}
