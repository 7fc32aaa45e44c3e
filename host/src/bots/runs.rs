//! `.bothost/run/<bot>/`: for each host process, a record and the staged copy of its library. Both are
//! named `<front pid>-<number>`. The records let a restart find orphans without reading every process.

use std::collections::HashSet;
use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::platform::{self, Identity, Signal};

/// The files of one host process. Dropping it deletes them.
pub struct Run {
    stem: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    pid: u32,
    start_time: u64,
    front_pid: u32,
    bot_dir: PathBuf,
}

impl Run {
    pub fn new(run_dir: &Path) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // A front in another container may have the same pid.
        let number = COUNT.fetch_add(1, Relaxed) << 24 | fastrand::u64(..1 << 24);
        Self { stem: run_dir.join(format!("{}-{number:x}", std::process::id())) }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        vec![self.stem.with_extension("json"), self.stem.with_extension(DLL_EXTENSION)]
    }

    /// A host loads a copy, because writing over a loaded library crashes it.
    pub async fn stage(&self, library: &Path) -> io::Result<PathBuf> {
        let staged = self.stem.with_extension(DLL_EXTENSION);
        // Created here, so that a copy which outlives this `Run` writes into a file that is deleted.
        let (mut from, mut to) = (fs::File::open(library)?, fs::File::create_new(&staged)?);
        tokio::task::spawn_blocking(move || io::copy(&mut from, &mut to)).await??;
        Ok(staged)
    }

    /// A project that cannot be written to still runs its bots, only without this safety net.
    pub fn record(&self, pid: u32, bot_dir: &Path) {
        let Some(Identity { start_time, .. }) = platform::inspect(pid) else { return };
        let record = Record { pid, start_time, front_pid: std::process::id(), bot_dir: bot_dir.into() };
        let _ = serde_json::to_vec(&record).map(|json| fs::write(self.stem.with_extension("json"), json));
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.files().into_iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

impl Record {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// The recorded host, unless it is gone or its pid now belongs to something else.
    fn host(&self) -> Option<Identity> {
        platform::inspect(self.pid).filter(|found| {
            // A start time is whole seconds after boot, and the time of boot moves when the clock is set.
            found.is_ours
                && found.start_time.abs_diff(self.start_time) <= 1
                && found.arguments.ends_with(&["host".into(), self.bot_dir.clone().into()])
        })
    }
}

fn files(run_dir: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(run_dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn records(run_dir: &Path) -> impl Iterator<Item = (PathBuf, Record)> {
    let json = files(run_dir).filter(|path| path.extension().is_some_and(|end| end == "json"));
    json.filter_map(|path| Record::read(&path).map(|record| (path, record)))
}

/// Ends this bot's hosts whose front is gone, with their children, and returns their pids.
pub async fn end_orphans(run_dir: &Path, bot_dir: &Path, grace: Duration) -> Vec<u32> {
    // A process gets another parent the moment that its own dies.
    let is_orphan = |record: &Record| {
        record.bot_dir == bot_dir && record.host().is_some_and(|host| host.parent != Some(record.front_pid))
    };
    let mut pids: Vec<_> =
        records(run_dir).filter(|(_, record)| is_orphan(record)).map(|(_, record)| record.pid).collect();
    pids.sort_unstable();
    pids.iter().for_each(|&pid| platform::signal_one(pid, Signal::TERM));

    let kill_at = Instant::now() + grace;
    let mut left = pids.clone();
    while !left.is_empty() && kill_at.elapsed() < Duration::from_secs(2) {
        sleep(Duration::from_millis(5)).await;
        left.retain(|&pid| {
            let family = platform::family(pid);
            if Instant::now() >= kill_at || !family.contains(&pid) {
                family.iter().for_each(|&member| platform::signal_one(member, Signal::KILL));
            }
            !family.is_empty()
        });
    }
    pids
}

/// Deletes the files that no live host uses.
pub fn remove_unused(run_dir: &Path) {
    let (live, dead): (Vec<_>, _) = records(run_dir).partition(|(_, record)| record.host().is_some());
    let stems = |records: Vec<(PathBuf, _)>| {
        records.into_iter().map(|(path, _)| path.with_extension("")).collect::<HashSet<_>>()
    };
    let (live, dead) = (stems(live), stems(dead));
    for file in files(run_dir) {
        let stem = file.with_extension("");
        // Another front has staged a library and not yet recorded its host.
        let is_starting = || {
            let front = stem.file_name().and_then(|name| name.to_str()?.split_once('-')?.0.parse().ok());
            front.is_some_and(|front| front != std::process::id() && platform::inspect(front).is_some())
        };
        if dead.contains(&stem) || !live.contains(&stem) && !is_starting() {
            let _ = fs::remove_file(file);
        }
    }
}
