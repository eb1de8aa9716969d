//! The manager and the nodes on two hosts: network namespaces whose only link is to each other.

use std::{
    path::Path,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use crate::{
    report::Report,
    stack::{self, await_that, Stack, ALL_ACTIVE, BOND_TIMEOUT, LOST, NODES},
    support::poll,
};

const LOSS_PER_ROUND: Duration = Duration::from_secs(12);
/// DDS repairs a lost packet only at its next heartbeat, seconds later, and a start-up has many to lose.
const LONGEST_LOSSY_START: Duration = Duration::from_secs(180);
/// Partitions alternate. The second outlasts the 20 s after which Fast DDS forgets a peer.
const PARTITIONS: [Duration; 2] = [Duration::from_secs(6), Duration::from_secs(25)];
/// The bond's time-out, and some time for the manager to say so.
const LONGEST_NOTICE: Duration = BOND_TIMEOUT.saturating_add(Duration::from_secs(1));

/// Runs a command line that has no quoting, and gives its output.
fn execute(line: &str) -> String {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).output();
    let complaint = match output {
        Ok(output) if output.status.success() => return String::from_utf8(output.stdout).unwrap(),
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    panic!("this part needs iproute2, nftables, and root or user namespaces; `{line}` said: {complaint}")
}

struct Host(String);

impl Host {
    fn pair() -> [Self; 2] {
        let hosts = ["manager", "nodes"].map(|role| {
            let name = format!("soak-{}-{role}", std::process::id());
            execute(&format!("ip netns add {name}"));
            Self(name)
        });
        hosts[0].execute(&format!(
            "ip link add eth0 type veth peer name eth0 netns {}",
            hosts[1].0
        ));
        for (host, number) in hosts.iter().zip(1..) {
            host.execute(&format!("ip address add 192.0.2.{number}/30 dev eth0"));
            host.execute("ip link set lo up");
            host.execute("ip link set eth0 up");
            host.execute("ip route add 224.0.0.0/4 dev eth0");
            host.execute("nft add table ip soak");
            host.execute("nft add chain ip soak input { type filter hook input priority 0 ; }");
        }
        hosts
    }

    fn execute(&self, line: &str) -> String {
        execute(&format!("ip netns exec {} {line}", self.0))
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.0]).arg(program);
        command
            .env("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
            .env_remove("ROS_LOCALHOST_ONLY");
        // Real hosts share no memory.
        command.env("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4");
        command
    }

    /// Drops this share of the packets that arrive from now on.
    fn lose(&self, percent: u8) {
        let rule = "add rule ip soak input iifname eth0";
        self.execute(&format!(
            "nft flush chain ip soak input ; {rule} counter ; {rule} numgen random mod 100 offset 1 <= {percent} counter drop"
        ));
    }

    /// The packets that have arrived and been dropped since [`lose`](Self::lose).
    fn packets(&self) -> [u64; 2] {
        let rules = self.execute("nft list chain ip soak input");
        let counts = rules.split("packets ").skip(1);
        let counts = counts.map(|rest| rest.split(' ').next().unwrap().parse().unwrap());
        Vec::from_iter(counts).try_into().unwrap()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = Command::new("ip")
            .args(["netns", "delete", &self.0])
            .status();
    }
}

pub fn run(report: &Report, rounds: usize) {
    let hosts = Host::pair();
    let lose = |percent| hosts.iter().for_each(|host| host.lose(percent));
    let parameters = [
        "respawn_stable_duration:=0.0",
        "bond_respawn_max_duration:=60.0",
    ];
    lose(10);
    let started = Instant::now();
    let mut stack = Stack::start(
        || stack::start_manager(&|program| hosts[0].command(program), &parameters),
        |node| stack::start_node(&|program| hosts[1].command(program), node, &[]),
    );
    let has_started = || (stack.logged(ALL_ACTIVE) > 0).then_some(());
    poll(LONGEST_LOSSY_START, has_started).expect("the stack did not start under loss");
    report.times("a cold start under loss", [started.elapsed()]);

    let lossy = LOSS_PER_ROUND * rounds as u32;
    sleep(lossy);
    let [[arrived, dropped], [returned, dropped_back]] = hosts.each_ref().map(Host::packets);
    let (arrived, dropped) = (arrived + returned, dropped + dropped_back);
    let broken = stack.logged(LOST);
    report.say(format_args!(
        "{lossy:?} with {dropped} of {arrived} packets dropped: {broken} bonds broke"
    ));
    assert!(dropped > 0, "nothing crossed the link");
    assert_eq!(broken, 0, "packet loss broke a bond");
    assert!(
        (0..NODES.len()).all(|node| stack.hooks(node).len() == 2),
        "a node left Active"
    );

    let (mut notices, mut recoveries) = (Vec::new(), PARTITIONS.map(|_| Vec::new()));
    for kind in (0..PARTITIONS.len()).cycle().take(rounds) {
        let (actives, losses) = (stack.logged(ALL_ACTIVE), stack.logged(LOST));
        lose(100);
        let cut = Instant::now();
        await_that("the manager notices the partition", || {
            stack.logged(LOST) > losses
        });
        notices.push(cut.elapsed());
        assert!(
            cut.elapsed() < LONGEST_NOTICE,
            "the partition was noticed late"
        );
        sleep(PARTITIONS[kind].saturating_sub(cut.elapsed()));
        lose(0);
        let healed = Instant::now();
        stack.await_active(actives);
        recoveries[kind].push(healed.elapsed());
        // A request from the time of the partition may still arrive, and must do no lasting harm.
        sleep(BOND_TIMEOUT);
        stack.await_active(actives);
    }
    stack.stop();
    report.times("partition to the first node lost", notices);
    for (length, recoveries) in PARTITIONS.into_iter().zip(recoveries) {
        report.times(
            &format!("end of a {length:?} partition to all Active"),
            recoveries,
        );
    }
}
