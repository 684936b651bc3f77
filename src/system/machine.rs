//! What a rule's `when` asks of a machine, and the options that stand in for another.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Os {
    Linux,
    Macos,
    Windows,
    Freebsd,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Machine {
    /// With --plan or --check, judge each rule's `when` as on this operating system
    #[arg(long, value_name = "NAME", conflicts_with_all = ["apply", "restore"])]
    os: Option<Os>,
    /// With --plan or --check, judge each rule's `when` as on the machine of this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["apply", "restore"])]
    host: Option<String>,
}

impl Machine {
    pub fn is_another(&self) -> bool {
        self.os.is_some() || self.host.is_some()
    }

    /// None on a system that a policy has no name for.
    pub fn os(&self) -> Option<Os> {
        self.os.or_else(|| Os::from_str(std::env::consts::OS, false).ok())
    }

    pub fn host(&self) -> String {
        self.host
            .clone()
            .unwrap_or_else(|| hostname::get().unwrap_or_default().to_string_lossy().into_owned())
    }
}
