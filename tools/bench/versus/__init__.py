"""The parts of tools/bench/vendor and tools/bench/models."""
