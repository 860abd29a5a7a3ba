"""All that trains a model or exports one to ONNX. Imported only when needed."""
