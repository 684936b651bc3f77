//! Roles in a policy, the extension that they install, and what `reconcile subagent` refuses.

use serde_json::json;

use crate::support::{Home, STATE};

const GLUE: &str = ".pi/agent/extensions/reconcile-subagents.js";
const BUILT_IN: &str = "extends = ['builtin:subagents']\n";
const TOOL: &str = "export default (pi) => pi.registerTool({\n  name: \"subagent\",\n  execute() {},\n});\n";
const ID: &str = "0b9f6c1e-7a52-4d0c-9d43-5f2a8e61c7b3";

fn with_roles() -> Home {
    let home = Home::pi();
    home.policy(BUILT_IN);
    home
}

#[test]
fn roles_install_an_extension_that_is_repaired_pruned_and_restored() {
    let home = with_roles();
    let before = home.tree();
    home.apply().says("tmux is not on PATH");
    let glue = home.read(GLUE);
    assert!(["\"review\":", "\"find\":", "\"plan\":"].iter().all(|role| glue.contains(role)), "{glue}");
    assert!(!glue.contains("./forward.js") && !home.exists(".pi/agent/extensions/reconcile.js"));
    let stamps = home.stamps();
    home.apply();
    assert_eq!(home.stamps(), stamps);

    std::fs::remove_file(home.path(GLUE)).unwrap();
    home.run(&["--check"]).exits(1);
    home.apply();
    assert_eq!(home.read(GLUE), glue);
    home.policy("").apply();
    assert_eq!(home.tree(), before);
    home.policy(BUILT_IN).apply();
    home.restore();
    assert_eq!(home.tree(), before);
}

#[test]
fn a_later_layer_adds_changes_and_drops_roles_and_names_the_program() {
    let home = Home::pi();
    home.policy(&format!(
        "{BUILT_IN}[roles.plan]\nenabled = false\n[roles.find]\ndescription = 'Seek \"it\"'\n\
         [roles.audit]\nprompt = 'Audit.'\n[session]\ncommand = '~/tools/reconcile'"
    ));
    home.apply();
    let glue = home.read(GLUE);
    assert!(
        glue.contains(r#""find":"Seek \"it\"""#)
            && glue.contains("\"audit\":")
            && !glue.contains("\"plan\":")
    );
    assert!(glue.contains(r#"const COMMAND = "~/tools/reconcile";"#));
}

#[test]
fn a_role_that_cannot_work_is_an_error_in_the_policy() {
    let cases = [
        ("[roles.audit]\nmodel = 'a/b'", "has no `prompt`"),
        ("[roles.'two words']\nprompt = 'x'", "cannot be a command's"),
        ("[roles.chain]\nprompt = 'x'", "a command that Pi has already"),
        ("[roles.a]\nprompt = 'x'\nmodel = 'a/'", "has a `model` that is not one"),
        ("[roles.a]\nprompt = 'x'\ntools = ['+grep']", "starts with + or -"),
        ("[roles.a]\npromt = 'x'", "did you mean `prompt`"),
    ];
    for (rules, problem) in cases {
        Home::pi().policy(rules).run(&[]).exits(2).says(problem).says("policy.toml");
    }
}

#[test]
fn other_harnesses_say_that_they_have_no_roles() {
    for (folder, harness) in [(".claude", "claude"), (".dsh", "dsh")] {
        let home = with_roles();
        home.folder(folder).apply().never_says("cannot express");
        home.policy("[roles.a]\nprompt = 'x'").apply().says("cannot express the role of roles.a");
        home.policy(&format!("[roles.a]\nprompt = 'x'\nharness = ['{harness}']"));
        assert!(home.run(&["--apply", "--format", "json"]).exits(1).codes().contains(&"unsupported".into()));
    }
}

#[test]
fn a_projects_policy_installs_no_extension() {
    let home = Home::pi();
    home.folder("project/.git").write("project/reconcile.toml", "version = 1\n[roles.a]\nprompt = 'x'\n");
    let run = home.run(&["--apply", "--project", "project", "--policy", "project/reconcile.toml"]);
    run.exits(0).says("roles.a is not applied");
    assert!(!home.exists(GLUE) && !home.exists("project/.pi"));
}

#[test]
fn another_subagent_tool_or_flag_is_unmet_and_takes_our_extension_out() {
    let constant = "const NAME = 'subagent';\nexport const tool = { name: NAME, execute() {} };";
    let importer = "import { tool } from './tool.js';\nexport default (pi) => pi.registerTool(tool);";
    let flag = "export default (pi) => pi.registerFlag('attach-subagent', {});";
    let manifest = r#"{"pi": {"extensions": ["./src/*.ts"]}}"#;
    let cases: [(_, &[(&str, &str)]); 7] = [
        (json!({}), &[("extensions/theirs.ts", TOOL)]),
        (json!({}), &[("extensions/theirs.js", flag)]),
        (json!({}), &[("extensions/theirs/index.ts", importer), ("extensions/theirs/tool.ts", constant)]),
        (json!({"extensions": ["~/.pi/agent/theirs.ts"]}), &[("theirs.ts", TOOL)]),
        (
            json!({"packages": ["npm:@team/theirs@1.2.0"]}),
            &[
                ("npm/node_modules/@team/theirs/package.json", manifest),
                ("npm/node_modules/@team/theirs/src/a.ts", TOOL),
            ],
        ),
        (
            json!({"packages": [{"source": "git:git@example.invalid:team/theirs.git@v1"}]}),
            &[("git/example.invalid/team/theirs/extensions/a.js", TOOL)],
        ),
        (json!({"packages": ["./theirs"]}), &[("theirs/index.ts", TOOL)]),
    ];
    for (settings, files) in cases {
        let home = with_roles();
        home.apply();
        home.write(".pi/agent/settings.json", settings.to_string());
        for (path, text) in files {
            home.write(&format!(".pi/agent/{path}"), text);
        }
        let run = home.run(&["--apply", "--format", "json"]).exits(1).says("theirs");
        assert!(run.codes().contains(&"subagent-conflict".into()) && !home.exists(GLUE), "{run}");
    }
}

#[test]
fn a_tool_that_pi_does_not_load_or_that_has_another_name_is_no_conflict() {
    let filtered = |filter| json!({"packages": [{"source": "./theirs", "extensions": filter}]});
    let cases = [
        (json!({}), "extensions/theirs.ts", TOOL.replace("subagent", "subagent_run")),
        (json!({}), "extensions/theirs.ts", TOOL.replace("  name", "  // name")),
        (json!({}), "extensions/theirs.ts", TOOL.replace("name", "label")),
        (json!({}), "npm/node_modules/unlisted/index.ts", TOOL.to_owned()),
        (json!({"extensions": ["-extensions/theirs.ts"]}), "extensions/theirs.ts", TOOL.to_owned()),
        (filtered(json!([])), "theirs/extensions/a.ts", TOOL.to_owned()),
        (filtered(json!(["!extensions/a.*"])), "theirs/extensions/a.ts", TOOL.to_owned()),
    ];
    for (settings, path, text) in cases {
        let home = with_roles();
        home.write(".pi/agent/settings.json", settings.to_string()).write(&format!(".pi/agent/{path}"), text);
        home.apply();
        assert!(home.exists(GLUE), "{settings} {path}");
    }
}

#[test]
fn work_that_cannot_start_is_refused_and_leaves_nothing() {
    let cases: [(&[&str], &str); 10] = [
        (&["run", " \n"], "the task is empty"),
        (&["run", "-"], "the task is empty"),
        (&["chain", "a", "/find"], "step 2 of 2: the task is empty"),
        (&["run", "--role", "reveiw", "a"], "did you mean `review`"),
        (&["chain", "/fnd a"], "has no role fnd"),
        (&["run", "--model", "a/", "a"], "is not a model"),
        (&["run", "--fork", "gone.jsonl", "a"], "cannot fork the session"),
        (&["run", "a"], "subagents need tmux"),
        (&["attach", "../x"], "is not the id of a subagent"),
        (&["stop", ID], "is running"),
    ];
    let home = with_roles();
    let stamps = home.stamps();
    for (arguments, cause) in cases {
        home.run(&[&["subagent"], arguments].concat()).exits(2).says(cause).says("help:");
    }
    let nested =
        home.finish(home.command(&["subagent", "run", "a", "--format=json"]).env("RECONCILE_CHILD", "1"));
    assert_eq!(nested.exits(2).codes(), ["nested-subagent"]);
    assert_eq!(home.stamps(), stamps);
}

#[test]
fn a_run_that_nobody_waits_for_is_cleared_unless_a_later_release_wrote_it() {
    let home = with_roles();
    let folder = format!("{STATE}/subagents/{ID}");
    home.write("mine/socket", "").write(&format!("{folder}/lock"), "");
    let record = |version: u32| {
        let socket = home.path("mine/socket");
        json!({"version": version, "id": ID, "task": "a", "cwd": "/", "started": "then", "socket": socket})
    };
    home.write(&format!("{folder}/run.json"), record(2).to_string());
    home.run(&["subagent", "list"]).exits(0).says("No subagent is running");
    assert!(home.exists(&folder));

    home.write(&format!("{folder}/run.json"), record(1).to_string());
    let lock = std::fs::File::open(home.path(&format!("{folder}/lock"))).unwrap();
    lock.lock().unwrap();
    assert_eq!(home.run(&["subagent", "list", "--format=json"]).json()["subagents"][0]["id"], ID);
    lock.unlock().unwrap();
    home.run(&["subagent", "list"]).exits(0).says("No subagent is running");
    assert!(!home.exists(&folder) && home.exists("mine/socket"));
}
