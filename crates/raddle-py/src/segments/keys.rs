//! The native half of `Segments.from_keys`. `python/raddle/_ragged/keys.py` converts the columns.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use raddle::{KeyColumn, KeyGroups};

use super::class::PySegments;
use super::ragged::Batch;
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

#[derive(FromPyObject)]
pub enum Column<'py> {
    Numbers(Bound<'py, PyArray>),
    Strings(Bound<'py, Batch>),
}

/// Returns the groups of equal keys, and for each column the key of each group.
#[pyfunction]
pub fn _group_by_keys<'py>(
    py: Python<'py>,
    columns: Vec<Column<'py>>,
) -> Result<(PySegments, Vec<Bound<'py, PyAny>>)> {
    let (columns, costs): (Vec<_>, Vec<_>) = columns
        .iter()
        .map(|column| match column {
            Column::Numbers(numbers) => {
                (KeyColumn::Numbers(numbers.get().0.clone()), numbers.get().0.size())
            }
            Column::Strings(strings) => {
                let strings = &strings.get().0;
                (KeyColumn::Strings(strings.clone()), strings.len().max(strings.values().size()))
            }
        })
        .unzip();
    let cost = costs.into_iter().fold(0, usize::saturating_add);
    let KeyGroups { groups, keys } = compute(py, cost, || KeyGroups::new(&columns))?;
    let keys = keys.into_iter().map(|keys| match keys {
        KeyColumn::Numbers(numbers) => PyArray(numbers).into_bound_py_any(py),
        KeyColumn::Strings(strings) => Batch(strings).into_bound_py_any(py),
    });
    Ok((groups.into(), keys.collect::<PyResult<_>>()?))
}
