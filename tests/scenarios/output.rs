//! What the commands print and how they exit. The snapshots are in `snapshots/`.

use std::process::Stdio;

use crate::round_trip::{AGENT, MCP, agent, with_body};
use crate::secrets::notice;
use crate::support::{Home, POLICY, Run};

const RULES: &str = r#"
[agents.search]
tools.add = ["mcp__docs__search"]
tools.remove = ["mcp"]

[blocks.old-hint]
in = ["agents"]
except = ["open"]
start = "<!-- hint -->"
end = "<!-- /hint -->"
state = "absent"

[mcp.docs]
command = "docs-server"
expose.search = "direct"
"#;

fn drifted() -> Home {
    let home = Home::pi();
    home.policy(RULES).write(AGENT, agent("tools: read, mcp") + "\n<!-- hint -->\nOld.\n<!-- /hint -->\n");
    home.write(".pi/agent/agents/right.md", agent("tools: read, mcp__docs__search"));
    home
}

/// With one finding of each level.
fn troubled() -> Home {
    let home = drifted();
    home.policy(&format!("{RULES}allow = true"));
    home.write(".pi/agent/agents/broken.md", agent("tools: a\ntools: b"));
    home.write(".pi/agent/agents/open.md", agent("name: open"));
    home.edit(".pi/agent/agents/right.md", "Body.", "<!-- /hint -->");
    home
}

/// Runs the commands in turn, and compares all that they print with a snapshot.
fn session(name: &str, home: &Home, commands: &[&str]) {
    let run = |command: &&str| {
        let run = home.run(&command.split_whitespace().collect::<Vec<_>>());
        format!("$ reconcile {command}\n{run}").replace('\x1b', "␛")
    };
    let transcript = commands.iter().map(run).collect::<Vec<_>>().join("\n");
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, transcript);
    });
}

#[test]
fn plan_apply_check_and_restore() {
    session("plan", &drifted(), &["--plan"]);
    session("apply", &drifted(), &["--apply", "--apply"]);
    session("check", &drifted(), &["--check", "--apply --quiet", "--check"]);
    session("restore", &drifted(), &["--apply --quiet", "--restore --plan", "--restore", "--restore"]);
}

#[test]
fn findings_of_every_level() {
    session("findings", &troubled(), &["--apply"]);
    session("json", &troubled(), &["--format json"]);
    session("github", &troubled(), &["--check --format github"]);
    session("quiet", &troubled(), &["--plan --quiet", "--check --quiet", "--check --strict --quiet"]);
}

#[test]
fn a_deleted_rule_is_shown_as_no_longer_wanted() {
    let home = drifted();
    home.apply();
    session("prune", home.policy(""), &["--plan"]);
}

#[test]
fn policy_errors() {
    let home = drifted();
    home.write("key.toml", "version = 1\n\n[agents.search]\ntools.ad = [\"grep\"]\nmatch = [\"a\"]\n");
    home.write("syntax.toml", "version = 1\n[agents.search]\nmatch = [\"a\"\n");
    home.write("newer.toml", "version = 99\n");
    home.write("rival.toml", "version = 1\nextends = [\".config/reconcile/policy.toml\"]\n\n[agents.proxy]\ntools.add = [\"mcp\"]\n");
    let commands = ["key", "syntax", "newer", "rival", "gone"].map(|name| format!("--policy {name}.toml"));
    session("policy-errors", &home, &commands.each_ref().map(String::as_str));
    session("policy-error-json", &home, &["--policy key.toml --format json"]);
}

#[test]
fn usage_errors() {
    let commands =
        ["--aply", "--apply --check", "--strict", "--harness vim", "--apply schema", "--home nowhere"];
    session("usage-errors", &drifted(), &commands);
}

#[test]
fn colour_is_for_terminals_unless_asked_for() {
    let home = troubled();
    session("colour", &home, &["--color always"]);
    let coloured = |arguments: &[&str], variables: &[(&str, &str)]| {
        home.finish(home.command(arguments).envs(variables.iter().copied())).to_string().contains('\x1b')
    };
    let (force, forbid) = (("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1"));
    assert!(!coloured(&[], &[]));
    assert!(coloured(&[], &[force]));
    assert!(!coloured(&[], &[force, forbid]));
    assert!(!coloured(&["--color", "never"], &[force]));
    assert!(coloured(&["--color", "always"], &[forbid]));
    assert!(!coloured(&["--color", "always", "--format", "json"], &[]));
}

#[test]
fn a_file_cannot_steer_the_terminal() {
    let home = drifted();
    home.write(AGENT, agent("tools: read\nnote: \x1b[2J\u{9b}2J"));
    home.run(&["--color", "always"]).exits(0).never_says("\x1b[2J").never_says("\u{9b}");
    home.policy("# \u{9b}2J\nnote = 1 # \x1b[2J")
        .run(&["--color", "always"])
        .exits(2)
        .never_says("\x1b[2J")
        .never_says("\u{9b}");
}

#[test]
fn invisible_characters_are_spelled_out_in_every_output() {
    for c in ['\u{202e}', '\u{2066}', '\u{200b}', '\u{200d}', '\u{2028}', '\u{9b}', '\u{3164}', '\u{e0041}'] {
        let home = Home::pi();
        let rules = format!(
            "version = 1\nmcp.s = {{ command = 'a{c}b', args = ['{c}'] }}\n\
             agents.r.tools.add = ['mcp__s__t']\nsettings.r = {{ key = ['k{c}'], add = ['v{c}'] }}\n"
        );
        home.write(POLICY, &rules).write("shop/reconcile.toml", &rules).folder("shop/.pi");
        home.write("broken.toml", format!("{rules}'x{c}' = 1 # {c}\n"));
        home.write(&format!(".pi/agent/agents/a{c}.md"), agent("tools: read"));
        home.write(&format!(".pi/agent/agents/b{c}.md"), agent("tools: a\ntools: b"));
        let spellings = [c.escape_default().to_string(), format!("{:04X}", u32::from(c)), "\\u".to_owned()];
        let is_escaped = |run: Run| {
            assert!(spellings.iter().any(|spelling| run.to_string().contains(spelling)), "{run}");
            run.never_says(&c.to_string());
        };
        for command in
            ["--plan", "--check", "policy", "doctor", "trust --plan --project shop", "--policy broken.toml"]
        {
            for options in ["--format text", "--format json", "--format github", "--show-secrets"] {
                let arguments: Vec<_> = command.split(' ').chain(options.split(' ')).collect();
                is_escaped(home.run(&arguments));
            }
        }
        let printed: toml::Table = home.run(&["policy"]).stdout.parse().unwrap();
        assert_eq!(printed["mcp"]["s"]["command"].as_str(), Some(&*format!("a{c}b")));
        is_escaped(home.run(&["--apply"]));
        is_escaped(notice(&home));
        is_escaped(home.run(&["init", "--from-live", "--stdout"]));
    }
}

#[test]
fn emoji_and_other_scripts_are_printed_as_they_are() {
    let text = "⚠\u{fe0f} 👩\u{200d}💻 שלום e\u{301}";
    Home::pi().policy(&format!("settings.r = {{ key = ['k'], value = '{text}' }}")).run(&[]).says(text);
}

#[test]
fn annotations_start_with_the_findings() {
    let home = drifted();
    for number in 0..12 {
        home.write(&format!(".pi/agent/agents/a{number}.md"), agent("tools: read"));
    }
    home.write(".pi/agent/agents/z.md", agent("tools: a\ntools: b"));
    let run = home.run(&["--check", "--format", "github"]).exits(2);
    assert!(run.stdout.lines().count() > 12);
    assert!(
        run.stdout.starts_with("::error file=.pi/agent/agents/z.md,line=3,title=malformed-file"),
        "{run}"
    );
}

#[test]
fn the_exit_status_follows_the_command_and_the_gravest_finding() {
    let right = agent("tools: mcp__docs__search");
    for (text, statuses) in [
        (right.clone(), [0, 0, 0, 0]),
        (right + "<!-- /hint -->\n", [0, 0, 1, 0]),
        (agent("tools: read"), [0, 1, 1, 0]),
        (agent("name: a"), [0, 1, 1, 1]),
        (agent("tools: a\ntools: b"), [2, 2, 2, 2]),
    ] {
        let home = drifted();
        home.apply();
        home.write(".pi/agent/agents/new.md", &text);
        let commands: [&[&str]; 4] = [&[], &["--check"], &["--check", "--strict"], &["--apply"]];
        assert_eq!(commands.map(|command| home.run(command).status.unwrap()), statuses, "{text}");
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let home = drifted();
    let commands: [(&[&str], i32); 6] = [
        (&["--plan"], 0),
        (&["--check"], 1),
        (&["--help"], 0),
        (&["schema"], 0),
        (&["completions", "bash"], 0),
        (&["--apply", "--format", "json"], 0),
    ];
    for (arguments, status) in commands {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(home.finish(home.command(arguments).stdout(Stdio::from(writer))).exits(status).stderr, "");
    }
    assert!(home.exists(MCP));
}

/// Applies a unified diff as strictly as `git apply` does.
fn patched(old: &str, diff: &str) -> String {
    let diff = diff.replace("\n\\ No newline at end of file\n", "\0\n");
    let mut hunks = diff.split("\n@@ -");
    assert!(hunks.next().is_some_and(|head| head.starts_with("--- ") && head.contains("\n+++ ")), "{diff}");
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let (mut new, mut at) = (Vec::<String>::new(), 0);
    for hunk in hunks {
        let (head, body) = hunk.split_once(" @@\n").unwrap();
        let numbers: Vec<usize> =
            head.split([',', '+']).map(|number| number.trim().parse().unwrap()).collect();
        let lines: Vec<_> = body.split_terminator('\n').collect();
        let side = |other| -> Vec<String> {
            let own = lines.iter().filter(|line| !line.starts_with(other));
            own.map(|line| format!("{}\n", &line[1..]).replace("\0\n", "")).collect()
        };
        let (before, after) = (side('+'), side('-'));
        let start = numbers[0] - usize::from(!before.is_empty());
        new.extend(old[at..start].iter().map(|&line| line.to_owned()));
        at = start + before.len();
        assert_eq!(old[start..at], before, "{diff}");
        assert_eq!(
            numbers[1..],
            [before.len(), new.len() + usize::from(!after.is_empty()), after.len()],
            "{diff}"
        );
        let is_context = |line: &&&str| line.starts_with(' ');
        assert!(start == 0 || lines.iter().take_while(is_context).count() == 3, "{diff}");
        assert!(at == old.len() || lines.iter().rev().take_while(is_context).count() == 3, "{diff}");
        new.extend(after);
    }
    new.concat() + &old[at..].concat()
}

#[test]
fn the_diff_in_a_json_report_turns_the_old_file_into_the_new() {
    let block = "<!-- hint -->\nOld.\n<!-- /hint -->";
    for text in [
        with_body(&format!("{}\n{block}\n\n{}", "a\n".repeat(9), "b\n".repeat(9))),
        with_body(&format!("a\n\n{block}")),
        with_body(&"A long paragraph. ".repeat(5000)),
        with_body(&format!("a\n{block}\nb")).replace('\n', "\r\n"),
        format!("\u{feff}{}", with_body("é\rb")),
        agent("tools:\n- mcp\n- mcp__docs__search\n\n\n\n\n- mcp\n- a\n- mcp") + &"\n".repeat(9),
        agent("tools: mcp__docs__search") + &format!("{block}\n{}", "<!-- hinted -->\n".repeat(9)),
    ] {
        let home = drifted();
        home.write(AGENT, &text);
        for command in ["--apply", "--restore"] {
            let old = home.tree();
            let report = home.run(&[command, "--format", "json", "--show-secrets"]).exits(0).json();
            let (new, changes) = (home.tree(), report["changes"].as_array().unwrap());
            assert_eq!(changes.len(), 2);
            for change in changes {
                let path = change["path"].as_str().unwrap().trim_start_matches("$HOME/");
                let [old, new] = [&old, &new].map(|tree| tree.get(path).map_or("", String::as_str));
                assert_eq!(patched(old, change["diff"].as_str().unwrap()), new);
            }
        }
    }
}
