//! Orders groups by length, so that the groups that a GPU runs side by side take equally long.

use std::sync::Mutex;

use raddle_core::{DType, Device, MapOp, Result};

use super::Segments;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, map};
use crate::key;

/// Longer groups count as equally long, which keeps the sort's keys to 16 bits.
const LONGEST_KEY: i64 = u16::MAX as i64;

/// The order for each device and window. An entry without one has been asked for only once.
pub(super) type OrderCache = Mutex<Vec<((Device, usize), Option<Array>)>>;

impl Segments {
    /// Returns the groups' numbers as `int32`, with each run of `window` groups stably sorted from
    /// the longest to the shortest. The result is cached.
    ///
    /// The sort pays only for segments that are used again, so the first request gives `None` unless
    /// the order `is_required`. So does a number of groups that `int32` cannot hold.
    pub fn by_length(&self, window: usize, is_required: bool) -> Result<Option<Array>> {
        if self.is_empty() || self.len() > i32::MAX as usize {
            return Ok(None);
        }
        let key = (self.device(), window.clamp(1, self.len()));
        // Waiting for the lock could hang a forked child, and skipping the cache only costs time.
        let cache = || self.orders.try_lock().ok();
        let store = |order: Option<Array>| {
            if let Some(mut all) = cache() {
                all.retain(|(own, _)| *own != key);
                all.push((key, order));
            }
        };
        let known = cache().and_then(|all| all.iter().find(|(own, _)| *own == key).cloned());
        if let Some((_, Some(order))) = known {
            return Ok(Some(order));
        }
        // Captured work does not run until its graph does, so its result must not be cached.
        let is_capturing = key.0 != Device::Cpu && raddle_gpu::open(key.0)?.is_capturing();
        if !is_required && (known.is_none() || is_capturing) {
            store(None);
            return Ok(None);
        }
        let order = self.sort_windows(key.1)?;
        if !is_capturing {
            store(Some(order.clone()));
        }
        Ok(Some(order))
    }

    fn sort_windows(&self, window: usize) -> Result<Array> {
        let (count, windows) = (self.len() as isize, self.len().div_ceil(window));
        // The zeros that fill the last window stay at its end, because the sort is stable.
        let keys = Blank::new(&[windows * window], DType::UInt16).device(self.device()).zeros()?;
        let lengths = map(MapOp::Minimum, &[(&self.lengths()?).into(), LONGEST_KEY.into()])?;
        keys.set(key![..count], &lengths.astype(DType::UInt16, Order::C)?)?;
        let within = keys.reshape(&[windows as isize, -1])?.argsort(1, true)?;
        let nth = Array::arange_on(self.plan.offsets().backend(), windows)?.reshape(&[-1, 1])?;
        let starts = map(MapOp::Multiply, &[(&nth).into(), (window as i64).into()])?;
        add(&within, &starts)?.reshape(&[-1])?.get(key![..count])?.astype(DType::Int32, Order::C)
    }
}
