"""Runs a generated program on a grid of MPI ranks. It needs numpy, scipy and mpi4py only.

description   what a generated program declares
layout        which rank owns which tile
graph         the tile tasks that the outputs need, at the sizes of one problem
plan          their order, and which of them work in place
routes        the shifts and broadcasts that take each tile to its users
executor      one rank's loop, which overlaps transfers and tasks
operators     the tile operators, on BLAS and LAPACK
job           the entry point for tiles that are already distributed
command       the entry point for .npy files, which `files` reads and writes
"""
