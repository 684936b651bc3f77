//! The `[session]` rule: hooks that apply the policy whenever a session starts.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::one_line;
use super::{Abilities, Kind, Problem, Survey};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SessionRule {
    /// The program that the hooks call. Default: "reconcile", found on the harness's PATH.
    pub command: Option<String>,
}

impl Kind for SessionRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        self.command.as_deref().map_or(Ok(()), |command| one_line(Some(command), "command"))
    }

    fn is_for_the_user() -> Option<&'static str> {
        Some("remove [session] from it; the hooks of the user's policy apply the project's too")
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        if let Err(why) = harness.want_session(survey) {
            survey.refuse(&survey.rules.session, "the hooks", why);
        }
    }
}
