//! An option for each harness's folder, such as `--pi-dir`.

use camino::Utf8PathBuf;
use clap::{Arg, ArgMatches, Command, Error};

use crate::harness::{HarnessName, Spec};
use crate::system::environment::{self, HarnessPlace};

#[derive(Debug)]
pub struct HarnessOptions(pub Vec<HarnessPlace>);

fn option(harness: HarnessName) -> Arg {
    let Spec { folder_title, folder_variable, default_folder, .. } = harness.spec();
    let help = format!(
        "{}'s {folder_title} [default: ${folder_variable}, else ~/{default_folder}]",
        harness.title()
    );
    Arg::new(harness.option())
        .long(harness.option())
        .global(true)
        .value_name("DIR")
        .value_parser(environment::named)
        .help_heading("Places")
        .help(help)
}

impl clap::Args for HarnessOptions {
    fn augment_args(command: Command) -> Command {
        command.args(HarnessName::ALL.map(option))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for HarnessOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let place = |harness: HarnessName| HarnessPlace {
            key: harness.key(),
            variable: harness.variable().0,
            folder: matches.get_one::<Utf8PathBuf>(&harness.option()).cloned(),
        };
        Ok(Self(HarnessName::ALL.map(place).into()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
