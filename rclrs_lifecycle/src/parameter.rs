//! Typed parameters, and the files and arguments that give them their values.
//!
//! [`Overrides`] is what the process was started with. Each node takes its share into a
//! [`ParameterStore`], which keeps values across cleanup and hands out [`Parameter`] handles.

mod arguments;
mod change;
mod context;
mod error;
mod events;
mod fields;
mod handle;
mod macros;
mod options;
mod overrides;
mod plain;
mod qos;
mod scalar;
mod services;
mod store;
mod types;
mod value;
mod wire;
mod yaml;

pub(crate) use arguments::split_arguments;
pub use change::ProposedParameters;
pub(crate) use context::ParameterHooks;
pub use error::ParameterError;
pub use fields::{ParameterFields, ParameterStruct};
pub use handle::Parameter;
pub use options::{IntoParameterOptions, ParameterOptions};
pub(crate) use overrides::Overrides;
pub use services::ParameterServices;
pub(crate) use store::{ParameterScope, ParameterStore};
pub use types::{ParameterDefault, ParameterNumber, ParameterType};
pub use value::{ParameterKind, ParameterValue};
