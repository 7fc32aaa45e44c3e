//! What a restart deletes.

use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

/// Deletes the cache folder and the Python bytecode in the bot's folder, following no symlink. Returns
/// what could not be deleted.
pub fn clear(cache_dir: &Path, bot_dir: &Path) -> Vec<String> {
    let mut failures = Vec::new();
    let mut check = |path: &Path, removed: io::Result<()>| match removed {
        Err(error) if error.kind() != io::ErrorKind::NotFound => failures.push(format!("{}: {error}", path.display())),
        _ => {}
    };
    check(cache_dir, fs::remove_dir_all(cache_dir));

    let mut entries = WalkDir::new(bot_dir).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let Ok(entry) = entry else { continue };
        let (path, name) = (entry.path(), entry.file_name());
        if entry.file_type().is_dir()
            && ["__pycache__", "target", ".git", ".bothost"].iter().any(|special| name == *special)
        {
            entries.skip_current_dir();
            if name == "__pycache__" {
                check(path, fs::remove_dir_all(path));
            }
        } else if entry.file_type().is_file() && path.extension().is_some_and(|end| end == "pyc" || end == "pyo") {
            check(path, fs::remove_file(path));
        }
    }
    failures
}
