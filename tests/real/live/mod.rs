//! `doctor --live`, judged by the tests' own drivers.

mod generate;
mod generated;
mod promises;
mod setting;
