//! New arrays whose elements follow a pattern. `empty` and `zeros` are in `array/allocate.rs`, and
//! `full` is in `index/fill.rs`.

mod matrices;
mod ranges;
