//! The doctor's rows for what the rules remove or hide, judged from Pi's files as they are.

use std::cell::OnceCell;

use super::{BUILT_IN, Child, Judge, LIST_THEM, Verdict, because};
use crate::engine::Files;
use crate::harness::offers::Answer;
use crate::harness::pi::runners::{McpNames, PROXY};
use crate::harness::pi::{NAME, Pi};
use crate::harness::withheld::{Removal, Withheld};
use crate::rules::Rules;
use crate::system::finding::{Code, Finding};

pub fn list(pi: &Pi, rules: &Rules, files: &Files) -> Vec<Withheld> {
    let setup = pi.session_setup(files);
    let judge = Judge { pi, rules, files, setup: &setup, servers: OnceCell::new() };
    let mut rows = Vec::new();
    for rule in &rules.mcp {
        for tools in rule.hidden() {
            rows.push(Withheld::hidden(rule, tools, None, judge.unhidden(rule, tools)));
        }
    }
    judge.for_each_child(|child| {
        for removal in Removal::all(child.rules, NAME.spec().writing_tools) {
            let answer = answer(&judge, child, &removal);
            rows.push(removal.row(child.name, answer));
        }
    });
    rows
}

fn answer(judge: &Judge, child: &Child, removal: &Removal) -> Answer {
    let found =
        if removal.is_the_rest { beyond_the_list(judge, child) } else { sources(judge, child, removal) };
    let (agent, what, definition) = (child.name, removal.what(), child.definition);
    if let Some((_, how)) = found.iter().find(|(verdict, _)| *verdict == Verdict::Offered) {
        let cause = removal.still_offered(format!("{agent} keeps {what}{how}"));
        let help = child.elsewhere.map_or_else(|| child.help(LIST_THEM), str::to_owned);
        return Answer::Unmet(cause.at(&definition.file.path).line(definition.line).help(help));
    }
    let Some((_, how)) = found.first() else {
        return Answer::Met;
    };
    let message = format!("if an extension has such a tool, {agent} keeps {what}{how}");
    let doubt = Finding::warning(Code::MaybeOffered, message).rule(removal.rule);
    Answer::Unknown(doubt.at(&definition.file.path).line(definition.line))
}

/// Each way in which the agent may come by a tool that the removal means, in words that follow the tool.
fn sources(judge: &Judge, child: &Child, removal: &Removal) -> Vec<(Verdict, String)> {
    let mut found = Vec::new();
    for (entry, source) in &child.holdings.entries {
        let is_plain = McpNames::of(entry).is_none() && !entry.contains('*');
        if is_plain && removal.pattern.matches(entry) && is_held(judge, child, entry) {
            found.push((by_name(entry), because(*source)));
        }
    }
    for way in judge.ways(child, |entry| removal.spares(entry)) {
        if judge.is_closed(child, &way, &removal.pattern) {
            continue;
        }
        match judge.verdict(&removal.pattern, &way) {
            Some(Verdict::Unseen) if !judge.setup.has_extensions => {}
            Some(verdict) => found.push((verdict, format!(" {}", way.how()))),
            None => {}
        }
    }
    found
}

fn beyond_the_list(judge: &Judge, child: &Child) -> Vec<(Verdict, String)> {
    if child.holdings.inherits {
        return vec![(Verdict::Offered, ", as it runs without a tool list".to_owned())];
    }
    let mut found = Vec::new();
    for (entry, source) in &child.holdings.entries {
        if child.rules.revoker(entry).is_some() && is_held(judge, child, entry) {
            found.push((by_name(entry), format!(": {entry}{}", because(*source))));
        }
    }
    found
}

fn is_held(judge: &Judge, child: &Child, entry: &String) -> bool {
    child.runner.takes(entry, judge.setup.adapter) && !child.holdings.excluded.contains(entry)
}

/// Any other name gives a tool only if an extension has one.
fn by_name(entry: &str) -> Verdict {
    let is_known = BUILT_IN.contains(&entry) || entry == PROXY || McpNames::of(entry).is_some();
    if is_known || entry.contains('*') { Verdict::Offered } else { Verdict::Unseen }
}
