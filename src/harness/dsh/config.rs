//! Changing a row's `config` where that takes effect: in the entry that has the last word on it,
//! or, for a bundle's row, in an override that restates the whole of it.

use serde_json::Value;

use super::profile::{Layer, Place, Profile, Row};
use crate::document::{Slot, patch, same};
use crate::engine::{Certainty, Goal, Want, Yields};
use crate::rules::Survey;
use crate::rules::servers::want_below;
use crate::system::finding::{Code, Finding, RuleId};

/// What a config holds in the slot of a wish, which is a want whose path starts inside `config`.
fn live<'a>(wish: &Want, config: &'a Value) -> Option<&'a Value> {
    let at = |path: &[String]| path.iter().try_fold(config, |value, key| value.get(key));
    match &wish.slot {
        Slot::Key { path } => at(path),
        Slot::Member { path, value } => at(path)?.as_array()?.contains(value).then_some(&Value::Bool(true)),
        _ => None,
    }
}

fn is_met(wish: &Want, config: &Value) -> bool {
    match (&wish.goal, live(wish, config)) {
        (Goal::Is(wanted), Some(live)) => same(wanted, live),
        (Goal::Absent, None) | (Goal::Exists(_), Some(_)) | (Goal::AsIs, _) => true,
        _ => false,
    }
}

fn yields_to(wish: &Want, config: &Value) -> bool {
    wish.yields != Yields::Never && !is_met(wish, config) && live(wish, config).is_some()
}

/// The first wish that would change this config.
fn first_change<'a>(wishes: &'a [Want], config: &Value) -> Option<&'a Want> {
    let launch_kept = wishes.iter().any(|wish| wish.yields == Yields::Together && yields_to(wish, config));
    let yields = |wish: &Want| yields_to(wish, config) || (launch_kept && wish.yields == Yields::Together);
    wishes.iter().find(|wish| !is_met(wish, config) && !yields(wish))
}

/// Where the profile's own patch overrides a row, or why it cannot.
pub fn override_place(profile: &Profile, row: &Row) -> Result<Place, &'static str> {
    let id = row.id.as_deref().ok_or("its bundle gives it no id")?;
    match profile.skipped.iter().any(|(entry, place)| entry["id"] == id && place.layer == Layer::Profile) {
        true => Err("the profile's patch has an override of it with another `name`, which DSH skips"),
        false => {
            Ok(Place { layer: Layer::Profile, file: profile.patch.clone(), key: patch::override_key(id) })
        }
    }
}

pub fn out_of_reach(row: &Row, rule: &RuleId, why: &str) -> Finding {
    let finding =
        Finding::unmet(Code::RowOutOfReach, format!("{rule} cannot change the row {}: {why}", row.label()));
    finding.at(&row.config_from.file.path).rule(rule).help("change the row by hand, or narrow the rule")
}

/// `wishes` says what is wanted of a config. `everywhere` is whether all profiles want the same,
/// without which the home's patch is not changed.
pub fn want(
    survey: &mut Survey,
    profile: &Profile,
    row: &Row,
    everywhere: bool,
    wishes: impl Fn(&Survey, &Value) -> Vec<Want>,
) {
    let mut wanted = wishes(survey, &row.config);
    let place = match row.config_from.layer {
        _ if profile.preset_owns(row) => Err("an agent preset owns it, so a patch would do nothing"),
        Layer::Home if !everywhere && first_change(&wanted, &row.config).is_some() => {
            Err("the home's patch sets it for every profile")
        }
        Layer::Bundle | Layer::Preset => override_place(profile, row),
        Layer::Profile | Layer::Home => Ok(row.config_from.clone()),
    };
    let place = match place {
        Ok(place) => place,
        Err(why) => {
            if let Some(wish) = first_change(&wanted, &row.config) {
                survey.doubt(&profile.patch, Certainty::Partial);
                survey.report(out_of_reach(row, &wish.rule, why));
            }
            return;
        }
    };
    // The override is wanted for as long as the bundle's own config would not do.
    let shipped = row.shipped.as_deref().filter(|_| place.layer == Layer::Profile);
    let of_shipped = shipped.map(|shipped| wishes(survey, shipped)).unwrap_or_default();
    match shipped.and_then(|shipped| Some((shipped, first_change(&of_shipped, shipped)?))) {
        Some((shipped, wish)) => {
            let whole = if shipped.is_null() { serde_json::json!({}) } else { shipped.clone() };
            survey.want(&place.file, &wish.rule, Slot::key(&[&place.key, "config"]), Goal::Exists(whole));
            let removes_a_member =
                |wish: &Want| wish.goal == Goal::Absent && matches!(wish.slot, Slot::Member { .. });
            wanted.extend(of_shipped.into_iter().filter(removes_a_member));
        }
        None if row.config_from.layer == Layer::Bundle => return note_kept(survey, row, &wanted),
        None => {}
    }
    want_below(survey, &place.file, &[&place.key, "config"], wanted);
}

fn note_kept(survey: &mut Survey, row: &Row, wishes: &[Want]) {
    for wish in wishes.iter().filter(|wish| yields_to(wish, &row.config) && wish.goal != Goal::Absent) {
        let Want { slot: Slot::Key { path }, rule, .. } = wish else { continue };
        let (key, label) = (path.join("."), row.label());
        let message =
            format!("`{key}` of the row {label} differs from {rule} and is kept, because a bundle set it");
        let help = format!("set existing = \"replace\" in [{rule}] to override it");
        survey
            .report(Finding::note(Code::Kept, message).at(&row.config_from.file.path).rule(rule).help(help));
    }
}
