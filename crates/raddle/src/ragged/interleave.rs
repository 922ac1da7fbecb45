//! Joins batches sequence by sequence.

use raddle_core::{Result, View, ensure};

use super::Ragged;
use crate::array::{Array, promote_all};
use crate::elementwise::add;
use crate::segments::Segments;

impl Ragged {
    /// Joins the sequences of one number from all `parts`, if the device has a primitive for that
    /// and the parts have one row shape. Otherwise the caller gathers from the joined values.
    pub fn interleave_fused(parts: &[&Self]) -> Result<Option<Self>> {
        let Some((first, others)) = parts.split_first() else { return Ok(None) };
        let (backend, row) = (first.values.backend(), &first.values.shape()[1..]);
        let Some(fused) = backend.fused_segments() else { return Ok(None) };
        let mut offsets = first.segments.plan_offsets();
        for part in others {
            first.values.check_same_device(&part.values)?;
            ensure!(
                part.len() == first.len(),
                Value,
                "the batches differ in their numbers of sequences"
            );
            if &part.values.shape()[1..] != row {
                return Ok(None);
            }
            offsets = add(&offsets, &part.segments.plan_offsets())?;
        }
        let segments = Segments::from_offsets(&offsets)?;
        let dtype = promote_all(parts.iter().map(|part| part.values.dtype()));
        let out = View::allocate(backend, &[&[segments.rows()], row].concat(), dtype)?;
        if out.size() > 0 {
            let values = parts
                .iter()
                .map(|part| part.values.contiguous_as(dtype))
                .collect::<Result<Vec<_>>>()?;
            let plans = parts.iter().map(|part| part.segments.plan());
            let sources: Vec<_> = plans.zip(values.iter().map(|values| &values.view)).collect();
            fused.interleave(&sources, segments.plan(), &out)?;
        }
        Ok(Some(Self { values: Array::owning(out), segments }))
    }
}
