"""The process that runs a submission. It holds no golden and decides nothing."""
