"""Pictures of a `Network`: the array as SVG, and one self-contained HTML page."""
