"""The array: its rows and cells, and the sequencers and switches inside them."""
