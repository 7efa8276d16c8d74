//! Refs and scopes. A ref is an integer that is harmless once stale, and a scope holds its object
//! against every release. That is why the crate's types are `Send` and `Sync` without a lock.

use crate::error::{Result, check_runtime};
use crate::sys::runtime::{self, CUSHIM_GONE, CUSHIM_HOLD_ONLY, cushim_ref, cushim_scope};
use std::mem;
use std::time::Duration;

/// Owns an object or a closure.
#[derive(Debug)]
pub struct Ref(pub(crate) cushim_ref);

impl Ref {
    /// `create` calls an `_owned` or `_closure` form.
    pub(crate) fn new(create: impl FnOnce(&mut cushim_ref) -> Result<()>) -> Result<Ref> {
        let mut owner = Ref(0);
        create(&mut owner.0).map(|()| owner)
    }

    /// Gives `work` the object's handle, with the object held and its context current.
    pub(crate) fn enter<T>(&self, work: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let mut scope = Scope::default();
        work(scope.enter(self, 0)?)
    }

    /// The same, whatever context is current.
    pub(crate) fn hold<T>(&self, work: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let mut scope = Scope::default();
        work(scope.enter(self, CUSHIM_HOLD_ONLY)?)
    }

    pub(crate) fn hold_all<'a, T>(
        refs: impl ExactSizeIterator<Item = &'a Ref>,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut scopes: Vec<Scope> = (0..refs.len()).map(|_| Scope::default()).collect();
        for (scope, owner) in scopes.iter_mut().zip(refs) {
            scope.enter(owner, CUSHIM_HOLD_ONLY)?;
        }
        work()
    }

    pub(crate) fn close(&self) -> Result<()> {
        // SAFETY: Any number may be released, and whoever uses the object holds it.
        match unsafe { runtime::cushim_release(self.0) } {
            CUSHIM_GONE => Ok(()),
            status => check_runtime(status),
        }
    }

    /// Leaves the object alive for good.
    pub(crate) fn leak(self) {
        mem::forget(self);
    }
}

impl Drop for Ref {
    fn drop(&mut self) {
        // SAFETY: As in `close`.
        unsafe { runtime::cushim_release_later(self.0) };
    }
}

/// Only the functions above make one, so scopes nest, stay on their thread and never move.
#[derive(Default)]
struct Scope(cushim_scope);

impl Scope {
    fn enter(&mut self, owner: &Ref, flags: i32) -> Result<u64> {
        // SAFETY: The scope is left when it is dropped.
        check_runtime(unsafe { runtime::cushim_enter(owner.0, flags as u32, &mut self.0) })?;
        Ok(self.0.handle)
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        // SAFETY: This does nothing to a scope that was not entered.
        unsafe { runtime::cushim_leave(&mut self.0) }
    }
}

/// Waits for the destroys that dropping has put off, and reports the first that failed. It does not
/// wait for what a graph or another object still keeps.
pub fn flush(timeout: Option<Duration>) -> Result<()> {
    let limit = |time: Duration| time.as_millis().try_into().unwrap_or(i32::MAX);
    // SAFETY: It takes only a number.
    check_runtime(unsafe { runtime::cushim_flush(timeout.map_or(-1, limit)) })
}

/// What is live in the whole process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Objects of all kinds, allocations included.
    pub objects: u64,
    /// Those that are memory.
    pub allocations: u64,
    /// Their total size.
    pub bytes: u64,
    /// Closures, and host data of copies, that are still to be dropped.
    pub closures: u64,
}

/// Exact while no other thread creates or destroys. Call [`flush`] first to look for leaks.
pub fn counts() -> Counts {
    let mut counts = runtime::cushim_counts::default();
    // SAFETY: It only fills in the structure.
    unsafe { runtime::cushim_count(&mut counts) };
    Counts {
        objects: counts.objects,
        allocations: counts.allocations,
        bytes: counts.bytes,
        closures: counts.closures,
    }
}
