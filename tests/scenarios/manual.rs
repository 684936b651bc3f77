//! The manual is true: its guides work as written, and its links lead somewhere.

use std::collections::BTreeSet;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[cfg(unix)]
mod guides {
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use crate::support::guide::{self, Reader, Suite, first_missing};
    use crate::support::{BINARY, Home};

    /// All that is on `PATH` besides reconcile, so that a harness on this machine changes no output.
    const TOOLS: [&str; 13] =
        ["bash", "cat", "cp", "env", "git", "grep", "ls", "mkdir", "mktemp", "mv", "rm", "sh", "tar"];

    fn shell(home: &Home) -> Command {
        let bin = home.root.with_file_name("bin");
        if !bin.exists() {
            std::fs::create_dir(&bin).unwrap();
            symlink(BINARY, bin.join("reconcile")).unwrap();
            for tool in TOOLS {
                symlink(which::which(tool).unwrap(), bin.join(tool)).unwrap();
            }
        }
        let mut command = home.program(bin.join("bash").as_str());
        command.env("PATH", bin);
        command
    }

    #[test]
    fn every_guide_works_as_written() {
        std::thread::scope(|scope| {
            for name in guide::names() {
                let suite = Suite { takes_real_steps: false, shell, run: Home::finish };
                scope.spawn(move || Reader::new(suite).follow(&name));
            }
        });
    }

    #[test]
    fn shown_output_must_be_there_in_whole_lines_and_in_order() {
        let output = "one\ntwo   apples\nthree\n";
        assert_eq!(first_missing("one\n...\n\nthree", output), None);
        assert_eq!(first_missing("two apples\nt...e", output), None);
        assert_eq!(first_missing("two", output), Some("two"));
        assert_eq!(first_missing("three\none", output), Some("one"));
        assert_eq!(first_missing("two ... pears", output), Some("two ... pears"));
    }
}

fn pages() -> Vec<Utf8PathBuf> {
    let docs = walkdir::WalkDir::new(format!("{ROOT}/docs")).into_iter();
    let paths = docs.map(|entry| Utf8PathBuf::try_from(entry.unwrap().into_path()).unwrap());
    paths
        .filter(|path| path.extension() == Some("md"))
        .chain([Utf8Path::new(ROOT).join("README.md")])
        .collect()
}

/// The lines of a page that are not in a code block.
fn prose(page: &Utf8Path) -> Vec<String> {
    let mut in_code = false;
    let mut lines = Vec::new();
    for line in fs::read_to_string(page).unwrap().lines() {
        if line.trim_start().starts_with("```") {
            in_code = !in_code;
        } else if !in_code {
            lines.push(line.to_owned());
        }
    }
    lines
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Utf8Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim();
        let mut parts = title.split("](");
        let start = parts.next().unwrap().to_owned();
        let unlinked = parts.fold(start, |text, part| text + part.split_once(')').unwrap().1);
        let kept = unlinked.to_lowercase().replace(' ', "-");
        kept.chars().filter(|c| c.is_alphanumeric() || ['-', '_'].contains(c)).collect()
    };
    prose(page).iter().filter(|line| line.starts_with('#')).map(|line| anchor(line)).collect()
}

/// Each link that stays in the repository, as a path and an anchor, which may be empty.
fn links(page: &Utf8Path) -> Vec<(Utf8PathBuf, String)> {
    let text = prose(page).join("\n");
    let targets = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
    let local = targets.filter(|target| !target.contains("://")).map(|target| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let path = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        (path, anchor.to_owned())
    });
    local.collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for (path, anchor) in links(&page) {
            if !path.exists() || !anchor.is_empty() && !anchors(&path).contains(&anchor) {
                broken.push(format!("{page} links to {path}#{anchor}").replace(ROOT, ""));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Utf8Path::new(ROOT).join("README.md");
    let listed: BTreeSet<_> = links(&readme).into_iter().map(|(path, _)| path).collect();
    let missing: Vec<_> =
        pages().into_iter().filter(|page| *page != readme && !listed.contains(page)).collect();
    assert!(missing.is_empty(), "README.md does not link to {missing:?}");
}
