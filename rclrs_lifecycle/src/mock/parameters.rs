//! How a test reads and sets a node's parameters.

use super::MockExecutor;
use crate::{LifecycleNode, NodeHandle, ParameterError, ParameterValue};

impl MockExecutor {
    /// A parameter's value, or [`ParameterValue::NotSet`].
    pub fn get_parameter<N: LifecycleNode>(
        &self,
        node: &NodeHandle<N>,
        name: &str,
    ) -> ParameterValue {
        self.run();
        node.get_parameter(name)
    }

    /// Sets a parameter as `ros2 param set` does, and runs the callbacks that this causes.
    pub fn set_parameter<N: LifecycleNode>(
        &mut self,
        node: &NodeHandle<N>,
        name: &str,
        value: impl Into<ParameterValue>,
    ) -> Result<(), ParameterError> {
        self.set_parameters(node, [(name, value.into())])
    }

    /// Sets all of these parameters or none.
    pub fn set_parameters<'a, N: LifecycleNode>(
        &mut self,
        node: &NodeHandle<N>,
        values: impl IntoIterator<Item = (&'a str, ParameterValue)>,
    ) -> Result<(), ParameterError> {
        self.run();
        let verdict = node.set_parameters(values).wait();
        self.run();
        verdict
    }
}
