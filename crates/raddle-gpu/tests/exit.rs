//! Tests that a program can end while its work is still queued. The test runs its own executable as
//! that program.

use std::process::Command;

use raddle_core::{Device, Result};
use raddle_gpu::{Grid, Program, RawKernel};

const NAME: &str = "queued_work_ends_before_the_process";
const IS_CHILD: &str = "RADDLE_TEST_IS_CHILD";

#[test]
fn queued_work_ends_before_the_process() -> Result<()> {
    let gpu = match raddle_gpu::open(Device::OpenCl(0)) {
        Err(why) if std::env::var_os("RADDLE_TEST_REQUIRE_TOOLS").is_none() => {
            eprintln!("skipped: {why}");
            return Ok(());
        }
        gpu => gpu?,
    };
    if std::env::var_os(IS_CHILD).is_some() {
        let source = r#"KERNEL void greet() { printf("the kernel ran\n"); }"#;
        let grid = Grid { groups: [1; 3], group_size: [1; 3] };
        // SAFETY: the kernel takes no arguments and touches no memory.
        return unsafe {
            RawKernel::new(gpu, Program::generated(source, "greet"))?.launch(grid, 0, &[])
        };
    }
    // With nothing cached, PoCL compiles the launch on a thread of its own.
    let cache = tempfile::tempdir().expect("a temporary folder");
    let child = Command::new(std::env::current_exe().expect("the test's path"))
        .arg(NAME)
        .env(IS_CHILD, "1")
        .envs([("POCL_CACHE_DIR", cache.path()), ("RADDLE_CACHE_DIR", cache.path())])
        .output()
        .expect("the test starts");
    assert!(child.status.success(), "{child:?}");
    assert!(String::from_utf8_lossy(&child.stdout).contains("the kernel ran"), "{child:?}");
    Ok(())
}
