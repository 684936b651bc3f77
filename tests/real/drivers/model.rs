//! A mock model on loopback. A closure decides each reply, and every request is recorded.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::process::{TIME_LIMIT, within};
use super::request::Request;
use super::wire::{self, Protocol, Response};

#[derive(Clone, Debug)]
pub enum Reply {
    Text(String),
    Call {
        tool: String,
        input: Value,
    },
    /// Text and a tool call in one reply, for Pi and DSH.
    Both {
        text: String,
        tool: String,
        input: Value,
    },
    /// An HTTP status. Harnesses retry 429 and 5xx, and give up at once on 400.
    Error(u16),
    /// Nothing, until the harness hangs up.
    Hang,
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    pub fn call(tool: &str, input: Value) -> Self {
        Self::Call { tool: tool.to_owned(), input }
    }
}

pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    decide: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    stopped: AtomicBool,
}

impl Model {
    /// Each request has a thread of its own, so `decide` may block without holding up the others.
    pub fn new(decide: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Shared { decide: Box::new(decide), requests: Mutex::default(), stopped: false.into() };
        let model = Self { address: listener.local_addr().unwrap(), shared: Arc::new(shared) };
        let shared = Arc::clone(&model.shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst))
            {
                let shared = Arc::clone(&shared);
                // A harness that hangs up early is no fault of the mock's.
                thread::spawn(move || shared.serve(stream).ok());
            }
        });
        model
    }

    /// Answers "ok" to everything.
    pub fn agreeable() -> Self {
        Self::scripted([])
    }

    /// Gives these replies in order, and "ok" after them.
    pub fn scripted(replies: impl Into<Vec<Reply>>) -> Self {
        let replies = Mutex::new(replies.into().into_iter());
        Self::new(move |_| replies.lock().unwrap().next().unwrap_or_else(|| Reply::text("ok")))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every agent turn so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn first(&self) -> Request {
        self.find(|_| true)
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.requests().pop().expect("the model got no request")
    }

    /// The first request that fits.
    #[track_caller]
    pub fn find(&self, fits: impl Fn(&Request) -> bool) -> Request {
        let requests = self.requests();
        let Some(request) = requests.iter().find(|request| fits(request)) else {
            let results: Vec<_> = requests.iter().map(Request::results).collect();
            panic!("none of the model's {} requests fits; their tool results: {results:#?}", requests.len());
        };
        request.clone()
    }

    /// Like `find`, for a harness that is still running.
    #[track_caller]
    pub fn wait_for(&self, fits: impl Fn(&Request) -> bool) -> Request {
        within(TIME_LIMIT, || self.shared.requests.lock().unwrap().iter().any(&fits));
        self.find(fits)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let (route, request) = wire::read(&stream)?;
        let protocol = match route.as_str() {
            "/v1/messages" => Protocol::Messages,
            "/v1/chat/completions" | "/chat/completions" => Protocol::ChatCompletions,
            "/v1/responses" => Protocol::Responses,
            route if route.ends_with(":streamGenerateContent") => Protocol::Contents,
            "/v1/messages/count_tokens" => {
                return Response::json(200, &json!({"input_tokens": 1})).send(stream);
            }
            _ => return Response::json(404, &json!({})).send(stream),
        };
        if request.is_for_a_title() {
            return protocol.text(&request, 0, "A session").send(stream);
        }
        let number = {
            let mut requests = self.requests.lock().unwrap();
            requests.push(request.clone());
            requests.len()
        };
        match (self.decide)(&request) {
            Reply::Text(text) => protocol.text(&request, number, &text).send(stream),
            Reply::Call { tool, input } => protocol.call(&request, number, &tool, &input).send(stream),
            Reply::Both { text, tool, input } => {
                wire::both(&request, number, &text, &tool, &input).send(stream)
            }
            Reply::Error(status) => Response::error(status).send(stream),
            Reply::Hang => io::copy(&mut stream, &mut io::sink()).map(drop),
        }
    }
}
