//! What a new user sees first: the default's plan, long plans, new and linked files, manual pages.

use std::fs;

use crate::support::Home;

fn scout(number: usize) -> String {
    format!("---\nname: scout-{number}\ndescription: Scouts.\ntools: Read, Bash\n---\nWalk the coast.\n")
}

#[test]
fn without_a_policy_the_plan_opens_with_the_missing_program_and_then_the_default() {
    let home = Home::new();
    home.write(".claude/settings.json", "{}");
    let plan = home.run(&[]).exits(0).stdout;
    assert!(plan.starts_with("warning: CodeGraph is not installed"), "{plan}");
    assert_eq!(plan.matches("codegraph is not on PATH").count(), 1, "{plan}");
    let opening = plan.split("~/.claude").next().unwrap();
    for words in ["npm install -g", "no policy yet", "MCP tool", "`reconcile init`", "`reconcile export DIR`"]
    {
        assert!(opening.contains(words), "{words} is not in {opening}");
    }

    home.policy("extends = ['builtin:codegraph']");
    let plan = home.run(&[]).exits(0).says("codegraph is not on PATH").stdout;
    assert!(plan.starts_with("Policy: ") && !plan.contains("no policy yet"), "{plan}");
}

#[test]
fn the_default_is_explained_where_no_harness_is_found() {
    let plan = Home::new().run(&[]).exits(0).says("no policy yet").says("found no folder").stdout;
    assert!(plan.starts_with("warning: CodeGraph is not installed"), "{plan}");
}

#[test]
fn only_a_long_plan_ends_with_a_summary_by_harness_and_rule() {
    let home = Home::new();
    home.write(".claude/agents/scout-0.md", scout(0)).write(".pi/agent/settings.json", "{}");
    home.policy(
        "[agents.tidy]\nharness = ['claude']\ntools.add = ['Grep']\ntools.remove = ['Bash']\n\
         [settings.theme]\nkey = ['theme']\nvalue = 'dark'",
    );
    assert!(!home.run(&[]).exits(0).stdout.contains("Summary"));

    for number in 1..8 {
        home.write(&format!(".claude/agents/scout-{number}.md"), scout(number));
    }
    let end = "\
Summary
  Claude Code
    agents.tidy     +8 -8 in 8 files
    settings.theme  +1 in 1 file
  Pi
    settings.theme  +1 in 1 file

10 files to change, 0 already right. Run `reconcile --apply`.
";
    let plan = home.run(&[]).exits(0).stdout;
    assert!(plan.ends_with(end), "{plan}");
}

#[test]
fn new_files_are_summarised_until_asked_for_but_commands_never_are() {
    let home = Home::new();
    home.write(".pi/agent/settings.json", "{}").write(".config/reconcile/tide.md", "Read the\ntide table.\n");
    home.policy("[session]\n[files.tide]\nsource = 'tide.md'\nto = 'prompts/tide.md'\n[mcp.notes]\ncommand = 'notes-mcp'");
    let plan =
        home.run(&[]).exits(0).says("tide.md (new file), 2 lines").says("notes-mcp").says("--full").stdout;
    assert!(!plan.contains("tide table") && !plan.contains("export default"), "{plan}");

    let full = home.run(&["--full"]).exits(0).says("+tide table.").says("export default").stdout;
    assert!(!full.contains("Add --full"), "{full}");
    home.run(&["--format", "json"]).says("+tide table.");
}

#[cfg(unix)]
#[test]
fn a_linked_file_and_a_file_in_a_linked_folder_show_their_targets() {
    use std::os::unix::fs::symlink;

    let home = Home::new();
    home.write("dotfiles/claude/settings.json", "{}").write("dotfiles/pi.json", "{}");
    fs::create_dir_all(home.path(".pi/agent")).unwrap();
    symlink("dotfiles/claude", home.path(".claude")).unwrap();
    symlink("../../dotfiles/pi.json", home.path(".pi/agent/settings.json")).unwrap();
    home.policy("[settings.theme]\nkey = ['theme']\nvalue = 'dark'");
    home.run(&[])
        .says("~/.claude/settings.json -> ~/dotfiles/claude/settings.json\n")
        .says("~/.pi/agent/settings.json -> ~/dotfiles/pi.json\n");
}

#[cfg(unix)]
#[test]
fn a_link_to_the_home_itself_is_not_shown() {
    let home = Home::new();
    home.write("real/.claude/settings.json", "{}");
    home.write(
        "real/.config/reconcile/policy.toml",
        "version = 1\n[settings.theme]\nkey = ['theme']\nvalue = 'dark'",
    );
    std::os::unix::fs::symlink("real", home.path("linked")).unwrap();
    home.run(&["--home", home.path("linked").as_str()]).says("~/.claude/settings.json\n");
}

#[test]
fn every_command_has_a_manual_page_with_the_options_of_its_help() {
    let home = Home::new();
    let folder = home.path("man/man1");
    home.run(&["man", folder.as_str()]).exits(0);
    let page = |name: &str| fs::read_to_string(folder.join(format!("{name}.1"))).unwrap().replace("\\-", "-");
    assert_eq!(home.run(&["man"]).exits(0).stdout.replace("\\-", "-"), page("reconcile"));

    let help = home.run(&["--help"]).stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.len() > 10, "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        let (page, help) = (page(&format!("reconcile-{command}")), home.run(&[command, "--help"]).stdout);
        for option in help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split([' ', '[']).next())
        {
            assert!(page.contains(&format!("--{option}")), "the page of {command} lacks --{option}");
        }
    }

    home.write("taken", "");
    home.run(&["man", home.path("taken").as_str()]).exits(2).says("cannot write the pages");
}
