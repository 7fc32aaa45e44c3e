//! What `bothost check` tells the author of a folder that loads but may not do what was meant.

use std::collections::BTreeSet;
use std::path::Path;

use crate::layout::{Layout, Sheet};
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
            let fix = match behavior.folder {
                Some(_) => "add base actions, or \"actions_workflow\" in its behavior.json",
                None => "the config lists it, and behaviors/ has no folder of that name",
            };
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
            let fix =
                "if it or its folder is misspelt, rename it; else list it in \"attach\", or move it under disabled/";
            warnings.push(format!("{}: no action attaches this file; {fix}", file.path.display()));
        }
    }
    warnings.extend(instruction_files.into_iter().flat_map(|path| misspelt(path).into_iter().chain(unfilled(path))));
    warnings
}

/// Unknown keys are ignored, so a slip of the hand would lose its text without a word.
fn misspelt(path: &Path) -> Vec<String> {
    let (Ok(json), Ok(text)) = (files::read_json(path), files::read_text(path)) else { return Vec::new() };
    let workflow = json["actions_workflow"].get("actions").unwrap_or(&json["actions_workflow"]);
    let objects = workflow.as_array().into_iter().flatten().chain([&json]).filter_map(|sheet| sheet.as_object());
    let warn = |key: &String| {
        let distance = |known: &str| strsim::damerau_levenshtein(&key.to_lowercase(), known);
        let meant = Sheet::KEYS
            .into_iter()
            .min_by_key(|known| distance(known))
            .filter(|known| (1..=1 + known.len() / 10).contains(&distance(known)))?;
        let line = text.lines().position(|line| line.contains(&format!("\"{key}\"")))? + 1;
        Some(format!("{}:{line}: the key \"{key}\" is ignored; write \"{meant}\" if that is meant", path.display()))
    };
    objects.flat_map(|object| object.keys()).filter_map(warn).collect()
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
