//! Chooses rows of each list at random, in two launches and with no wait.

use raddle_core::{DType, Item, RandomRows, Result, View};

use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("sampling" / "random_rows", "prelude/random.h");

pub fn random_rows(gpu: &Gpu, plan: &RandomRows<'_>, out: &View) -> Result<()> {
    plan.assert_valid(out);
    let size = out.size();
    let table = gpu.zeros(2 * size, DType::UInt32)?;
    [true, false].into_iter().try_for_each(|records| {
        gpu.kernel(&KERNEL, size)
            .items(1)
            .specialize("records", records)
            .list("lists", plan.lists.offsets())
            .list("samples", plan.samples.offsets())
            .item("seed", Item::new(plan.seed))
            .pointer("table", &table)
            .pointer("out", out)
            .number("list_count", plan.lists.count())
            .number("size", size)
            .run(size)
    })
}
