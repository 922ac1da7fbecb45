//! The loops that read and write through a mask.

/// The loops that sweep through a mask or a masked array prefetch this many bytes ahead.
pub const PREFETCH_BYTES: usize = 2 << 10;
/// The buffer of selected rows is flushed at about this size. Frequent flushes overlap the writing
/// of the output with the reading of the input.
pub const BUFFER_BYTES: usize = 2 << 10;
/// This many flat positions are unraveled at a time, so that they stay in the cache.
pub const UNRAVEL_BLOCK: usize = 2048;

/// With at most this many set bits in a list's words, a fill visits each bit instead of listing them.
pub const FEW_BITS: u32 = 6;
/// The hardware does not prefetch for scattered stores, so a fill prefetches the target when a list
/// has at least this many set bits.
pub const PREFETCH_BITS: u32 = 4;
/// A fill prefetches each of its streams this many bytes ahead.
pub const FILL_AHEAD_BYTES: usize = 768;
