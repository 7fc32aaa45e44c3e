//! Steady calls to bots and servers while, at random, they are restarted, killed, frozen and given broken
//! files. The seed chooses the faults; the system's timing chooses which calls they hit.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::process::{self, Running, Signal, free_port};
use crate::{Client, Project, Reply, wait_until};

/// Each member, and the tool of it that writes to the ledger. The folder bot has none.
const TARGETS: [(&str, &str); 5] = [
    ("native", "native_do_run"),
    ("piped", "piped__run"),
    ("web", "web__run"),
    ("stateless", "stateless__run"),
    ("folder", "folder_x_one"),
];
const BEHAVIOR: &str = "bots/folder/behaviors/x/behavior.json";

#[derive(Debug, Default)]
pub struct Summary {
    pub faults: BTreeMap<&'static str, u64>,
    pub succeeded: u64,
    pub failed: u64,
    pub errors: BTreeMap<String, u64>,
    /// After a quarter of the faults, and after all.
    pub footprints: Vec<Footprint>,
}

#[derive(Debug)]
pub struct Footprint {
    pub resident_kib: u64,
    pub descriptors: usize,
    pub processes: usize,
    pub files: usize,
}

struct World<'a> {
    project: &'a Project,
    client: &'a Client,
    web: HashMap<&'static str, (u16, Running)>,
    random: fastrand::Rng,
}

/// Goes on until it has caused `faults` faults and `least` has passed. Panics if a promise is broken.
pub fn run(seed: u64, faults: u64, least: Duration) -> Summary {
    let project = Project::default();
    let web: HashMap<_, _> = ["web", "stateless"]
        .map(|name| (name, free_port()))
        .map(|(name, port)| (name, (port, start_web(&project, name, port))))
        .into();
    let url = |name| json!({ "url": format!("http://127.0.0.1:{}/mcp", web[name].0) });
    project.faulty("native", json!({})).folder_bot("folder", "x");
    project.servers(json!({ "piped": Project::mock(&[]), "web": url("web"), "stateless": url("stateless") }));
    let mut client = project.serve();
    let mut world = World { project: &project, client: &client, web, random: fastrand::Rng::with_seed(seed) };

    let mut summary = Summary::default();
    let mut promises = Vec::new();
    for (phase, share) in [1, 3].into_iter().enumerate() {
        let (calm, began) = (AtomicBool::new(false), Instant::now());
        thread::scope(|scope| {
            let (client, calm) = (&client, &calm);
            let callers = Vec::from_iter(
                (0..2 * TARGETS.len())
                    .map(|n| scope.spawn(move || call_steadily(client, TARGETS[n / 2].1, (phase, n), calm))),
            );
            let chaos = scope.spawn(|| {
                for _ in (0..).take_while(|&n| n < faults * share / 4 || began.elapsed() < least * share as u32 / 4) {
                    *summary.faults.entry(world.fault()).or_default() += 1;
                }
            });
            let outcome = chaos.join();
            calm.store(true, Relaxed);
            promises.extend(callers.into_iter().flat_map(|caller| caller.join().unwrap()));
            outcome.unwrap();
        });
        summary.footprints.push(world.footprint());
    }
    drop(world);

    let ledger = project.read("ledger");
    let mut runs = HashMap::<&str, u32>::new();
    ledger.lines().for_each(|mark| *runs.entry(mark).or_default() += 1);
    for Promise { mark, error, runs: allowed } in promises {
        assert!(
            allowed.contains(runs.get(mark.as_str()).unwrap_or(&0)),
            "{mark} ran {:?} times after {error:?}",
            runs.get(mark.as_str())
        );
        *(if error.is_some() { &mut summary.failed } else { &mut summary.succeeded }) += 1;
        error.into_iter().for_each(|error| *summary.errors.entry(error).or_default() += 1);
    }
    let (requests, responses) = client.tally();
    assert_eq!(requests, responses);
    let [early, late] = &summary.footprints[..] else { unreachable!() };
    assert!(
        late.descriptors <= early.descriptors && (late.processes, late.files) == (early.processes, early.files),
        "{summary:?}"
    );
    // Each of the five logs may still be growing to its limit.
    assert!(late.resident_kib <= early.resident_kib + 5 * 1024, "{summary:?}");
    let family = process::descendants(client.pid());
    assert!(client.hang_up() && family.into_iter().all(|pid| !process::is_alive(pid)));
    summary
}

fn start_web(project: &Project, name: &str, port: u16) -> Running {
    project.mock_on(port, if name == "stateless" { &["--stateless"] } else { &["--stale", "400"] })
}

/// How often a call's side effect may have happened, by its answer.
struct Promise {
    mark: String,
    error: Option<String>,
    runs: std::ops::RangeInclusive<u32>,
}

fn call_steadily(client: &Client, tool: &str, caller: (usize, usize), calm: &AtomicBool) -> Vec<Promise> {
    let marks = (0..10_000_000).take_while(|_| !calm.load(Relaxed)).map(|n| format!("{}-{}-{n}", caller.0, caller.1));
    let call = |mark: String| {
        sleep(Duration::from_millis(3));
        let reply = client.call(tool, json!({ "mark": mark }));
        let error = (!reply.is_ok()).then(|| reply.failure()["error"].as_str().unwrap().to_owned());
        let runs = match error.as_deref() {
            None if tool.starts_with("folder") => 0..=0,
            None => 1..=1,
            Some("Call interrupted") if reply.message().contains("outcome unknown") => 0..=1,
            Some("Server unavailable" | "Server stopped") => 0..=0,
            _ => panic!("{tool} gave an error that the design does not allow: {}", reply.0),
        };
        Promise { mark, error, runs }
    };
    marks.map(call).collect()
}

impl World<'_> {
    fn pause(&mut self) {
        sleep(Duration::from_millis(self.random.u64(..60)));
    }

    fn restart(&self, name: &str) -> Reply {
        self.client.control("restart", name)
    }

    fn fault(&mut self) -> &'static str {
        self.pause();
        let (name, tool) = TARGETS[self.random.usize(..TARGETS.len())];
        let own = || self.client.server(name)["pid"].as_u64().map(|pid| pid as u32);
        let Some(pid) = self.web.get(name).map(|(_, server)| server.pid()).or_else(own) else {
            // It is on its way back, or has used up its five tries.
            self.restart(name).data();
            return "restart";
        };
        match (self.random.u8(..7), name) {
            (0, _) => {
                self.restart(name).data();
                "restart"
            }
            (1, _) => {
                process::freeze(pid);
                self.pause();
                process::signal(pid, Signal::CONT);
                "freeze"
            }
            (2, _) => {
                self.client.control("stop", name).data();
                self.pause();
                self.client.control("start", name).data();
                "stop"
            }
            (3, "native" | "folder") => {
                process::freeze(pid);
                self.client.call(&format!("{name}_restart_server"), json!({ "force": true })).data();
                "force"
            }
            (4, "native" | "piped") => {
                self.client.call(tool, json!({ "fault": "segfault", "exit": true })).failure();
                self.wait_until_replaced(name, pid);
                "crash"
            }
            (5, _) => self.break_file(name),
            (kind, _) => {
                if kind == 6 {
                    process::freeze(pid);
                    self.pause();
                }
                process::signal(pid, Signal::KILL);
                match self.web.remove(name) {
                    Some((port, mut dead)) => {
                        dead.kill();
                        self.pause();
                        self.web.insert(name, (port, start_web(self.project, name, port)));
                    }
                    None => self.wait_until_replaced(name, pid),
                }
                "kill"
            }
        }
    }

    /// So that no later fault signals a pid that is no longer this member's.
    fn wait_until_replaced(&self, name: &str, pid: u32) {
        wait_until("the death is noticed", || self.client.server(name)["pid"] != pid);
    }

    fn break_file(&mut self, name: &str) -> &'static str {
        let file = match name {
            "native" => "bots/native/bot_config.json",
            "folder" => BEHAVIOR,
            _ => "mcp.json",
        };
        let whole = self.project.read(file);
        self.project.write(file, &whole.as_bytes()[..self.random.usize(..whole.len())]);
        assert_eq!(self.restart(name).is_ok(), file == "mcp.json");
        self.pause();
        self.project.write(file, whole);
        self.restart(name).data();
        "broken file"
    }

    /// With everything freshly started and no call in flight.
    fn footprint(&self) -> Footprint {
        self.client.call("mcp_control", json!({ "action": "restart-all" })).data();
        TARGETS.iter().for_each(|(_, tool)| drop(self.client.call(tool, json!({})).text()));
        let front = self.client.pid();
        // The fixture keeps no socket open, so what closes in the background has closed when this is steady.
        let mut counts = Vec::new();
        wait_until("the descriptors are steady", || {
            counts.push(process::descriptors(front));
            counts.len() > 60 && counts[counts.len() - 60..].iter().all(|count| Some(count) == counts.last())
        });
        let (resident_kib, processes) =
            (process::figure(front, "status", "RssAnon:"), process::descendants(front).len());
        Footprint {
            resident_kib,
            descriptors: process::descriptors(front),
            processes,
            files: self.project.files(".bothost").len(),
        }
    }
}
