//! Pi's packages, each known by its name.

use serde_json::{Value, json};

use super::{PI, refused, settle};
use crate::support::Home;

fn home(packages: &Value) -> Home {
    let home = Home::volatile();
    home.write(PI, json!({"packages": packages}).to_string());
    home
}

fn rule(keys: &str) -> String {
    format!("[settings.p]\nkey = ['packages']\n{keys}\n")
}

#[test]
fn a_package_has_one_entry_and_the_earlier_one_returns_with_the_rule_gone() {
    let filtered = |source| json!([{"source": source, "extensions": []}]);
    for (live, keys, expected) in [
        (json!(["npm:pkg", "npm:pkg2"]), "add = ['npm:pkg@2.0.0']", json!(["npm:pkg2", "npm:pkg@2.0.0"])),
        (json!(["npm:pkg@2.0.0"]), "add = ['npm:pkg']", json!(["npm:pkg@2.0.0"])),
        (json!(["npm:pkg", "npm:pkg@2.0.0"]), "add = ['npm:pkg']", json!(["npm:pkg@2.0.0"])),
        (json!(["npm:@a/p@1", "npm:@b/p"]), "add = ['npm:@a/p@2']", json!(["npm:@b/p", "npm:@a/p@2"])),
        (
            json!(["https://h.invalid/a/b.git"]),
            "add = ['git:h.invalid/a/b@v2']",
            json!(["git:h.invalid/a/b@v2"]),
        ),
        (filtered("npm:pkg@1"), "add = ['npm:pkg@2']", filtered("npm:pkg@2")),
        (json!(["npm:pkg@1"]), "add = ['npm:pkg@2']\nexisting = 'keep'", json!(["npm:pkg@1"])),
        (json!([]), "add = ['npm:pkg', 'npm:pkg@2']", json!(["npm:pkg@2"])),
    ] {
        let home = home(&live);
        settle(home.policy(&rule(keys)));
        assert_eq!(home.json(PI)["packages"], expected, "{keys} on {live}");
        home.policy("").apply();
        assert_eq!(home.json(PI)["packages"], live, "{keys} on {live}");
    }
}

#[test]
fn the_entry_follows_the_policy_from_version_to_version() {
    let home = home(&json!([]));
    for source in ["npm:pkg@1", "npm:pkg@2", "npm:pkg", "npm:pkg@3"] {
        settle(home.policy(&format!("[settings.p]\nmerge.packages = ['{source}']")));
        assert_eq!(home.json(PI)["packages"], json!([source]));
    }
    settle(home.edit(PI, "npm:pkg@3", "npm:pkg@4"));
    assert_eq!(home.json(PI)["packages"], json!(["npm:pkg@3"]));
}

#[test]
fn a_removal_takes_every_version_but_one_that_a_rule_adds() {
    let live = json!(["npm:pkg@1", {"source": "npm:pkg"}, "npm:other"]);
    for (keys, expected) in [
        ("remove = ['npm:pkg']", json!(["npm:other"])),
        ("remove = ['npm:pkg@1']\nadd = ['npm:pkg@2']", json!(["npm:other", {"source": "npm:pkg@2"}])),
    ] {
        let home = home(&live);
        settle(home.policy(&rule(keys)));
        assert_eq!(home.json(PI)["packages"], expected);
        home.restore();
        assert_eq!(home.json(PI)["packages"], live);
    }
}

#[test]
fn two_versions_in_one_policy_are_an_error() {
    refused(&home(&json!([])), &rule("add = ['npm:pkg@1', 'npm:pkg@2']"), 2).says("two entries");
}
