"""The Vitis HLS back end: a `Network` as C++."""
