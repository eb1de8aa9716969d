//! Where to learn why a C++ or Python node failed, as it has no `~/lifecycle_status`: from its log,
//! and from its manager's diagnostics.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use rclrs_lifecycle::{
    plain::{PlainNode, Registration},
    rclrs::IntoPrimitiveOptions,
    ros_env::{diagnostic_msgs::msg::DiagnosticArray, rcl_interfaces::msg::Log},
    Result,
};

/// `Log.WARN`, which is a `byte` in some distros and a `uint8` in others.
const WARNING: u8 = 30;

/// The latest line about each node, by its fully qualified name.
pub struct Hearsay {
    lines: Arc<Mutex<HashMap<String, String>>>,
    _subscription: Registration,
}

impl Hearsay {
    /// Warnings and errors from now on and, if `recent`, from the 10 s for which `/rosout` keeps them.
    pub fn from_logs(node: &PlainNode, recent: bool) -> Result<Self> {
        let lines = Arc::<Mutex<HashMap<_, _>>>::default();
        let collected = Arc::clone(&lines);
        let topic = "/rosout".keep_last(1000);
        let on_log = move |log: Log| {
            if log.level >= WARNING {
                collected
                    .lock()
                    .insert(format!("/{}", log.name.replace('.', "/")), log.msg);
            }
        };
        let topic = if recent {
            topic.transient_local()
        } else {
            topic
        };
        Ok(Self {
            lines,
            _subscription: node.create_subscription(topic, on_log)?,
        })
    }

    /// What `lifecycle_manager` says of each of its nodes, once a second.
    pub fn from_managers(node: &PlainNode) -> Result<Self> {
        let lines = Arc::<Mutex<HashMap<_, _>>>::default();
        let collected = Arc::clone(&lines);
        let on_diagnostics = move |array: DiagnosticArray| {
            let of_managers = array
                .status
                .into_iter()
                .filter(|status| status.name.ends_with(": Nav2 Health"));
            collected.lock().extend(
                of_managers
                    .flat_map(|status| status.values)
                    .map(|pair| (pair.key, pair.value)),
            );
        };
        Ok(Self {
            lines,
            _subscription: node
                .create_subscription("/diagnostics".keep_last(100), on_diagnostics)?,
        })
    }

    pub fn about(&self, node: &str) -> Option<String> {
        self.lines.lock().get(node).cloned()
    }
}
