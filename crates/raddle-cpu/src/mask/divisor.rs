//! Fast division by an axis length, for turning flat positions into coordinates.

/// Divides by a fixed number, using a multiplication when that is exact.
pub struct Divisor {
    divisor: usize,
    /// ⌈2⁶⁴ / divisor⌉, which is exact for 32-bit dividends. Zero means that a real division is
    /// needed.
    reciprocal: u64,
}

impl Divisor {
    pub fn new(divisor: usize, largest_dividend: usize) -> Self {
        let is_exact = divisor > 1 && u32::try_from(largest_dividend).is_ok();
        Self { divisor, reciprocal: if is_exact { u64::MAX / divisor as u64 + 1 } else { 0 } }
    }

    /// Returns the quotient and the remainder.
    #[inline(always)]
    pub fn divide(&self, dividend: usize) -> (usize, usize) {
        let quotient = match self.reciprocal {
            0 => dividend / self.divisor,
            reciprocal => ((u128::from(reciprocal) * dividend as u128) >> 64) as usize,
        };
        (quotient, dividend - quotient * self.divisor)
    }
}
