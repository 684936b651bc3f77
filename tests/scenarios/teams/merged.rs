//! `reconcile policy`.

use serde_json::{Value, json};

use super::*;

#[track_caller]
fn parsed(run: &Run) -> Value {
    toml::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}\n{run}"))
}

#[test]
fn each_rule_names_every_layer_that_touched_it() {
    let home = member();
    let commit = publish(&home, "team", THEME);
    update(home.policy("extends = [{ git = '~/team' }]\nsettings.theme.value = 'light'"));
    let team = format!("policy.toml (~/team at {})", &commit[..12]);
    let rule = "[settings.theme]\nkey = [\"theme\"]\nvalue = \"light\"\n";
    home.run(&["policy"]).exits(0).says(&format!("# from {team}\n# then ~/{POLICY}\n{rule}"));
    let report = home.run(&["policy", "--format", "json"]).exits(0).json();
    assert_eq!(report["policy"]["origins"], json!({"settings.theme": [team, format!("$HOME/{POLICY}")]}));
    assert_eq!(report["policy"]["layers"][0]["pin"]["commit"], commit);
}

#[test]
fn the_output_is_a_policy_with_the_same_content() {
    let home = Home::pi();
    home.policy(
        r#"extends = ['builtin:codegraph']
        [settings."odd name"]
        key = ['a.b', '']
        value = { "" = [1.0, -2, { x = {} }, []], text = "\n \"\"\" \\\n\u007f\u009b\r\n\té\"", none = {} }"#,
    );
    let merged = home.run(&["policy", "--format", "json"]).exits(0).json()["policy"]["merged"].clone();
    let printed = home.run(&["policy"]).exits(0);
    assert_eq!(parsed(&printed), merged);
    assert_eq!(parsed(&home.run(&["policy", "--show-secrets"])), merged, "nothing here is a secret");
    assert_eq!(merged["mcp"]["codegraph"]["command"], "codegraph");
}

#[test]
fn secrets_are_masked_and_the_output_still_parses() {
    let home = Home::pi();
    home.policy(
        r#"mcp.a = { command = 'a', args = ['--token', 'hunter2', 'serve'], env = { A = 'hunter2"x', PIN = 7654321, B = '${B}' } }
        mcp.b = { url = 'https://me:hunter2@git.invalid/?key=hunter2', pi.headers.X = 'hunter2' }
        settings.c = { value = 'hunter2', key = ['env', 'C'] }
        settings.d = { key = ['apiKey'], pi.value = 'hunter2' }
        settings.e = { key = ['e'], add = [{ password = 'hunter2' }] }
        blocks.f = { in = ['agents'], start = '<f>', end = '</f>', content = "Use\ntoken=hunter2\n" }"#,
    );
    home.run(&["policy", "--format", "json"]).exits(0).never_says("hunter2").never_says("7654321");
    let policy = parsed(&home.run(&["policy"]).exits(0).never_says("hunter2").never_says("7654321"));
    assert_eq!(policy["mcp"]["a"]["args"], json!(["--token", "***", "serve"]));
    assert_eq!(policy["mcp"]["a"]["env"]["B"], "${B}");
    home.run(&["policy", "--show-secrets"]).exits(0).says("hunter2");
}

#[test]
fn a_project_is_printed_once_it_is_trusted() {
    let home = Home::pi();
    home.policy(THEME)
        .write("shop/reconcile.toml", format!("version = 1\n{}", THEME.replace("dark", "light")));
    let show = || home.run(&["policy", "--project", "shop"]).exits(0);
    assert_eq!(parsed(&show().says("not trusted yet"))["project"], Value::Null);
    home.run(&["trust", "--project", "shop"]).exits(0);
    let both = parsed(&show());
    assert_eq!(both["settings"]["theme"]["value"], "dark");
    assert_eq!(both["project"]["settings"]["theme"]["value"], "light");
    assert_eq!(parsed(&home.run(&["policy", "--policy", "shop/reconcile.toml"])), both["project"]);
}
