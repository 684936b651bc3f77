//! What a merged rule must say to make sense.

use super::language::{
    AgentRule, BlockPlace, BlockRule, IndexRule, LineRule, McpRule, Only, RoleRule, SessionRule, SettingRule,
    SkillRule, State,
};
use super::pattern::any_matches;
use super::values::{is_http_address, is_identifier};
use crate::document::same;

/// Pi's own slash commands, which would hide a role's, and the two that come with roles.
const TAKEN_COMMANDS: &str = "\
    bug chain changelog clone compact copy export fork hotkeys import login logout mcp model name new \
    quit reload resume scoped-models session settings share subagents thinking tree trust";

/// A key of the rule (empty for the rule as a whole), what is wrong, and the remedy.
pub struct Problem(pub &'static str, pub String, pub &'static str);

pub trait Validate {
    fn validate(&self, name: &str) -> Result<(), Problem>;
}

fn require(holds: bool, key: &'static str, problem: &str, remedy: &'static str) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem(key, problem.to_owned(), remedy)) }
}

fn one_line(text: Option<&str>, key: &'static str) -> Result<(), Problem> {
    let text = text.ok_or_else(|| Problem("", format!("has no `{key}`"), "add it"))?;
    let fits = !text.trim().is_empty() && !text.contains(['\n', '\r']);
    require(
        fits,
        key,
        &format!("has a `{key}` that is not one line of text"),
        "give one line, with no line break",
    )
}

fn text_or_absent(has_text: bool, state: Option<State>, key: &'static str) -> Result<(), Problem> {
    match (has_text, state == Some(State::Absent)) {
        (true, true) => {
            Err(Problem("state", format!("has both `{key}` and state = \"absent\""), "keep one of the two"))
        }
        (false, false) => {
            Err(Problem("", format!("has neither `{key}` nor state = \"absent\""), "add one of the two"))
        }
        _ => Ok(()),
    }
}

fn fits_a_body(only: &Only) -> Result<(), Problem> {
    require(
        only.unless_text.is_none() && only.dead.is_empty(),
        "only",
        "has `only.unless_text` or `only.dead`, which are for `agents` rules",
        "remove it",
    )
}

impl Validate for AgentRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        match self.tools.add.iter().find(|tool| any_matches(&self.tools.remove, tool)) {
            Some(tool) => {
                Err(Problem("tools", format!("both adds and removes {}", &**tool), "keep one of the two"))
            }
            None => Ok(()),
        }
    }
}

impl Validate for BlockRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        fits_a_body(&self.only)?;
        require(
            self.only == Only::default()
                || !self.places.iter().flatten().any(|place| *place == BlockPlace::Instructions),
            "only",
            "has `only`, which is for agents, and is in \"instructions\" too",
            "give the instructions a rule of their own",
        )?;
        require(
            self.places.is_some(),
            "",
            "has no `in`",
            "add in = [\"agents\"], [\"instructions\"] or both",
        )?;
        for (marker, key) in [(&self.start, "start"), (&self.end, "end")] {
            one_line(marker.as_deref(), key)?;
            let trimmed = marker.as_deref().is_some_and(|marker| marker.trim() == marker);
            require(trimmed, key, "has a marker with spaces around it", "remove the spaces")?;
        }
        require(
            self.start != self.end,
            "end",
            "opens and closes its block with the same line",
            "use two different markers",
        )?;
        text_or_absent(self.content.is_some(), self.state, "content")
    }
}

impl Validate for LineRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        fits_a_body(&self.only)?;
        one_line(self.starts_with.as_deref(), "starts_with")?;
        text_or_absent(self.replace.is_some(), self.state, "replace")?;
        self.replace.as_deref().map_or(Ok(()), |line| one_line(Some(line), "replace"))
    }
}

impl Validate for McpRule {
    fn validate(&self, name: &str) -> Result<(), Problem> {
        const SIMPLE: &str = "use letters, digits, _ and -";
        require(
            is_identifier(self.server.as_deref().unwrap_or(name)),
            "server",
            "names a server that the harnesses reject",
            SIMPLE,
        )?;
        require(
            self.id.as_deref().is_none_or(is_identifier),
            "id",
            "has an `id` with odd characters",
            SIMPLE,
        )?;
        let stdio = self.command.is_some()
            || self.args.is_some()
            || self.cwd.is_some()
            || self.env.values().any(|value| value.0.is_some());
        let http = self.url.is_some() || self.headers.values().any(|value| value.0.is_some());
        let remedy = "a server has either `command`, `args`, `cwd` and `env`, or `url` and `headers`";
        require(!(stdio && http), "", "mixes the keys of a stdio and an HTTP server", remedy)?;
        let command = self.command.as_ref().and_then(|command| command.literal());
        require(
            command.is_none_or(|command| !command.trim().is_empty()),
            "command",
            "has an empty `command`",
            "name the program",
        )?;
        let url = self.url.as_ref().and_then(|url| url.literal());
        require(
            url.is_none_or(is_http_address),
            "url",
            "has a `url` that is not an HTTP address",
            "start it with http:// or https://",
        )
    }
}

impl Validate for SettingRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        let has_key = self.key.as_ref().is_some_and(|key| (1..=32).contains(&key.len()));
        require(
            has_key,
            "key",
            "has no `key` of 1 to 32 parts",
            "add a path such as key = [\"permissions\", \"deny\"]",
        )?;
        let members = !self.add.is_empty() || !self.remove.is_empty();
        require(
            !(members && self.value.is_some()),
            "value",
            "has `value` beside `add` or `remove`",
            "keep one of the two",
        )?;
        let both = self.add.iter().any(|added| self.remove.iter().any(|removed| same(added, removed)));
        require(!both, "remove", "both adds and removes the same member", "keep one of the two")
    }
}

impl Validate for SkillRule {
    fn validate(&self, name: &str) -> Result<(), Problem> {
        let plain = is_identifier(&name.replace('.', "-")) && !name.starts_with('.');
        require(plain, "", "has a name that cannot be a folder's", "use letters, digits, _ and -")?;
        require(self.source.is_some(), "", "has no `source`", "name the folder that holds SKILL.md")
    }
}

impl Validate for RoleRule {
    fn validate(&self, name: &str) -> Result<(), Problem> {
        let plain = is_identifier(name) && !name.starts_with('-');
        require(plain, "", "has a name that cannot be a command's", "use letters, digits, _ and -")?;
        let is_free = !TAKEN_COMMANDS.split(' ').any(|command| command == name);
        require(is_free, "", "has the name of a command that Pi has already", "choose another name")?;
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
}

impl Validate for IndexRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        Ok(())
    }
}

impl Validate for SessionRule {
    fn validate(&self, _: &str) -> Result<(), Problem> {
        self.command.as_deref().map_or(Ok(()), |command| one_line(Some(command), "command"))
    }
}
