//! Results in the shapes that agents rely on.

use bothost_plugin::Failure;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

pub fn text(text: String) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(text)])
}

/// The same JSON as structured content and as text. `"success": false` makes it an error.
pub fn data(value: Value) -> CallToolResult {
    let mut result = text(value.to_string());
    result.is_error = Some(value["success"] == false);
    result.structured_content = Some(value);
    result
}

pub fn failure(failure: &Failure) -> CallToolResult {
    let mut result = data(json!(failure));
    result.is_error = Some(true);
    result
}
