//! Work that is handed to a child Pi. The engine never imports this.

pub mod brief;
pub mod pi;
pub mod subagent;
