//! Past each stated limit comes a clear refusal, within bounded memory and time.

#![cfg(target_os = "linux")]

use crate::support::{BINARY, Home, POLICY, Run};

const RULES: &str = "[agents.a]\noptional = true\ntools.remove = ['x']\n[mcp.a]\ncommand = 'a'\n";
const PATCH: &str = ".dsh/profiles/p/cordis.patch.yml";

/// With 400 MB of address space and a minute.
fn confined(home: &Home) -> Run {
    let mut command = home.program("/bin/sh");
    command.env("PATH", "/usr/bin:/bin").args([
        "-c",
        "ulimit -v 400000 && exec timeout 60 \"$0\" --apply",
        BINARY,
    ]);
    home.finish(&mut command)
}

fn home() -> Home {
    let home = Home::pi();
    home.folder(".claude").write(".dsh/profiles/p/package.json", "{}").policy(RULES);
    home
}

#[test]
fn a_file_past_its_size_is_refused_unread() {
    for (file, megabytes, cause) in [
        (POLICY, 5, "limit of 4 MB"),
        (".pi/agent/agents/a.md", 17, "limit of 16 MB"),
        (PATCH, 17, "limit of 16 MB"),
        (".claude.json", 513, "limit of 512 MB"),
        (".claude.json", 500, "out of memory"),
    ] {
        let home = home();
        let sparse = std::fs::File::options().write(true).open(home.write(file, "").path(file)).unwrap();
        sparse.set_len(megabytes << 20).unwrap();
        confined(&home).exits(2).says(cause);
    }
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let laughs: String = (1..40).map(|level| format!("- &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    for (file, content, cause) in [
        (
            ".pi/agent/mcp.json",
            format!(r#"{{"mcpServers": {{"a": {{"args": {nested}}}}}}}"#),
            "more than 64 levels",
        ),
        (PATCH, format!("- {}x\n", "- ".repeat(100)), "more than 64 levels"),
        (PATCH, nested.clone(), "cordis.patch.yml:1"),
        (PATCH, format!("- &a0 x\n{laughs}"), "aliases stand for more than"),
        (POLICY, format!("version = 1\n[settings.a]\nkey = ['a']\nvalue = {nested}"), "policy.toml:4"),
        (POLICY, format!("version = 1\n{} = 1", vec!["a"; 100_000].join(".")), "policy.toml"),
    ] {
        let home = home();
        confined(home.write(file, &content)).exits(2).says(cause);
        assert!(home.read(file) == content);
    }
}

#[test]
fn deep_nesting_beside_the_edit_is_kept() {
    let home = home();
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    confined(home.write(".claude.json", format!(r#"{{"other": {nested}}}"#))).exits(0);
    assert!(home.read(".claude.json").contains(&nested));
}

#[test]
fn too_many_rules_or_layers_are_refused() {
    let home = home();
    home.policy(&(0..10_001).map(|number| format!("[agents.a{number}]\n")).collect::<String>());
    confined(&home).exits(2).says("limit of 10000 rules");
    for depth in 0..40 {
        home.write(&format!("{depth}.toml"), format!("version = 1\nextends = ['{}.toml']", depth + 1));
    }
    confined(home.policy("extends = ['~/0.toml']")).exits(2).says("at most 32 levels deep");
}

#[test]
fn endless_repetition_is_refused() {
    let many = |piece: &str| piece.repeat(20_000);
    let rows: String = (0..5_000)
        .map(|number| format!("- insert: [{{id: r{number}, name: n}}]\n- id: r{number}\n"))
        .collect();
    let blocks = "[blocks.b]\nin = ['agents']\nstart = '<!-- b -->'\nend = '<!-- /b -->'\nstate = 'absent'";
    for (file, content) in [
        (".pi/agent/agents/a.md", format!("---\ntools: read{}\n---\nBody\n", many(", y, x"))),
        (
            ".pi/agent/agents/a.md",
            format!("---\ntools: read\n---\nBody\n{}", many("<!-- b -->\nx\n<!-- /b -->\n")),
        ),
        (
            ".pi/agent/agents/a.md",
            format!("---\ntools: read\n---\nBody\n{}<!-- /b -->\n", many("<!-- b-x -->\n")),
        ),
        (".pi/agent/agents/a.md", format!("---\ntools: read\n---\nBody\n{}", many("<!-- /b -->\n"))),
        (".pi/agent/settings.json", format!("{{\"l\": [{}2]}}", many("1, "))),
        (PATCH, rows),
    ] {
        let home = home();
        let setting = "[settings.s]\nharness = ['pi']\nkey = ['l']\nremove = [1]";
        confined(home.write(file, content).policy(&format!("{RULES}{blocks}\n{setting}")))
            .exits(2)
            .says("more than the limit of");
    }
}
