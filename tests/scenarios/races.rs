//! Many applies at once, beside a harness that keeps writing the same files under its own locks.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::support::Home;

const FILES: [(&str, &str); 2] = [(".pi/agent/settings.json", "theme"), (".claude.json", "mcpServers")];

/// Reads, changes and rewrites a file as Pi and Claude Code do. It also undoes our edit, so that
/// every apply has work.
fn update(home: &Home, (file, ours): (&str, &str), number: usize) {
    let lock = home.path(&format!("{file}.lock"));
    while fs::create_dir(&lock).is_err() {
        std::thread::sleep(Duration::from_millis(1));
    }
    let mut content = home.json(file);
    content["updates"].as_array_mut().unwrap().push(number.into());
    content.as_object_mut().unwrap().remove(ours);
    home.write("next", content.to_string());
    fs::rename(home.path("next"), home.path(file)).unwrap();
    fs::remove_dir(lock).unwrap();
}

#[test]
fn thirty_two_applies_lose_no_update_of_another_writer() {
    let home = Home::volatile();
    home.folder(".claude").policy("[settings.a]\nharness = ['pi']\nkey = ['theme']\nvalue = 'dark'\n[mcp.a]\nharness = ['claude']\ncommand = 'a'");
    FILES.iter().for_each(|(file, _)| _ = home.write(file, r#"{"updates": []}"#));
    let done = AtomicBool::new(false);
    let (updates, runs) = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let rounds = (0..).take_while(|_| !done.load(Ordering::Relaxed));
            let rounds =
                rounds.inspect(|&number| FILES.into_iter().for_each(|file| update(&home, file, number)));
            rounds.inspect(|_| std::thread::sleep(Duration::from_millis(3))).collect::<Value>()
        });
        let start =
            |_| home.command(&["--apply"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let children: Vec<_> = (0..32).map(start).collect();
        let runs: Vec<_> =
            children.into_iter().map(|child| home.outcome(child.wait_with_output().unwrap())).collect();
        done.store(true, Ordering::Relaxed);
        (writer.join().unwrap(), runs)
    });
    // On a busy machine the last in line give up waiting, which loses nothing.
    let served = runs.into_iter().filter(|run| !run.stderr.contains("another reconcile is still at work"));
    let writers = served.map(|run| run.exits(0)).filter(|run| run.stdout.contains(" changed,")).count();
    assert!(writers > 1, "the runs did not overlap with the writer");
    home.apply();
    assert!(
        FILES
            .iter()
            .all(|(file, ours)| home.json(file)["updates"] == updates && home.json(file).get(ours).is_some())
    );
    home.restore();
    assert!(FILES.iter().all(|(file, _)| home.json(file) == serde_json::json!({"updates": updates})));
}
