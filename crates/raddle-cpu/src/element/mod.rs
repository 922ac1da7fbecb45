//! Arithmetic on single elements and on SIMD vectors, which the loops of every primitive inline.

pub mod accumulator;
pub mod arithmetic;
pub mod combine_rows;
pub mod dispatch;
pub mod fold_op;
