//! `{name}` and `{{name}}` in a bot's text.

use std::ops::Range;

const PROJECT: [&str; 3] = ["project_area", "project_path", "workspace"];
const BOT: [&str; 2] = ["bot", "agent_name"];

pub struct Values {
    pub project: String,
    pub bot: String,
    pub behavior: String,
}

impl Values {
    /// The same values as they must be written inside a JSON string.
    pub fn escaped(&self) -> Self {
        let escape = |text: &str| {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        Self { project: escape(&self.project), bot: escape(&self.bot), behavior: escape(&self.behavior) }
    }

    /// Fills the known placeholders in one pass, so that braces in a value stay as they are.
    pub fn fill(&self, text: &str) -> String {
        let mut filled = String::with_capacity(text.len());
        let mut copied = 0;
        for (span, name) in find(text).filter(|(_, name)| is_known(name)) {
            filled += &text[copied..span.start];
            filled += match name {
                "behavior" => &self.behavior,
                _ if BOT.contains(&name) => &self.bot,
                _ => &self.project,
            };
            copied = span.end;
        }
        filled + &text[copied..]
    }
}

pub fn is_known(name: &str) -> bool {
    name == "behavior" || PROJECT.contains(&name) || BOT.contains(&name)
}

/// Each placeholder's place, with its braces, and its name.
pub fn find(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(|(open, _)| {
        let inside = &text[open + 1..];
        let name = &inside[..inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?];
        let after = inside[name.len()..].strip_prefix('}').filter(|_| !name.is_empty())?;
        let double = usize::from(text[..open].ends_with('{') && after.starts_with('}'));
        Some((open - double..open + name.len() + 2 + double, name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_names_are_filled_once_and_other_braces_stay() {
        let values = Values { project: "/p/{bot}".into(), bot: "b".into(), behavior: "é".into() };
        let text = "{workspace} {{bot}} {{{behavior}}} {{agent_name} {other} {{other}} {} {é} {bot";
        assert_eq!(values.fill(text), "/p/{bot} b {é} {b {other} {{other}} {} {é} {bot");
    }
}
