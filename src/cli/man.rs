//! `reconcile man`: manual pages from the definitions behind `--help`.

use std::io::IsTerminal;

use camino::Utf8PathBuf;
use clap::CommandFactory;

use super::arguments::Arguments;
use super::{Context, Status};
use crate::system::finding::{Code, Finding};

/// For a terminal, where the page's source would be of no use.
const HOW_TO_READ: &str = "\
Run `reconcile man ~/.local/share/man/man1` to install the pages, and then `man reconcile`.
Into a file or a pipe, this command prints the main page.
";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Write a page for every command into this folder, which is created
    #[arg(value_name = "DIR")]
    folder: Option<Utf8PathBuf>,
}

pub fn run(context: &Context, options: &Options) -> Result<Status, Finding> {
    let Some(folder) = &options.folder else {
        if std::io::stdout().is_terminal() {
            return Ok(context.console.say(HOW_TO_READ));
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Arguments::command().disable_help_subcommand(true))
            .render(&mut page)
            .map_err(|error| Finding::error(Code::Io, format!("cannot write the page: {error}")))?;
        return Ok(context.console.say(String::from_utf8_lossy(&page)));
    };
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .map_err(|error| {
            Finding::error(Code::Io, format!("cannot write the pages: {error}"))
                .at(folder)
                .help("name a folder that you may write, such as ~/.local/share/man/man1")
        })?;
    Ok(Status::Success)
}
