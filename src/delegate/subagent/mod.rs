//! Forked subagents. Each is an interactive Pi on a tmux server of its own, which starts from a copy
//! of its caller's conversation and hands one answer back.

mod child;
pub mod folder;
pub mod glue;
pub mod models;
pub mod tmux;
pub mod view;
mod words;

use std::time::Duration;

use camino::Utf8PathBuf;

use super::pi::{Model, Pi};
use crate::engine::plan::Purpose;
use crate::harness;
use crate::policy::toml_file;
use crate::rules::Rule;
use crate::rules::roles::RoleRule;
use crate::run::{Run, Selection};
use crate::system::environment::{self, Environment};
use crate::system::finding::{Code, Finding};
pub use child::Answer;
use child::Child;
use folder::{Folder, Record};
use models::{Models, Wish};
use tmux::Tmux;
use view::View;

const CHAIN_DIR: &str = "{chain_dir}";

#[derive(Clone, Debug)]
pub struct Role {
    pub name: String,
    rule: RoleRule,
}

impl Role {
    /// From the user's policy as it reads now, so an edited prompt counts at once.
    pub fn named(name: &str, environment: &Environment, selection: &Selection) -> Result<Self, Finding> {
        let roles = Self::all(environment, selection)?;
        roles.iter().find(|role| role.name == name).cloned().ok_or_else(|| {
            let names: Vec<_> = roles.iter().map(|role| role.name.as_str()).collect();
            let help = match names.is_empty() {
                true => "add \"builtin:subagents\" to its `extends`, or declare [roles.NAME]".to_owned(),
                false => toml_file::nearest(name, &names),
            };
            Finding::error(Code::RoleUnknown, format!("the policy has no role {name}")).help(help)
        })
    }

    fn all(environment: &Environment, selection: &Selection) -> Result<Vec<Self>, Finding> {
        let run = Run::new(environment, selection, Purpose::Converge).map_err(|refusal| refusal.finding)?;
        let role = |rule: &Rule<RoleRule>| Self { name: rule.name.clone(), rule: rule.body.clone() };
        Ok(run.policy.rules(harness::pi::NAME).roles.iter().map(role).collect())
    }
}

pub struct Step {
    task: String,
    role: Option<Role>,
    /// None leaves the choice to Pi.
    model: Option<Model>,
}

impl Step {
    pub fn new(task: &str, role: Option<Role>, wish: &Wish, models: &Models) -> Result<Self, Finding> {
        if task.chars().all(|c| c.is_whitespace() || c == '\u{feff}') {
            return Err(
                Finding::error(Code::EmptyTask, "the task is empty").help("say what the subagent is to do")
            );
        }
        let model = models.choose(wish, role.as_ref().and_then(|role| role.rule.model.as_deref()))?;
        Ok(Self { task: task.to_owned(), role, model })
    }

    /// The steps of a chain, each as typed: `[/ROLE] TASK [MODEL]`.
    pub fn chain(
        typed: &[String],
        wish: &Wish,
        models: &Models,
        environment: &Environment,
        selection: &Selection,
    ) -> Result<Vec<Self>, Finding> {
        let names_a_role = typed.iter().any(|text| text.trim_start().starts_with('/'));
        let roles = if names_a_role { Role::all(environment, selection)? } else { Vec::new() };
        let step = |text: &str| {
            let (role, text) = words::leading_role(text, &roles)?;
            let words = words::read(text, models)?;
            let wish = if words.model.is_some() { &Wish::model(words.model) } else { wish };
            Self::new(words.task, role.cloned(), wish, models)
        };
        let numbered = typed.iter().enumerate();
        numbered
            .map(|(index, text)| step(text).map_err(|finding| in_step(&finding, index, typed.len())))
            .collect()
    }
}

fn in_step(finding: &Finding, index: usize, steps: usize) -> Finding {
    let placed = Finding::error(finding.code, format!("step {} of {steps}: {}", index + 1, finding.message));
    finding.help.iter().fold(placed, Finding::help)
}

pub enum Work {
    One(Step),
    /// Each step forks the one before, and all share a scratch folder.
    Chain(Vec<Step>),
}

/// What all the steps of a piece of work have in common.
pub struct Setting {
    pub cwd: Utf8PathBuf,
    /// The session file that the first step forks.
    pub fork: Option<Utf8PathBuf>,
    /// Where the sessions are stored, if not where Pi would choose.
    pub sessions: Option<Utf8PathBuf>,
    /// Whether Pi loads the project's own configuration.
    pub trusted: bool,
    pub view: View,
    /// For each step.
    pub limit: Option<Duration>,
}

/// Follows a subagent while it works.
pub trait Watcher {
    /// `viewed` says whether it has been opened in a pane or a window.
    fn started(&mut self, record: &Record, viewed: bool);

    /// The end of its screen, a few times a second. False cancels the work.
    fn shows(&mut self, screen: &[String]) -> bool;
}

/// The answers of the steps that finished, and why the next did not.
pub struct Answers {
    pub answers: Vec<Answer>,
    pub failure: Option<Finding>,
}

pub fn run(work: &Work, setting: &Setting, environment: &Environment, watcher: &mut dyn Watcher) -> Answers {
    let mut answers = Vec::new();
    let failure = run_steps(work, setting, environment, watcher, &mut answers).err();
    Answers { answers, failure }
}

fn run_steps(
    work: &Work,
    setting: &Setting,
    environment: &Environment,
    watcher: &mut dyn Watcher,
    answers: &mut Vec<Answer>,
) -> Result<(), Finding> {
    if environment::is_on(environment::CHILD) {
        let finding = Finding::error(Code::NestedSubagent, "a subagent cannot start subagents");
        return Err(finding.help("do the work yourself, or say in your answer what is left"));
    }
    if !setting.cwd.is_dir() {
        let message = format!("a subagent cannot start in {}, which is no folder", setting.cwd);
        return Err(Finding::error(Code::Environment, message).help("check the path"));
    }
    let (tmux, pi) = (Tmux::find()?, Pi::find(environment)?);
    let (steps, is_chain) = match work {
        Work::One(step) => (std::slice::from_ref(step), false),
        Work::Chain(steps) => (steps.as_slice(), true),
    };
    // A key that only the last step needs should not be missed after the others have been paid for.
    let mut checked = Vec::new();
    for model in steps.iter().filter_map(|step| step.model.as_ref()) {
        let name = model.provider.as_ref().unwrap_or(&model.id);
        if !checked.contains(&name) {
            pi.check_key(model)?;
            checked.push(name);
        }
    }
    folder::sweep(environment);
    let shared = is_chain.then(|| Folder::create(environment)).transpose()?;
    let scratch = shared.as_ref().map(Folder::scratch).transpose()?;
    for (index, step) in steps.iter().enumerate() {
        let fork = answers.last().map(|answer| &answer.session_file).or(setting.fork.as_ref());
        let child = Child { step, setting, fork: fork.map(AsRef::as_ref), scratch: scratch.as_deref() };
        let placed = |finding| if is_chain { in_step(&finding, index, steps.len()) } else { finding };
        let answer = child.run(&pi, &tmux, environment, watcher).map_err(placed)?;
        answers.push(answer);
    }
    Ok(())
}
