"""The cocotb regression of `verify`."""
