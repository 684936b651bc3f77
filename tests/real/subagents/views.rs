//! A subagent as its user sees it, in terminals that a tmux of the test's own provides.

use std::sync::{Mutex, mpsc};

use super::*;

/// Only the child's own screen shows this.
const WORKING: &str = "[child-screen]";

struct Terminal<'a> {
    project: &'a Project<'a>,
    socket: String,
}

impl<'a> Terminal<'a> {
    fn open(project: &'a Project, name: &str, command: &str) -> Self {
        let this = Self { project, socket: project.home.root.with_file_name(name).into_string() };
        let options = ["-f", "/dev/null", "new-session", "-d", "-x", "200", "-y", "60", "--", "sh", "-c"];
        this.tmux(&[&options[..], &[&format!("{command}; echo ended with $?; read line")]].concat());
        this
    }

    #[track_caller]
    fn tmux(&self, arguments: &[&str]) -> String {
        tmux(self.project, &self.socket, arguments).exits(0).stdout
    }

    fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", line]);
        self.wait_for(line.trim_end());
        self.tmux(&["send-keys", "Enter"]);
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        let screen = || self.tmux(&["capture-pane", "-p"]);
        assert!(within(PATIENCE, || screen().contains(text)), "{text:?} is not in:\n{}", screen());
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        tmux(self.project, &self.socket, &["kill-server"]);
    }
}

/// Children answer once the sender is dropped.
fn held(project: &Project) -> (Model, mpsc::Sender<()>) {
    let status = format!(
        "export default (pi) => pi.on('session_start', (_, ctx) => \
         ctx.ui.setStatus('test', process.env.RECONCILE_CHILD ? '{WORKING}' : '[parent-screen]'));"
    );
    project.home.write(".pi/agent/extensions/status.js", status);
    let (release, wait) = mpsc::channel();
    let wait = Mutex::new(wait);
    let model = Model::new(move |_| {
        wait.lock().unwrap().recv().ok();
        Reply::text(ANSWER)
    });
    pi::command(project, &model);
    (model, release)
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn inside_tmux_a_confirmed_chain_opens_a_window_and_the_parent_stays_usable() {
    let home = Home::new();
    let project = set_up(&home, "");
    let (model, release) = held(&project);
    let terminal = Terminal::open(&project, "outer", "pi --model mock/mock");
    terminal.wait_for("[parent-screen]");
    terminal.enter("/chain /review this | sum up");
    terminal.wait_for("2. sum up");
    assert!(model.requests().is_empty());
    terminal.tmux(&["send-keys", "Enter"]);
    terminal.wait_for("pi --attach-subagent");
    terminal.enter("/subagents ");
    terminal.wait_for("1 subagent running");
    terminal.tmux(&["next-window"]);
    terminal.wait_for(WORKING);
    drop(release);
    terminal.wait_for("Subagent result for: /chain");
    terminal.wait_for(ANSWER);
    assert_cleared(&project);
    assert!(within(PATIENCE, || terminal.tmux(&["list-windows"]).lines().count() == 1));
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn inside_zellij_a_floating_pane_shows_the_child() {
    let home = Home::new();
    let project = set_up(&home, "");
    project.pinned("zellij");
    let (_model, release) = held(&project);
    let settings = "show_startup_tips false\nshow_release_notes false\non_force_close \"quit\"\n\
        session_serialization false\ndefault_shell \"sh\"\n";
    home.write(".config/zellij/config.kdl", settings);
    let terminal = Terminal::open(&project, "outer", "unset TMUX; PS1='ready> ' zellij --session test");
    terminal.wait_for("ready>");
    terminal.enter("reconcile subagent run --role review --model mock/mock this");
    terminal.wait_for(WORKING);
    let layout =
        project.pinned("zellij").args(["--session", "test", "action", "dump-layout"]).run().exits(0).stdout;
    assert!(
        layout.split("floating_panes").nth(1).is_some_and(|panes| panes.contains("attach-session")),
        "{layout}"
    );
    drop(release);
    assert_cleared(&project);
    terminal.wait_for(ANSWER);
    assert!(within(PATIENCE, || !terminal.tmux(&["capture-pane", "-p"]).contains(WORKING)));
    project.pinned("zellij").args(["kill-session", "test"]).run().exits(0);
}

#[test]
#[ignore = "needs Pi, tmux and zellij: tests/real/run.sh"]
fn the_hint_can_be_forced_and_pi_attaches_from_any_terminal() {
    let home = Home::new();
    let project = set_up(&home, "");
    let (model, release) = held(&project);
    let run = "RECONCILE_SUBAGENT_VIEW=hint reconcile subagent run --model mock/mock this";
    let caller = Terminal::open(&project, "caller", run);
    model.wait_for(is_childs);
    let id = record(&project)["id"].as_str().unwrap().to_owned();
    caller.wait_for(&format!("To watch: reconcile subagent attach {id}"));
    assert_eq!(caller.tmux(&["list-windows"]).lines().count(), 1);
    project
        .pinned("pi")
        .args(["--attach-subagent", "x; y"])
        .run()
        .exits(2)
        .says("is not the id of a subagent");

    let watcher = Terminal::open(&project, "watcher", &format!("pi --attach-subagent {id}"));
    watcher.wait_for(WORKING);

    // From inside one subagent, the terminal moves on to another.
    let second = subagent(&project, &model, &["run", "--role", "plan", "that"]).start();
    model.wait_for(|request| request.asks("that"));
    let listed = project.reconcile(&["subagent", "list"]).stdout;
    let other = listed.lines().find(|line| !line.starts_with(&id)).unwrap();
    watcher.enter(&format!("!!reconcile subagent attach {}", &other[..8]));
    watcher.wait_for(&format!("plan {}", &other[..8]));
    drop(release);
    second.finish().exits(0).says(ANSWER);
    watcher.wait_for("ended with 0");
    caller.wait_for(ANSWER);
    assert_cleared(&project);
}
