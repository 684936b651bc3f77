//! What a Pi's command line says about its tools. On its first prompt Pi does not list the MCP tools yet.

use crate::rules::pattern::wildcard;

#[derive(Clone, Copy)]
pub struct PiArguments<'a>(pub &'a [String]);

impl<'a> PiArguments<'a> {
    /// The last value of an option that has these names.
    pub fn option(self, names: &[&str]) -> Option<&'a str> {
        self.0.windows(2).rfind(|pair| names.contains(&pair[0].as_str())).map(|pair| pair[1].as_str())
    }

    fn has(self, names: &[&str]) -> bool {
        self.0.iter().any(|word| names.contains(&word.as_str()))
    }

    fn entries(self, names: &[&str]) -> Vec<&'a str> {
        let entries = self.option(names).unwrap_or_default().split(',');
        entries.map(str::trim).filter(|entry| !entry.is_empty()).collect()
    }

    fn excludes(self, tool: &str) -> bool {
        self.entries(&["--exclude-tools", "-xt"]).iter().any(|entry| wildcard(entry, tool))
    }

    /// Whether `--tools` names the tool, and nothing takes it away.
    pub fn lists(self, tool: &str) -> bool {
        let listed = self.entries(&["--tools", "-t"]);
        listed.iter().any(|entry| wildcard(entry.trim_start_matches('+'), tool)) && !self.excludes(tool)
    }

    /// Whether an MCP tool reaches the model, if a server offers it.
    pub fn admit(self, tool: &str) -> bool {
        let has_builtin = !self.has(&["--no-extensions", "-ne"]) || self.has(&["builtin:mcp"]);
        if !has_builtin || self.has(&["--no-mcp"]) || self.excludes(tool) {
            return false;
        }
        // `+name` and `-name` only change the default list.
        let is_narrowed = self.has(&["--no-tools", "-nt"])
            || self.entries(&["--tools", "-t"]).iter().any(|entry| !entry.starts_with(['+', '-']));
        !is_narrowed || self.lists(tool)
    }
}
