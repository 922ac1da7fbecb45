//! Runs the CPU loops on awkward shapes and strides. A debug build checks each access against the
//! bounds of its view, so it catches an out-of-bounds access even when the result is right. Run
//! `cargo test -p raddle --test layouts` for that.

use raddle::{Array, DType, MapOp, Order, Reduction, Result, Segments, SimdLevel, Slice};
use raddle::{add, key, less, map, matmul};

/// Returns the same matrix in five layouts: C order, reversed, with gaps between rows, with gaps
/// between columns, and Fortran order.
fn layouts_of(packed: &Array) -> Result<Vec<Array>> {
    let every = |step| Slice::stepped(.., step);
    let twice = |axis| packed.repeat(&Array::from_vec(vec![2_i64]), Some(axis));
    Ok(vec![
        packed.clone(),
        packed.flip(None)?.copy(Order::C)?.flip(None)?,
        twice(0)?.get(key![every(2)])?,
        twice(1)?.get(key![.., every(2)])?,
        packed.copy(Order::F)?,
    ])
}

/// Returns the results of many operations on `x`. The values are small integers, so the order of
/// additions cannot change a result.
fn results_of(x: &Array) -> Result<Vec<Vec<f32>>> {
    let rows = x.shape()[0] as i64;
    let ids = Array::from_iter((0..rows).map(|row| (row * 7 + 3) % rows));
    let mask = Array::from_iter((0..rows).map(|row| row % 5 != 1));
    let segments = Segments::from_ids(&Array::from_iter((0..rows).map(|row| row % 3)), None)?;
    let short = Segments::from_offsets(&(0..rows).step_by(7).chain([rows]).collect())?;
    let mut results = vec![
        x.copy(Order::C)?,
        x.t().copy(Order::C)?,
        add(x, x)?,
        x.astype(DType::Float64, Order::C)?.apply(MapOp::Exp)?,
        x.get(key![&ids])?,
        x.get(key![&mask])?,
        x.get(key![&less(x, 2)?])?,
        x.flatnonzero()?,
        x.sort(0, false)?,
        x.argsort(1, false)?,
        matmul(x, &x.get(key![..2])?.t())?,
    ];
    for axis in [0, 1] {
        results.extend([x.along(&[axis]).sum()?, x.along(&[axis]).argmax()?]);
        results.push(x.cumulative_sum(Some(axis), None, false)?);
    }
    for reduction in [Reduction::Sum, Reduction::Max, Reduction::Var] {
        results.push(segments.group(x).reduce(reduction)?);
        results.push(short.group(x).reduce(reduction)?);
    }
    results.push(short.softmax(&x.astype(DType::Float32, Order::Keep)?)?);

    x.set(key![&mask], &x.get(key![&mask])?.flip(None)?.copy(Order::C)?)?;
    x.set(key![&map(MapOp::Equal, &[x.into(), 1.into()])?], 2)?;
    x.set(key![&ids], &x.copy(Order::C)?)?;
    x.update(MapOp::Add, key![&ids], &x.copy(Order::C)?)?;
    results.push(x.clone());
    results.iter().map(Array::to_vec).collect()
}

#[test]
fn results_do_not_depend_on_the_layout() -> Result<()> {
    let shapes = [[1, 1], [5, 3], [63, 2], [65, 17], [257, 9], [1101, 1], [9, 70]];
    for level in SimdLevel::available() {
        raddle::set_simd_level(level);
        for dtype in [DType::UInt8, DType::Int16, DType::Float32, DType::Int64] {
            for [rows, width] in shapes {
                let values =
                    Array::from_iter((0..rows * width).map(|nth| (nth * nth % 7 % 4) as u8));
                let packed = values.astype(dtype, Order::C)?.reshape(&[rows, width])?;
                let results: Vec<_> =
                    layouts_of(&packed)?.iter().map(results_of).collect::<Result<_>>()?;
                assert!(
                    results.iter().all(|found| *found == results[0]),
                    "{rows} x {width} of {dtype} at {level}"
                );
            }
        }
    }
    Ok(())
}
