//! Changing a row's `config` where that takes effect: in the entry that has the last word on it,
//! or, for a bundle's row, in an override that restates the whole of it.

use serde_json::Value;

use super::profile::{Layer, Place, Profile, Row};
use crate::document::{Slot, patch, same};
use crate::engine::{Certainty, Goal, OnDelete, Want, Yields};
use crate::rules::Survey;
use crate::system::finding::{Code, Finding, RuleId};

/// A want with a path that starts inside `config`.
pub struct Wish {
    pub rule: RuleId,
    pub path: Vec<String>,
    /// Set if the wish is for one member of the list at the path.
    pub member: Option<Value>,
    pub goal: Goal,
    pub yields: Yields,
    pub on_delete: OnDelete,
}

impl Wish {
    fn live<'a>(&self, config: &'a Value) -> Option<&'a Value> {
        let value = self.path.iter().try_fold(config, |value, key| value.get(key))?;
        self.member
            .as_ref()
            .map_or(Some(value), |member| value.as_array()?.contains(member).then_some(&Value::Bool(true)))
    }

    fn is_met(&self, config: &Value) -> bool {
        match (&self.goal, self.live(config)) {
            (Goal::Is(wanted), Some(live)) => same(wanted, live),
            (Goal::Absent, None) | (Goal::Exists(_), Some(_)) | (Goal::AsIs, _) => true,
            _ => false,
        }
    }

    fn yields_to(&self, config: &Value) -> bool {
        self.yields != Yields::Never && !self.is_met(config) && self.live(config).is_some()
    }
}

/// The first wish that would change this config.
fn first_change<'a>(wishes: &'a [Wish], config: &Value) -> Option<&'a Wish> {
    let launch_kept = wishes.iter().any(|wish| wish.yields == Yields::Together && wish.yields_to(config));
    let yields = |wish: &Wish| wish.yields_to(config) || (launch_kept && wish.yields == Yields::Together);
    wishes.iter().find(|wish| !wish.is_met(config) && !yields(wish))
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
    wishes: impl Fn(&Value) -> Vec<Wish>,
) {
    let mut wanted = wishes(&row.config);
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
    let of_shipped = shipped.map(&wishes).unwrap_or_default();
    match shipped.and_then(|shipped| Some((shipped, first_change(&of_shipped, shipped)?))) {
        Some((shipped, wish)) => {
            let whole = if shipped.is_null() { serde_json::json!({}) } else { shipped.clone() };
            survey.want(&place.file, &wish.rule, Slot::key(&[&place.key, "config"]), Goal::Exists(whole));
            wanted.extend(
                of_shipped.into_iter().filter(|wish| wish.goal == Goal::Absent && wish.member.is_some()),
            );
        }
        None if row.config_from.layer == Layer::Bundle => return note_kept(survey, row, &wanted),
        None => {}
    }
    for Wish { rule, path, member, goal, yields, on_delete } in wanted {
        let path = [place.key.clone(), "config".to_owned()].into_iter().chain(path).collect();
        let slot = match member {
            Some(value) => Slot::Member { path, value },
            None => Slot::Key { path },
        };
        survey.add(&place.file, Want { yields, on_delete, ..survey.new_want(&rule, slot, goal) });
    }
}

fn note_kept(survey: &mut Survey, row: &Row, wishes: &[Wish]) {
    for wish in wishes.iter().filter(|wish| wish.yields_to(&row.config) && wish.goal != Goal::Absent) {
        let message = format!(
            "`{}` of the row {} differs from {} and is kept, because a bundle set it",
            wish.path.join("."),
            row.label(),
            wish.rule
        );
        let help = format!("set existing = \"replace\" in [{}] to override it", wish.rule);
        survey.report(
            Finding::note(Code::Kept, message).at(&row.config_from.file.path).rule(&wish.rule).help(help),
        );
    }
}
