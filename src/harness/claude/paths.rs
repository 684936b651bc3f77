//! Where Claude Code's files are: those of one scope, and all that a session reads.

use camino::{Utf8Path, Utf8PathBuf};

use crate::engine::Lock;
use crate::system::durable::Access;
use crate::system::environment::Environment;
use crate::system::{disk, git};

pub const VARIABLE: &str = "CLAUDE_CONFIG_DIR";

pub const MANAGED: &str = if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// The files of one scope: the user's or a project's.
pub struct Paths {
    pub folder: Utf8PathBuf,
    pub agents: Utf8PathBuf,
    pub settings: Utf8PathBuf,
    pub skills: Utf8PathBuf,
    /// A new block goes to the first.
    pub instructions: Vec<Utf8PathBuf>,
    pub servers: Utf8PathBuf,
    /// Where `servers` is unless a `.config.json` takes over. It can move while `folder` stays.
    pub servers_place: Utf8PathBuf,
    pub servers_lock: Option<Lock>,
    pub servers_access: Access,
}

impl Paths {
    pub fn user(environment: &Environment) -> Self {
        let usual = environment.home.join(".claude");
        let given = super::NAME.given_folder(environment).cloned();
        let moved = given.clone().or_else(|| environment.folder_from(VARIABLE));
        let folder = moved.clone().unwrap_or_else(|| usual.clone());
        let inside = folder.join(".claude.json");
        // The variable moves the file even when it names the usual folder; the option need not mean that.
        let beside = folder.with_file_name(".claude.json");
        let place = match given.filter(|_| !inside.exists()) {
            // A checkout mirrors a home, and the machine's own folder may be a link into it.
            Some(given) if given.ends_with(".claude") && beside.exists() => beside,
            Some(given) if disk::canonical(&given) == disk::canonical(&usual) => {
                environment.home.join(".claude.json")
            }
            _ if moved.is_none() => environment.home.join(".claude.json"),
            _ => inside,
        };
        let servers = Some(folder.join(".config.json")).filter(|old| old.exists()).unwrap_or(place.clone());
        Self {
            // Claude Code locks beside a link, not beside its target.
            servers_lock: Some(Lock::Directory(format!("{servers}.lock").into())),
            servers_access: Access::Private,
            servers,
            ..Self::below(&folder, vec![folder.join("CLAUDE.md")], place)
        }
    }

    pub fn project(root: &Utf8Path) -> Self {
        let mut instructions = ["CLAUDE.md", ".claude/CLAUDE.md"].map(|name| root.join(name)).to_vec();
        instructions.sort_by_key(|path| !path.exists());
        // AGENTS.md loads only while there is no CLAUDE.md, so creating one would silence it.
        if !instructions[0].exists() && root.join("AGENTS.md").exists() {
            instructions.insert(0, root.join("AGENTS.md"));
        }
        Self::below(&root.join(".claude"), instructions, root.join(".mcp.json"))
    }

    fn below(folder: &Utf8Path, instructions: Vec<Utf8PathBuf>, servers: Utf8PathBuf) -> Self {
        Self {
            folder: folder.to_owned(),
            agents: folder.join("agents"),
            settings: folder.join("settings.json"),
            skills: folder.join("skills"),
            instructions,
            servers_place: servers.clone(),
            servers,
            servers_lock: None,
            servers_access: Access::Plain,
        }
    }
}

/// What decides which files a session reads.
pub struct Surroundings {
    pub user: Paths,
    home: Utf8PathBuf,
    /// Where the session starts.
    pub project: Utf8PathBuf,
    /// The administrator's folder, unless the run is pointed at another home than this machine's.
    pub managed: Option<Utf8PathBuf>,
}

impl Surroundings {
    pub fn new(environment: &Environment) -> Self {
        Self {
            user: Paths::user(environment),
            home: disk::canonical(&environment.home),
            project: environment.project.clone(),
            managed: environment.given.home.is_none().then(|| MANAGED.into()),
        }
    }

    /// The top of the git checkout, else the launch directory.
    pub fn root(&self) -> &Utf8Path {
        git::top(&self.project).unwrap_or(&self.project)
    }

    /// The project's name under `projects` in .claude.json. Worktrees share that of their repository.
    pub fn key(&self) -> String {
        let key = git::main_checkout(self.root()).map_or_else(|| self.root().to_string(), String::from);
        if cfg!(windows) { key.replace('\\', "/") } else { key }
    }

    /// The folders of agents, the one that wins first.
    pub fn agent_folders(&self) -> Vec<Utf8PathBuf> {
        let top = git::top(&self.project);
        let inside =
            |folder: &&Utf8Path| *folder != self.home && top.is_none_or(|top| folder.starts_with(top));
        let folders = self.project.ancestors().take_while(inside).map(|folder| folder.join(".claude/agents"));
        let managed = self.managed.iter().map(|folder| folder.join(".claude/agents"));
        managed.chain(folders).chain([self.user.agents.clone()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_instructions(existing: &[&str]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(folder.path()).unwrap();
        std::fs::create_dir(root.join(".claude")).unwrap();
        existing.iter().for_each(|name| std::fs::write(root.join(name), "").unwrap());
        Paths::project(root).instructions[0].strip_prefix(root).unwrap().to_string()
    }

    #[test]
    fn a_projects_new_block_goes_to_a_file_that_loads_and_silences_no_other() {
        assert_eq!(first_instructions(&[]), "CLAUDE.md");
        assert_eq!(first_instructions(&["AGENTS.md"]), "AGENTS.md");
        assert_eq!(first_instructions(&["AGENTS.md", "CLAUDE.md"]), "CLAUDE.md");
        assert_eq!(first_instructions(&["AGENTS.md", ".claude/CLAUDE.md"]), ".claude/CLAUDE.md");
    }

    #[test]
    fn a_projects_servers_are_in_a_shared_file_that_has_no_lock() {
        let paths = Paths::project("shop".as_ref());
        assert_eq!(paths.servers, Utf8Path::new("shop/.mcp.json"));
        assert_eq!((paths.servers_lock, paths.servers_access), (None, Access::Plain));
    }
}
