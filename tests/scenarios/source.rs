//! The source keeps to what `docs/` says of it: the order of its stages, and the codes of its findings.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The files below a folder of the repository, each with its path in that folder and its text.
fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new(ROOT).join(folder);
    let paths = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read =
        |path: PathBuf| (path.strip_prefix(&folder).unwrap().to_owned(), fs::read_to_string(&path).unwrap());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).map(read).collect()
}

/// What stands in backquotes in the first column of a page's tables, from top to bottom.
fn first_column(page: &str) -> Vec<&str> {
    let cells = page.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The top-level modules that a file names through `crate::`.
fn imports(text: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    for path in text.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(group) => modules.extend(group.split('}').next().unwrap().split(',').map(first_word)),
            None => modules.push(first_word(path)),
        }
    }
    modules
}

#[test]
fn each_stage_imports_only_those_above_it_in_the_architecture() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let stages: Vec<_> =
        first_column(page.split("\n## ").next().unwrap()).into_iter().map(first_word).collect();
    let rank = |module: &str| {
        let rank = stages.iter().position(|stage| *stage == module);
        rank.unwrap_or_else(|| panic!("docs/architecture.md does not list {module}"))
    };
    for (path, text) in files("src", "rs") {
        let own = first_word(path.to_str().unwrap());
        if matches!(own, "lib" | "main") {
            continue;
        }
        let own = rank(own);
        for module in imports(&text) {
            assert!(rank(module) <= own, "src/{} imports {module}, a later stage", path.display());
        }
    }
}

/// The codes in a file: the first argument of a finding, directly or as a constant, and for the
/// functions that pass one on, any word with a hyphen that a message follows.
fn codes(text: &str) -> Vec<&str> {
    let mut codes = Vec::new();
    for opening in ["::error(", "::unmet(", "::warning(", "::note(", "TomlFile::new("] {
        for arguments in text.split(opening).skip(1).map(str::trim_start) {
            let constant = text.split_once(&format!("const {}: &str = \"", first_word(arguments)));
            let literal = arguments.strip_prefix('"').or(constant.map(|(_, value)| value));
            codes.extend(literal.and_then(|literal| literal.split('"').next()));
        }
    }
    for (end, _) in text.match_indices("\",") {
        let (before, word) = text[..end].rsplit_once('"').unwrap_or_default();
        let next = text[end + 2..].trim_start();
        let is_sentence =
            next.strip_prefix('"').is_some_and(|rest| rest.split('"').next().unwrap().contains(' '));
        let is_message = (is_sentence && before.trim_end().ends_with('('))
            || ["format!", "message", "cause", "&cause"].iter().any(|start| next.starts_with(start));
        let is_kebab = word.contains('-')
            && word
                .split('-')
                .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_lowercase()));
        codes.extend((is_kebab && is_message).then_some(word));
    }
    codes
}

#[test]
fn every_code_is_documented() {
    let (sources, pages) = (files("src", "rs"), files("docs", "md"));
    let pages = pages.iter().filter(|(_, page)| page.contains("\n| Code |"));
    let documented: BTreeSet<_> = pages.flat_map(|(_, page)| first_column(page)).collect();
    let used: BTreeSet<_> = sources.iter().flat_map(|(_, text)| codes(text)).collect();
    for spelled_in_its_own_way in ["io", "not-cached", "lock-file", "lanes-overlap", "no-daemon"] {
        assert!(used.contains(spelled_in_its_own_way), "the search misses {spelled_in_its_own_way}");
    }
    let missing: Vec<_> = used.difference(&documented).collect();
    assert!(missing.is_empty(), "no table in docs/ lists {missing:?}");
}

#[test]
fn every_documented_code_exists() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/findings.md")).unwrap();
    let source: String = files("src", "rs").into_iter().map(|(_, text)| text).collect();
    for code in first_column(&page) {
        assert!(source.contains(&format!("\"{code}\"")), "no finding has the code {code}");
    }
}
