//! The many spellings of one project's path. These functions are pure, so that every system tests them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Unix,
    Windows,
}

impl System {
    pub const THIS: Self = if cfg!(windows) { Self::Windows } else { Self::Unix };

    /// The path as an argument. Neither `cmd.exe` nor Node understands the verbatim prefix, and a
    /// final backslash would escape the quote that a `.cmd` shim puts after it.
    pub fn argument(self, path: &str) -> String {
        if self == Self::Unix {
            return path.to_owned();
        }
        let plain = plain(path);
        if plain.ends_with('\\') { plain + "." } else { plain }
    }

    /// Equal for all spellings of one project. `resolve` is the system's canonical form of a path,
    /// which is what turns a mapped drive into the share behind it.
    pub fn identity(self, path: &str, resolve: impl Fn(&str) -> Option<String>) -> String {
        let resolved = resolve(path).unwrap_or_else(|| path.to_owned());
        match self {
            Self::Unix => resolved,
            Self::Windows => plain(&resolved).to_lowercase(),
        }
    }

    /// `cmd.exe` refuses to work in a folder on a share.
    pub fn can_work_in(self, path: &str) -> bool {
        self == Self::Unix || !plain(path).starts_with(r"\\")
    }

    /// The digest in the name of a daemon's socket or pipe, if it is a name that CodeGraph gives.
    pub fn digest_in(self, address: &str) -> Option<&str> {
        let digest = match self {
            Self::Unix => address
                .strip_prefix('/')
                .and_then(|path| path.rsplit('/').next()?.strip_prefix("codegraph-")?.strip_suffix(".sock")),
            Self::Windows => address.strip_prefix(r"\\.\pipe\codegraph-"),
        };
        digest.filter(|digest| digest.len() == 16 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }
}

/// A Windows path with backslashes, without the verbatim prefix, and ending in one only as a drive's root.
fn plain(path: &str) -> String {
    let path = path.replace('/', r"\");
    let path = match path.strip_prefix(r"\\?\") {
        Some(rest) => match rest.split_at_checked(4) {
            Some((unc, share)) if unc.eq_ignore_ascii_case(r"UNC\") => format!(r"\\{share}"),
            _ => rest.to_owned(),
        },
        None => path,
    };
    let path = path.trim_end_matches('\\');
    if path.len() == 2 && path.ends_with(':') { format!(r"{path}\") } else { path.to_owned() }
}

/// Where WSL mounts a drive of Windows.
pub fn is_drive_mount(path: &str) -> bool {
    let drive = path.strip_prefix("/mnt/").and_then(|rest| rest.split('/').next());
    drive.is_some_and(|drive| matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic()))
}

#[cfg(test)]
mod tests {
    use super::System::{Unix, Windows};
    use super::*;

    /// As Windows resolves paths with `Y:` mapped to a share.
    fn mapped(path: &str) -> Option<String> {
        Some(format!(r"\\?\UNC\Server\Share{}", path.strip_prefix(['Y', 'y'])?.strip_prefix(':')?))
    }

    #[test]
    fn a_mapped_drive_its_share_and_other_cases_are_one_project() {
        for path in [r"Y:\Ärger", r"y:/ärger/", r"\\server\share\ÄRGER\", r"\\?\unc\SERVER\share\Ärger"] {
            assert_eq!(Windows.identity(path, mapped), r"\\server\share\ärger", "{path}");
        }
        assert_eq!(Windows.identity(r"Y:\", mapped), Windows.identity("//server/share", mapped));
        assert_eq!(Windows.identity(r"\\?\C:\", mapped), r"c:\");
        assert_ne!(Windows.identity(r"Z:\Ärger", mapped), Windows.identity(r"Y:\Ärger", mapped));
    }

    #[test]
    fn case_and_backslashes_tell_projects_apart_on_unix() {
        assert_eq!(Unix.identity(r"/a/B\", |_| None), r"/a/B\");
        assert_eq!(Unix.argument(r"/a/B\"), r"/a/B\");
    }

    #[test]
    fn an_argument_keeps_its_case_and_every_odd_character() {
        assert_eq!(Windows.argument(r"\\?\C:\A %PATH% & ^b\"), r"C:\A %PATH% & ^b");
        assert_eq!(Windows.argument(r"\\?\UNC\Server\Share\x"), r"\\Server\Share\x");
        assert_eq!(Windows.argument(r"Y:\"), r"Y:\.");
    }

    #[test]
    fn a_share_is_no_working_directory_on_windows() {
        assert!(!Windows.can_work_in(r"\\?\UNC\server\share") && !Windows.can_work_in(r"\\server\share"));
        assert!(Windows.can_work_in(r"\\?\C:\Users") && Unix.can_work_in("//server/share"));
    }

    #[test]
    fn only_a_local_address_with_codegraphs_name_has_a_digest() {
        let digest = "0123456789abcdef";
        assert_eq!(Windows.digest_in(&format!(r"\\.\pipe\codegraph-{digest}")), Some(digest));
        assert_eq!(Unix.digest_in(&format!("/tmp/codegraph-{digest}.sock")), Some(digest));
        assert_eq!(Windows.digest_in(&format!(r"\\host\pipe\codegraph-{digest}")), None);
        assert_eq!(Windows.digest_in(r"\\.\pipe\codegraph-..\..\..\C:\file"), None);
        assert_eq!(Unix.digest_in(&format!("codegraph-{digest}.sock")), None);
    }

    #[test]
    fn a_drive_mount_has_one_letter() {
        assert!(is_drive_mount("/mnt/c") && is_drive_mount("/mnt/D/code"));
        assert!(!is_drive_mount("/mnt/data") && !is_drive_mount("/mnt/") && !is_drive_mount("/c"));
    }
}
