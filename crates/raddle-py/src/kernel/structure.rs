//! Takes a call's keywords and tuples apart, into the arrays and numbers that the code receives.

use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyFloat, PyInt, PyString, PyTuple, PyType};
use raddle::ensure;
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::hooks;
use crate::interchange::numpy::{is_exact_ndarray, is_numpy_scalar};
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;

/// A plain tuple with more items than this, whose numbers all have one type, is passed as an array.
const LONGEST_TUPLE: usize = 16;

/// The most items in all the tuples of a call. This also limits the depth of their nesting.
const MOST_ITEMS: usize = 256;

/// One argument, or one item of a tuple. Each kind but `Value` has an object in `constants`.
#[derive(Clone, Copy, PartialEq)]
pub enum Node {
    /// An array or a number, which the code receives at run time.
    Value,
    /// An object that is compiled in, such as `None` or a function.
    Constant,
    /// The name of the argument that follows.
    Keyword,
    /// A tuple of this many items, which follow. Its object is its class.
    Tuple(u16),
}

/// All of a call except its values, in depth-first order.
#[pyclass(module = "raddle._raddle", frozen)]
#[derive(Default)]
pub struct Structure {
    pub(super) nodes: SmallVec<[Node; 12]>,
    pub(super) constants: Vec<Py<PyAny>>,
}

#[pymethods]
impl Structure {
    /// Returns each node's kind and number of items, and the objects of the nodes.
    fn parts<'py>(&self, py: Python<'py>) -> (Vec<(&'static str, u16)>, Vec<Bound<'py, PyAny>>) {
        let describe = |node: &Node| match *node {
            Node::Value => ("value", 0),
            Node::Constant => ("constant", 0),
            Node::Keyword => ("keyword", 0),
            Node::Tuple(len) => ("tuple", len),
        };
        let constants = self.constants.iter().map(|constant| constant.bind(py).clone());
        (self.nodes.iter().map(describe).collect(), constants.collect())
    }
}

impl Structure {
    pub(super) fn clone_ref(&self, py: Python<'_>) -> Self {
        let constants = self.constants.iter().map(|constant| constant.clone_ref(py)).collect();
        Self { nodes: self.nodes.clone(), constants }
    }

    /// Whether a structure with the same nodes holds the very same objects. This runs no Python
    /// code.
    #[inline]
    pub(super) fn has_same_constants(&self, other: &Self) -> bool {
        self.constants.iter().zip(&other.constants).all(|(a, b)| a.is(b))
    }

    /// Whether two calls of the same layout have compiled-in arguments that give the same code.
    pub(super) fn has_equivalent_constants(
        &self,
        other: &Self,
        are_equivalent: &Bound<'_, PyAny>,
    ) -> PyResult<bool> {
        for (a, b) in self.constants.iter().zip(&other.constants) {
            if !a.is(b) && !are_equivalent.invoke((a, b))?.is_truthy()? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// A call that has been taken apart.
#[derive(Default)]
pub struct Call<'py> {
    pub structure: Structure,
    pub values: SmallVec<[Bound<'py, PyAny>; 8]>,
    /// Whether a value is a `Ragged` or a `Records`, which Python takes apart further.
    pub has_columns: bool,
    item_count: usize,
}

impl<'py> Call<'py> {
    /// Fills the call in place, because moving a `SmallVec` slows a warm launch.
    #[inline]
    pub fn fill(
        &mut self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Result<()> {
        args.iter().try_for_each(|object| self.push(object))?;
        for (name, object) in keywords.into_iter().flatten() {
            self.push_constant(Node::Keyword, name);
            self.push(object)?;
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, object: Bound<'py, PyAny>) -> Result<()> {
        let is_common = object.is_exact_instance_of::<PyArray>()
            || object.is_exact_instance_of::<PyFloat>()
            || object.is_exact_instance_of::<PyInt>();
        if !is_common {
            return self.push_uncommon(object);
        }
        self.push_value(object);
        Ok(())
    }

    fn push_uncommon(&mut self, object: Bound<'py, PyAny>) -> Result<()> {
        let py = object.py();
        if let Ok(tuple) = object.cast::<PyTuple>()
            && !is_table(tuple)
        {
            self.item_count += tuple.len();
            ensure!(
                self.item_count <= MOST_ITEMS,
                Value,
                "the tuples have more than {MOST_ITEMS} items in all; pass an array"
            );
            self.push_constant(Node::Tuple(tuple.len() as u16), tuple.get_type().into_any());
            return tuple.iter().try_for_each(|item| self.push(item));
        }
        if is_exact_ndarray(&object)? {
            self.push_value(object);
        } else if is_constant(&object)? {
            self.push_constant(Node::Constant, object);
        } else {
            let composite = hooks::composite_class(py)?.cast::<PyType>().map_err(PyErr::from)?;
            self.has_columns |= object.get_type().is_subclass(composite)?;
            self.push_value(object);
        }
        Ok(())
    }

    #[inline]
    fn push_value(&mut self, object: Bound<'py, PyAny>) {
        self.structure.nodes.push(Node::Value);
        self.values.push(object);
    }

    fn push_constant(&mut self, node: Node, object: Bound<'py, PyAny>) {
        self.structure.nodes.push(node);
        self.structure.constants.push(object.unbind());
    }
}

/// Whether an argument is `None`, a string, a function, a class or a dtype.
#[pyfunction(name = "_is_kernel_constant")]
pub fn is_constant(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let dtype = imported!(object.py(), "numpy", "dtype")?.cast::<PyType>()?;
    Ok(object.is_none()
        || object.is_instance_of::<PyString>()
        || object.is_callable()
        || object.get_type().is_subclass(dtype)?)
}

/// Whether a tuple is long and plain, and holds only numbers of one type, or rows of them.
fn is_table(tuple: &Bound<'_, PyTuple>) -> bool {
    let mut class = None;
    let mut is_like_the_others = |item: Bound<'_, PyAny>| {
        let is_number = item.is_instance_of::<PyInt>()
            || item.is_instance_of::<PyFloat>()
            || item.is_instance_of::<PyComplex>()
            || is_numpy_scalar(&item).unwrap_or(false);
        is_number && *class.get_or_insert(item.get_type_ptr()) == item.get_type_ptr()
    };
    tuple.len() > LONGEST_TUPLE
        && tuple.is_exact_instance_of::<PyTuple>()
        && tuple.iter().all(|item| match item.cast_exact::<PyTuple>() {
            Ok(row) => row.iter().all(&mut is_like_the_others),
            Err(_) => is_like_the_others(item),
        })
}
