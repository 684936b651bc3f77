//! Servers that must not run. A row in the user's patches is deleted, and any other is disabled.

use super::profile::{Layer, MCP_CLIENT, Place, Profile, Row, Switch};
use super::{config, mcp};
use crate::document::Slot;
use crate::engine::Goal;
use crate::rules::mcp::McpRule;
use crate::rules::{Rule, Survey, servers};
use crate::system::finding::{Code, Finding};

/// Leaves the profile without the server's rows. `everywhere` is whether the rule is for all profiles.
pub fn want(survey: &mut Survey, profile: &mut Profile, rule: &Rule<McpRule>, everywhere: bool) {
    survey.matched(&rule.id);
    survey.cover(&profile.patch);
    let mut namesakes = survey.rules.for_server(rule.server());
    if let Some(other) = namesakes.find(|other| other.declares() && other.is_for_profile(&profile.name)) {
        return survey.report(servers::contradiction(survey, other, rule));
    }
    // A row of ours has lost its `serverName` by the time that the pruned file is surveyed.
    let id = mcp::row_id(rule);
    let serves = |row: &Row| match row.server() {
        Some(server) => server == rule.server(),
        None => row.package == MCP_CLIENT && row.id.as_ref() == Some(&id),
    };
    for row in profile.rows.iter().filter(|row| serves(row)) {
        let is_in_reach =
            row.inserted.layer == Layer::Profile || (row.inserted.layer == Layer::Home && everywhere);
        // A row without an id could not be put back.
        if is_in_reach && row.id.is_some() {
            survey.want(&row.inserted.file, &rule.id, Slot::key(&[&row.inserted.key]), Goal::Absent);
        } else if row.switch() != Switch::Off {
            match switch_place(profile, row, everywhere) {
                Ok(place) => {
                    let slot = Slot::key(&[&place.key, "disabled"]);
                    survey.want_denial(&place.file, &rule.id, slot, Goal::Is(true.into()));
                }
                Err(why) => survey.report(config::out_of_reach(row, &rule.id, why)),
            }
        }
    }
    profile.rows.retain(|row| !serves(row));
    if let Some(bundle) = profile.unseen.first() {
        let message =
            format!("the bundle {bundle} is not installed, and may have the server that {} removes", rule.id);
        let finding = Finding::warning(Code::ServerRemains, message).at(&profile.patch.path).rule(&rule.id);
        survey.report(finding.help(mcp::install_bundles(profile)));
    }
}

/// The entry whose `disabled` has the last word on the row.
fn switch_place(profile: &Profile, row: &Row, everywhere: bool) -> Result<Place, &'static str> {
    let place = row.disabled.as_ref().map_or(&row.inserted, |(_, place)| place);
    match place.layer {
        Layer::Preset => Err("an agent preset owns it, so a patch would do nothing"),
        Layer::Home if !everywhere => Err("the home's patch sets it for every profile"),
        Layer::Bundle => config::override_place(profile, row),
        Layer::Profile | Layer::Home => Ok(place.clone()),
    }
}
