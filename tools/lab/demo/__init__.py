"""What tools/demo runs: live workloads, or one of the recorded scenarios."""
