//! What can be told about an index without asking CodeGraph, which takes most of a second.

use std::io::{ErrorKind, Read};

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::Serialize;

use crate::system::disk::{self, Links};

const HEADER: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    /// There is no database.
    Missing,
    /// The database is empty, cut short or not SQLite.
    Damaged,
    /// A build or a sync has begun and not ended: it is still running, or it was killed.
    Unfinished,
    Whole,
    /// The folder or the database is a link or a special file, which a repository can aim anywhere.
    Foreign,
}

pub struct Database {
    pub condition: Condition,
    /// CodeGraph leaves write-ahead logging for the time of a full build.
    pub has_log: bool,
}

pub fn examine(path: &Utf8Path) -> Database {
    let unread = |condition| Database { condition, has_log: false };
    let size = match path.symlink_metadata() {
        Ok(found) if found.is_file() => found.len(),
        Err(error) if error.kind() == ErrorKind::NotFound => return unread(Condition::Missing),
        _ => return unread(Condition::Foreign),
    };
    let mut header = [0; HEADER];
    match disk::open(path, Links::Refuse).and_then(|mut file| file.read_exact(&mut header)) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return unread(Condition::Damaged),
        // One that we may not read is not known to be damaged, and is not ours to replace.
        Err(_) => return unread(Condition::Foreign),
    }
    let is_logged = || path.with_extension("db-wal").metadata().is_ok_and(|log| log.len() > 0);
    let condition = match judge(&header, size) {
        // A checkpoint writes the header first, so the missing pages may still be in the log.
        Condition::Damaged if header.starts_with(MAGIC) && is_logged() => Condition::Unfinished,
        condition => condition,
    };
    Database { condition, has_log: header[18] == 2 }
}

const MAGIC: &[u8] = b"SQLite format 3\0";

/// The offsets are those of SQLite's file format.
fn judge(header: &[u8; HEADER], size: u64) -> Condition {
    let number = |at: usize, width: usize| {
        header[at..at + width].iter().fold(0_u64, |number, &byte| number << 8 | u64::from(byte))
    };
    let page = if number(16, 2) == 1 { 65_536 } else { number(16, 2) };
    let is_count_current = number(24, 4) == number(92, 4);
    if !header.starts_with(MAGIC) || page < 512 || !size.is_multiple_of(page) {
        Condition::Damaged
    } else if size == page || (is_count_current && size < page * number(28, 4)) {
        // One page holds no table.
        Condition::Damaged
    } else {
        Condition::Whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(page: u16, pages: u32) -> [u8; HEADER] {
        let mut header = [0; HEADER];
        header[..16].copy_from_slice(MAGIC);
        header[16..18].copy_from_slice(&page.to_be_bytes());
        header[28..32].copy_from_slice(&pages.to_be_bytes());
        header
    }

    #[test]
    fn a_database_is_whole_if_it_has_the_pages_that_it_counts() {
        assert_eq!(judge(&header(4096, 9), 4096 * 9), Condition::Whole);
        assert_eq!(judge(&header(1, 2), 65_536 * 2), Condition::Whole);
        for (page, pages, size) in
            [(4096, 9, 4096 * 8), (4096, 9, 4096 * 9 - 1), (4096, 1, 4096), (0, 0, 100)]
        {
            assert_eq!(judge(&header(page, pages), size), Condition::Damaged, "{page} {pages} {size}");
        }
        assert_eq!(judge(&[0x10; HEADER], 0x1010 * 2), Condition::Damaged);
    }
}
