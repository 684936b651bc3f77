//! What the doctor reads in a request to its model, in any protocol.

use std::collections::BTreeSet;

use serde_json::Value;

/// Claude Code follows a line with these words by the names of the tools that it holds back, one a line.
const DEFERRED: &str = "deferred tools are now available";

/// The tools of one request.
#[derive(Clone, Debug, Default)]
pub struct Offered {
    pub loaded: BTreeSet<String>,
    /// The model is told their names, and gets them by searching.
    pub deferred: BTreeSet<String>,
}

impl Offered {
    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.loaded.iter().chain(&self.deferred).map(String::as_str)
    }
}

#[derive(Default)]
pub struct Request<'a> {
    pub offered: Offered,
    /// The lines of the user's messages.
    pub said: Vec<&'a str>,
    /// What tools returned, by the id of the call.
    pub results: Vec<(&'a str, String)>,
}

impl<'a> Request<'a> {
    pub fn read(body: &'a Value) -> Self {
        let mut request = Self::default();
        let added = items(&body["input"]).iter().flat_map(|item| items(&item["tools"]));
        let declared = items(&body["tools"]).iter().flat_map(|group| items(&group["functionDeclarations"]));
        for tool in items(&body["tools"]).iter().chain(added).chain(declared) {
            if tool["type"] == "namespace" || tool["type"] == "tool_search" {
                request.read_namespace(tool);
                continue;
            }
            let Some(name) = tool["name"].as_str().or(tool["function"]["name"].as_str()) else { continue };
            let Offered { loaded, deferred } = &mut request.offered;
            let set = if tool["defer_loading"] == true { deferred } else { loaded };
            set.insert(name.to_owned());
        }
        for message in items(&body["messages"]) {
            request.read_message(message);
        }
        items(&body["input"]).iter().for_each(|item| request.read_item(item));
        items(&body["contents"]).iter().for_each(|content| request.read_content(content));
        request
    }

    fn read_content(&mut self, content: &'a Value) {
        if content["role"] == "user" {
            self.said.extend(texts(&content["parts"]).flat_map(str::lines));
        }
        for answer in items(&content["parts"]).iter().map(|part| &part["functionResponse"]) {
            let words = answer["response"]["error"].as_str().or(answer["response"]["output"].as_str());
            self.results.extend(answer["id"].as_str().map(|id| (id, words.unwrap_or_default().to_owned())));
        }
    }

    /// Codex groups its tools, and declares some inside the description of the one that runs scripts.
    fn read_namespace(&mut self, group: &Value) {
        let Some(namespace) = group["name"].as_str() else {
            return self.offered.loaded.extend(group["type"].as_str().map(str::to_owned));
        };
        let prefix = if namespace == "functions" { String::new() } else { format!("{namespace}__") };
        for tool in items(&group["tools"]) {
            let Offered { loaded, deferred } = &mut self.offered;
            let set = if tool["defer_loading"] == true { deferred } else { loaded };
            set.extend(tool["name"].as_str().map(|name| format!("{prefix}{name}")));
            let lines = tool["description"].as_str().unwrap_or_default().lines();
            let declared =
                lines.filter_map(|line| line.strip_prefix("declare const tools: { ")?.split_once('('));
            set.extend(declared.map(|(name, _)| name.to_owned()));
        }
    }

    fn read_item(&mut self, item: &'a Value) {
        if let (Some(id), Some(output)) = (item["call_id"].as_str(), item.get("output")) {
            self.results.push((id, texts(output).collect()));
        } else if item["role"] == "user" || item["type"] == "agent_message" {
            // Only OpenAI's own server really encrypts an agent's task.
            let tasks = items(&item["content"]).iter().filter_map(|part| part["encrypted_content"].as_str());
            self.said.extend(texts(&item["content"]).chain(tasks).flat_map(str::lines));
        }
    }

    fn read_message(&mut self, message: &'a Value) {
        let content = &message["content"];
        if let Some(id) = message["tool_call_id"].as_str() {
            return self.results.push((id, texts(content).collect()));
        }
        for block in items(content) {
            if let Some(id) = block["tool_use_id"].as_str() {
                self.results.push((id, texts(&block["content"]).collect()));
            }
        }
        for text in texts(content) {
            if message["role"] == "user" {
                self.said.extend(text.lines());
            }
            let listed = text.lines().skip_while(|line| !line.contains(DEFERRED)).skip(1);
            let names = listed.take_while(|line| !line.is_empty() && !line.contains([' ', '<']));
            self.offered.deferred.extend(names.map(str::to_owned));
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Content is a text, or a list of blocks.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    content.as_str().into_iter().chain(items(content).iter().filter_map(|block| block["text"].as_str()))
}
