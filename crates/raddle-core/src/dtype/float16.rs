//! Conversions of the 16-bit floats, free of branches so that loops over them vectorise.
//!
//! The `half` crate's conversions detect CPU features on every call, and round an `f64` twice.

const F32_INFINITY: u32 = 0x7f80_0000;
/// The difference between the exponent biases of `f32` and `f16`, shifted to an `f32`'s exponent field.
const REBIAS: u32 = (127 - 15) << 23;
/// 2⁻¹⁴, the least normal `f16`.
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);

#[inline(always)]
pub fn f16_to_f32(bits: u16) -> f32 {
    let bits = u32::from(bits);
    let shifted = (bits & 0x7fff) << 13;
    let magnitude = if shifted >= 0x7c00 << 13 {
        shifted | F32_INFINITY
    } else if shifted >= 1 << 23 {
        shifted + REBIAS
    } else {
        (f32::from_bits(shifted + LEAST_NORMAL) - f32::from_bits(LEAST_NORMAL)).to_bits()
    };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

#[inline(always)]
pub fn f32_to_f16(value: f32) -> u16 {
    let magnitude = value.abs().to_bits();
    let rounded = if magnitude > F32_INFINITY {
        0x7e00
    } else if magnitude >= 65536f32.to_bits() {
        0x7c00
    } else if magnitude >= LEAST_NORMAL {
        (magnitude - REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13
    } else {
        // Next to 0.5 an f32 has the spacing of f16's subnormals, so the addition rounds for us.
        (value.abs() + 0.5).to_bits() - 0.5f32.to_bits()
    };
    (rounded | value.to_bits() >> 16 & 0x8000) as u16
}

/// An `f32` that rounds to the same 16-bit float as `value` does. It keeps two more bits than
/// either 16-bit format. The last is a sticky bit, which is set if any dropped bit was set.
#[inline(always)]
pub fn for_rounding(value: f64) -> f32 {
    const DROPPED: u64 = (1 << 40) - 1;
    let bits = value.to_bits();
    let sticky = u64::from(bits & DROPPED != 0) << 40;
    f64::from_bits(bits & !DROPPED | sticky) as f32
}

#[inline(always)]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

#[inline(always)]
pub fn f32_to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    (if value.is_nan() { bits | 0x40_0000 } else { rounded } >> 16) as u16
}
