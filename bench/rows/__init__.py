"""Each module is one `ROW` of bench/run: it has NEEDS_GPU, and measure(bench), which yields rows."""
