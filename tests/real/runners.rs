//! The packages that run Pi's agents, each with its own reading of a tool list.
