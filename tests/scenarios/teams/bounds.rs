//! What an `extends` entry may say, and what a fetched policy may read.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

#[test]
fn a_wrong_entry_is_refused_with_its_place() {
    let home = member();
    for (entry, words) in [
        ("{ git = '~/team', ref = 'main' }", "did you mean `rev`?"),
        ("{ rev = 'main' }", "missing field `git`"),
        ("{ git = '' }", "cannot be empty"),
        ("{ git = '--upload-pack=x' }", "take for an option"),
        ("{ git = 'ssh://-x/team' }", "take for an option"),
        ("{ git = 'ext::x' }", "takes an https"),
        ("{ git = 'ext://x' }", "takes an https"),
        ("{ git = '~/team', rev = '--all' }", "take for an option"),
        ("{ git = '~/team', rev = 'a:b' }", "one branch or tag"),
        ("{ git = '~/team', rev = 'refs/*' }", "one branch or tag"),
        ("'file:///team'", "is written { git ="),
        ("3", "a table with `git`"),
    ] {
        home.policy(&format!("extends = [\n{entry}\n]"));
        refused(&home, &["update"], "policy").says(words).says("policy.toml:3:");
    }
}

#[test]
fn a_fetched_policy_uses_files_links_and_skills_of_its_repository() {
    let home = member();
    home.write("team/parts/base.toml", format!("version = 1\n{THEME}[skills.tips]\nsource = '../tips'"));
    home.write("team/tips/SKILL.md", "Tips.\n").write("team/tools/run", [0, 255, 10]);
    std::fs::set_permissions(home.path("team/tools/run"), PermissionsExt::from_mode(0o755)).unwrap();
    symlink("parts/base.toml", home.path("team/link.toml")).unwrap();
    symlink("../tools", home.path("team/tips/bin")).unwrap();
    publish(&home, "team", "extends = ['./link.toml']");
    update(home.policy(&format!("extends = [{{ git = '{REMOTE}team' }}]")));
    home.apply();
    assert_eq!(home.json(SETTINGS)["theme"], "dark");
    let program = home.path(".pi/agent/skills/tips/bin/run");
    assert_eq!(std::fs::read(&program).unwrap(), [0, 255, 10]);
    assert_ne!(program.metadata().unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn a_fetched_policy_delivers_files_agents_and_blocks_and_can_lock_them() {
    let home = member();
    home.write("team/prompts/ship.md", "Ship.").write("team/prompts/.gitignore", "*.log");
    home.write("team/prompts/__pycache__/a.pyc", "").write("team/rules.md", "Be brief.\n");
    home.write("team/scout.md", "---\nname: scout\ndescription: Looks.\ntools: Read\n---\nLook.\n");
    let rules = "files.a = { source = 'prompts', to = 'prompts', locked = true }\nagents.a.source = 'scout.md'\n\
                 blocks.a = { in = ['instructions'], source = 'rules.md' }";
    publish(&home, "team", rules);
    let extends = format!("extends = [{{ git = '{REMOTE}team' }}]\n");
    update(home.policy(&extends));
    home.apply();
    assert_eq!(home.read(".pi/agent/prompts/ship.md"), "Ship.");
    assert!(!home.exists(".pi/agent/prompts/__pycache__"));
    assert!(home.read(".pi/agent/agents/scout.md").contains("tools: read\n"));
    assert!(home.read(".pi/agent/AGENTS.md").contains("Be brief."));

    home.write(".config/reconcile/prompts/ship.md", "Mine.");
    refused(home.policy(&format!("{extends}files.a.source = 'prompts'")), &["--apply"], "rule-locked");
}

#[test]
fn a_fetched_policy_reads_nothing_outside_its_repository() {
    let home = member();
    publish(&home, "private", THEME);
    home.write("private/SKILL.md", "Private.").write("team/tips/SKILL.md", "Tips.");
    symlink(home.path("private"), home.path("team/absolute")).unwrap();
    symlink("../private", home.path("team/relative")).unwrap();
    symlink("../../private/SKILL.md", home.path("team/tips/more.md")).unwrap();
    home.policy(&format!("extends = [{{ git = '{REMOTE}team' }}]"));
    let private = home.path("private");
    let folders = ["../private", "~/private", private.as_str(), "absolute", "relative"];
    let mut cases = vec!["skills.a.source = 'tips'".to_owned()];
    cases.extend(folders.map(|folder| format!("extends = ['{folder}/policy.toml']")));
    cases.extend(folders.map(|folder| format!("skills.a = {{ harness = ['pi'], pi.source = '{folder}' }}")));
    let repositories = ["../private", "~/private", private.as_str(), &format!("file://{private}")];
    cases.extend(repositories.map(|address| format!("extends = [{{ git = '{address}' }}]")));
    for rules in cases {
        publish(&home, "team", &rules);
        refused(&home, &["update"], "outside-repository");
    }
    home.policy("extends = [{ git = '~/team', path = '../private/policy.toml' }]");
    refused(&home, &["update"], "outside-repository");
}

#[test]
fn links_that_loop_are_an_error() {
    let home = joined("");
    home.write("team/tips/SKILL.md", "Tips.");
    symlink("loop.toml", home.path("team/loop.toml")).unwrap();
    symlink(".", home.path("team/tips/again")).unwrap();
    publish(&home, "team", "extends = ['loop.toml']");
    refused(&home, &["update"], "policy").says("form a loop");
    publish(&home, "team", "skills.tips.source = 'tips'");
    refused(&home, &["update"], "limit").says("form a loop");
}

#[test]
fn credentials_in_a_url_reach_no_output_and_no_file() {
    let home = member();
    publish(&home, "team", THEME);
    for (name, status) in [("team", 0), ("gone", 2)] {
        home.policy(&format!("extends = [{{ git = 'https://me:hunter2@git.invalid/{name}' }}]"));
        for command in ["update", "policy", "--plan"] {
            for format in ["text", "json", "github"] {
                home.run(&[command, "--format", format]).exits(status).never_says("hunter2");
            }
        }
    }
    assert!(home.read(LOCK).contains("git = \"https://git.invalid/team\""));
}
