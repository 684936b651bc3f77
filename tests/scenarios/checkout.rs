//! `--check` and its annotations, in a checkout on a machine that has no harness.

use std::fs;

use crate::support::{Home, POLICY, Run};

const RULES: &str =
    "version = 1\n[agents.a]\npi.tools.add = ['grep']\nclaude.tools.add = ['Grep']\ndsh.enabled = false\n";
const SERVER: &str = "version = 1\n[mcp.docs]\ncommand = 'docs'\nclaude.allow = true\n";

fn agent(tools: &str) -> String {
    format!("---\nname: scout\ndescription: Looks.\ntools: {tools}\n---\nLook.\n")
}

fn checkout(policy: &str) -> Home {
    let home = Home::new();
    home.folder("repo/.git").write("repo/policy.toml", policy);
    home
}

fn inside(home: &Home, arguments: &str) -> Run {
    let arguments: Vec<_> = arguments.split(' ').chain(["--policy", "policy.toml"]).collect();
    home.finish(home.command(&arguments).current_dir(home.path("repo")))
}

fn set_read_only(home: &Home, read_only: bool) {
    for entry in walkdir::WalkDir::new(home.path("repo")).into_iter().map(Result::unwrap) {
        let mut permissions = fs::metadata(entry.path()).unwrap().permissions();
        permissions.set_readonly(read_only);
        fs::set_permissions(entry.path(), permissions).unwrap();
    }
}

#[test]
fn a_home_that_was_applied_passes_as_a_read_only_clone_elsewhere() {
    let author = Home::new();
    author.copy("tests/sample-home").write(".claude/agents/scout.md", agent("Read, Grep"));
    author
        .write(".dsh/profiles/main/package.json", "{}")
        .write(".dsh/profiles/main/cordis.patch.yml", "[]\n");
    let check = |status| {
        let home = checkout("version = 1\nextends = ['builtin:codegraph']\n");
        for path in author.tree().keys().filter(|path| author.path(path).is_file()) {
            home.write(&format!("repo/stow/{path}"), author.read(path));
        }
        set_read_only(&home, true);
        let stamps = home.stamps();
        for places in ["--home stow", "--pi-dir stow/.pi/agent --dsh-dir stow/.dsh --claude-dir stow/.claude"]
        {
            inside(&home, &format!("--check --strict {places}")).exits(status).never_says("read-only");
        }
        assert_eq!(home.stamps(), stamps);
        set_read_only(&home, false);
    };
    check(1);
    author.apply();
    check(0);
}

#[test]
fn a_check_of_named_folders_leaves_the_machines_other_harnesses_out() {
    let home = checkout(RULES);
    home.write(".claude/agents/scout.md", agent("Read"))
        .write("repo/pi/agents/scout.md", agent("read, grep"));
    inside(&home, "--check --strict --pi-dir pi").exits(0).says("1 file already right");
    inside(&home, "--check --pi-dir pi --harness pi,claude").exits(1).says("~/.claude/agents/scout.md");
    home.write("repo/pi/agents/scout.md", agent("read"));
    inside(&home, "--check --pi-dir pi").exits(1).never_says(".claude").says("add --harness pi\n");
    inside(&home, "--check --claude-dir typo").exits(2).says("no folder of Claude Code");
}

#[test]
fn a_checkout_with_only_claudes_servers_is_checked_and_gets_no_folder() {
    let home = checkout(SERVER);
    home.write("repo/.claude.json", "{}\n");
    let run = inside(&home, "--check --home . --format json").exits(1);
    assert_eq!(run.json()["changes"][0]["path"], "$HOME/repo/.claude.json");
    assert_eq!(run.codes(), ["servers-only"]);
    inside(&home, "--apply --home .").exits(0);
    inside(&home, "--check --strict --home .").exits(0);
    assert!(!home.exists("repo/.claude"));
    inside(&home, "--restore --home .").exits(0);
    assert_eq!(home.read("repo/.claude.json"), "{}\n");
}

#[test]
fn finding_nothing_to_check_is_an_error() {
    let home = checkout(RULES);
    let codes = |places: &str| inside(&home, &format!("--check --format json {places}")).exits(2).codes();
    assert_eq!(codes("--home ."), ["no-harness"]);
    assert_eq!(codes("--home missing"), ["environment"]);
    assert_eq!(codes("--pi-dir missing"), ["no-harness"]);
    assert_eq!(codes("--pi-dir ."), ["nothing-to-check", "rule-unmatched"]);
    inside(&home, "--check --home . --format github --quiet").exits(2).says("::error title=no-harness::");
}

#[test]
fn each_edit_is_annotated_at_its_line_in_the_file_as_committed() {
    let home = checkout(
        "version = 1\n[mcp.a]\nargs = ['one', 'two']\nenv.NEW = 'x'\n[mcp.b]\ncommand = 'new'\n\
         [blocks.end]\nin = ['instructions']\nstart = '<!-- s -->'\nend = '<!-- /s -->'\ncontent = 'Text.'\n",
    );
    let servers = "{\n  \"mcpServers\": {\n    \"a\": {\n      \"command\": \"a\",\n      \"args\": []\n    },\n    \"b\": {\n      \"command\": \"old\"\n    }\n  }\n}\n";
    home.write("repo/pi/mcp.json", servers).write("repo/pi/AGENTS.md", "One.\nTwo.\n");
    let expected = "\
::error file=pi/AGENTS.md,line=2,title=blocks.end::add block s
::error file=pi/mcp.json,line=8,title=mcp.b::change key mcpServers.b.command
::error file=pi/mcp.json,line=5,title=mcp.a::change key mcpServers.a.args
::error file=pi/mcp.json,line=5,title=mcp.a::add key mcpServers.a.env.NEW
";
    let (pi, policy) = (home.path("repo/pi"), home.path("repo/policy.toml"));
    let options =
        ["--check", "--quiet", "--format", "github", "--pi-dir", pi.as_str(), "--policy", policy.as_str()];
    for folder in ["repo", "repo/pi", ""] {
        assert_eq!(
            home.finish(home.command(&options).current_dir(home.path(folder))).exits(1).stdout,
            expected
        );
    }
}

#[cfg(unix)]
#[test]
fn edits_and_findings_of_a_link_are_annotated_at_its_target() {
    let home = checkout(RULES);
    home.write("repo/shared/a.md", agent("read")).write("repo/shared/b.md", agent("read\ntools: ls"));
    home.folder("repo/.pi/agent");
    std::os::unix::fs::symlink("../../shared", home.path("repo/.pi/agent/agents")).unwrap();
    let run = inside(&home, "--check --home . --format github").exits(2);
    run.says("file=shared/a.md,line=4,").says("file=shared/b.md,line=5,");
}

#[cfg(unix)]
#[test]
fn odd_names_stay_text_and_secrets_stay_out() {
    let home = checkout(
        "version = 1\n[agents.\"a,b:c\"]\ntools.add = ['grep']\n\
         [settings.odd]\nkey = ['list']\nadd = [\"50%\\n::error::x\", 'https://me:hunter2pass@example.com/']\n\
         [mcp.docs]\ncommand = 'docs'\nenv.TOKEN = 'new-value-1234'\n",
    );
    home.write("repo/pi/agents/a, $b & ^c: 5%\r\n\u{1b}::x.md", agent("read"));
    home.write(
        "repo/pi/mcp.json",
        r#"{"mcpServers": {"docs": {"command": "docs", "env": {"TOKEN": "old-value-1234"}}}}"#,
    );
    let run = inside(&home, "--check --quiet --pi-dir pi --format github").exits(1);
    assert_eq!(run.stdout.lines().filter(|line| line.starts_with("::error file=pi/")).count(), 4, "{run}");
    assert_eq!(run.stdout.lines().count(), 4, "{run}");
    run.says("file=pi/agents/a%2C $b & ^c%3A 5%25%0D%0A\\u{1b}%3A%3Ax.md,line=4,title=agents.a%2Cb%3Ac::")
        .says("50%25")
        .never_says("hunter2pass")
        .never_says("value-1234");
}

#[test]
fn an_error_in_the_policy_is_annotated_in_the_policy() {
    let home = Home::pi();
    home.folder(".git").policy("[agents.a]\nmach = ['x']\n");
    home.run(&["--check", "--home", ".", "--format", "github"])
        .exits(2)
        .says(&format!("::error file={POLICY},line=3,"));
}
