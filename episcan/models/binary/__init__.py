"""The model of a case/control trait, with its screens for the CPU and the GPU."""
