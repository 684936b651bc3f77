//! Pi's agent files: where the runner finds them, and what the rules want of each.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::grants::{self, Grants};
use super::headers::{self, Keys};
use super::runners::GENTLE;
use super::setup::Setup;
use super::tool_lists::{Outlook, Tools};
use super::{Pi, delivery, foresight};
use crate::document::front_matter::Header;
use crate::document::tool_list::ToolList;
use crate::document::{Dialect, Format, text};
use crate::engine::{Certainty, File, Files};
use crate::rules::Survey;
use crate::rules::markdown::{self, Body, BodyRule};
use crate::system::disk;
use crate::system::finding::{Code, Finding};

/// pi-subagents enters no folder of these names, nor one that holds one of the marks of a project.
const SKIPPED_FOLDERS: [&str; 4] = [".git", "node_modules", ".pi", "sync-backups"];
const PROJECT_MARKS: [&str; 3] = [".git", ".pi", ".agents"];

pub struct Agent {
    pub name: String,
    pub file: Rc<File>,
}

impl Agent {
    /// None for a file without a header.
    pub fn new(file: Rc<File>) -> Option<Self> {
        let name = Header::parse(file.text())?.scalar("name").or(file.path.file_stem())?.to_owned();
        Some(Self { name, file })
    }

    pub fn list(&self) -> Result<Option<ToolList<'_>>, Finding> {
        ToolList::parse(self.file.text(), "tools", Dialect::ByLine).map_err(|fault| self.file.finding(fault))
    }
}

type Listing = Result<Vec<Utf8PathBuf>, Finding>;

/// The agents below a folder, in the order in which a later one of a name wins. A file without a
/// header, such as a README, is none.
pub fn read(folder: &Utf8Path, setup: &Setup, files: &Files) -> Vec<Result<Agent, Finding>> {
    let mut agents = Vec::new();
    for listed in paths(folder, setup, files) {
        let paths = listed.map_err(|finding| agents.push(Err(finding))).unwrap_or_default();
        for path in &paths {
            agents.extend(markdown::read_agent(files, path).map(Agent::new).transpose());
        }
    }
    agents
}

/// The files that could be agents, for each folder that holds some.
pub fn paths(base: &Utf8Path, setup: &Setup, files: &Files) -> Vec<Listing> {
    let mut listings = Vec::new();
    for name in ["agents", "subagents"] {
        let readers: Vec<_> =
            setup.runners().iter().filter(|runner| runner.folders.contains(&name)).collect();
        let is_deep = readers.iter().any(|runner| runner.loads_subfolders);
        if !readers.is_empty() {
            listings.extend(list(&base.join(name), is_deep, files));
        }
    }
    listings
}

pub fn list(top: &Utf8Path, is_deep: bool, files: &Files) -> Vec<Listing> {
    let (mut listings, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        // Links can lead in a circle.
        if is_deep && !seen.insert(disk::canonical(&folder)) {
            continue;
        }
        let entries = match files.list(&folder) {
            Ok(entries) => entries,
            Err(finding) => {
                listings.push(Err(finding));
                continue;
            }
        };
        let mut paths = Vec::new();
        for (name, is_folder) in entries {
            let path = folder.join(&name);
            if is_folder {
                if is_deep && is_entered(&path, &name) {
                    pending.push(path);
                }
            } else if markdown::is_agent_file_name(&name) && !(is_deep && name.ends_with(".chain.md")) {
                paths.push(path);
            }
        }
        listings.push(Ok(paths));
    }
    listings
}

fn is_entered(folder: &Utf8Path, name: &str) -> bool {
    !SKIPPED_FOLDERS.contains(&name) && !PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists())
}

/// Comes after the wants of servers and settings, which can change what the runner is and offers.
pub fn want(pi: &Pi, survey: &mut Survey) {
    let (gentle, rules) = (&pi.gentle, survey.rules);
    let foreseen = foresight::files(survey, &[grants::server_files(pi), vec![pi.settings_file()]].concat());
    let planned = foreseen.as_ref().unwrap_or(survey.files);
    let setup = pi.setup(planned);
    let grants = Grants::new(pi, &setup, rules, planned);
    mark_excluded_rules(survey, &setup);

    let manifest = gentle.manifest(survey.files);
    manifest.keep_dropped(survey);
    let overlay_path = gentle.overlay(&setup);
    let overlay = overlay_path.as_ref().and_then(|path| survey.read(path, Format::Json));
    let is_overlay_broken = overlay_path.is_some() && overlay.is_none();
    let mut tools = Tools::new(gentle, &grants, overlay);
    survey.enter(&[&gentle.home]);
    delivery::want(survey, &grants, &gentle.home.join("agents"));
    let agents = read(&gentle.home, &setup, survey.files);
    tools.unread = agents.iter().any(Result::is_err);
    let agents = markdown::readable(survey, agents);
    let mut winners = HashMap::new();
    if overlay_path.is_some() {
        winners.extend(agents.iter().map(|agent| (&agent.name, &agent.file.path)));
    }
    for agent in &agents {
        let file = &agent.file;
        let is_shipped = manifest.manages(file);
        let admitted =
            BodyRule::select(rules, &agent.name).into_iter().filter(|rule| setup.admits(rule.only));
        let (body_rules, waiting): (Vec<_>, Vec<_>) =
            admitted.partition(|rule| tools.will_offer(agent, rule.only));
        let managed = Body::Managed(GENTLE.package);
        let keys = Keys::select(pi, &setup, rules, agent);
        let is_kept_as_shipped = overlay_path.is_some()
            && is_shipped
            && foresight::body(file, &body_rules, managed).is_none()
            && !keys.needing_the_file().any(|edit| edit.rule.edit_managed);
        let may_stay_shipped = is_shipped && (is_kept_as_shipped || keys.needing_the_file().next().is_none());
        let body = if is_kept_as_shipped { managed } else { Body::Editable };
        // An overlay goes by name, so it follows the file that gentle-shell uses.
        let is_shadowed = winners.get(&agent.name).is_some_and(|&winner| *winner != file.path);
        if is_shadowed || is_overlay_broken {
            survey.doubt(file, Certainty::Partial);
        } else {
            tools.want(
                survey,
                agent,
                &Outlook { body, body_rules: &body_rules, is_shipped: may_stay_shipped },
            );
        }
        markdown::want_body(survey, file, &body_rules, body);
        waiting.iter().for_each(|rule| rule.leave(survey, file));
        if may_stay_shipped && foresight::pending(survey, file).next().is_none() {
            let help = "set `edit_managed = true` in the rule to edit it anyway";
            keys.want_beside_file(survey, Code::ManagedFile, "gentle-pi would stop updating the file", help);
        } else {
            keys.want_in_file(survey);
        }
        if is_shipped {
            manifest.drop_if_edited(survey, file);
        }
        if let Some(lock) = manifest.lock() {
            survey.lock(file, lock);
        }
        if file.text().starts_with(text::BOM) {
            let message = "gentle-shell does not see a header after a byte order mark, so the agent gets bash, edit and write";
            let finding = Finding::warning(Code::ByteOrderMark, message).at(&file.path);
            survey.report(finding.help("save the file as UTF-8 without BOM"));
        }
    }
    tools.finish(survey);
    headers::want_elsewhere(pi, survey, &setup, &agents, planned);
    // Under another runner our overlay does nothing, so emptying it would be drift with no gain.
    if setup.has_overlays
        && !setup.reads_overlays()
        && let Ok(idle) = survey.files.read(&gentle.overlay_file(), Format::Json)
        && idle.document.exists()
    {
        survey.doubt(&idle, Certainty::Partial);
    }
}

/// A rule for another runner has not missed its agent.
fn mark_excluded_rules(survey: &mut Survey, setup: &Setup) {
    let rules = survey.rules;
    let agents = rules.agents.iter().map(|rule| (&rule.id, &rule.only));
    let blocks = rules.blocks.iter().map(|rule| (&rule.id, &rule.only));
    let lines = rules.lines.iter().map(|rule| (&rule.id, &rule.only));
    for (id, only) in agents.chain(blocks).chain(lines) {
        if !setup.admits(only) {
            survey.matched(id);
        }
    }
}
