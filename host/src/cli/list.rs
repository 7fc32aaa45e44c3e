//! `bothost list`.

use std::process::ExitCode;
use std::sync::Arc;

use serde_json::Value;

use super::terminal;
use crate::hub::Hub;

pub async fn run(hub: &Arc<Hub>, json: bool) -> anyhow::Result<ExitCode> {
    terminal::start(&hub.enabled()).await;
    let (mut listing, table) = (hub.list_servers().await, hub.table());
    let mut lines = Vec::new();
    for (server, member) in listing["servers"].as_array_mut().into_iter().flatten().zip(hub.members()) {
        let tools: Vec<_> = table.tools_of(&member).map(|entry| entry.name.as_str()).collect();
        let text = |key: &str| server[key].as_str().unwrap_or_default();
        lines.push(format!(
            "{} ({}): {}, {}",
            member.name(),
            text("kind"),
            text("status"),
            terminal::count(tools.len(), "tool")
        ));
        lines.extend(text("last_error").lines().map(|line| format!("  ! {line}")));
        lines.extend(tools.iter().map(|tool| format!("  {tool}")));
        server["tool_names"] = Value::from(tools);
    }
    if json {
        terminal::print(&format!("{listing:#}"));
    } else {
        lines.iter().for_each(|line| terminal::print(line));
        hub.problems().iter().for_each(|problem| eprintln!("error: {problem}"));
    }
    Ok(ExitCode::SUCCESS)
}
