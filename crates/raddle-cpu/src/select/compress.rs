//! Selection by a mask. Contiguous rows of up to eight bytes are shuffled a vector at a time.
//! Other short ones follow the mask, and the rest are located like indices.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdIntElement, SimdMask};
use raddle_core::{MaskPlan, Result, Shape, View};

use super::bits::{Bits, WORD, set_bits};
use super::fill::{Flags, fill};
use super::nonzero::MaskedRows;
use super::pass::{Read, Write};
use super::spaced::Spaced;
use super::transfer::{Motion, Picked, Transfer};
use crate::elementwise::moves::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{LINE, Ptr, Scratch, pool};
use crate::walk::Walk;

/// Kept rows leave the stage this often, which overlaps their writing with the reading.
const STAGE_BYTES: usize = 2 << 10;
/// How far ahead of a sweep to ask for memory.
const AHEAD_BYTES: usize = 2 << 10;

pub fn compress(mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()> {
    let bits = Bits::of(mask);
    let size = from.dtype().size();
    let row_bytes = from.shape()[axes..].iter().product::<usize>() * size;
    assert!(out.is_c_contiguous() && out.dtype() == from.dtype() && out.size() > 0);
    assert!(
        out.size() * size == bits.count * row_bytes && from.size() * size == bits.size * row_bytes
    );
    let streams = stream::is_worthwhile(out.size() * size);
    if is_vector_work(from, row_bytes, &bits) {
        let (from, out) = (Ptr::first(from), Ptr::first(out));
        pool::for_ranges(bits.words.len(), 2 * WORD * row_bytes, |words| {
            with_word!(row_bytes, T => with_simd!(|simd| {
                // SAFETY: the source has a row per bit and the output a row per set bit.
                unsafe { compress_range::<_, T>(simd, &bits, words, from, out, streams) }
            }), else unreachable!())
        });
        return Ok(());
    }
    if let Some(spaced) = Spaced::new(bits, axes, from) {
        // SAFETY: the output has a row per set bit.
        unsafe { spaced.transfer::<false>(Ptr::first(out), row_bytes as isize) };
        return Ok(());
    }
    let transfer = Transfer::new(&Picked { indexed: from, axes: 0..axes, shape: out.shape() }, out);
    let locator = masked_rows(bits, axes, from);
    // SAFETY: the locator walks the masked axes, and the dtypes are equal.
    unsafe { transfer.run(&locator, &Read { size, streams }, Motion::Read)? };
    Ok(())
}

pub fn expand(mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
    let bits = Bits::of(mask);
    let size = target.dtype().size();
    let shape: Shape = [bits.count].iter().chain(&target.shape()[axes..]).copied().collect();
    let row_bytes = shape[1..].iter().product::<usize>() * size;
    assert!(values.dtype() == target.dtype() && !shape.contains(&0));
    assert!(target.size() * size == bits.size * row_bytes && values.layout().broadcasts_to(&shape));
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
        pool::for_ranges(bits.words.len(), 2 * WORD * row_bytes, |words| {
            with_word!(row_bytes, T => with_simd!(|simd| {
                // SAFETY: the target has a row per bit, and the values one per set bit.
                unsafe { expand_range::<_, T>(simd, &bits, words, values, target) }
            }), else unreachable!())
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

fn is_vector_work(masked: &View, row_bytes: usize, bits: &Bits<'_>) -> bool {
    // Below one row in two cache lines, most of the array need not be read at all.
    let is_thin = bits.count * 2 * LINE < bits.size * row_bytes && bits.size > 16 * WORD;
    masked.is_c_contiguous() && matches!(row_bytes, 1 | 2 | 4 | 8) && !is_thin
}

fn masked_rows<'a>(bits: Bits<'a>, axes: usize, masked: &View) -> MaskedRows<'a> {
    MaskedRows { bits, walk: Walk::over(masked.shape(), 0..axes, [masked.layout()]) }
}

/// The mask of the `nth` vector in a word, and how many of its lanes are set.
#[inline(always)]
pub fn lanes_of<S: Simd, V: SimdBase<S>>(simd: S, word: u64, nth: usize) -> (V::Mask, usize) {
    let bits = word >> (nth * V::LEN) & u64::MAX >> (WORD - V::LEN);
    (V::Mask::from_bitmask(simd, bits), bits.count_ones() as usize)
}

#[inline(always)]
fn prefetch_word<T>(rows: Ptr) {
    for line in 0..size_of::<T>() {
        rows.add(AHEAD_BYTES + line * LINE).prefetch();
    }
}

/// Vector stores overshoot, so the rows go to a stage first; that also lets them be streamed.
#[inline(always)]
unsafe fn compress_range<S: Simd, T: SimdIntElement>(
    simd: S,
    bits: &Bits<'_>,
    words: Range<usize>,
    from: Ptr,
    out: Ptr,
    streams: bool,
) {
    let mut scratch = Scratch::<{ STAGE_BYTES + 3 * LINE }>::new();
    let (stage, stream) = (scratch.ptr(), streams.then(Stream::new));
    let mut out = out.nth::<T>(bits.rank(words.start));
    let mut held = 0;

    for number in words.clone() {
        let (word, rows) = (bits.words[number], from.nth::<T>(number * WORD));
        prefetch_word::<T>(rows);
        if word == 0 {
        } else if (number + 1) * WORD <= bits.size {
            for nth in 0..WORD / T::Native::<S>::LEN {
                let (mask, count) = lanes_of::<S, T::Native<S>>(simd, word, nth);
                // SAFETY: the word is whole, and the stage is flushed while it has room for one.
                unsafe {
                    let vector: T::Native<S> = rows.nth::<T>(nth * T::Native::<S>::LEN).load(simd);
                    stage.nth::<T>(held).store(vector.compress(mask));
                }
                held += count;
            }
        } else {
            for bit in set_bits(word) {
                // SAFETY: a set bit is a row of the source, and the stage has room for a word.
                unsafe { stage.set::<T>(held, rows.read(bit)) };
                held += 1;
            }
        }

        let is_last = number + 1 == words.end;
        if is_last || (held + WORD) * size_of::<T>() > STAGE_BYTES {
            // Keep back what would end in the middle of a cache line.
            let bytes = held * size_of::<T>();
            let kept = if is_last { 0 } else { (out.address() + bytes) % LINE };
            // SAFETY: the output has room for every set bit's row, and this part is ours alone.
            unsafe {
                match &stream {
                    Some(stream) => stream.copy(out, stage, bytes - kept),
                    None => out.copy_from(stage, bytes - kept),
                }
                stage.copy_from(stage.add(bytes - kept), kept);
            }
            (out, held) = (out.add(bytes - kept), kept / size_of::<T>());
        }
    }
}

#[inline(always)]
unsafe fn expand_range<S: Simd, T: SimdIntElement>(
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
                    at.store(vector.expand_merge(mask, at.load::<S, T::Native<S>>(simd)));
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
