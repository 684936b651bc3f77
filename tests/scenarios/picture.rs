//! `docs/plan.svg`: the default policy's plan for the sample home. To draw it again:
//! `INSTA_UPDATE=always cargo test picture`.
#![cfg(unix)]

use crate::support::{BINARY, Home};

const PICTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/plan.svg");
const COLUMNS: usize = 88;

/// Cuts a line at the picture's edge, keeping its colour codes.
fn cropped(line: &str) -> String {
    let (mut column, mut in_code) = (0, false);
    let keep = |c: char| {
        if in_code || c == '\x1b' {
            in_code = c != 'm';
            return Some(c);
        }
        column += 1;
        (column <= COLUMNS).then_some(if column == COLUMNS { '…' } else { c })
    };
    line.chars().filter_map(keep).collect()
}

/// Leaves out the text of a new file, which is long and shows no edit.
fn shortened(section: &str) -> String {
    let lines: Vec<_> = section.lines().map(cropped).collect();
    match lines.iter().position(|line| line.contains("@@ -0,0")) {
        Some(at) => format!("{}\n    …", lines[..=at].join("\n")),
        None => lines.join("\n"),
    }
}

#[test]
fn the_picture_in_the_readme_is_current() {
    let home = Home::new();
    home.copy("tests/sample-home").folder("bin");
    // A plan only looks for these on `PATH`.
    for program in ["bin/reconcile", "bin/codegraph"] {
        std::os::unix::fs::symlink(BINARY, home.path(program)).unwrap();
    }
    let plan = home.run(&["--plan", "--color", "always"]).exits(0).never_says("$HOME").stdout;
    let sections: Vec<_> = plan.split("\n\n").map(shortened).collect();
    let screen = format!("$ reconcile --plan\n{}", sections.join("\n\n"));
    // On a web page, the plain colours and dimmed text are too dark to read.
    let mut palette = anstyle_svg::WIN10_CONSOLE;
    palette.0.copy_within(9..12, 1);
    let picture = anstyle_svg::Term::new().palette(palette).min_width_px(780).render_svg(&screen);
    let picture = picture.replace("opacity: 0.4", "opacity: 0.7");
    if std::env::var_os("INSTA_UPDATE").is_some_and(|mode| mode == "always") {
        std::fs::write(PICTURE, &picture).unwrap();
    }
    assert!(
        std::fs::read_to_string(PICTURE).unwrap() == picture,
        "run: INSTA_UPDATE=always cargo test picture"
    );
}
