//! New arrays that are computed from a few numbers.

mod ranges;

pub use ranges::Blank;
