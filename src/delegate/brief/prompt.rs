//! The child's prompt.

use std::hash::{BuildHasher, RandomState};

use camino::Utf8Path;

use super::echo;
use super::language::{Brief, Owner, WritePolicy, joined};
use super::lean_ctx::LeanCtx;
use crate::report::json::spelled;

pub struct Prompt<'a> {
    pub brief: &'a Brief,
    pub root: &'a Utf8Path,
    pub id: &'a str,
    pub lean_ctx: Option<&'a LeanCtx>,
    /// Whether the preflight has recorded the checkout for this brief.
    pub is_recorded: bool,
}

/// lean-ctx never takes an id a second time.
pub fn fresh_id(brief: &Brief) -> String {
    let random = RandomState::new().hash_one(std::time::SystemTime::now());
    let suffix: String =
        (0..6).filter_map(|place| char::from_digit((random / 36_u64.pow(place) % 36) as u32, 36)).collect();
    format!("pi-{}-{suffix}", brief.agent.as_deref().unwrap_or("worker"))
}

impl Prompt<'_> {
    pub fn render(&self) -> String {
        let Self { brief, root, id, .. } = self;
        let sections = [
            ("Task", format!("{}\n", brief.task.trim())),
            ("First reply", self.first_reply()),
            ("Files", self.files()),
            ("Capabilities", self.capabilities()),
            ("lean-ctx", self.lean_ctx()),
            ("Gate", self.gate()),
            ("Report", self.report()),
        ];
        let sections = sections.iter().filter(|(_, text)| !text.is_empty());
        let sections: String = sections.map(|(title, text)| format!("\n## {title}\n\n{text}")).collect();
        format!(
            "# Brief for {id}\n\nYou work in {root}, the project root. All paths start there.\n{sections}"
        )
    }

    fn first_reply(&self) -> String {
        let lines = echo::lines(self.brief, self.is_recorded);
        format!(
            "Begin your first reply with these lines, before you change or run anything. Then carry on.\n\n{lines}"
        )
    }

    fn files(&self) -> String {
        let brief = self.brief;
        let mut text = String::new();
        if !brief.allowed_files.is_empty() {
            text += &format!("- Read and edit only: {}\n", joined(&brief.allowed_files));
        }
        match &brief.allowed_new_files[..] {
            [] => text += "- Create no files.\n",
            new => text += &format!("- Create only: {}\n", joined(new)),
        }
        text += match brief.write_policy {
            WritePolicy::NoNewFiles => "- Do not change, delete or rename any other file.\n",
            WritePolicy::EditOnly => {
                "- Do not change any other file, and do not delete or rename any file at all.\n"
            }
        };
        if !brief.vetted_paths.is_empty() {
            text +=
                &format!("- The parent has vetted these, so start here: {}\n", joined(&brief.vetted_paths));
        }
        if let Some(hint) = &brief.search_hint {
            text += &format!("- If they do not answer it, search once, narrowly: {hint}\n");
        }
        text + "- Read a file with the native read tool just before you edit it.\n\
                - Others may be at work in this checkout. Leave their uncommitted changes as they are.\n"
    }

    fn capabilities(&self) -> String {
        let brief = self.brief;
        let tools = brief.tool_names().join(", ");
        let mut text = format!("- Tools: {tools}. You have no MCP tools, and you do not delegate.\n");
        if brief.shell {
            text += "- Shell: on, for these commands only. A final `...` stands for plain arguments.\n";
            text.extend(brief.commands.iter().map(|command| format!("  - `{}`\n", command.trim())));
            text += "- One command per call. No chaining, pipes, redirections, substitutions or globs, unless a command is \
                     listed with them. No inline programs such as `node -e` or `python -c`. Where a tool can answer, use the tool.\n";
        } else {
            text += "- Shell: off. The parent runs every command.\n";
        }
        text += if brief.git {
            "- Git: on. Stage and commit your own files only, by name. Stay on this branch, and only add to its history.\n"
        } else {
            "- Git: off. Do not stage, commit, stash or check out.\n"
        };
        text += if brief.network { "- Network: on.\n" } else { "- Network: off.\n" };
        text += "- If a call is blocked or keeps failing, do not try variants of it. Change your method, or stop.\n";
        text.extend(brief.side_effects.iter().map(|(step, owner)| match owner {
            Owner::Child => format!("- Yours to do: {step}\n"),
            Owner::Parent => format!("- The parent's to do, not yours: {step}\n"),
        }));
        text
    }

    fn lean_ctx(&self) -> String {
        match self.lean_ctx {
            Some(lean_ctx) if self.brief.shell => lean_ctx.instructions(self.id),
            Some(_) => "Its command line needs a shell, and its ctx_* tools are the parent's. Use your native tools.\n".to_owned(),
            None => String::new(),
        }
    }

    fn gate(&self) -> String {
        let duty = match self.brief.gate_owner {
            Owner::Child => "Run it before you report. The parent will run it again.",
            Owner::Parent => "It runs when you are done; do not claim that it passes.",
        };
        let (gate, owner) = (self.brief.gate_command.trim(), spelled(self.brief.gate_owner));
        format!("`{gate}` proves the task. The {owner} owns it. {duty}\n")
    }

    fn report(&self) -> String {
        let count = self
            .brief
            .metric
            .iter()
            .map(|metric| format!("- Take every count from this evidence: {metric}\n"));
        count.collect::<String>()
            + "- Say what you changed, and what you saw for yourself. Mark a diagnosis that you have not reproduced as unverified.\n\
               - Put findings of lasting value in the report, and in no memory store: the parent files them in its wiki.\n\
               - End with a line that reads DONE. If the task cannot be done within this brief, end with a line that starts with ABORT and gives the reason.\n"
    }
}
