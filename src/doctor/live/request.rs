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
        for tool in items(&body["tools"]) {
            let Some(name) = tool["name"].as_str().or(tool["function"]["name"].as_str()) else { continue };
            let Offered { loaded, deferred } = &mut request.offered;
            let set = if tool["defer_loading"] == true { deferred } else { loaded };
            set.insert(name.to_owned());
        }
        for message in items(&body["messages"]) {
            request.read_message(message);
        }
        request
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
