//! Asks servers for their tools, as a harness does when a session starts.

use std::thread;
use std::time::Duration;

use camino::Utf8Path;
use serde_json::{Value, json};

use super::launch::Launch;
use super::{Ask, Checkup, http, stdio};
use crate::harness::offers::{Server, Transport};
use crate::rules::names::plain;
use crate::rules::pattern::wildcard;
use crate::system::finding::{Code, Finding};

const PROTOCOL: &str = "2025-06-18";
/// Harnesses cut a longer name down to this length, the last characters being a hash.
const LONGEST_NAME: usize = 64;
const HASH_ROOM: usize = 13;
const TOOLS_SHOWN: usize = 8;
const LONGEST_QUOTE: usize = 300;
/// Hiding a shorter value would garble the quote, and tell what the value is.
const SHORTEST_SECRET: usize = 6;

pub enum Failure {
    /// What happened, completing "the server …", and what it or its client said about that.
    Broken(String, String),
    TimedOut,
    /// Why we cannot ask, although the harness may be able to.
    Unasked(&'static str),
}

/// One way to exchange JSON-RPC messages with a server.
pub trait Connection {
    /// Sends a message, and returns the response if the message has an id.
    fn exchange(&mut self, message: &Value) -> Result<Value, Failure>;
}

pub struct Probes {
    answers: Vec<(Transport, Result<Vec<String>, Failure>)>,
    limit: Duration,
}

impl Probes {
    /// Servers that are started alike are asked once.
    pub fn run<'a>(servers: impl Iterator<Item = &'a Server>, project: &Utf8Path, checkup: &Checkup) -> Self {
        let mut distinct: Vec<&Server> = Vec::new();
        for server in servers {
            if distinct.iter().all(|known| known.transport != server.transport) {
                distinct.push(server);
            }
        }
        let answer = |server: &Server| (server.transport.clone(), ask(server, project, checkup));
        // The specialist's servers take turns, or they would shut each other out.
        let (in_turn, at_once): (Vec<_>, Vec<_>) =
            distinct.into_iter().partition(|server| checkup.special(server, project).is_some());
        let mut answers: Vec<_> = in_turn.into_iter().map(answer).collect();
        for batch in at_once.chunks(4) {
            thread::scope(|scope| {
                let threads: Vec<_> = batch.iter().map(|server| scope.spawn(|| answer(server))).collect();
                answers.extend(threads.into_iter().filter_map(|thread| thread.join().ok()));
            });
        }
        Self { answers, limit: checkup.limit }
    }

    /// A server that was not asked passes.
    pub fn check(&self, server: &Server, granted: &str) -> Result<(), Finding> {
        let tools = match self.answer(server) {
            None | Some(Err(Failure::Unasked(_))) => return Ok(()),
            Some(Err(failure)) => return Err(self.finding(server, failure)),
            Some(Ok(tools)) => tools,
        };
        if tools.iter().any(|tool| is_named(&server.name, tool, granted)) {
            return Ok(());
        }
        let has = match tools.len() {
            0 => "it lists none".to_owned(),
            1..=TOOLS_SHOWN => format!("it lists {}", tools.join(", ")),
            all => format!("it lists {} and {} more", tools[..TOOLS_SHOWN].join(", "), all - TOOLS_SHOWN),
        };
        let message = format!("the {} server has no tool for {granted}: {has}", server.name);
        Err(Finding::warning(Code::NoSuchTool, message)
            .at(&server.file)
            .help("correct the name in the policy, or use a server that has the tool"))
    }

    /// The finding that there is no such tool, if each server that it could belong to has said so.
    pub fn absent<'a>(&self, servers: impl Iterator<Item = &'a Server>, granted: &str) -> Option<Finding> {
        let owners =
            servers.filter(|server| plain(granted).starts_with(&plain(&format!("mcp__{}__", server.name))));
        let lacks =
            |server| self.check(server, granted).err().filter(|finding| finding.code == Code::NoSuchTool);
        owners.map(lacks).collect::<Option<Vec<_>>>()?.pop()
    }

    /// Why a server gave no list.
    pub fn trouble(&self, server: &Server) -> Option<Finding> {
        Some(self.finding(server, self.answer(server)?.as_ref().err()?))
    }

    fn answer(&self, server: &Server) -> Option<&Result<Vec<String>, Failure>> {
        self.answers.iter().find(|(transport, _)| *transport == server.transport).map(|(_, answer)| answer)
    }

    fn finding(&self, server: &Server, failure: &Failure) -> Finding {
        let name = &server.name;
        let (code, what, help) = match failure {
            Failure::Broken(what, said) => {
                let quote = quote(said, &server.transport).map(|line| format!(": {line}"));
                let help = match server.transport {
                    Transport::Http { .. } => "check that the server is up, and its `url` and `headers`",
                    _ => "run the server's command yourself to see all that it says",
                };
                (Code::ServerFailed, format!("{what}{}", quote.unwrap_or_default()), help)
            }
            Failure::TimedOut => {
                let what = format!("listed no tools within {} s", self.limit.as_secs_f64());
                (
                    Code::ServerTimeout,
                    what,
                    "check that it is an MCP server, or give it longer with --timeout",
                )
            }
            Failure::Unasked(why) => {
                let help = "look at the server's tools in the harness";
                (Code::ServerNotProbed, format!("was not probed: {why}"), help)
            }
        };
        let finding = Finding::warning(code, format!("the {name} server {what}")).help(help);
        finding.at(&server.file).server(name)
    }
}

fn ask(server: &Server, project: &Utf8Path, checkup: &Checkup) -> Result<Vec<String>, Failure> {
    match (Launch::of(server, project), &server.transport) {
        (Some(launch), _) => {
            let ask: &Ask = &|variables| list_tools(&mut stdio::connect(&launch, variables, checkup.limit)?);
            if checkup.specialist.knows(&launch) {
                return checkup.specialist.probe(&launch, checkup.limit, ask);
            }
            ask(&[])
        }
        (_, Transport::Http { url, headers }) => list_tools(&mut http::connect(url, headers, checkup.limit)?),
        _ => Err(Failure::Unasked(
            "its entry holds code, or something else that only the harness can work out",
        )),
    }
}

fn list_tools(connection: &mut impl Connection) -> Result<Vec<String>, Failure> {
    let client = json!({"name": "reconcile", "version": env!("CARGO_PKG_VERSION")});
    let hello = json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client});
    let greeting = call(connection, 1, "initialize", hello)?;
    connection.exchange(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
    let mut tools = Vec::new();
    if greeting["capabilities"].get("tools").is_none() {
        return Ok(tools);
    }
    let mut params = json!({});
    for id in 2.. {
        let page = call(connection, id, "tools/list", params)?;
        let listed = page["tools"].as_array().into_iter().flatten();
        tools.extend(listed.filter_map(|tool| tool["name"].as_str()).map(str::to_owned));
        match page["nextCursor"].as_str() {
            Some(cursor) if !cursor.is_empty() => params = json!({"cursor": cursor}),
            _ => break,
        }
    }
    Ok(tools)
}

fn call(connection: &mut impl Connection, id: u64, method: &str, params: Value) -> Result<Value, Failure> {
    let response =
        connection.exchange(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
    let said = || response["error"]["message"].as_str().unwrap_or_default().to_owned();
    response.get("result").cloned().ok_or_else(|| Failure::Broken(format!("refused `{method}`"), said()))
}

/// The response to a message, if the text is that. A server may also send notices and requests.
pub fn response(text: &str, message: &Value) -> Option<Value> {
    let is_it = |found: &Value| found["id"] == message["id"] && found.get("method").is_none();
    serde_json::from_str(text).ok().filter(is_it)
}

/// Harnesses differ in which characters of a name they replace, so all of those count as equal.
fn is_named(server: &str, tool: &str, granted: &str) -> bool {
    let (whole, granted) = (plain(&format!("mcp__{server}")), plain(granted));
    let name = format!("{whole}__{}", plain(tool));
    let is_cut = granted.len() == LONGEST_NAME && name.len() > LONGEST_NAME;
    granted == whole
        || wildcard(&granted, &name)
        || (is_cut && name.starts_with(&granted[..LONGEST_NAME - HASH_ROOM]))
}

/// The line that most likely gives the reason. A server that rejects a key tends to repeat it, in no
/// form that marks it as one, so every value that it was given is hidden.
fn quote(said: &str, transport: &Transport) -> Option<String> {
    let lines = || said.lines().map(str::trim).filter(|line| !line.is_empty());
    let line =
        lines().rfind(|line| line.to_lowercase().contains("error:")).or_else(|| lines().next_back())?;
    let inherited = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_string_lossy().to_uppercase();
        let is_secret = ["KEY", "TOKEN", "SECRET", "PASS"].iter().any(|word| name.contains(word));
        value.into_string().ok().filter(|_| is_secret)
    });
    let mut values: Vec<String> = inherited.collect();
    match transport {
        Transport::Stdio { args, env, .. } => {
            let args = args.iter().map(|arg| arg.split_once('=').map_or(arg.as_str(), |(_, value)| value));
            let is_plain = |arg: &&str| arg.starts_with(['-', '/', '.']) || Utf8Path::new(arg).is_absolute();
            values.extend(args.filter(|arg| !is_plain(arg)).map(str::to_owned).chain(env.values().cloned()));
        }
        Transport::Http { url, headers } => {
            let path = url.split(['/', '?', '&', '=']).skip(3).map(str::to_owned);
            values.extend(path.chain(headers.values().cloned()));
        }
        Transport::Opaque => {}
    }
    let words = values.iter().flat_map(|value| value.split_whitespace().chain([value.as_str()]));
    let mut secrets: Vec<_> = words.filter(|word| word.len() >= SHORTEST_SECRET).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let line = secrets.iter().fold(line.to_owned(), |line, secret| line.replace(secret, "***"));
    Some(line.chars().take(LONGEST_QUOTE).collect())
}
