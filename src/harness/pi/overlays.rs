//! What gentle-pi's overlays, ours and everybody else's, make of an agent's tool list.

use camino::Utf8PathBuf;

use super::Pi;
use crate::engine::Files;
use crate::harness::strings;

/// In rising priority. Empty if the installed gentle-pi reads none.
pub struct Overlays(Vec<Utf8PathBuf>);

#[derive(Default)]
pub struct Overlaid {
    pub tools: Vec<String>,
    /// Each entry that was taken away, with the overlay that did it.
    pub removed: Vec<(String, Utf8PathBuf)>,
}

impl Overlays {
    pub fn find(pi: &Pi, files: &Files) -> Self {
        let Some(ours) = pi.gentle.overlay(&pi.session_setup(files)) else {
            return Self(Vec::new());
        };
        let folder = pi.gentle.config.join("agent-overlays.d");
        let names = files.list(&folder).unwrap_or_default().into_iter().map(|(name, _)| name);
        // Ours may exist only in a plan, and so be in no listing.
        let mut paths: Vec<_> = names
            .filter(|name| name.ends_with(".json"))
            .map(|name| folder.join(name))
            .chain([ours])
            .collect();
        paths.sort();
        paths.dedup();
        paths.extend([pi.gentle.config.join("tools.json"), pi.project.join(".pi/gentle-ai/tools.json")]);
        Self(paths)
    }

    /// Within one overlay, `remove` wins.
    pub fn apply(&self, files: &Files, agent: &str, tools: Vec<String>) -> Overlaid {
        let mut overlaid = Overlaid { tools, removed: Vec::new() };
        for path in &self.0 {
            let entry = files.peek(path, &[agent]).unwrap_or_default();
            overlaid.tools.extend(strings(&entry["add"]).map(str::to_owned));
            for name in strings(&entry["remove"]) {
                overlaid.tools.retain(|tool| tool != name);
                overlaid.removed.push((name.to_owned(), path.clone()));
            }
        }
        overlaid
    }
}
