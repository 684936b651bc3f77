//! The verdicts of `doctor --probe` on unusual configurations, beside what each harness offers its model.

mod claude;
mod dsh;
mod pi;
mod servers;

use std::process::Command;

use serde_json::{Value, json};

use crate::drivers::{self, Model, Process, Project, Reply, Supervise};
use crate::support::{BINARY, Home};

const ODD_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/drivers/odd-server.mjs");
const TASK: &str = "Find the light.";

/// A stdio server's entry, with more keys. It lists `find`, `find-it`, `eager` and `filter`.
fn odd(more: Value) -> Value {
    let mut entry = json!({"command": "node", "args": [ODD_SERVER, "stdio"]});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

/// The same server over HTTP, and its address. It has one habit at each path, and nothing at `/absent`.
fn serve(home: &Home) -> (Process, String) {
    let mut server = drivers::command(home, "node").args([ODD_SERVER, "http", home.root.as_str()]).start();
    server.wait_for("listening");
    (server, format!("http://127.0.0.1:{}", home.read("port")))
}

/// A policy that wants the main session to have the tool `find` of each server.
fn finding(servers: &[&str]) -> String {
    servers
        .iter()
        .map(|server| format!("[mcp.{server}]\nexisting = 'keep'\nexpose.find = 'direct'\n"))
        .collect()
}

/// One harness in one project, and the subagent to delegate to.
struct Trial<'a> {
    project: Project<'a>,
    harness: &'static str,
    agent: Option<&'static str>,
    variables: Vec<(&'static str, &'static str)>,
}

impl<'a> Trial<'a> {
    fn new(home: &'a Home, harness: &'static str) -> Self {
        home.folder("etc").folder("project/.git");
        let project = Project { home, root: home.path("project") };
        if harness == "dsh" {
            project.pinned("dsh").args(["--profile", "headless", "--dump-config"]).run().exits(0);
        }
        Self { project, harness, agent: None, variables: Vec::new() }
    }

    /// The command in a mount namespace of its own, where `/etc` holds only the home's `etc`.
    /// A server that is busy once is so for each command.
    fn confined(&self, command: &Command) -> Command {
        self.project.home.write("busy", "");
        let mut confined = self.project.command("unshare");
        confined.args(["--mount", "sh", "-c", r#"mount --bind "$HOME/etc" /etc && exec "$@""#, "sh"]);
        confined.arg(command.get_program()).args(command.get_args());
        confined.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        confined.envs(self.variables.iter().copied());
        confined
    }

    /// The tools of the main session and of the subagent.
    fn offered(&self) -> [Vec<String>; 2] {
        let (harness, agent) = (self.harness, self.agent);
        let model = Model::new(move |request| match agent {
            Some(agent) if !request.asks(TASK) && request.results().is_empty() => match harness {
                "dsh" => drivers::dsh::delegate(agent, TASK),
                _ => drivers::claude::delegate(agent, TASK),
            },
            _ => Reply::text("Done."),
        });
        let headless = match harness {
            "pi" => drivers::pi::headless,
            "dsh" => drivers::dsh::headless,
            _ => drivers::claude::headless,
        };
        self.confined(&headless(&self.project, &model, &[], "Hello.")).run().exits(0);
        let requests = model.requests();
        [false, true].map(|is_child| {
            let request = requests.iter().find(|request| request.asks(TASK) == is_child);
            request.iter().flat_map(|request| request.tools()).map(str::to_owned).collect()
        })
    }

    /// Holds the doctor's rows to "yes", the code of a cause, or `?` and the code of a doubt. Then holds
    /// the harness to each verdict that is certain.
    #[track_caller]
    fn gives(&self, expected: &[&str]) {
        let mut doctor = self.project.command(BINARY);
        doctor.args(["doctor", "--probe", "--format=json", "--harness", self.harness]);
        let report = self.confined(&doctor).run().json();
        let rows = report["offers"].as_array().unwrap();
        let verdict = |row: &Value| match row["doubt"]["code"].as_str() {
            Some(doubt) => format!("?{doubt}"),
            None => row["cause"]["code"].as_str().unwrap_or("yes").to_owned(),
        };
        assert_eq!(rows.iter().map(verdict).collect::<Vec<_>>(), expected, "{}: {report}", self.harness);
        let offered = self.offered();
        for row in rows.iter().filter(|row| row["certain"] == true) {
            let tools = &offered[usize::from(!row["agent"].is_null())];
            let is_offered = tools.iter().any(|tool| row["tool"] == **tool);
            assert_eq!(row["offered"], is_offered, "{row}, and the harness offers {tools:?}");
        }
    }
}
