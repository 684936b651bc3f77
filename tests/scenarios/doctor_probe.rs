//! `reconcile doctor --probe`, against servers that work and servers that fail in each way.

#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, test_kill_process};
use serde_json::{Value, json};

use crate::doctor::{MCP, doctor, script, verdicts};
use crate::index::{database, run, scene};
use crate::support::{Home, Run};

/// Talks between its answers, asks something itself, and lists its tools on two pages.
const SERVER: &str = r#"
echo started >> "$HOME/starts"
echo 'Listening on stdio'
read -r _
echo '{"jsonrpc":"2.0","id":1,"method":"ping"}'
read -r _
echo '{"jsonrpc":"2.0","id":1,"result":{"capabilities":{"tools":{}}}}'
read -r _; read -r _
echo '{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"first"}],"nextCursor":"next"}}'
read -r _
echo '{"jsonrpc":"2.0","id":3,"result":{"tools":[{"name":"find"}]}}'
read -r _"#;
/// Ignores all but SIGKILL, as does the child that it starts.
const STUBBORN: &str = r#"trap '' TERM; /bin/sleep 600 & echo $$ $! > "$HOME/pids"; wait"#;

fn home_with(mut server: Value) -> Home {
    let home = Home::pi();
    server["exposure"] = "direct".into();
    home.write(MCP, json!({"mcpServers": {"docs": server}}).to_string());
    home.policy("[mcp.docs]\nexisting = 'keep'\nexpose.find = 'direct'\n");
    home
}

fn home_running(body: &str) -> Home {
    let home = home_with(json!({"command": "server"}));
    script(&home, "server", body);
    home
}

fn probe(home: &Home) -> Run {
    doctor(home, &["--probe"])
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(30), "it never came true");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether the processes in `~/pids` are gone, or only wait to be reaped.
fn all_ended(home: &Home) -> bool {
    home.read("pids").split_whitespace().all(|pid| {
        let is_zombie =
            std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z"));
        is_zombie || test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_err()
    })
}

#[test]
fn a_server_is_started_only_with_probe_and_once_for_all_its_tools() {
    let home = home_running(SERVER);
    home.policy("[mcp.docs]\nexpose = {find = 'direct', first = 'direct', lost = 'direct'}");
    doctor(&home, &[]).exits(0);
    assert!(!home.exists("starts"));

    let run = probe(&home).exits(1).says("it lists first, find").never_says("--apply");

    assert_eq!(verdicts(&run), ["yes", "yes", "no-such-tool"]);
    assert_eq!(home.read("starts"), "started\n");
}

#[test]
fn a_server_that_exits_is_quoted_without_the_values_it_was_given() {
    let home =
        home_with(json!({"command": "server", "args": ["--as=walrus-77"], "env": {"WHO": "pelican-42"}}));
    script(&home, "server", "echo \"Error: $WHO is not ${1#*=}\" >&2; echo '  at main' >&2; exit 3");
    for format in ["text", "json", "github"] {
        let run = home.run(&["doctor", "--probe", "--format", format]).exits(1);
        run.says("did not start (exit status 3): Error: *** is not ***")
            .never_says("pelican")
            .never_says("walrus");
    }
}

#[test]
fn a_server_that_refuses_or_floods_is_a_cause() {
    let refusing = home_running(r#"read -r _; echo '{"id":1,"error":{"code":1,"message":"too new"}}'"#);
    assert_eq!(verdicts(&probe(&refusing).says("refused `initialize`: too new")), ["server-failed"]);
    let flooding = home_running("while :; do echo noise; echo noise >&2; done");
    assert_eq!(verdicts(&doctor(&flooding, &["--probe", "--timeout", "0.3"])), ["server-timeout"]);
}

#[test]
fn a_silent_server_times_out_and_is_ended_with_its_children() {
    let home = home_running(STUBBORN);
    let run = doctor(&home, &["--probe", "--timeout", "2"]).exits(1).says("within 2 s");
    assert_eq!(verdicts(&run), ["server-timeout"]);
    eventually(|| all_ended(&home));
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_that_left_the_process_group_is_ended_too() {
    let setsid = which::which("setsid").unwrap();
    let home = home_running(&format!("{} /bin/sleep 600 & echo $! > pids\n{SERVER}", setsid.display()));
    probe(&home).exits(0);
    eventually(|| all_ended(&home));
}

#[test]
fn a_server_does_not_outlive_a_doctor_that_is_killed() {
    let home = home_running(STUBBORN);
    let mut doctor = home.command(&["doctor", "--probe"]).spawn().unwrap();
    eventually(|| home.exists("pids") && home.read("pids").ends_with('\n'));
    doctor.kill().unwrap();
    doctor.wait().unwrap();
    eventually(|| all_ended(&home));
}

#[test]
fn a_named_server_is_probed_even_if_no_tool_of_it_is_granted() {
    let home = home_running("exit 1");
    assert_eq!(probe(home.policy("[mcp.docs]\nexisting = 'keep'")).exits(0).codes(), ["server-failed"]);
}

#[test]
fn a_command_in_a_value_is_never_run() {
    let home = home_with(json!({"command": "server", "env": {"KEY": "!server"}}));
    script(&home, "server", SERVER);
    assert_eq!(probe(&home).exits(0).codes(), ["server-not-probed"]);
    assert!(!home.exists("starts"));
}

#[test]
fn an_unknown_verdict_points_to_live_and_fails_only_when_strict() {
    let home = home_with(json!({"command": "server", "env": {"KEY": "!server"}}));
    assert_eq!(verdicts(&probe(&home).exits(0)), ["?server-not-probed"]);
    let text = home.run(&["doctor", "--probe"]).exits(0).says("unknown [1]").says("doctor --live");
    assert_eq!(text.says("0 of 1 granted tool offered, 1 unknown.").stdout.matches("not probed").count(), 1);
    home.run(&["doctor", "--probe", "--strict"]).exits(1);
    doctor(&home_running(SERVER), &["--probe", "--strict"]).exits(0);
}

#[test]
fn a_time_limit_must_be_a_sensible_number() {
    for limit in ["0", "nan", "1e99", "soon"] {
        Home::pi().run(&["doctor", "--timeout", limit]).exits(2).says("number of seconds");
    }
}

/// A home whose server is on loopback and gives what `answer` makes of each request, which is kept.
/// Connections stay open, as an event stream's may.
fn home_serving(headers: Value, answer: fn(&str) -> String) -> (Home, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = home_with(
        json!({"url": format!("http://{}/mcp", listener.local_addr().unwrap()), "headers": headers}),
    );
    home.folder("bin");
    std::os::unix::fs::symlink(which::which("curl").expect("curl is needed"), home.path("bin/curl")).unwrap();
    let requests = Arc::<Mutex<Vec<String>>>::default();
    let seen = requests.clone();
    std::thread::spawn(move || {
        let mut open = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let (mut reader, mut request) = (BufReader::new(&stream), String::new());
            while reader.read_line(&mut request).unwrap() > 2 {}
            let length = request.lines().find_map(|line| line.strip_prefix("Content-Length: "));
            reader
                .take(length.map_or(0, |length| length.parse().unwrap()))
                .read_to_string(&mut request)
                .unwrap();
            seen.lock().unwrap().push(request.clone());
            stream.write_all(answer(&request).as_bytes()).unwrap();
            open.push(stream);
        }
    });
    (home, requests)
}

fn reply(status: &str, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

#[test]
fn an_http_server_is_asked_in_one_session_with_its_headers() {
    let (home, requests) = home_serving(json!({"Authorization": "Bearer \"q\\$HOME"}), |request| {
        let hello =
            json!({"id": 1, "result": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}}});
        let tools = json!({"id": 2, "result": {"tools": [{"name": "find"}]}});
        if request.starts_with("POST /mcp ") {
            reply("307 Temporary Redirect", "Location: /mcp/\r\n", "")
        } else if request.contains("\"initialize\"") {
            reply("200 OK", "Mcp-Session-Id: s-1\r\n", &format!("{hello:#}"))
        } else if request.contains("tools/list") {
            format!(
                "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n: hi\n\nevent: message\ndata: {tools}\n\n"
            )
        } else {
            reply("202 Accepted", "", "")
        }
    });

    assert!(probe(&home).exits(0).never_says("Bearer").codes().is_empty());

    let requests = requests.lock().unwrap();
    assert!(requests.iter().all(|request| request.contains(&format!("Bearer \"q\\{}\r\n", home.root))));
    assert!(
        requests[3].contains("mcp-session-id: s-1")
            && requests[3].contains("mcp-protocol-version: 2025-03-26")
    );
    assert!(requests[4].starts_with("DELETE /mcp/ "), "{requests:?}");
}

#[test]
fn an_http_server_that_fails_is_a_cause() {
    let token = json!({"Authorization": "Bearer pelican-42"});
    let (refusing, _) = home_serving(token, |_| reply("401 Unauthorized", "", "bad pelican-42"));
    assert_eq!(verdicts(&probe(&refusing).says("HTTP status 401").never_says("pelican")), ["server-failed"]);
    let (alien, _) = home_serving(json!({}), |_| reply("200 OK", "", "<html>"));
    probe(&alien).exits(1).says("not in MCP");
    let (garbled, _) = home_serving(json!({}), |_| "no protocol at all\r\n".to_owned());
    probe(&garbled).exits(1).says("could not be reached: curl");
    let (silent, _) = home_serving(json!({}), |_| String::new());
    assert_eq!(verdicts(&doctor(&silent, &["--probe", "--timeout", "0.3"])), ["server-timeout"]);
}

#[test]
fn an_http_server_that_only_the_harness_can_ask_is_a_warning() {
    let (signing_in, _) = home_serving(json!({}), |_| reply("401 Unauthorized", "", ""));
    assert_eq!(probe(&signing_in).exits(0).says("sign-in").codes(), ["server-not-probed"]);
    std::fs::remove_file(signing_in.path("bin/curl")).unwrap();
    assert_eq!(probe(&signing_in).exits(0).says("curl").codes(), ["server-not-probed"]);

    // The same listener, under a name that makes it another server.
    let (moved, requests) = home_serving(json!({}), |request| {
        let port = request.lines().find_map(|line| line.strip_prefix("Host: 127.0.0.1:")).unwrap();
        reply("307 Temporary Redirect", &format!("Location: http://localhost:{port}/\r\n"), "")
    });
    assert_eq!(probe(&moved).exits(0).codes(), ["server-not-probed"]);
    assert_eq!(requests.lock().unwrap().len(), 1);
}

#[test]
fn a_server_that_stays_busy_is_asked_three_times() {
    let (home, requests) = home_serving(json!({}), |_| reply("503 Service Unavailable", "", ""));
    assert_eq!(verdicts(&probe(&home).says("HTTP status 503")), ["server-failed"]);
    assert_eq!(requests.lock().unwrap().len(), 3);
}

#[test]
fn a_stateless_server_that_exits_after_its_refusal_is_started_again() {
    let home = home_running(
        r#"read -r request
case $request in *'"initialize"'*) echo '{"id":1,"error":{"code":-32022,"message":"too old"}}'; exit;; esac
echo '{"id":1,"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}}'
read -r request
case $request in *2026-07-28*) echo '{"id":2,"result":{"tools":[{"name":"find"}]}}';; esac"#,
    );
    assert_eq!(verdicts(&probe(&home)), ["yes"]);
}

#[test]
fn a_server_that_is_slower_than_its_entry_allows_is_late() {
    let home = home_with(json!({"command": "server", "timeout": 0.05}));
    script(&home, "server", &format!("/bin/sleep 0.1\n{SERVER}"));
    assert_eq!(verdicts(&probe(&home).exits(1).says("Pi waits 0.05 s")), ["server-late"]);
}

#[test]
fn a_server_that_all_harnesses_start_alike_is_started_once() {
    let home = crate::dsh::home("[]\n");
    home.folder(".pi/agent").folder(".claude").policy("[mcp.docs]\ncommand = 'server'").apply();
    script(&home, "server", "echo started >> starts");
    assert_eq!(probe(&home).exits(0).codes(), ["server-failed"; 3]);
    assert_eq!(home.read("starts"), "started\n");
}

/// CodeGraph's server in the indexed project `~/p`. It notes its mode, and runs `first` before it answers.
fn codegraph(first: &str) -> Home {
    let serve = format!("echo \"direct=$CODEGRAPH_NO_DAEMON\" >>\"$HOME/modes\"\n{first}\n{SERVER}");
    let sync = r#"until [ -e "$HOME/go" ]; do sleep 0.02; done"#;
    let home = scene(
        "warm = false\n[mcp.codegraph]\nexpose.find = 'direct'\n",
        &format!("case $1 in\nserve) {serve};;\nsync | init) {sync};;\nesac"),
    );
    let server = json!({"command": "codegraph", "args": ["serve", "--mcp"], "exposure": "direct"});
    home.write(MCP, json!({"mcpServers": {"codegraph": server}}).to_string());
    home.write("p/.codegraph/codegraph.db", database());
    home
}

#[test]
fn codegraph_is_asked_again_when_a_daemon_beats_the_probe_to_the_index() {
    let daemon = json!({"pid": std::process::id(), "mode": "daemon"});
    let home = codegraph(&format!(
        "[ -z \"$CODEGRAPH_NO_DAEMON\" ] || {{ echo '{daemon}' >.codegraph/writer.pid; exit 1; }}"
    ));

    assert_eq!(verdicts(&doctor(&home, &["--probe", "--project=p"])), ["yes"]);
    assert_eq!(home.read("modes"), "direct=1\ndirect=\n");

    let home = codegraph("exit 1");
    assert_eq!(verdicts(&doctor(&home, &["--probe", "--project=p"])), ["server-failed"]);
    assert_eq!(home.read("modes"), "direct=1\n");
}

#[test]
fn codegraph_is_not_started_beside_running_index_work() {
    let home = codegraph("");
    run(&home, "p", &["--apply"]).exits(0).says("started in the background");

    let hurried = doctor(&home, &["--probe", "--project=p", "--timeout=0.1"]);
    let was_started = home.exists("modes");
    home.write("go", "");

    assert!(hurried.exits(0).says("still running").codes() == ["server-not-probed"] && !was_started);
    assert!(doctor(&home, &["--probe", "--project=p"]).exits(0).codes().is_empty());
    assert_eq!(home.read("modes"), "direct=1\n");
}

#[test]
fn a_mistyped_tool_is_called_so_whatever_else_would_keep_it_from_the_model() {
    let home = home_running(SERVER);
    home.write(MCP, json!({"mcpServers": {"docs": {"command": "server"}}}).to_string());
    home.write(".pi/agent/agents/scout.md", "---\nname: scout\ntools: read\n---\nWalk.\n");
    home.policy(
        "[mcp.docs]\nexpose.find = 'direct'\n[agents.a]\ntools.add = ['mcp__docs__fidn', 'mcp__docs__first']",
    );
    home.apply();

    assert_eq!(verdicts(&doctor(&home, &[])), ["yes", "tool-not-direct", "tool-not-direct"]);
    assert_eq!(verdicts(&probe(&home)), ["yes", "no-such-tool", "tool-not-direct"]);
}

#[test]
fn the_build_of_a_first_index_is_waited_for_too() {
    let home = codegraph("");
    std::fs::remove_file(home.path("p/.codegraph/codegraph.db")).unwrap();
    run(home.folder("p/src"), "p", &["--apply"]).exits(0).says("create the CodeGraph index");

    let hurried = doctor(&home, &["--probe", "--project=p/src", "--timeout=0.1"]);
    let question = run(&home, "p", &["index", "ask", "main"]);
    home.write("go", "");

    assert_eq!(hurried.codes(), ["server-not-probed"]);
    question.exits(2).says("still being built");
    assert!(doctor(&home, &["--probe", "--project=p/src"]).exits(0).codes().is_empty());
}
