//! The median of each trailing window, in a time that does not depend on the window's length.

use raddle_core::{DType, IndexMode, MapOp, Result, Ties};

use super::rolling::Windows;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, bitwise_and, equal, if_else, invert, less, map, subtract};
use crate::key;
use crate::segments::order::{Columns, midpoint};

pub fn rolling_median(windows: &Windows, rows: &Array) -> Result<Array> {
    let columns = Columns::new(&windows.groups, rows)?;
    if rows.size() == 0 {
        return rows.copy(Order::C);
    }
    let windows = Windows { groups: columns.lists.clone(), len: windows.len };
    let [low, high] = middle_values(&columns, &windows)?;
    let dtype = columns.float_dtype();
    let medians = midpoint(&low.into_dtype(dtype)?, &high.into_dtype(dtype)?)?;
    columns.to_rows(&medians, rows.shape()[0])
}

/// Returns the lower and the upper middle value of each window, or NaNs for a window with a NaN.
fn middle_values(columns: &Columns, windows: &Windows) -> Result<[Array; 2]> {
    let Columns { values, lists, .. } = columns;
    if let Some(statistics) = values.backend().order_statistics() {
        let middles = statistics.rolling_middles(&values.view, &lists.plan, windows.len)?;
        return Ok(middles.map(Array::owning));
    }
    let (firsts, counts) = (windows.first_rows()?, windows.counts()?);
    let upper_or_lower = Array::arange_on(values.backend(), 2)?.expand_dims(&[1])?;
    let doubled = add(&subtract(&counts, 1)?, &upper_or_lower)?;
    let places = map(MapOp::RightShift, &[(&doubled).into(), 1.into()])?;
    let ranks = subtract(&columns.ranks(Ties::Ordinal, false)?, 1)?;
    let found = select_in_ranges(ranks, [firsts.clone(), add(&firsts, &counts)?], places)?;
    let starts = lists.broadcast(&lists.end_row_numbers(false)?)?;
    let middles =
        columns.sorted(false, false)?.take(&add(&found, &starts)?, None, IndexMode::Clip)?;
    if values.dtype().is_inexact() {
        let has_nan = windows.any(&values.apply(MapOp::IsNan)?)?;
        middles.fill(&if_else(&has_nan, f64::NAN, &middles)?)?;
    }
    Ok([middles.get(key![0])?, middles.get(key![1])?])
}

/// Returns, for each range of the integers `codes`, the code that a sort of the range would put at
/// its place. The bounds of the ranges broadcast against `places`.
///
/// All the ranges descend a wavelet matrix together. Each level stably moves the codes whose next
/// bit is clear before the others, and a range follows the side that holds its place.
fn select_in_ranges(mut codes: Array, mut range: [Array; 2], mut places: Array) -> Result<Array> {
    for bit in (0..i128::BITS - codes.max_integer()?.leading_zeros()).rev() {
        let is_clear = equal(&bitwise_and(&codes, 1_i64 << bit)?, 0)?;
        let clear_before = is_clear.cumulative_sum(None, Some(DType::Int64), true)?;
        let all_clear = clear_before.get(key![-1])?;
        let [start, end] = range.each_ref().map(|bound| clear_before.get_in_bounds(bound));
        let (start, end) = (start?, end?);
        let clear = subtract(&end, &start)?;
        let stays = less(&places, &clear)?;
        places = if_else(&stays, &places, &subtract(&places, &clear)?)?;
        let follow = |bound: &Array, before: &Array| {
            if_else(&stays, before, &add(&subtract(bound, before)?, &all_clear)?)
        };
        range = [follow(&range[0], &start)?, follow(&range[1], &end)?];

        let (moved, first) =
            (Blank::like(&codes, Order::C).uninitialized()?, codes.get(key![&is_clear])?);
        moved.set(key![..first.size() as isize], &first)?;
        moved.set(key![first.size() as isize..], &codes.get(key![&invert(&is_clear)?])?)?;
        codes = moved;
    }
    codes.take(&range[0].broadcast_to(places.shape())?, None, IndexMode::Clip)
}
