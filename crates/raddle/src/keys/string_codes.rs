//! Gives each string an `int64` with the same order, from primitives that every device has.
//!
//! A round packs a few neighbouring symbols into each word, and ranks all the words. Those ranks are
//! the symbols of strings that are at most half as long. So the rounds grow with the logarithm of
//! the longest string, and the work with the total length, however long the common prefixes are.

use raddle_core::{DType, MapOp, Result, ensure};

use super::KeyColumn;
use super::combine::Digits;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, greater, map, map_into, maximum, minimum, multiply, subtract};
use crate::key;
use crate::ragged::Ragged;
use crate::segments::Segments;

/// Each symbol of a word takes two launches, so a small alphabet does not fill its words.
const MAX_SYMBOLS_PER_WORD: u32 = 8;

pub fn codes(strings: &Ragged) -> Result<Array> {
    codes_of_symbols(strings, 1 << u8::BITS)
}

/// The symbols are integers from zero up to `alphabet`, which is excluded.
fn codes_of_symbols(strings: &Ragged, alphabet: i64) -> Result<Array> {
    let words = pack(strings, alphabet)?;
    if words.values().size() == strings.len() {
        return Ok(words.values().clone());
    }
    let symbols = Digits::ranked(&KeyColumn::Numbers(words.values().clone()))?;
    let shorter = words.with_values(symbols.values)?;
    let long = greater(&shorter.segments().lengths()?, 1)?.flatnonzero()?;
    if 2 * long.size() > strings.len() {
        return codes_of_symbols(&shorter, symbols.base);
    }
    // Most strings are finished. The others go on alone, and their ranks only break ties.
    let codes = codes_of_symbols(&shorter.select((&long).into())?, symbols.base)?;
    let ranks = Digits::ranked(&KeyColumn::Numbers(codes))?;
    let starts = shorter.segments().plan_offsets().get(key![..-1])?;
    let heads = Digits { values: shorter.values().get_in_bounds(&starts)?, base: symbols.base };
    let tails = Blank::like(&heads.values, Order::C).zeros()?;
    tails.set_in_bounds(&long, &add(&ranks.values, 1)?)?;
    Ok(heads.followed_by(&Digits { values: tails, base: ranks.base + 1 })?.values)
}

/// Returns each string as one or more words. A word's digits are one more than its symbols, and
/// zero past the end of the string.
fn pack(strings: &Ragged, alphabet: i64) -> Result<Ragged> {
    let base = alphabet + 1;
    let width = i64::from(i64::MAX.ilog(base).min(MAX_SYMBOLS_PER_WORD));
    ensure!(width > 1, Value, "the strings have {alphabet} distinct pieces, more than 3 billion");
    let lengths = strings.segments().lengths()?;
    let counts = map(MapOp::FloorDivide, &[(&add(&lengths, width - 1)?).into(), width.into()])?;
    let segments = Segments::from_lengths(&maximum(&counts, 1)?)?;
    let positions = segments.runs(None, None)?;
    let left = subtract(&segments.broadcast(&lengths)?, &multiply(&positions, width)?)?;
    let pieces = Segments::from_lengths(&minimum(&left, width)?)?;

    let dtype = if base <= i16::MAX.into() { DType::Int16 } else { DType::Int64 };
    let digits =
        Ragged::new(&add(&*strings.values().as_dtype(dtype)?, 1)?, &pieces)?.to_padded(0, None)?;
    let words = Blank::like(&positions, Order::C).zeros()?;
    for nth in 0..digits.shape()[1] as isize {
        map_into(MapOp::Multiply, &[(&words).into(), base.into()], &words)?;
        map_into(MapOp::Add, &[(&words).into(), (&digits.get(key![.., nth])?).into()], &words)?;
    }
    Ragged::new(&words, &segments)
}
