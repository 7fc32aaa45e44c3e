//! All that depends on the operating system: signals, sessions, descriptors and the library format.
//!
//! Each child leads a session of its own, and so a process group too. Its *family* is that session,
//! which also holds the descendants that made groups of their own.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};
pub use rustix::process::Signal;
use rustix::process::{self, Pid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::signal::unix::{SignalKind, signal};

/// Gives a child its own session. With `dies_with_us` it also gets SIGTERM if this process is killed.
pub fn isolate(command: &mut Command, dies_with_us: bool) {
    let prepare = move || {
        process::setsid()?;
        #[cfg(target_os = "linux")]
        if dies_with_us {
            process::set_parent_process_death_signal(Some(Signal::TERM))?;
        }
        Ok(())
    };
    // SAFETY: between fork and exec `prepare` makes two system calls, with no lock and no allocation.
    unsafe { command.pre_exec(prepare) };
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

pub fn signal_one(id: u32, signal: Signal) {
    // The only failure is that it has gone already.
    let _ = pid(id).map(|pid| process::kill_process(pid, signal));
}

/// Signals the family of `leader`, apart from this process.
pub fn signal_family(leader: u32, signal: Signal) {
    family(leader).into_iter().for_each(|member| signal_one(member, signal));
}

/// The running members of `leader`'s family, apart from this process.
pub fn family(leader: u32) -> Vec<u32> {
    // One system call per process is far cheaper than having sysinfo read each one's files.
    let ids = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = ids.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    ids.filter(|&id| id != std::process::id() && session_of(id) == Some(leader) && inspect(id).is_some()).collect()
}

fn session_of(id: u32) -> Option<u32> {
    // rustix assumes that a session id is never 0, which a kernel thread's is.
    // SAFETY: `getsid` takes and returns plain integers.
    unsafe { libc::getsid(id.try_into().ok()?) }.try_into().ok()
}

/// What tells a process from a later one with the same id.
pub struct Identity {
    pub start_time: u64,
    pub parent: Option<u32>,
    pub is_ours: bool,
    pub arguments: Vec<std::ffi::OsString>,
}

/// None if no such process runs. A zombie does not.
pub fn inspect(id: u32) -> Option<Identity> {
    let id = sysinfo::Pid::from_u32(id);
    let wanted =
        ProcessRefreshKind::nothing().without_tasks().with_user(UpdateKind::Always).with_cmd(UpdateKind::Always);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, wanted);
    let found =
        system.process(id).filter(|found| !matches!(found.status(), ProcessStatus::Zombie | ProcessStatus::Dead))?;
    Some(Identity {
        start_time: found.start_time(),
        parent: found.parent().map(sysinfo::Pid::as_u32),
        is_ours: found.user_id().is_some_and(|user| **user == process::getuid().as_raw()),
        arguments: found.cmd().to_vec(),
    })
}

/// "exited with status 3", or "was killed by signal 11 (SIGSEGV)".
pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (_, signal) => {
            let signal = signal.unwrap_or_default();
            format!(
                "was killed by signal {signal} ({})",
                signal_hook::low_level::signal_name(signal).unwrap_or("unknown")
            )
        }
    }
}

/// This program, even after an update has replaced its file.
pub fn own_program() -> PathBuf {
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into())
}

/// How many bytes were written to a pipe and never read.
pub fn unread(pipe: impl AsFd) -> Option<u64> {
    rustix::io::ioctl_fionread(pipe).ok()
}

/// Starts to listen for SIGTERM, SIGINT and SIGHUP. The future ends at the first.
pub fn asked_to_exit() -> io::Result<impl Future<Output = ()>> {
    let (mut term, mut int, mut hup) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! { _ = term.recv() => {}, _ = int.recv() => {}, _ = hup.recv() => {} }
    })
}

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Stdin and stdout on the event loop. tokio's own pass every message through a thread, which doubles
/// the time of a call. Most clients hand over pipes, and Node's hand over sockets.
pub fn async_stdio() -> io::Result<(Input, Output)> {
    let socket = |file: File| {
        let socket = UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(socket)
    };
    let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let input: Input = match stdin.metadata()?.file_type() {
        kind if kind.is_fifo() => Box::new(tokio::net::unix::pipe::Receiver::from_file(stdin)?),
        kind if kind.is_socket() => Box::new(socket(stdin)?),
        _ => Box::new(tokio::io::stdin()),
    };
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let output: Output = match stdout.metadata()?.file_type() {
        kind if kind.is_fifo() => Box::new(tokio::net::unix::pipe::Sender::from_file(stdout)?),
        kind if kind.is_socket() => Box::new(socket(stdout)?),
        _ => Box::new(tokio::io::stdout()),
    };
    Ok((input, output))
}

/// A host process's end of the link. It ends at SIGTERM, once all that was sent before is read.
pub struct LinkInput {
    pipe: File,
    terminated: UnixStream,
    /// An epoll set that wakes one waiting thread for each offer of the pipe.
    turns: OwnedFd,
}

/// Takes the link off stdin and stdout, where a plugin could reach it, and catches SIGTERM. From here on
/// stdin is empty and stdout goes where stderr does.
pub fn take_link() -> io::Result<(LinkInput, File)> {
    let pipe = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    let (terminated, on_signal) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(signal_hook::consts::SIGTERM, on_signal)?;
    let turns = epoll::create(epoll::CreateFlags::CLOEXEC)?;
    epoll::add(&turns, &pipe, epoll::EventData::new_u64(0), ONE_READER)?;
    epoll::add(&turns, &terminated, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
    Ok((LinkInput { pipe, terminated, turns }, output))
}

const ONE_READER: epoll::EventFlags = epoll::EventFlags::IN.union(epoll::EventFlags::ONESHOT);

impl LinkInput {
    /// Waits until a read will not block. Of all the threads that wait, one wakes.
    pub fn wait_for_turn(&self) {
        let mut event = [std::mem::MaybeUninit::uninit()];
        while epoll::wait(&self.turns, &mut event, None).is_err_and(|error| error == rustix::io::Errno::INTR) {}
    }

    /// Lets the next thread read. None is woken until there is something to read.
    pub fn end_turn(&self) {
        let _ = epoll::modify(&self.turns, &self.pipe, epoll::EventData::new_u64(0), ONE_READER);
    }

    /// Waits until the front has gone, or until `patience` after a SIGTERM.
    pub fn wait_for_the_end(&self, patience: Duration) {
        let hung_up = || PollFd::new(&self.pipe, PollFlags::empty());
        wait(&mut [hung_up(), PollFd::new(&self.terminated, PollFlags::IN)], None);
        wait(&mut [hung_up()], Timespec::try_from(patience).ok().as_ref());
    }
}

impl Read for &LinkInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut ready = [PollFd::new(&self.pipe, PollFlags::IN), PollFd::new(&self.terminated, PollFlags::IN)];
        wait(&mut ready, None);
        if ready[0].revents().is_empty() { Ok(0) } else { (&self.pipe).read(buffer) }
    }
}

fn wait(descriptors: &mut [PollFd], timeout: Option<&Timespec>) {
    while poll(descriptors, timeout) == Err(rustix::io::Errno::INTR) {}
}

/// Whether a library ends before its own section table does. The system's loader does not look, and
/// such a library crashes it or, worse, loads.
pub fn is_truncated(library: &Path) -> io::Result<bool> {
    let mut file = File::open(library)?;
    let mut header = [0; 64];
    if file.read_exact(&mut header).is_err() || !header.starts_with(b"\x7fELF\x02\x01") {
        return Ok(false);
    }
    let number =
        |at: usize, bytes: usize| header[at..at + bytes].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let (table, entry_size, entries) = (number(0x28, 8), number(0x3A, 2), number(0x3C, 2));
    Ok(table.saturating_add(entry_size * entries) > file.metadata()?.len())
}

/// Hands freed memory back to the system. A load leaves much, and a host then runs for days.
pub fn release_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and is safe on any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// False if either is missing.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
