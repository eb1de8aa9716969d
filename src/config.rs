//! What the manager is told to manage, and the checks that it must pass first.

use std::{collections::BTreeMap, time::Duration};

/// The most nodes that one manager takes.
pub const MAX_NODES: usize = 1000;

/// Longer times, such as `.inf`, mean "never". A century does too, and can be added to.
const LONGEST: f64 = 100.0 * 365.0 * 86_400.0;
const SHORTEST: f64 = 0.001;

/// The manager's parameters as the user wrote them, with times in seconds.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The nodes, in start-up order: relative to the manager's namespace, or fully qualified.
    pub node_names: Vec<String>,
    /// What each node needs. If empty, nodes start in list order and each needs all the others.
    pub dependencies: BTreeMap<String, Vec<String>>,
    /// Nodes that are not expected to send heartbeats.
    pub nodes_without_bond: Vec<String>,
    /// Whether to start up once every node has appeared.
    pub autostart: bool,
    /// How long an Active node may be silent. Zero turns bonds off.
    pub bond_timeout: f64,
    /// The time between the manager's own heartbeats. Zero means the default.
    pub bond_heartbeat_period: f64,
    /// Whether to bring the group back when a lost node returns.
    pub attempt_respawn_reconnection: bool,
    /// How long a lost node has to return.
    pub bond_respawn_max_duration: f64,
    /// How many times in a row a node is recovered.
    pub respawn_max_attempts: i64,
    /// How long a recovered node must last for that count to start again.
    pub respawn_stable_duration: f64,
    /// How long a node that is not in a transition has to answer.
    pub service_timeout: f64,
    /// How long one transition may take.
    pub transition_timeout: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            node_names: Vec::new(),
            dependencies: BTreeMap::new(),
            nodes_without_bond: Vec::new(),
            autostart: false,
            bond_timeout: 4.0,
            bond_heartbeat_period: 0.25,
            attempt_respawn_reconnection: true,
            bond_respawn_max_duration: 10.0,
            respawn_max_attempts: 5,
            respawn_stable_duration: 10.0,
            service_timeout: 5.0,
            transition_timeout: 120.0,
        }
    }
}

/// Why the manager refuses its settings.
#[derive(Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum ConfigError {
    #[error("node_names is missing or empty: list the nodes to manage")]
    NoNodes,
    #[error("node_names has {0} entries; the limit is {MAX_NODES}")]
    TooManyNodes(usize),
    #[error(
        "{0:?} is not a node name: each part between slashes is 1 to 255 letters, digits and \
         underscores, and does not start with a digit"
    )]
    InvalidName(String),
    #[error("node_names lists {0} twice")]
    Duplicate(String),
    #[error("{parameter} names {name}, which is not in node_names; the nearest is {nearest}")]
    UnknownNode {
        parameter: String,
        name: String,
        nearest: String,
    },
    #[error("the dependencies form a cycle: {}", .0.join(" needs "))]
    Cycle(Vec<String>),
    #[error("{parameter} is {value}, but must be {allowed}")]
    OutOfRange {
        parameter: &'static str,
        value: String,
        allowed: &'static str,
    },
}

/// Settings that have passed [`Settings::check`].
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) nodes: Vec<NodeConfig>,
    /// Whether the loss of any node stops all the others, not just those that need it.
    pub(crate) all_or_nothing: bool,
    pub(crate) autostart: bool,
    pub(crate) bond_timeout: Option<Duration>,
    pub(crate) heartbeat_period: Duration,
    pub(crate) respawn: Option<Respawn>,
    pub(crate) service_timeout: Duration,
    pub(crate) transition_timeout: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct NodeConfig {
    pub(crate) name: String,
    /// Indices into [`Config::nodes`], all lower than this node's own.
    pub(crate) needs: Vec<usize>,
    pub(crate) expects_bond: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Respawn {
    pub(crate) max_duration: Duration,
    pub(crate) max_attempts: u32,
    pub(crate) stable_duration: Duration,
}

impl Config {
    /// The fully qualified names in start-up order. A node's position here is its index everywhere.
    pub fn node_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.nodes.iter().map(|node| node.name.as_str())
    }
}

impl Settings {
    /// Checks the settings of a manager that runs in `namespace`.
    pub fn check(&self, namespace: &str) -> Result<Config, ConfigError> {
        let time = |parameter, value| seconds(parameter, value, false);
        let time_or_zero = |parameter, value| seconds(parameter, value, true);
        let bond_timeout = time_or_zero("bond_timeout", self.bond_timeout)?;
        // One parameter file often turns off the heartbeats of all nodes, the manager included.
        let mut period = time_or_zero("bond_heartbeat_period", self.bond_heartbeat_period)?;
        if period.is_zero() {
            period = Duration::from_secs_f64(Self::default().bond_heartbeat_period);
        }
        if self.respawn_max_attempts < 1 {
            return Err(ConfigError::OutOfRange {
                parameter: "respawn_max_attempts",
                value: self.respawn_max_attempts.to_string(),
                allowed: "at least 1",
            });
        }
        let respawn = Respawn {
            max_duration: time_or_zero(
                "bond_respawn_max_duration",
                self.bond_respawn_max_duration,
            )?,
            max_attempts: self.respawn_max_attempts.try_into().unwrap_or(u32::MAX),
            stable_duration: time_or_zero("respawn_stable_duration", self.respawn_stable_duration)?,
        };
        Ok(Config {
            nodes: in_start_order(self.listed_nodes(namespace)?)?,
            all_or_nothing: self.dependencies.is_empty(),
            autostart: self.autostart,
            bond_timeout: (!bond_timeout.is_zero()).then_some(bond_timeout),
            heartbeat_period: period,
            respawn: self.attempt_respawn_reconnection.then_some(respawn),
            service_timeout: time("service_timeout", self.service_timeout)?,
            transition_timeout: time("transition_timeout", self.transition_timeout)?,
        })
    }

    fn listed_nodes(&self, namespace: &str) -> Result<Vec<NodeConfig>, ConfigError> {
        match self.node_names.len() {
            0 => return Err(ConfigError::NoNodes),
            count if count > MAX_NODES => return Err(ConfigError::TooManyNodes(count)),
            _ => {}
        }
        let mut names = Vec::new();
        for name in &self.node_names {
            let name = qualify(name, namespace)?;
            if names.contains(&name) {
                return Err(ConfigError::Duplicate(name));
            }
            names.push(name);
        }
        let find = |parameter: &str, name: &str| {
            let name = qualify(name, namespace)?;
            let index = names.iter().position(|listed| *listed == name);
            index.ok_or_else(|| ConfigError::UnknownNode {
                parameter: parameter.to_owned(),
                nearest: nearest_name(&name, &names).unwrap_or_default().to_owned(),
                name,
            })
        };

        let in_list_order = self.dependencies.is_empty();
        let node = |(index, name): (usize, &String)| NodeConfig {
            name: name.clone(),
            needs: Vec::from_iter(index.checked_sub(1).filter(|_| in_list_order)),
            expects_bond: true,
        };
        let mut nodes: Vec<_> = names.iter().enumerate().map(node).collect();
        for (name, needs) in &self.dependencies {
            let node = &mut nodes[find("dependencies", name)?];
            for need in needs {
                node.needs
                    .push(find(&format!("dependencies.{name}"), need)?);
            }
        }
        for name in &self.nodes_without_bond {
            nodes[find("nodes_without_bond", name)?].expects_bond = false;
        }
        Ok(nodes)
    }
}

/// Picks the candidate that `name` is most likely a slip for: the same node in another namespace,
/// or else the closest spelling.
pub fn nearest_name<'a>(name: &str, candidates: &'a [String]) -> Option<&'a str> {
    let others = candidates
        .iter()
        .map(String::as_str)
        .filter(|candidate| *candidate != name);
    others.min_by_key(|candidate| {
        let same_node = candidate.rsplit('/').next() == name.rsplit('/').next();
        (!same_node, strsim::osa_distance(name, candidate))
    })
}

fn qualify(name: &str, namespace: &str) -> Result<String, ConfigError> {
    let valid = |part: &str| {
        (1..=255).contains(&part.len())
            && !part.starts_with(|c: char| c.is_ascii_digit())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let (namespace, relative) = match name.strip_prefix('/') {
        Some(relative) => ("", relative),
        None => (namespace.trim_end_matches('/'), name),
    };
    if !relative.split('/').all(valid) {
        return Err(ConfigError::InvalidName(name.to_owned()));
    }
    Ok(format!("{namespace}/{relative}"))
}

fn seconds(parameter: &'static str, value: f64, or_zero: bool) -> Result<Duration, ConfigError> {
    if value >= SHORTEST || (or_zero && value == 0.0) {
        return Ok(Duration::from_secs_f64(value.abs().min(LONGEST)));
    }
    let allowed = if or_zero {
        "0, or at least 0.001 seconds"
    } else {
        "at least 0.001 seconds"
    };
    Err(ConfigError::OutOfRange {
        parameter,
        value: value.to_string(),
        allowed,
    })
}

/// Moves each node behind those it needs, and otherwise keeps the order of the list.
fn in_start_order(nodes: Vec<NodeConfig>) -> Result<Vec<NodeConfig>, ConfigError> {
    let mut places: Vec<Option<usize>> = vec![None; nodes.len()];
    let mut sorted = Vec::new();
    while let Some(first) = places.iter().position(Option::is_none) {
        let mut path = vec![first];
        while let Some(&index) = path.last() {
            let node = &nodes[index];
            let Some(&need) = node.needs.iter().find(|&&need| places[need].is_none()) else {
                places[index] = Some(sorted.len());
                let needs = node.needs.iter().filter_map(|&need| places[need]).collect();
                sorted.push(NodeConfig {
                    needs,
                    ..node.clone()
                });
                path.pop();
                continue;
            };
            if let Some(start) = path.iter().position(|&earlier| earlier == need) {
                let cycle = path[start..].iter().chain([&need]);
                return Err(ConfigError::Cycle(
                    cycle.map(|&i| nodes[i].name.clone()).collect(),
                ));
            }
            path.push(need);
        }
    }
    Ok(sorted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(names: &[&str]) -> Vec<String> {
        names.iter().map(ToString::to_string).collect()
    }

    fn settings(names: &[&str], dependencies: &[(&str, &[&str])]) -> Settings {
        let dependencies = dependencies
            .iter()
            .map(|(n, needs)| (n.to_string(), strings(needs)));
        Settings {
            node_names: strings(names),
            dependencies: dependencies.collect(),
            ..Settings::default()
        }
    }

    fn refusal(settings: Settings) -> String {
        settings.check("/robot").unwrap_err().to_string()
    }

    #[test]
    fn names_resolve_against_the_namespace_of_the_manager() {
        let settings = settings(&["map", "arm/driver", "/base/motor"], &[]);
        let names = |namespace| {
            strings(&Vec::from_iter(
                settings.check(namespace).unwrap().node_names(),
            ))
        };
        assert_eq!(
            names("/robot"),
            ["/robot/map", "/robot/arm/driver", "/base/motor"]
        );
        assert_eq!(names("/"), ["/map", "/arm/driver", "/base/motor"]);
    }

    #[test]
    fn a_node_listed_before_its_dependency_starts_after_it() {
        let config = settings(&["a", "b", "c"], &[("a", &["c"])])
            .check("/")
            .unwrap();
        assert_eq!(Vec::from_iter(config.node_names()), ["/c", "/a", "/b"]);
        assert_eq!(config.nodes[1].needs, [0]);
    }

    #[test]
    fn bad_lists_are_refused_with_the_cause() {
        assert!(refusal(settings(&[], &[])).starts_with("node_names is missing or empty"));
        assert_eq!(
            refusal(settings(&["a", "/robot/a"], &[])),
            "node_names lists /robot/a twice"
        );
        assert!(refusal(settings(&["a"; MAX_NODES + 1], &[])).ends_with("the limit is 1000"));
        for name in ["", "/", "a b", "a/", "a//b", "1a", "~/a", "a\u{1b}[2J", "é"] {
            assert!(refusal(settings(&[name], &[])).starts_with(&format!("{name:?} is not a node")));
        }
    }

    #[test]
    fn an_unknown_dependency_is_refused_with_the_nearest_name() {
        assert_eq!(
            refusal(settings(&["map", "planner"], &[("planner", &["mpa"])])),
            "dependencies.planner names /robot/mpa, which is not in node_names; the nearest is /robot/map"
        );
        assert!(refusal(settings(&["map"], &[("x", &["map"])])).starts_with("dependencies names"));
    }

    #[test]
    fn a_cycle_is_refused_with_its_members() {
        assert_eq!(
            refusal(settings(
                &["/a", "/b", "/c"],
                &[("/a", &["/b"]), ("/b", &["/c"]), ("/c", &["/b"])]
            )),
            "the dependencies form a cycle: /b needs /c needs /b"
        );
        assert!(refusal(settings(&["/a"], &[("/a", &["/a"])])).ends_with("/a needs /a"));
    }

    #[test]
    fn a_time_is_not_negative_and_may_be_endless() {
        let with = |bond_timeout| Settings {
            bond_timeout,
            ..settings(&["a"], &[])
        };
        assert_eq!(
            refusal(with(-1.0)),
            "bond_timeout is -1, but must be 0, or at least 0.001 seconds"
        );
        assert!(refusal(with(f64::NAN)).starts_with("bond_timeout is NaN"));
        assert_eq!(with(0.0).check("/").unwrap().bond_timeout, None);
        assert!(with(f64::INFINITY)
            .check("/")
            .unwrap()
            .bond_timeout
            .is_some());
        assert!(refusal(Settings {
            service_timeout: 0.0,
            ..with(1.0)
        })
        .starts_with("service_timeout is 0"));
    }

    #[test]
    fn the_same_node_in_another_namespace_is_nearer_than_a_similar_spelling() {
        let names = strings(&["/amcl2", "/robot_1/amcl"]);
        assert_eq!(nearest_name("/amcl", &names), Some("/robot_1/amcl"));
    }
}
