//! Follows a page of `docs/guides` as its reader would. The words after a code block's language,
//! which a rendered page does not show, say what the reader does with the block:
//!
//! | Block | The test |
//! |---|---|
//! | `sh` | Runs it. Every command must succeed. The folder and exported variables carry over. |
//! | `sh exit=1` | Expects that status of the last command. |
//! | `text`, `diff` | Finds these lines, in order, in the last output. `...` stands for any text. |
//! | `write=PATH`, `append=PATH` | Saves it as that file, or adds it to the end. |
//! | `diff edit=PATH` | Makes that change to the file. |
//! | `holds=PATH` | Finds these lines in the file. |
//! | `real` | Needs a real program, so only the real suite takes this step. |
//! | `machine=NAME` | Goes on in another, empty home. `machine=first` goes back. |

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Home, Run};

pub const GUIDES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/guides");

/// How a guide says that it starts where `get-started.md` ends.
const SEQUEL: &str = "starts where [Get started](get-started.md) ends";

/// The repositories that the guides push to. Each stands for an empty one on a server.
const REMOTES: [&str; 2] = ["you/agents.git", "platform/agents.git"];

struct Block {
    /// The page and the line.
    place: String,
    language: String,
    words: Vec<String>,
    text: String,
}

impl Block {
    fn value(&self, key: &str) -> Option<&str> {
        self.words.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn is_real(&self) -> bool {
        self.words.iter().any(|word| word == "real")
    }
}

fn page(name: &str) -> String {
    fs::read_to_string(format!("{GUIDES}/{name}")).unwrap()
}

fn blocks(name: &str) -> Vec<Block> {
    let page = page(name);
    let mut lines = page.lines().enumerate();
    let mut blocks = Vec::new();
    while let Some((index, line)) = lines.next() {
        let Some(info) = line.trim_start().strip_prefix("```") else { continue };
        let mut words = info.split_whitespace().map(str::to_owned);
        let body = lines.by_ref().map(|(_, line)| line).take_while(|line| line.trim() != "```");
        blocks.push(Block {
            place: format!("docs/guides/{name}:{}", index + 1),
            language: words.next().unwrap_or_default(),
            words: words.collect(),
            text: body.map(|line| format!("{line}\n")).collect(),
        });
    }
    blocks
}

/// The file names of all guides.
pub fn names() -> Vec<String> {
    let files = Utf8Path::new(GUIDES).read_dir_utf8().unwrap();
    files.map(|file| file.unwrap().file_name().to_owned()).filter(|name| name != "README.md").collect()
}

pub fn has_real_steps(name: &str) -> bool {
    blocks(name).iter().any(Block::is_real)
}

/// The first shown line that the text lacks, after those before it. Runs of spaces count as one.
pub fn first_missing<'a>(shown: &'a str, text: &str) -> Option<&'a str> {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut lines = text.lines().map(squeeze);
    shown.lines().filter(|line| !["", "..."].contains(&line.trim())).find(|wanted| {
        let wanted = squeeze(wanted);
        !lines.any(|line| fits(&wanted, &line))
    })
}

fn fits(wanted: &str, line: &str) -> bool {
    let Some((start, rest)) = wanted.split_once("...") else { return wanted == line };
    let Some(line) = line.strip_prefix(start) else { return false };
    (0..=line.len()).filter_map(|at| line.get(at..)).any(|tail| fits(rest, tail))
}

/// What differs between the two suites.
pub struct Suite {
    pub takes_real_steps: bool,
    /// Bash in a home, with the programs that the suite has.
    pub shell: fn(&Home) -> Command,
    pub run: fn(&Home, &mut Command) -> Run,
}

pub struct Reader {
    suite: Suite,
    server: Home,
    machines: BTreeMap<String, Home>,
    current: String,
    /// None after a command that this suite passes over.
    output: Option<String>,
}

impl Reader {
    /// A reader in the practice home that the guides' own README sets up.
    pub fn new(suite: Suite) -> Self {
        let server = Home::new();
        for remote in REMOTES {
            server.folder(remote).git(remote, &["init", "--bare", "--quiet"]);
        }
        let mut reader =
            Self { suite, server, machines: BTreeMap::new(), current: String::new(), output: None };
        reader.go_to("first");
        reader.follow("README.md");
        reader
    }

    pub fn home(&self) -> &Home {
        &self.machines[&self.current]
    }

    pub fn follow(&mut self, name: &str) {
        if page(name).replace('\n', " ").contains(SEQUEL) {
            self.follow("get-started.md");
        }
        for block in blocks(name) {
            if let Some(machine) = block.value("machine") {
                self.go_to(machine);
            }
            if block.is_real() && !self.suite.takes_real_steps {
                self.output = None;
            } else {
                self.take(&block);
            }
        }
    }

    fn go_to(&mut self, machine: &str) {
        self.current = machine.to_owned();
        self.machines.entry(machine.to_owned()).or_insert_with(|| {
            let home = Home::new();
            let server = &self.server.root;
            let user = "[user]\nname = Reader\nemail = reader@example.com";
            home.write(
                ".gitconfig",
                format!("{user}\n[url \"{server}/\"]\ninsteadOf = git@git.example.com:\n"),
            );
            home.write("../folder", home.root.as_str()).write("../variables", "").folder("../tmp");
            home
        });
    }

    fn take(&mut self, block: &Block) {
        let Block { place, text, .. } = block;
        if let Some(path) = block.value("write") {
            self.home().write(self.resolve(path).as_str(), text);
        } else if let Some(path) = block.value("append") {
            let path = self.resolve(path);
            self.home().write(path.as_str(), format!("{}\n{text}", self.home().read(path.as_str())));
        } else if let Some(path) = block.value("edit") {
            let side = |other: char| -> String {
                let lines = text.lines().filter(|line| !line.starts_with(other));
                lines.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect()
            };
            self.home().edit(self.resolve(path).as_str(), &side('+'), &side('-'));
        } else if let Some(path) = block.value("holds") {
            shows(block, &self.home().read(self.resolve(path).as_str()));
        } else if block.language == "sh" {
            self.output = Some(self.run(block));
        } else if block.language == "text" || block.language == "diff" {
            self.output.iter().for_each(|output| shows(block, output));
        } else {
            panic!("{place}: say what the reader does with this block, as tests/support/guide.rs explains");
        }
    }

    fn resolve(&self, path: &str) -> Utf8PathBuf {
        match path.strip_prefix("~/") {
            Some(path) => self.home().path(path),
            None => Utf8PathBuf::from(self.home().read("../folder")).join(path),
        }
    }

    fn run(&self, block: &Block) -> String {
        let (home, Block { place, text, .. }) = (self.home(), block);
        let status: i32 = block.value("exit").map_or(0, |status| status.parse().unwrap());
        // Only the last command may fail, so its status is taken apart from those before it.
        let (first, last) = match text.trim_end().rsplit_once('\n') {
            _ if status == 0 => (text.as_str(), "true"),
            Some(parts) => parts,
            None => ("", text.trim_end()),
        };
        let script = format!(
            "exec 2>&1; set -eo pipefail; . ~/../variables\n{first}\nset +e\n{last}\nstatus=$?\n\
             printf %s \"$PWD\" >~/../folder; export -p >~/../variables; [ $status = {status} ]"
        );
        let mut command = (self.suite.shell)(home);
        command.env("TMPDIR", home.root.with_file_name("tmp")).env("GIT_CONFIG_NOSYSTEM", "1");
        command.current_dir(home.read("../folder")).args(["--norc", "-c", &script]);
        let run = (self.suite.run)(home, &mut command);
        println!("{place}\n{text}{}", run.stdout);
        assert!(run.status == Some(0), "{place}: this should exit with {status}:\n{text}\n{}", run.stdout);
        run.stdout
    }
}

fn shows(block: &Block, text: &str) {
    if let Some(line) = first_missing(&block.text, text) {
        panic!("{}: the guide shows\n{line}\nwhich is missing or out of order in:\n{text}", block.place);
    }
}
