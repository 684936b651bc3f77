//! The source keeps to what `docs/` says of it: the order of its folders, and a neutral engine.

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

#[test]
fn the_engine_names_no_vendor_and_no_kind_of_rule() {
    let vendors = ["pi", "dsh", "claude", "gentle", "codegraph", "codex", "opencode", "gemini"];
    let kinds = ["agent", "agents", "mcp", "skill", "skills", "role", "roles", "session"];
    for (path, text) in files("src/engine", "rs") {
        let spaced: String =
            text.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c])).collect();
        for spelling in [&text, &spaced] {
            for word in spelling.to_lowercase().split(|c: char| !c.is_alphabetic()) {
                assert!(
                    !vendors.contains(&word) && !kinds.contains(&word),
                    "src/engine/{} names {word}",
                    path.display()
                );
            }
        }
    }
}
