//! The processes under test, and what Linux says of them.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rclrs_lifecycle::prelude::*;

/// Where the output of the latest processes is.
pub fn logs() -> PathBuf {
    std::env::current_exe()
        .unwrap_or_default()
        .with_file_name("bench_logs")
}

/// Keeps this process and its children on loopback, in a domain of their own. Call it before any thread starts.
pub fn confine() -> Result {
    let _ = fs::remove_dir_all(logs());
    fs::create_dir_all(logs())?;
    std::env::set_var("ROS_LOG_DIR", logs());
    std::env::set_var("ROS_DOMAIN_ID", "97");
    std::env::remove_var("ROS_STATIC_PEERS");
    std::env::remove_var("ROS_DISCOVERY_SERVER");
    match std::env::var("ROS_DISTRO").as_deref() {
        Ok("humble") => std::env::set_var("ROS_LOCALHOST_ONLY", "1"),
        _ => std::env::set_var("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
    }
    Ok(())
}

/// A child that ends when this is dropped.
pub struct Process {
    child: Child,
    is_interrupted: bool,
}

impl Process {
    pub fn spawn(name: &str, mut command: Command) -> Result<Self> {
        let log = File::create(logs().join(format!("{name}.txt")))?;
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        // A node that outlived a killed run would answer in the place of the next run's.
        // SAFETY: `prctl` is a bare system call, and so may run between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        let child = command
            .spawn()
            .with_context(|| format!("cannot start {command:?}"))?;
        Ok(Self {
            child,
            is_interrupted: false,
        })
    }

    /// The time that its threads, the middleware's included, have spent on a core.
    pub fn cpu_time(&self) -> Result<Duration> {
        let mut nanoseconds = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let times = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += times.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
        Ok(Duration::from_nanos(nanoseconds))
    }

    pub fn resident_kib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        Ok(line
            .context("the process has ended")?
            .trim_end_matches("kB")
            .trim()
            .parse()?)
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) -> Result {
        self.is_interrupted = true;
        self.child.kill()?;
        Ok(self.child.wait().map(drop)?)
    }

    /// Asks it to end. A process that is killed leaves its shared memory behind.
    pub fn interrupt(&mut self) {
        if !std::mem::replace(&mut self.is_interrupted, true) {
            // SAFETY: `kill` touches no memory, and the id is our child's until `drop` has reaped it.
            unsafe { libc::kill(self.child.id() as libc::pid_t, libc::SIGINT) };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.interrupt();
        let asked = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && asked.elapsed() < Duration::from_secs(3)
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
