//! Joins many short arrays for `Ragged.from_list`. Importing each as a raddle array would take more
//! time and memory than its values do.

use pyo3::prelude::*;
use pyo3::types::PyList;
use raddle::{Array, Blank, DType, Device};

use crate::array::PyArray;
use crate::interchange::numpy::{RawArray, RawReader};
use crate::interpreter::exceptions::Result;

/// Arrays with more bytes than this on average are copied on all threads, without the GIL.
const SHORT_BYTES: usize = 256 << 10;

/// Returns the rows and the lengths of short arrays on the CPU. Returns `None` unless the arrays
/// have one class, and those with rows also have one dtype and one row shape.
pub fn join<'py>(items: &Bound<'py, PyList>) -> Result<Option<(Array, Array)>> {
    let Some(class) = items.iter().next().map(|first| first.get_type()) else { return Ok(None) };
    let (mut reader, mut model) = (RawReader::default(), None::<(DType, Vec<usize>)>);
    // Calls `visit` on each array that has rows, until an array is unsuitable or `visit` is false.
    let mut for_each = |visit: &mut dyn FnMut(usize, &RawArray<'_>) -> bool| {
        for (nth, item) in items.iter().enumerate() {
            let array = match item.cast_exact::<PyArray>() {
                Ok(own) => raw_parts(&own.get().0),
                // SAFETY: the rest of this iteration runs no Python code.
                Err(_) => unsafe { reader.read(&item)? },
            };
            let Some(array) = array.filter(|_| item.is_exact_instance(&class)) else {
                return Ok(false);
            };
            let (dtype, row) = (array.dtype, &array.shape[1..]);
            if array.shape[0] == 0 {
                continue;
            }
            let model = model.get_or_insert_with(|| (dtype, row.to_vec()));
            if model.0 != dtype || !model.1.iter().eq(row) || !visit(nth, &array) {
                return Ok(false);
            }
        }
        Ok::<_, PyErr>(true)
    };

    let (mut lengths, mut rows, mut row) = (vec![0_u64; items.len()], 0_usize, None);
    let are_alike = for_each(&mut |nth, array| {
        rows = rows.saturating_add(array.shape[0]);
        row.get_or_insert_with(|| (array.dtype, array.shape.to_vec()));
        lengths.get_mut(nth).map(|length| *length = array.shape[0] as u64).is_some()
    })?;
    let Some((dtype, mut shape)) = row.filter(|_| are_alike) else { return Ok(None) };
    shape[0] = rows;
    let bytes = shape.iter().fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len));
    if bytes == 0 || bytes / lengths.len() > SHORT_BYTES {
        return Ok(None);
    }
    let values = Blank::new(&shape, dtype).device(Device::Cpu).empty()?;
    let (mut to, mut left) = (values.host_address().expect("the array is on the CPU"), rows);
    let is_copied = for_each(&mut |nth, array| {
        let fits = lengths.get(nth) == Some(&(array.shape[0] as u64));
        if fits {
            // SAFETY: `values` has room for these rows, whose number, shape and dtype have just been
            // checked again. The source is alive, because the list's item is held.
            to = unsafe { copy(to, array.data, array.shape, array.strides, dtype.size()) };
            left -= array.shape[0];
        }
        fits
    })?;
    Ok((is_copied && left == 0).then(|| (values, Array::from_vec(lengths))))
}

fn raw_parts(array: &Array) -> Option<RawArray<'_>> {
    let data = array.host_address().filter(|_| array.ndim() > 0)?;
    Some(RawArray { data, dtype: array.dtype(), shape: array.shape(), strides: array.strides() })
}

/// Copies an array in C order, and returns the end of the copy.
///
/// # Safety
/// `from` must be a valid array of elements of `size` bytes, and `to` must have room for them.
unsafe fn copy(
    mut to: *mut u8,
    from: *const u8,
    shape: &[usize],
    strides: &[isize],
    size: usize,
) -> *mut u8 {
    let mut axes = shape.iter().zip(strides).rev();
    let packed = axes.try_fold(size, |bytes, (&len, &stride)| {
        (len == 1 || stride == bytes as isize).then(|| bytes * len)
    });
    // SAFETY: the caller guarantees every element, and each call copies some of them.
    unsafe {
        if let Some(bytes) = packed {
            to.copy_from_nonoverlapping(from, bytes);
            return to.add(bytes);
        }
        for nth in 0..shape[0] as isize {
            to = copy(to, from.offset(nth * strides[0]), &shape[1..], &strides[1..], size);
        }
    }
    to
}
