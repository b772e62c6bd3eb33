"""An accelerator whose kernels share their units, and run from a list of commands."""
