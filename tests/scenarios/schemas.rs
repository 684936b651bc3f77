//! The files of `schemas/` are those that the types generate.

use crate::support::Home;

#[test]
fn the_schemas_are_current() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let generated = Home::new().run(&["schema", name]).exits(0).stdout;
        let remedy = format!("run: cargo run -- schema {name} > schemas/{name}.json");
        assert!(std::fs::read_to_string(&path).unwrap() == generated, "{remedy}");
    }
}

#[test]
fn the_policy_schema_is_the_default() {
    assert_eq!(Home::new().run(&["schema"]).exits(0).json()["title"], "reconcile policy");
}
