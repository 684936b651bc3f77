//! A removed or hidden tool is no longer offered, or its rule is unmet.
