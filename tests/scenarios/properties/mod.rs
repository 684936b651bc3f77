//! What holds for every home and every policy. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.

mod generate;
mod history;
mod upgrade;

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::Home;

pub fn config() -> ProptestConfig {
    let given = ProptestConfig::default();
    let is_set = |name| std::env::var_os(name).is_some();
    ProptestConfig {
        cases: if is_set("PROPTEST_CASES") { given.cases } else { 24 },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { given.rng_seed } else { RngSeed::Fixed(1) },
        failure_persistence: None,
        ..given
    }
}

fn build(files: &generate::Files) -> Home {
    let home = Home::volatile();
    home.folder(".pi/agent");
    for (path, text) in files.iter().map(|(path, text)| (&**path, &**text)).chain(generate::SKILLS) {
        home.write(path, text);
    }
    home
}

fn policies(most: usize) -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec(generate::policy(), 1..=most)
}

/// A rule may be unmet and rules may contradict each other, but every generated file can be edited.
fn apply(home: &Home, policy: &str) {
    let run = home.policy(policy).run(&["--apply", "--format", "json"]);
    assert!(matches!(run.status, Some(0 | 1)) || run.codes() == ["contradiction"], "{run}");
}

/// An edit that no rule cares about, in each of the user's files but the skill, which is one slot.
fn edit_unrelated(home: &Home, files: &generate::Files) {
    for (path, _) in files.iter().filter(|(path, _)| !path.contains("/skills/")) {
        let text = home.read(path);
        let empty = text.split_once('{').is_some_and(|(_, rest)| rest.trim() == "}");
        match path.ends_with(".json") {
            true => home.edit(path, "{", if empty { "{\"mine\": 1" } else { "{\"mine\": 1," }),
            false if text.contains("model: m") => home.edit(path, "model: m", "model: mine"),
            false => home.edit(path, "# Title", "Mine.\n# Title"),
        };
    }
}

/// What each file says, apart from layout and order: once someone else has written, a restore
/// answers for the content and no longer for each byte.
fn meanings(home: &Home) -> BTreeMap<String, Value> {
    let meaning = |(path, text): (String, String)| {
        let value = if path.ends_with(".json") { sorted(home.json(&path)) } else { words(&text) };
        (path, value)
    };
    home.tree().into_iter().map(meaning).collect()
}

fn words(text: &str) -> Value {
    let words =
        text.split(|c: char| c.is_whitespace() || ",[]'\"".contains(c)).filter(|word| !word.is_empty());
    sorted(words.collect())
}

fn sorted(value: Value) -> Value {
    match value {
        Value::Array(mut members) => {
            members.sort_by_key(Value::to_string);
            members.into()
        }
        Value::Object(members) => members.into_iter().map(|(key, value)| (key, sorted(value))).collect(),
        scalar => scalar,
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_second_apply_writes_nothing(files in generate::home(), policies in policies(3)) {
        let home = build(&files);
        for policy in &policies {
            apply(&home, policy);
            let before = home.stamps();
            let second = home.run(&["--apply"]);
            prop_assert!(home.stamps() == before, "{}", second);
        }
    }

    #[test]
    fn apply_then_restore_is_the_identity(files in generate::home(), policy in generate::policy()) {
        let home = build(&files);
        let before = home.tree();
        apply(&home, &policy);
        home.restore();
        prop_assert_eq!(home.tree(), before);
    }

    #[test]
    fn any_sequence_of_policies_then_restore_is_the_identity(files in generate::home(), policies in policies(4)) {
        let home = build(&files);
        let before = home.tree();
        policies.iter().for_each(|policy| apply(&home, policy));
        home.restore();
        prop_assert_eq!(home.tree(), before);
    }

    #[test]
    fn unrelated_edits_survive_a_restore_and_ours_are_gone(
        files in generate::home(),
        earlier in policies(2),
        later in prop::option::of(generate::policy()),
    ) {
        let (home, untouched) = (build(&files), build(&files));
        earlier.iter().for_each(|policy| apply(&home, policy));
        edit_unrelated(&home, &files);
        edit_unrelated(&untouched, &files);
        later.iter().for_each(|policy| apply(&home, policy));
        let restore = home.restore();
        let (found, expected) = (meanings(&home), meanings(&untouched));
        prop_assert!(found.keys().eq(expected.keys()), "{:?}", found.keys());
        for (path, expected) in expected {
            prop_assert!(found[&path] == expected, "{:?} is not {:?}\n{}", home.read(&path), untouched.read(&path), restore);
        }
    }
}
