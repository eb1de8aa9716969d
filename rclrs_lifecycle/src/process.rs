//! A whole program: runs nodes until a signal, and gives the exit code.

use std::{
    process::ExitCode,
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc,
    },
    time::{Duration, Instant},
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};

use crate::{control::Exit, printable, Error, LifecycleNode, NodeOptions, Result, Runtime, State};

/// One Ctrl-C often arrives twice, from the terminal and from a wrapper. So a second signal leaves the
/// teardown this long, counted from the first.
const LEAST_TEARDOWN_TIME: Duration = Duration::from_secs(1);

/// How long leaving the graph may take.
const LONGEST_GOODBYE: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Progress {
    is_signalled: AtomicBool,
    /// From then on a second signal has no hook to end, and must not spoil the exit code.
    is_torn_down: AtomicBool,
}

/// Runs one node until SIGINT or SIGTERM: see [`run_with`].
pub fn run<N: LifecycleNode>(options: impl Into<NodeOptions>) -> ExitCode {
    run_with(|runtime| runtime.add_node::<N>(options))
}

/// Runs the nodes that `setup` adds until SIGINT or SIGTERM, then takes them all to Finalized.
///
/// What `setup` returns is kept until the signal. The exit code is 0 after a clean teardown. It is 1 if
/// `setup` or a teardown hook fails, or if no node is left but those given up as stuck. A second signal
/// ends a teardown that is stuck, with 128 plus the signal's number. Return the code from `main` at once: see
/// [`Runtime::exit`].
pub fn run_with<T>(setup: impl FnOnce(&Runtime) -> Result<T>) -> ExitCode {
    // Signals first, so that one during start-up waits for the teardown too.
    let start = || Ok((Signals::new([SIGINT, SIGTERM])?, Runtime::from_env()?));
    match start() {
        Ok((signals, runtime)) => {
            let progress = Arc::default();
            let code = report(serve(&runtime, signals, &progress, setup));
            runtime.host.finalize();
            progress.is_torn_down.store(true, Ordering::Release);
            runtime.exit(code)
        }
        Err(error) => report(Err(error)).into(),
    }
}

impl Runtime {
    /// [Shuts down](Self::shutdown) as the last step of `main`, and returns `code`, or 1 after a failed teardown.
    ///
    /// Fast DDS can hang for good while it leaves the graph, also in its exit handlers. So a process that
    /// is still there 3 s after the hooks is ended, with the same code.
    pub fn exit(self, code: u8) -> ExitCode {
        let failed = report(self.finalize());
        let code = if code == 0 { failed } else { code };
        std::thread::spawn(move || {
            std::thread::sleep(LONGEST_GOODBYE);
            signal_hook::low_level::exit(code.into());
        });
        drop(self);
        code.into()
    }
}

/// Prints an error, and gives the exit code.
fn report(result: Result) -> u8 {
    let print = |error: &Error| eprintln!("error: {}", printable(&format!("{error:#}")));
    result.inspect_err(print).is_err().into()
}

fn serve<T>(
    runtime: &Runtime,
    mut signals: Signals,
    progress: &Arc<Progress>,
    setup: impl FnOnce(&Runtime) -> Result<T>,
) -> Result {
    let (shared, bell) = (Arc::clone(progress), Arc::clone(&runtime.host.bell));
    std::thread::Builder::new()
        .name("signals".into())
        .spawn(move || {
            let mut signals = signals.forever();
            signals.next();
            let first = Instant::now();
            shared.is_signalled.store(true, Ordering::Release);
            bell.ring();
            if let Some(signal) = signals.next() {
                std::thread::sleep(LEAST_TEARDOWN_TIME.saturating_sub(first.elapsed()));
                if !shared.is_torn_down.load(Ordering::Acquire) {
                    signal_hook::low_level::exit(128 + signal);
                }
            }
        })?;

    let _kept = setup(runtime)?;
    let host = &runtime.host;
    let is_hopeless = || {
        let (stuck, others): (Vec<_>, Vec<_>) = host
            .controls()
            .into_iter()
            .partition(|node| node.exit() == Some(Exit::Stuck));
        !stuck.is_empty() && others.iter().all(|node| node.state() == State::Finalized)
    };
    host.platform.block_on(&host.bell, None, || {
        (progress.is_signalled.load(Ordering::Acquire) || is_hopeless()).then_some(())
    });
    Ok(())
}
