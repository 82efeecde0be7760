"""What Nsight Systems and rocprofv3 both record: work on GPUs, the calls that launch it, and named ranges."""
