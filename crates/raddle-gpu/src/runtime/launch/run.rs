//! Finishes the description of a launch: checks the device's limits, packs the arguments and queues
//! the kernel.

use raddle_core::{DType, Result, ensure};
use smallvec::SmallVec;

use super::builder::{LaunchBuilder, RuntimeNumber};
use super::definitions::{Token, magic_for};
use crate::drivers::{Argument, Grid, Pointer};

/// A kernel gets 32-bit indices if all its numbers are below this. The margin under 2³¹ is for
/// indices that run a little past the end of the work.
const INDEX_32_LIMIT: usize = (1 << 31) - (1 << 24);

impl LaunchBuilder<'_> {
    /// Queues the kernel with enough groups for `element_index` to cover `elements`.
    pub fn run(&mut self, elements: usize) -> Result<()> {
        self.largest_index = self.largest_index.max(elements);
        self.run_groups(elements.div_ceil(self.items * self.gpu.group_size))
    }

    /// Queues the kernel with this many groups, compiling it first if necessary.
    pub fn run_groups(&mut self, groups: usize) -> Result<()> {
        let (gpu, limit) = (self.gpu, i32::MAX as usize);
        gpu.driver()?;
        ensure!(
            !self.needs_float64 || gpu.profile.has_float64,
            Type,
            "the operation needs float64, which {} ({}) lacks; use float32, or another device",
            gpu.device,
            gpu.profile.name
        );
        ensure!(
            groups <= limit,
            Value,
            "the operation needs {groups} groups of work-items; the limit is {limit}"
        );
        if groups == 0 {
            return Ok(());
        }
        let has_32_bit_indices =
            self.is_specialized && self.largest_index.max(groups * gpu.group_size) < INDEX_32_LIMIT;
        let (items, rank) = (self.items, self.rank);
        self.define("SPECIALIZED", self.is_specialized.into());
        self.define("ITEMS", items)
            .define("RANK", rank)
            .define("INDEX_IS_32_BIT", has_32_bit_indices.into());
        let argument_bytes = size_of::<u64>() * (self.blocks.len() + self.numbers.len());
        let numbers_fit = argument_bytes <= gpu.profile.argument_bytes;
        if !numbers_fit {
            self.push(Token::NumbersInMemory);
        }
        let tokens = std::mem::take(&mut self.tokens);
        let kernel = gpu.built_in_kernel(self.source, tokens, has_32_bit_indices)?;

        let number = |value: &RuntimeNumber| match *value {
            RuntimeNumber::Known(number) => number,
            RuntimeNumber::MagicFor(len) => magic_for(len, has_32_bit_indices),
        };
        let numbers: Vec<u8> =
            self.numbers.iter().flat_map(|value| number(value).to_ne_bytes()).collect();
        let pointers =
            self.blocks.iter().map(|&block| Argument::Pointer(Pointer { block, offset: 0 }));
        let in_memory =
            (!numbers_fit).then(|| gpu.vector(numbers.len(), DType::UInt8)).transpose()?;
        let last = match &in_memory {
            Some(copy) => gpu
                .copy_from_host(numbers[..].into(), copy)
                .map(|()| Argument::Pointer(Pointer::first(copy)))?,
            None => Argument::Value(&numbers),
        };
        let arguments: SmallVec<[_; 16]> = pointers.chain([last]).collect();
        let grid = Grid { groups: [groups, 1, 1], group_size: [gpu.group_size, 1, 1] };
        // SAFETY: the kernel's parameters were generated from these arguments, and a built-in
        // kernel stays inside the views that it is given.
        unsafe { gpu.enqueue(&*kernel, grid, &arguments) }
    }
}
