//! The services and topics that Nav2's clients expect of a lifecycle manager.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    thread::JoinHandle,
    time::Duration,
};

use rclrs_lifecycle::{
    plain::{PlainNode, PlainPublisher, Registration, Responder},
    rclrs::IntoPrimitiveOptions,
    ros_env::{
        diagnostic_msgs::msg::{DiagnosticArray, DiagnosticStatus, KeyValue},
        nav2_msgs::srv::{ManageLifecycleNodes, ManageLifecycleNodes_Response},
        std_msgs::msg::{Bool, Header},
        std_srvs::srv::{Trigger, Trigger_Response},
    },
    time, LogLevel, Result,
};
use rclrs_lifecycle_manager::{
    config::Config,
    driver::Driver,
    reconciler::{Command, Health},
};

/// As in `diagnostic_updater`, whose readers take a longer silence for staleness.
const DIAGNOSTICS_PERIOD: Duration = Duration::from_secs(1);

/// What goes out on a thread of its own, because a reply or a log line can block, and the watch
/// over the nodes must not.
enum Outgoing {
    Log(LogLevel, String, Health),
    Outcome(Responder<ManageLifecycleNodes>, bool),
    IsActive(Responder<Trigger>),
    Stop,
}

/// Serves until it is dropped.
pub(crate) struct Server {
    outbox: mpsc::Sender<Outgoing>,
    speaker: Option<JoinHandle<()>>,
    _services: [Registration; 2],
}

pub(crate) fn serve(node: &PlainNode, config: Config) -> Result<Server> {
    let (outbox, outgoing) = mpsc::channel();
    // Sending fails only once the manager is exiting.
    let post = {
        let outbox = outbox.clone();
        move |item| drop(outbox.send(item))
    };
    let names = Vec::from_iter(config.node_names()).join(", ");
    node.logger().info(format_args!("Managing {names}"));
    let driver = Driver::start(node, config, {
        let post = post.clone();
        move |level, text, reconciler| post(Outgoing::Log(level, text, reconciler.health()))
    })?;

    let mut speaker = Speaker {
        node: node.clone(),
        driver: driver.clone(),
        diagnostics: node.create_publisher("/diagnostics")?,
        activated: node
            .create_publisher("~/managed_nodes_activated".keep_last(1).transient_local())?,
        was_active: None,
    };
    speaker.report(driver.health());
    let speaker = std::thread::Builder::new()
        .name("speaker".into())
        .spawn(move || speaker.run(&outgoing))?;

    let is_active = node.create_service("~/is_active", {
        let post = post.clone();
        move |_, responder| post(Outgoing::IsActive(responder))
    })?;
    let manage_nodes = node.create_service::<ManageLifecycleNodes>(
        "~/manage_nodes",
        move |request, responder| {
            let post = post.clone();
            if let Some(&command) = Command::ALL.get(usize::from(request.command)) {
                driver.command(command, move |result| {
                    post(Outgoing::Outcome(responder, result.is_ok()))
                });
            } else {
                let text = format!(
                    "{} is not a command; they are numbered 0 to 6",
                    request.command
                );
                post(Outgoing::Log(LogLevel::Error, text, driver.health()));
                post(Outgoing::Outcome(responder, false));
            }
        },
    )?;
    Ok(Server {
        outbox,
        speaker: Some(speaker),
        _services: [is_active, manage_nodes],
    })
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.outbox.send(Outgoing::Stop));
        // It holds the node, and must not be taking DDS down while `exit` destroys DDS's globals.
        drop(self.speaker.take().map(JoinHandle::join));
    }
}

struct Speaker {
    node: PlainNode,
    driver: Driver,
    diagnostics: PlainPublisher<DiagnosticArray>,
    activated: PlainPublisher<Bool>,
    was_active: Option<bool>,
}

impl Speaker {
    fn run(&mut self, outgoing: &mpsc::Receiver<Outgoing>) {
        let mut next_report = self.node.steady_now() + DIAGNOSTICS_PERIOD;
        loop {
            match outgoing.recv_timeout(next_report.saturating_sub(self.node.steady_now())) {
                Ok(Outgoing::Log(level, text, health)) => {
                    self.node.logger().log(level, text);
                    self.report(health);
                }
                Ok(Outgoing::Outcome(responder, success)) => {
                    responder.respond(ManageLifecycleNodes_Response { success });
                }
                Ok(Outgoing::IsActive(responder)) => {
                    let health = self.driver.health();
                    responder.respond(Trigger_Response {
                        success: health.is_active,
                        message: health.summary,
                    });
                }
                Ok(Outgoing::Stop) | Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    next_report = self.node.steady_now() + DIAGNOSTICS_PERIOD;
                    self.report(self.driver.health());
                }
            }
        }
    }

    fn report(&mut self, health: Health) {
        if let Err(error) = self.publish(health) {
            self.node.logger().error(format_args!("{error:#}"));
        }
    }

    fn publish(&mut self, health: Health) -> Result {
        if self.was_active != Some(health.is_active) {
            self.activated.publish(Bool {
                data: health.is_active,
            })?;
            self.was_active = Some(health.is_active);
        }
        // Nav2's task name and hardware id, which existing aggregator settings match on.
        let status = DiagnosticStatus {
            level: match health.level {
                LogLevel::Debug | LogLevel::Info => DiagnosticStatus::OK,
                LogLevel::Warn => DiagnosticStatus::WARN,
                LogLevel::Error => DiagnosticStatus::ERROR,
            },
            name: format!("{}: Nav2 Health", self.node.name()),
            message: health.summary,
            hardware_id: "Nav2".into(),
            values: health
                .nodes
                .into_iter()
                .map(|(key, value)| KeyValue { key, value })
                .collect(),
        };
        let header = Header {
            stamp: time::to_stamp(self.node.system_now()),
            frame_id: String::new(),
        };
        self.diagnostics.publish(DiagnosticArray {
            header,
            status: vec![status],
        })
    }
}
