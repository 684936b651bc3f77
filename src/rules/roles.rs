//! `roles` rules: what a forked subagent is told and may use.

use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::{one_line, require};
use super::values::{ToolName, is_identifier};
use super::{Abilities, Conventions, Kind, Problem, Survey};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RoleRule {
    /// What is added to the subagent's system prompt.
    pub prompt: Option<String>,
    /// One line for the list of slash commands.
    pub description: Option<String>,
    /// The only tools that the subagent gets: names, or globs with *. Default: Pi's own choice.
    pub tools: Option<Vec<ToolName>>,
    /// "provider/id", optionally with a level of thinking such as ":high". Default: the caller's.
    pub model: Option<String>,
}

impl Kind for RoleRule {
    fn validate(&self, name: &str) -> Result<(), Problem> {
        let plain = is_identifier(name) && !name.starts_with('-');
        require(plain, "", "has a name that cannot be a command's", "use letters, digits, _ and -")?;
        let has_prompt = self.prompt.as_deref().is_some_and(|prompt| !prompt.trim().is_empty());
        require(has_prompt, "prompt", "has no `prompt`", "say what the subagent is to do")?;
        let is_name = |tool: &str| !tool.starts_with(['+', '-']);
        require(
            self.tools.iter().flatten().all(|tool| is_name(tool)),
            "tools",
            "has a tool that starts with + or -",
            "list all the tools that the subagent gets, by their plain names",
        )?;
        let is_model = |model: &str| {
            let name = model.split(':').next().unwrap_or_default();
            !name.split('/').any(str::is_empty) && is_name(name) && !model.contains(char::is_whitespace)
        };
        require(
            self.model.as_deref().is_none_or(is_model),
            "model",
            "has a `model` that is not one",
            "write provider/id, or provider/id:high for a level of thinking",
        )?;
        self.description.as_deref().map_or(Ok(()), |line| one_line(Some(line), "description"))
    }

    fn adapt(&mut self, name: &str, conventions: &Conventions) -> Result<(), Problem> {
        let is_free = !conventions.taken_commands.split(' ').any(|command| command == name);
        let problem = format!("has the name of a command that {} has already", conventions.title);
        require(is_free, "", &problem, "choose another name")
    }

    fn is_for_the_user() -> Option<&'static str> {
        Some("declare them in the user's policy, which may extend a shared file")
    }

    fn want(harness: &dyn Abilities, survey: &mut Survey) {
        if let Err(why) = harness.want_roles(survey) {
            survey.refuse(&survey.rules.roles, "the role", why);
        }
    }
}
