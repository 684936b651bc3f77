//! Slips that would otherwise pass for success.

use crate::support::Home;

#[test]
fn a_removal_in_the_wrong_case_is_a_warning() {
    let home = Home::pi();
    home.write(".pi/agent/agents/a.md", "---\ntools: read, bash\n---\nBody\n");
    home.policy("[agents.a]\ntools.remove = ['Bash']")
        .run(&["--check", "--strict"])
        .exits(1)
        .says(r#"spell it "bash""#);
    home.policy("[agents.a]\ntools.remove = ['Bash', 'bash']").apply().never_says("warning");
}

#[test]
fn a_dotted_settings_key_is_a_warning() {
    Home::pi().policy("[settings.a]\nkey = ['a.b']\nvalue = 1").run(&[]).says(r#"key = ["a", "b"]"#);
}

#[test]
fn a_policy_file_that_is_passed_over_is_mentioned() {
    let home = Home::pi();
    home.write("other.toml", "version = 1").policy("").run(&["--apply", "--policy", "other.toml"]).exits(0);
    home.run(&[]).says("this policy is not used");
}

#[test]
fn a_password_in_a_saved_approval_is_left_out() {
    let home = Home::new();
    home.write(
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["Bash(curl -u me:opensesame localhost)", "Bash(mysql -popensesame1)"]}}"#,
    );
    home.run(&[]).says(r#"["…", "…", "mcp__codegraph__*"]"#).never_says("opensesame");
}

#[cfg(unix)]
#[test]
fn a_skills_private_file_stays_private() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::pi();
    home.write("tips/SKILL.md", "tips").write("tips/notes", "opensesame").write("tips/.env", "A=opensesame");
    std::fs::set_permissions(home.path("tips/notes"), PermissionsExt::from_mode(0o600)).unwrap();
    home.policy("[skills.tips]\nsource = '~/tips'").run(&[]).never_says("opensesame");
    home.apply();
    assert_eq!(
        home.path(".pi/agent/skills/tips/notes").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[cfg(unix)]
#[test]
fn one_rule_that_wants_two_things_of_a_shared_file_says_so() {
    let home = Home::pi();
    home.write(".claude/CLAUDE.md", "Mine.\n");
    std::os::unix::fs::symlink(home.path(".claude/CLAUDE.md"), home.path(".pi/agent/AGENTS.md")).unwrap();
    home.policy("[blocks.b]\nin = ['instructions']\nstart = '<b>'\nend = '</b>'\npi.content = 'a'\nclaude.content = 'b'\ndsh.enabled = false");
    home.run(&[]).exits(2).says("several harnesses or profiles share");
}

#[test]
fn a_restore_after_saving_with_crlf_keeps_to_it_and_names_what_stays() {
    let home = Home::new();
    home.copy("tests/sample-home");
    let agent = ".pi/agent/agents/gentle-ai-explore.md";
    let (script, skill) =
        (".pi/agent/extensions/reconcile.js", ".pi/agent/skills/codegraph-workflow/SKILL.md");
    let before = home.read(agent);
    home.apply();
    [agent, script, skill]
        .into_iter()
        .for_each(|file| _ = home.write(file, home.read(file).replace('\n', "\r\n")));
    home.restore().says("SKILL.md: file stays");
    assert_eq!((home.read(agent), home.exists(script)), (before.replace('\n', "\r\n"), false));
}

#[test]
fn a_restore_says_what_it_cannot_give_back() {
    let (home, agent) = (Home::pi(), ".pi/agent/agents/a.md");
    home.write(agent, "---\ntools: read, bash\n---\nBody\n")
        .policy("[agents.a]\ntools.add = ['grep']\ntools.remove = ['bash']")
        .apply();
    home.edit(agent, ", grep", "").restore().says("not put back: tool bash");
    std::fs::remove_file(home.path(&format!("{}/ledger.json", crate::support::STATE))).unwrap();
    home.restore().says("there are backups but no ledger");
}

#[test]
fn hiding_a_server_that_is_not_there_is_no_mistake() {
    let home = crate::dsh::home("[]\n");
    home.folder(".pi/agent").folder(".claude");
    for rules in ["mcp.gone.exposure = 'hidden'", "mcp.gone.expose.drop = 'hidden'"] {
        assert_eq!(home.policy(rules).run(&["--apply", "--format=json"]).exits(0).codes(), [""; 0]);
        home.run(&["--check", "--strict"]).exits(0);
        assert!(!home.exists(".pi/agent/mcp.json") && !home.exists(".claude.json"));
    }
}

#[test]
fn a_rule_that_asks_for_nothing_is_a_warning() {
    let home = Home::pi();
    home.write(".pi/agent/agents/a.md", "---\nname: a\ntools: read\n---\nBody\n").folder(".claude");
    let used = "[agents.used]\noptional = true\npi.tools.remove = ['bash']\n";
    home.policy(used).run(&["--check", "--strict"]).exits(0);
    for idle in ["[settings.theme]\nkey = ['theme']", "[agents.a]\nmatch = ['a']"] {
        let run = home.policy(&format!("{used}{idle}")).run(&["--check", "--strict", "--format", "json"]);
        assert_eq!(run.exits(1).codes(), ["rule-empty"]);
    }
}

#[test]
fn a_removal_that_just_misses_a_tool_is_a_warning() {
    for name in ["Bsah", "Bashh", "Bash, Write"] {
        let home = Home::new();
        home.write(".claude/agents/a.md", "---\nname: a\ndescription: d\ntools: Read, Bash\n---\nText.\n");
        home.policy(&format!("[agents.a]\ntools.remove = ['{name}']\n"));
        home.run(&["--check", "--strict"]).exits(1).says("a keeps Bash").says(r#"spell it "Bash""#);
    }
}
