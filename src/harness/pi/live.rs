//! Pi's servers and tool lists as they are today.

use serde_json::Value;

use super::spelling::{PiSpelling, SERVERS};
use super::{Pi, agents};
use crate::document::Format;
use crate::document::tool_list::ToolList;
use crate::engine::Files;
use crate::harness::declaration::Declaration;
use crate::harness::live::{Agent, Live, LiveServer};
use crate::harness::{members, strings};
use crate::rules::mcp::Exposure;

pub fn servers(pi: &Pi, files: &Files) -> Live {
    let mut live = Live::default();
    let path = pi.mcp_file();
    let servers = live.keep(files.read(&path, Format::Json).and_then(|file| file.value(&[SERVERS])));
    for (name, config) in servers.flatten().iter().filter_map(Value::as_object).flatten() {
        let declared = Declaration::new(name, &path, config.clone(), &PiSpelling);
        let mut server =
            LiveServer::new(declared, config["enabled"] != false, &["enabled", "exposure", "toolExposure"]);
        let is_exposure = |value: &Value| serde_json::from_value::<Exposure>(value.clone()).is_ok();
        if is_exposure(&config["exposure"]) {
            server.set(&["exposure"], config["exposure"].clone());
        }
        for (tool, exposure) in members(&config["toolExposure"]) {
            if is_exposure(exposure) {
                server.set(&["expose", tool], exposure.clone());
            }
        }
        live.servers.push(server);
    }
    live
}

pub fn describe(pi: &Pi, files: &Files) -> Live {
    let mut live = servers(pi, files);
    let setup = pi.setup(files);
    let overlay = pi.gentle.overlay(&setup);
    for agent in agents::read(&pi.gentle.home, &setup, files) {
        let Some(agent) = live.keep(agent) else { continue };
        let (name, list) = (&agent.name, live.keep(agent.list()).flatten());
        // Other people's overlays are theirs to keep up, and no rule reads them.
        let ours = overlay.as_ref().and_then(|path| files.peek(path, &[name])).unwrap_or_default();
        let overlaid = |key: &str| strings(&ours[key]);
        let listed: Vec<_> = list.iter().flat_map(ToolList::names).chain(overlaid("add")).collect();
        let denied: Vec<_> = overlaid("remove").map(str::to_owned).collect();
        let kept: Vec<_> =
            listed.into_iter().filter(|tool| !denied.iter().any(|gone| gone == tool)).collect();
        let is_read = |tool: &str| list.iter().flat_map(ToolList::misread).all(|misread| misread != tool);
        // An empty list is no list to gentle-shell.
        let agent =
            Agent::new(name, &agent.file.path, Some(&kept[..]).filter(|kept| !kept.is_empty()), is_read);
        // With overlays, only the last file of a name counts.
        live.agents.retain(|earlier| overlay.is_none() || earlier.name != *name);
        let in_overlay = (!ours.is_null()).then_some("part of the list is in an overlay");
        live.agents.push(Agent { denied, partial: agent.partial.or(in_overlay), ..agent });
    }
    live
}
