//! No literal secret gets into an export or its summary.

use serde_json::json;

use super::{OUT, SETTINGS, export, files, hook, policy, rebuilt};
use crate::support::Home;

const TOKEN: &str = "ghp_hush7R4nd0mR4nd0mR4nd0m";

#[track_caller]
fn assert_silent(home: &Home) {
    for (path, (bytes, _)) in files(home, "out") {
        assert!(
            !String::from_utf8_lossy(&bytes).contains("hush"),
            "{path}:\n{}",
            home.read(&format!("out/{path}"))
        );
    }
}

#[test]
fn a_servers_secret_becomes_a_variable_and_its_settings_stay() {
    let home = Home::new();
    let env = json!({"GITHUB_TOKEN": "hush", "LOG_LEVEL": "debug", "API_KEY": "${KEY:-hush}"});
    let claude = json!({
        "hub": {"command": "hub", "args": ["--api-key", "hush", "--password=hush", "serve"], "env": env},
        "web": {"type": "http", "url": "https://example.com/?token=hush", "headers": {"Authorization": "Bearer hush"}},
        "sso": {"type": "http", "url": "https://example.com/", "oauth": {"clientId": "shop", "clientSecret": "hush"}},
    });
    home.folder(".claude").write(".claude.json", json!({ "mcpServers": claude }).to_string());
    let pi = json!({"db": {"command": "db", "args": ["postgres://me:hush@localhost/shop"]}});
    home.write(".pi/agent/mcp.json", json!({ "mcpServers": pi }).to_string());
    let variables =
        "another machine: GITHUB_TOKEN, HUB_API_KEY, HUB_API_KEY_2, HUB_PASSWORD, WEB_TOKEN, WEB_URL\n";
    export(&home)
        .never_says("hush")
        .says(variables)
        .says("the server db is left out")
        .says("oauth.clientSecret");
    assert_silent(&home);
    let new = rebuilt(&home);
    let servers = &new.json(".claude.json")["mcpServers"];
    assert_eq!(
        servers["hub"]["args"],
        json!(["--api-key", "${HUB_API_KEY}", "--password=${HUB_PASSWORD}", "serve"])
    );
    assert_eq!(servers["hub"]["env"]["LOG_LEVEL"], "debug");
    assert_eq!(servers["web"]["headers"], json!({"Authorization": "Bearer ${WEB_TOKEN}"}));
    assert_eq!(servers["sso"]["oauth"], json!({"clientId": "shop"}));
    export(&new);
    assert_eq!(new.read(OUT), home.read(OUT));
}

#[test]
fn a_secret_in_the_settings_costs_only_its_value_its_member_or_its_hook() {
    let home = Home::new();
    let leak = format!("curl -H 'Authorization: Bearer {TOKEN}' localhost");
    let settings = json!({
        "env": {"ANTHROPIC_AUTH_TOKEN": "hush", "MAX_THINKING_TOKENS": "31999"},
        "apiKeyHelper": "pass show anthropic",
        "permissions": {"allow": ["Bash(PGPASSWORD=hush psql:*)", "Bash(redis-cli -a hush1234 *)", "Bash(gh auth:*)"]},
        "hooks": {"Stop": [{"hooks": [hook(&leak), hook("say done")]}]},
    });
    home.write(SETTINGS, settings.to_string());
    export(&home)
        .never_says("hush")
        .says("another machine: ANTHROPIC_AUTH_TOKEN")
        .says("a hook for Stop is left out");
    assert_silent(&home);
    let expected = json!({
        "env": {"MAX_THINKING_TOKENS": "31999"},
        "apiKeyHelper": "pass show anthropic",
        "permissions": {"allow": ["Bash(gh auth:*)"]},
        "hooks": {"Stop": [{"hooks": [hook("say done")]}]},
    });
    assert_eq!(rebuilt(&home).json(SETTINGS), expected);
}

#[test]
fn a_file_with_a_secret_stays_behind_and_its_line_is_named() {
    let home = Home::new();
    home.write(".claude/hooks/post.sh", format!("#!/bin/sh\ncurl -u me:{TOKEN} localhost\n"));
    home.write(".claude/hooks/read.sh", "#!/bin/sh\nTOKEN=$(pass show token)\n");
    home.write(".pi/agent/models.json", r#"{"providers": {"mine": {"apiKey": "hush-hush"}}}"#);
    export(&home).never_says("hush").says("post.sh:2: this file is left out").says("models.json:1");
    assert_silent(&home);
    assert_eq!(
        policy(&home)["files"],
        json!({"claude-hooks": {"source": "claude/hooks", "claude": {"to": "hooks"}}})
    );
}

#[test]
fn a_file_holds_a_secret_only_where_a_value_is_written_out() {
    let cases = [
        ("a.md", "Use ghp_R4nd0mR4nd0mR4nd0mR4nd0m here", true),
        ("a.md", "psql postgres://me:hunter2@db/shop", true),
        ("a.md", "DB_PASSWORD=hunter2", true),
        ("a.sh", "export DB_PASSWORD=\"horsebattery\"", true),
        ("a.json", r#"{"apiKey": "horsebattery"}"#, true),
        ("a.ts", "const apiKey = '9f8e7d6c5b4a3f2e';", true),
        (
            "a",
            "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n-----END PRIVATE KEY-----",
            true,
        ),
        ("a.md", "Never commit AKIAIOSFODNN7EXAMPLE or postgres://user:password@host", false),
        ("a.md", "Authorization: Bearer eyJhbGciOiJIUzI1NiIs...", false),
        ("a.json", r#"{"nextPageToken": "EgQIlMIC", "issueKey": "9f8e7d6c5b4a3f2e"}"#, false),
        ("a.md", "See https://gist.example.org/someone/a29df1b5f9865506e8952488eac3d524", false),
        ("a.sh", "curl https://hooks.test.org/services/a29df1b5f9865506e8952488eac3d524", true),
        ("a.sh", "curl https://test.org/v1?api_key=a29df1b5f9865506e895", true),
        ("a.md", "export API_TOKEN=your-token-here", false),
        ("a.sh", "TOKEN=$(pass show token)\nSECRET=\"$other\"", false),
        ("a.ts", "const token = base64url(bytes); let secret: Uint8Array;", false),
        ("a.json", r#"{"apiKey": "ollama", "token": "GITHUB_TOKEN", "secret": "!pass show it"}"#, false),
    ];
    let home = Home::new();
    for (index, (name, text, _)) in cases.iter().enumerate() {
        home.write(&format!(".claude/hooks/{index}{name}"), text);
    }
    export(&home);
    for (index, (name, text, holds_one)) in cases.iter().enumerate() {
        assert_eq!(home.exists(&format!("out/claude/hooks/{index}{name}")), !holds_one, "{text}");
    }
}

#[test]
fn a_variable_is_a_setting_unless_its_name_or_its_look_says_otherwise() {
    let cases = [
        ("GITHUB_TOKEN", "word", true),
        ("DB", "hunter2", true),
        ("ID", "550e8400-e29b-41d4-a716-446655440000", true),
        ("DATABASE_URL", "postgres://me:word@db/shop", true),
        ("LOG_LEVEL", "debug", false),
        ("MAX_THINKING_TOKENS", "31999", false),
        ("ANTHROPIC_MODEL", "claude-opus-4-5-20251101", false),
        ("PYTHON", "/usr/bin/python3", false),
        ("BASE_URL", "http://localhost:11434/v1", false),
    ];
    let home = Home::new();
    let env: serde_json::Map<_, _> =
        cases.iter().map(|&(name, value, _)| (name.to_owned(), value.into())).collect();
    export(home.write(SETTINGS, json!({ "env": env }).to_string()));
    for (name, _, is_secret) in cases {
        assert_eq!(home.json("out/claude/settings.json")["env"][name].is_null(), is_secret, "{name}");
    }
}
