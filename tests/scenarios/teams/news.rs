//! What a member is told of the team's changes, and of what their own layer does to the team's.

use super::*;

const EXTENDS: &str = "extends = [{ git = '~/team', rev = 'main' }]\n";

fn commit(home: &Home, subject: &str) {
    git(home, "team", &["commit", "--quiet", "--allow-empty", "--message", subject]);
}

#[test]
fn an_update_shows_the_subjects_of_the_new_commits() {
    let home = joined(THEME);
    update(&home).never_says("Publish");
    commit(&home, "Allow the linter\n\nIts body.");
    commit(&home, "Drop \u{1b}[31mthe tracker");
    let pin = &home.run(&["update", "--plan", "--format", "json"]).exits(0).json()["pins"][0];
    assert_eq!(pin["commits"][1]["subject"], "Allow the linter");
    assert_eq!((&pin["commits"][0]["id"], &pin["partial"]), (&pin["new"], &false.into()));
    update(&home).says("the tracker").says("Allow the linter").never_says("Publish").never_says("\u{1b}");

    git(&home, "team", &["commit", "--quiet", "--amend", "--allow-empty", "--message", "Rewrite"]);
    update(&home).says("Rewrite").says("no longer in this history");
}

#[test]
fn a_check_says_whether_a_pin_is_behind_and_writes_nothing() {
    let home = joined(THEME);
    let check = |status| {
        let before = home.stamps();
        let report = home.run(&["update", "--check", "--format", "json"]).exits(status).json();
        assert_eq!(report["behind"], status == 1);
        let run = home.run(&["update", "--check", "--quiet"]).exits(status);
        assert_eq!(home.stamps(), before);
        run
    };
    check(1);
    update(&home);
    assert_eq!(check(0).stdout, "", "files that have yet to be applied are no concern of it");
    commit(&home, "Move on");
    check(1).says("behind").says("Move on");
    home.run(&["update", "--check", "--format", "github"]).exits(1).says("::error title=pin::");
}

#[test]
fn an_override_that_loses_its_rule_is_a_warning_with_the_agents_newly_hit() {
    let rule = |name: &str| format!("[agents.{name}]\nmatch = ['review-*']\ntools.remove = ['write']\n");
    let home = joined(&rule("ro"));
    for name in ["review-risk", "builder", "writer"] {
        let text = format!("---\nname: {name}\ndescription: Works.\ntools: read, write, bash\n---\nWork.\n");
        home.write(&format!(".pi/agent/agents/{name}.md"), text);
    }
    home.policy(&format!("{EXTENDS}[agents.ro]\ntools.remove = ['write', 'bash']\n"));
    update(&home).never_says("override");
    commit(&home, "Leave the rule as it is");
    update(&home).never_says("override");

    publish(&home, "team", &rule("read-only"));
    // The old commit is fetched again for the comparison.
    std::fs::remove_dir_all(home.path(CACHE)).unwrap();
    update(&home)
        .says("no longer have agents.ro")
        .says("newly hits builder and writer\n")
        .says("policy.toml:3");
    update(&home).never_says("override");
}

#[test]
fn a_list_under_the_teams_rule_name_is_a_note_on_what_it_drops() {
    let home = joined("[settings.packages]\nkey = ['packages']\nadd = ['npm:lint', 'npm:docs']\n");
    home.policy(&format!("{EXTENDS}[settings.packages]\nadd = ['npm:docs', 'npm:mine']\n"));
    update(&home).says("note: `settings.packages.add` replaces").says("drops npm:lint\n");
    home.apply().says("a name of its own");
    home.run(&["--check", "--strict"]).exits(0);
    home.edit(POLICY, "'npm:mine'", "'npm:mine', 'npm:lint'").apply().never_says("drops");
}
