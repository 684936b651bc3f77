//! What every other part stands on: the disk, the environment, processes, git and findings.

pub mod disk;
pub mod durable;
pub mod environment;
pub mod finding;
pub mod git;
pub mod machine;
pub mod npm;
pub mod process;
pub mod wait;
