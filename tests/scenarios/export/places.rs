//! Which files of a harness's folder an export takes.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{AGENT, SETTINGS, export, files, hook, policy, rebuilt, script};
use crate::support::Home;

fn copied(home: &Home) -> Vec<String> {
    files(home, "out").into_keys().filter(|path| path.contains('/')).collect()
}

#[test]
fn credentials_transcripts_caches_and_installers_files_stay_behind() {
    let home = Home::new();
    for path in [
        ".claude/.credentials.json",
        ".claude/history.jsonl",
        ".claude/projects/shop/talk.jsonl",
        ".claude/plugins/cache/lsp/agents/a.md",
        ".claude/shell-snapshots/bash.sh",
        ".claude/some-tool/diary.md",
        ".claude/hooks/.env",
        ".claude/hooks/calls.log",
        ".claude/hooks/__pycache__/a.pyc",
        ".claude/hooks/built/a.js",
        ".pi/agent/auth.json",
        ".pi/agent/trust.json",
        ".pi/agent/mcp-cache.json",
        ".pi/agent/sessions/a/talk.jsonl",
        ".pi/agent/npm/node_modules/a/index.js",
        ".pi/agent/extensions/x/node_modules/a/index.js",
    ] {
        home.write(path, "{}");
    }
    home.write(".claude/hooks/.gitignore", "built/\n").write(".pi/agent/extensions/x/index.ts", "");
    home.write(".pi/agent/agents/shipped.md", AGENT).write(".pi/agent/agents/edited.md", "Mine.\n");
    let digest: String = Sha256::digest(AGENT).iter().map(|byte| format!("{byte:02x}")).collect();
    let assets =
        json!({"schemaVersion": 1, "assets": {"agents/shipped.md": digest, "agents/edited.md": digest}});
    home.write(".pi/agent/gentle-ai/managed-assets.json", assets.to_string());
    home.write(".pi/agent/settings.json", r#"{"lastChangelogVersion": "1.0.0"}"#);
    let run = export(&home).says(".credentials.json").says("some-tool").says("gentle-pi installs it");
    run.says("lastChangelogVersion").says("node_modules");
    assert_eq!(copied(&home), ["claude/hooks/.gitignore", "pi/agents/edited.md", "pi/extensions/x/index.ts"]);
}

#[test]
fn include_takes_what_was_passed_over_but_never_credentials() {
    let home = Home::new();
    home.write(".claude/mine/a.txt", "a").write(".claude/mine/.env", "A=1").write(".claude/other/b.txt", "b");
    home.write(".claude/other/c.txt", "c").write(".claude/.credentials.json", "{}").write("elsewhere.md", "");
    home.write(".claude/commands/leak.md", "Looks like ghp_R4nd0mR4nd0mR4nd0mR4nd0m\n");
    for refused in [".claude/.credentials.json", "elsewhere.md", ".claude/missing", ".claude"] {
        home.run(&["export", "out", "--include", refused]).exits(2).says(refused);
    }
    let wanted = [".claude/mine", ".claude/other/b.txt", ".claude/commands/leak.md"];
    let options = wanted.map(|path| ["--include", path]).concat();
    home.run(&[&["export", "out"], &options[..]].concat()).exits(0);
    assert_eq!(copied(&home), ["claude/commands/leak.md", "claude/mine/a.txt", "claude/other/b.txt"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_to_credentials_to_nothing_or_in_circles() {
    let home = Home::new();
    home.write("dotfiles/kit/SKILL.md", "Use it.\n").write("dotfiles/rules.md", "Be brief.\n");
    home.write(".pi/agent/auth.json", "{}").write(".claude/projects/a/memory.md", "Private.\n");
    home.folder(".claude/skills").folder(".claude/commands").folder(".pi/agent/skills");
    for (link, target) in [
        (".claude/skills/kit", "dotfiles/kit"),
        (".pi/agent/skills/kit", "dotfiles/kit"),
        (".claude/CLAUDE.md", "dotfiles/rules.md"),
        (".pi/agent/AGENTS.md", ".claude/CLAUDE.md"),
        (".claude/commands/auth.md", ".pi/agent/auth.json"),
        (".claude/commands/talks", ".claude/projects"),
        (".claude/commands/gone.md", "gone.md"),
        (".claude/commands/again", ".claude/commands"),
    ] {
        std::os::unix::fs::symlink(home.path(target), home.path(link)).unwrap();
    }
    export(&home).says("a link to nothing").says("form a loop");
    assert_eq!(copied(&home), ["pi-claude/AGENTS.md", "pi-claude/skills/kit/SKILL.md"]);
    assert_eq!(rebuilt(&home).read(".claude/CLAUDE.md"), "Be brief.\n");
}

#[test]
fn a_script_outside_the_folder_is_named_and_one_inside_comes_along() {
    let home = Home::new();
    script(&home, "bin/notify", "#!/bin/sh\n");
    script(&home, ".claude/guard/check.py", "");
    let inside = format!("python3 \"{}\"/guard/check.py", home.path(".claude"));
    let groups = json!([{"hooks": [hook("$HOME/bin/notify")]}, {"hooks": [hook(&inside)]}]);
    home.write(SETTINGS, json!({"hooks": {"Stop": groups}}).to_string());
    export(&home).says("this uses ~/bin/notify, which is not exported").says("the path of your home");
    assert_eq!(copied(&home), ["claude/guard/check.py"]);
    assert_eq!(
        Vec::from_iter(policy(&home)["hooks"].as_object().unwrap().keys()),
        ["stop-notify", "stop-check"]
    );
}

#[test]
fn two_skills_of_one_name_and_odd_folders_among_the_skills_all_arrive() {
    let home = Home::new();
    let paths = [
        ".claude/skills/kit/SKILL.md",
        ".pi/agent/skills/kit/SKILL.md",
        ".pi/agent/skills/group/deep/SKILL.md",
        ".pi/agent/skills/my kit/SKILL.md",
        ".pi/agent/skills/loose.md",
        #[cfg(unix)]
        ".claude/skills/git:commit/SKILL.md",
    ];
    for path in paths {
        home.write(path, path);
    }
    export(&home);
    let new = rebuilt(&home);
    assert_eq!(paths.map(|path| new.read(path)), paths);
}
