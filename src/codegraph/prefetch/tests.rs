//! Prefetches from a daemon that misbehaves, which the real one cannot be made to do.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::{fs, thread};

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::*;
use crate::codegraph::site::BUILD_MARK;
use crate::system::environment::Places;

const UPKEEP: Upkeep = Upkeep { create: Create::OptIn, sync: true, warm: false, prefetch: true };
const GREETING: &str = "{\"protocol\":1,\"pid\":7}\n";

struct Scene {
    _folder: tempfile::TempDir,
    environment: Environment,
    site: Site,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Utf8PathBuf::try_from(dunce::canonicalize(folder.path()).unwrap()).unwrap();
        let site = Site::at(&home.join("p"));
        fs::create_dir_all(&site.folder).unwrap();
        let mut database = b"SQLite format 3\0\x02\0".to_vec();
        database.resize(1024, 0);
        fs::write(site.folder.join("codegraph.db"), database).unwrap();
        let places = Places { home: Some(home), project: Some(site.root.clone()), ..Places::default() };
        Self { _folder: folder, environment: Environment::new(&places).unwrap(), site }
    }

    /// A daemon that greets, replies to one request, and then stays silent. It returns the request.
    fn daemon(&self, greeting: &'static str, reply: String) -> thread::JoinHandle<String> {
        let socket = self.site.folder.join("daemon.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let record = json!({ "pid": 7, "socketPath": socket });
        fs::write(self.site.folder.join("daemon.pid"), record.to_string()).unwrap();
        thread::spawn(move || {
            let (mut stream, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
            stream.get_mut().write_all(greeting.as_bytes()).unwrap();
            stream.read_line(&mut request).ok();
            stream.get_mut().write_all(reply.as_bytes()).ok();
            stream.read_line(&mut String::new()).ok();
            request
        })
    }

    fn fetch(&self) -> Option<String> {
        prefetch(&self.environment, UPKEEP, "find\n\tthe  Lighthouse::new()", 12_000)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.environment.state.join("prefetch.log")).unwrap_or_default()
    }

    fn outcomes(&self) -> Vec<String> {
        self.log().lines().map(|line| line.split('\t').nth(1).unwrap().to_owned()).collect()
    }
}

fn reply(text: &str, is_error: bool) -> String {
    format!("{}\n", json!({ "id": 1, "result": { "content": [{ "text": text }], "isError": is_error } }))
}

#[test]
fn an_answer_is_returned_and_logged() {
    let scene = Scene::new();
    let text = "⚠️ Some files have changed.\n\nThe source.";
    let daemon =
        scene.daemon(GREETING, "{\"id\":1,\"method\":\"roots/list\"}\n".to_owned() + &reply(text, false));
    assert_eq!(scene.fetch().as_deref(), Some(text));
    let request: Value = serde_json::from_str(&daemon.join().unwrap()).unwrap();
    assert_eq!(request["params"]["arguments"]["query"], "find the Lighthouse::new()");
    let log = scene.log();
    let [time, "ok", took, folder] = log.trim_end().split('\t').collect::<Vec<_>>()[..] else {
        panic!("{log}")
    };
    assert!(
        humantime::parse_rfc3339(time).is_ok() && took.ends_with("ms") && folder == scene.site.root,
        "{log}"
    );
}

#[test]
fn what_is_no_answer_is_dropped() {
    for (greeting, sent, outcome) in [
        (GREETING, reply("No relevant code found for \"x\"", false), "empty"),
        (GREETING, reply("⚠️ CodeGraph cannot answer now", false), "empty"),
        (GREETING, reply(" \n", false), "empty"),
        (GREETING, reply("Error: too long", true), "daemon-error"),
        (GREETING, "{\"id\":1,\"error\":{\"message\":\"no\"}}\n".to_owned(), "daemon-error"),
        (GREETING, "not JSON\n".to_owned(), "daemon-error"),
        ("{\"protocol\":2,\"pid\":7}\n", reply("source", false), "daemon-error"),
        ("{\"protocol\":1,\"pid\":8}\n", reply("source", false), "daemon-error"),
    ] {
        let scene = Scene::new();
        scene.daemon(greeting, sent.clone());
        assert_eq!((scene.fetch(), scene.outcomes()), (None, vec![outcome.to_owned()]), "{greeting}{sent}");
    }
}

#[test]
fn a_hung_daemon_is_given_up_on() {
    for (greeting, sent) in [("", ""), (GREETING, ""), (GREETING, "{\"id\":1,")] {
        let scene = Scene::new();
        scene.daemon(greeting, sent.to_owned());
        assert_eq!(within(Duration::from_millis(100), &scene.environment, UPKEEP, "task", 100), None);
        assert_eq!(scene.outcomes(), ["daemon-timeout"]);
    }
}

#[test]
fn half_an_index_is_not_asked() {
    let scene = Scene::new();
    assert_eq!(scene.fetch(), None);
    scene.daemon(GREETING, reply("source", false));
    let _worker = Records::of(&scene.environment.state, &scene.site).lock().unwrap().unwrap();
    fs::write(scene.site.folder.join(BUILD_MARK), "").unwrap();
    assert_eq!(scene.fetch(), None);
    // A worker that only syncs or warms is no reason to go without.
    fs::remove_file(scene.site.folder.join(BUILD_MARK)).unwrap();
    assert!(scene.fetch().is_some());
    assert_eq!(scene.outcomes(), ["skipped-no-daemon", "skipped-init-running", "ok"]);
}

#[test]
fn nothing_is_attempted_without_a_policy_for_it_a_task_or_an_index() {
    let scene = Scene::new();
    assert_eq!(prefetch(&scene.environment, Upkeep { prefetch: false, ..UPKEEP }, "task", 100), None);
    assert_eq!(prefetch(&scene.environment, UPKEEP, " \n", 100), None);
    fs::remove_dir_all(&scene.site.folder).unwrap();
    assert_eq!(scene.fetch(), None);
    assert!(!scene.environment.state.exists());
}

#[test]
fn a_long_answer_is_cut_between_lines_and_counted_as_javascript_counts() {
    let text = format!("Source\n```ts\n{}```\n", "😀😀😀😀\n".repeat(50));
    let whole = text.encode_utf16().count();
    assert_eq!(cut(&text, whole).as_ref(), Some(&text));
    for limit in 0..whole {
        let Some(short) = cut(&text, limit) else {
            assert!(limit < 80);
            continue;
        };
        assert!(short.encode_utf16().count() <= limit && short.matches("```").count().is_multiple_of(2));
        assert!(short.strip_suffix(CUT).unwrap().lines().all(|line| text.lines().any(|whole| whole == line)));
    }
}

#[test]
fn the_log_keeps_its_newest_lines_within_its_size() {
    let scene = Scene::new();
    let (state, folder) = (&scene.environment.state, scene.site.root.join("a\tb\n".repeat(200)));
    for took in 0..600 {
        log::append(state, Fate::Ok, Duration::from_millis(took), &folder).unwrap();
        assert!(state.join("prefetch.log").metadata().unwrap().len() <= log::MAX_SIZE);
    }
    let log = scene.log();
    assert!(log.lines().all(|line| line.split('\t').count() == 4) && log.contains("\t599ms\t"));
    assert_eq!(log::summarise(state, &scene.site.root).outcomes["ok"], log.lines().count());
}
