//! `doctor --live`, judged by the tests' own drivers.

mod promises;
mod setting;
