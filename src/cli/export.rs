//! `reconcile export`.

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use serde_json::json;

use super::arguments::Schema;
use super::{Context, Status};
use crate::engine::ledger::Ledger;
use crate::export::{Export, POLICY, Scene, destination};
use crate::harness;
use crate::report::json::{self, FORMAT_VERSION};
use crate::report::{Format, Voice, github, text};
use crate::system::environment::{self, Environment};
use crate::system::finding::{Code, Finding, all_of, count};
use crate::system::process;

const ALREADY_HERE: &str = "\
What is already on this machine stays here when you delete it from the policy. To remove it everywhere, \
use `remove` or state = \"absent\".\n";
const KEPT: &str = "\
A server with existing = \"keep\" keeps today's values here, even after you change its rule. Set its \
variables, then delete that line.\n";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Where policy.toml and its files go. Nothing there is overwritten
    #[arg(value_name = "DIR", value_parser = environment::named)]
    folder: Utf8PathBuf,
    /// Show the policy and the list of its files, writing nothing
    #[arg(long)]
    plan: bool,
    /// Also copy this file or folder from a harness's folder; may be repeated
    #[arg(long, value_name = "PATH", value_parser = environment::named)]
    include: Vec<Utf8PathBuf>,
}

pub fn run(context: &Context, options: &Options) -> Result<Status, Finding> {
    if context.selection.policy.is_some() {
        let finding = Finding::error(Code::Policy, "export describes today's files, and takes no --policy");
        return Err(finding.help("leave it out; the new policy is DIR/policy.toml"));
    }
    let ledger = &Ledger::load(&context.environment.state, crate::run::ledger_v1::upgrade)?;
    let creatable = crate::run::edited_beside(&context.environment, ledger);
    let environment = &Environment { offline: true, creatable, ..context.environment.clone() };
    let harnesses = harness::find(environment, &[]);
    let only = &context.selection.harness;
    let names = harnesses.iter().map(|harness| harness.name());
    let exported: Vec<_> = names.filter(|name| only.is_empty() || only.contains(name)).collect();
    if exported.is_empty() {
        let help = format!("name its folder with {}", crate::run::folder_options());
        return Err(Finding::error(Code::NoHarness, "found no harness to export").help(help));
    }
    let included: Vec<_> = options.include.iter().map(|path| environment.expand(path.as_str())).collect();
    let scene =
        Scene { environment, ledger, harnesses: &harnesses, exported: &exported, included: &included };
    let export = scene.export(super::schema(Schema::Policy))?;
    let folder = environment.expand(options.folder.as_str());
    destination::require_vacant(&folder, &export.files)?;
    if !options.plan {
        destination::write(&folder, &export.files)?;
    }
    let voice = &context.console.voice;
    Ok(context.console.say(match voice.format {
        Format::Json => as_json(&export, &folder, options.plan, voice),
        _ if voice.quiet => String::new(),
        _ => as_text(&export, &folder, options.plan, voice),
    }))
}

fn as_json(export: &Export, folder: &Utf8Path, is_plan: bool, voice: &Voice) -> String {
    json::pretty(&json!({
        "format_version": FORMAT_VERSION,
        "path": folder.join(POLICY),
        "written": !is_plan,
        "text": export.policy,
        "files": Vec::from_iter(export.files.iter().map(|file| &file.path)),
        "variables": export.variables,
        "findings": json::Finding::all(&export.findings, voice),
    }))
}

fn as_text(export: &Export, folder: &Utf8Path, is_plan: bool, voice: &Voice) -> String {
    let policy = folder.join(POLICY);
    let mut text = String::new();
    if is_plan {
        text += &format!("{}\n", export.policy);
        text.extend(
            export.files.iter().map(|file| voice.plain(&format!("+ {}", folder.join(&file.path))) + "\n"),
        );
        text.push('\n');
    }
    let (verb, files) =
        (if is_plan { "Would write" } else { "Wrote" }, count(export.files.len() - 1, "file"));
    text += &voice.plain(&format!("{verb} {policy} with {}, and {files} beside it.", rules(export)));
    text.push('\n');
    for finding in &export.findings {
        text += &match voice.format {
            Format::Github => github::finding(finding, voice),
            _ => format!("\n{}", text::finding(finding, voice)),
        };
    }
    text.push('\n');
    if !export.variables.is_empty() {
        let names: Vec<_> = export.variables.iter().map(String::as_str).collect();
        text += &format!("Variables to set on another machine: {}\n", names.join(", "));
    }
    text += ALREADY_HERE;
    if export.policy.contains("\nexisting = \"keep\"") {
        text += KEPT;
    }
    let apply = format!("reconcile --apply --policy {}", process::quoted(policy.as_str()));
    let advice = format!("Read the files before you share them. `{apply}` rebuilds the set-up.");
    text + &voice.plain(&advice) + "\n"
}

/// As in "5 rules (3 files and 2 mcp)".
fn rules(export: &Export) -> String {
    let mut sections: IndexMap<&str, usize> = IndexMap::new();
    for rule in &export.rules {
        *sections.entry(rule.keys()[0]).or_default() += 1;
    }
    let parts: Vec<_> = sections.iter().map(|(section, number)| format!("{number} [{section}]")).collect();
    let total = count(export.rules.len(), "rule");
    if parts.is_empty() { total } else { format!("{total} ({})", all_of(&parts)) }
}
