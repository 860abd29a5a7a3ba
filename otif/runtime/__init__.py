"""One Engine interface over OpenVINO, TensorRT and PyTorch, and the engine cache."""
