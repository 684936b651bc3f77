//! The examples that end each command's help.

macro_rules! examples {
    ($($arguments:literal),+ $(,)?) => {
        concat!("Examples:", $("\n  reconcile ", $arguments),+)
    };
}

#[cfg(test)]
mod tests {
    use clap::{Command, CommandFactory, Parser};

    use crate::cli::arguments::Arguments;

    /// The words that a shell would pass on.
    fn words(line: &str) -> Vec<&str> {
        let parts = line.split(['<', '>']).next().unwrap().split('"').enumerate();
        parts
            .flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
            .collect()
    }

    fn check(command: &Command, path: &[&str]) {
        for command in command.get_subcommands().filter(|command| !command.is_hide_set()) {
            let path = [path, &[command.get_name()]].concat();
            let help = command.get_after_help().unwrap_or_else(|| panic!("{path:?} has no examples"));
            for line in help.to_string().lines().skip(1) {
                assert!(words(line).starts_with(&path), "{line} is no example of {path:?}");
                Arguments::try_parse_from(words(line)).unwrap_or_else(|error| panic!("{line}: {error}"));
            }
            check(command, &path);
        }
    }

    #[test]
    fn every_command_has_examples_that_parse() {
        check(&Arguments::command(), &["reconcile"]);
    }
}
