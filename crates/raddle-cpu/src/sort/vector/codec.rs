//! A reversible mapping from the bits of an element to a signed key with the same order.

use super::simd::{Key, KeySimd};

/// The mapping for one dtype and direction. It puts -0 before +0, and NaNs last in both directions.
#[derive(Clone, Copy)]
pub struct Codec<K> {
    /// The bits to invert in a negative element: a float's magnitude, or none.
    pub magnitude: K,
    /// The bits to invert in every element.
    pub flip: K,
    /// The number of NaNs of each sign. Those of one sign would come first, so this number is
    /// subtracted, which wraps them around to the end.
    pub nans: K,
}

impl<K: Key> Codec<K> {
    pub const IDENTITY: Self = Self { magnitude: K::ZERO, flip: K::ZERO, nans: K::ZERO };

    #[inline(always)]
    pub fn unless_identity(&self) -> Option<&Self> {
        (self.magnitude != K::ZERO || self.flip != K::ZERO).then_some(self)
    }

    #[inline(always)]
    pub fn encode(self, bits: K) -> K {
        let ordered = bits ^ K::truncate(bits.into() >> 63) & self.magnitude ^ self.flip;
        K::truncate(ordered.into().wrapping_sub(self.nans.into()))
    }

    #[inline(always)]
    pub fn decode(self, key: K) -> K {
        let ordered = K::truncate(key.into().wrapping_add(self.nans.into())) ^ self.flip;
        ordered ^ K::truncate(ordered.into() >> 63) & self.magnitude
    }

    /// Whether this is the key of a NaN.
    #[inline(always)]
    pub fn is_nan(self, key: K) -> bool {
        key.into() > K::MAX.into() - 2 * self.nans.into()
    }

    /// The least and the greatest key that sort as equal to `key`. The two zeros of a float are
    /// equal, and so are all NaNs.
    pub fn keys_equal_to(self, key: K) -> [K; 2] {
        let zeros = [K::MIN, K::ZERO].map(|bits| self.encode(bits));
        if self.is_nan(key) {
            [K::truncate(K::MAX.into() - 2 * self.nans.into() + 1), K::MAX]
        } else if self.magnitude != K::ZERO && zeros.contains(&key) {
            [zeros[0].min(zeros[1]), zeros[0].max(zeros[1])]
        } else {
            [key; 2]
        }
    }

    #[inline(always)]
    pub(super) fn encode_vector<S: KeySimd<Key = K>>(self, simd: S, bits: S::Vector) -> S::Vector {
        let ordered = simd.xor(self.invert_negatives(simd, bits), simd.splat(self.flip));
        simd.add(ordered, simd.splat(K::truncate(-self.nans.into())))
    }

    #[inline(always)]
    pub(super) fn decode_vector<S: KeySimd<Key = K>>(self, simd: S, keys: S::Vector) -> S::Vector {
        let ordered = simd.add(keys, simd.splat(self.nans));
        self.invert_negatives(simd, simd.xor(ordered, simd.splat(self.flip)))
    }

    #[inline(always)]
    fn invert_negatives<S: KeySimd<Key = K>>(self, simd: S, bits: S::Vector) -> S::Vector {
        simd.xor(bits, simd.and(simd.signs(bits), simd.splat(self.magnitude)))
    }
}
