//! DSH: servers as rows of a profile's patch, whatever the other layers supply.

use crate::support::Home;

pub const PATCH: &str = ".dsh/profiles/main/cordis.patch.yml";
pub const HOME_PATCH: &str = ".dsh/cordis.patch.yml";
const STARTER: &str = "# Yours to edit.\n# A list of entries.\n[]\n";
const SERVER: &str = "[mcp.codegraph]\ncommand = 'codegraph'\nargs = ['serve', '--mcp']\n";
const ROW: &str = "\
- insert:
    - id: mcp-codegraph
      name: '@deepseek-ai/dsh-mcp-client'
      config:
        serverName: codegraph
        transport: stdio
        command: codegraph
        args: [serve, --mcp]
";

/// A home with the profile `main`.
pub fn home(patch: &str) -> Home {
    let home = Home::new();
    home.write(".dsh/profiles/main/package.json", "{}").write(PATCH, patch);
    home
}

pub fn add_bundle(home: &Home, patch: &str) {
    home.write(".dsh/profiles/main/package.json", r#"{"dsh": {"profile": {"bundles": ["@team/bundle"]}}}"#);
    let package = ".dsh/profiles/main/node_modules/@team/bundle";
    home.write(&format!("{package}/package.json"), r#"{"dsh": {"bundle": {"patch": "./rows.yml"}}}"#);
    home.write(&format!("{package}/rows.yml"), patch);
}

/// Applies, and requires the result, a second run that writes nothing, and an exact way back,
/// both at once and slot by slot after someone else has written the file.
#[track_caller]
pub fn converges(home: &Home, file: &str, expected: &str) {
    let (original, before) = (home.tree(), home.read(file));
    home.apply();
    assert_eq!(home.read(file), expected);
    let stamps = home.stamps();
    home.apply();
    assert_eq!(home.stamps(), stamps);
    home.restore();
    assert_eq!(home.tree(), original);
    if before.ends_with('\n') && !before.starts_with('\u{feff}') {
        home.apply();
        home.write(file, format!("# mine\n{expected}")).restore();
        assert_eq!(home.read(file), format!("# mine\n{before}"));
        home.write(file, before);
    }
}

#[test]
fn the_built_in_policy_puts_its_row_in_place_of_the_starter_list() {
    let home = home(STARTER);
    home.policy("extends = ['builtin:dsh-codegraph']\nsession.enabled = false");
    let row = format!("{ROW}        env:\n          CODEGRAPH_NO_DAEMON: '1'\n");
    converges(&home, PATCH, &STARTER.replace("[]\n", &row));
    home.apply();
    assert!(!home.exists(".dsh/AGENTS.md"));
}

#[test]
fn the_built_in_policy_removes_a_leftover_block() {
    let home = home(STARTER);
    home.write(".dsh/AGENTS.md", "Be brief.\n\n<!-- CODEGRAPH_START -->\nold\n<!-- CODEGRAPH_END -->\n");
    home.run(&["--apply", "--policy", "builtin:dsh-codegraph"]).exits(0);
    assert_eq!(home.read(".dsh/AGENTS.md"), "Be brief.\n");
}

#[test]
fn a_row_follows_the_layout_of_the_file() {
    let other =
        "- id: tools # keep\n  config:\n    mode: !!js process.env.MODE\n    text: |\n      a\n\n      b\n";
    let indent = |text: &str| text.lines().map(|line| format!("  {line}\n")).collect::<String>();
    for (before, after) in [
        (other.to_owned(), format!("{other}{ROW}")),
        (other.replace('\n', "\r\n"), format!("{other}{ROW}").replace('\n', "\r\n")),
        (format!("\u{feff}---\n{other}"), format!("\u{feff}---\n{other}{ROW}")),
        (format!("{other}...\n"), format!("{other}{ROW}...\n")),
        ("- id: größe\n  disabled: true".to_owned(), format!("- id: größe\n  disabled: true\n{ROW}")),
        (indent("- id: a\n  disabled: true\n"), indent(&format!("- id: a\n  disabled: true\n{ROW}"))),
        ("- insert: []\n".to_owned(), format!("- insert: []\n{ROW}")),
        (
            "[{id: a, disabled: true}]\n".to_owned(),
            "[{id: a, disabled: true}, {insert: [{id: mcp-codegraph, name: '@deepseek-ai/dsh-mcp-client', config: \
             {serverName: codegraph, transport: stdio, command: codegraph, args: [serve, --mcp]}}]}]\n"
                .to_owned(),
        ),
    ] {
        converges(home(&before).policy(SERVER), PATCH, &after);
    }
}

#[test]
fn the_last_row_leaves_an_empty_list_even_in_a_file_that_had_none() {
    for (before, after) in [(STARTER, STARTER), ("", "[]\n"), ("# nothing\n", "# nothing\n[]\n")] {
        let home = home(before);
        home.policy(SERVER).apply();
        home.policy("").apply();
        assert_eq!(home.read(PATCH), after);
    }
}

#[test]
fn a_patch_that_we_created_goes_again() {
    let home = home("");
    std::fs::remove_file(home.path(PATCH)).unwrap();
    home.policy(SERVER).apply();
    assert_eq!(home.read(PATCH), ROW);
    home.restore();
    assert!(!home.exists(PATCH));
}

#[test]
fn values_stay_text_and_references_become_code() {
    let home = home("[]\n");
    home.policy(&format!(
        "{SERVER}env = {{ N = 1, NO = 'no', ODD = \"a: 'b' #c\\n\", T = '${{TOKEN}}', B = 'x${{TOKEN}}' }}"
    ));
    let env = "        env:\n          'N': '1'\n          'NO': 'no'\n          ODD: \"a: 'b' #c\\n\"\n          \
               T: !!js process.env.TOKEN ?? ''\n          B: !!js '\"x\" + (process.env.TOKEN ?? '''')'\n";
    converges(&home, PATCH, &format!("{ROW}{env}"));
}

#[test]
fn an_http_server_gets_its_transport() {
    let home = home("[]\n");
    home.policy("[mcp.docs]\nurl = 'http://127.0.0.1:9/mcp'\nheaders.X-Team = 'core'").apply();
    assert!(home.read(PATCH).ends_with("transport: streamable-http\n        url: 'http://127.0.0.1:9/mcp'\n        headers:\n          X-Team: core\n"));
}

#[test]
fn a_row_of_the_users_is_edited_in_place() {
    let block = ROW
        .replace("[serve, --mcp]", "\n          - serve # first\n          - --mcp")
        .replace("args: \n", "args:\n");
    let pinned = "[mcp.codegraph]\nargs = ['serve', '--mcp', '--path', '/my project']";
    converges(
        home(&block).policy(pinned),
        PATCH,
        &format!("{block}          - --path\n          - '/my project'\n"),
    );
    converges(home(ROW).policy(pinned), PATCH, &ROW.replace("--mcp]", "--mcp, --path, '/my project']"));
    let renamed =
        ROW.replace("id: mcp-codegraph", "id: graph").replace("command: codegraph", "command: \"old\" # why");
    converges(home(&renamed).policy(SERVER), PATCH, &renamed.replace("\"old\"", "codegraph"));
    let nameless = ROW.replace("id: mcp-codegraph\n      ", "");
    converges(home(&nameless).policy(SERVER), PATCH, &nameless);
}

#[test]
fn a_supplied_row_is_not_inserted_again() {
    for row in [ROW.to_owned(), ROW.replace("id: mcp-codegraph", "id: mcp-codegraph-managed")] {
        let home = home(STARTER);
        home.write(HOME_PATCH, &row).policy(SERVER);
        converges(&home, PATCH, STARTER);
        home.write(HOME_PATCH, "[]");
        add_bundle(&home, &row);
        converges(&home, PATCH, STARTER);
    }
}

#[test]
fn an_override_restates_the_whole_config_and_goes_when_the_bundle_will_do() {
    let home = home("[]\n");
    let extra = "        cwd: !!js process.env.ROOT ?? process.cwd()\n        toolCallTimeoutMs: 5000\n";
    add_bundle(&home, &format!("{ROW}{extra}"));
    home.policy(&format!("{SERVER}env.DO_NOT_TRACK = 1"));
    let expected = "- id: mcp-codegraph\n  config:\n    serverName: codegraph\n    transport: stdio\n    command: codegraph\n    \
                    args: [serve, --mcp]\n    cwd: !!js process.env.ROOT ?? process.cwd()\n    toolCallTimeoutMs: 5000\n    env:\n      DO_NOT_TRACK: '1'\n";
    converges(&home, PATCH, expected);
    home.apply();
    add_bundle(&home, &format!("{ROW}{}", extra.replace("5000", "9000")));
    home.apply();
    assert_eq!(home.read(PATCH), expected.replace("5000", "9000"));
    home.policy(SERVER).apply();
    assert_eq!(home.read(PATCH), "[]\n");
}

#[test]
fn our_row_makes_way_for_one_that_arrives_later() {
    for row in [ROW.to_owned(), ROW.replace("id: mcp-codegraph", "id: other")] {
        let home = home(STARTER);
        home.policy(SERVER).apply();
        add_bundle(&home, &row);
        home.apply();
        assert_eq!(home.read(PATCH), STARTER);
    }
}

#[test]
fn the_homes_row_is_changed_where_it_stands_but_never_for_some_profiles_only() {
    let home = home("[]\n");
    home.write(".dsh/profiles/second/package.json", "{}").write(HOME_PATCH, ROW.replace("serve, ", ""));
    converges(home.policy(SERVER), HOME_PATCH, ROW);
    let before = home.tree();
    home.policy(&format!("{SERVER}dsh.profiles = ['main']"))
        .run(&["--apply"])
        .exits(1)
        .says("sets it for every profile");
    assert_eq!(home.tree(), before);
}

#[test]
fn a_users_override_of_our_row_is_what_gets_edited_or_kept() {
    let home = home("[]\n");
    home.policy(&format!("{SERVER}existing = 'keep'")).apply();
    let own = "- id: mcp-codegraph\n  config: {serverName: codegraph, transport: stdio, command: codegraph, args: [serve]}\n";
    home.write(PATCH, format!("{ROW}{own}")).apply().says("is kept");
    assert_eq!(home.read(PATCH), format!("{ROW}{own}"));
    home.policy(SERVER).apply();
    assert_eq!(home.read(PATCH), format!("{ROW}{}", own.replace("[serve]", "[serve, --mcp]")));
    home.restore();
    assert_eq!(home.read(PATCH), own);
}

#[test]
fn a_disabled_row_is_enabled_unless_existing_values_are_kept() {
    let disabled = format!("{ROW}      disabled: no\n");
    converges(home(&disabled).policy(SERVER), PATCH, &disabled.replace("no\n", "false\n"));
    let home = home("[]\n");
    add_bundle(&home, &disabled);
    converges(home.policy(SERVER), PATCH, "- id: mcp-codegraph\n  disabled: false\n");
    home.policy(&format!("{SERVER}existing = 'keep'")).apply().says("is disabled (any text counts as true");
    assert_eq!(home.read(PATCH), "[]\n");
}

#[test]
fn only_matching_profiles_get_the_row_and_node_modules_is_none() {
    let home = home("[]\n");
    for name in ["web", "node_modules"] {
        home.write(&format!(".dsh/profiles/{name}/package.json"), "{}");
    }
    home.folder(".dsh/profiles/empty").policy(SERVER).apply().says("2 files changed");
    home.policy(&format!("{SERVER}dsh.profiles = ['w*']")).apply();
    assert_eq!(
        (home.read(PATCH), home.read(".dsh/profiles/web/cordis.patch.yml")),
        ("[]\n".into(), ROW.into())
    );
    home.policy(&format!("{SERVER}dsh.profiles = ['typo']")).apply().says("matches no DSH profile");
}

#[test]
fn a_patch_that_dsh_cannot_read_is_an_error_and_stays() {
    let twice = format!("{ROW}{ROW}");
    for (patch, cause) in [
        ("[]\n- id: a\n", "not valid YAML"),
        ("- id: a\n  id: b\n", "the key `id` is repeated"),
        ("id: a\n", "not a YAML list"),
        ("# a\n# b\r- id: a\n", "carriage return alone"),
        ("[]\n---\n[]\n", "second document"),
    ] {
        let home = home(patch);
        home.policy(SERVER).run(&["--apply"]).exits(2).says("cordis.patch.yml:").says(cause);
        assert_eq!(home.read(PATCH), patch);
    }
    let home = home(&twice);
    home.policy(SERVER).run(&["--apply"]).exits(1).says("inserted twice");
    assert_eq!(home.read(PATCH), twice);
}

#[test]
fn what_cannot_be_done_safely_is_unmet_and_changes_nothing() {
    let shared = format!(
        "{}- id: other\n  config: *shared\n",
        ROW.replace("config:", "config: &shared").replace("serve, ", "")
    );
    for (patch, cause) in [
        (shared, "shared through a YAML anchor"),
        (
            ROW.replace("@deepseek-ai/dsh-mcp-client", "other").replace("serverName", "title"),
            "another kind of row",
        ),
    ] {
        let home = home(&patch);
        home.policy(SERVER).run(&["--apply"]).exits(1).says(cause);
        assert_eq!(home.read(PATCH), patch);
    }
}

#[test]
fn a_bundle_that_is_not_installed_is_one_finding() {
    let home = home("[]\n");
    home.write(".dsh/profiles/main/package.json", r#"{"dsh": {"profile": {"bundles": ["@team/absent"]}}}"#);
    for (rules, status) in [(SERVER, 1), ("mcp.codegraph.env.LEVEL = '3'", 0)] {
        let run = home.policy(rules).run(&["--apply", "--format=json"]).exits(status);
        assert_eq!(run.codes().len(), 1, "{}", run.stdout);
        run.says("dsh plugin --profile main install").never_says("`command`");
    }
    assert_eq!(home.read(PATCH), "[]\n");
}

#[test]
fn a_restore_that_would_stop_the_boot_is_refused() {
    let home = home(&format!("{ROW}        env:\n          LEVEL: 3\n"));
    home.policy("[mcp.codegraph]\nenv.LEVEL = 3").apply();
    home.restore().says("put numbers in quotes");
    assert!(home.read(PATCH).ends_with("LEVEL: '3'\n"));
}

#[test]
fn the_profiles_lock_is_waited_for_unless_its_holder_is_dead() {
    let home = home("[]\n");
    let lock = ".dsh/profiles/main/package.json.lock";
    home.policy(SERVER).write(lock, format!("{}\n", std::process::id()));
    let mut waiting = home.command(&["--apply", "--quiet"]).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(home.read(PATCH), "[]\n");
    home.write(lock, "2147483646\n");
    assert!(waiting.wait().unwrap().success());
    assert_eq!((home.read(PATCH), home.exists(lock)), (ROW.into(), false));
}

#[test]
fn what_dsh_cannot_express_is_a_finding() {
    let home = home("[]\n");
    home.policy("[settings.a]\nkey = ['a']\nvalue = 1").apply().says("note: DSH cannot express");
    home.policy("[settings.a]\nharness = ['dsh']\nkey = ['a']\nvalue = 1")
        .run(&["--apply"])
        .exits(1)
        .says("no settings.json");
    home.policy(&format!("{SERVER}expose.x = 'hidden'")).run(&["--apply"]).exits(1).says("\"hidden\"");
}

#[test]
fn blocks_and_skills_go_into_dshs_own_folder() {
    let home = home("[]\n");
    home.write(".config/reconcile/tips/SKILL.md", "tips\n");
    home.policy("[skills.tips]\nsource = 'tips'\n[blocks.a]\nin = ['instructions']\nstart = '<a>'\nend = '</a>'\ncontent = 'x'").apply();
    assert_eq!(
        (home.read(".dsh/AGENTS.md"), home.read(".dsh/skills/tips/SKILL.md")),
        ("<a>\nx\n</a>\n".into(), "tips\n".into())
    );
}

#[test]
fn the_default_policy_takes_a_supplied_row_out_of_direct_mode_and_keeps_the_rest() {
    let direct = format!(
        "{}        env:\n          CODEGRAPH_NO_DAEMON: '1'\n",
        ROW.replace("--mcp]", "--mcp, --path, /srv]")
    );
    let own = home(&direct);
    let bundled = home("[]\n");
    add_bundle(&bundled, &direct);
    for home in [own, bundled] {
        home.apply().never_says("NO_DAEMON` of").never_says("NO_DAEMON of row mcp-codegraph differs");
        assert!(home.read(PATCH).contains("--path, /srv]") && !home.read(PATCH).contains("NO_DAEMON"));
        home.run(&["--check"]).exits(0);
    }
}
