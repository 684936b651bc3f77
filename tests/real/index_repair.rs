//! Indexes that are half built or damaged, and builds that a session's own server gets in the way of.

use std::fs;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::drivers::{Project, Supervise, TIME_LIMIT, within};
use crate::index::{
    assert_answers, assert_whole, calls, home, server, session_start, status, wait_for_worker,
};
use crate::support::Home;

const FILES: usize = 300;

/// Large enough for its build to be caught in the middle.
fn large(home: &Home) -> Project<'_> {
    let project = Project::new(home);
    for file in 1..FILES {
        let function = |n| format!("export function f{file}_{n}() {{ return f{}_{n}(); }}\n", file - 1);
        project.write(&format!("src/m{file}.ts"), (0..20).map(function).collect::<String>());
    }
    project
}

/// The process that holds CodeGraph's lock, once there is one.
fn builder(project: &Project) -> Pid {
    let read =
        || fs::read_to_string(project.root.join(".codegraph/codegraph.lock")).ok()?.trim().parse().ok();
    let mut pid = None;
    within(TIME_LIMIT, || {
        pid = read();
        pid.is_some()
    });
    Pid::from_raw(pid.expect("no build began")).unwrap()
}

fn assert_has_every_file(project: &Project) {
    assert_whole(project);
    assert_eq!(project.pinned("codegraph").args(["status", "-j"]).run().json()["fileCount"], FILES);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_build_whose_worker_was_killed_is_repaired() {
    let home = home("warm = false");
    let project = large(&home);
    session_start(&project).finish().exits(0);
    // The worker leads the session that the build runs in.
    let worker = rustix::process::getsid(Some(builder(&project))).unwrap();
    assert!(
        fs::read_to_string(format!("/proc/{}/cmdline", worker.as_raw_pid())).unwrap().contains("index\0work")
    );
    kill_process(worker, Signal::KILL).unwrap();
    assert_eq!(status(&project)["condition"], "unfinished");
    wait_for_worker(&project);

    session_start(&project).finish().exits(0);

    wait_for_worker(&project);
    assert_has_every_file(&project);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn the_users_own_killed_build_is_repaired() {
    let home = home("warm = false");
    let project = large(&home);
    let init = project.pinned("codegraph").arg("init").start();
    kill_process_group(rustix::process::getpgid(Some(builder(&project))).unwrap(), Signal::KILL).unwrap();
    init.finish();
    project.reconcile(&["--apply", "--wait"]).exits(0).says("CodeGraph index repaired");
    assert_has_every_file(&project);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn the_users_own_running_build_is_waited_for() {
    let home = home("warm = false");
    let project = large(&home);
    let init = project.pinned("codegraph").arg("init").start();
    builder(&project);
    project.reconcile(&["--apply", "--wait"]).exits(0);
    init.finish().exits(0);
    assert_eq!((calls(&home, "init"), calls(&home, "index")), (0, 0));
    assert_has_every_file(&project);
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_damaged_database_is_repaired() {
    let home = home("warm = false");
    let project = Project::new(&home).indexed();
    let whole = fs::read(project.root.join(".codegraph/codegraph.db")).unwrap();
    let overwritten = [&whole[..8192], &vec![0x5a; whole.len() - 8192]].concat();
    for damaged in [&whole[..whole.len() / 8192 * 4096], &whole[..5000], b"", &[b'x'; 8192], &overwritten] {
        project.write(".codegraph/codegraph.db", damaged);
        project.reconcile(&["--apply", "--wait"]).exits(0).says("CodeGraph index repaired");
        assert_whole(&project);
    }
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_truncated_database_is_repaired_under_a_sessions_server() {
    for no_daemon in ["0", "1"] {
        let home = home("");
        let project = Project::new(&home).indexed();
        let whole = fs::read(project.root.join(".codegraph/codegraph.db")).unwrap();
        project.write(".codegraph/codegraph.db", &whole[..whole.len() / 8192 * 4096]);
        let session = server(&project, no_daemon);
        if no_daemon == "0" {
            project.wait_for_daemon();
        }
        project.reconcile(&["--apply", "--wait"]).exits(0).says("CodeGraph index repaired");
        assert_whole(&project);
        assert_answers(session);
    }
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_server_that_starts_beside_the_build_answers_once_it_is_done() {
    for is_early in [true, false] {
        let home = home("");
        let project = large(&home);
        project.reconcile(&["--apply"]).exits(0);
        assert!(is_early || within(TIME_LIMIT, || project.root.join(".codegraph/codegraph.db").exists()));
        let session = server(&project, "0");
        wait_for_worker(&project);
        assert_has_every_file(&project);
        assert_answers(session);
    }
}

#[test]
#[ignore = "needs CodeGraph: tests/real/run.sh"]
fn a_killed_daemon_is_replaced() {
    let home = home("sync = false");
    let project = Project::new(&home);
    project.reconcile(&["--apply", "--wait"]).exits(0);
    let daemon = project.wait_for_daemon();
    kill_process(daemon, Signal::KILL).unwrap();
    // CodeGraph takes a process that has not been reaped for a live one.
    within(TIME_LIMIT, || rustix::process::test_kill_process(daemon).is_err());
    project.reconcile(&["index", "ask", Project::SYMBOL]).exits(2).says("no CodeGraph daemon");
    project.reconcile(&["--apply", "--wait"]).exits(0);
    project.reconcile(&["index", "ask", Project::SYMBOL]).exits(0).says(Project::BODY);
}
