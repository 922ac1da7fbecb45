//! Embeds the C source of a built-in kernel.

/// The C text of a built-in kernel, without the generated macros and the driver's prelude.
#[derive(Debug)]
pub struct KernelSource {
    /// The name of the entry point, and of the `.c` file.
    pub name: &'static str,
    /// The headers and then the `.c` file, to be concatenated.
    pub parts: &'static [&'static str],
}

/// Builds the [`KernelSource`] of `kernels/FOLDER/NAME.c` from `"FOLDER" / "NAME"` and the headers
/// that the kernel needs after `prelude/base.h`. The sources cannot use `#include`, because they
/// are compiled at run time, where their files do not exist.
macro_rules! kernel_source {
    ($folder:literal / $name:literal $(, $header:literal)* $(,)?) => {
        $crate::runtime::launch::KernelSource {
            name: $name,
            parts: &[
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/prelude/base.h")),
                $(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $header)),)*
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $folder, "/", $name, ".c")),
            ],
        }
    };
}

pub(crate) use kernel_source;
