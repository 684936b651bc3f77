//! The model on loopback: a small HTTP server. It reads a request's headers only to find the body,
//! so no credential is kept.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::conversation::Conversation;
use super::protocol::{Protocol, Response};
use super::request::Request;
use crate::harness::driver::LOOPBACK;
use crate::system::disk::MEGABYTE;

const MAX_HEAD: u64 = MEGABYTE;
const MAX_BODY: u64 = 64 * MEGABYTE;
const AGENTS_START: Duration = Duration::from_secs(15);
const PATIENCE: Duration = Duration::from_secs(60);

/// It listens until it is dropped.
pub struct Model {
    address: SocketAddr,
    conversation: Arc<Mutex<Conversation>>,
    is_stopped: Arc<AtomicBool>,
}

impl Model {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((LOOPBACK, 0))?;
        let model = Self {
            address: listener.local_addr()?,
            conversation: Arc::default(),
            is_stopped: Arc::default(),
        };
        let (conversation, is_stopped) = (model.conversation.clone(), model.is_stopped.clone());
        thread::Builder::new().spawn(move || listen(&listener, &conversation, &is_stopped))?;
        Ok(model)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn conversation(&self) -> MutexGuard<'_, Conversation> {
        lock(&self.conversation)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        // Only a connection wakes the listener.
        TcpStream::connect(self.address).ok();
    }
}

fn lock(conversation: &Mutex<Conversation>) -> MutexGuard<'_, Conversation> {
    conversation.lock().unwrap_or_else(PoisonError::into_inner)
}

fn listen(listener: &TcpListener, conversation: &Arc<Mutex<Conversation>>, is_stopped: &AtomicBool) {
    while !is_stopped.load(Ordering::SeqCst) {
        let Ok((stream, _)) = listener.accept() else { continue };
        let conversation = conversation.clone();
        // A harness may open a connection long before it uses it.
        thread::Builder::new().spawn(move || answer(&stream, &conversation)).ok();
    }
}

fn answer(mut stream: &TcpStream, conversation: &Mutex<Conversation>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_nodelay(true)?;
    let (path, body) = read(stream)?;
    let response = match (Protocol::of(&path), serde_json::from_slice::<Value>(&body)) {
        (Some(protocol), Ok(body)) => {
            let request = Request::read(&body);
            let reply = lock(conversation).reply(&request);
            if protocol == Protocol::Responses {
                await_agents(conversation);
            }
            protocol.spell(&reply, &body)
        }
        (Some(_), Err(_)) => Response::refusal("400 Bad Request"),
        (None, _) => Response::refusal("404 Not Found"),
    };
    let Response { status, content_type, body } = response;
    let length = body.len();
    let head = format!("Content-Type: {content_type}\r\nContent-Length: {length}\r\nConnection: close");
    stream.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{body}").as_bytes())
}

/// Codex starts agents in the background, and ends them with the main session's last reply.
fn await_agents(conversation: &Mutex<Conversation>) {
    let start = std::time::Instant::now();
    while lock(conversation).lacks_an_agent() && start.elapsed() < AGENTS_START {
        thread::sleep(Duration::from_millis(20));
    }
}

/// The path and the body of one request.
fn read(stream: impl Read) -> io::Result<(String, Vec<u8>)> {
    let mut reader = BufReader::new(stream).take(MAX_HEAD);
    let mut head = Vec::new();
    loop {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if head.ends_with(b"\r\n\r\n") {
            break;
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 256];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let length = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.trim().parse::<u64>().ok());

    let mut body = Vec::new();
    reader.set_limit(length.unwrap_or(0).min(MAX_BODY));
    reader.read_to_end(&mut body)?;
    Ok((request.path.unwrap_or_default().to_owned(), body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_read_to_its_length_and_a_broken_one_is_an_error() {
        let (path, body) = read(&b"POST /a?b HTTP/1.1\r\ncontent-LENGTH: 2\r\n\r\n{}more"[..]).unwrap();
        assert_eq!((path.as_str(), body.as_slice()), ("/a?b", &b"{}"[..]));
        for broken in [&b""[..], b"POST / HTTP/1.1\r\n", b"\x16\x03\x01\r\n\r\n"] {
            assert!(read(broken).is_err());
        }
    }
}
