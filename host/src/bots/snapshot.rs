//! Tells whether a bot's files have changed since it was loaded.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::SystemTime;

use walkdir::WalkDir;

/// What tools write beside a bot's files is no change to the bot.
const BY_PRODUCTS: [&str; 4] = ["target", "__pycache__", "node_modules", "Cargo.lock"];

#[derive(Clone, PartialEq)]
pub struct Snapshot {
    roots: Vec<PathBuf>,
    digest: u64,
    /// When a file under a `src` folder was last edited.
    pub newest_source: Option<SystemTime>,
}

impl Snapshot {
    /// Starts at once, on another thread.
    pub fn take(roots: Vec<PathBuf>) -> impl Future<Output = Option<Self>> {
        let task = tokio::task::spawn_blocking(move || Self::read(roots));
        async { task.await.ok() }
    }

    pub async fn is_outdated(&self) -> bool {
        Self::take(self.roots.clone()).await.as_ref() != Some(self)
    }

    fn read(roots: Vec<PathBuf>) -> Self {
        let (mut digest, mut newest_source) = (0u64, None);
        for root in &roots {
            let entries = WalkDir::new(root).follow_links(true).into_iter().filter_entry(|entry| {
                let name = entry.file_name();
                entry.depth() == 0
                    || !name.as_encoded_bytes().starts_with(b".") && BY_PRODUCTS.iter().all(|skipped| name != *skipped)
            });
            for entry in entries.flatten() {
                let file = entry.metadata().ok().filter(|metadata| metadata.is_file());
                let modified = file.as_ref().and_then(|metadata| metadata.modified().ok());
                let mut hasher = DefaultHasher::new();
                (entry.path(), file.map(|metadata| metadata.len()), modified).hash(&mut hasher);
                digest = digest.wrapping_add(hasher.finish());
                if entry.path().starts_with(root.join("src")) {
                    newest_source = newest_source.max(modified);
                }
            }
        }
        Self { roots, digest, newest_source }
    }
}
