//! Reads an agent of a `source`, which is in Claude Code's format, for another harness. What has no
//! counterpart there is left out, unless the agent would gain a power by that.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::claude::tool_names::{self, EVERYTHING};
use super::one_or_many;
use crate::document::front_matter::Header;
use crate::document::yaml_header;
use crate::rules::agents::{AgentRule, SourceAgent};
use crate::rules::{Conventions, Rule, Rules, Survey};
use crate::system::finding::{Code, Finding, Level};

const TOOLS: &str = "tools";
const DISALLOWED: &str = "disallowedTools";
const WRITING_TOOLS: [&str; 3] = ["Bash", "Edit", "Write"];

/// Translates the agents of one rule, and gathers what they lose.
pub struct Translator<'a> {
    rules: &'a Rules,
    rule: &'a Rule<AgentRule>,
    /// The entry for a tool that the table or an MCP name stands for, if the agent can be given it.
    entry_for: &'a dyn Fn(&str) -> Option<String>,
    lost_keys: IndexSet<String>,
    lost_tools: IndexSet<String>,
}

pub struct Translated<'a> {
    /// None if it inherits every tool.
    pub tools: Option<Vec<String>>,
    /// The keys that the harness has yet to take.
    keys: Map<String, Value>,
    pub body: &'a str,
}

/// Why an agent is not delivered, and the remedy.
pub struct Obstacle(pub String, pub String);

impl Translated<'_> {
    /// Takes a key's text, on one line.
    pub fn take(&mut self, key: &str) -> Option<String> {
        self.take_if(key, |text| !text.is_empty())
    }

    pub fn take_if(&mut self, key: &str, fits: impl Fn(&str) -> bool) -> Option<String> {
        let words: Vec<_> = self.keys.get(key)?.as_str()?.split_whitespace().collect();
        let line = words.join(" ");
        if !fits(&line) {
            return None;
        }
        self.keys.shift_remove(key);
        Some(line)
    }

    pub fn take_number(&mut self, key: &str) -> Option<u64> {
        let number = self.keys.get(key)?.as_u64()?;
        self.keys.shift_remove(key);
        Some(number)
    }

    /// No model means the caller's everywhere.
    pub fn take_model(&mut self) -> Option<String> {
        self.take("model").filter(|model| model != "inherit")
    }
}

impl<'a> Translator<'a> {
    pub fn new(
        rules: &'a Rules,
        rule: &'a Rule<AgentRule>,
        entry_for: &'a dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let lost_tools = rule.tools.untranslated.iter().cloned().collect();
        Self { rules, rule, entry_for, lost_keys: IndexSet::new(), lost_tools }
    }

    pub fn read(&mut self, agent: &SourceAgent) -> Result<Translated<'a>, Obstacle> {
        let unreadable = || {
            let remedy = "save it as UTF-8, and keep each value on one line after `key: `, or quote it";
            Obstacle("its header is not YAML, so its tools are not known".into(), remedy.into())
        };
        let text = str::from_utf8(&self.rule.files[agent.index].bytes).map_err(|_| unreadable())?;
        let header = Header::parse(text).ok_or_else(unreadable)?;
        let Some(Value::Object(mut keys)) = yaml_header::read(&text[header.inner]) else {
            return Err(unreadable());
        };
        for rule in self.rules.agents.iter().filter(|rule| rule.holds.is_none() && rule.names(&agent.name)) {
            keys.retain(|key, _| !rule.header.remove.contains(key));
        }
        let tools = self.tools(&keys);
        if let Some(key) = lost_guard(&keys, tools.as_deref(), self.rules.conventions) {
            return Err(Obstacle(
                format!("it would run without the limit that its `{key}` sets"),
                format!(
                    "to accept that, put \"{key}\" into `header.remove` in the rule's table for this harness"
                ),
            ));
        }
        keys.retain(|key, _| !["name", TOOLS, DISALLOWED].contains(&key.as_str()));
        Ok(Translated { tools, keys, body: &text[header.body..] })
    }

    fn tools(&mut self, keys: &Map<String, Value>) -> Option<Vec<String>> {
        let conventions = self.rules.conventions;
        let denials = entries(keys, DISALLOWED).unwrap_or_default();
        let listed = match entries(keys, TOOLS) {
            Some(listed) if !listed.contains(&EVERYTHING) => listed,
            _ if denials.is_empty() => return None,
            _ => conventions.tool_names.iter().map(|(name, _)| *name).chain(["mcp__*"]).collect(),
        };
        let mut tools = IndexSet::new();
        for entry in listed {
            if denials.iter().any(|denial| tool_names::disallows(denial, entry)) {
                continue;
            }
            // A server would bring along the tool of it that is denied.
            let is_partly_denied = denials.iter().any(|denial| tool_names::grants(entry, denial));
            let is_mcp =
                entry.starts_with("mcp__") && !entry.contains('(') && tool_names::is_well_formed(entry);
            let own = if is_mcp { Some(entry) } else { conventions.counterpart(entry) };
            match own.and_then(self.entry_for) {
                Some(own) if !is_partly_denied => tools.insert(own),
                _ => self.lost_tools.insert(entry.to_owned()),
            };
        }
        Some(tools.into_iter().collect())
    }

    /// For an agent that is delivered without the keys that nobody took.
    pub fn drop_rest(&mut self, agent: Translated) {
        self.lost_keys.extend(agent.keys.into_iter().map(|(key, _)| key));
    }

    pub fn refuse(&self, survey: &mut Survey, agent: &SourceAgent, Obstacle(cause, remedy): Obstacle) {
        let (id, title) = (&self.rule.id, self.rules.conventions.title);
        let level = if self.rule.optional { Level::Note } else { Level::Unmet };
        let message = format!("{id} does not deliver {} to {title}: {cause}", agent.name);
        let help = format!("{remedy}; or keep the rule to other harnesses, with `harness = [...]`");
        survey.report(Finding::new(level, Code::NotDelivered, message).rule(id).help(help));
    }

    /// Says in one note what the rule's agents lose.
    pub fn finish(self, survey: &mut Survey) {
        let keys = self.lost_keys.iter().map(|key| format!("`{key}`"));
        let lost: Vec<_> = keys.chain(self.lost_tools).collect();
        if lost.is_empty() {
            return;
        }
        let (id, title) = (&self.rule.id, self.rules.conventions.title);
        let message =
            format!("the agents of {id} go without what has no counterpart in {title}: {}", lost.join(", "));
        let help =
            "`tools.add` and `header.set` in the rule's table for this harness give what it has instead";
        survey.report(Finding::note(Code::NotTranslated, message).rule(id).help(help));
    }
}

/// A key that names nothing, such as `tools: null`, is an empty list.
fn entries<'k>(keys: &'k Map<String, Value>, key: &str) -> Option<Vec<&'k str>> {
    Some(one_or_many(keys.get(key)?).iter().filter_map(Value::as_str).flat_map(tool_names::split).collect())
}

/// The key with which Claude Code restrains an agent that has these tools.
fn lost_guard(
    keys: &Map<String, Value>,
    tools: Option<&[String]>,
    conventions: &Conventions,
) -> Option<&'static str> {
    let writing = WRITING_TOOLS.map(|tool| conventions.counterpart(tool));
    let may_write = |tool: &String| writing.contains(&Some(tool)) || tool.starts_with("mcp_");
    let writes = tools.is_none_or(|tools| tools.iter().any(may_write));
    if keys.get("hooks").is_some_and(|hooks| hooks.get("PreToolUse").is_some()) {
        return Some("hooks");
    }
    if writes && matches!(keys.get("permissionMode").and_then(Value::as_str), Some("plan" | "dontAsk")) {
        return Some("permissionMode");
    }
    (writes && keys.contains_key("isolation")).then_some("isolation")
}
