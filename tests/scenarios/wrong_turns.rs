//! Mistakes that people make in their first week, none of which may pass in silence.

use std::fs;

use crate::support::Home;

const THEME: &str = "[settings.theme]\nkey = ['theme']\nvalue = 'dark'";

#[test]
fn a_check_says_that_an_edited_harness_has_vanished() {
    let home = Home::new();
    home.write(".pi/agent/settings.json", "{}").policy(THEME);
    home.apply();
    home.run(&["--check", "--strict"]).exits(0);
    home.write(".claude/settings.json", "{}").apply();
    fs::remove_dir_all(home.path(".claude")).unwrap();
    home.run(&["--check", "--strict"]).exits(1).says("the folder of Claude Code is gone");
    home.run(&["--check", "--strict", "--harness", "pi"]).exits(0);
    home.policy(&format!("harnesses = ['pi']\n{THEME}"));
    home.run(&["--check", "--strict"]).exits(0);
}

#[test]
fn a_fresh_clone_knows_of_a_vanished_harness_from_the_receipt() {
    let home = Home::new();
    home.write(".pi/agent/settings.json", "{}").write(".claude/settings.json", "{}").policy(THEME);
    home.write(".git/HEAD", "ref: refs/heads/main\n").apply();
    fs::remove_dir_all(home.path(".local/state")).unwrap();
    home.run(&["--check", "--strict"]).exits(0);
    fs::remove_dir_all(home.path(".claude")).unwrap();
    home.run(&["--check", "--strict"]).exits(1).says("the folder of Claude Code is gone");
}

#[test]
fn a_misspelt_removal_is_named_by_the_doctor_also_for_an_entry_with_arguments() {
    let home = Home::new();
    let agent = "---\nname: scout\ndescription: Scouts.\ntools: Read, Edit, Bash(git diff:*)\n---\nWalk.\n";
    home.write(".claude/agents/scout.md", agent).policy("[agents.a]\ntools.remove = ['bash', 'Eidt']");
    home.run(&["doctor", "--strict"]).exits(1).says("scout keeps Edit").says("scout keeps Bash(git diff:*)");
    home.policy("[agents.a]\ntools.remove = ['Bash', 'Edit']").apply();
    home.run(&["doctor", "--strict"]).exits(0);
}

#[test]
fn a_variable_without_braces_gets_a_note() {
    let home = Home::new();
    home.write(".claude/settings.json", "{}");
    home.policy("[mcp.a]\ncommand = 'a'\nenv = { ONE = '$ONE', TWO = '${TWO}', PRICE = '$5' }");
    let plan = home.run(&[]).exits(0).says("env.ONE of mcp.a is passed as text").stdout;
    assert_eq!(plan.matches("passed as text").count(), 1, "{plan}");
}

#[test]
fn a_top_level_key_below_a_table_is_told_to_move_up() {
    let home = Home::new();
    home.policy("[session]\nextends = ['builtin:codegraph']");
    home.run(&[]).exits(2).says("move `extends` above the first [table]");
}

#[test]
fn a_mode_without_dashes_is_pointed_to_its_option() {
    for mode in ["plan", "apply", "check", "restore"] {
        let run = Home::new().run(&[mode]).exits(2).says(&format!("'reconcile --{mode}'"));
        assert!(!run.stderr.contains("similar"), "{}", run.stderr);
    }
}

#[test]
fn naming_a_policy_says_that_the_overrides_on_it_are_passed_over() {
    let home = Home::new();
    home.write(".claude/settings.json", "{}").write("team.toml", format!("version = 1\n{THEME}"));
    let team = home.path("team.toml");
    home.run(&["--apply", "--policy", team.as_str()]).exits(0);
    home.write(".claude/settings.json", r#"{"theme": "light"}"#);
    home.run(&["keep", home.path(".claude/settings.json").as_str()]).exits(0);
    home.run(&["--policy", team.as_str()]).says("its overrides are not used");
}

#[cfg(unix)]
#[test]
fn a_change_to_instructions_that_two_harnesses_share_can_be_kept() {
    let home = Home::new();
    home.write(".claude/CLAUDE.md", "Mine.\n").folder(".pi/agent");
    std::os::unix::fs::symlink("../../.claude/CLAUDE.md", home.path(".pi/agent/AGENTS.md")).unwrap();
    home.policy("[blocks.house]\nin = ['instructions']\ncontent = 'Run the tests.'").apply();
    let edited = home.read(".claude/CLAUDE.md").replace("Run the", "Read the");
    home.write(".claude/CLAUDE.md", &edited);
    home.run(&["keep", home.path(".claude/CLAUDE.md").as_str()]).exits(0);
    home.run(&["--check"]).exits(0);
    assert_eq!(home.read(".claude/CLAUDE.md"), edited);
}

#[cfg(unix)]
#[test]
fn the_probe_names_a_hidden_tool_that_the_server_does_not_have() {
    let home = Home::new();
    let answer = r#"while read -r line; do
  id=${line#*'"id":'}
  id=${id%%[,\}]*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *tools/list*) result='{"tools":[{"name":"wipe"},{"name":"find"}]}' ;;
    *) continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;
    crate::doctor::script(&home, "notes", answer);
    home.write(".claude/settings.json", "{}").write(".pi/agent/settings.json", "{}");
    home.policy("[mcp.notes]\ncommand = 'notes'\nexpose.wipee = 'hidden'").apply();
    let run = home.run(&["doctor", "--probe", "--strict"]).exits(1).says("did you mean `wipe`?");
    assert_eq!(run.stdout.matches("hides wipee").count(), 1, "{run}");
    home.policy("[mcp.notes]\ncommand = 'notes'\nexpose.'wi*' = 'hidden'").apply();
    home.run(&["doctor", "--probe", "--strict"]).exits(0);
}

#[test]
fn the_doctor_notes_a_variable_that_is_not_set() {
    let home = Home::new();
    home.write(".claude/settings.json", "{}");
    home.policy("[mcp.notes]\nurl = 'http://127.0.0.1:1/'\nheaders.Authorization = 'Bearer ${NOTES_KEY}'")
        .apply();
    home.run(&["doctor"]).exits(0).says("the notes server refers to NOTES_KEY, which is not set");
    let run = home.finish(home.command(&["doctor"]).env("NOTES_KEY", "x")).exits(0);
    assert!(!run.stdout.contains("NOTES_KEY"), "{run}");
}

#[test]
fn a_mistyped_name_does_not_hide_behind_one_that_matches() {
    let home = Home::new();
    let agent = |name| format!("---\nname: {name}\ndescription: Reads.\ntools: bash\n---\nRead.\n");
    home.write(".claude/agents/scout.md", agent("scout"))
        .write(".pi/agent/agents/review.md", agent("review"));
    home.policy("[agents.a]\nmatch = ['scout', 'reveiw']\ntools.add = ['mcp__notes__find']");
    let plan = home.run(&[]).says(r#"agents.a finds no agent for "reveiw""#).stdout;
    assert_eq!(plan.matches("finds no agent").count(), 1, "{plan}");
    home.run(&["doctor"]).says("finds no agent");
    home.policy("[agents.a]\nmatch = ['scout', 'rev*']\ntools.add = ['mcp__notes__find']");
    home.run(&[]).never_says("finds no agent");
}
