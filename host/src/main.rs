//! bothost: the one MCP server that never has to be reconnected. `docs/architecture.md` is the map.

// rmcp marks logging, sampling and roots as deprecated, and clients and servers still use them.
#![allow(deprecated)]

mod bots;
mod child;
mod cli;
mod front;
mod hosts;
mod hub;
mod limits;
mod lock;
mod log;
#[allow(unsafe_code)]
mod platform;
mod servers;
mod supervisor;
mod tools;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
