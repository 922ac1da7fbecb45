"""A model of the speed-up on many cores, from the times of tasks on one."""
