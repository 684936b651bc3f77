//! `reconcile init`.

use camino::Utf8PathBuf;
use serde_json::json;

use super::arguments::Schema;
use super::{Context, Status};
use crate::engine::ledger::Ledger;
use crate::harness;
use crate::init::from_live::Scene;
use crate::init::starter::{self, Audience};
use crate::init::{self, SCHEMA};
use crate::policy::project::{self, Project};
use crate::policy::{Policy, Source};
use crate::report::json::{self, FORMAT_VERSION};
use crate::report::{Format, Output, github, text};
use crate::system::environment::Environment;
use crate::system::finding::{self, Code, Finding, Level};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Describe today's servers and tool lists, without their secrets
    #[arg(long)]
    from_live: bool,
    /// Print the policy, and write no file
    #[arg(long)]
    stdout: bool,
}

pub fn run(context: &Context, options: &Options) -> Result<Status, Finding> {
    let environment = &Environment { offline: true, ..context.environment.clone() };
    let path = destination(context)?;
    if !options.stdout {
        init::require_vacant(&path)?;
    }
    let ledger = Ledger::load(&environment.state, crate::run::ledger_v1::upgrade)?;
    let (harnesses, bounds) = match project::root_of(&Source::File(path.clone()), environment) {
        Some(root) => {
            let project = Project::new(environment, &root, Some(Policy::default()), &[]);
            (project.harnesses, Some(project.bounds))
        }
        None => (harness::find(environment, &[]), None),
    };
    let only = &context.selection.harness;
    let names = harnesses.iter().map(|harness| harness.name());
    let found: Vec<_> = names.filter(|name| only.is_empty() || only.contains(name)).collect();
    let none = found.is_empty().then(|| {
        Finding::warning(Code::NoHarness, "found no harness to write the policy for")
            .help(format!("start one once, or name its folder with {}", crate::run::folder_options()))
    });
    let (policy, mut findings) = match (options.from_live, none) {
        (true, Some(none)) => return Err(none.level(Level::Error)),
        (true, None) => {
            Scene { environment, ledger: &ledger, harnesses: &harnesses, bounds: bounds.as_ref() }
                .describe(&found)?
        }
        (false, none) => {
            let audience = if bounds.is_some() { Audience::Project } else { Audience::User };
            (starter::policy(&found, audience), none.into_iter().collect())
        }
    };
    if !options.stdout {
        findings.extend(init::write(&path, &policy, &super::schema(Schema::Policy))?);
        findings.extend(
            init::outranked(&path, environment, ledger.memory.policy.as_deref()).filter(|_| bounds.is_none()),
        );
    }
    finding::sort(&mut findings);
    let next = match (&bounds, findings.iter().any(|finding| finding.code == Code::Outranked)) {
        (Some(_), _) => "`reconcile trust`".to_owned(),
        (None, _) if context.environment.given.moves_a_harness() => {
            "`reconcile` with the same options".to_owned()
        }
        (None, true) => format!("`reconcile --policy {path}`"),
        (None, false) => "`reconcile`".to_owned(),
    };
    let output = output(context, (!options.stdout).then_some(path), policy, &next, &findings);
    Ok(context.console.print(&output).max(Status::of(&findings, Level::Error)))
}

fn destination(Context { environment, selection, .. }: &Context) -> Result<Utf8PathBuf, Finding> {
    let Some(name) = &selection.policy else { return Ok(environment.user_policy()) };
    Source::named(name, environment).path().map(ToOwned::to_owned).ok_or_else(|| {
        Finding::error(Code::Policy, format!("init writes a file, and {name} is not one"))
            .help("give --policy a path")
    })
}

/// Without a path, standard output is the policy's alone.
fn output(
    context: &Context,
    path: Option<Utf8PathBuf>,
    policy: String,
    next: &str,
    findings: &[Finding],
) -> Output {
    let voice = &context.console.voice;
    if voice.format == Format::Json {
        let findings = json::Finding::all(findings, voice);
        let report =
            json!({ "format_version": FORMAT_VERSION, "path": path, "text": policy, "findings": findings });
        return json::pretty(&report).into();
    }
    let mut output = Output::from(match &path {
        None => policy,
        Some(_) if voice.quiet => String::new(),
        Some(path) => {
            let wrote = format!("Wrote {path}, with {SCHEMA} beside it for editors. {next} shows its plan.");
            voice.plain(&wrote) + "\n"
        }
    });
    for finding in findings.iter().filter(|finding| !voice.quiet || finding.level == Level::Error) {
        match (voice.format, &path) {
            (Format::Github, Some(_)) => output.stdout += &github::finding(finding, voice),
            (_, Some(_)) if finding.level != Level::Error => {
                output.stdout += &format!("\n{}", text::finding(finding, voice))
            }
            _ => output.stderr += &text::finding(finding, voice),
        }
    }
    output
}
