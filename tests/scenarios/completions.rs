//! The completion scripts.

use crate::support::Home;

#[test]
fn each_shell_gets_a_script_that_registers_the_commands_and_options() {
    for (shell, registration) in [
        ("bash", "complete -F _reconcile"),
        ("elvish", "edit:completion:arg-completer[reconcile]"),
        ("fish", "complete -c reconcile"),
        ("powershell", "Register-ArgumentCompleter -Native -CommandName 'reconcile'"),
        ("zsh", "#compdef reconcile"),
    ] {
        let run = Home::new().run(&["completions", shell]).exits(0).says(registration);
        assert_eq!(run.says("doctor").says("adopt").says("from-live").stderr, "");
    }
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_options_and_values() {
    const PRESS_TAB: &str = r#"source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _reconcile "$1" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[*]}""#;
    let home = Home::new();
    home.write("script", home.run(&["completions", "bash"]).exits(0).stdout);
    for (typed, offered) in [
        ("doc", "doctor"),
        ("--res", "--restore"),
        ("index a", "ask adopt"),
        ("index w", ""),
        ("--vers", "--version"),
        ("--harness c", "claude codex"),
        ("brief verify --rec", "--record"),
        ("doctor --format j", "json"),
    ] {
        let mut bash = home.program(which::which("bash").unwrap().to_str().unwrap());
        bash.args(["-c", PRESS_TAB, "bash", "reconcile"]).args(typed.split(' '));
        assert_eq!(home.finish(&mut bash).exits(0).stdout.trim_end(), offered, "{typed}");
    }
}
