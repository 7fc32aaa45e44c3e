//! The user's other MCP servers: read from config files, and spoken to through rmcp's client.

pub mod config;
mod connection;
mod connector;
mod entry;
mod handshake;
mod http;
mod lists;
mod relay;
mod session;
mod upkeep;
mod variables;

pub use connector::ServerConnector;
pub use entry::Entry;
