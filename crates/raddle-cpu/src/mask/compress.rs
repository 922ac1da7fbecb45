//! Selection by a mask. Contiguous rows of up to eight bytes are shuffled a vector at a time.
//! Other short ones follow the mask, and the rest are located like indices.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdIntElement, SimdMask};
use raddle_core::{MaskPlan, Result, View};

use super::bits::{Bits, WORD, set_bits};
use super::masked_store::lane_bits;
use super::nonzero::MaskedRows;
use super::strided::Spaced;
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{LINE, Ptr, Scratch, pool};
use crate::selection::row_block::Read;
use crate::selection::strides::{Motion, Picked, Transfer};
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
    assert!(out.shape().iter().eq([bits.count].iter().chain(&from.shape()[axes..])));
    assert!(from.shape()[..axes].iter().product::<usize>() == bits.size);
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

pub fn is_vector_work(masked: &View, row_bytes: usize, bits: &Bits<'_>) -> bool {
    // Below one row in two cache lines, most of the array need not be read at all.
    let is_thin = bits.count * 2 * LINE < bits.size * row_bytes && bits.size > 16 * WORD;
    masked.is_c_contiguous() && matches!(row_bytes, 1 | 2 | 4 | 8) && !is_thin
}

pub fn masked_rows<'a>(bits: Bits<'a>, axes: usize, masked: &View) -> MaskedRows<'a> {
    MaskedRows { bits, walk: Walk::over(masked.shape(), 0..axes, [masked.layout()]) }
}

/// The mask of the `nth` vector in a word, and how many of its lanes are set.
#[inline(always)]
pub fn lanes_of<S: Simd, V: SimdBase<S>>(simd: S, word: u64, nth: usize) -> (V::Mask, usize) {
    let bits = lane_bits::<S, V>(word, nth);
    (V::Mask::from_bitmask(simd, bits), bits.count_ones() as usize)
}

#[inline(always)]
pub fn prefetch_word<T>(rows: Ptr) {
    for line in 0..size_of::<T>() {
        rows.add(AHEAD_BYTES + line * LINE).prefetch();
    }
}

/// Vector stores overshoot, so the rows go to a stage first; that also lets them be streamed.
///
/// # Safety
/// `from` must have a `T` for each bit, and `out` room for a `T` for each set bit. `words` must be
/// some of the mask's, and no other thread may be given the same ones.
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
