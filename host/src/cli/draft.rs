//! Creates a folder whole or not at all.

use std::fs;
use std::path::Path;

/// Has `fill` write into a hidden draft beside `dir`, which then takes its name. That fails if `dir` holds
/// anything, so nothing is ever overwritten.
pub fn create_whole(dir: &Path, fill: impl FnOnce(&Path) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let parent = dir.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    let scratch = tempfile::tempdir_in(parent)?;
    // The temporary folder is private to its owner, which the result should not be.
    let draft = scratch.path().join("draft");
    fs::create_dir(&draft)?;
    fill(&draft)?;
    Ok(fs::rename(draft, dir)?)
}
