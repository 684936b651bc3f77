//! What `git` and `rev` may say, and which repository that is.

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::policy::Source;
use crate::system::environment::Environment;
use crate::system::finding::{Code, Finding};

const FILE_URL: &str = "file://";
/// Any other scheme makes git start a helper, and `ext` starts whatever the address says.
const SCHEMES: [&str; 7] = ["https", "http", "ssh", "git", "git+ssh", "ssh+git", "file"];

/// A URL, user@host:path, or a path.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Address(String);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const TRANSPORT: &str = "`git` takes an https, http, ssh, git or file URL, user@host:path, or a path";
        if text.trim().is_empty() || text.trim() != text || text.contains(char::is_control) {
            return Err("`git` cannot be empty, have spaces around it or hold a line break");
        }
        let host = match (text.split_once("://"), host_and_path(&text)) {
            (Some((scheme, _)), _) if !SCHEMES.contains(&scheme) => return Err(TRANSPORT),
            (Some((_, rest)), _) => {
                let host = rest.split('/').next().unwrap_or_default();
                let port = host.rsplit([']', '@']).next().and_then(|host| host.split_once(':'));
                if rest[host.len()..].contains('@')
                    && port.is_some_and(|(_, port)| port.parse::<u16>().is_err())
                {
                    return Err("a / in the password of a URL is written %2F");
                }
                host
            }
            // `transport::address`, unless the colons are those of an IPv6 address.
            (_, Some((host, path))) if path.starts_with(':') && !host.contains('[') => return Err(TRANSPORT),
            (_, Some((host, _))) => host,
            (None, None) => &text,
        };
        if host.starts_with('-') || host.rsplit_once('@').is_some_and(|(_, host)| host.starts_with('-')) {
            return Err("`git` cannot start with -, which git would take for an option");
        }
        Ok(Self(text))
    }
}

/// As for git, a colon before the first slash means ssh.
fn host_and_path(address: &str) -> Option<(&str, &str)> {
    address.split_once(':').filter(|(host, _)| !host.contains('/') && !Utf8Path::new(address).is_absolute())
}

fn is_local(address: &str) -> bool {
    address.starts_with(FILE_URL) || host_and_path(address).is_none()
}

/// A branch, a tag or a commit.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Revision(String);

impl TryFrom<String> for Revision {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_syntax = |c: char| c.is_whitespace() || c.is_control() || ":*?[\\~^".contains(c);
        if text.starts_with(['-', '+']) {
            Err("`rev` cannot start with - or +, which git would take for an option")
        } else if text.is_empty() || text.contains(is_syntax) || text.contains("..") || text.contains("@{") {
            Err("`rev` must be the name of one branch or tag, or a commit's id")
        } else {
            Ok(Self(text))
        }
    }
}

/// A repository at a revision.
#[derive(Clone, Debug)]
pub struct Repository {
    /// For git alone, since it may hold credentials.
    pub address: String,
    /// For people and the lock file: no credentials, and a relative path is relative to the lock file.
    pub name: String,
    pub rev: String,
}

impl Repository {
    /// What the layer `by` of the policy `root` means.
    pub fn named(
        Address(text): &Address,
        rev: Option<&Revision>,
        [by, root]: [&Source; 2],
        environment: &Environment,
    ) -> Result<Self, Finding> {
        let is_path = is_local(text) && !text.starts_with(FILE_URL);
        let is_relative = is_path && !Utf8Path::new(text).has_root() && !Utf8Path::new(text).starts_with("~");
        let (address, name) = match (by.identity(), root.identity()) {
            (Source::Git(by), _) if is_local(text) && !is_local(&by.repository.address) => {
                let message =
                    format!("{by} comes from another machine, so it cannot extend a repository on this one");
                return Err(
                    Finding::error(Code::OutsideRepository, message).help("name that repository by its URL")
                );
            }
            (Source::Git(by), _) if is_relative => {
                let inside = format!("{}/../{text}", by.path);
                (joined(&by.repository.address, &inside), joined(&by.repository.name, &inside))
            }
            (Source::File(by), Source::File(root)) if is_relative => {
                let address = environment.expand(by.with_file_name("").join(text).as_str());
                (address.into_string(), joined(&way(&root, &by), &format!("../{text}")))
            }
            _ if is_path => (environment.expand(text).into_string(), text.clone()),
            _ => (text.clone(), without_credentials(text)),
        };
        Ok(Self { address, name, rev: rev.map_or("HEAD", |rev| &rev.0).to_owned() })
    }

    /// What git said, without any part of this address's credentials.
    pub fn censor(&self, said: &str) -> String {
        let Some((_, login, _, query)) = url_parts(&self.address) else { return said.to_owned() };
        let password = login.split_once(':').map_or("", |(_, password)| password);
        let login = if self.name.contains(login) { "" } else { login };
        let said = said.replace(&self.address, &self.name);
        [login, password, query]
            .iter()
            .filter(|part| !part.is_empty())
            .fold(said, |said, part| said.replace(part, "***"))
    }
}

/// Scheme, login, host with path, and query.
fn url_parts(address: &str) -> Option<(&str, &str, &str, &str)> {
    let (scheme, rest) = address.split_once("://")?;
    let at = rest.split('/').next()?.rfind('@');
    let (login, place) = at.map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (place, query) = place.split_once('?').filter(|_| scheme.starts_with("http")).unwrap_or((place, ""));
    Some((scheme, login, place, query))
}

/// Over HTTP the user's name is often the token. Over ssh it is part of where the repository is.
fn without_credentials(address: &str) -> String {
    match url_parts(address) {
        Some((scheme, login, place, _)) if scheme.contains("ssh") && !login.is_empty() => {
            format!("{scheme}://{}@{place}", login.split(':').next().unwrap_or_default())
        }
        Some((scheme, _, place, _)) => format!("{scheme}://{place}"),
        None => address.to_owned(),
    }
}

/// The path to a file from the folder of another.
fn way(from: &Utf8Path, to: &Utf8Path) -> String {
    let folder = from.parent().unwrap_or(from);
    let shared = folder.iter().zip(to).take_while(|(a, b)| a == b).count();
    folder.iter().skip(shared).map(|_| "..").chain(to.iter().skip(shared)).collect::<Vec<_>>().join("/")
}

/// Joins by spelling alone, so that the result is the same on every machine.
fn joined(base: &str, path: &str) -> String {
    let (lead, base) = base.strip_prefix(FILE_URL).map_or(("", base), |base| (FILE_URL, base));
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')).filter(|part| !matches!(*part, "" | ".")) {
        match (part, parts.last()) {
            ("..", Some(&last)) if last != ".." && last != "~" => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if base.starts_with('/') {
        "/"
    } else if parts.is_empty() {
        "."
    } else {
        ""
    };
    format!("{lead}{root}{}", parts.join("/"))
}
