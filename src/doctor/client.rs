//! As much of an MCP client as it takes to list a server's tools, in either generation of the protocol.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::offers::ListedTool;

const PROTOCOL: &str = "2025-06-18";
/// The revision without `initialize`, in which each request says who is asking.
pub const STATELESS: &str = "2026-07-28";
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub enum Failure {
    /// What happened, completing "the server …", and what it or its client said about that.
    Broken(String, String),
    /// Likewise, for a server that works and turned the request down.
    Refused(String, String),
    TimedOut,
    /// Why we cannot ask, although the harness may be able to.
    Unasked(&'static str),
}

/// One way to exchange JSON-RPC messages with a server.
pub trait Connection {
    /// Sends a message, and returns the response if the message has an id.
    fn exchange(&mut self, message: &Value) -> Result<Value, Failure>;

    /// Whether a request had to be sent again.
    fn has_retried(&self) -> bool {
        false
    }
}

/// A server's tools, and what it took to get them.
pub struct Listing {
    pub tools: Vec<ListedTool>,
    pub took: Duration,
    /// Whether the server speaks only the stateless revision.
    pub is_stateless: bool,
    pub was_retried: bool,
}

/// Starts with `initialize`, because some older servers stop answering after a request that they do not know.
pub fn list_tools<C: Connection>(connect: impl Fn() -> Result<C, Failure>) -> Result<Listing, Failure> {
    let start = Instant::now();
    let mut connection = connect()?;
    let hello = json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": identity()});
    let (greeting, params) = match call(&mut connection, 1, "initialize", hello) {
        Ok(greeting) => {
            connection.exchange(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
            (greeting, json!({}))
        }
        Err(refusal @ Failure::Refused(..)) => {
            // A server may exit after its refusal, or refuse all else on that connection.
            drop(connection);
            connection = connect()?;
            (discover(&mut connection).ok_or(refusal)?, stateless_params())
        }
        Err(failure) => return Err(failure),
    };
    let is_stateless = params.get("_meta").is_some();
    let has_tools = greeting["capabilities"].get("tools").is_some();
    let tools = if has_tools { all_pages(&mut connection, params)? } else { Vec::new() };
    Ok(Listing { tools, took: start.elapsed(), is_stateless, was_retried: connection.has_retried() })
}

fn identity() -> Value {
    json!({"name": "reconcile", "version": env!("CARGO_PKG_VERSION")})
}

fn stateless_params() -> Value {
    json!({"_meta": {
        VERSION_KEY: STATELESS,
        "io.modelcontextprotocol/clientInfo": identity(),
        "io.modelcontextprotocol/clientCapabilities": {},
    }})
}

/// What the server says of itself, if it speaks the stateless revision.
fn discover(connection: &mut impl Connection) -> Option<Value> {
    let greeting = call(connection, 1, "server/discover", stateless_params()).ok()?;
    let speaks_it = greeting["supportedVersions"].as_array()?.contains(&STATELESS.into());
    speaks_it.then_some(greeting)
}

fn all_pages(connection: &mut impl Connection, mut params: Value) -> Result<Vec<ListedTool>, Failure> {
    let mut tools = Vec::new();
    for id in 2.. {
        let page = call(connection, id, "tools/list", params.clone())?;
        tools.extend(page["tools"].as_array().into_iter().flatten().filter_map(read_tool));
        match page["nextCursor"].as_str() {
            Some(cursor) if !cursor.is_empty() => params["cursor"] = cursor.into(),
            _ => break,
        }
    }
    Ok(tools)
}

fn read_tool(tool: &Value) -> Option<ListedTool> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let is_odd = |name: &&String| !(1..=64).contains(&name.len()) || !name.chars().all(is_plain);
    let mut parameters = tool["inputSchema"]["properties"].as_object().into_iter().flat_map(|all| all.keys());
    Some(ListedTool {
        name: tool["name"].as_str()?.to_owned(),
        asks_to_be_loaded: tool["_meta"]["anthropic/alwaysLoad"] == true,
        odd_parameter: parameters.find(is_odd).cloned(),
    })
}

fn call(connection: &mut impl Connection, id: u64, method: &str, params: Value) -> Result<Value, Failure> {
    let response =
        connection.exchange(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
    let said = || response["error"]["message"].as_str().unwrap_or_default().to_owned();
    response.get("result").cloned().ok_or_else(|| Failure::Refused(format!("refused `{method}`"), said()))
}

/// The response to a message, if the text is that. A server may also send notices and requests.
pub fn response(text: &str, message: &Value) -> Option<Value> {
    let is_it = |found: &Value| found["id"] == message["id"] && found.get("method").is_none();
    serde_json::from_str(text).ok().filter(is_it)
}

/// A server may wait for the answer to a request of its own before it gives any.
pub fn reply_to(line: &str) -> Option<Value> {
    let request: Value = serde_json::from_str(line).ok()?;
    let id = request.get("id")?;
    Some(match request["method"].as_str()? {
        "ping" => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
        _ => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
    })
}
