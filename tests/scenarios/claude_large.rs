//! A .claude.json of 50 MB, edited in at most four times that much memory.

#![cfg(target_os = "linux")]

use crate::support::{BINARY, Home, Run};

const SERVERS: &str = ".claude.json";
const SIZE: usize = 50 * 1000 * 1000;

/// Runs under the kernel's limit on all private memory, touched or not. An allocation past it aborts.
fn within(home: &Home, bytes: usize, arguments: &[&str]) -> Run {
    let script = format!("ulimit -d {} && exec \"$@\"", bytes / 1024);
    home.finish(home.program("/bin/sh").args(["-c", &script, "sh", BINARY]).args(arguments))
}

#[test]
fn plan_apply_prune_and_restore_fit_in_four_times_the_files_size() {
    let home = Home::new();
    let project =
        |n| format!("    \"/srv/{n}\": {{\n      \"history\": [\"{}\"]\n    }}", "x".repeat(SIZE / 5000));
    let projects: Vec<_> = (0..5000).map(project).collect();
    let servers = r#""mcpServers": {"mine": {"command": "a-command-with-a-long-name"}}"#;
    let original = format!("{{\n  \"projects\": {{\n{}\n  }},\n  {servers}\n}}", projects.join(",\n"));
    let policy = |names: [&str; 3]| names.map(|name| format!("[mcp.{name}]\ncommand = 'c'\n")).concat();
    home.folder(".claude").write(SERVERS, &original).policy(&policy(["mine", "a", "b"]));
    assert_eq!(
        within(&home, SIZE, &["--plan"]).status.filter(|status| *status == 0),
        None,
        "the limit is not enforced"
    );

    within(&home, 4 * SIZE, &["--plan"]).exits(0).says("+ key mcpServers.b");
    within(&home, 4 * SIZE, &["--apply"]).exits(0);
    home.policy(&policy(["mine", "b", "c"]));
    within(&home, 4 * SIZE, &["--apply"]).exits(0).says("- key mcpServers.a").says("+ key mcpServers.c");
    within(&home, 4 * SIZE, &["--restore"]).exits(0);

    assert!(home.read(SERVERS) == original);
}
