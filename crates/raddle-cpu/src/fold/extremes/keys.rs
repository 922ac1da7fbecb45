//! Maps the bits of values to signed integers whose maximum is the wanted extreme, and back.

use fearless_simd::{ExtractToken, Select, Simd, SimdBase, SimdIntElement};
use raddle_core::{DType, Element, Fold, Kind};

use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// The kinds of keys, as values of a const parameter.
pub(super) const INTEGER: u8 = 0;
pub(super) const FLOAT: u8 = 1;
pub(super) const TRUTH: u8 = 2;

/// A signed integer type that keys are stored in.
pub(super) trait Key: Element + SimdIntElement {
    const LOWEST: Self;
    const HIGHEST: Self;
}

macro_rules! keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
        }
    )*};
}

keys!(i8, i16, i32, i64);

/// Evaluates `$body` with `$type` and the constant `$kind` bound to those of `$keys`.
macro_rules! with_keys {
    ($keys:expr, $type:ident, $kind:ident => $body:expr) => {
        with_keys!(@arms $keys, $type, $kind, $body, INTEGER 1 i8, INTEGER 2 i16, INTEGER 4 i32,
            INTEGER 8 i64, FLOAT 2 i16, FLOAT 4 i32, FLOAT 8 i64, TRUTH 1 i8, TRUTH 2 i16,
            TRUTH 4 i32, TRUTH 8 i64)
    };
    (@arms $keys:expr, $type:ident, $kind:ident, $body:expr, $($name:ident $size:literal $int:ty),*) => {
        match ($keys.kind, $keys.size) {
            $(($crate::fold::extremes::keys::$name, $size) => {
                type $type = $int;
                const $kind: u8 = $crate::fold::extremes::keys::$name;
                $body
            })*
            _ => unreachable!("`Keys::new` takes only real dtypes"),
        }
    };
}

pub(super) use with_keys;

/// The mapping for one dtype and fold. The highest key is one that nothing can beat: a NaN, the
/// limit of an integer dtype, or the truth value that decides `any` or `all`.
#[derive(Clone, Copy)]
pub struct Keys {
    pub(super) kind: u8,
    /// The bytes in a value, and in a key.
    pub size: usize,
    /// The bits to invert: all for a minimum, and the highest for an unsigned integer.
    flip: i64,
    /// The bits that are not a float's sign.
    magnitude: i64,
    infinity: i64,
}

impl Keys {
    /// With `tests_truth`, and for `bool`, a key only says whether its value is nonzero.
    pub fn new(dtype: DType, fold: Fold, tests_truth: bool) -> Self {
        assert!(dtype.kind() != Kind::Complex && matches!(fold, Fold::Min | Fold::Max));
        let kind = match dtype {
            _ if tests_truth || dtype == DType::Bool => TRUTH,
            _ if dtype.is_inexact() => FLOAT,
            _ => INTEGER,
        };
        let sign = -1_i64 << (8 * dtype.size() - 1);
        let bias = if kind == INTEGER && dtype.kind() == Kind::Unsigned { sign } else { 0 };
        let infinity = match dtype {
            DType::Float16 => 0x7c00,
            DType::BFloat16 => 0x7f80,
            DType::Float32 => f32::INFINITY.to_bits().into(),
            _ => f64::INFINITY.to_bits() as i64,
        };
        let magnitude = if dtype.is_inexact() { !sign } else { -1 };
        let flip = if fold == Fold::Min { !bias } else { bias };
        Self { kind, size: dtype.size(), flip, magnitude, infinity }
    }

    /// The integer dtype that holds a key.
    pub fn dtype(&self) -> DType {
        [DType::Int8, DType::Int16, DType::Int32, DType::Int64][self.size.ilog2() as usize]
    }

    #[inline(always)]
    pub(super) fn encode<S: Simd, T: Key, const KIND: u8>(
        &self,
        bits: T::Native<S>,
    ) -> T::Native<S> {
        let simd = bits.token();
        let (flip, magnitude) = (T::from_i64(self.flip), T::from_i64(self.magnitude));
        match KIND {
            INTEGER => bits ^ flip,
            FLOAT => {
                let ordered = bits.simd_lt(T::default()).select(bits ^ magnitude, bits) ^ flip;
                let is_nan = (bits & magnitude).simd_gt(T::from_i64(self.infinity));
                is_nan.select(T::Native::<S>::splat(simd, T::HIGHEST), ordered)
            }
            _ => (bits & magnitude).simd_eq(T::default()).select(
                T::Native::<S>::splat(simd, T::LOWEST ^ flip),
                T::Native::<S>::splat(simd, T::HIGHEST ^ flip),
            ),
        }
    }

    /// Sets `len` keys to the lowest key, which every value beats or equals.
    ///
    /// # Safety
    /// `keys` must have room for `len` keys.
    pub unsafe fn reset(&self, keys: Ptr, len: usize) {
        // SAFETY: the caller guarantees `len` keys.
        with_keys!(self, T, _KIND => (0..len).for_each(|nth| unsafe { keys.set(nth, T::LOWEST) }))
    }

    /// Whether nothing can beat the key at `key`.
    ///
    /// # Safety
    /// `key` must point to a key.
    pub unsafe fn is_unbeatable(&self, key: Ptr) -> bool {
        // SAFETY: the caller guarantees the key.
        with_keys!(self, T, _KIND => unsafe { key.get::<T>(0) } == T::HIGHEST)
    }

    /// Updates `len` keys, and their positions, with those that later rows gave.
    ///
    /// # Safety
    /// Each pointer must have `len` keys or `i64` positions.
    pub unsafe fn merge(&self, [keys, later]: [Ptr; 2], positions: Option<(Ptr, Ptr)>, len: usize) {
        with_keys!(self, T, KIND => for nth in 0..len {
            // SAFETY: the caller guarantees `len` of each.
            unsafe {
                let (known, new) = (keys.get::<T>(nth), later.get::<T>(nth));
                keys.set(nth, Ord::max(known, new));
                if let Some((positions, later)) = positions && rank::<T, KIND>(new) > rank::<T, KIND>(known) {
                    positions.set(nth, later.get::<i64>(nth));
                }
            }
        })
    }

    /// Turns `len` keys back into values, in place. A truth value becomes the integer 0 or 1.
    ///
    /// # Safety
    /// `keys` must have `len` keys.
    pub unsafe fn decode(&self, keys: Ptr, len: usize) {
        let this = *self;
        with_keys!(self, T, KIND => with_simd!(avx512: false, |_| for nth in 0..len {
            // SAFETY: the caller guarantees `len` keys.
            unsafe { keys.set(nth, this.decode_one::<T, KIND>(keys.get(nth))) };
        }))
    }

    #[inline(always)]
    fn decode_one<T: Key, const KIND: u8>(&self, key: T) -> T {
        let bits = key ^ T::from_i64(self.flip);
        match KIND {
            TRUTH => (bits == T::HIGHEST).into(),
            // This is the dtype's quiet NaN.
            FLOAT if key == T::HIGHEST => T::from_i64(self.infinity | self.infinity >> 1),
            FLOAT if bits < T::default() => bits ^ T::HIGHEST,
            _ => bits,
        }
    }
}

/// Returns the lowest key whose value equals that of `key`. The two differ only for a float's
/// zeros, whose keys are 0 and -1: one zero is the extreme, but the first of either is its position.
#[inline(always)]
pub(super) fn rank<T: Key, const KIND: u8>(key: T) -> T {
    if KIND == FLOAT && key == T::default() { !key } else { key }
}

/// Applies [`rank`] to every lane.
#[inline(always)]
pub(super) fn ranks<S: Simd, T: Key, const KIND: u8>(keys: T::Native<S>) -> T::Native<S> {
    if KIND == FLOAT { keys.simd_eq(T::default()).select(!keys, keys) } else { keys }
}
