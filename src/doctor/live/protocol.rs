//! The model's replies, as each provider's API spells them.

use serde_json::{Value, json};

const WORDS: &str = "Done.";

/// With no calls, the model ends its turn.
pub type Reply = Vec<Call>;

pub struct Call {
    pub id: String,
    pub tool: String,
    pub input: Value,
}

pub struct Response {
    pub status: &'static str,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    pub fn refusal(status: &'static str) -> Self {
        let error =
            json!({"type": "invalid_request_error", "message": "reconcile's model does not serve this"});
        Self { status, ..Self::json(&json!({"type": "error", "error": error})) }
    }

    fn json(body: &Value) -> Self {
        Self { status: "200 OK", content_type: "application/json", body: body.to_string() }
    }

    fn stream(body: String) -> Self {
        Self { status: "200 OK", content_type: "text/event-stream", body }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// Anthropic's.
    Messages,
    /// OpenAI's.
    ChatCompletions,
    /// OpenAI's newer one.
    Responses,
    /// Google's, as a stream or in one piece.
    Contents { streams: bool },
}

impl Protocol {
    pub fn of(path: &str) -> Option<Self> {
        match path.split('?').next()? {
            "/v1/messages" => Some(Self::Messages),
            "/v1/chat/completions" | "/chat/completions" => Some(Self::ChatCompletions),
            "/v1/responses" => Some(Self::Responses),
            path if path.ends_with(":streamGenerateContent") => Some(Self::Contents { streams: true }),
            path if path.ends_with(":generateContent") => Some(Self::Contents { streams: false }),
            _ => None,
        }
    }

    pub fn spell(self, reply: &[Call], request: &Value) -> Response {
        // Claude Code merges the replies that share an id.
        let id = format!("msg_{}", uuid::Uuid::new_v4().simple());
        match self {
            Self::Messages => message(&id, reply, request),
            Self::ChatCompletions => completion(&id, reply, request),
            Self::Responses => response(&id, reply),
            Self::Contents { streams } => candidate(reply, streams),
        }
    }
}

fn message(id: &str, calls: &[Call], request: &Value) -> Response {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    let mut message = json!({
        "id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage,
    });
    let block = |call: &Call, input: &Value| json!({"type": "tool_use", "id": call.id, "name": call.tool, "input": input});
    if request["stream"] != true {
        message["content"] = calls.iter().map(|call| block(call, &call.input)).collect();
        if calls.is_empty() {
            message["content"] = json!([{"type": "text", "text": WORDS}]);
        }
        message["stop_reason"] = reason.into();
        return Response::json(&message);
    }

    let mut parts = Vec::new();
    for call in calls {
        let filling = json!({"type": "input_json_delta", "partial_json": call.input.to_string()});
        parts.push((block(call, &json!({})), filling));
    }
    if calls.is_empty() {
        parts.push((json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": WORDS})));
    }
    let mut body = event("message_start", json!({"message": message}));
    for (index, (opening, filling)) in parts.into_iter().enumerate() {
        body += &event("content_block_start", json!({"index": index, "content_block": opening}));
        body += &event("content_block_delta", json!({"index": index, "delta": filling}));
        body += &event("content_block_stop", json!({"index": index}));
    }
    body += &event("message_delta", json!({"delta": {"stop_reason": reason}, "usage": usage}));
    body += &event("message_stop", json!({}));
    Response::stream(body)
}

fn response(id: &str, calls: &[Call]) -> Response {
    let mut items = Vec::new();
    for call in calls {
        let (namespace, name) = call.tool.rsplit_once("__").unzip();
        items.push(json!({
            "type": "function_call", "call_id": call.id, "namespace": namespace,
            "name": name.unwrap_or(&call.tool), "arguments": call.input.to_string(),
        }));
    }
    if calls.is_empty() {
        let content = json!([{"type": "output_text", "text": WORDS}]);
        items.push(json!({"type": "message", "role": "assistant", "id": id, "content": content}));
    }
    let mut body = event("response.created", json!({"response": {"id": id}}));
    body.extend(items.into_iter().map(|item| event("response.output_item.done", json!({"item": item}))));
    Response::stream(body + &event("response.completed", json!({"response": {"id": id}})))
}

fn candidate(calls: &[Call], streams: bool) -> Response {
    let part = |call: &Call| json!({"functionCall": {"id": call.id, "name": call.tool, "args": call.input}});
    let parts = if calls.is_empty() { json!([{"text": WORDS}]) } else { calls.iter().map(part).collect() };
    let body =
        json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]});
    if streams { Response::stream(format!("data: {body}\n\n")) } else { Response::json(&body) }
}

fn event(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\ndata: {data}\n\n")
}

fn completion(id: &str, calls: &[Call], request: &Value) -> Response {
    let spelled = |(index, call): (usize, &Call)| {
        let function = json!({"name": call.tool, "arguments": call.input.to_string()});
        json!({"index": index, "id": call.id, "type": "function", "function": function})
    };
    let (delta, reason) = if calls.is_empty() {
        (json!({"role": "assistant", "content": WORDS}), "stop")
    } else {
        let calls: Value = calls.iter().enumerate().map(spelled).collect();
        (json!({"role": "assistant", "tool_calls": calls}), "tool_calls")
    };
    let chunk = json!({
        "id": id, "object": "chat.completion.chunk", "created": 0, "model": request["model"],
        "choices": [{"index": 0, "delta": delta, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    });
    Response::stream(format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}
