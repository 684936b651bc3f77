//! The mock model's HTTP, and its replies as each provider's API spells them.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::request::Request;

/// One request, and its path without the query.
pub fn read(stream: &TcpStream) -> io::Result<(String, Request)> {
    let mut reader = BufReader::new(stream);
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let route = parsed.path.and_then(|path| path.split('?').next()).unwrap_or_default().to_owned();
    let headers: BTreeMap<_, _> = (parsed.headers.iter())
        .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned()))
        .collect();
    assert!(!headers.contains_key("transfer-encoding"), "the mock model cannot read a chunked request");

    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let body = if body.is_empty() { Value::Null } else { serde_json::from_slice(&body).unwrap() };
    Ok((route, Request { headers, body }))
}

pub struct Response {
    status: u16,
    content_type: &'static str,
    body: String,
}

impl Response {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, content_type: "application/json", body: body.to_string() }
    }

    /// Both protocols read the message from the same place.
    pub fn error(status: u16) -> Self {
        let error = json!({"type": "api_error", "message": "the mock model refuses"});
        Self::json(status, &json!({"type": "error", "error": error}))
    }

    fn events(body: String) -> Self {
        Self { status: 200, content_type: "text/event-stream", body }
    }

    pub fn send(self, mut stream: TcpStream) -> io::Result<()> {
        let Self { status, content_type, body } = self;
        let head =
            format!("content-type: {content_type}\r\ncontent-length: {}\r\nconnection: close", body.len());
        stream.write_all(format!("HTTP/1.1 {status} Mock\r\n{head}\r\n\r\n{body}").as_bytes())
    }
}

#[derive(Clone, Copy)]
pub enum Protocol {
    /// OpenAI's, which Pi and DSH speak.
    ChatCompletions,
    /// Anthropic's, which Claude Code speaks.
    Messages,
    /// OpenAI's newer one, which Codex speaks.
    Responses,
    /// Google's, which Gemini CLI speaks.
    Contents,
}

impl Protocol {
    pub fn text(self, request: &Request, number: usize, text: &str) -> Response {
        match self {
            Self::ChatCompletions => {
                completion(request, json!({"role": "assistant", "content": text}), "stop")
            }
            Self::Messages => message(request, number, json!({"type": "text", "text": text}), "end_turn"),
            Self::Contents => candidate(json!({"text": text})),
            Self::Responses => {
                let content = json!([{"type": "output_text", "text": text}]);
                response(number, json!({"type": "message", "role": "assistant", "content": content}))
            }
        }
    }

    pub fn call(self, request: &Request, number: usize, tool: &str, input: &Value) -> Response {
        let id = format!("call_{number}");
        match self {
            Self::ChatCompletions => {
                let function = json!({"name": tool, "arguments": input.to_string()});
                let call = json!({"index": 0, "id": id, "type": "function", "function": function});
                completion(request, json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
            }
            Self::Contents => candidate(json!({"functionCall": {"name": tool, "args": input}})),
            Self::Messages => {
                let block = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
                message(request, number, block, "tool_use")
            }
            Self::Responses => {
                let (namespace, name) = tool.rsplit_once("__").unwrap();
                let mut call =
                    json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name});
                call["arguments"] = input.to_string().into();
                response(number, call)
            }
        }
    }
}

pub fn both(request: &Request, number: usize, text: &str, tool: &str, input: &Value) -> Response {
    let function = json!({"name": tool, "arguments": input.to_string()});
    let call = json!({"index": 0, "id": format!("call_{number}"), "type": "function", "function": function});
    completion(request, json!({"role": "assistant", "content": text, "tool_calls": [call]}), "tool_calls")
}

fn response(number: usize, item: Value) -> Response {
    let whole = json!({"id": format!("response_{number}")});
    let events = [
        json!({"type": "response.created", "response": whole}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": whole}),
    ];
    Response::events(events.map(|event| format!("data: {event}\n\n")).concat())
}

fn candidate(part: Value) -> Response {
    let only = json!({"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"});
    Response::events(format!("data: {}\n\n", json!({"candidates": [only]})))
}

fn completion(request: &Request, delta: Value, reason: &str) -> Response {
    let chunk = |delta: Value, reason: Option<&str>| {
        json!({
            "id": "mock", "object": "chat.completion.chunk", "created": 0, "model": request.body["model"],
            "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
        })
    };
    let (first, mut last) = (chunk(delta, None), chunk(json!({}), Some(reason)));
    last["usage"] = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
    Response::events(format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n"))
}

fn message(request: &Request, number: usize, mut block: Value, reason: &str) -> Response {
    let envelope = |content: &[Value], reason: Option<&str>| {
        json!({
            "id": format!("msg_{number}"), "type": "message", "role": "assistant",
            "model": request.body["model"], "content": content, "stop_reason": reason, "stop_sequence": null,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        })
    };
    if request.body["stream"] != true {
        return Response::json(200, &envelope(&[block], Some(reason)));
    }
    // In a stream a block opens empty, and a delta fills it.
    let delta = match block.get_mut("input") {
        Some(input) => {
            json!({"type": "input_json_delta", "partial_json": std::mem::replace(input, json!({})).to_string()})
        }
        None => json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))}),
    };
    let events = [
        json!({"type": "message_start", "message": envelope(&[], None)}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 1}}),
        json!({"type": "message_stop"}),
    ];
    let lines = events.map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
    Response::events(lines.concat())
}
