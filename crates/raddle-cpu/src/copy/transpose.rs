//! Transposing copies: the source's columns are contiguous, and the target's rows are.

use fearless_simd::{Simd, SimdBase, u8x16, u16x8, u32x4, u64x2};

use super::rectangle::{Grid, copy_strided};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// The vector size in bytes. Wider vectors shuffle slowly across their 128-bit halves, and this
/// size already saturates memory bandwidth.
const VECTOR: usize = 16;

/// # Safety
/// Both rectangles must be valid, with `to.column` and `from.row` equal to `size`.
pub unsafe fn transpose(size: usize, to: Grid, from: Grid, rows: usize, columns: usize) {
    let lanes = VECTOR / size;
    let splits = from.column == (rows * size) as isize && columns >= lanes;
    let merges = to.row == (columns * size) as isize && rows >= lanes;
    // SAFETY: the caller guarantees both rectangles, and each arm's guard tests the shape and
    // strides that its callee requires.
    unsafe {
        match (rows, columns) {
            _ if lanes == 1 => copy_strided(size, to, from, rows, columns),
            _ if rows >= lanes && columns >= lanes => with_simd!(|simd| match size {
                1 => by_squares::<_, u8x16<_>, 16>(simd, to, from, rows, columns),
                2 => by_squares::<_, u16x8<_>, 8>(simd, to, from, rows, columns),
                4 => by_squares::<_, u32x4<_>, 4>(simd, to, from, rows, columns),
                _ => by_squares::<_, u64x2<_>, 2>(simd, to, from, rows, columns),
            }),
            (2, _) if splits => shuffle_channels::<2>(size, Planes::Target, to, from, columns),
            (3, _) if splits => shuffle_channels::<3>(size, Planes::Target, to, from, columns),
            (4, _) if splits => shuffle_channels::<4>(size, Planes::Target, to, from, columns),
            (_, 2) if merges => shuffle_channels::<2>(size, Planes::Source, to, from, rows),
            (_, 3) if merges => shuffle_channels::<3>(size, Planes::Source, to, from, rows),
            (_, 4) if merges => shuffle_channels::<4>(size, Planes::Source, to, from, rows),
            _ => copy_strided(size, to, from, rows, columns),
        }
    }
}

/// Returns the starts of windows of `width` items that cover `0..len`. The last window may overlap
/// the previous one.
#[inline(always)]
fn windows(len: usize, width: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(width)).map(
        #[inline(always)]
        move |nth| (nth * width).min(len - width),
    )
}

/// Transposes `N` by `N` blocks in vector registers.
///
/// # Safety
/// The requirements of [`transpose`] apply. `V` must have `N` lanes of the element size, and `rows`
/// and `columns` must be at least `N`.
#[inline(always)]
unsafe fn by_squares<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    to: Grid,
    from: Grid,
    rows: usize,
    columns: usize,
) {
    // The inner loop follows the source's contiguous direction, because the source is the side that
    // is not in cache.
    for column in windows(columns, N) {
        for row in windows(rows, N) {
            let mut square = [V::splat(simd, Default::default()); N];
            for (nth, vector) in square.iter_mut().enumerate() {
                // SAFETY: the window lies inside the rectangle, and the source's columns are
                // contiguous.
                *vector = unsafe { from.at(row, column + nth).load(simd) };
            }
            for _ in 0..N.ilog2() {
                let before = square;
                for nth in 0..N / 2 {
                    (square[2 * nth], square[2 * nth + 1]) =
                        before[nth].interleave(before[nth + N / 2]);
                }
            }
            for (nth, &vector) in square.iter().enumerate() {
                // SAFETY: the window lies inside the rectangle, and the target's rows are
                // contiguous.
                unsafe { to.at(row + nth, column).store(vector) };
            }
        }
    }
}

/// The side of the copy that stores each channel as a separate plane. The other side interleaves
/// the channels.
#[derive(Clone, Copy, PartialEq)]
enum Planes {
    Source,
    Target,
}

/// Converts `len` pixels of `K` channels between planar and interleaved storage, with byte
/// shuffles.
///
/// # Safety
/// The interleaved side must have `len * K` contiguous elements of `size` bytes, and each of the
/// `K` planes must have `len`. `len * size` must be at least [`VECTOR`].
unsafe fn shuffle_channels<const K: usize>(
    size: usize,
    planes: Planes,
    to: Grid,
    from: Grid,
    len: usize,
) {
    // Lane `l` of output vector `o` takes lane `shuffles[i][o][l]` of input vector `i`.
    let mut shuffles = [[[0xff_u8; VECTOR]; K]; K];
    let shift = size.ilog2();
    for mixed in 0..K * VECTOR {
        let element = mixed >> shift;
        let planar = (element % K, (element / K) << shift | mixed & (size - 1));
        let mixed = (mixed / VECTOR, mixed % VECTOR);
        let (output, input) =
            if planes == Planes::Target { (planar, mixed) } else { (mixed, planar) };
        shuffles[input.0][output.0][output.1] = input.1 as u8;
    }
    // Each side is described by its start, its bytes per pixel, and the bytes between its `K`
    // vectors.
    let interleaved = |start: Ptr| (start, K * size, VECTOR as isize);
    let (to, from) = match planes {
        Planes::Target => ((to.start, size, to.row), interleaved(from.start)),
        Planes::Source => (interleaved(to.start), (from.start, size, from.column)),
    };
    with_simd!(avx512: false, |simd| for pixel in windows(len, VECTOR >> shift) {
        let mut outputs = [u8x16::splat(simd, 0); K];
        for (input, shuffles) in shuffles.iter().enumerate() {
            // SAFETY: the window of pixels lies inside `0..len`, and occupies `K` whole vectors on
            // each side.
            let bytes: u8x16<_> =
                unsafe { from.0.add(pixel * from.1).step(input, from.2).load(simd) };
            for (nth, output) in outputs.iter_mut().enumerate() {
                *output |= bytes.swizzle_dyn_precise(u8x16::load_array(simd, shuffles[nth]));
            }
        }
        for (nth, &output) in outputs.iter().enumerate() {
            // SAFETY: the window of pixels lies inside `0..len`, and occupies `K` whole vectors on
            // each side.
            unsafe { to.0.add(pixel * to.1).step(nth, to.2).store(output) };
        }
    });
}
