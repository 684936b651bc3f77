//! One module for each kind of rule: its keys, their validation, and what it asks of a harness.

mod abilities;
pub mod agents;
pub mod blocks;
mod checks;
pub mod copies;
pub mod files;
pub mod headers;
pub mod hooks;
pub mod index;
pub mod lines;
pub mod markdown;
pub mod mcp;
pub mod names;
pub mod pattern;
pub mod roles;
mod rule;
pub mod servers;
pub mod session;
pub mod settings;
mod shared;
pub mod skills;
pub mod spelling;
pub mod tools;
mod unsupported;
pub mod values;

use crate::system::finding::Finding;
pub use abilities::{Abilities, Ability, Conventions};
pub use checks::Problem;
pub use rule::{Excludes, Kind, Rule, SourceFile};
pub use shared::{Existing, Only, RunnerName, State};

pub type Survey<'a> = crate::engine::Survey<'a, Rules>;

/// The one list of the kinds of rule, in the order in which they act. It is handed to a macro that
/// declares something for each. The comments go into the policy's schema.
macro_rules! with_kinds {
    ($declare:ident) => {
        $declare! {
            named {
                /// Files and folders to copy into a harness's folder, or to remove from it.
                files: FileRule,
                /// Rules for MCP servers. A rule's name is the server's, unless it sets `server`.
                mcp: McpRule,
                /// Rules for any other key of a harness's settings.json.
                settings: SettingRule,
                /// Commands that run at a harness's events. A changed hook replaces the rule's earlier one.
                hooks: HookRule,
                /// Skills to install. A rule's name is that of the skill's folder.
                skills: SkillRule,
                /// Agents to deliver, and rules for the tool lists and headers of agents.
                agents: AgentRule,
                /// Rules for blocks of Markdown between two marker lines.
                blocks: BlockRule,
                /// Rules for single lines of an agent's body.
                lines: LineRule,
                /// Roles of forked subagents, in Pi. A rule's name is that of its slash command.
                roles: RoleRule,
            }
            single {
                /// The upkeep of the project's CodeGraph index. Without this table there is none.
                index: IndexRule,
                /// Hooks that apply the policy whenever a session starts. Without this table there are none.
                session: SessionRule,
            }
        }
    };
}
pub(crate) use with_kinds;

macro_rules! declare_rules {
    (
        named { $($(#[$_named:meta])* $named:ident: $Named:ident,)* }
        single { $($(#[$_single:meta])* $single:ident: $Single:ident,)* }
    ) => {
        /// The sections that hold rules by name.
        pub const NAMED_SECTIONS: &[&str] = &[$(stringify!($named)),*];
        /// The sections that are one rule.
        pub const SINGLE_SECTIONS: &[&str] = &[$(stringify!($single)),*];

        /// The enabled rules for one harness.
        #[derive(Debug)]
        pub struct Rules {
            pub conventions: &'static Conventions,
            $(pub $named: Vec<Rule<$named::$Named>>,)*
            $(pub $single: Option<Rule<$single::$Single>>,)*
        }

        impl Rules {
            pub fn none(conventions: &'static Conventions) -> Self {
                Self { conventions, $($named: Vec::new(),)* $($single: None,)* }
            }

            pub fn all(&self) -> Vec<&Rule<dyn Kind>> {
                let mut all: Vec<&Rule<dyn Kind>> = Vec::new();
                $(self.$named.iter().for_each(|rule| all.push(rule));)*
                $(self.$single.iter().for_each(|rule| all.push(rule));)*
                all
            }

            /// Drops the rules that a project's policy cannot have, with a note for each.
            pub fn keep_to_a_project(&mut self) -> Vec<Finding> {
                let mut notes = Vec::new();
                $(if !fits_a_project(&self.$named, &mut notes) { self.$named.clear(); })*
                $(if !fits_a_project(self.$single.as_slice(), &mut notes) { self.$single = None; })*
                notes
            }
        }

        const WANTS: &[fn(&dyn Abilities, &mut Survey)] = &[$($named::$Named::want,)* $($single::$Single::want,)*];

        pub fn excludes(section: &str) -> Excludes {
            match section {
                $(stringify!($named) => $named::$Named::excludes(),)*
                _ => &[],
            }
        }
    };
}
with_kinds!(declare_rules);

/// Turns all the survey's rules into wants.
pub fn want(harness: &dyn Abilities, survey: &mut Survey) {
    let owner = survey.owner.clone();
    for want in WANTS {
        want(harness, survey);
        survey.owner = owner.clone();
    }
    settings::want_empty_containers(harness, survey);
    files::check_overlaps(harness, survey);
}

fn fits_a_project<T: Kind>(rules: &[Rule<T>], notes: &mut Vec<Finding>) -> bool {
    let Some(help) = T::is_for_the_user() else {
        return true;
    };
    notes.extend(
        rules.iter().find(|rule| !rule.optional).map(|rule| unsupported::in_a_project(&rule.id, help)),
    );
    false
}
