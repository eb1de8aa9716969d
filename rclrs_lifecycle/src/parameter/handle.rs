//! The handle through which a node reads a parameter.

use std::{any::Any, fmt, sync::Arc};

use parking_lot::RwLock;

use super::{ParameterError, ParameterFields};

/// The current value of a parameter, or of a [`ParameterStruct`](super::ParameterStruct).
///
/// Clones share the value, and any thread may read it. It changes only between the node's
/// callbacks. Once the parameter is no longer declared, the handle keeps its last value.
pub struct Parameter<T> {
    pub(super) cell: Arc<Cell<T>>,
}

impl<T: Clone> Parameter<T> {
    /// Returns a copy of the value. The fields of a struct always come from one and the same change.
    pub fn get(&self) -> T {
        self.cell.value.read().clone()
    }
}

impl<T> Clone for Parameter<T> {
    fn clone(&self) -> Self {
        let cell = self.cell.clone();
        Self { cell }
    }
}

impl<T: fmt::Debug> fmt::Debug for Parameter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.cell.value.read();
        f.debug_tuple("Parameter").field(&*value).finish()
    }
}

pub(super) type Reader<T> =
    Box<dyn Fn(&mut ParameterFields<'_>) -> Result<T, ParameterError> + Send + Sync>;

/// A value, and the way to make it again when one of the parameters behind it is set.
pub(super) struct Cell<T> {
    pub(super) value: RwLock<T>,
    pub(super) read: Reader<T>,
    /// The first of the parameters behind it.
    pub(super) name: Option<Arc<str>>,
}

/// A [`Cell`] of any type.
pub(super) trait AnyCell: Send + Sync {
    fn read(&self, fields: &mut ParameterFields<'_>) -> Result<Box<dyn Any>, ParameterError>;

    /// Exchanges the value for one that [`AnyCell::read`] made.
    fn swap(&self, value: &mut dyn Any);
}

impl<T: Send + Sync + 'static> AnyCell for Cell<T> {
    fn read(&self, fields: &mut ParameterFields<'_>) -> Result<Box<dyn Any>, ParameterError> {
        Ok(Box::new((self.read)(fields)?))
    }

    fn swap(&self, value: &mut dyn Any) {
        if let Some(value) = value.downcast_mut() {
            std::mem::swap(&mut *self.value.write(), value);
        }
    }
}
