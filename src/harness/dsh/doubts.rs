//! What bears on a DSH profile's tools in ways that the doctor does not model.

use camino::Utf8Path;

use super::agents::Filter;
use super::mcp;
use super::profile::{Layer, Profile, Row, Switch};
use crate::harness::offers::{Server, unmodelled};
use crate::system::environment;
use crate::system::finding::{Code, Finding};

/// With `code`, the model gets one tool that runs scripts, in place of the others.
const MODE: &str = "DSH_TOOLS_MODE";
/// The row that the variable sets.
const REGISTRY: &str = "tools";

pub struct Doubts {
    mode: Option<Finding>,
}

impl Doubts {
    pub fn find(home: &Utf8Path, project: &Utf8Path) -> Self {
        let what = format!("{MODE} changes how tools are presented to the model");
        if let Some(mode) = environment::value_of(MODE) {
            return Self { mode: (mode != "native" && mode != "both").then(|| unmodelled(&what, None)) };
        }
        let sets_it =
            |text: String| text.lines().any(|line| line.contains(MODE) && !line.trim().starts_with('#'));
        let mut files = [project, home].into_iter().map(|folder| folder.join(".env"));
        let file = files.find(|file| file.is_file() && std::fs::read_to_string(file).is_ok_and(sets_it));
        Self { mode: file.map(|file| unmodelled(&what, Some(&file))) }
    }

    /// Why the files may be wrong about a server's tool, for the main session or for a subagent's row.
    pub fn about(
        &self,
        profile: &Profile,
        server: &Result<Server, Finding>,
        agent: Option<&Row>,
    ) -> Option<Finding> {
        let server = match server {
            Ok(server) => mcp::server(profile, &server.name).ok()?,
            Err(cause) if cause.code == Code::ServerMissing => return unseen(profile),
            Err(_) => return None,
        };
        let mut rows =
            [server].into_iter().chain(agent).chain(agent.into_iter().flat_map(|row| named_by(profile, row)));
        let own = rows.find_map(|row| about_row(profile, row));
        self.mode.clone().or(own).or_else(|| about_profile(profile, server)).or_else(|| unseen(profile))
    }
}

/// The rows of the servers whose tools a subagent's filter names.
fn named_by<'a>(profile: &'a Profile, agent: &Row) -> Vec<&'a Row> {
    let filter = Filter::of(&agent.config);
    let is_named = |server: &str| {
        filter
            .allow
            .iter()
            .flatten()
            .chain(&filter.deny)
            .any(|tool| tool.starts_with(&format!("mcp__{server}__")))
    };
    profile.rows.iter().filter(|row| row.server().is_some_and(is_named)).collect()
}

fn about_row(profile: &Profile, row: &Row) -> Option<Finding> {
    let label = row.label();
    if row.switch() == Switch::Unknown {
        let (_, place) = row.disabled.as_ref()?;
        return Some(unmodelled(
            &format!("code decides whether the row {label} is disabled"),
            Some(&place.file.path),
        ));
    }
    let is_replaced = |group: &Row| group.config_from.key != group.inserted.key;
    let is_doubtful =
        |group: &&Row| (group.switch() != Switch::On && !profile.preset_owns(group)) || is_replaced(group);
    let group = profile.groups(row).find(is_doubtful)?;
    let what = format!("the row {label} is in the group {}, which is disabled or overridden", group.label());
    Some(unmodelled(&what, Some(&group.config_from.file.path)))
}

fn about_profile(profile: &Profile, server: &Row) -> Option<Finding> {
    for row in
        profile.rows.iter().filter(|row| row.switch() != Switch::Off && row.inserted.layer != Layer::Preset)
    {
        let label = row.label();
        let what = if label == REGISTRY && row.config_from.layer != Layer::Bundle {
            format!("a patch configures the row {REGISTRY}, which presents the tools to the model")
        } else if row.is_foreign() {
            format!("the row {label} loads a plugin, which may change the tools")
        } else if row.config["failOnStartupError"] == true && row.server() != server.server() {
            format!("DSH does not start unless the server of the row {label} does")
        } else {
            continue;
        };
        return Some(unmodelled(&what, Some(&row.config_from.file.path)));
    }
    None
}

fn unseen(profile: &Profile) -> Option<Finding> {
    let what = format!("the bundle {} is not installed where it can be read", profile.unseen.first()?);
    Some(unmodelled(&what, Some(&profile.folder.join("package.json"))))
}
