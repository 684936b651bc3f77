//! Work that is handed to a child Pi. The engine never imports this.

pub mod brief;
#[allow(dead_code)]
pub mod pi;
