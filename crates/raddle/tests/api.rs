//! Compares the Rust API with naive loops, at every SIMD level. These tests need no Python, so they
//! can also check a cross-compiled build under an emulator.

use raddle::{
    Array, DType, Element, ErrorFields, ErrorKind, MapOp, Order, Reduction, Result, Segments,
};
use raddle::{SimdLevel, greater, key};

/// Returns repeatable pseudo-random numbers below `limit`.
fn random(count: usize, limit: u64) -> Vec<i64> {
    let mix = |nth: u64| (nth.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20).wrapping_mul(nth | 1) >> 9;
    (0..count as u64).map(|nth| (mix(nth) % limit) as i64).collect()
}

fn cast<T: Element>(numbers: &[i64]) -> Vec<T> {
    numbers.iter().map(|number| number.cast()).collect()
}

fn masks_and_indices<T: Element + PartialEq>(len: usize) -> Result<()> {
    let numbers = random(len, 100);
    let (x, values) = (Array::from_vec(cast::<T>(&numbers)), cast::<T>(&numbers));
    let mask = greater(&x, 40)?;
    let kept: Vec<i64> = (0..len as i64).filter(|&at| numbers[at as usize] > 40).collect();
    let gather =
        |indices: &[i64]| indices.iter().map(|&at| values[at as usize]).collect::<Vec<T>>();
    assert_eq!(mask.flatnonzero()?.to_vec::<i64>()?, kept);
    assert!(x.get(key![&mask])?.to_vec::<T>()? == gather(&kept));
    let ids = random(len, len as u64);
    assert!(x.get(key![&Array::from_vec(cast::<u32>(&ids))])?.to_vec::<T>()? == gather(&ids));

    let saved = x.get(key![&mask])?;
    x.set(key![&mask], 7)?;
    let filled: Vec<i64> =
        numbers.iter().map(|&number| if number > 40 { 7 } else { number }).collect();
    assert_eq!(x.to_vec::<i64>()?, filled);
    x.set(key![&mask], &saved)?;
    assert_eq!(x.to_vec::<i64>()?, numbers);
    Ok(())
}

fn transposes(dtype: DType, rows: usize, columns: usize) -> Result<()> {
    let numbers = random(rows * columns, 100);
    let x =
        Array::from_vec(numbers.clone()).astype(dtype, Order::C)?.reshape(&[rows as isize, -1])?;
    let expected: Vec<i64> =
        (0..numbers.len()).map(|at| numbers[at % rows * columns + at / rows]).collect();
    assert_eq!(x.t().copy(Order::C)?.to_vec::<i64>()?, expected);
    Ok(())
}

fn segments_and_scatters(dtype: DType, width: usize) -> Result<()> {
    let lengths: Vec<i64> = random(300, 20).into_iter().chain([700]).collect();
    let ids: Vec<i64> = (0..).zip(&lengths).flat_map(|(id, &len)| vec![id; len as usize]).collect();
    let numbers = random(ids.len() * width, 100);
    let (mut sums, mut maxima) = (vec![0; lengths.len() * width], vec![0; lengths.len() * width]);
    for (at, &number) in numbers.iter().enumerate() {
        let slot = ids[at / width] as usize * width + at % width;
        (sums[slot], maxima[slot]) = (sums[slot] + number, number.max(maxima[slot]));
    }
    let rows = Array::from_vec(numbers).astype(dtype, Order::C)?.reshape(&[-1, width as isize])?;
    let segments = Segments::from_lengths(&Array::from_vec(lengths))?;
    assert_eq!(segments.group(&rows).reduce(Reduction::Sum)?.to_vec::<i64>()?, sums);
    assert_eq!(segments.group(&rows).empty(0).reduce(Reduction::Max)?.to_vec::<i64>()?, maxima);
    let (_, backward) = segments.group(&rows).empty(0).reduce_vjp(Reduction::Max)?;
    let gradient =
        backward.gradients(&segments.group(&rows).empty(0).reduce(Reduction::Max)?)?.values;
    assert_eq!(segments.group(&gradient).reduce(Reduction::Sum)?.to_vec::<i64>()?, maxima);
    let softmax_totals =
        segments.group(&segments.softmax(&rows)?).empty(1).reduce(Reduction::Sum)?;
    assert!(softmax_totals.to_vec::<f64>()?.iter().all(|total| (total - 1.0).abs() < 1e-5));
    let totals = Array::zeros(&[segments.len(), width], dtype)?;
    totals.update(MapOp::Add, key![&Array::from_vec(ids)], &rows)?;
    assert_eq!(totals.to_vec::<i64>()?, sums);
    Ok(())
}

#[test]
fn kernels_match_naive_loops_at_every_level() -> Result<()> {
    raddle::set_num_threads(3)?;
    for level in SimdLevel::available() {
        assert_eq!(raddle::set_simd_level(level), level);
        for len in [1, 63, 130, 300_001] {
            masks_and_indices::<u8>(len)?;
            masks_and_indices::<raddle::f16>(len)?;
            masks_and_indices::<f32>(len)?;
            masks_and_indices::<i64>(len)?;
        }
        for dtype in [DType::UInt8, DType::Int16, DType::Float32, DType::Float64] {
            for (rows, columns) in [(301, 517), (999, 2), (999, 3), (3, 999), (4, 999)] {
                transposes(dtype, rows, columns)?;
            }
        }
        for dtype in [DType::Float32, DType::Float64, DType::Int64] {
            for width in (1..=10).chain([15, 16, 17, 33, 70, 96, 130, 200, 400]) {
                segments_and_scatters(dtype, width)?;
            }
        }
    }
    Ok(())
}

#[test]
fn operators_broadcast_and_promote() -> Result<()> {
    let column = Array::from_iter([1_u8, 2]).reshape(&[2, 1])?;
    let sum = (&(&column * 10)? + &Array::from_iter([0.5_f32, 1.5]))?;
    assert_eq!((sum.dtype(), sum.to_vec::<f32>()?), (DType::Float32, vec![10.5, 11.5, 20.5, 21.5]));
    Ok(())
}

#[test]
fn an_error_names_its_operation() {
    let error = Array::from_iter(0..3).set(key![&Array::from_iter([0, 5])], 1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Index);
    assert_eq!(error.to_string(), "setitem: index 5 is out of bounds for axis 0 with size 3");
}

#[test]
fn errors_carry_the_offending_values() -> Result<()> {
    let (x, none) = (Array::from_iter(0..3), ErrorFields::default());
    let bad_index = ErrorFields { index: Some(5), axis: Some(0), size: Some(3), ..none };
    let indices = Array::from_iter([0, 5]);
    let segments = Segments::from_lengths(&Array::from_iter([2, 0]))?;
    assert_eq!(x.get(key![&indices]).unwrap_err().fields(), bad_index);
    assert_eq!(x.set(key![5], 1).unwrap_err().fields(), bad_index);
    let bag = segments.group(&x).indices(&indices).reduce(Reduction::Sum);
    assert_eq!(bag.unwrap_err().fields(), bad_index);
    assert_eq!(x.item_at(&[5]).unwrap_err().fields(), ErrorFields { axis: None, ..bad_index });

    let bad_id = Segments::from_ids(&indices, Some(3)).unwrap_err();
    assert_eq!(bad_id.fields(), ErrorFields { axis: None, ..bad_index });
    let empty = segments.group(&indices).reduce(Reduction::Max).unwrap_err();
    assert_eq!(empty.fields(), ErrorFields { segment: Some(1), ..none });
    Ok(())
}
