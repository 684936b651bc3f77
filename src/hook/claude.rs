//! Claude Code's hook events, answered in its own JSON. Codex has taken over both, and Gemini CLI most.

use std::io::Read;

use camino::Utf8Path;
use serde_json::{Value, json};

use super::context::{self, ANSWER_TAG, EXPLORE, Reader};
use super::{Call, Event, reply, start};
use crate::engine::Files;
use crate::engine::plan::Purpose;
use crate::harness::Hooks;
use crate::harness::claude::ClaudeHooks;
use crate::run::Run;
use crate::system::disk::{self, Links};

/// Claude Code turns a hook's output of over 10,000 characters into a file and a preview.
const LONGEST_ANSWER: usize = 9_000;

pub fn handle(call: Call, event: Event) -> Option<()> {
    if event == Event::Start {
        return started(&call);
    }
    if event == Event::Standby {
        // Claude Code runs both hooks, so the plugin's acts only where the other is gone.
        return if ClaudeHooks::find(&call.environment).in_settings { None } else { started(&call) };
    }
    let (input, environment, files) = (&call.input, &call.environment, Files::default());
    let run = Run::new(environment, call.selection, Purpose::Converge).ok()?;
    let claude = run.harnesses.iter().find(|harness| harness.name() == call.harness)?;
    let (rules, upkeep) = (run.policy.rules(call.harness), run.upkeep(call.harness));
    let explore = call.harness.spec().driver.spelling(EXPLORE);
    let tell = |reader: Reader, agent: Option<&str>, said: &dyn Fn(&str) -> bool| {
        let held = || claude.standing(&files, agent, EXPLORE).map(|_| explore.as_str()).into_iter().collect();
        let mut parts: Vec<_> = context::index_notice(environment, upkeep, said, held).into_iter().collect();
        parts.extend(context::reminders(rules, &reader, said, |name| claude.skill(name)));
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    };
    let agent = input.agent_type.as_deref();
    match event {
        Event::Subagent => {
            reply(&with_context("SubagentStart", &tell(Reader::Subagent(agent), Some(agent?), &|_| false)?))
        }
        Event::Task if call.harness.spec().hooks == Hooks::CommandsOfTheSession => {
            let (task, agent) =
                (input.tool_input["prompt"].as_str()?, input.tool_input["agent_name"].as_str()?);
            let told = tell(Reader::Subagent(Some(agent)), Some(agent), &|tag| task.contains(tag));
            let only_reads = claude.standing(&files, Some(agent), EXPLORE).is_some_and(|it| it.read_only);
            let mut parts = Vec::from_iter(told);
            if only_reads && !task.contains(ANSWER_TAG) {
                parts.extend(context::answer(environment, upkeep, task, LONGEST_ANSWER));
            }
            let mut updated = input.tool_input.clone();
            updated["prompt"] = format!("{task}\n\n{}", parts.join("\n\n")).into();
            (!parts.is_empty()).then(|| reply(&json!({ "hookSpecificOutput": { "tool_input": updated } })))?
        }
        Event::Task => {
            let task = input.tool_input["prompt"].as_str().filter(|task| !task.contains(ANSWER_TAG))?;
            claude
                .standing(&files, Some(input.tool_input["subagent_type"].as_str()?), EXPLORE)
                .filter(|standing| standing.read_only)?;
            let mut updated = input.tool_input.clone();
            updated["prompt"] =
                format!("{task}\n\n{}", context::answer(environment, upkeep, task, LONGEST_ANSWER)?).into();
            reply(
                &json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": updated } }),
            )
        }
        // The transcript still holds what was said, but the model has only a summary.
        _ if input.source.as_deref() == Some("compact") => {
            reply(&with_context("SessionStart", &tell(Reader::Session, agent, &|_| false)?))
        }
        _ => {
            let said = |tag: &str| input.transcript_path.as_ref().is_some_and(|path| mentions(path, tag));
            let text = tell(Reader::Session, agent, &said)?;
            let mut output =
                with_context(input.hook_event_name.as_deref().unwrap_or("UserPromptSubmit"), &text);
            output["systemMessage"] = text.into();
            reply(&output)
        }
    }
}

fn started(call: &Call) -> Option<()> {
    let outcome = start::run(call);
    let building = outcome.builds.then_some(context::BUILDING);
    let mut output = building.map_or(json!({}), |text| with_context("SessionStart", text));
    let lines: Vec<_> = outcome.notice.as_deref().into_iter().chain(building).collect();
    output["systemMessage"] = lines.join(". ").into();
    (!lines.is_empty()).then(|| reply(&output))?
}

fn with_context(event: &str, text: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
}

/// The transcript is the only record that follows a session through a resume or a fork. It can be
/// huge, and what we said is near its start.
fn mentions(transcript: &Utf8Path, tag: &str) -> bool {
    let Ok(mut file) = disk::open(transcript, Links::Follow) else {
        return false;
    };
    let mut window = Vec::new();
    while (&mut file).take(1 << 16).read_to_end(&mut window).is_ok_and(|read| read > 0) {
        if memchr::memmem::find(&window, tag.as_bytes()).is_some() {
            return true;
        }
        window.drain(..window.len().saturating_sub(tag.len()));
    }
    false
}
