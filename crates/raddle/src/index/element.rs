//! Reads single elements to the host.

use raddle_core::{DType, During, ErrorFields, Index, Item, Result, ensure, error};

use crate::array::Array;

impl Array {
    /// Returns one element. `position` has an index for each axis, or a single index into the
    /// flattened array.
    pub fn item_at(&self, position: &[isize]) -> Result<Item> {
        let run = || {
            let mut key: Vec<Index<'_>> = position.iter().map(|&at| at.into()).collect();
            if let &[flat] = position {
                let size = self.size() as isize;
                if !(-size..size).contains(&flat) {
                    let fields = ErrorFields {
                        index: Some(flat as i128),
                        size: Some(self.size()),
                        ..ErrorFields::default()
                    };
                    return Err(error!(Index, "index {flat} is out of bounds for size {size}")
                        .with_fields(fields));
                }
                let mut rest = flat.rem_euclid(size);
                key = vec![Index::At(0); self.ndim()];
                for (entry, &len) in key.iter_mut().zip(self.shape()).rev() {
                    (*entry, rest) = (Index::At(rest % len as isize), rest / len as isize);
                }
            }
            ensure!(
                key.len() == self.ndim(),
                Value,
                "{} indices do not suit {} axes",
                key.len(),
                self.ndim()
            );
            self.get(&key)?.item()
        };
        run().during("item")
    }

    /// Returns one element of a 1-d integer array.
    pub(crate) fn integer_at(&self, position: usize) -> Result<i128> {
        // A slice is a view, whereas a single index would copy, which costs a GPU a launch.
        let position = position as isize;
        let item = self.get(&[(position..position + 1).into()])?.item()?;
        Ok(if self.dtype() == DType::UInt64 {
            item.get::<u64>().into()
        } else {
            item.get::<i64>().into()
        })
    }

    /// Returns the flat index of the first nonzero element, if there is one.
    pub(crate) fn first_nonzero(&self) -> Result<Option<usize>> {
        let positions = self.flatnonzero()?;
        (positions.size() > 0).then(|| Ok(positions.integer_at(0)? as usize)).transpose()
    }
}
