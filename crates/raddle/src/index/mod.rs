//! Indexing: reading, writing and updating the elements that a key selects.

mod selection;
mod self_overlap;
mod take;
mod write;

use raddle_core::{During, Index, IndexMode, MapOp, ResolvedKey, Result};
pub use selection::Selection;
pub(crate) use selection::index_on;

use crate::{Array, Operand};

/// Makes a key for [`Array::get`] and [`Array::set`] from integers, ranges, [`Slice`](crate::Slice)s,
/// references to arrays, and [`Index`] values.
///
/// ```
/// use raddle::{Array, Index::NewAxis, Slice, key};
///
/// let x = Array::from_iter(0..12_i32).reshape(&[3, 4])?;
/// let y = x.get(key![1.., NewAxis, Slice::stepped(.., -2)])?; // x[1:, None, ::-2]
/// assert_eq!(y.to_vec::<i32>()?, [7, 5, 11, 9]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[macro_export]
macro_rules! key {
    ($($entry:expr),* $(,)?) => {
        &[$($crate::Index::from($entry)),*]
    };
}

impl Array {
    /// NumPy's `x[key]`: a view, unless the key has arrays or names a single element.
    #[inline(always)]
    pub fn get(&self, key: &[Index<'_>]) -> Result<Self> {
        match key {
            // The commonest gather has nothing to resolve.
            [Index::Array(rows)] if rows.dtype().is_integer() && self.ndim() > 0 => {
                self.take_along(0, rows, IndexMode::Raise).during("getitem")
            }
            _ => match ResolvedKey::view(self.layout(), key) {
                Some(layout) => self.with_layout(layout).during("getitem"),
                None => self.select(key)?.read(),
            },
        }
    }

    /// NumPy's `x[key] = value`. Of duplicate indices the last wins; a failed call changes nothing.
    #[inline]
    pub fn set<'a>(&self, key: &[Index<'_>], value: impl Into<Operand<'a>>) -> Result<()> {
        let value = value.into();
        if let ([Index::Array(rows)], Operand::Array(values)) = (key, value)
            && let Some(done) = self.try_put(rows, values)
        {
            return done.during("setitem");
        }
        self.select(key).during("setitem")?.write(value)
    }

    /// NumPy's `op.at(x, key, value)`: unlike `set`, it applies every duplicate, in order.
    pub fn update<'a>(
        &self,
        op: MapOp,
        key: &[Index<'_>],
        value: impl Into<Operand<'a>>,
    ) -> Result<()> {
        self.select(key).during(op.at_name())?.update(op, value)
    }
}
