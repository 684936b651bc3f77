//! Files and folders as people really save and name them. Each gives the clean result, or a message
//! that names the cause.

use crate::dsh::PATCH;
use crate::support::{Home, POLICY, Run};

const PI_AGENT: &str = ".pi/agent/agents/scout.md";
const CLAUDE_AGENT: &str = ".claude/agents/scout.md";
const INSTRUCTIONS: &str = ".claude/CLAUDE.md";
const SETTINGS: &str = ".claude/settings.json";
const MCP: &str = ".pi/agent/mcp.json";
const BRIEF: &str = "brief.toml";

const RULES: &str = r#"version = 1
agents.search = { harness = ["pi", "claude"], tools.add = ["mcp__docs__find"] }
lines.hint = { starts_with = "- For questions", replace = "- Ask." }
mcp.docs = { command = "docs" }
settings.deny = { harness = ["claude"], key = ["permissions", "deny"], add = ["Read(.env)"] }

[blocks.old]
in = ["agents", "instructions"]
start = "<!-- old -->"
end = "<!-- /old -->"
state = "absent"
"#;
const AGENT: &str = "---\nname: scout\ndescription: Looks\ntools: read, grep\n---\nProse.\n\
                     - For questions, guess.\n\n<!-- old -->\nOld.\n<!-- /old -->\n";
const ROWS: &str = "# Prose.\n- insert:\n    - id: mcp-docs\n      name: '@deepseek-ai/dsh-mcp-client'\n      \
                    config:\n        serverName: docs\n        transport: stdio\n        command: old\n";
const CLEAN: [(&str, &str); 8] = [
    (POLICY, RULES),
    (BRIEF, "task = \"Prose.\"\nallowed_files = [\"a\"]\ngate_command = \"true\"\ngate_owner = \"parent\"\n"),
    (PI_AGENT, AGENT),
    (CLAUDE_AGENT, AGENT),
    (INSTRUCTIONS, "Prose.\n\n<!-- old -->\nOld.\n<!-- /old -->\n"),
    (SETTINGS, "{\n  \"model\": \"Prose.\",\n  \"permissions\": {\n    \"deny\": [\"Read(a)\"]\n  }\n}\n"),
    (MCP, "{\n  \"mcpServers\": {\n    \"docs\": {\n      \"command\": \"old\"\n    }\n  }\n}\n"),
    (PATCH, ROWS),
];
const EDITED: [&str; 6] = [PI_AGENT, CLAUDE_AGENT, INSTRUCTIONS, SETTINGS, MCP, PATCH];

fn furnished(home: Home) -> Home {
    for (path, text) in CLEAN {
        home.write(path, text);
    }
    home.write(".dsh/profiles/main/package.json", "{}").write("a", "");
    home
}

fn clean() -> Home {
    furnished(Home::volatile())
}

fn results(home: &Home) -> [String; 6] {
    EDITED.map(|path| home.read(path))
}

fn clean_results() -> [String; 6] {
    let home = clean();
    let before = results(&home);
    home.apply();
    assert!(before.iter().zip(results(&home)).all(|(before, after)| *before != after));
    results(&home)
}

/// Runs the command that reads the file.
fn read(home: &Home, path: &str) -> Run {
    if path != BRIEF {
        return home.run(&["--apply"]);
    }
    let search = std::env::var_os("PATH").unwrap();
    home.finish(home.program("git").env("PATH", &search).arg("init")).exits(0);
    home.finish(home.command(&["brief", "check", BRIEF]).env("PATH", search))
}

#[track_caller]
fn refused(path: &str, content: impl AsRef<[u8]>, cause: &str) {
    let home = clean();
    read(home.write(path, &content), path).exits(2).says(path.rsplit('/').next().unwrap()).says(cause);
    assert_eq!(std::fs::read(home.path(path)).unwrap(), content.as_ref());
}

#[test]
fn a_file_gets_the_clean_files_edits_and_keeps_its_form() {
    let forms: [fn(&str) -> String; 5] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.replace("Prose.", "Проза 散文 نثر e\u{301} 👩‍💻\u{a0}."),
        |text| text.replace("<!-- old", "<!--\u{a0}old").replace("For questions", "For\u{202f}questions"),
    ];
    let expected = clean_results();
    for form in forms {
        // The policy is tried apart from the files, so that its oddities do not match theirs.
        let home = clean();
        home.write(POLICY, form(RULES)).apply();
        assert_eq!(results(&home), expected);

        let home = clean();
        for (path, text) in &CLEAN[1..] {
            home.write(path, form(text));
        }
        let before = home.tree();
        home.apply();
        assert_eq!(results(&home), expected.each_ref().map(|text| form(text)));
        home.run(&["--check"]).exits(0);
        home.restore();
        assert_eq!(home.tree(), before);
        read(&home, BRIEF).exits(0);
    }
}

#[test]
fn another_encoding_is_named() {
    for (path, text) in CLEAN {
        let units = || text.encode_utf16();
        let marked = [0xfeff].into_iter().chain(units());
        refused(path, marked.flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "UTF-16");
        refused(path, units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), "UTF-16");
        refused(path, [b"# caf\xe9\n", text.as_bytes()].concat(), "line 1 is not valid UTF-8");
    }
}

#[test]
fn lone_carriage_returns_are_named_except_in_json_where_they_are_space() {
    for (path, text) in CLEAN.map(|(path, text)| (path, text.replace('\n', "\r"))) {
        if path.ends_with(".json") {
            let (home, expected) = (clean(), clean());
            home.write(path, text).apply();
            expected.apply();
            assert_eq!(home.json(path), expected.json(path));
        } else {
            refused(path, text, "the lines end in a carriage return (CR) alone");
        }
    }
}

#[test]
fn a_pasted_character_that_breaks_the_syntax_is_named() {
    for (path, old, new, cause) in [
        (POLICY, "version = 1", "version =\u{a0}1", "no-break space (U+00A0) in line 1"),
        (POLICY, "\"absent\"", "“absent”", "curly quote (U+201C) in line 11"),
        (POLICY, "[blocks", "\u{feff}[blocks", "invisible character (U+FEFF) in line 7"),
        (POLICY, "version", "```toml\nversion", "code fence in line 1"),
        (BRIEF, "gate_owner ", "gate_owner\u{3000}", "typographic space (U+3000) in line 4"),
        (SETTINGS, "  \"model", "\u{a0} \"model", "no-break space (U+00A0) in line 2"),
        (SETTINGS, "\"Read(a)\"", "“Read(a)”", "curly quote (U+201C) in line 4"),
        (MCP, "{", "\u{feff}\u{a0}{", "no-break space (U+00A0) in line 1"),
        (MCP, "{", "```json\n{", "code fence in line 1"),
        (MCP, "{", "\u{200b}{", "invisible character (U+200B) in line 1"),
        (PATCH, "id: ", "id:\u{a0}", "no-break space (U+00A0) in line 3"),
        (PATCH, "- insert", "-\u{a0}insert", "no-break space (U+00A0) in line 2"),
    ] {
        refused(path, clean().edit(path, old, new).read(path), cause);
    }
    let home = clean();
    home.edit(CLAUDE_AGENT, "description: ", "description:\u{a0}").run(&[]).says("no-break spaces");
}

#[test]
fn such_a_character_in_a_string_or_a_comment_is_not_blamed() {
    refused(POLICY, "version = 1 # “a”\nx = \"\\\"\u{a0}\" y\n", "correct the TOML syntax");
}

#[cfg(unix)]
#[test]
fn the_home_the_project_and_the_state_may_have_any_name() {
    let expected = clean_results();
    for name in [
        "My Files (2) ",
        "дом 家 e\u{301}👩‍💻",
        "[a]{b,c}*?",
        "it's \"$x\" `y` %z #;&",
        "-a\\b",
        "a\nb\tc",
        "~",
    ] {
        let home = furnished(Home::named(name));
        let (project, state) = (format!("work/{name}"), format!("state/{name}"));
        let settings = format!("{project}/.claude/settings.json");
        home.write(&settings, "{}").write(&format!("{project}/reconcile.toml"), RULES);
        let run = |arguments: &[&str]| {
            home.run(&[arguments, &["--project", &project, "--state-dir", &state]].concat()).exits(0)
        };
        let before = results(&home);
        run(&["trust"]);
        run(&["--apply"]);
        assert_eq!(results(&home), expected, "{name}");
        assert_eq!(home.json(&settings)["permissions"]["deny"][0], "Read(.env)", "{name}");
        assert_eq!(home.read(&format!("{state}/backups{}", home.path(PI_AGENT))), AGENT);
        run(&["--check"]);
        run(&["--restore"]);
        assert_eq!((results(&home), home.read(&settings)), (before, "{}".to_owned()), "{name}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_whose_name_is_not_utf_8_is_named_as_the_cause() {
    use std::os::unix::ffi::OsStrExt;
    let home = clean();
    let folder = home.root.as_std_path().join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    let before = home.stamps();
    for option in ["--home", "--project", "--state-dir"] {
        home.finish(home.command(&["--apply", option]).arg(&folder)).exits(2).says("UTF-8");
    }
    for variable in ["HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "DSH_HOME", "RECONCILE_POLICY"] {
        home.finish(home.command(&["--apply"]).env(variable, &folder)).exits(2).says("UTF-8");
    }
    home.finish(home.command(&["--apply"]).current_dir(&folder)).exits(2).says("UTF-8");
    assert_eq!(home.stamps(), before);
}
