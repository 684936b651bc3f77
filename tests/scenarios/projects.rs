//! A project's reconcile.toml: inert until trusted, and then confined to the project's own files.

use crate::support::{Home, Run, STATE};

const AGENT: &str = "---\nname: scout\ndescription: Scouts.\ntools: Read, junk\n---\nScout.\n";
const CLEAN: &str = "[agents.clean]\ntools.remove = ['junk']\n";
const SERVER: &str = "[mcp.docs]\nharness = ['pi', 'claude']\ncommand = 'docs'\n";
const BLOCK: &str = "[blocks.a]\nin = ['instructions']\nstart = '<a>'\nend = '</a>'\ncontent = 'x'\n";

/// A user with Pi and Claude Code, and a checkout named `shop` whose policy has these rules.
fn home(rules: &str) -> Home {
    let home = Home::new();
    home.write(".pi/agent/agents/scout.md", AGENT).write(".claude/agents/scout.md", AGENT).policy("");
    add_project(&home, "shop", rules);
    home
}

fn add_project(home: &Home, name: &str, rules: &str) {
    home.folder(&format!("{name}/.git")).folder(&format!("{name}/src"));
    home.write(&format!("{name}/reconcile.toml"), format!("version = 1\n{rules}"));
    home.write(&format!("{name}/.pi/agents/scout.md"), AGENT)
        .write(&format!("{name}/.claude/agents/scout.md"), AGENT);
}

fn inside(home: &Home, folder: &str, arguments: &[&str]) -> Run {
    home.finish(home.command(arguments).current_dir(home.path(folder)))
}

#[test]
fn a_policy_is_inert_until_trusted_and_then_governs_only_its_project() {
    let home = home(&format!("{CLEAN}{SERVER}{BLOCK}"));
    let before = home.tree();
    inside(&home, "shop/src", &["--apply"]).exits(0).says("it is not trusted yet");
    inside(&home, "shop/src", &["trust", "--plan"]).exits(0).says("+ key mcpServers.docs");
    inside(&home, "shop/src", &["--apply"]).says("it is not trusted yet");
    inside(&home, "shop/src", &["trust"]).exits(0).says("\"command\": \"docs\"").says("Trusted");
    assert_eq!(home.tree(), before);

    inside(&home, "shop/src", &["--apply"]).exits(0).says("and the project's ~/shop/reconcile.toml");
    let changed: Vec<_> = home
        .tree()
        .into_iter()
        .filter(|(path, content)| before.get(path) != Some(content))
        .map(|(path, _)| path.replace('\\', "/"))
        .collect();
    let expected = [
        ".claude/agents/scout.md",
        ".mcp.json",
        ".pi/agents/scout.md",
        ".pi/mcp.json",
        "AGENTS.md",
        "CLAUDE.md",
        "reconcile.receipt",
    ];
    assert_eq!(changed, expected.map(|path| format!("shop/{path}")));
    inside(&home, "shop", &["--check"]).exits(0);

    inside(&home, "shop/src", &["--restore"]).exits(0);
    assert_eq!(home.tree(), before);
}

#[test]
fn naming_a_policy_that_has_changed_since_it_was_trusted_gives_a_warning() {
    const WARNING: &str = "has changed since you trusted it";
    let home = home("extends = ['base.toml']");
    home.write("shop/base.toml", format!("version = 1\n{CLEAN}"));
    let named = |mode| inside(&home, "shop", &[mode, "--policy", "reconcile.toml"]).exits(0);
    named("--plan").never_says(WARNING);
    inside(&home, "shop", &["trust"]).exits(0);
    named("--apply").never_says(WARNING);

    home.write("shop/base.toml", format!("version = 1\n{CLEAN}{BLOCK}"));
    for mode in ["--plan", "--apply", "doctor"] {
        named(mode).says(WARNING);
    }
    named("--check").never_says(WARNING);
    inside(&home, "shop", &["trust"]).exits(0).never_says(WARNING);
    named("--apply").never_says(WARNING);
}

#[test]
fn any_change_to_the_policy_or_what_it_uses_needs_trust_again() {
    let home = home("extends = ['base.toml']\n[skills.tips]\nsource = 'tips'");
    home.write("shop/base.toml", "version = 1\n").write("shop/tips/SKILL.md", "tips\n");
    for (file, addition) in [
        ("reconcile.toml", "\n# more"),
        ("base.toml", SERVER),
        ("tips/SKILL.md", "more"),
        ("base.toml", "broken ["),
    ] {
        inside(&home, "shop", &["trust"]).exits(0);
        inside(&home, "shop", &["--apply"]).exits(0).never_says("not applied");
        let file = format!("shop/{file}");
        let before = home.write(&file, home.read(&file) + addition).tree();
        inside(&home, "shop", &["--apply"]).exits(0).says("this project's policy is not applied");
        assert_eq!(home.tree(), before);
    }
}

#[test]
fn trust_can_be_withdrawn_and_does_not_travel_with_a_copy() {
    let home = home(CLEAN);
    add_project(&home, "copy", CLEAN);
    inside(&home, "shop", &["trust"]).exits(0);
    inside(&home, "copy", &["--apply"]).says("not trusted yet");
    inside(&home, "shop", &["trust", "--revoke"]).exits(0);
    inside(&home, "shop", &["--apply"]).says("not trusted yet");
    home.run(&["trust"]).exits(2).says("no project's reconcile.toml");
    home.write(&format!("{STATE}/trust.json"), "{\"version\": 2}");
    inside(&home, "shop", &["--apply"]).exits(2).says("from a newer release");
    assert_eq!(home.read("shop/.pi/agents/scout.md"), AGENT);
}

#[test]
fn naming_the_policy_is_consent_for_that_project_and_that_run() {
    let home = home(CLEAN);
    home.policy(SERVER).apply();
    home.run(&["--check", "--policy", "shop/reconcile.toml"]).exits(1).says("for its project only");
    home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0).says("2 files changed");
    assert_eq!(home.read(".pi/agent/agents/scout.md"), AGENT);
    inside(&home, "shop", &["--apply"]).says("policy.toml").says("not trusted yet").says("Nothing to change");
    home.run(&["--restore", "--policy", "shop/reconcile.toml"]).exits(0).says("2 files restored");
    assert!(home.read(".pi/agent/mcp.json").contains("docs"));
}

#[test]
fn working_in_one_project_never_prunes_anothers_edits() {
    let home = home(SERVER);
    add_project(&home, "blog", SERVER);
    for project in ["shop", "blog"] {
        inside(&home, project, &["trust"]).exits(0);
        inside(&home, project, &["--apply"]).exits(0);
    }
    home.write("blog/reconcile.toml", "version = 1\n");
    inside(&home, "blog", &["trust"]).exits(0);
    inside(&home, "blog", &["--apply"]).exits(0);
    home.apply();
    home.restore().says("edits remain in 2 files");
    assert_eq!((home.exists("shop/.mcp.json"), home.exists("blog/.mcp.json")), (true, false));
    std::fs::remove_file(home.path("shop/reconcile.toml")).unwrap();
    inside(&home, "shop/src", &["--restore"]).exits(0).says("3 files restored");
}

#[cfg(unix)]
#[test]
fn no_link_leads_a_projects_policy_outside() {
    let rules = format!("{CLEAN}{SERVER}{BLOCK}[skills.tips]\nsource = 'tips'\n[backup]\nbeside = '.bak'");
    for (link, target) in [
        (".claude", "../.claude"),
        (".pi", "../.pi/agent"),
        (".claude/agents/linked.md", "../../../.claude/agents/scout.md"),
        (".claude/skills", "../../.claude"),
        (".mcp.json", "../other.json"),
        ("CLAUDE.md", "../.profile"),
        ("AGENTS.md", ".git/config"),
    ] {
        let home = home(&rules);
        home.write("shop/tips/SKILL.md", "tips\n")
            .write("other.json", "{}")
            .write(".profile", "")
            .write("shop/.git/config", "");
        let link = home.path(&format!("shop/{link}"));
        std::fs::remove_dir_all(&link).ok();
        std::os::unix::fs::symlink(target, &link).unwrap();
        let outside = || {
            home.tree()
                .into_iter()
                .filter(|(path, _)| !path.starts_with("shop/") || path.contains(".git"))
                .collect::<Vec<_>>()
        };
        let before = outside();
        home.run(&["--apply", "--policy", "shop/reconcile.toml"])
            .exits(1)
            .says("not one of the project's own files");
        assert_eq!(outside(), before, "{link}");
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_has_become_a_link_is_not_pruned_through_it() {
    let home = home(SERVER);
    home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0);
    std::fs::rename(home.path("shop/.mcp.json"), home.path("mine.json")).unwrap();
    std::os::unix::fs::symlink("../mine.json", home.path("shop/.mcp.json")).unwrap();
    home.run(&["--restore", "--policy", "shop/reconcile.toml"]).exits(0);
    assert!(home.read("mine.json").contains("docs"));

    std::fs::rename(home.path("mine.json"), home.path("shop/.mcp.json")).unwrap();
    home.run(&["--restore", "--policy", "shop/reconcile.toml"]).exits(0);
    assert!(!home.exists("shop/.mcp.json"));
}

#[test]
fn a_project_installs_no_hooks_and_gets_no_folder_that_it_did_not_ask_for() {
    let home = Home::pi();
    home.folder(".claude")
        .write("shop/reconcile.toml", "version = 1\nextends = ['builtin:codegraph']\nindex.enabled = false");
    home.run(&["--apply", "--policy", "shop/reconcile.toml"]).exits(0);
    assert!(home.exists("shop/.mcp.json") && !home.exists("shop/.pi"));
    assert!(!home.read("shop/.claude/settings.json").contains("hooks"));
    home.write("shop/reconcile.toml", "version = 1\n[session]")
        .run(&["--policy", "shop/reconcile.toml"])
        .says("session is not applied");
}

#[test]
fn the_users_hook_applies_a_trusted_project_and_mentions_an_untrusted_one() {
    let home = home(CLEAN);
    home.policy("[session]").apply();
    home.write("event.json", serde_json::json!({"cwd": home.path("shop")}).to_string());
    let start = || {
        home.finish(
            home.command(&["hook", "claude", "start"])
                .stdin(std::fs::File::open(home.path("event.json")).unwrap()),
        )
    };
    start().says("reconcile trust");
    inside(&home, "shop", &["trust"]).exits(0);
    start().says("repaired 2 files");
}

#[test]
fn the_doctor_covers_a_projects_agents() {
    let home = home(&format!("{SERVER}expose.find = 'direct'\n[agents.a]\ntools.add = ['mcp__docs__find']"));
    let report = home.run(&["doctor", "--policy", "shop/reconcile.toml", "--format", "json"]).exits(1).json();
    let rows: Vec<_> = report["offers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|offer| format!("{} {}", offer["harness"], offer["agent"]).replace('"', ""))
        .collect();
    assert_eq!(rows, ["pi null", "pi scout", "claude null", "claude scout"]);
}
