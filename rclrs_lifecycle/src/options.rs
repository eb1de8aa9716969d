//! Options for nodes and for their endpoints.

use std::any::Any;

use rclrs::{IntoPrimitiveOptions, PrimitiveOptions};

use crate::parameter::ParameterValue;

/// A node's name and whatever else it starts with. A plain name converts into it.
///
/// ```
/// use rclrs_lifecycle::NodeOptions;
///
/// let options = NodeOptions::new("limiter").namespace("robot1").remap("cmd_vel", "wheels/cmd_vel").parameter("max_speed", 0.3);
/// ```
pub struct NodeOptions {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) arguments: Vec<String>,
    pub(crate) parameter_texts: Vec<String>,
    pub(crate) parameters: Vec<(String, ParameterValue)>,
    pub(crate) resources: Vec<Box<dyn Any + Send>>,
}

impl NodeOptions {
    /// A node with this name in the root namespace. `--ros-args -r` overrides both.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            namespace: "/".into(),
            arguments: Vec::new(),
            parameter_texts: Vec::new(),
            parameters: Vec::new(),
            resources: Vec::new(),
        }
    }

    /// Sets the namespace.
    #[must_use]
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            ..self
        }
    }

    /// Adds command-line arguments for this node alone, starting with `--ros-args`.
    #[must_use]
    pub fn arguments(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Remaps a topic or service name.
    #[must_use]
    pub fn remap(self, from: &str, to: &str) -> Self {
        self.arguments(["--ros-args", "-r", &format!("{from}:={to}"), "--"])
    }

    /// Reads a parameter file.
    #[must_use]
    pub fn parameter_file(self, path: impl AsRef<std::path::Path>) -> Self {
        self.arguments([
            "--ros-args",
            "--params-file",
            &path.as_ref().to_string_lossy(),
            "--",
        ])
    }

    /// Reads the text of a parameter file. This wins over files and the command line.
    #[must_use]
    pub fn parameter_yaml(mut self, text: impl Into<String>) -> Self {
        self.parameter_texts.push(text.into());
        self
    }

    /// Sets a parameter. This wins over files and the command line.
    #[must_use]
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<ParameterValue>) -> Self {
        self.parameters.push((name.into(), value.into()));
        self
    }

    /// Hands in something that outlives cleanup, such as a device or its fake. Hooks and callbacks reach
    /// it by its type, through [`Context::resource`](crate::Context::resource).
    #[must_use]
    pub fn resource<R: Any + Send>(mut self, resource: R) -> Self {
        self.resources.retain(|other| !other.is::<R>());
        self.resources.push(Box::new(resource));
        self
    }
}

impl<T: Into<String>> From<T> for NodeOptions {
    fn from(name: T) -> Self {
        Self::new(name)
    }
}

/// An endpoint's name, QoS and gating. A name or rclrs's options (`"scan".keep_last(1)`) convert into it.
#[derive(Clone, Copy, Debug)]
pub struct EndpointOptions<'a> {
    pub(crate) primitive: PrimitiveOptions<'a>,
    pub(crate) is_gated: bool,
}

impl<'a, T: IntoPrimitiveOptions<'a>> From<T> for EndpointOptions<'a> {
    fn from(options: T) -> Self {
        Self {
            primitive: options.into_primitive_options(),
            is_gated: true,
        }
    }
}

/// Takes the gate off an endpoint: `"status".transient_local().ungated()`.
pub trait Ungated<'a>: Into<EndpointOptions<'a>> {
    /// The endpoint works while Inactive too. Put this after the QoS options.
    fn ungated(self) -> EndpointOptions<'a> {
        EndpointOptions {
            is_gated: false,
            ..self.into()
        }
    }
}

impl<'a, T: IntoPrimitiveOptions<'a>> Ungated<'a> for T {}
