//! The user's own part of DSH's folder. Its patches are not copied: a row whose package another
//! machine lacks would stop the boot there.

use super::profile::{Layer, MCP_CLIENT, Profile};
use super::{Dsh, hook, live};
use crate::engine::Files;
use crate::harness::inventory::{INSTRUCTIONS, Inventory, SKILLS, left_out};
use crate::system::finding::Finding;

const LOADED: &[(&str, &str)] =
    &[("AGENTS.md", INSTRUCTIONS), ("skills", SKILLS), (".agent-presets", "presets")];

pub fn take(dsh: &Dsh, files: &Files) -> Inventory {
    let profiles: Vec<_> = dsh.profiles(files).into_iter().flat_map(|(_, profile)| profile).collect();
    Inventory {
        folder: dsh.home.clone(),
        loaded: LOADED,
        has_json_configuration: false,
        installed: Vec::new(),
        settings: None,
        live: live::own_servers(dsh, files),
        described: vec![dsh.home.join("profiles"), dsh.home.join(super::profile::PATCH)],
        beyond: profiles.iter().flat_map(beyond_servers).collect(),
    }
}

fn beyond_servers(profile: &Profile) -> Vec<Finding> {
    let help =
        "on the new machine, start DSH with it or add its plugins, then apply the policy for its servers";
    let what = format!("the profile {}", profile.name);
    let mut findings = vec![left_out(&what, "DSH installs it").at(&profile.folder).help(help)];
    for row in profile.rows.iter().filter(|row| row.package != MCP_CLIENT && row.package != hook::PLUGIN) {
        let switched = row.disabled.iter().map(|(_, place)| place);
        let mut places = [&row.inserted, &row.config_from].into_iter().chain(switched);
        if let Some(place) = places.find(|place| matches!(place.layer, Layer::Profile | Layer::Home)) {
            let what = format!("the row {}", row.label());
            findings.push(left_out(&what, "of a patch, only servers are exported").at(&place.file.path));
        }
    }
    findings
}
