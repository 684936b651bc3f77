//! The state holds what a restore needs, and no more.

use super::*;

/// The history aside, which holds what an undo needs and has limits of its own.
fn state_holds(home: &Home, text: &str) -> bool {
    let is_state = |path: &str| path.starts_with(".local") && !path.contains("history");
    home.stamps().iter().any(|(path, content)| is_state(path) && content.contains(text))
}

#[test]
fn a_large_asset_is_kept_only_while_a_restore_needs_it() {
    const ASSET: &str = ".pi/agent/skills/kit/asset.txt";
    let (home, asset) = (home(), |letter: &str| letter.repeat(2 << 20));
    home.write(ASSET, asset("m"));
    for version in ["a", "b", "c", "d"] {
        home.write("kit/asset.txt", asset(version)).policy(KIT).apply();
        assert!(home.read(LEDGER).len() < 2000 && blobs(&home) == [asset("m").into_bytes()]);
        assert!(!state_holds(&home, &version.repeat(100)));
    }
    home.restore();
    assert!(home.read(ASSET) == asset("m") && blobs(&home).is_empty());
}

#[test]
fn a_rotated_token_is_nowhere_but_in_the_history() {
    let (home, original) =
        (home(), r#"{"mcpServers": {"docs": {"command": "docs", "env": {"KEY": "theirs"}}}}"#);
    home.write(MCP, original);
    for token in ["token-one", "token-two", "token-three"] {
        converge(
            &home,
            &[&format!("[mcp.docs]\ncommand = 'docs'\nargs = ['{token}']\nenv.KEY = '{token}'\n")],
        );
        assert!(!state_holds(&home, "token-t") && !state_holds(&home, "token-one"));
        assert!(!home.read(LEDGER).contains("theirs") && blobs(&home).len() == 1);
    }
    home.restore();
    assert_eq!(home.read(MCP), original);
}

#[test]
fn a_blob_that_nothing_names_goes_with_the_next_write() {
    let home = home();
    converge(&home, &[&theme("dark")]);
    converge(home.write(&format!("{STATE}/blobs/0123"), "stray"), &[&theme("blue")]);
    assert!(blobs(&home).len() == 1 && !state_holds(&home, "stray"));
}

#[test]
fn without_its_blob_a_value_stays_and_the_rest_is_restored() {
    let home = home();
    converge(&home, &[&theme("dark"), DENY]);
    std::fs::remove_dir_all(home.path(&format!("{STATE}/blobs"))).unwrap();
    home.restore().says("what it held before is not known here").says("compare the file with its backup");
    assert_eq!(home.json(SETTINGS), json!({"theme": "dark"}));
}

#[cfg(unix)]
#[test]
fn deleted_projects_are_forgotten_but_not_those_on_a_disk_that_is_away() {
    let home = home();
    home.policy("").folder("work/0/shop/.git").write("work/0/shop/.pi/settings.json", "{}");
    home.write("work/0/shop/reconcile.toml", format!("version = 1\n{}", theme("shop")));
    for command in ["trust", "--apply"] {
        home.finish(home.command(&[command]).current_dir(home.path("work/0/shop"))).exits(0);
    }
    // 500 more like it, deleted with their parents, and one that was on another file system.
    let mut ledger = home.json(LEDGER);
    let (root, file) = (home.path("work/0/shop"), home.path("work/0/shop/.pi/settings.json"));
    let (record, disk) = (ledger["files"][file.as_str()].to_string(), ledger["disks"][root.as_str()].clone());
    for name in (1..=500).map(|number| format!("work/{number}")).chain(["mount".to_owned()]) {
        let moved = |text: &str| text.replace("work/0", &name);
        ledger["files"][moved(file.as_str())] = moved(&record).parse().unwrap();
        ledger["disks"][moved(root.as_str())] = json!(disk.as_u64().unwrap() + u64::from(name == "mount"));
    }
    converge(home.folder("mount").write(LEDGER, ledger.to_string()), &[GREP]);
    let ledger = home.json(LEDGER);
    let files: Vec<_> = ledger["files"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(files, [home.path(AGENT), home.path("mount/shop/.pi/settings.json"), file].map(String::from));
    assert_eq!(ledger["disks"].as_object().unwrap().len(), 2);
}
