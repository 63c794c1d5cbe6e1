//! Topic rules, modes and verdicts.

pub mod rules;
