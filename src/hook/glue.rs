//! The events that the glue in Pi, DSH and OpenCode forwards. Each reply is one line of JSON.

mod pi_arguments;

use camino::Utf8Path;
use serde_json::json;

use super::context::{self, EXPLORE, Reader};
use super::{Call, Event, reply, start};
use crate::engine::Files;
use crate::engine::plan::Purpose;
use crate::harness::{self, Harness};
use crate::run::Run;
use crate::system::environment;
use pi_arguments::PiArguments;

const LONGEST_ANSWER: usize = 12_000;
/// The variable by which pi-subagents marks a process that runs its children.
const RUNNER_MARK: &str = "PI_SUBAGENT_CHILD";
/// With those by which gentle-shell and `reconcile subagent` mark the Pi that they start.
const CHILD_MARKS: [&str; 3] = [RUNNER_MARK, "GENTLE_PI_AGENTS_CHILD", environment::CHILD];
const WRITING_TOOLS: [&str; 6] = ["bash", "bash_background", "pwsh", "edit", "write", "str_replace_editor"];

pub fn handle(mut call: Call, event: Event) -> Option<()> {
    call.input.child |= call.harness == harness::pi::NAME && CHILD_MARKS.into_iter().any(environment::is_on);
    call.input.child |= call.input.agent_type.is_some();
    match event {
        Event::Start if !call.input.child => started(call),
        Event::Prompt => prompted(&call),
        _ => None,
    }
}

fn started(mut call: Call) -> Option<()> {
    let notify = |notice: &str, is_warning: bool| {
        reply(&json!({ "notice": notice, "level": if is_warning { "warning" } else { "info" } }))
    };
    let outcome = start::run(&call);
    if let Some(notice) = &outcome.notice {
        notify(notice, outcome.is_warning)?;
    }
    reply(&json!({ "ready": true }))?;
    call.watchdog.take();
    outcome.work.filter(|_| call.input.follow)?.follow(|event| {
        if notify(&call.voice.words(&event.to_string()), event.is_failure()).is_none() {
            std::process::exit(0);
        }
    });
    Some(())
}

fn prompted(call: &Call) -> Option<()> {
    let (input, environment, files) = (&call.input, &call.environment, Files::default());
    let run = Run::new(environment, call.selection, Purpose::Converge).ok()?;
    let harness = run.harnesses.iter().find(|harness| harness.name() == call.harness)?.as_ref();
    let (rules, upkeep) = (run.policy.rules(call.harness), run.upkeep(call.harness));
    let said = |tag: &str| input.said.iter().any(|text| text.lines().any(|line| line.starts_with(tag)));
    // The command line of a runner that hosts its children says nothing about theirs.
    let is_hosted = input.agent_type.is_some();
    let arguments = PiArguments(if is_hosted { &[] } else { &input.argv });
    let is_active = |tool: &str| input.tools.iter().any(|active| active == tool);
    let is_expected = || {
        let is_registered = input.servers.iter().any(|server| server == "codegraph");
        let needs_listing = is_hosted || environment::is_on(RUNNER_MARK);
        arguments.admit(EXPLORE)
            && (!needs_listing || arguments.lists(EXPLORE))
            && (is_registered || harness.standing(&files, None, EXPLORE).is_some())
    };
    let standing = input.agent.as_deref().map(|agent| harness.standing(&files, Some(agent), EXPLORE));
    let own_name = call.harness.spec().driver.spelling(EXPLORE);
    let held = || -> Vec<_> {
        if let Some(standing) = &standing {
            return standing.iter().map(|_| own_name.as_str()).collect();
        }
        let is_held = |tool: &&str| is_active(tool) || (*tool == EXPLORE && is_expected());
        [EXPLORE, "codegraph"].into_iter().filter(is_held).collect()
    };
    let mut parts: Vec<_> = context::index_notice(environment, upkeep, &said, held).into_iter().collect();
    if upkeep.is_some() && (!input.child || !held().is_empty()) {
        parts.extend(context::building_notice(environment, &said));
    }

    let needs_name = input.child && rules.skills.iter().any(|skill| !skill.remind_agents.is_empty());
    let name = if needs_name && !is_hosted {
        child_name(arguments, harness, &files)
    } else {
        input.agent_type.clone()
    };
    let reader = if input.child { Reader::Subagent(name.as_deref()) } else { Reader::Session };
    let loaded = |name: &str| match &input.skills {
        Some(skills) => skills.iter().find(|(loaded, _)| loaded == name).map(|(_, path)| path.clone()),
        None => harness.skill(name),
    };
    parts.extend(context::reminders(rules, &reader, &said, loaded));

    let names = |tool: &str| is_active(tool) || arguments.lists(tool);
    let only_explores = match &standing {
        Some(standing) => standing.as_ref().is_some_and(|standing| standing.read_only),
        None => names(EXPLORE) && !WRITING_TOOLS.into_iter().any(names),
    };
    if input.child && input.first && only_explores {
        parts.extend(context::answer(environment, upkeep, &input.prompt, LONGEST_ANSWER));
    }
    (!parts.is_empty()).then(|| reply(&json!({ "context": parts.join("\n\n"), "visible": !input.child })))?
}

/// gentle-shell passes a long body as a file in a folder named after the agent, and a short one as it is.
fn child_name(arguments: PiArguments, harness: &dyn Harness, files: &Files) -> Option<String> {
    let instructions = arguments.option(&["--append-system-prompt"])?;
    let folder = Utf8Path::new(instructions).parent().and_then(Utf8Path::file_name);
    let named = folder.and_then(|folder| folder.strip_prefix("gentle-pi-subagent-")?.rsplit_once('-'));
    named.map(|(name, _)| name.to_owned()).or_else(|| harness.agent_with_body(files, instructions))
}
