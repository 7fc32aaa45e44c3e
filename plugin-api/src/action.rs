use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::wire::{ActionInfo, Head};
use crate::{Call, Failure, Output, Result};

pub(crate) type Handler = Box<dyn Fn(Map<String, Value>, &Call) -> Result<(Head, String)> + Send + Sync>;

/// One tool, with more to say than [`Behavior::action`](crate::Behavior::action) can.
///
/// ```
/// # use bothost_plugin::{Action, Bot, Call};
/// let now = Action::new("pid", "Tell the process id", |(): (), _: &Call| Ok(std::process::id()));
/// Bot::new("Knows its process").behavior("ask", |ask| ask.with(now.read_only().triggers(["which.*process"])));
/// ```
pub struct Action {
    pub(crate) info: ActionInfo,
    pub(crate) handler: Handler,
}

impl Action {
    /// An action that runs `handler`. Its argument type is a struct, whose fields and doc comments
    /// become the tool's input schema, or `()` for no arguments. [`Output`] lists what it may return.
    pub fn new<A, R>(
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(A, &Call) -> Result<R> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: Output,
    {
        let input = std::mem::take(schemars::schema_for!(A).ensure_object());
        let takes_nothing = input.get("type").is_some_and(|kind| kind == "null");
        let shape = R::shape();
        let info = ActionInfo {
            name: name.into(),
            description: description.into(),
            input_schema: if takes_nothing { Map::new() } else { input },
            output_schema: shape.schema,
            ..ActionInfo::default()
        };
        let handler = move |arguments, call: &Call| {
            let arguments = if takes_nothing { Value::Null } else { Value::Object(arguments) };
            let arguments = serde_path_to_error::deserialize(arguments)
                .map_err(|error| Failure::new("Invalid arguments", error.to_string()))?;
            handler(arguments, call)?.encode(shape.wrapped)
        };
        Self { info, handler: Box::new(handler) }
    }

    /// Phrases that should make a chat choose this tool. They go into its description as written.
    pub fn triggers(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.info.triggers.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Says that it changes nothing. Clients may then skip asking the user, and bothost repeats it
    /// once if the bot dies during the call.
    pub fn read_only(mut self) -> Self {
        self.info.read_only = true;
        self
    }

    /// Says that running it twice is the same as running it once, so bothost repeats it once if the
    /// bot dies during the call.
    pub fn idempotent(mut self) -> Self {
        self.info.idempotent = true;
        self
    }

    /// Says that it may delete or overwrite something.
    pub fn destructive(mut self) -> Self {
        self.info.destructive = true;
        self
    }

    /// Says that it leads to other actions, as a workflow's tools do. On the bot itself
    /// ([`Bot::with`](crate::Bot::with)), such an action stays listed under `--tools compact`.
    pub fn navigation(mut self) -> Self {
        self.info.navigation = true;
        self
    }
}
