//! Every command and option, from the definitions behind `--help`.

use clap::{Arg, Command, CommandFactory};

use super::escaped;
use crate::cli::arguments::Arguments;

pub fn page() -> String {
    let root = Arguments::command();
    let mut page = section(&root, "reconcile");
    page += "\n## Options of every command\n";
    page += &table(root.get_arguments().filter(|argument| argument.is_global_set()));
    page + &subcommands(&root, "reconcile")
}

fn subcommands(parent: &Command, parent_name: &str) -> String {
    let mut text = String::new();
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = format!("{parent_name} {}", command.get_name());
        text += &section(command, &name);
        text += &subcommands(command, &name);
    }
    text
}

fn section(command: &Command, name: &str) -> String {
    let mut text = format!("\n## `{name}`\n\n{}.\n", escaped(&command.get_about().unwrap().to_string()));
    text += &table(command.get_arguments().filter(|argument| !argument.is_global_set()));
    let help = command.get_after_help().unwrap().to_string();
    let examples: Vec<_> = help.lines().skip(1).map_while(|line| line.strip_prefix("  ")).collect();
    text + &format!("\n```text\n{}\n```\n", examples.join("\n"))
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = arguments.filter(|argument| !argument.is_hide_set()).map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
}

fn row(argument: &Arg) -> String {
    let help = argument.get_help().unwrap_or_else(|| panic!("{} has no help", spelling(argument)));
    let mut meaning =
        format!("{}.", help.to_string().replace(" [default: ", ". Default: ").trim_end_matches(']'));
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let values: Vec<_> = values.iter().map(|value| format!("`{}`", value.get_name())).collect();
        if !values.is_empty() {
            meaning += &format!(" One of {}.", values.join(", "));
        }
        if let [default] = argument.get_default_values() {
            meaning += &format!(" Default: `{}`.", default.display());
        }
    }
    format!("| {} | {} |\n", escaped(&spelling(argument)), escaped(&meaning))
}

fn spelling(argument: &Arg) -> String {
    let value = match argument.get_value_names() {
        Some(names) => names.join(" "),
        None => argument.get_id().as_str().to_uppercase(),
    };
    let Some(long) = argument.get_long() else { return format!("`{value}`") };
    let value = if argument.get_action().takes_values() { format!(" {value}") } else { String::new() };
    let mut names = vec![format!("`--{long}{value}`")];
    names.extend(argument.get_short().map(|short| format!("`-{short}`")));
    names.extend(argument.get_visible_aliases().into_iter().flatten().map(|alias| format!("`--{alias}`")));
    names.join(", ")
}
