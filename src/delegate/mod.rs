//! Work that is handed to a child Pi. The engine never imports this.

#[allow(dead_code)]
pub mod pi;
