//! What `bothost check` tells the author of a folder that loads but may not do what was meant.

use std::collections::BTreeSet;
use std::path::Path;

use crate::layout::Layout;
use crate::{attachments, files, placeholders};

pub fn warnings(layout: &Layout) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut instruction_files: BTreeSet<_> = layout.own.files.iter().collect();
    if layout.behaviors.is_empty() {
        warnings.push(format!("{}: the bot has no behaviors; add a folder under behaviors/", layout.dir.display()));
    }
    for behavior in &layout.behaviors {
        let place = behavior.folder.as_ref().map_or(&layout.dir, |folder| &folder.path).display();
        if behavior.actions.is_empty() {
            let fix = "add base actions, or \"actions_workflow\" in its behavior.json";
            warnings.push(format!("{place}: the behavior {} has no actions; {fix}", behavior.name));
        }
        instruction_files.extend(&behavior.own.files);
        for action in &behavior.actions {
            instruction_files.extend(action.base.files.iter().chain(&action.own.files));
            if action.base.sheets.iter().chain(&action.own.sheets).all(|sheet| sheet.instructions.is_null()) {
                let fix = "give it \"instructions\", or the name of a base action";
                warnings.push(format!("{place}: the action {} has no instructions; {fix}", action.name));
            }
        }
        for file in attachments::unattached(layout, behavior).unwrap_or_default() {
            let fix = "add it to an action's \"attach\", or move it into a folder named disabled";
            warnings.push(format!("{}: no action attaches this file; {fix}", file.path.display()));
        }
    }
    warnings.extend(instruction_files.into_iter().filter_map(|path| unfilled(path)));
    warnings
}

fn unfilled(path: &Path) -> Option<String> {
    let text = files::read_text(path).ok()?;
    let unknown: Vec<_> = placeholders::find(&text).filter(|(_, name)| !placeholders::is_known(name)).collect();
    let line = text[..unknown.first()?.0.start].matches('\n').count() + 1;
    let spelled: BTreeSet<_> = unknown.into_iter().map(|(span, _)| &text[span]).collect();
    Some(format!(
        "{}:{line}: nothing fills {}; write the value out, unless the agent is meant to work it out",
        path.display(),
        Vec::from_iter(spelled).join(", "),
    ))
}
