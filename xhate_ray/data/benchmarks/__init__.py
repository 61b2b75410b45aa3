"""The benchmarks that ship. Each is a module with `benchmark(data_dir)`, and all that is known."""
