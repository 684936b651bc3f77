//! Where the pinned programs are, and the environment in which every one of them starts.

use std::process::Command;
use std::{env, fs};

use camino::{Utf8Path, Utf8PathBuf};

use crate::support::{BINARY, Home};

const REMEDY: &str = "run these tests with tests/real/run.sh";

fn folder() -> Utf8PathBuf {
    let folder = env::var("RECONCILE_PROGRAMS");
    Utf8PathBuf::from(folder.unwrap_or_else(|_| panic!("RECONCILE_PROGRAMS is not set; {REMEDY}")))
        .join("bin")
}

/// The path of a pinned program. A copy elsewhere on `PATH` never stands in for it.
#[track_caller]
pub fn pinned(name: &str) -> Utf8PathBuf {
    let path = folder().join(name);
    assert!(path.exists(), "{name} is not installed at {path}; {REMEDY}");
    path
}

/// A program with a cleared environment and telemetry off. Its `PATH` starts with `~/bin`, the
/// `reconcile` under test and the pinned programs.
pub fn command(home: &Home, program: &str) -> Command {
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(
        routes.lines().skip(1).all(|route| route.starts_with("lo\t")),
        "the network is reachable; {REMEDY}"
    );
    // Harnesses start these two by name, and some say nothing when that fails.
    pinned("node");
    pinned("codegraph");

    let built = Utf8Path::new(BINARY).parent().unwrap();
    let path = format!("{}:{built}:{}:{}", home.path("bin"), folder(), env::var("PATH").unwrap());
    let temporary = home.root.with_file_name("tmp");
    fs::create_dir_all(&temporary).unwrap();
    let mut command = home.program(program);
    command.env("PATH", path).env("TMPDIR", temporary).envs([
        ("DO_NOT_TRACK", "1"),
        ("CODEGRAPH_NO_DOWNLOAD", "1"),
        // Ends a daemon that was still starting when its project was dropped.
        ("CODEGRAPH_DAEMON_IDLE_TIMEOUT_MS", "60000"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("PI_OFFLINE", "1"),
        ("PI_SKIP_VERSION_CHECK", "1"),
        ("PI_TELEMETRY", "0"),
        ("DSH_TELEMETRY_DISABLED", "1"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("DISABLE_TELEMETRY", "1"),
        ("DISABLE_AUTOUPDATER", "1"),
    ]);
    command
}
