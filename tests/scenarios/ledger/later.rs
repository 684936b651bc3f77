//! A ledger that a later release has written to: what this one does not know is kept, and the rest works.

use serde_json::Value;

use super::*;

fn record(home: &Home, file: &str) -> Value {
    home.json(LEDGER)["files"][home.path(file).as_str()].clone()
}

fn change_record(home: &Home, file: &str, change: impl FnOnce(&mut Value)) {
    let mut ledger = home.json(LEDGER);
    change(&mut ledger["files"][home.path(file).as_str()]);
    home.write(LEDGER, ledger.to_string());
}

#[test]
fn a_claim_of_an_unknown_harness_or_slot_outlasts_edits_of_its_file() {
    let changes: [fn(&mut Value); 2] = [
        |claim| claim["owner"]["harness"] = "future".into(),
        |claim| claim["slot"] = json!({"cell": {"row": 1}}),
    ];
    for change in changes {
        let home = home();
        converge(&home, &[&theme("dark")]);
        change_record(&home, SETTINGS, |record| change(&mut record["done"]["claims"][0]));
        let claims = record(&home, SETTINGS)["done"]["claims"].clone();
        converge(&home, &[DENY, GREP]);
        home.edit(SETTINGS, r#""ours""#, "").restore();
        assert_eq!(record(&home, SETTINGS)["done"]["claims"], claims);
        assert_eq!(home.json(SETTINGS)["theme"], "dark");
        assert_eq!(home.read(AGENT), agent("read, bash"));
        assert!(String::from_utf8_lossy(&blobs(&home)[0]).contains("light"));
    }
}

#[test]
fn a_record_of_an_unknown_format_or_lock_is_kept_with_its_blob_and_its_file() {
    for (key, value) in [("format", json!("ini")), ("locks", json!([{"semaphore": "name"}]))] {
        let home = home();
        converge(&home, &[&theme("dark")]);
        change_record(&home, SETTINGS, |record| record[key] = value);
        let state = || (record(&home, SETTINGS), blobs(&home), home.read(SETTINGS));
        let before = state();
        converge(&home, &[GREP]);
        home.policy(DENY).run(&["--apply"]).exits(2).says("upgrade reconcile");
        home.restore();
        assert_eq!(state(), before);
        assert_eq!(home.read(AGENT), agent("read, bash"));
    }
}
