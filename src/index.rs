#![allow(warnings)]
use crate::{environment::Environment, finding::Finding, policy::*, run::Run};
pub struct Due {
    pub findings: Vec<Finding>,
}
pub struct Started;
pub struct Event;
impl Event {
    pub fn is_failure(&self) -> bool {
        false
    }
    pub fn to_string(&self) -> String {
        String::new()
    }
}
impl Started {
    pub fn follow(self, _: impl FnMut(Event)) {}
}
impl Due {
    pub fn start(&self, _: &Environment) -> Result<Option<Started>, Finding> {
        Ok(None)
    }
}
pub fn due(_: &Run, _: &[HarnessName]) -> Due {
    Due { findings: vec![] }
}
pub fn usable(_: &camino::Utf8Path) -> Option<camino::Utf8PathBuf> {
    None
}
pub fn prefetch(_: &Environment, _: Upkeep, _: &str, _: usize) -> Option<String> {
    None
}
