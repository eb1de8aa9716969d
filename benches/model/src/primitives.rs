//! Loom's primitives in the shapes of `std` and `parking_lot`.

pub use std::{borrow, cell, collections, future, pin, task, time};
use std::{
    cell::RefCell,
    ops::{Deref, DerefMut},
};

pub mod sync {
    pub use std::sync::{Arc, Weak};

    pub mod atomic {
        pub use loom::sync::atomic::{AtomicBool, Ordering};

        /// Loom takes `SeqCst` for `AcqRel`, except in a fence. So this adds the fence.
        #[derive(Default)]
        pub struct AtomicU64(loom::sync::atomic::AtomicU64);

        impl AtomicU64 {
            pub fn new(value: u64) -> Self {
                Self(loom::sync::atomic::AtomicU64::new(value))
            }

            pub fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
                self.0.fetch_add(value, order)
            }

            pub fn load(&self, order: Ordering) -> u64 {
                self.0.load(order)
            }

            pub fn store(&self, value: u64, order: Ordering) {
                self.swap(value, order);
            }

            pub fn swap(&self, value: u64, order: Ordering) -> u64 {
                let before = self.0.swap(value, order);
                if order == Ordering::SeqCst {
                    loom::sync::atomic::fence(order);
                }
                before
            }
        }
    }
}

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

/// Empty only during a wait.
pub struct Guard<'a, T>(Option<loom::sync::MutexGuard<'a, T>>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> Guard<'_, T> {
        Guard(Some(self.0.lock().unwrap()))
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

#[derive(Default)]
pub struct Condvar(loom::sync::Condvar);

pub struct NeverTimedOut;

impl NeverTimedOut {
    pub fn timed_out(&self) -> bool {
        false
    }
}

impl Condvar {
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn wait<T>(&self, guard: &mut Guard<'_, T>) {
        guard.0 = Some(self.0.wait(guard.0.take().unwrap()).unwrap());
    }

    /// No time passes in a model, so a lost wake-up shows as a deadlock.
    pub fn wait_until<T>(&self, guard: &mut Guard<'_, T>, _: time::Instant) -> NeverTimedOut {
        self.wait(guard);
        NeverTimedOut
    }
}

pub trait LocalCell<T> {
    fn with_borrow_mut<R>(&'static self, body: impl FnOnce(&mut T) -> R) -> R;

    fn replace(&'static self, value: T) -> T {
        self.with_borrow_mut(|own| std::mem::replace(own, value))
    }
}

impl<T: 'static> LocalCell<T> for loom::thread::LocalKey<RefCell<T>> {
    fn with_borrow_mut<R>(&'static self, body: impl FnOnce(&mut T) -> R) -> R {
        self.with(|cell| body(&mut cell.borrow_mut()))
    }
}
