//! Maps the bits of any real dtype to unsigned keys that sort in the same order.

use raddle_core::{DType, Item, Kind};

/// The mapping from elements to keys, for one dtype and direction. NaN sorts last in both
/// directions.
#[derive(Clone, Copy)]
pub struct KeyMap {
    /// All bits of an element, which is also the largest key.
    all: u64,
    /// The sign bit, or zero if the dtype is unsigned.
    sign: u64,
    /// The bits of infinity, if the dtype is a float.
    infinity: Option<u64>,
    /// The bits to invert for a descending sort, or zero for an ascending sort.
    flip: u64,
}

impl KeyMap {
    pub fn new(dtype: DType, descending: bool) -> Self {
        let all = u64::MAX >> (64 - 8 * dtype.size());
        let mut infinity = [0; 8];
        infinity[..dtype.size()].copy_from_slice(Item::new(f64::INFINITY).cast(dtype).bytes());
        Self {
            all,
            sign: if dtype.kind() == Kind::Unsigned { 0 } else { all ^ all >> 1 },
            infinity: dtype.is_inexact().then_some(u64::from_le_bytes(infinity)),
            flip: if descending { all } else { 0 },
        }
    }

    /// Returns a key that tells -0 from +0, so that [`decode`](Self::decode) can restore the
    /// element.
    #[inline(always)]
    pub fn encode(self, bits: u64) -> u64 {
        match self.infinity {
            Some(infinity) if bits & !self.sign > infinity => self.all,
            Some(_) if bits & self.sign != 0 => bits ^ self.all ^ self.flip,
            _ => bits ^ self.sign ^ self.flip,
        }
    }

    /// Reverses [`encode`](Self::encode). All NaNs come back as one NaN.
    #[inline(always)]
    pub fn decode(self, key: u64) -> u64 {
        let key = key ^ self.flip;
        key ^ if self.infinity.is_some() && key & self.sign == 0 { self.all } else { self.sign }
    }

    /// Returns a key that is equal for equal elements, including -0 and +0.
    #[inline(always)]
    pub fn comparable(self, bits: u64) -> u64 {
        self.encode(if self.infinity.is_some() && bits == self.sign { 0 } else { bits })
    }
}
