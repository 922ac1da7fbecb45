//! Names the loops that can run a selection, and lets a test force one of them. Every route gives
//! the same result, and which route is fastest depends on the machine, so a test could not
//! otherwise know which it has covered.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

use raddle_core::{Result, error};

/// The forced route's number, or zero.
static FORCED: AtomicU8 = AtomicU8::new(0);
static TIMES_TAKEN: AtomicUsize = AtomicUsize::new(0);

/// A way to run a gather or a scatter. `gather.rs`, `scatter/routes.rs` and `mask/routes.rs`
/// describe them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Fused = 1,
    Blocked,
    ByOuterPosition,
    HugeRows,
    TransposedBuffer,
    PartitionValues,
    PartitionRowNumbers,
    PrivateCopies,
    LastWrites,
    SimdMask,
    StridedMask,
}

impl Route {
    const ALL: [Self; 11] = [
        Self::Fused,
        Self::Blocked,
        Self::ByOuterPosition,
        Self::HugeRows,
        Self::TransposedBuffer,
        Self::PartitionValues,
        Self::PartitionRowNumbers,
        Self::PrivateCopies,
        Self::LastWrites,
        Self::SimdMask,
        Self::StridedMask,
    ];

    /// Returns whether any route is forced.
    #[inline]
    pub fn any_is_forced() -> bool {
        FORCED.load(Relaxed) != 0
    }

    /// Returns whether to take this route, which must be able to run the selection. The answer is
    /// `is_fastest`, unless a route is forced.
    #[inline]
    pub fn is_chosen(self, is_fastest: bool) -> bool {
        match FORCED.load(Relaxed) {
            0 => is_fastest,
            forced if forced == self as u8 => {
                TIMES_TAKEN.fetch_add(1, Relaxed);
                true
            }
            _ => false,
        }
    }
}

/// For tests: sends every selection down the named route if that route can run it, and down the
/// blocked route if not. `None` restores the usual choice. Returns how many selections have taken
/// the route that was forced until now.
pub fn force_route(name: Option<&str>) -> Result<usize> {
    let find = |name: &str| {
        let route = Route::ALL.into_iter().find(|route| format!("{route:?}") == name);
        route.ok_or_else(|| error!(Value, "{name:?} is not one of the routes {:?}", Route::ALL))
    };
    FORCED.store(name.map(find).transpose()?.map_or(0, |route| route as u8), Relaxed);
    Ok(TIMES_TAKEN.swap(0, Relaxed))
}
