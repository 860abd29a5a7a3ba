"""The steps that identify a detector's ONNX graph and adapt it to the runtimes."""
