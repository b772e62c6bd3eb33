"""The MPI back end: an mpi4py program with one rank for each PE."""
