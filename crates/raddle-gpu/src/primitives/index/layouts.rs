//! The layouts in which the gather and scatter kernels visit their arrays. `dense` is the array on
//! the side without indices: a gather's output or a scatter's values.

use raddle_core::{IndexPlan, Layout, View};

use crate::runtime::launch::{JointAxis, JointLayout, alignment_bits};

/// Returns the axes of a plan's result. Operand 0 is the base, with strides of 0 on the axes that
/// come from the index arrays. Operand 1 is `dense`. `others` gives the strides of operands 2 and 3
/// on each of the index arrays' axes.
pub fn selected_axes(
    plan: &IndexPlan<'_>,
    dense: &View,
    others: impl Fn(usize) -> [isize; 2],
) -> Vec<JointAxis> {
    let (shape, base) = (plan.shape(), plan.base());
    assert!(dense.layout().broadcasts_to(shape));
    let indexed = plan.outer()..shape.len() - plan.inner();
    let axis = |nth: usize| {
        let in_dense = dense.layout().broadcast_stride(nth, shape.len());
        if indexed.contains(&nth) {
            let [first, second] = others(nth - indexed.start);
            return JointAxis::new(shape[nth], [0, in_dense, first, second]);
        }
        let own = if nth < indexed.start { nth } else { base.ndim() + nth - shape.len() };
        JointAxis::new(shape[nth], [base.strides()[own], in_dense])
    };
    (0..shape.len()).map(axis).collect()
}

/// Merges [`selected_axes`] for a copy in the widest words. Also returns the bytes in a word.
pub fn in_words(plan: &IndexPlan<'_>, dense: &View, axes: Vec<JointAxis>) -> (JointLayout, usize) {
    let base = plan.base();
    let indexed = base.layout().axes().skip(plan.outer()).take(plan.indices().len());
    JointLayout::new(axes)
        .in_words(base.dtype(), [alignment_bits(base.address(), indexed), dense.address()])
}

/// The base's indexed axes, which turn a flat index into an offset.
pub fn indexed_axes(plan: &IndexPlan<'_>) -> JointLayout {
    JointLayout::over(plan.base(), plan.outer()..plan.outer() + plan.indices().len())
}

/// [`selected_axes`], with the position in the list of flat indices as operand 2.
pub fn axes_with_position(plan: &IndexPlan<'_>, dense: &View) -> Vec<JointAxis> {
    let numbering = Layout::c_order(plan.index_shape(), 1);
    selected_axes(plan, dense, |axis| [numbering.strides()[axis], 0])
}

/// The part of [`selected_axes`] that comes from the index arrays.
pub fn index_part<'a>(plan: &IndexPlan<'_>, axes: &'a [JointAxis]) -> &'a [JointAxis] {
    &axes[plan.outer()..axes.len() - plan.inner()]
}
