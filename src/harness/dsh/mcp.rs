//! `mcp` rules: one row of DSH's MCP client per server and profile, and never a second.

use serde_json::{Value, json};

use super::profile::{Layer, MCP_CLIENT, Profile, Row, Switch};
use super::spelling::DshSpelling;
use super::{absent, config};
use crate::document::{Slot, patch};
use crate::engine::{Certainty, Goal};
use crate::rules::mcp::{Exposure, McpRule};
use crate::rules::pattern::selects;
use crate::rules::servers::{self, EntryWants};
use crate::rules::{Existing, Kind, Rule, Survey};
use crate::system::finding::{Code, Finding};

impl McpRule {
    pub fn is_for_profile(&self, name: &str) -> bool {
        selects(self.profiles.as_deref(), &[], name)
    }
}

/// Leaves the profile's rows as they will be, as far as the names of tools depend on them.
pub fn want(survey: &mut Survey, profile: &mut Profile, all_profiles: &[String]) {
    let mut wanted = Vec::new();
    let name = profile.name.clone();
    let is_everywhere = |rule: &McpRule| all_profiles.iter().all(|name| rule.is_for_profile(name));
    let rules = survey.rules.mcp.iter().filter(|rule| rule.is_for_profile(&name));
    let (removing, others): (Vec<_>, Vec<_>) = rules.partition(|rule| rule.only_removes());
    for rule in removing {
        absent::want(survey, profile, rule, is_everywhere(rule));
    }
    for rule in others {
        match want_server(survey, profile, rule, is_everywhere(rule)) {
            Ok(row) => wanted.extend(row.filter(|_| rule.declares())),
            Err(finding) => {
                survey.doubt(&profile.patch, Certainty::Partial);
                survey.report(finding.rule(&rule.id));
            }
        }
    }
    let mut index = 0..;
    profile.rows.retain(|row| {
        let is_wanted = index.next().is_some_and(|index| wanted.contains(&index));
        is_wanted || row.package != MCP_CLIENT || !is_ours(survey, row)
    });
}

/// The id of the row that the rule would add.
pub fn row_id(rule: &Rule<McpRule>) -> String {
    rule.body.id.clone().unwrap_or_else(|| format!("mcp-{}", rule.server()))
}

fn is_ours(survey: &Survey, row: &Row) -> bool {
    survey.is_ours(&row.inserted.file, &Slot::key(&[&row.inserted.key]))
}

/// Returns the index of the server's row, if it has one.
fn want_server(
    survey: &mut Survey,
    profile: &mut Profile,
    rule: &Rule<McpRule>,
    everywhere: bool,
) -> Result<Option<usize>, Finding> {
    let is_served = |row: &Row| row.server() == Some(rule.server()) && row.switch() != Switch::Off;
    let mut namesakes = survey.rules.for_server(rule.server());
    let is_declared = namesakes.any(|other| other.declares() && other.is_for_profile(&profile.name));
    let may_run = is_declared || !profile.unseen.is_empty() || profile.rows.iter().any(is_served);
    if may_run || !rule.only_withholds() {
        report_unsupported(survey, rule);
    }
    if rule.server().len() > 32 {
        return Err(survey.unsupported(rule, "the server's name", "it takes at most 32 characters"));
    }
    let mut entry = EntryWants::new(survey, rule, &DshSpelling);
    if rule.declares() {
        entry.set(&["serverName"], rule.server());
    }
    entry.set_transport(&Value::Null);
    entry.set_fields(survey)?;
    let id = row_id(rule);
    let index = match find(survey, profile, rule, &id) {
        Some(index) => index,
        None if rule.declares() => add_row(profile, rule, &id)?,
        None => return Ok(None),
    };
    let row = &profile.rows[index];
    survey.cover(&profile.patch);
    let own = Slot::key(&[&row.inserted.key]);
    if rule.declares() && row.inserted.layer == Layer::Profile {
        survey.want(&profile.patch, &rule.id, own, Goal::Exists(json!({ "name": MCP_CLIENT, "config": {} })));
    }
    let left_off = rule.existing == Existing::Keep || !rule.declares();
    if left_off && row.switch() == Switch::Off {
        for place in [&row.inserted, &row.config_from] {
            if matches!(place.layer, Layer::Profile | Layer::Home) {
                survey.want(&place.file, &rule.id, Slot::key(&[&place.key, "config"]), Goal::AsIs);
            }
        }
        return Ok(Some(index));
    }
    let place = &row.config_from;
    entry.clear_replaced(survey, &place.file, &[&place.key, "config"], &row.config);
    let wishes = |_: &Survey, _: &Value| entry.wants.clone();
    config::want(survey, profile, row, everywhere, wishes);
    if row.inserted.layer == Layer::Profile && row.config_from.key != row.inserted.key {
        // Under someone's override the row must stay valid, for the day that the override goes.
        let beneath = Row { config_from: row.inserted.clone(), ..row.clone() };
        let is_new = matches!(profile.patch.document.get(&Slot::key(&[&row.inserted.key])), Ok(None));
        if is_new && rule.declares() {
            config::want(survey, profile, &beneath, everywhere, wishes);
        } else {
            survey.want(&profile.patch, &rule.id, Slot::key(&[&row.inserted.key, "config"]), Goal::AsIs);
        }
    }
    if !left_off {
        enable(survey, profile, index, rule, everywhere)?;
    }
    Ok(Some(index))
}

/// Someone else's row comes before ours, which is then pruned: DSH would not start with both.
fn find(survey: &Survey, profile: &Profile, rule: &Rule<McpRule>, id: &str) -> Option<usize> {
    let has_id = |row: &Row| row.id.as_deref() == Some(id);
    let serves = |row: &Row| row.server() == Some(rule.server());
    let id_is_taken =
        profile.rows.iter().filter(|row| has_id(row) && row.inserted.layer != Layer::Preset).count() > 1;
    let candidates = profile.rows.iter().enumerate().filter(|(_, row)| {
        let fits = serves(row) || (rule.declares() && has_id(row) && row.package == MCP_CLIENT);
        fits && !(has_id(row) && id_is_taken && row.inserted.layer == Layer::Profile)
    });
    candidates
        .min_by_key(|(_, row)| (!serves(row), row.switch(), is_ours(survey, row)))
        .map(|(index, _)| index)
}

fn add_row(profile: &mut Profile, rule: &Rule<McpRule>, id: &str) -> Result<usize, Finding> {
    let unmet = |message: String| Finding::unmet(Code::RowConflict, message).at(&profile.patch.path);
    if profile.rows.iter().any(|row| row.id.as_deref() == Some(id) && row.inserted.layer != Layer::Preset) {
        let finding = unmet(format!("{} needs the id {id}, which another kind of row has", rule.id));
        return Err(finding.help(format!("choose another with `dsh.id` in [{}]", rule.id)));
    }
    if let Some(bundle) = profile.unseen.first() {
        let finding = unmet(format!(
            "{} is not applied: the bundle {bundle} is not installed, so it is unknown whether it has such a row",
            rule.id
        ));
        return Err(finding.help(install_bundles(profile)));
    }
    let new = json!({ "id": id, "name": MCP_CLIENT, "config": { "serverName": rule.server() } });
    let mut row = Row::new(&new, Layer::Profile, &profile.patch);
    for (entry, place) in profile.skipped.iter().filter(|(_, place)| place.layer == Layer::Home) {
        row.overridden_by(entry, place);
    }
    profile.rows.push(row);
    Ok(profile.rows.len() - 1)
}

pub fn install_bundles(profile: &Profile) -> String {
    format!("install the profile's packages: dsh plugin --profile {} install", profile.name)
}

/// A `disabled` that is code is the user's own decision, and stays.
fn enable(
    survey: &mut Survey,
    profile: &mut Profile,
    index: usize,
    rule: &Rule<McpRule>,
    everywhere: bool,
) -> Result<(), Finding> {
    let row = &profile.rows[index];
    let Some((value, from)) = row.disabled.as_ref().filter(|(value, _)| patch::as_code(value).is_none())
    else {
        return Ok(());
    };
    let place = match (from.layer, row.switch()) {
        (Layer::Bundle | Layer::Preset, Switch::On) => return Ok(()),
        (_, Switch::On) if *value != false => return Ok(()),
        (Layer::Preset, _) => Err("an agent preset owns it, so a patch would do nothing"),
        (Layer::Home, Switch::Off) if !everywhere => Err("the home's patch disables it for every profile"),
        (Layer::Bundle, _) => config::override_place(profile, row),
        (Layer::Profile | Layer::Home, _) => Ok(from.clone()),
    };
    let place = place.map_err(|why| config::out_of_reach(row, &rule.id, why))?;
    survey.want(&place.file, &rule.id, Slot::key(&[&place.key, "disabled"]), Goal::Is(false.into()));
    profile.rows[index].disabled = None;
    Ok(())
}

fn report_unsupported(survey: &mut Survey, rule: &Rule<McpRule>) {
    if rule.allow {
        survey.note_unsupported(rule, "`allow`", "it has no list of approved tools");
    }
    let why = "it offers every tool of a server directly";
    if rule.asks(Exposure::Hidden) {
        survey.report(survey.unsupported(rule, "the exposure \"hidden\"", why));
    } else if let Some(other) = rule.exposures().find(|exposure| *exposure != Exposure::Direct) {
        survey.note_unsupported(rule, &format!("the exposure \"{}\"", other.key()), why);
    }
}

/// Why the rule's server will not run, unless the survey has said so or the rule has no use for it.
pub fn review(profile: &Profile, rule: &Rule<McpRule>) -> Option<Finding> {
    if (rule.optional && !rule.declares()) || !rule.is_for_profile(&profile.name) {
        return None;
    }
    rule.misses(server(profile, rule.server()).err()?)
}

/// The row that serves under a name, or why none does.
pub fn server<'a>(profile: &'a Profile, name: &str) -> Result<&'a Row, Finding> {
    let row = profile.rows.iter().filter(|row| row.server() == Some(name)).min_by_key(|row| row.switch());
    match row.map(|row| (row, row.disabled.as_ref().filter(|_| row.switch() == Switch::Off))) {
        None if profile.unseen.is_empty() => Err(servers::missing(name, &profile.patch.path)),
        None => Err(servers::missing(name, &profile.patch.path).help(install_bundles(profile))),
        Some((row, None)) => Ok(row),
        Some((row, Some((value, place)))) => {
            let why = if value.is_boolean() { "" } else { " (any text counts as true, `no` too)" };
            let message =
                format!("the row {} is disabled{why}, so no agent can call the {name} server", row.label());
            let help = "set `disabled: false` for the row in your own patch";
            Err(Finding::warning(Code::ServerDisabled, message).at(&place.file.path).help(help))
        }
    }
}
