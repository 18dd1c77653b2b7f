//! A tensor with several owners.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::RwLock;

use super::DynTensor;
use crate::kind::Kind;
use crate::{Error, Plain, Result};

/// A handle whose clones, on any thread, name one tensor and see each other's writes.
///
/// Borrows are checked at run time, and one that conflicts is an error rather than a deadlock.
///
/// ```
/// use tilewright_host::HostTensor;
///
/// let first = HostTensor::zeros(&[2])?.into_shared();
/// let second = first.clone();
/// first.write()?.fill(7)?;
/// assert_eq!(second.read()?[[1]], 7);
/// # Ok::<(), tilewright_host::Error>(())
/// ```
pub struct ArcTensor<T, K>(Arc<RwLock<DynTensor<T, K>>>);

impl<T: Plain, K: Kind> DynTensor<T, K> {
    /// Makes it a handle that can be cloned.
    pub fn into_shared(self) -> ArcTensor<T, K> {
        ArcTensor(Arc::new(RwLock::new(self)))
    }
}

impl<T: Plain, K: Kind> ArcTensor<T, K> {
    /// Borrows the tensor for reading.
    ///
    /// # Errors
    /// [`Error::InUse`] while it is borrowed for writing.
    pub fn read(&self) -> Result<impl Deref<Target = DynTensor<T, K>> + '_> {
        self.0.try_read().ok_or(Error::InUse(
            "an `ArcTensor` cannot be read while it is borrowed for writing",
        ))
    }

    /// Borrows the tensor for writing.
    ///
    /// # Errors
    /// [`Error::InUse`] while it is borrowed at all.
    pub fn write(&self) -> Result<impl DerefMut<Target = DynTensor<T, K>> + '_> {
        self.0.try_write().ok_or(Error::InUse(
            "an `ArcTensor` cannot be written while it is borrowed",
        ))
    }
}

impl<T, K> Clone for ArcTensor<T, K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: Plain, K: Kind> std::fmt::Debug for ArcTensor<T, K> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
