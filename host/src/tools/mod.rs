//! The rules for any tool, whoever offers it: its name, its schema, its arguments and its results.

pub mod arguments;
pub mod names;
pub mod results;
pub mod schema;
