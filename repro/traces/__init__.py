"""Pure functions from a trace of the allocator to the need, holders, a leak and differences."""
