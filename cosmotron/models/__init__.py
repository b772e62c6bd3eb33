"""From an ONNX file to one accelerator that runs all of it."""
