//! Two copies of a settings file that take turns at its path, as tools that switch profiles do it.

use super::*;

#[test]
fn a_restore_gives_each_copy_its_own_values() {
    let work = json!({"model": "sonnet", "env": {"BASE_URL": "https://work.example.com"}});
    let others = [
        json!({"model": "haiku", "env": {"BASE_URL": "https://home.example.com"}}),
        json!({"model": "haiku"}),
        json!({"theme": "dark", "permissions": {"deny": ["WebSearch"]}}),
    ];
    for other in others {
        for (swaps, is_touched) in [(2, false), (2, true), (3, false), (3, true), (4, true)] {
            let (home, originals) = (home(), [&work, &other]);
            let mut copies = originals.map(Value::to_string);
            home.policy(&[MODEL, DENY].concat());
            for turn in 0..=swaps {
                home.write(SETTINGS, &copies[turn % 2]).apply();
                copies[turn % 2] = home.read(SETTINGS);
            }
            let mut expected = originals[swaps % 2].clone();
            if is_touched {
                home.edit(SETTINGS, "{", r#"{"verbose": true,"#);
                expected["verbose"] = true.into();
            }
            home.restore();
            assert_eq!(home.json(SETTINGS), expected, "{swaps} swaps with {other}");
        }
    }
}

#[test]
fn a_value_changed_by_hand_is_no_other_copy() {
    let home = applied(&[MODEL]);
    home.edit(SETTINGS, "opus", "haiku").apply();
    home.edit(SETTINGS, "light", "dark").restore();
    assert_eq!(home.json(SETTINGS), json!({"model": "haiku", "theme": "dark"}));
}
