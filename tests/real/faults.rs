//! An apply and a restore, killed or failed by strace at each of the system calls that write.

use std::collections::{BTreeMap, HashMap};

use crate::support::{BINARY, Home, STATE};

const WRITES: &str =
    "openat,write,fsync,fchmod,?rename,?renameat,renameat2,?mkdir,mkdirat,?rmdir,?unlink,unlinkat";

type Tree = BTreeMap<String, String>;

/// Every kind of lock, a file to create in new folders, and one whose edit is a removal. There are
/// too few files for threads, so the order of the calls is fixed.
fn home() -> Home {
    let home = Home::volatile();
    home.write(".pi/agent/agents/a.md", "---\nname: a\ntools: read, junk\n---\nBody\n");
    home.write(".pi/agent/gentle-ai/managed-assets.json", r#"{"assets": {}}"#);
    home.write(".pi/agent/mcp.json", "{ }\n").write(".pi/agent/settings.json", "{\"theme\": \"light\"}");
    home.write(".dsh/profiles/p/package.json", "{}")
        .write(".dsh/profiles/p/cordis.patch.yml", "# mine\n[]\n");
    home.write(".config/reconcile/tips/SKILL.md", "tips\n").policy(
        "[agents.a]\ntools.remove = ['junk']\n[mcp.docs]\ncommand = 'docs'\n\
         [settings.theme]\nharness = ['pi']\nkey = ['theme']\nvalue = 'dark'\n\
         [skills.tips]\nharness = ['pi']\nsource = 'tips'",
    );
    home
}

fn ready_for(command: &str) -> Home {
    let home = home();
    if command == "--restore" {
        home.apply();
    }
    home
}

fn traced(home: &Home, command: &str, options: &[&str]) -> crate::support::Run {
    let strace = which::which("strace").expect("strace is needed: tests/real/run.sh");
    home.finish(
        home.program(strace.to_str().unwrap()).args(["-qq"]).args(options).args([BINARY, command, "--quiet"]),
    )
}

/// Each call that writes, by its name and its number among the calls of that name.
fn writes(command: &str) -> Vec<(String, usize, String)> {
    let trace = traced(&ready_for(command), command, &["-e", &format!("trace={WRITES}")]).exits(0).stderr;
    let mut counts = HashMap::new();
    let numbered = trace.lines().filter_map(|line| {
        let name = line.split_once('(')?.0;
        let number = *counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
        (name != "openat" || line.contains("O_CREAT")).then(|| (name.to_owned(), number, line.to_owned()))
    });
    numbered.collect()
}

fn is_whole(now: &Tree, old: &Tree, new: &Tree) -> bool {
    let settled = |path: &String| [old, new].iter().any(|tree| tree.get(path) == now.get(path));
    old.keys().chain(new.keys()).all(settled)
}

fn blobs(home: &Home) -> usize {
    home.path(&format!("{STATE}/blobs")).read_dir().map_or(0, Iterator::count)
}

fn survives(command: &str, fault: &str) {
    let (old, new) = (home().tree(), ready_for("--restore").tree());
    let writes = writes(command);
    assert!(writes.len() > 40 && writes.iter().any(|(.., line)| line.contains("/blobs/")), "{writes:?}");
    for (name, number, line) in &writes {
        for next in ["--apply", "--restore"] {
            let (home, at) = (ready_for(command), format!("{command}, {fault} at {line}, then {next}"));
            // An error persists, as that of a full disk does, except that files can still be read.
            let again = if fault.starts_with("error") && name != "openat" { "+" } else { "" };
            let run = traced(
                &home,
                command,
                &["-o", "/dev/null", "-e", &format!("inject={name}:{fault}:when={number}{again}")],
            );
            assert!(matches!(run.status, None | Some(0 | 2)), "{at}\n{run}");
            assert!(is_whole(&home.tree(), &old, &new), "{at}\n{:#?}", home.tree());

            let run = home.run(&[next]);
            assert_eq!(
                (run.status, &home.tree()),
                (Some(0), if next == "--apply" { &new } else { &old }),
                "{at}\n{run}"
            );
            let leftover = home
                .path(&format!("{STATE}/.reconcile-tmp"))
                .read_dir()
                .is_ok_and(|mut files| files.next().is_some());
            assert!(!leftover, "{at}");
            home.restore();
            assert_eq!(home.tree(), old, "{at}");
            assert_eq!(blobs(&home), 0, "{at}");
        }
    }
    println!("{command}, {fault}: {} points", writes.len());
}

macro_rules! faults {
    ($($name:ident: $fault:literal,)*) => {$(
        #[test]
        #[ignore = "needs strace: tests/real/run.sh"]
        fn $name() {
            survives("--apply", $fault);
            survives("--restore", $fault);
        }
    )*};
}

faults! {
    a_kill_at_any_write_loses_nothing: "signal=KILL",
    a_full_disk_at_any_write_loses_nothing: "error=ENOSPC",
    a_read_only_disk_at_any_write_loses_nothing: "error=EROFS",
    a_refusal_of_any_write_loses_nothing: "error=EACCES",
}

/// The files of a checkout change only by these calls, so a kill at each shows every state of it.
#[test]
#[ignore = "needs strace: tests/real/run.sh"]
fn a_kill_at_any_write_leaves_a_receipt_that_covers_the_files() {
    const RECEIPT: &str = ".config/reconcile/policy.receipt";
    const SETTINGS: &str = ".pi/agent/settings.json";
    let rule = |package: &str| format!("[settings.a]\nkey = ['packages']\nadd = ['{package}']");
    let ready = || {
        let home = Home::volatile();
        home.folder(".git").write(SETTINGS, "{}").policy(&rule("old")).apply();
        home.policy(&rule("new"));
        home
    };
    let checkout = |home: &Home| {
        (home.tree(), home.read(RECEIPT), home.path(".config/reconcile").read_dir().unwrap().count())
    };
    let whole = ready();
    let calls = "trace=?rename,?renameat,renameat2,?unlink,unlinkat";
    let trace = traced(&whole, "--apply", &["-e", calls]).exits(0).stderr;
    assert_eq!(trace.matches("policy.receipt\"").count(), 2, "{trace}");
    let mut counts = HashMap::new();
    for (name, call) in trace.lines().filter_map(|line| line.split_once('(')) {
        let number = *counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
        let home = ready();
        let fault = format!("inject={name}:signal=KILL:when={number}");
        assert_eq!(traced(&home, "--apply", &["-o", "/dev/null", "-e", &fault]).status, None, "{call}");

        let clone = Home::volatile();
        clone
            .folder(".git")
            .policy("")
            .write(SETTINGS, home.read(SETTINGS))
            .write(RECEIPT, home.read(RECEIPT));
        clone.restore();
        assert_eq!((clone.read(SETTINGS), clone.exists(RECEIPT)), ("{}".to_owned(), false), "{call}");
        home.apply();
        assert_eq!(checkout(&home), checkout(&whole), "{call}");
    }
}

#[test]
#[ignore = "needs a mount namespace: tests/real/run.sh"]
fn a_mounted_file_is_written_in_place_and_restored() {
    let (home, old) = (Home::new(), "{\n  \"numStartups\": 3\n}");
    home.folder(".claude").write(".claude.json", "").write("host/claude.json", old);
    home.policy("[mcp.docs]\ncommand = 'docs'");
    let mounted = |command: &str| {
        let script = r#"mount --bind host/claude.json .claude.json && exec "$0" "$1""#;
        let mut unshare = home.program("unshare");
        unshare.env("PATH", "/usr/bin:/bin").args(["-m", "sh", "-c", script, BINARY, command]);
        home.finish(&mut unshare).exits(0)
    };
    mounted("--apply");
    assert_eq!(home.json("host/claude.json")["mcpServers"]["docs"]["command"], "docs");
    assert_eq!(home.read(&format!("{STATE}/backups{}", home.path(".claude.json"))), old);
    mounted("--check");
    mounted("--restore");
    assert_eq!(home.read("host/claude.json"), old);
    assert!(!home.tree().keys().any(|path| path.ends_with(".tmp") || path.ends_with(".lock")));
}
