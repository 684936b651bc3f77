//! The course that every case takes: plan, apply, apply again, restore.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Home, Run};

pub const AGENT: &str = ".pi/agent/agents/a.md";
pub const MCP: &str = ".pi/agent/mcp.json";
pub const SETTINGS: &str = ".pi/agent/settings.json";

/// The JSON report of the first apply, and the files as it left them.
pub struct Applied {
    pub run: Run,
    pub files: BTreeMap<String, String>,
}

/// Fails unless the plan and the second apply write nothing and the restore is byte-exact.
#[track_caller]
pub fn round_trip(home: &Home, options: &[&str]) -> Applied {
    let with = |mode| home.run(&[&[mode, "--format", "json"], options].concat());
    let (original, untouched) = (home.tree(), home.stamps());
    let plan = with("--plan");
    assert_eq!(home.stamps(), untouched, "the plan wrote");
    let run = with("--apply");
    assert_eq!(run.json()["changes"], plan.json()["changes"], "the apply differs from the plan");
    let (files, converged) = (home.tree(), home.stamps());
    let again = with("--apply");
    assert_eq!(again.status, run.status, "\n{again}");
    assert_eq!(home.stamps(), converged, "the second apply wrote:\n{again}");
    with("--restore").exits(0);
    assert_eq!(home.tree(), original, "the restore is not exact");
    Applied { run, files }
}

/// The round trip of one file under some rules.
#[track_caller]
pub fn round_trip_of(path: &str, content: &str, rules: &str) -> Applied {
    round_trip(Home::pi().policy(rules).write(path, content), &[])
}

impl Applied {
    #[track_caller]
    pub fn leaves(self, path: &str, content: &str) -> Self {
        assert_eq!(self.files.get(path).map(String::as_str), Some(content), "{path}\n{}", self.run);
        self
    }

    /// The exit status, and all findings but those about programs, which a scratch home lacks.
    #[track_caller]
    pub fn ends(self, status: i32, codes: &[&str]) -> Self {
        let mut found = self.run.codes();
        found.retain(|code| code != "program-missing" && code != "hook-unreachable");
        assert!(self.run.status == Some(status) && found == codes, "not {status} {codes:?}:\n{}", self.run);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let report = self.run.json();
        let holds = |finding: &Value| {
            ["message", "help"]
                .iter()
                .any(|key| finding[key].as_str().is_some_and(|said| said.contains(text)))
        };
        assert!(
            report["findings"].as_array().unwrap().iter().any(holds),
            "{text:?} is not in:\n{}",
            self.run
        );
        self
    }

    /// The place of the gravest finding.
    #[track_caller]
    pub fn points_at(self, path: &str, line: usize) -> Self {
        let finding = &self.run.json()["findings"][0];
        assert!(finding["path"] == format!("$HOME/{path}") && finding["line"] == line, "{finding:#}");
        self
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(self.files.get(path).unwrap_or_else(|| panic!("no {path}:\n{}", self.run)))
            .unwrap()
    }
}

/// An agent file with these lines in its header.
pub fn agent(header: &str) -> String {
    format!("---\n{header}\n---\n\nBody.\n")
}

/// An agent file with this body.
pub fn with_body(body: &str) -> String {
    format!("---\ntools: read\n---\n{body}")
}
