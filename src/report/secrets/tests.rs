use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Secrets, masked, stars};
use crate::finding::Snippet;
use crate::report::{Voice, diff, snippet};

/// In each case, exactly what stands between « and » is hidden.
#[track_caller]
fn hides(cases: &[&str]) {
    let wrong = cases.iter().filter_map(|case| {
        let parts = case.split(['«', '»']).enumerate();
        let expected: String = parts.map(|(index, part)| if index % 2 == 0 { part } else { "***" }).collect();
        let shown = masked(&case.replace(['«', '»'], ""));
        (shown != expected).then(|| format!("{case}\n  came out as\n{shown}\n"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn secrets_in_json() {
    hides(&[
        r#"{"env":{"A":"«plain»","B":"«a\"}b»"},"command":"run"}"#,
        r#"{"args":null,"env":{"A":"«plain»"},"command":"run"}"#,
        "\"headers\": {\n  \"X-Id\": \"«two words»\"\n},\n\"timeout\": 60",
        r#"{"args":["serve","--api-key","«plain»","--token=«a b»","«Zx81kq»","--auth","--mcp"]}"#,
        r#"{"args": ["-e", "NAME=«plain»", "«P@ssword»", "«me:pw@db.local»", "«c2VjcmV0cw»=="]}"#,
        r#"{"args": ["-H", "Authorization: «Bearer plain»"]}"#,
        r#"{"apiKeys": ["«one»", "«two»"], "auth": {"user": "«me»"}, "clientSecret": "«plain»"}"#,
        r#"{"command": "API_KEY=«a b»", "then": "TOKEN=«plain»"}"#,
    ]);
}

#[test]
fn secrets_in_urls() {
    hides(&[
        "https://«me:plain»@localhost/mcp",
        "postgres://«me:a#b,c/d(e»@localhost:5432/db",
        "https://«plain»@localhost/repo.git",
        "(https://localhost/mcp?key=«plain»&id=«77»#access=«plain»)",
        "https://localhost/s/«Zx81kqPw0aLm»/mcp",
        r#""https:\/\/«me:plain»@localhost\/mcp""#,
    ]);
}

#[test]
fn secrets_in_yaml() {
    hides(&[
        "config:\n  env:\n    A: «plain»\n    B: '«it''s»'\n\n    'C': \"«x y»\"\n  command: run\n",
        "- env:\r\n    A: «plain»\r\n  command: run\r\n",
        "env: «# why»\n  A: «plain»\nid: x",
        "env: {A: «plain», B: '«a}b»', C: «it's»}\ncommand: run\n",
        "config: { headers: { X-Id: «plain» }, token: «plain»}\nid: x",
        "env:\n- A=«plain»\n- «bare»\ncommand: run\n",
        "env: [A=«plain», '«B=x»']\ncommand: run\n",
        "env:\n  A: |\n    «me:plain»\n    «YWJj=»\n  B: «plain»\nid: x\n",
        "password: >-\n  «me:plain»\nid: x\n",
        "token:\n  «plain»\nid: x\n",
        "password: «two words»\nid: x\n",
        "args:\n  - serve\n  - --token\n  - «plain»\n  - '--password'\n  - '«a b»'\n  - «Zx81kq»\nid: Row12345\n",
        "args: [serve, --token, «plain», --any=«Zx81kq»]\nid: Row12345\n",
        "env:\n  A: !!js process.env.A\n  B: «!!js process.env.B ?? 'plain'»\n",
    ]);
}

#[test]
fn secrets_in_toml() {
    hides(&[
        "[mcp.s.env]\nA = '«plain»'\nB = \"«open»\n[mcp.t]\ncommand = 'run'\n",
        "pi.env.A = '«plain»'\nheaders.\"X-Id\" = '«plain»'\ncommand = 'run'\n",
        "env.A = \"\"\"«\nplain\n»\"\"\"\n",
        "key = ['env', 'A']\nvalue = '«plain»'\n[settings.t]\nkey = ['theme']\nvalue = 'dark'\n",
    ]);
}

#[test]
fn secrets_in_prose() {
    hides(&[
        "Run `deploy --password «plain»` with API_KEY=«plain» set.",
        "Log in with the password: «plain»\nThen the token: «Zx81kq» and go.",
        "- **Password:** «plain»\n",
        "Authorization: Bearer «plain»\n",
        "Send Bearer «Zx81kq» or «ghp_abcdefghijkl» or «0123456789abcdef0123456789».",
    ]);
}

#[test]
fn ordinary_words_tool_names_and_paths_are_shown() {
    hides(&[
        "## Basic usage\nBearer tokens expire. Pass --token to log in, or the `--password` flag.",
        "The secret: be brief.\n- Secrets: never print them.\nMind the environment: it is shared.",
        "Handling secrets:\n- Never print them.\n",
        "tools: read, mcp__context7__resolve_library_id, mcp__vault__get_token",
        "a does not get mcp__vault__get_token: it has no tool list",
        "See https://localhost/Some-Organisation/@scope/docs#getting-started, or ~/Work/app2/README.md.",
        r#""args": ["-y", "@scope/server@1.2.3", "tool@latest", "src/Main2.java", "/opt/V2", "C:\\Tools\\x1", "--port", "8080"]"#,
        r#"{"maxTokens": 4096, "tokenizer": "small", "author": "me", "environment": "test", "compat": "old"}"#,
        r#"{"secret-santa": {"command": "run", "args": ["env"], "toolExposure": {"get_token": "direct"}}}"#,
        r#"{"env": {"A": "${A}", "DO_NOT_TRACK": "1"}, "headers": {"Authorization": "Bearer ${TOKEN}"}}"#,
    ]);
}

/// What the scanner reacts to, and characters that break careless slicing.
const PIECES: &[&str] = &[
    "env", "env.", "env.A", "headers", "args", "key", "value", "token", "Token", "--token", "Bearer", "a",
    "Zx81kq", "x://", ":", ": ", "=", "@", "?", "#", ".", ",", ";", "-", "- ", "|", "*", "\\", "\\/\\/",
    "\"", "'", "\"\"\"", "[", "]", "{", "}", "${", " ", "  ", "\t", "\n", "\r\n", "\r", "é", "🦀",
    "\u{feff}", "\u{a0}", "\u{85}", "\u{2028}", "\x1b", "\0",
];

fn texts() -> impl Strategy<Value = String> {
    let pieces =
        prop::collection::vec(prop::sample::select(PIECES), 0..40).prop_map(|pieces| pieces.concat());
    prop_oneof![9 => pieces, 1 => any::<String>()]
}

fn range(text: &str, (a, b): (usize, usize)) -> std::ops::Range<usize> {
    let [a, b] = [a, b].map(|at| text.floor_char_boundary(at % (text.len() + 1)));
    a.min(b)..a.max(b)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn hiding_changes_nothing_but_the_secrets(text in texts(), ends in any::<(usize, usize)>()) {
        let piece = range(&text, ends);
        let secrets = Secrets::find(&text, piece.clone());
        prop_assert_eq!(secrets.hide(&text, piece.clone(), str::to_owned), &text[piece.clone()]);
        prop_assert!(secrets.hide(&text, piece.clone(), stars).len() <= 3 * piece.len());
    }

    #[test]
    fn any_two_texts_have_a_diff(old in texts(), new in texts(), ends in any::<(usize, usize)>()) {
        let new = crate::document::text::replace(&old, range(&old, ends), &new);
        let lines = diff::between(&old, &new, &Voice { mask: true, ..Voice::default() });
        prop_assert_eq!(lines.is_empty(), old == new);
    }

    #[test]
    fn any_place_in_any_text_can_be_drawn(text in texts(), ends in any::<(usize, usize)>()) {
        let place = Snippet { name: String::new(), span: range(&text, ends), text: text.into(), label: "here".into() };
        prop_assert!(snippet::draw(&place, "policy.toml", true).contains("policy.toml"));
    }
}

/// No clock is read: at this size, work that grew with the square of the input would run for many minutes.
#[test]
fn a_large_text_takes_linear_time() {
    for unit in [
        "token=a,",
        "token:a;",
        "--token;",
        "env:{",
        "env:\n",
        "env]",
        "args:[",
        "key:[",
        "x://",
        "a,\"",
        "env.\"",
        "token:'",
        "a token: ",
        "A: |\n",
        "Bearer ",
    ] {
        for lead in ["", "env: {"] {
            let text = format!("{lead}{}\n\ntoken = 'end'", unit.repeat(300_000 / unit.len()));
            assert!(!masked(&text).is_empty());
        }
    }
    let line = "env.A = 'plain'\n";
    let (old, voice) = (line.repeat(100_000), Voice { mask: true, ..Voice::default() });
    let lines = diff::between(&old, &format!("first\n{old}last\n"), &voice);
    assert!(lines.len() == 10 && lines.iter().all(|line| !line.text.contains("plain")));
    let place = Snippet {
        name: String::new(),
        span: old.len() - 3..old.len(),
        text: old.into(),
        label: String::new(),
    };
    assert!(!snippet::draw(&place, "policy.toml", true).contains("plain"));
}
