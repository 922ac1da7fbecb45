//! Writes through a mask: the reverse of `compress`. No unselected element is ever stored.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdIntElement};
use raddle_core::{MaskPlan, Result, Shape, View};

use super::bits::{Bits, WORD, set_bits};
use super::compress::{is_vector_work, lanes_of, masked_rows, prefetch_word};
use super::fill::{Flags, fill};
use super::masked_store::{LISTED_WORDS, Selected};
use super::masked_store::{has_fast_masked_stores, lane_bits, store_masked};
use super::strided::Spaced;
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::selection::row_block::Write;
use crate::selection::strides::{Motion, Picked, Transfer};

pub fn expand(mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
    let bits = Bits::of(mask);
    let size = target.dtype().size();
    let shape: Shape = [bits.count].iter().chain(&target.shape()[axes..]).copied().collect();
    let row_bytes = shape[1..].iter().product::<usize>() * size;
    assert!(values.dtype() == target.dtype() && !shape.contains(&0));
    assert!(target.shape()[..axes].iter().product::<usize>() == bits.size);
    assert!(values.layout().broadcasts_to(&shape));
    let picked = Picked { indexed: target, axes: 0..axes, shape: &shape };
    let rearranged = picked.rearrange(values)?;
    let values = rearranged.as_ref().unwrap_or(values);

    let value_bytes = values.size() * size;
    let is_one_row =
        value_bytes == row_bytes && values.layout().broadcast_stride(0, shape.len()) == 0;
    let has_plain_values =
        values.is_c_contiguous() && (is_one_row || value_bytes == bits.count * row_bytes);
    if has_plain_values && is_vector_work(target, row_bytes, &bits) {
        let (values, target) = (Ptr::first(values), Ptr::first(target));
        if is_one_row {
            // SAFETY: the target has a row per bit.
            unsafe { fill(Flags::Words(bits.words), bits.size, row_bytes, values, target) };
            return Ok(());
        }
        let has_masked_stores = has_fast_masked_stores(row_bytes);
        // SAFETY: the target has a row per bit, and the values one per set bit.
        pool::for_ranges(bits.words.len(), 2 * WORD * row_bytes, |words| unsafe {
            with_word!(row_bytes, T => if has_masked_stores {
                with_simd!(|simd| with_masked_stores::<_, T>(simd, &bits, words, values, target))
            } else {
                with_simd!(avx512: false, |simd| with_plain_stores::<_, T>(simd, &bits, words, values, target))
            }, else unreachable!())
        });
        return Ok(());
    }
    if has_plain_values && let Some(spaced) = Spaced::new(bits, axes, target) {
        let step = if is_one_row { 0 } else { row_bytes as isize };
        // SAFETY: the values have one row, or one per set bit.
        unsafe { spaced.transfer::<true>(Ptr::first(values), step) };
        return Ok(());
    }
    let transfer = Transfer::new(&picked, values);
    let locator = masked_rows(bits, axes, target);
    // SAFETY: the locator walks the masked axes, and the dtypes are equal.
    unsafe {
        transfer.run(
            &locator,
            &Write::new(target, shape.iter().product()),
            Motion::WriteDistinct,
        )?
    };
    Ok(())
}

/// # Safety
/// `target` must have a `T` for each bit, and `values` a `T` for each set bit.
#[inline(always)]
unsafe fn with_masked_stores<S: Simd, T: SimdIntElement>(
    simd: S,
    bits: &Bits<'_>,
    words: Range<usize>,
    values: Ptr,
    target: Ptr,
) {
    let mut used = bits.rank(words.start);
    for number in words {
        let (word, rows) = (bits.words[number], target.nth::<T>(number * WORD));
        prefetch_word::<T>(rows);
        if word != 0 && used + WORD <= bits.count {
            for nth in 0..WORD / T::Native::<S>::LEN {
                let at = rows.nth::<T>(nth * T::Native::<S>::LEN);
                let (mask, count) = lanes_of::<S, T::Native<S>>(simd, word, nth);
                // SAFETY: a word's worth of values remains, so this word is whole too.
                unsafe {
                    let vector: T::Native<S> = values.nth::<T>(used).load(simd);
                    store_masked(at, lane_bits::<S, T::Native<S>>(word, nth), vector.expand(mask));
                }
                used += count;
            }
        } else {
            for bit in set_bits(word) {
                // SAFETY: a set bit is a row of the target, and has a value.
                unsafe { rows.set::<T>(bit, values.read(used)) };
                used += 1;
            }
        }
    }
}

/// # Safety
/// As for [`with_masked_stores`].
#[inline(always)]
unsafe fn with_plain_stores<S: Simd, T: Copy>(
    simd: S,
    bits: &Bits<'_>,
    words: Range<usize>,
    values: Ptr,
    target: Ptr,
) {
    const BLOCK: usize = LISTED_WORDS * WORD;
    let mut values = values.nth::<T>(bits.rank(words.start));
    let (mut rows, mut selected) = (target.nth::<T>(words.start * WORD), Selected::new());
    let (blocks, rest) = bits.words[words].as_chunks::<LISTED_WORDS>();
    for block in blocks {
        let count: usize = block.iter().map(|word| word.count_ones() as usize).sum();
        if count > 0 {
            (0..LISTED_WORDS).for_each(|nth| prefetch_word::<T>(rows.nth::<T>(nth * WORD)));
        }
        // SAFETY: a set bit is a row of the target, and has a value.
        unsafe {
            match count {
                0 => {}
                BLOCK => rows.copy_from(values, BLOCK * size_of::<T>()),
                _ => selected.expand::<S, T>(simd, block, values, rows),
            }
        }
        (rows, values) = (rows.nth::<T>(BLOCK), values.nth::<T>(count));
    }
    for &word in rest {
        for bit in set_bits(word) {
            // SAFETY: a set bit is a row of the target, and has a value.
            unsafe { rows.set::<T>(bit, values.read(0)) };
            values = values.nth::<T>(1);
        }
        rows = rows.nth::<T>(WORD);
    }
}
