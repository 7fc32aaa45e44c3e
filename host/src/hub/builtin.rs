//! The descriptions and schemas of bothost's own tools.

use std::sync::{Arc, LazyLock};

use bothost_plugin::Failure;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::supervisor::OfferedTool;
use crate::tools::arguments::Checker;

pub const RESTART: &str = "restart_server";
pub const CONTROL_ACTIONS: [&str; 7] = ["start", "stop", "restart", "start-all", "stop-all", "restart-all", "list"];

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    Control,
    ListServers,
    ListTools,
    ExecuteTool,
    AddServer,
    RemoveServer,
    GetLogs,
}

struct Definition {
    offered: Arc<OfferedTool>,
    checker: Checker,
}

enum Effect {
    ReadOnly,
    Additive,
    Destructive,
}

static DEFINITIONS: LazyLock<[Definition; 7]> = LazyLock::new(|| Builtin::ALL.map(Builtin::define));
static RESTART_DEFINITION: LazyLock<Definition> = LazyLock::new(|| {
    let properties = json!({
        "force": { "type": "boolean", "default": false, "description": "Kill it at once, with its calls in flight." },
        "build": { "type": "boolean", "default": true, "description": "Run cargo first, if the bot is a crate." },
    });
    define(RESTART, "", Effect::Additive, properties, &[])
});

impl Builtin {
    pub const ALL: [Self; 7] = [
        Self::Control,
        Self::ListServers,
        Self::ListTools,
        Self::ExecuteTool,
        Self::AddServer,
        Self::RemoveServer,
        Self::GetLogs,
    ];

    fn define(self) -> Definition {
        let text = |description: &str| json!({ "type": "string", "description": description });
        let server = text("A bot or server, as list_servers names it.");
        match self {
            Self::Control => define(
                "mcp_control",
                "Start, stop, restart or list bots and MCP servers, with no reconnect. It reads the bots folders and mcp.json again first, so it also starts what is new or edited.",
                Effect::Destructive,
                json!({ "action": { "type": "string", "enum": CONTROL_ACTIONS }, "serverName": text("Needed for start, stop and restart.") }),
                &["action"],
            ),
            Self::ListServers => define(
                "list_servers",
                "List every bot and MCP server with its status and last error. `stale` means that a bot's files changed and it needs a restart.",
                Effect::ReadOnly,
                json!({}),
                &[],
            ),
            Self::ListTools => define(
                "list_tools",
                "List the current tools of bots and servers with their schemas, including those missing from your own tool list. Call them with execute_tool.",
                Effect::ReadOnly,
                json!({ "server": server, "query": text("Words that must all be in a tool's name or description.") }),
                &[],
            ),
            Self::ExecuteTool => define(
                "execute_tool",
                "Call any tool of any bot or server, even one that is missing from your own tool list.",
                Effect::Destructive,
                json!({
                    "server": server,
                    "tool": text("The tool, as list_tools names it."),
                    "args": { "type": "object", "additionalProperties": true, "description": "The tool's arguments." },
                }),
                &["server", "tool"],
            ),
            Self::AddServer => define(
                "add_server",
                "Connect to an MCP server by its Streamable HTTP URL, until bothost exits.",
                Effect::Additive,
                json!({
                    "name": { "type": "string", "minLength": 1, "maxLength": 100, "description": "Its tools become {name}__{tool}." },
                    "url": text("On loopback, or on a host that --allow-connect names."),
                    "headers": { "type": "object", "additionalProperties": { "type": "string" } },
                }),
                &["name", "url"],
            ),
            Self::RemoveServer => define(
                "remove_server",
                "Stop a server and drop its tools. No file is edited; mcp_control's start brings a configured one back.",
                Effect::Destructive,
                json!({ "name": server }),
                &["name"],
            ),
            Self::GetLogs => define(
                "get_logs",
                "Read what a bot or server printed, with its starts and crashes.",
                Effect::ReadOnly,
                json!({
                    "server": server,
                    "lines": { "type": "integer", "minimum": 0, "default": 100 },
                    "after": { "type": "integer", "minimum": 0, "description": "An earlier result's cursor, to read on from there." },
                }),
                &["server"],
            ),
        }
    }

    pub fn offered(self) -> Arc<OfferedTool> {
        DEFINITIONS[self as usize].offered.clone()
    }

    /// It starts or stops things.
    pub fn is_lifecycle(self) -> bool {
        matches!(self, Self::Control | Self::AddServer | Self::RemoveServer)
    }

    pub fn parse<T: DeserializeOwned>(self, arguments: JsonObject) -> Result<T, Failure> {
        DEFINITIONS[self as usize].parse(arguments)
    }
}

impl Definition {
    fn parse<T: DeserializeOwned>(&self, arguments: JsonObject) -> Result<T, Failure> {
        serde_json::from_value(self.checker.check(arguments)?.into())
            .map_err(|error| Failure::new("Invalid arguments", error.to_string()))
    }
}

pub fn restart_tool(bot: &str) -> Arc<OfferedTool> {
    let mut tool = RESTART_DEFINITION.offered.tool.clone();
    tool.name = format!("{bot}_{RESTART}").into();
    tool.description = Some(
        format!(
            "Rebuild and reload {bot} after you edit its code or files. The connection stays, and no call is lost."
        )
        .into(),
    );
    Arc::new(OfferedTool { key: RESTART.into(), tool, essential: true })
}

pub fn parse_restart<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, Failure> {
    RESTART_DEFINITION.parse(arguments)
}

fn define(
    name: &'static str,
    description: &'static str,
    effect: Effect,
    properties: Value,
    required: &[&str],
) -> Definition {
    let mut schema = JsonObject::from_iter([("type".into(), "object".into()), ("properties".into(), properties)]);
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    let hints = ToolAnnotations::new()
        .read_only(matches!(effect, Effect::ReadOnly))
        .destructive(matches!(effect, Effect::Destructive));
    let tool = Tool::new(name, description, schema.clone()).annotate(hints);
    Definition {
        offered: Arc::new(OfferedTool { key: name.into(), tool, essential: true }),
        checker: Checker::new(schema),
    }
}
