//! Hooks that outlast other tools' writes and newer releases of a harness.
