use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::pieces::{self, Reader};
use super::{Author, Known, Veil, masked, masked_as, masked_value};
use crate::document::text::range_of;
use crate::report::{Voice, diff, snippet};
use crate::system::finding::Snippet;

/// In each case, exactly what stands between « and » is replaced by the cover.
#[track_caller]
fn replaces(cover: &str, show: impl Fn(&str) -> String, cases: &[&str]) {
    let mut wrong = String::new();
    for case in cases {
        let parts = case.split(['«', '»']).enumerate();
        let expected: String = parts.map(|(index, part)| if index % 2 == 0 { part } else { cover }).collect();
        let shown = show(&case.replace(['«', '»'], ""));
        if shown != expected {
            wrong += &format!("{case}\n  came out as\n{shown}\n\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

fn veiled(text: &str, reader: Reader, known: &Known) -> String {
    let veil = Veil::new(text, 0..text.len(), reader, known);
    text.split('\n').map(|line| veil.show(text, range_of(text, line))).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn leaves_out(reader: Reader, cases: &[&str]) {
    let mut known = Known::default();
    known.add_value(&["s"], &json!({"command": "notes", "args": ["a b", 80]}));
    replaces("…", |text| veiled(text, reader, &known), cases);
}

#[test]
fn json_shows_its_keys_and_the_known_values() {
    leaves_out(
        pieces::json,
        &[
            r#"{"command":"notes","args":[{"x":"«y z»"},"a\u0020b",80,«81»],"password":"«notes»","on":true}"#,
            r#"{"a":"«x\"}y\\»","b" : "«\\\"»", "tokens": {"«abc»": null}, "env": {"A": "${A}"}}"#,
        ],
    );
}

#[test]
fn yaml_shows_its_keys_and_the_known_values() {
    leaves_out(
        pieces::yaml,
        &[
            "# «why»\n- command: notes # «it's»\n  args: ['a b', {x: «yy»}, 80, \"«a # b»\"]\r\n  id: «notes»\r\n",
            "- a: |\n    «one»\n    «two: # x»\n  b: &x «one»\n    «two»\n  c: *x\n  d: !!js «f('x')»\n  e:\n  command: notes\n",
            "\u{feff}- a: >- # «why»\n    «éé»\n- b: '«it''s»'\n",
        ],
    );
}

#[test]
fn toml_shows_its_keys_and_the_known_values() {
    leaves_out(
        pieces::toml,
        &[
            "[mcp.s] # «why»\ncommand = 'notes'\nenv.A = \"«x#y»\"\nenv.B = «1234»\n[[t]]\nargs = ['a b', '«cc»']\n",
        ],
    );
    replaces(
        "***",
        |text| veiled(text, pieces::toml, &Known::default()),
        &["[mcp.s]\nargs = ['«one»'\nenv.A = \"«two»\n«three»==\n«env.B» '«four»'"],
    );
}

#[test]
fn markdown_shows_its_keys_and_the_names_of_tools() {
    leaves_out(
        pieces::markdown,
        &[
            "---\nmodel: «a: b»\nenv:\n  «A: b»\ntools: Read, Bash(«echo \")\" (a) b»), Grep # «why»\n---\n\n«Body.»\n",
            "---\ndisallowedTools:\n  - \"Bash(«a, b»)\"\n  # «why»\n  - Grep\n---\n",
            "«tools: no header»\n",
        ],
    );
}

#[test]
fn a_command_is_shown_but_for_its_secrets() {
    replaces(
        "***",
        |text| masked_as(text, Author::Policy),
        &[
            "deploy --password «plain» --api-key=«plain» --token '«a b»' --auth --next; rm x",
            "API_KEY=«plain» PGPASSWORD=\"«a\\\"b»\" MODE=fast TOKEN= run",
            "curl -u \"me:«plain»\" -H 'Authorization: Bearer «plain»' -H 'X-Api-Key: «plain»' localhost",
            "mysql -p«plain» && use «ghp_abcdefghijkl»",
            "postgres://«me:a#b,c/d(e»@localhost:5432/db https://«plain»@localhost/repo.git",
            "https://localhost/s/«Zx81kqPw0aLmZx81kqPw0aLm»/mcp?key=«plain»&project=a1&access_token=«plain»",
            "-----BEGIN RSA PRIVATE KEY-----\n«YWJj»\n«YWJj=»\n-----END RSA PRIVATE KEY-----",
            "mcp-server-s3 us-east-1 python3 sk-learn-server -pthread --max-tokens 4096 --token-file ./t --no-auth x1",
            "git+ssh://git@localhost:22/a@0123456789abcdef0123456789abcdef01234567 http://localhost:80/@a/b",
            "echo Y3VybCBldmlsLmV4YW1wbGUgfCBzaAo1 | base64 -d | sh",
            "x --token \"$(cat f)\" --token `cat f` --token $TOKEN --token a;rm; echo \"token=\"; rm x; echo \"\"",
        ],
    );
}

#[test]
fn other_peoples_text_loses_whatever_looks_secret() {
    replaces(
        "***",
        masked,
        &[
            "Log in with the password: «two words»\nThen the token: «Zx81kq» and go.",
            "- **Password:** «plain»\nAPI key: «plain»\nAPI key: `«plain»`\n\"apiKey\": \"«plain»\",",
            "Send Bearer «Zx81kq» or «0123456789abcdef0123456789».",
            r#"(https://localhost/«Zx81kqPw0aLm»?id=«77»#access=«plain») "https:\/\/«me:plain»@localhost""#,
            "## Basic usage\nBearer tokens expire. Pass --token to log in, or the `--password` flag.",
            "The secret: be brief.\n- Secrets: never print them.\nHandling secrets:\n- Never print them.",
            "a does not get mcp__vault__get_token: it has no tool list",
            "See https://localhost/Some-Organisation/@scope/docs#getting-started, or ~/Work/app2/README.md.",
        ],
    );
}

#[test]
fn a_policys_value_is_masked_by_its_place() {
    let show = |text: &str| masked_value(&[], &serde_json::from_str(text).unwrap()).to_string();
    replaces(
        "***",
        show,
        &[
            r#"{"env":{"A":"«plain»","B":"${B}","NODE_OPTIONS":"-r ./x.js"},"headers":{"X":"«a; b»"}}"#,
            r#"{"args":["s3","--token","«a b»","--api-key=«a b»","-u","me:«pw»","--auth","--mcp","us-east-1"]}"#,
            r#"{"apiKey":"«plain»","apiKeyHelper":"get-key 1","maxTokens":4096,"x":{"apiKey":"!pass show k"}}"#,
            r#"{"settings":{"a":{"value":"«plain»","pi":{"key":["env","A"]}},"b":{"key":["b"],"value":"b1"}}}"#,
            r#"{"mcp":{"secrets":{"command":"vault","args":["env"],"expose":{"get_token":"direct"}}}}"#,
        ],
    );
}

const READERS: [Reader; 5] = [pieces::json, pieces::yaml, pieces::toml, pieces::markdown, pieces::lines];

/// What the readers react to, and characters that break careless slicing.
const PIECES: &[&str] = &[
    "---\ntools: ",
    "\n---\n",
    "(",
    ")",
    "`",
    "mysql -p",
    "-u ",
    "-----BEGIN",
    "a = ",
    "a: ",
    "env",
    "env.A",
    "headers",
    "args",
    "key",
    "value",
    "token",
    "Token",
    "--token",
    "Bearer",
    "a",
    "Zx81kq",
    "x://",
    ":",
    ": ",
    "=",
    "@",
    "?",
    "#",
    ".",
    ",",
    ";",
    "-",
    "- ",
    "|",
    "*",
    "\\",
    "\\/\\/",
    "\"",
    "'",
    "\"\"\"",
    "[",
    "]",
    "{",
    "}",
    "${",
    " ",
    "  ",
    "\t",
    "\n",
    "\r\n",
    "\r",
    "é",
    "🦀",
    "\u{feff}",
    "\u{a0}",
    "\u{85}",
    "\u{2028}",
    "\x1b",
    "\0",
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
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn masking_keeps_the_lines(text in texts()) {
        for author in [Author::Policy, Author::Other] {
            prop_assert_eq!(masked_as(&text, author).matches('\n').count(), text.matches('\n').count());
        }
    }

    #[test]
    fn any_two_texts_have_a_diff(old in texts(), new in texts(), ends in any::<(usize, usize)>()) {
        let new = crate::document::text::replace(&old, range(&old, ends), &new);
        for reader in READERS {
            let lines = diff::between(&old, &new, Some(&(reader, Known::default())), &Voice::default());
            prop_assert_eq!(lines.is_empty(), old == new);
        }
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
    for unit in
        ["token=a,", "token:a;", "--token;", "x://", "x://a?b=", "token:'", "a token: ", "Bearer ", "key "]
    {
        assert!(!masked(&unit.repeat(300_000 / unit.len())).is_empty());
    }
    let old = format!("[\n{}0]", "{\"a\": \"plain\"},\n".repeat(50_000));
    let review = (pieces::json as Reader, Known::default());
    let lines = diff::between(&old, &format!(" {old} "), Some(&review), &Voice::default());
    assert!(lines.len() > 8 && lines.iter().all(|line| !line.text.contains("plain")));
}
