//! `bothost call`.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use rmcp::model::{JsonObject, ServerResult};
use serde_json::{Value, json};

use super::terminal;
use crate::hub::Hub;

pub fn parse_arguments(text: Option<&str>) -> anyhow::Result<JsonObject> {
    let text = match text {
        Some("-") => io::read_to_string(io::stdin())?,
        text => text.unwrap_or("{}").into(),
    };
    serde_json::from_str(&text).context("the arguments must be one JSON object, such as '{\"name\": \"Ada\"}'")
}

pub async fn run(hub: &Arc<Hub>, tool: &str, arguments: JsonObject) -> anyhow::Result<ExitCode> {
    hub.problems().iter().for_each(|problem| eprintln!("error: {problem}"));
    let server = arguments.get("server").and_then(Value::as_str);
    let mut needed = hub.enabled();
    needed.retain(|member| hub.may_need(member, tool, server));
    terminal::start(&needed).await;

    let result = terminal::with_progress(async |caller| hub.call_tool(tool, arguments, caller).await).await;
    let ServerResult::CallToolResult(result) =
        result.map_err(|error| anyhow!("{}", error.message.replace("list_tools shows", "`bothost list` shows")))?
    else {
        return Ok(ExitCode::SUCCESS);
    };
    for block in &result.content {
        terminal::print(&block.as_text().map_or_else(|| json!(block).to_string(), |block| block.text.clone()));
    }
    if let (true, Some(data)) = (result.content.is_empty(), &result.structured_content) {
        terminal::print(&data.to_string());
    }
    Ok(if result.is_error == Some(true) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
