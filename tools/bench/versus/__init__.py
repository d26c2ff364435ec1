"""The parts of tools/bench/vendor."""
