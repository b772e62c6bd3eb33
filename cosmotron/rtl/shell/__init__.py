"""What surrounds the array: the control registers, the launcher of rounds and the top module."""
