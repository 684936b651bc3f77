//! Nothing that a project names is run or read before the user trusts it.
