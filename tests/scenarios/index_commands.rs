//! `index status`, `index ask` and `index adopt`, as far as they need no CodeGraph.

#![cfg(unix)]

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::index::{database, run, scene};
use crate::support::{Home, STATE};

fn indexed() -> Home {
    let home = scene("", "");
    home.write("p/.codegraph/codegraph.db", database());
    home
}

#[test]
fn status_summarises_this_projects_prefetches() {
    let home = indexed();
    let lines = [("ok", 70, "p"), ("ok", 90, "p/src"), ("ok", 80, "p"), ("ok", 1, "pp"), ("empty", 5, "p")]
        .map(|(outcome, took, folder)| {
            format!("2026-01-01T00:00:00.000Z\t{outcome}\t{took}ms\t{}\n", home.path(folder))
        });
    home.write(&format!("{STATE}/prefetch.log"), lines.concat() + "a torn li");
    assert_eq!(
        run(&home, "p", &["index", "status"]).exits(0).stdout,
        "Project:       ~/p\n\
         Index:         whole, 0.0 MB\n\
         Server:        none\n\
         Work:          at the next start: sync, warm\n\
         Prefetches:    1 empty, 3 ok; an answer takes 80 ms (median)\n\
         Last prefetch: 2026-01-01T00:00:00.000Z empty (~/.local/state/reconcile/prefetch.log)\n"
    );
}

#[test]
fn ask_says_what_is_missing_and_starts_nothing() {
    run(&scene("", ""), "p", &["index", "ask", "x"]).exits(2).says("reconcile index adopt");
    let home = indexed();
    let before = home.stamps();
    assert_eq!(run(&home, "p", &["index", "ask", "x", "--format=json"]).exits(2).codes(), ["no-daemon"]);
    assert_eq!(home.stamps(), before);
}

#[test]
fn a_committed_daemon_record_cannot_choose_the_socket() {
    for (socket, named) in [
        ("daemon.sock", "daemon.sock"),
        ("codegraph-0123456789abcdef.sock", "codegraph-0123456789abcdef.sock"),
        ("other.sock", "p/.codegraph/daemon.sock"),
    ] {
        let home = indexed();
        let listener = UnixListener::bind(home.path(socket)).unwrap();
        listener.set_nonblocking(true).unwrap();
        if named == socket {
            let record = json!({ "pid": std::process::id(), "socketPath": home.path(named) });
            home.write("p/.codegraph/daemon.pid", record.to_string());
            run(&home, "p", &["--apply", "--wait"]).exits(0).says("a socket that is not this project's");
        } else {
            symlink(home.path(socket), home.path(named)).unwrap();
            home.write(
                "p/.codegraph/daemon.pid",
                json!({ "pid": 7, "socketPath": home.path(named) }).to_string(),
            );
        }
        run(&home, "p", &["index", "ask", "x"]).exits(2).says("no CodeGraph daemon");
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "{socket}");
    }
}

#[test]
fn adopt_adds_the_server_in_the_files_own_layout_and_only_once() {
    let home = indexed();
    let text = |more: &str| {
        format!("\u{feff}{{\r\n\t\"n\": 1.50,\r\n\t\"mcpServers\": {{\r\n\t\t\"a\": {{}}{more}\r\n\t}}\r\n}}")
    };
    home.write("p/.mcp.json", text("")).folder("p/src");
    run(&home, "p/src", &["index", "adopt"]).exits(0).says("\n  .codegraph/.gitignore\n  .mcp.json\n");
    let added = ",\r\n\t\t\"codegraph\": {\r\n\t\t\t\"type\": \"stdio\",\r\n\t\t\t\"command\": \"codegraph\",\r\n\
                 \t\t\t\"args\": [\"serve\", \"--mcp\"],\r\n\t\t\t\"alwaysLoad\": true\r\n\t\t}";
    assert_eq!(home.read("p/.mcp.json"), text(added));
    assert!(home.exists("p/.codegraph/.gitignore"));

    let before = home.edit("p/.mcp.json", "\"command\": \"codegraph\"", "\"command\": \"npx\"").stamps();
    run(&home, "p", &["index", "adopt"]).exits(0);
    assert_eq!(home.stamps(), before);
}

#[test]
fn adopt_builds_nothing_if_it_cannot_merge() {
    for content in ["{\"mcpServers\": ", "{\"mcpServers\": []}", "[]"] {
        let home = scene("", "");
        let before = home.write("p/.mcp.json", content).stamps();
        run(&home, "p", &["index", "adopt"]).exits(2).says("~/p/.mcp.json:1:");
        assert_eq!(home.stamps(), before);
    }
    let home = scene("", "");
    symlink(home.write("elsewhere.json", "{}").path("elsewhere.json"), home.path("p/.mcp.json")).unwrap();
    run(&home, "p", &["index", "adopt"]).exits(2).says("a link that leaves the project");
    assert_eq!(home.read("elsewhere.json"), "{}");
}
