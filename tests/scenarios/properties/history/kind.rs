//! The files of a history. Each is read and written here as its user would, with none of our code.

use serde_json::{Map, Value, json};

const START: &str = "<!-- hint -->\n";
const END: &str = "\n<!-- /hint -->";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    PiAgent,
    ClaudeAgent,
    /// It has no `tools`, so its list is `disallowedTools`.
    OpenAgent,
    Permissions,
    Server,
    Skill,
}

/// What any of the files comes down to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content {
    /// Tools, permissions or variables.
    pub list: Vec<String>,
    /// A block, a setting, a token or the whole text.
    pub value: Option<String>,
    /// Something that no rule is about.
    pub note: String,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::PiAgent, Self::ClaudeAgent, Self::OpenAgent, Self::Permissions, Self::Server, Self::Skill];

    /// The powers that rules and people both give and take.
    pub fn powers(self) -> &'static [&'static str] {
        match self {
            Self::PiAgent => &["bash", "write", "edit", "grep"],
            Self::ClaudeAgent | Self::OpenAgent => &["Bash", "Write", "Edit", "WebFetch"],
            Self::Permissions => &["Bash(ls:*)", "Bash(rm:*)", "Read(.env)", "WebSearch"],
            Self::Server => &["DEBUG", "ADMIN", "PROXY", "TRACE"],
            Self::Skill => &[],
        }
    }

    pub fn agent(self) -> Option<&'static str> {
        match self {
            Self::PiAgent => Some("scout"),
            Self::ClaudeAgent => Some("reviewer"),
            Self::OpenAgent => Some("helper"),
            _ => None,
        }
    }

    pub fn harness(self) -> &'static str {
        if matches!(self, Self::PiAgent | Self::Server | Self::Skill) { "pi" } else { "claude" }
    }

    /// Only an agent's file goes by more than one name.
    pub fn path(self, name: usize) -> String {
        match self {
            Self::PiAgent => format!(".pi/agent/agents/scout-{name}.md"),
            Self::ClaudeAgent => format!(".claude/agents/reviewer-{name}.md"),
            Self::OpenAgent => format!(".claude/agents/helper-{name}.md"),
            Self::Permissions => ".claude/settings.json".into(),
            Self::Server => ".pi/agent/mcp.json".into(),
            Self::Skill => ".pi/agent/skills/kit/SKILL.md".into(),
        }
    }

    fn list_key(self) -> &'static str {
        if self == Self::OpenAgent { "disallowedTools" } else { "tools" }
    }

    pub fn has_power(self, content: &Content, power: &str) -> bool {
        content.list.iter().any(|entry| entry == power) != (self == Self::OpenAgent)
    }

    pub fn set_power(self, content: &mut Content, power: &str, is_held: bool) {
        content.list.retain(|entry| entry != power);
        if is_held != (self == Self::OpenAgent) {
            content.list.insert(content.list.len() / 2, power.to_owned());
        }
    }

    /// None if there is no file.
    pub fn write(self, Content { list, value, note }: &Content) -> Option<String> {
        if let Some(name) = self.agent() {
            let (key, list) = (self.list_key(), list.join(", "));
            let block = value.as_ref().map_or(String::new(), |value| format!("\n{START}{value}{END}\n"));
            return Some(format!(
                "---\nname: {name}\ndescription: {note}\n{key}: {list}\n---\nWork.\n{block}"
            ));
        }
        match self {
            Self::Permissions => {
                let mut settings = json!({"note": note, "permissions": {"allow": list}});
                if let Some(value) = value {
                    settings["theme"] = value.as_str().into();
                }
                Some(format!("{settings:#}\n"))
            }
            Self::Server => {
                let mut env: Map<_, _> = list.iter().map(|name| (name.clone(), "on".into())).collect();
                env.extend(value.as_deref().map(|value| ("TOKEN".to_owned(), value.into())));
                Some(json!({"mcpServers": {"docs": {"command": note, "env": env}}}).to_string())
            }
            _ => value.clone(),
        }
    }

    pub fn read(self, text: Option<&str>) -> Content {
        if self == Self::Skill {
            return Content { value: text.map(str::to_owned), ..Content::default() };
        }
        let text = text.expect("the file is gone");
        if self.agent().is_some() {
            let line = |key| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "));
            let other_list = if self == Self::OpenAgent { "tools" } else { "disallowedTools" };
            assert_eq!(line(other_list), None, "{text}");
            let block = text.split_once(START).and_then(|(_, rest)| rest.split_once(END));
            return Content {
                list: line(self.list_key()).expect("the list is gone").split(", ").map(Into::into).collect(),
                value: block.map(|(value, _)| value.to_owned()),
                note: line("description").unwrap().to_owned(),
            };
        }
        let file: Value = serde_json::from_str(text).unwrap();
        let server = &file["mcpServers"]["docs"];
        let content = if self == Self::Permissions {
            json!([file["permissions"]["allow"], file["theme"], file["note"]])
        } else {
            let names: Vec<_> =
                server["env"].as_object().unwrap().keys().filter(|it| *it != "TOKEN").collect();
            json!([names, server["env"]["TOKEN"], server["command"]])
        };
        let (list, value, note) = serde_json::from_value(content).unwrap();
        Content { list, value, note }
    }
}
