//! What the model says, and what it learns. It delegates to each agent, and calls no other tool.

use super::protocol::{Call, Reply};
use super::request::{Offered, Request};
use crate::harness::driver::{Delegation, Route};

/// As many subagents as Claude Code runs side by side.
const AT_ONCE: usize = 10;

#[derive(Default)]
pub struct Conversation {
    /// The line by which the main session's requests are known.
    mark: String,
    pub main: Option<Offered>,
    pub agents: Vec<Agent>,
    /// Whether the main session has been told that all is done.
    is_closed: bool,
}

pub struct Agent {
    mark: String,
    pub route: Route,
    pub offered: Option<Offered>,
    /// What came back from the call that should have started it.
    pub result: Option<String>,
    calls: Calls,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Calls {
    None,
    /// A harness can refuse a call only because it already runs too many, so it is then tried alone.
    AmongOthers,
    Alone,
}

impl Agent {
    pub fn new(mark: String, route: Route) -> Self {
        Self { mark, route, offered: None, result: None, calls: Calls::None }
    }

    fn delegation(&self) -> Option<&Delegation> {
        match &self.route {
            Route::Delegated(delegation) if self.offered.is_none() => Some(delegation),
            _ => None,
        }
    }

    pub fn is_asked(&self) -> bool {
        !matches!(self.route, Route::Closed(_))
    }
}

impl Conversation {
    pub fn new(mark: String, agents: Vec<Agent>) -> Self {
        Self { mark, agents, ..Self::default() }
    }

    /// How many sessions have answered, and how many are asked.
    pub fn progress(&self) -> (usize, usize) {
        let answered = self.agents.iter().filter(|agent| agent.offered.is_some()).count();
        let asked = self.agents.iter().filter(|agent| agent.is_asked()).count();
        (answered + usize::from(self.main.is_some()), asked + 1)
    }

    pub fn is_complete(&self) -> bool {
        let (answered, asked) = self.progress();
        self.is_closed && answered == asked
    }

    /// Whether the main session is done while an agent that it was to start has sent nothing.
    pub fn lacks_an_agent(&self) -> bool {
        self.is_closed && !self.is_complete()
    }

    pub fn reply(&mut self, request: &Request) -> Reply {
        // A forked agent's request holds its parent's prompt too, so agents are looked for first.
        let mut is_agents = false;
        for agent in self.agents.iter_mut().filter(|agent| request.said.contains(&agent.mark.as_str())) {
            note(&mut agent.offered, request);
            is_agents = true;
        }
        if is_agents || self.mark.is_empty() || !request.said.contains(&self.mark.as_str()) {
            return Reply::new();
        }
        note(&mut self.main, request);
        if request.offered.loaded.is_empty() {
            return Reply::new();
        }
        self.note_results(request);
        let reply = self.delegate(request);
        self.is_closed = reply.is_empty();
        reply
    }

    fn note_results(&mut self, request: &Request) {
        for (id, result) in &request.results {
            let index = id.rsplit('_').next().and_then(|index| index.parse::<usize>().ok());
            if let Some(agent) = index.and_then(|index| self.agents.get_mut(index)) {
                agent.result = Some(result.clone());
            }
        }
        for agent in &mut self.agents {
            if let Some(Delegation { tool, .. }) = agent.delegation()
                && !request.offered.all().any(|offered| offered == tool)
            {
                agent.result = Some(format!("the main session is not offered the tool {tool}"));
                agent.calls = Calls::Alone;
            }
        }
    }

    fn delegate(&mut self, request: &Request) -> Reply {
        let due = self.due();
        let calls = if due.len() > 1 { Calls::AmongOthers } else { Calls::Alone };
        let mut reply = Reply::new();
        for index in due {
            let agent = &mut self.agents[index];
            agent.calls = calls;
            if let Some(Delegation { tool, input, .. }) = agent.delegation() {
                let id = format!("call_{}_{index}", request.results.len());
                reply.push(Call { id, tool: tool.clone(), input: input.clone() });
            }
        }
        reply
    }

    /// The agents to start next, by their places.
    fn due(&self) -> Vec<usize> {
        let waiting = |calls: Calls| {
            let agents = self.agents.iter().enumerate().filter(move |(_, agent)| agent.calls == calls);
            agents.filter_map(|(index, agent)| Some((index, agent.delegation()?.is_concurrent)))
        };
        let concurrent = waiting(Calls::None).filter(|(_, is_concurrent)| *is_concurrent);
        let together: Vec<_> = concurrent.map(|(index, _)| index).take(AT_ONCE).collect();
        if !together.is_empty() {
            return together;
        }
        waiting(Calls::None).chain(waiting(Calls::AmongOthers)).map(|(index, _)| index).take(1).collect()
    }
}

/// The first request counts. One without tools may only have asked for a title, so it gives way.
fn note(known: &mut Option<Offered>, request: &Request) {
    if known.as_ref().is_none_or(|known| known.loaded.is_empty()) {
        *known = Some(request.offered.clone());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn with_agents(count: usize) -> Conversation {
        let agent = |index| {
            let tool = "Agent".to_owned();
            let call = Delegation { tool, input: json!(index), is_concurrent: true, refusal_is_final: true };
            Agent::new(format!("task {index}"), Route::Delegated(call))
        };
        Conversation::new("main".to_owned(), (0..count).map(agent).collect())
    }

    fn say(conversation: &mut Conversation, text: &str, tools: &[&str]) -> Vec<Value> {
        let tools: Vec<_> = tools.iter().map(|name| json!({"name": name})).collect();
        let body = json!({"tools": tools, "messages": [{"role": "user", "content": text}]});
        conversation.reply(&Request::read(&body)).into_iter().map(|call| call.input).collect()
    }

    #[test]
    fn agents_are_started_together_and_one_that_was_refused_is_tried_once_alone() {
        let mut conversation = with_agents(12);
        assert_eq!(say(&mut conversation, "main", &["Agent"]).len(), 10);
        assert_eq!(say(&mut conversation, "main", &["Agent"]), [10, 11]);
        for index in (0..12).filter(|index| *index != 3) {
            assert!(say(&mut conversation, &format!("main\ntask {index}"), &["Agent"]).is_empty());
        }
        assert_eq!(say(&mut conversation, "main", &["Agent"]), [3]);
        assert!(say(&mut conversation, "main", &["Agent"]).is_empty());
        assert_eq!(conversation.progress(), (12, 13));
    }

    #[test]
    fn a_request_on_the_side_is_not_taken_for_the_sessions() {
        let mut conversation = with_agents(1);
        assert!(say(&mut conversation, "main", &[]).is_empty());
        assert!(say(&mut conversation, "Is it safe? {\"prompt\": \"task 0\"}", &["judge"]).is_empty());
        assert_eq!(say(&mut conversation, "main", &["Agent"]), [0]);
        assert!(
            conversation.main.unwrap().loaded.contains("Agent") && conversation.agents[0].offered.is_none()
        );
    }
}
