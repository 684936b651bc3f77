//! One request that a harness sent to the model, read the same way in either protocol.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    /// The tools that the model can call now. Those deferred behind a search are not among them.
    pub fn tools(&self) -> Vec<&str> {
        let loaded = items(&self.body["tools"]).filter(|tool| tool["defer_loading"] != true);
        loaded.filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str()).collect()
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools().contains(&tool)
    }

    /// All that the model reads apart from tool definitions: system prompt, messages and results.
    pub fn text(&self) -> String {
        let messages = items(&self.body["messages"]).map(|message| &message["content"]);
        let parts = [&self.body["system"]].into_iter().chain(messages).map(text);
        parts.chain(self.result_blocks()).collect::<Vec<_>>().join("\n")
    }

    pub fn system(&self) -> String {
        let messages = self.contents("system").chain(self.contents("developer"));
        [&self.body["system"]].into_iter().chain(messages).map(text).collect::<Vec<_>>().join("\n")
    }

    /// Whether a user's message holds the text. A subagent's task is such a message only in the
    /// subagent's own requests, which tells them from its parent's.
    pub fn asks(&self, task: &str) -> bool {
        self.contents("user").any(|content| text(content).contains(task))
    }

    /// What the tools called so far returned, oldest first.
    pub fn results(&self) -> Vec<String> {
        self.contents("tool").map(text).chain(self.result_blocks()).collect()
    }

    /// DSH asks for a session's title on the side, quoting the task.
    pub(super) fn is_for_a_title(&self) -> bool {
        self.tools().is_empty() && self.system().to_lowercase().contains("title")
    }

    fn contents(&self, role: &'static str) -> impl Iterator<Item = &Value> {
        let messages = items(&self.body["messages"]).filter(move |message| message["role"] == role);
        messages.map(|message| &message["content"])
    }

    fn result_blocks(&self) -> impl Iterator<Item = String> {
        let blocks = self.contents("user").flat_map(items).filter(|block| block["type"] == "tool_result");
        blocks.map(|block| text(&block["content"]))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Content is a string or a list of blocks.
fn text(content: &Value) -> String {
    let blocks = items(content).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}
