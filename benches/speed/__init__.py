"""The benchmark behind `benches/run`."""
