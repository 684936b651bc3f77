//! Where a run takes place: the home folder, the project, the state folder and the harness folders.

use std::collections::BTreeMap;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use super::disk;
use super::finding::{Code, Finding};
use super::machine::Machine;

/// Set to 1 in every Pi that we start. The session hook then leaves repairs and index work to the parent.
pub const CHILD: &str = "RECONCILE_CHILD";
/// Set to 1 in a harness that `doctor --live` starts. Our hooks then do nothing.
pub const LIVE: &str = "RECONCILE_LIVE";

/// The places that can be given on the command line.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Places")]
pub struct Places {
    /// Work on this home folder, ignoring XDG_* and the harnesses' own variables
    #[arg(long, global = true, value_name = "DIR", value_parser = named)]
    pub home: Option<Utf8PathBuf>,
    /// One for each harness. The command line fills these in.
    #[arg(skip)]
    pub harnesses: Vec<HarnessPlace>,
    /// Where the ledger and the backups live [default: ~/.local/state/reconcile]
    #[arg(long, global = true, value_name = "DIR", value_parser = named)]
    pub state_dir: Option<Utf8PathBuf>,
    /// The project that a session starts in [default: the working directory]
    #[arg(long, global = true, value_name = "DIR", value_parser = named)]
    pub project: Option<Utf8PathBuf>,
    #[command(flatten)]
    pub machine: Machine,
}

/// The two ways to move a harness's folder.
#[derive(Clone, Debug)]
pub struct HarnessPlace {
    pub key: &'static str,
    pub variable: &'static str,
    /// As its option names it.
    pub folder: Option<Utf8PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Environment {
    pub home: Utf8PathBuf,
    pub cwd: Utf8PathBuf,
    pub project: Utf8PathBuf,
    pub state: Utf8PathBuf,
    /// Whether the harness that called a hook trusts the project.
    pub project_trusted: Option<bool>,
    /// Whether the network is out of bounds, as it is for a hook.
    pub offline: bool,
    pub in_hook: bool,
    /// Whether that hook is the npm package, which the harness loaded as a plugin.
    pub by_package: bool,
    /// In a hook: the variables that the harness took from the project's files, each with its file.
    pub distrusted: BTreeMap<String, Utf8PathBuf>,
    /// While a project's policy loads: the folder outside which it may read nothing.
    pub fence: Option<Utf8PathBuf>,
    /// The keys of the harnesses whose folder may be created.
    pub creatable: Vec<&'static str>,
    /// The options as given, made absolute.
    pub given: Places,
}

impl Environment {
    pub fn new(places: &Places) -> Result<Self, Finding> {
        let utf8 = |path: std::path::PathBuf| Utf8PathBuf::try_from(path).ok();
        let cwd = std::env::current_dir().ok().and_then(utf8).ok_or_else(|| {
            Finding::error(Code::Environment, "the working directory is gone, or its name is not UTF-8")
                .help("change to another one")
        })?;
        if places.home.is_none() {
            require_utf8(&FOLDER_VARIABLES)?;
            places.harnesses.iter().try_for_each(|place| require_utf8(&[place.variable]))?;
        }
        require_utf8(&["RECONCILE_POLICY"])?;
        let home = places.home.clone().or_else(own_home).ok_or_else(|| {
            Finding::error(Code::Environment, "the home folder is not known").help("set HOME, or pass --home")
        })?;
        let home = absolute(&cwd, &home);
        let mut this = Self {
            project: cwd.clone(),
            state: home.clone(),
            home,
            cwd,
            project_trusted: None,
            offline: false,
            in_hook: false,
            by_package: false,
            distrusted: BTreeMap::new(),
            fence: None,
            creatable: Vec::new(),
            given: Places::default(),
        };
        let expand = |path: &Option<Utf8PathBuf>| path.as_ref().map(|path| this.expand(path.as_str()));
        let folder = |option: &str, path: Option<Utf8PathBuf>| match path {
            Some(path) if !path.is_dir() => {
                Err(Finding::error(Code::Environment, format!("{option} names no folder: {path}"))
                    .help("check the path"))
            }
            path => Ok(path),
        };
        this.given = Places {
            home: folder("--home", places.home.as_ref().map(|_| this.home.clone()))?,
            harnesses: places
                .harnesses
                .iter()
                .map(|place| HarnessPlace { folder: expand(&place.folder), ..*place })
                .collect(),
            state_dir: expand(&places.state_dir),
            project: folder("--project", expand(&places.project))?,
            machine: places.machine.clone(),
        };
        let project = this.given.project.as_ref().unwrap_or(&this.cwd);
        this.project =
            disk::resolve(project).map_err(|error| Finding::io("find the project", project, &error))?;
        this.state =
            this.given.state_dir.clone().unwrap_or_else(|| this.xdg("XDG_STATE_HOME", ".local/state"));
        Ok(this)
    }

    /// A variable that moves a folder. Blank is unset, and `--home` silences them all.
    pub fn variable(&self, name: &str) -> Option<String> {
        if self.given.home.is_some() || self.distrusted.contains_key(name) {
            return None;
        }
        std::env::var(name).ok().filter(|value| !value.trim().is_empty())
    }

    pub fn folder_from(&self, variable: &str) -> Option<Utf8PathBuf> {
        self.variable(variable).map(|value| self.expand(&value))
    }

    /// Where the user's own policy lives. No variable that a hook is handed moves it.
    pub fn user_policy(&self) -> Utf8PathBuf {
        if self.in_hook {
            return self.home.join(".config/reconcile/policy.toml");
        }
        self.xdg("XDG_CONFIG_HOME", ".config").join("policy.toml")
    }

    /// Where fetched policies are kept.
    pub fn cache(&self) -> Utf8PathBuf {
        self.xdg("XDG_CACHE_HOME", ".cache")
    }

    /// An absolute path for one that is relative to the working directory or starts with `~`.
    pub fn expand(&self, path: &str) -> Utf8PathBuf {
        match Utf8Path::new(path).strip_prefix("~") {
            Ok(rest) => absolute(&self.home, rest),
            Err(_) => absolute(&self.cwd, path.as_ref()),
        }
    }

    fn xdg(&self, variable: &str, default: &str) -> Utf8PathBuf {
        let given = self.variable(variable).map(Utf8PathBuf::from).filter(|path| path.is_absolute());
        given.unwrap_or_else(|| self.home.join(default)).join("reconcile")
    }
}

const FOLDER_VARIABLES: [&str; 4] = ["HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"];

/// Taking such a variable for unset would send the run to other files than it names.
fn require_utf8(variables: &[&str]) -> Result<(), Finding> {
    let is_odd = |name: &&&str| std::env::var_os(name).is_some_and(|path| path.to_str().is_none());
    variables.iter().find(is_odd).map_or(Ok(()), |name| {
        Err(Finding::error(Code::Environment, format!("the path in {name} is not UTF-8"))
            .help("rename the folder, or set the variable to another one"))
    })
}

/// An unset shell variable must not stand for the working directory.
pub fn named(path: &str) -> Result<Utf8PathBuf, &'static str> {
    if path.is_empty() { Err("the path is empty") } else { Ok(path.into()) }
}

/// Drops `.` and trailing separators. `..` is left to the system, which knows about links.
fn absolute(base: &Utf8Path, path: &Utf8Path) -> Utf8PathBuf {
    let joined: Utf8PathBuf = base.join(path).components().collect();
    match joined.components().any(|part| part == Utf8Component::ParentDir) {
        true => disk::canonical(&joined),
        false => joined,
    }
}

impl Places {
    /// Whether the run is pointed away from the harnesses that this machine starts.
    pub fn moves_a_harness(&self) -> bool {
        self.home.is_some() || self.harnesses.iter().any(|place| place.folder.is_some())
    }
}

/// Whether a variable that is a switch is on.
pub fn is_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

/// A variable that is set and not empty.
pub fn value_of(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|value| !value.is_empty())
}

/// The home of the user who runs us, whatever `--home` says.
pub fn own_home() -> Option<Utf8PathBuf> {
    Utf8PathBuf::try_from(std::env::home_dir()?).ok()
}
