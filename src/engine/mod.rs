//! Wants, live files and the ledger become a plan, and the plan becomes writes. The engine is the only
//! writer of a harness's files, and knows no harness and no kind of rule.

pub mod apply;
mod bounds;
mod files;
pub mod history;
pub mod ledger;
pub mod plan;
pub mod receipt;
pub mod script;
mod subject;
mod survey;
mod wants;

pub use bounds::Bounds;
pub use files::{File, Files};
pub use subject::{Rulebook, Subject, contradiction};
pub use survey::Survey;
pub use wants::{Certainty, Goal, Lock, OnDelete, Owner, Target, Want, Wanted, Yields};
